from rich.console import Console

from sensord.cli.view import SensorView, one_line
from sensord.messages import ChannelStatus, OpenSignal, SignalStatus, SourceStatus, Status
from sensord.sinks.composer import Composer
from tests.support.findings import findings, signal


def status(channels, sensor="roof"):
    rows = [
        ChannelStatus(f"ch{n}", 1e8 + 1e4 * n, 1e4, "idle", n / channels, None, 10, n / channels)
        for n in range(channels)
    ]
    return Status(1, sensor, 0, 0, True, "fine", SourceStatus("sim", "streaming"), channels=rows)


def draw(status, rows=20, stale="", ended=()):
    console = Console(width=80, color_system=None)
    with console.capture() as drawn:
        console.print(SensorView().render(status, ended, rows, stale))
    return drawn.get()


def test_a_silent_sensor_shows_no_state_as_current():
    assert draw(status(3)).count("idle") == 3
    silent = draw(status(3), stale="nothing for 9 s")
    assert "roof  SILENT  nothing for 9 s" in silent
    assert (silent.count("idle"), silent.count("unknown")) == (0, 3)
    assert "idle" not in one_line(status(3), "nothing for 9 s")


def test_the_busiest_channels_fit_the_terminal():
    drawn = draw(status(200), rows=20)
    assert len(drawn.splitlines()) <= 20
    assert "ch199" in drawn
    assert "and 185 quieter channels" in drawn


def test_names_cannot_command_the_terminal():
    sensor = status(1, "[red]a\x1b[2Jb")
    assert "[red]a [2Jb" in draw(sensor)
    assert "[red]a [2Jb" in one_line(sensor)


def test_signals_on_the_air_take_one_line_and_those_that_ended_follow_the_channels():
    sensor, found = status(2), findings()
    sensor.signals = SignalStatus(40, 30, 5, (OpenSignal.of(found, signal(0)),) * 30)
    found.signals, found.full_scale_dbm = [signal(0, 2500, snr_db=9, level_dbfs=-40)], -20
    drawn = draw(sensor, ended=Composer("roof").signals(found)).splitlines()
    assert drawn[2].startswith("signals 40, 5 left out, on the air 30: 100 MHz, 100 MHz")
    assert drawn[3].startswith("channel")
    assert drawn[-1].endswith("100 MHz, 10 kHz wide: 2.5 ms at +9.0 dB, -60 dBm")
    assert "on the air" not in draw(sensor, stale="nothing for 9 s")
