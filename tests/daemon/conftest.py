"""The daemon on a thread of the test's own process, so that a test can reach its radio."""

import contextlib
import logging
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from sensord.config.file import load_config
from sensord.daemon.service import assemble
from sensord.messages import Decision, Status
from sensord.sensor import Sensor
from sensord.sources.feed import Patience
from tests.support.daemon import Client
from tests.support.memory_radio import MemoryRadio


class InProcess(Client):
    def __init__(self):
        super().__init__()
        self.radio = MemoryRadio()
        self.before_block = lambda: None
        """Runs on the processing thread."""

    def alive(self):
        return not self.outcome.done()

    def status(self, matches):
        return self.wait_for(lambda m: isinstance(m, Status) and matches(m), 60)

    def decision(self, state):
        return self.wait_for(lambda m: isinstance(m, Decision) and m.state == state, 60)

    def healthy(self):
        return self.status(lambda status: status.healthy)

    @property
    def decisions(self):
        return [message for message in self.seen if isinstance(message, Decision)]


@pytest.fixture
def start(tmp_path, caplog, monkeypatch):
    """Return a function that starts the daemon. Its keywords are those of `Patience`."""
    caplog.set_level(logging.INFO, "sensord")
    push = Sensor.push

    def start(fault=None, config="", **patience):
        sensor, stop = InProcess(), threading.Event()
        stack.enter_context(sensor.subscriber)
        sensor.radio.fault = fault
        monkeypatch.setattr(Sensor, "push", lambda *args: (sensor.before_block(), push(*args))[1])
        sensor.config = load_config(sensor.write_config(tmp_path, config))
        patience = Patience(**{"first_retry_s": 0.02, "last_retry_s": 0.16, **patience})
        engine = stack.enter_context(assemble(sensor.config, sensor.radio.open, patience))
        engine.prepare(sensor.radio.info)
        sensor.outcome = stack.enter_context(ThreadPoolExecutor(1)).submit(engine.run, stop)
        stack.callback(sensor.radio.unstuck.set)
        stack.callback(stop.set)
        return sensor

    with contextlib.ExitStack() as stack:
        yield start
