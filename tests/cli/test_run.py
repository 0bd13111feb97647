"""``sensord run``, ``watch`` and the example, each in a process of its own."""

import json
import os
import pty
import re
import signal
import socket
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from sensord.messages import Decision, Event, Status, decode
from tests.support.daemon import DEADLINE_S, Client, free_port, running, wait_until

ROOT = Path(__file__).parents[2]
SENSORD = [sys.executable, "-m", "sensord"]
LIGHT = '[source]\ndriver = "sim"\nantennas = 2\nsample_rate_hz = 0.6e6\n'
CHANNELS = ["voice", "data", "beacon", "faint"]


def sensord(*arguments, **options):
    command = [*SENSORD, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=DEADLINE_S, **options)


def is_healthy(message):
    return isinstance(message, Status) and message.healthy


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    config = f'name = "[bold]roof"\n{LIGHT}[history]\nenabled = false'
    with running(tmp_path_factory.mktemp("run"), config) as daemon:
        daemon.wait_for(is_healthy)
        yield daemon


def test_the_default_scene_gives_decisions_events_and_metrics(daemon):
    before = daemon.metric("sensord_decisions_total", channel="beacon", state="idle")
    end = daemon.wait_for(lambda m: isinstance(m, Event) and (m.channel, m.kind) == ("data", "end"))
    assert end.center_hz == 433.92e6 - 1.5 * 0.6e6 / 16
    wait_until(
        lambda: daemon.metric("sensord_decisions_total", channel="beacon", state="idle") > before
    )
    decisions = [message for message in daemon.seen if isinstance(message, Decision)]
    assert {d.channel for d in decisions} == set(CHANNELS)
    assert {d.state for d in decisions} == {"idle", "occupied"}
    assert {(d.sensor, d.detector) for d in decisions} == {("[bold]roof", "cm-lstm")}
    assert daemon.subscriber.lost == 0
    assert daemon.get("/healthz") == (200, "ok\n")
    wait_until(lambda: re.search(r"roof: voice \w+ +\d+% \| data", daemon.output))


def test_the_status_over_http_is_the_one_that_subscribers_get(daemon):
    def healthy_body():
        code, body = daemon.get("/status.json")
        return code == 200 and (status := decode(body)).healthy and status

    latest = daemon.wait_for(is_healthy)
    status = wait_until(lambda: (body := healthy_body()) and body.seq > latest.seq and body)
    assert daemon.wait_for(lambda m: isinstance(m, Status) and m.seq == status.seq) == status


def test_the_daemon_never_loads_torch(daemon):
    assert "torch" not in Path(f"/proc/{daemon.process.pid}/maps").read_text()


def test_the_plain_pyzmq_example_follows_the_states(daemon):
    command = [sys.executable, ROOT / "examples/subscribe.py", daemon.endpoint]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as example:
        try:
            line = next(line for line in example.stdout if "occupied" in line)
        finally:
            example.kill()
    assert re.fullmatch(rf"({'|'.join(CHANNELS)}): occupied from sample \d+\n", line)


def test_watch_shows_sensors_together_and_marks_a_silent_one(daemon):
    absent = f"127.0.0.1:{free_port()}"
    result = sensord("watch", daemon.endpoint, absent, "--duration", 3.5)
    heard, silent = result.stdout.splitlines()[-2:]
    assert result.returncode == 0
    assert re.search(r"\[bold\]roof: voice \w+ .*\| faint", heard)
    assert silent.startswith(f"SILENT nothing from tcp://{absent}")


def test_watch_draws_a_table_in_a_terminal(daemon):
    screen, terminal = pty.openpty()
    command, drawn = [*SENSORD, "watch", daemon.endpoint], b""
    env = os.environ | {"TERM": "xterm", "COLUMNS": "100", "LINES": "30"}
    # A suite that a shell runs in the background ignores SIGINT, and its children would too.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, stdout=terminal, env=env, preexec_fn=heed) as watch:
        os.close(terminal)
        while b"faint" not in drawn:
            drawn += os.read(screen, 65536)
        watch.send_signal(signal.SIGINT)
        assert watch.wait(60) == 0
    os.close(screen)
    assert re.search(rb"\[bold\]roof.*OK.*classifying 4 channels", drawn)


def test_a_second_daemon_on_the_same_port_is_refused(daemon, tmp_path):
    second = Client((free_port(), daemon.ports[1]))
    with second.subscriber:
        result = sensord("run", second.write_config(tmp_path, LIGHT))
    assert result.returncode == 2
    assert re.fullmatch(r"sensord: http.listen: .* Address already in use\. .*\n", result.stderr)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_ends_it_cleanly_with_every_channel_unknown(tmp_path, how):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(tmp_path / "notify"))
        with running(tmp_path, LIGHT, env={"NOTIFY_SOCKET": str(tmp_path / "notify")}) as daemon:
            daemon.wait_for(is_healthy)
            assert daemon.stop(how) == 0
            daemon.wait_for(lambda m: isinstance(m, Status) and m.source.state == "stopped")
        assert manager.recv(100) == b"READY=1"
    last = {m.channel: m.state for m in daemon.seen if isinstance(m, Decision)}
    assert last == dict.fromkeys(CHANNELS, "unknown")
    assert "Traceback" not in daemon.log


def test_a_replay_publishes_what_detect_prints_and_ends(tmp_path):
    scene = tmp_path / "scene.sigmf-meta"
    assert sensord("simulate", scene, "--duration", 0.5).returncode == 0
    printed = sensord("detect", scene, "--output", "decisions").stdout.splitlines()
    with running(tmp_path, f'[source]\ndriver = "file"\npath = "{scene.name}"') as daemon:
        last = daemon.wait_for(lambda m: isinstance(m, Status) and m.source.state == "stopped")
        assert daemon.process.wait(60) == 0
    published = {
        m.start_sample: (m.state, m.score)
        for m in daemon.seen
        if isinstance(m, Decision) and m.end_sample > m.start_sample
    }
    expected = {d["start_sample"]: (d["state"], d["score"]) for d in map(json.loads, printed)}
    # A subscriber may join after a replay has begun.
    assert published.items() <= expected.items()
    assert max(published) == max(expected)
    counts = last.samples
    assert counts.read == counts.classified + counts.unusable == 1_200_000


def test_curve_from_the_keys_command_to_watch(tmp_path):
    assert sensord("keys", "roof", "allowed/ann", "bob", cwd=tmp_path).returncode == 0
    settings = 'secret_key = "roof.key_secret"\nallowed_keys = ["allowed"]'
    keys = {"server_key": tmp_path / "roof.key", "secret_key": tmp_path / "allowed/ann.key_secret"}
    with running(tmp_path, LIGHT, zmq=settings, **keys) as daemon:
        daemon.wait_for(is_healthy)
        watch = ["watch", daemon.endpoint, "--server-key", "roof.key", "--duration", 2.5]
        allowed = sensord(*watch, "--secret-key", "allowed/ann.key_secret", cwd=tmp_path)
        refused = sensord(*watch, "--secret-key", "bob.key_secret", cwd=tmp_path)
    assert "voice" in allowed.stdout
    assert "voice" not in refused.stdout
    assert refused.stdout.startswith(("connecting", "SILENT"))
