import threading
import time

import numpy as np

from sensord.frames import IQBlock, StreamInfo
from sensord.sources import connection
from sensord.sources.connection import Arrival, Connection
from tests.daemon.test_recovery import assert_unbroken, warnings
from tests.support.daemon import wait_until


def test_overload_is_counted_reported_once_and_recovered_from(start, caplog, monkeypatch):
    monkeypatch.setattr(connection, "MAX_BACKLOG_S", 0.3)
    sensor = start()
    sensor.healthy()
    block_s = sensor.radio.block / sensor.radio.info.sample_rate_hz
    sensor.before_block = lambda: time.sleep(3 * block_s)
    first = sensor.status(lambda status: "overload" in status.problems)
    later = sensor.status(lambda status: status.samples.overload > 2 * first.samples.overload)
    assert later.samples.classified > first.samples.classified
    assert later.load > 0.8

    sensor.before_block = lambda: None
    counts = sensor.status(lambda status: status.latency_s < 0.05).samples
    gaps = [d for d in sensor.decisions if d.end_sample - d.start_sample > 1024]
    assert {gap.state for gap in gaps} == {"unknown"}
    assert sum(d.end_sample - d.start_sample for d in gaps) == counts.overload == counts.dropped
    assert_unbroken(sensor.decisions)
    (line,) = warnings(caplog, "dropped")
    assert "lower source.sample_rate_hz" in line.getMessage()


class Flood:
    """A hundred blocks as fast as they are taken, each after ten samples set aside."""

    def __init__(self, live):
        self.info = StreamInfo(1, 1e6, live=live)
        self.sent, self.closed = 0, threading.Event()

    def read(self, timeout_s):
        if self.sent == 100:
            return time.sleep(timeout_s)
        self.sent += 1
        return IQBlock(np.zeros((1, 990), np.complex64), 1000 * self.sent - 990, unusable=10)

    def close(self):
        self.closed.set()


def drain(source, before=lambda: None):
    queue, arrivals = Connection(lambda: source), []
    wait_until(lambda: queue.get(0.1))
    while not arrivals or arrivals[-1].block.end_sample < 100_000:
        if isinstance(item := queue.get(0.1), Arrival):
            arrivals.append(item)
            before()
    queue.cancel()
    assert source.closed.wait(60)
    return arrivals


def test_the_backlog_is_bounded_in_bytes_and_every_sample_is_accounted_for(monkeypatch):
    monkeypatch.setattr(connection, "MAX_BACKLOG_BYTES", 10 * 8000)
    source = Flood(live=True)
    arrivals = drain(source, lambda: wait_until(lambda: source.sent == 100))
    assert len(arrivals) <= 13
    assert sum(a.shed + a.block.samples.size for a in arrivals) == 99_000
    assert sum(a.block.unusable for a in arrivals) == 1000


def test_a_recording_waits_and_loses_nothing(monkeypatch):
    monkeypatch.setattr(connection, "MAX_BACKLOG_BYTES", 0)
    assert len(drain(Flood(live=False))) == 100
