"""What systemd sees on its notification socket."""

import threading

import pytest

from sensord.config.file import load_config
from sensord.daemon.kernels import load_kernels
from sensord.sinks import vitals
from sensord.sources import connection, feed
from tests.support.daemon import wait_until
from tests.support.systemd import Manager


@pytest.fixture
def manager(tmp_path, monkeypatch):
    load_kernels(load_config(None), None)  # or else the daemon would first tell of compiling
    monkeypatch.setenv("NOTIFY_SOCKET", str(tmp_path / "notify"))
    monkeypatch.setenv("WATCHDOG_USEC", "400000")
    with Manager(tmp_path / "notify") as manager:
        yield manager


def test_the_watchdog_stops_when_the_pipeline_hangs(manager, start, monkeypatch):
    monkeypatch.setattr(vitals, "STALE_S", 0.8)
    sensor = start()
    assert manager.next() == "READY=1"
    manager.wait_for("STATUS=classifying 1 channel at 100 MHz from memory: 2 antennas at 0.25 MS/s")
    manager.wait_for("WATCHDOG=1")

    cured = threading.Event()
    sensor.before_block = cured.wait
    try:
        wait_until(lambda: "no progress" in sensor.get("/healthz")[1])
        assert manager.hears_nothing_more()
        assert sensor.get("/healthz")[0] == 503
        assert sensor.metric("sensord_healthy") == 0
    finally:
        cured.set()
    manager.wait_for("WATCHDOG=1")


def test_an_absent_radio_keeps_the_watchdog_fed(manager, start):
    start("absent")
    assert manager.next() == "READY=1"
    manager.wait_for("STATUS=lost: no such device")
    assert [manager.next() for _ in range(3)] == ["WATCHDOG=1"] * 3


def test_a_driver_that_keeps_hanging_stops_the_watchdog(manager, start, monkeypatch):
    monkeypatch.setattr(connection, "HANDOVER_S", 0.01)
    sensor = start("stuck", silence_s=0.2, last_retry_s=0.02)
    wait_until(lambda: sensor.radio.connections == feed.MAX_STUCK_READERS)
    assert manager.hears_nothing_more()
    assert sensor.radio.connections == feed.MAX_STUCK_READERS
