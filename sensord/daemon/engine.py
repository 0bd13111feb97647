"""The processing loop: blocks in, messages out, and a status and a heartbeat whatever happens."""

import logging
import threading
import time
from collections.abc import Callable, Sequence

import numpy as np

from sensord.analysis.pipeline import Pipeline
from sensord.daemon.monitor import Monitor
from sensord.daemon.systemd import Notifier
from sensord.dsp.levels import measure_levels
from sensord.errors import EndOfStream
from sensord.frames import Channel, DecisionBatch, Findings, IQBlock, StreamInfo
from sensord.interfaces import Sink
from sensord.messages import Composer
from sensord.outputs.vitals import Vitals
from sensord.outputs.zmq import Publisher
from sensord.sources.clock import SampleClock
from sensord.sources.connection import Arrival
from sensord.sources.feed import Feed, Lost

log = logging.getLogger(__name__)

TICK_S = 0.25
HEARTBEAT_S = 1.0
RECENT_EVENTS = 50


class Engine:
    def __init__(
        self,
        feed: Feed,
        make_pipeline: Callable[[StreamInfo], Pipeline],
        monitor: Monitor,
        publisher: Publisher,
        sinks: Sequence[Sink],
    ) -> None:
        self.vitals = Vitals(monitor.status(0, time.monotonic()))
        self._feed, self._make_pipeline = feed, make_pipeline
        self._monitor, self._publisher, self._sinks = monitor, publisher, sinks
        self._notifier = Notifier()
        self._composer = Composer(monitor.sensor, "", 1.0)
        self._pipeline: Pipeline | None = None
        self._clock = SampleClock(StreamInfo(1, 1.0))
        self._flowing = False
        """The pipeline has had blocks since it was last interrupted."""
        self._tick_due_s = self._status_due_s = self._unknown_due_s = 0.0
        self._status_seq = 0
        self._published: object = None

    def prepare(self, info: StreamInfo) -> None:
        """Have a compiled pipeline for this stream. One that fits is kept, with its background."""
        pipeline = self._pipeline
        if pipeline is None or _tuning(pipeline.info) != _tuning(info):
            pipeline = self._pipeline = self._make_pipeline(info)
            pipeline.compile()
            # It takes up the stream where the last pipeline left off.
            nothing = np.zeros((info.antennas, 0), np.complex64)
            pipeline.process(IQBlock(nothing, self._monitor.account.decided))
            pipeline.interrupt()
            self._publisher.forget_channels()
            self.vitals.covariance = pipeline.covariance
        self._clock = SampleClock(info)
        self._composer.detector = pipeline.detector.name
        self._composer.sample_rate_hz = info.sample_rate_hz
        self._monitor.expect(info, pipeline, self._clock)
        measure_levels(np.zeros((1, 1), np.complex64))
        self._monitor.tally.add(_unknown(pipeline.channels, []))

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
                self._interrupt()
                self._tick(time.monotonic())
            finally:
                self._feed.close()
        log.info("stopped: %s", reason)

    def _step(self) -> None:
        due_s = min(self._tick_due_s, self._unknown_due_s)
        item = self._feed.next(max(0.0, due_s - time.monotonic()))
        began_s = time.monotonic()
        if isinstance(item, Arrival):
            self._process(item)
        elif isinstance(item, Lost):
            self._monitor.lose(item.reason)
            self._interrupt()
        elif isinstance(item, StreamInfo):
            self.prepare(item)
            for sink in self._sinks:
                sink.begin(item)
            self._monitor.wait("the radio has sent no samples yet")
        elif began_s >= self._unknown_due_s and self._monitor.state == "streaming":
            self._monitor.wait("no samples are arriving")

        now_s = time.monotonic()
        if now_s >= self._unknown_due_s and self._monitor.state != "streaming":
            self._publish_unknown(now_s)
        recovered = not self.vitals.status.healthy and self._monitor.tally.state.any()
        if now_s >= self._tick_due_s or recovered or isinstance(item, Lost):
            self._tick(now_s)
        if isinstance(item, Arrival):
            self._monitor.busy_s += time.monotonic() - began_s

    def _process(self, arrival: Arrival) -> None:
        pipeline, block = self._pipeline, arrival.block
        assert pipeline is not None
        count = block.samples.shape[1]
        self._clock.observe(block.end_sample, arrival.arrived_s)
        findings = pipeline.process(block)
        self._publish(findings)
        latency_s = time.monotonic() - arrival.arrived_s

        if count:
            # A radio with long blocks is not late until the next one is well overdue.
            patience_s = max(HEARTBEAT_S, 1.5 * count / pipeline.info.sample_rate_hz)
            self._unknown_due_s = arrival.arrived_s + patience_s
        else:
            self._clock.pause()
            if self._monitor.state == "streaming":
                self._unknown_due_s = 0.0
        self._flowing = True
        self._monitor.receive(arrival)
        self._monitor.count(findings, latency_s)

    def _publish(self, findings: Findings) -> None:
        origin_ns = self._clock.origin_ns()
        self._publisher.poll_subscriptions()
        for batch in findings.decisions:
            self._publisher.send_decisions(self._composer, batch, origin_ns)
        if findings.events:
            events = [self._composer.event(event, origin_ns) for event in findings.events]
            self._publisher.send_events(events)
            ended = (event for event in events if event.kind == "end")
            self.vitals.events = (*self.vitals.events, *ended)[-RECENT_EVENTS:]
        for sink in self._sinks:
            sink.write(findings, origin_ns)

    def _interrupt(self) -> None:
        if self._pipeline and self._flowing:
            self._flowing = False
            findings = self._pipeline.interrupt()
            self._publish(findings)
            self._monitor.count(findings, None)
            self._monitor.account.settle(self._monitor.account.position)
            self._publish_unknown(time.monotonic())

    def _publish_unknown(self, now_s: float) -> None:
        """A decision that covers no samples, so that no subscriber holds a stale state."""
        self._unknown_due_s = now_s + HEARTBEAT_S
        if self._pipeline:
            sample = self._monitor.account.decided
            batch = _unknown(self._pipeline.channels, [sample])
            origin_ns = time.time_ns() - int(sample * 1e9 / self._composer.sample_rate_hz)
            self._publisher.poll_subscriptions()
            self._publisher.send_decisions(self._composer, batch, origin_ns)
            self._monitor.tally.add(batch)

    def _tick(self, now_s: float) -> None:
        self._tick_due_s = now_s + TICK_S
        vitals, tally = self.vitals, self._monitor.tally
        status = self._monitor.status(self._status_seq, now_s)
        names = (channel.name for channel in tally.channels)
        vitals.decisions = dict(zip(names, tally.decisions.tolist(), strict=True))
        vitals.samples = self._monitor.latest if status.source.state == "streaming" else None
        vitals.status, vitals.updated_s = status, now_s

        health = status.healthy, status.source.state, list(status.problems)
        if health != self._published or now_s >= self._status_due_s:
            self._published, self._status_due_s = health, now_s + HEARTBEAT_S - TICK_S / 2
            self._status_seq += 1
            self._publisher.send_status(status)
            faults = (kind.replace("_", " ") for kind in status.problems)
            self._notifier.status("; ".join([status.summary, *faults]))
        if self._feed.trying:
            self._notifier.feed_watchdog()


def _tuning(info: StreamInfo) -> object:
    return info.antennas, info.sample_rate_hz, info.center_hz, info.gain_db


def _unknown(channels: tuple[Channel, ...], at_samples: list[int]) -> DecisionBatch:
    at, shape = np.array(at_samples, np.int64), (len(at_samples), len(channels))
    nothing = np.full(shape, np.nan, np.float32)
    state, certain = np.zeros(shape, np.uint8), np.zeros(shape, bool)
    return DecisionBatch(channels, at, at, np.zeros_like(at), state, nothing, nothing, certain)
