"""SIGHUP to the real daemon, on a stand-in dongle."""

import itertools
import json
import signal

import pytest

from sensord.messages import Decision, Status
from tests.support.daemon import running, wait_until
from tests.support.history import query
from tests.support.radios.dongle import Dongle


def config(source="center_hz = '433.92M'", rest="", name="roof"):
    return (
        f"name = '{name}'\n[history]\npath = 'roof.sqlite'\n"
        f"[source]\ndriver = 'rtlsdr'\nsample_rate_hz = '250k'\n{source}\n{rest}"
    )


def healthy(daemon, matches=lambda status: True):
    return daemon.wait_for(lambda m: isinstance(m, Status) and m.healthy and matches(m), 60)


@pytest.fixture
def daemon(tmp_path):
    with Dongle() as radio, running(tmp_path, config(), env=radio.env) as daemon:

        def reload(text):
            daemon.write_config(tmp_path, text)
            daemon.process.send_signal(signal.SIGHUP)

        radio.become("working")
        daemon.radio, daemon.reload = radio, reload
        daemon.wait_for(lambda message: isinstance(message, Status) and message.healthy)
        yield daemon


def opens(daemon):
    return [name for name, _ in daemon.radio.requests].count("open")


def test_a_new_detector_plan_gain_and_frequency_take_effect_on_one_timeline(daemon, tmp_path):
    rest = "[detector]\nname = 'energy'\nfalse_alarm = 0.01\n[[channels]]\ncount = 2"
    before = opens(daemon)
    daemon.reload(config(rest=rest))
    status = healthy(daemon, lambda status: status.detector == "energy")
    assert ([c.name for c in status.channels], status.false_alarm) == (["ch1", "ch2"], 0.01)
    assert opens(daemon) == before

    steps = daemon.radio.chips.gain_steps
    daemon.reload(config("center_hz = '868M'\ngain_db = 40.2", rest))
    status = healthy(daemon, lambda status: status.source.center_hz == 868e6)
    assert (status.source.gain_db, status.source.failures, status.samples.dropped) == (40.2, 0, 0)
    assert daemon.radio.chips.center_hz == 868e6 and daemon.radio.chips.gain_steps > steps
    assert daemon.stop() == 0
    daemon.wait_for(lambda m: isinstance(m, Status) and m.source.state == "stopped")

    first = [m for m in daemon.seen if isinstance(m, Decision) and m.channel in ("band", "ch1")]
    spans = [d for d in first if d.end_sample > d.start_sample]
    skipped = [b.start_sample - a.end_sample for a, b in itertools.pairwise(spans)]
    # As at the end of a file, an unfinished window and the filter's delay get no decision.
    assert min(skipped) == 0 and max(skipped) < 2048 + 64
    runs = query(tmp_path / "roof.sqlite", "SELECT center_hz, settings FROM runs ORDER BY id")
    in_force = [(hz, *map(json.loads(text).get, ("detector", "gain_db"))) for hz, text in runs]
    expected = [(433.92e6, "cm-lstm", 29.7), (433.92e6, "energy", 29.7), (868e6, "energy", 40.2)]
    assert in_force == expected
    assert "error" not in daemon.log


def test_a_bad_file_is_refused_and_the_old_one_keeps_running(daemon):
    mistakes = [
        (config("center_hz = 433.92M"), "not valid TOML"),
        (config(rest="[[channels]]\npreset = 'pmr446'"), "outside the tuned band"),
        (config(rest="[detector]\nmodel = 'absent'"), "does not exist"),
        ("[source]\ndriver = 'sim'", "takes a restart"),
        (config("center_hz = '2G'"), "this dongle's R820T tuner covers"),
    ]
    for text, reason in mistakes:
        daemon.reload(text)
        wait_until(lambda reason=reason: reason in daemon.log)
        assert daemon.metric("sensord_config_refused") == 1
    assert daemon.log.count("the reload is refused") == len(mistakes)

    daemon.wait_for(lambda m: isinstance(m, Status) and m.source.state == "connecting")
    assert healthy(daemon).source.center_hz == daemon.radio.chips.center_hz == 433.92e6
    daemon.reload(config())
    wait_until(lambda: "nothing to change" in daemon.log)
    assert daemon.metric("sensord_config_refused") == 0


def test_what_only_a_restart_changes_is_named_and_the_rest_takes_effect(daemon):
    daemon.reload(config(name="mast", rest="[detector]\nname = 'energy'"))
    assert healthy(daemon, lambda status: status.detector == "energy").sensor == "roof"
    assert "restart sensord for the changes to name\n" in daemon.log


def test_a_reload_that_leaves_an_ignored_range_outside_the_band_warns(daemon):
    rest = "[detector]\nignore = ['433.9:433.91M']\n"
    daemon.reload(config(rest=rest + "name = 'energy'"))
    healthy(daemon, lambda status: status.detector == "energy")
    assert "outside the band" not in daemon.log
    daemon.reload(config("center_hz = '868M'", rest))
    wait_until(lambda: "433.9 MHz to 433.91 MHz is outside the band" in daemon.log, 60)
