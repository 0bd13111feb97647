"""Commands whose terminal, pipes, memory or file handles give out."""

import contextlib
import fcntl
import os
import pty
import resource
import signal
import socket
import subprocess
import sys
import termios
from pathlib import Path

import pytest

from sensord.cli import streams
from sensord.cli.terminal import HANG_UP_S
from sensord.messages import Status
from tests.support.command import limit
from tests.support.daemon import DEADLINE_S, Client, running, wait_until
from tests.support.history import totals
from tests.support.scenes import samples_of

SENSORD = [sys.executable, "-m", "sensord"]
CONFIG = """
[history]
path = "roof.sqlite"
[source]
driver = "sim"
antennas = 1
sample_rate_hz = 50e3
emitters = []
"""


@contextlib.contextmanager
def daemon_with(folder, **options):
    client = Client(kinds="status")
    command = [*SENSORD, "run", client.write_config(folder, CONFIG)]
    env = os.environ | {"TERM": "xterm"}
    with client.subscriber, subprocess.Popen(command, env=env, **options) as process:
        client.process, client.alive = process, lambda: process.poll() is None
        try:
            yield client
        finally:
            process.kill()


def detects(daemon):
    before_s = daemon.wait_for(lambda status: status.healthy).channels[0].observed_s
    return daemon.wait_for(lambda status: status.channels[0].observed_s > before_s + 1, 60)


def assert_saved(daemon, folder):
    last = daemon.wait_for(lambda status: status.source.state == "stopped", 60)
    assert daemon.process.wait(60) == 0
    stored_s = totals(folder / "roof.sqlite", "band")[0]
    assert stored_s == pytest.approx(last.channels[0].observed_s, abs=1e-3) and stored_s > 1


@pytest.fixture
def terminal():
    screen, terminal = pty.openpty()
    with os.fdopen(screen, "rb") as screen, os.fdopen(terminal, "wb") as terminal:
        yield screen, {"stdin": terminal, "stdout": terminal, "stderr": terminal}


def test_a_paused_terminal_stops_neither_detection_nor_sigterm(tmp_path, terminal):
    _, files = terminal
    termios.tcflow(files["stdout"], termios.TCOOFF)
    with daemon_with(tmp_path, **files) as daemon:
        detects(daemon)
        daemon.process.terminate()
        assert_saved(daemon, tmp_path)


def full_pipe():
    reader, writer = os.pipe()
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
    return os.fdopen(reader, "rb"), os.fdopen(writer, "wb")


def test_a_full_pipe_stops_neither_detection_nor_sigterm(tmp_path):
    reader, writer = full_pipe()
    with reader, writer, daemon_with(tmp_path, stdout=writer, stderr=writer) as daemon:
        detects(daemon)
        daemon.process.terminate()
        assert_saved(daemon, tmp_path)


def test_lines_wait_for_their_reader_and_those_that_cannot_are_counted(monkeypatch):
    monkeypatch.setattr(streams, "MAX_WAITING_BYTES", 49)
    reader, writer = full_pipe()
    with reader, writer:
        stream = streams.Unblocked(writer.fileno(), "ascii")
        for number in range(100):
            stream.write(f"{number:04}\n")
        lines = [reader.readline().lstrip(b"\0") for _ in range(11)]
    assert list(map(int, lines[:10])) == list(range(10))
    assert lines[10].startswith(b"90 lines were dropped")


def test_closing_the_terminal_saves_and_stops(tmp_path, terminal):
    screen, files = terminal

    def take_the_terminal():
        os.setsid()
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)

    with daemon_with(tmp_path, preexec_fn=take_the_terminal, **files) as daemon:
        detects(daemon)
        screen.close()
        assert_saved(daemon, tmp_path)


def test_a_daemon_that_outlived_its_terminal_still_reloads(tmp_path, terminal):
    screen, files = terminal
    with daemon_with(tmp_path, start_new_session=True, **files) as daemon:
        screen_closed_ns = detects(daemon).time_ns
        screen.close()
        daemon.wait_for(lambda status: status.time_ns > screen_closed_ns + 2e9 * HANG_UP_S, 60)
        daemon.write_config(tmp_path, f"{CONFIG}[detector]\nname = 'energy'")
        daemon.process.send_signal(signal.SIGHUP)
        assert daemon.wait_for(lambda status: status.detector == "energy" and status.healthy, 60)


