"""The processing loop: blocks in, findings out, and a status and a heartbeat whatever happens."""

import logging
import threading
import time
from collections.abc import Sequence

from sensord.config.settings import Config
from sensord.daemon.monitor import Monitor
from sensord.daemon.systemd import Notifier
from sensord.errors import EndOfStream
from sensord.frames import ChannelGroup, DecisionBatch, Findings, StreamInfo
from sensord.interfaces import Sink
from sensord.sensor import Sensor
from sensord.sources.clock import SampleClock, origin_at
from sensord.sources.connection import Arrival
from sensord.sources.feed import Feed, Lost

log = logging.getLogger(__name__)

TICK_S = 0.25
HEARTBEAT_S = 1.0


class Engine:
    """The sinks are served in their order, so the one whose latency matters comes first."""

    def __init__(self, config: Config, feed: Feed, monitor: Monitor, sinks: Sequence[Sink]) -> None:
        self.vitals = monitor.vitals
        self._config, self._feed, self._monitor = config, feed, monitor
        self._notifier = Notifier()
        self._sinks = (*sinks, self._notifier)
        self._sensor: Sensor | None = None
        self._all_channels = ChannelGroup.of(())
        self._clock = SampleClock(StreamInfo(1, 1.0))
        self._flowing = False
        """The sensor has had blocks since it was last paused."""
        self._tick_due_s = self._status_due_s = self._unknown_due_s = 0.0
        self._status_seq = 0
        self._published: object = None

    def prepare(self, info: StreamInfo) -> None:
        """Have a compiled sensor for this stream."""
        if self._sensor is None:
            self._sensor = Sensor(info, self._config)
            self._sensor.compile()
        else:
            self._sensor.retune(info)
        self._all_channels = ChannelGroup.of(self._sensor.channels)
        self._clock = SampleClock(info)
        self._monitor.expect(self._sensor, self._clock)

    def run(self, stop: threading.Event) -> None:
        """Return on ``stop`` or at the end of the stream. Channels always end as unknown."""
        self._notifier.ready()
        self._unknown_due_s = time.monotonic() + HEARTBEAT_S
        reason = "an error"
        try:
            while not stop.is_set():
                self._step()
            reason = "asked to stop"
        except EndOfStream:
            reason = "the end of the stream"
        finally:
            self._notifier.stopping()
            self._monitor.stop(reason)
            try:
                self._pause()
                self._tick(time.monotonic())
            finally:
                self._feed.close()
        log.info("stopped: %s", reason)

    def _step(self) -> None:
        monitor, due_s = self._monitor, min(self._tick_due_s, self._unknown_due_s)
        item = self._feed.next(max(0.0, due_s - time.monotonic()))
        began_s = time.monotonic()
        if isinstance(item, Arrival):
            self._process(item)
        elif isinstance(item, Lost):
            monitor.lose(item.reason)
            self._pause()
        elif isinstance(item, StreamInfo):
            self.prepare(item)
            for sink in self._sinks:
                sink.begin(item)
            monitor.wait("the radio has sent no samples yet")
        elif began_s >= self._unknown_due_s and monitor.streaming:
            monitor.wait("no samples are arriving")

        now_s = time.monotonic()
        if now_s >= self._unknown_due_s and not monitor.streaming:
            self._withdraw_states(now_s)
        if now_s >= self._tick_due_s or monitor.recovered or isinstance(item, Lost):
            self._tick(now_s)
        if isinstance(item, Arrival):
            monitor.add_work(time.monotonic() - began_s)

    def _process(self, arrival: Arrival) -> None:
        sensor, block = self._sensor, arrival.block
        assert sensor is not None
        count = block.samples.shape[1]
        self._clock.observe(block.end_sample, arrival.arrived_s)
        sensor.origin_ns = self._clock.origin_ns()
        findings = sensor.push(block)
        for sink in self._sinks:
            sink.samples(block)
            sink.write(findings)
        latency_s = time.monotonic() - arrival.arrived_s

        if count:
            # A radio with long blocks is not late until the next one is well overdue.
            patience_s = max(HEARTBEAT_S, 1.5 * count / sensor.info.sample_rate_hz)
            self._unknown_due_s = arrival.arrived_s + patience_s
        else:
            self._clock.pause()
            if self._monitor.streaming:
                self._unknown_due_s = 0.0
        self._flowing = True
        self._monitor.receive(arrival)
        self._monitor.count(findings, latency_s)

    def _pause(self) -> None:
        if self._sensor and self._flowing:
            self._flowing = False
            self._sensor.origin_ns = self._clock.origin_ns()
            self._deliver(self._sensor.pause())
            self._monitor.settle()
            self._withdraw_states(time.monotonic())

    def _withdraw_states(self, now_s: float) -> None:
        """An unknown decision that covers no samples, so that nobody holds a stale state."""
        self._unknown_due_s = now_s + HEARTBEAT_S
        if sensor := self._sensor:
            tuning, sample = sensor.info.tuning, self._monitor.decided_sample
            batch = DecisionBatch.unknown(self._all_channels, sample, sample)
            origin_ns = origin_at(sample, tuning.sample_rate_hz, time.time_ns())
            self._deliver(Findings(tuning, [batch], [], sensor.detector.name, origin_ns))

    def _deliver(self, findings: Findings) -> None:
        for sink in self._sinks:
            sink.write(findings)
        self._monitor.count(findings, None)

    def _tick(self, now_s: float) -> None:
        self._tick_due_s = now_s + TICK_S
        status = self._monitor.refresh(self._status_seq, now_s)
        health = status.healthy, status.source.state, list(status.problems)
        if health != self._published or now_s >= self._status_due_s:
            self._published, self._status_due_s = health, now_s + HEARTBEAT_S - TICK_S / 2
            self._status_seq += 1
            for sink in self._sinks:
                sink.status(status)
        if self._feed.trying:
            self._notifier.feed_watchdog()
