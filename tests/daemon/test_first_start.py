"""A start at which the cache lacks a kernel: that of a plug-in in a new folder."""

import contextlib
import json
import logging
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from sensord.daemon.kernels import LateKernels
from sensord.jit import kernel
from sensord.messages import Status
from tests.support.daemon import descendants, running, wait_until
from tests.support.systemd import CONFINED, Manager, allowed_system_calls, needs_systemd

DRIVER = """
import dataclasses, pathlib, time
from sensord.jit import kernel
from sensord_drivers import sim

@kernel
def one():
    return 1

def compile(settings):
    one()
    while not pathlib.Path(__file__).with_name("go").exists():
        time.sleep(0.02)
    sim.DRIVER.compile(settings)

DRIVER = dataclasses.replace(sim.DRIVER, compile=compile)
"""
CONFIG = '[source]\ndriver = "slow"\nantennas = 1\nsample_rate_hz = 250e3'


@pytest.fixture
def variables(tmp_path):
    (tmp_path / "slow.py").write_text(DRIVER)
    (info := tmp_path / "slow-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: slow\nVersion: 1")
    (info / "entry_points.txt").write_text("[sensord.drivers]\nslow = slow:DRIVER")
    return {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}


def wait_for_the_last_part(daemon):
    def is_last(message):
        progress = isinstance(message, Status) and message.compiling
        return progress and progress.kernels_done and progress.parts_done >= progress.parts - 2 > 0

    return daemon.wait_for(is_last, compiling=True)


def is_running(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


@needs_systemd
def test_every_output_tells_of_compiling_within_the_units_filter(tmp_path, variables):
    variables |= {"ALLOWED": " ".join(allowed_system_calls())}
    variables |= {"NOTIFY_SOCKET": str(tmp_path / "notify")}
    with (
        Manager(tmp_path / "notify") as manager,
        running(tmp_path, CONFIG, env=variables, program=["-c", CONFINED]) as daemon,
    ):
        manager.wait_for("EXTEND_TIMEOUT_USEC=")
        manager.wait_for("STATUS=connecting: compiling kernels")
        status = wait_for_the_last_part(daemon)
        assert (status.healthy, status.source.state) == (False, "connecting")
        assert {channel.state for channel in status.channels} == {"unknown"}
        assert f"of {status.compiling.parts} parts done" in status.summary
        assert not status.problems  # a subscriber of 0.1.0 cannot decode a new kind
        code, text = daemon.get("/healthz")
        assert code == 503 and "compiling kernels" in text
        assert json.loads(daemon.get("/status.json")[1])["compiling"]["kernels_done"]
        assert daemon.get("/")[0] == 200 and "compiling kernels" in daemon.get("/live.json")[1]
        assert 0 < daemon.metric("sensord_compiled_ratio") < 1
        wait_until(manager.hears_nothing_more)  # a start that hangs is given no more time
        assert "READY=1" not in manager.heard

        (tmp_path / "go").touch()
        manager.wait_for("READY=1")
        status = daemon.wait_for(lambda message: isinstance(message, Status) and message.healthy)
        assert not status.problems and daemon.metric("sensord_compiled_ratio") == 1
        assert not descendants(daemon.process.pid)


@pytest.mark.parametrize(("how", "status"), [(signal.SIGTERM, 0), (signal.SIGKILL, -9)])
def test_no_worker_outlives_the_daemon(tmp_path, variables, how, status):
    with running(tmp_path, CONFIG, env=variables) as daemon:
        wait_for_the_last_part(daemon)
        workers = descendants(daemon.process.pid)
        assert daemon.stop(how) == status
    assert len(workers) >= 2
    wait_until(lambda: not any(map(is_running, workers)))


def test_after_sensord_compile_there_is_nothing_left_to_compile(tmp_path, variables):
    (tmp_path / "go").touch()
    (tmp_path / "a.toml").write_text(CONFIG)
    command = [sys.executable, "-m", "sensord", "compile", tmp_path / "a.toml"]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0 and "compiling kernels" in done.stderr
    with running(tmp_path, CONFIG, env=variables) as daemon:
        daemon.wait_for(lambda message: isinstance(message, Status) and message.healthy)
    assert "compiling" not in daemon.log


@kernel
def negated(value):
    return -value


def test_each_late_set_of_argument_types_is_logged_once(caplog):
    caplog.set_level(logging.INFO, "sensord.daemon.kernels")
    negated(1)
    late, counts = LateKernels(), []
    for value in (2, 2.0, 3.0, 1j):
        negated(value)
        late.report()
        counts.append(caplog.text.count("negated was loaded late"))
    assert counts == [0, 1, 1, 2]


def test_no_kernel_is_compiled_or_loaded_after_ready(tmp_path):
    command = [sys.executable, "-m", "tests.support.rare_paths", tmp_path]
    cases = json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[2]))
    assert all(early > 10 and classified > 100_000 for early, classified, _ in cases.values())
    assert {name: late for name, (_, _, late) in cases.items() if late} == {}