def test_the_daemon_runs_with_every_stream_closed(tmp_path):
    with daemon_with(tmp_path, preexec_fn=lambda: os.closerange(0, 3)) as daemon:
        detects(daemon)
        daemon.process.send_signal(signal.SIGINT)
        assert_saved(daemon, tmp_path)


@pytest.fixture
def command(tmp_path):
    samples_of(1, 300).tofile(tmp_path / "a_1000k.cf32")

    def run(line, before, **options):
        options |= {"cwd": tmp_path, "capture_output": True, "text": True, "timeout": DEADLINE_S}
        return subprocess.run([*SENSORD, *line.split()], preexec_fn=before, **options)

    return run


@pytest.mark.parametrize("closed", [1, 2])
@pytest.mark.parametrize("output", ["summary", "decisions"])
def test_detect_does_its_other_work_with_a_stream_closed(command, tmp_path, closed, output):
    line = f"detect a_1000k.cf32 --history h.sqlite --output {output}"
    done = command(line, lambda: os.close(closed))
    assert done.returncode == 0 and "Traceback" not in done.stderr
    assert totals(tmp_path / "h.sqlite", "band")[0] > 0.25


@pytest.mark.parametrize(
    ("kind", "megabytes", "options", "cached"),
    [
        (resource.RLIMIT_AS, 200, "", True),
        (resource.RLIMIT_AS, 450, "", True),
        (resource.RLIMIT_DATA, 100, "", True),
        (resource.RLIMIT_AS, 700, "--channels 48 --window 1048576", True),
        (resource.RLIMIT_AS, 555, "", False),
    ],
)
def test_a_memory_cap_is_named_in_one_line(command, tmp_path, kind, megabytes, options, cached):
    env = os.environ | ({} if cached else {"NUMBA_CACHE_DIR": str(tmp_path)})
    done = command(f"detect a_1000k.cf32 {options}", limit(kind, megabytes * 10**6), env=env)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1 and f"{megabytes} MB (ulimit" in line


def test_subscribers_are_refused_before_they_take_the_last_file_handles(tmp_path):
    with running(tmp_path, CONFIG, kinds="status") as daemon, contextlib.ExitStack() as stack:
        detects(daemon)
        resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, (100, 100))
        for _ in range(150):
            client = socket.create_connection(("127.0.0.1", daemon.ports[0]), timeout=60)
            stack.enter_context(client).recv(1)
        status = daemon.wait_for(lambda status: "file_handles" in status.problems, 60)
        assert "new subscribers are refused" in status.problems["file_handles"]
        assert daemon.get("/healthz") == (200, "ok\n")


def test_with_no_file_handle_left_the_daemon_says_so_and_does_not_spin(tmp_path):
    def cpu_s(pid):
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    with running(tmp_path, CONFIG, kinds="status") as daemon, contextlib.ExitStack() as stack:
        detects(daemon)
        pid = daemon.process.pid
        limits = resource.prlimit(pid, resource.RLIMIT_NOFILE)
        resource.prlimit(pid, resource.RLIMIT_NOFILE, (10, limits[1]))
        for port in daemon.ports:
            stack.enter_context(socket.create_connection(("127.0.0.1", port)))
        first = daemon.wait_for(lambda m: isinstance(m, Status) and m.problems, 60)
        assert "no file handle is left" in first.problems["file_handles"]
        began_s = cpu_s(pid)
        daemon.wait_for(lambda status: status.time_ns > first.time_ns + 4e9 and status.healthy, 60)
        assert cpu_s(pid) - began_s < 2
        resource.prlimit(pid, resource.RLIMIT_NOFILE, limits)
        wait_until(lambda: daemon.get("/healthz")[0] == 200)
    assert daemon.log.count("no file handle is left") == 1


def test_with_no_file_handle_left_the_daemon_still_stops_and_stores_its_history(tmp_path):
    with running(tmp_path, CONFIG, kinds="status") as daemon:
        detects(daemon)
        wait_until(lambda: "history: storing in" in daemon.log)
        resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, (10, 10))
        with socket.create_connection(("127.0.0.1", daemon.ports[0])):
            daemon.wait_for(lambda status: "file_handles" in status.problems, 60)
            assert daemon.stop() == 0, daemon.log
    assert "Traceback" not in daemon.log and totals(tmp_path / "roof.sqlite", "band")[0] > 0
