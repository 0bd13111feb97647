"""``detect`` and ``run`` at the end of a pipe, and ``run --duration``."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import sensord
from sensord.errors import InputError
from sensord.messages import Event, Status
from tests.support.command import exit_status
from tests.support.daemon import DEADLINE_S, Client, free_port, running, wait_until
from tests.support.history import query, totals
from tests.support.radios.base import interleave
from tests.support.radios.dongle import Dongle
from tests.support.scenes import WINDOW, burst, samples_of

SENSORD = [sys.executable, "-m", "sensord"]
STREAM = ["--format", "cf32", "--sample-rate", "1M"]
SOURCE = '[source]\ndriver = "file"\nformat = "cf32"\nsample_rate_hz = "1M"\npath = "{}"\n'
HISTORY = '[history]\npath = "h.sqlite"\n'


@pytest.fixture(scope="module")
def data():
    """One whole burst, and one that is still on the air when the samples stop."""
    iq = samples_of(1, 400, burst(200, 250, 10), burst(350, 400, 10))
    return interleave(iq).astype(np.float32).tobytes()


@contextlib.contextmanager
def detecting(folder, *arguments, stdin=subprocess.PIPE):
    """Yield the process, and a function that gives its output so far."""
    with (
        (folder / "out").open("w") as out,
        subprocess.Popen([*SENSORD, "detect", *arguments], stdin=stdin, stdout=out) as process,
    ):
        try:
            yield process, (folder / "out").read_text
        finally:
            process.kill()


def test_events_come_while_the_pipe_is_open_and_are_those_of_the_file(data, tmp_path, capsys):
    (tmp_path / "file").write_bytes(data)
    assert exit_status("detect", tmp_path / "file", *STREAM, "--output", "events") == 0
    expected = [json.loads(line) for line in capsys.readouterr().out.splitlines()]

    began_ns = time.time_ns()
    with detecting(tmp_path, "-", *STREAM, "--output", "events") as (process, output):
        process.stdin.write(data)
        process.stdin.flush()
        wait_until(lambda: output().count("\n") == 3, DEADLINE_S)
        process.stdin.close()
        assert process.wait(60) == 0
    events = [json.loads(line) for line in output().splitlines()]
    assert [event | {"time_ns": 0} for event in events] == [e | {"time_ns": 0} for e in expected]
    assert all(began_ns - 1e9 < event["time_ns"] < time.time_ns() + 1e9 for event in events)


def test_ctrl_c_ends_open_events_and_keeps_the_summary_and_the_history(data, tmp_path):
    history = tmp_path / "h.sqlite"
    with detecting(tmp_path, "-", *STREAM, "--no-signals", "--history", history) as (
        process,
        output,
    ):
        process.stdin.write(data)
        process.stdin.flush()
        wait_until(lambda: output().count(": start") == 2, DEADLINE_S)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
    lines = output().splitlines()
    end = r"band at 0 Hz: end after 5\d.\d ms, SNR [\d.]+ dB, -[\d.]+ dBFS"
    assert re.fullmatch(rf"[\d:.]{{12}}  {end}", lines[1])
    assert lines[3].endswith("cut short") and lines[5].startswith("standard input: ")
    assert query(history, "SELECT count(*) FROM events") == [(2,)]


def test_rtl_sdr_feeds_detect(tmp_path):
    with Dongle().become("working") as dongle:
        tuning = [f"{dongle.settings[key]:.0f}" for key in ("center_hz", "sample_rate_hz")]
        command = ["rtl_sdr", "-f", tuning[0], "-s", tuning[1], "-g", "30", "-b", "16384", "-"]
        options = ["--format", "cu8", "--center", tuning[0], "--sample-rate", tuning[1]]
        with (
            subprocess.Popen(command, env=os.environ | dongle.env, stdout=subprocess.PIPE) as radio,
            contextlib.ExitStack() as stack,
        ):
            stack.callback(radio.kill)
            process, output = stack.enter_context(
                detecting(tmp_path, "-", *options, "--no-signals", stdin=radio.stdout)
            )
            wait_until(lambda: re.search(r"end after (19|20)\d ms", output()), DEADLINE_S)
            radio.kill()
            assert process.wait(60) == 0
    assert "Occupancy" in output()


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        (["--sample-rate", "1M"], "give --format"),
        (["--format", "wav", "--sample-rate", "1M"], "a pipe carries bare IQ"),
        (["--format", "cu8"], "give --sample-rate"),
        ([*STREAM, "--antennas", "0"], "takes 1 to 40"),
        ([*STREAM, "--plot", "plot.png"], "save the pipe's samples to a file"),
    ],
)
def test_a_mistake_is_named_without_waiting_for_a_writer(tmp_path, capsys, options, advice):
    os.mkfifo(tmp_path / "iq")
    assert exit_status("detect", tmp_path / "iq", *options) == 2
    assert advice in capsys.readouterr().err


def test_python_is_told_to_use_a_sensor(tmp_path):
    os.mkfifo(tmp_path / "iq")
    with pytest.raises(InputError, match="is a pipe: read its samples"):
        sensord.detect(tmp_path / "iq", sample_rate_hz=1e6, format="cu8")


def test_the_daemon_waits_for_a_fifos_writer_reloads_and_ends_when_it_leaves(data, tmp_path):
    os.mkfifo(tmp_path / "iq")
    config = SOURCE.format("iq") + HISTORY
    with running(tmp_path, config) as daemon:

        def waiting():
            return daemon.wait_for(lambda m: isinstance(m, Status) and m.source.state == "waiting")

        waiting()
        with (tmp_path / "iq").open("wb") as writer:
            writer.write(data)
            writer.flush()
            end = daemon.wait_for(lambda m: isinstance(m, Event) and m.kind == "end")
            assert abs(end.start_sample - 200 * WINDOW) <= WINDOW
            waiting()
            assert daemon.get("/healthz")[0] == 503
            daemon.write_config(tmp_path, config + "[detector]\nname = 'energy'")
            daemon.process.send_signal(signal.SIGHUP)
            daemon.wait_for(lambda m: isinstance(m, Status) and m.detector == "energy")
            writer.write(data)
        assert daemon.process.wait(60) == 0
        last = daemon.wait_for(lambda m: isinstance(m, Status) and m.source.state == "stopped")
    assert (last.samples.read, last.samples.dropped, last.source.failures) == (800 * WINDOW, 0, 0)
    assert totals(tmp_path / "h.sqlite", "band")[0] == pytest.approx(
        last.channels[0].observed_s, abs=1e-3
    )


@pytest.mark.parametrize("path", ["-", "file"])
def test_a_duration_cuts_a_replay_at_its_sample(data, tmp_path, path):
    (tmp_path / "file").write_bytes(data)
    client = Client()
    client.subscriber.close()
    # At 1 kS/s, the clock cannot end the pipe's run before its samples do.
    config = client.write_config(tmp_path, SOURCE.format(path).replace("1M", "1k") + HISTORY)
    command = [*SENSORD, "run", config, "--duration", f"{225.5 * WINDOW / 1e3}"]
    result = subprocess.run(command, input=data, capture_output=True, timeout=DEADLINE_S)
    assert result.returncode == 0 and b"the end of the duration" in result.stderr
    [(duration_s,)] = query(tmp_path / "h.sqlite", "SELECT sum(duration_us) / 1e6 FROM events")
    assert duration_s == pytest.approx(25 * WINDOW / 1e3, abs=1.1)


def test_a_duration_ends_the_run_though_the_radio_never_comes(tmp_path):
    config = f'[source]\ndriver = "rtl_tcp"\ncenter_hz = "433.92M"\nport = {free_port()}'
    with running(tmp_path, config, arguments=["--duration", "0.5"]) as daemon:
        assert daemon.process.wait(DEADLINE_S) == 0
    assert "stopped: the end of the duration" in daemon.log


@pytest.mark.parametrize("seconds", ["0", "-1", "nan"])
def test_a_duration_must_be_positive(seconds, tmp_path, capsys):
    assert exit_status("run", tmp_path / "absent.toml", f"--duration={seconds}") == 2
    assert "--duration is" in capsys.readouterr().err
