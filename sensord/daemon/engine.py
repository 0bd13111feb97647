"""The processing loop: blocks in, findings out, and a status and a heartbeat whatever happens."""

import logging
import math
import threading
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from sensord.config.settings import Config
from sensord.daemon.duration import Duration
from sensord.daemon.kernels import LateKernels, load_kernels
from sensord.daemon.monitor import Monitor
from sensord.daemon.reloading import Reloader
from sensord.daemon.systemd import Notifier
from sensord.errors import EndOfStream, InputError
from sensord.frames import ChannelGroup, DecisionBatch, Findings, StreamInfo
from sensord.history.run import settings_of
from sensord.interfaces import Sink
from sensord.jit.compiling import Progress
from sensord.messages import CompileStatus
from sensord.scan.tuning.stream import TunedBlock
from sensord.sensor import Sensor
from sensord.sources.clock import SampleClock, origin_at
from sensord.sources.connection import Arrival
from sensord.sources.feed import Feed, Lost

log = logging.getLogger(__name__)

TICK_S = 0.25
HEARTBEAT_S = 1.0
_SINK_POLL_S = 0.01


class _Setup(NamedTuple):
    config: Config
    stream: StreamInfo | None
    sensor: Sensor | None = None


class Engine:
    """The sinks are served in their order, so the one whose latency matters comes first."""

    def __init__(
        self,
        config: Config,
        feed: Feed,
        monitor: Monitor,
        sinks: Sequence[Sink],
        reloader: Reloader,
    ) -> None:
        self.vitals = monitor.vitals
        self.reload = reloader.ask
        self._config, self._feed, self._monitor, self._reloader = config, feed, monitor, reloader
        self._fallback: _Setup | None = None
        """What ran before a reload, until the radio has sent samples with the new settings."""
        self._notifier = Notifier()
        self._sinks = (*sinks, self._notifier)
        self._sensor: Sensor | None = None
        self._all_channels = ChannelGroup.of(())
        self._clock = SampleClock(StreamInfo(1, 1.0))
        self._duration = Duration()
        self._end_sample = 0
        self._flowing = False
        """The sensor has had blocks since it was last paused."""
        self._tick_due_s = self._status_due_s = self._unknown_due_s = 0.0
        self._status_seq = 0
        self._published: object = None
        self._late_kernels = LateKernels()

    @property
    def config(self) -> Config:
        """The settings in force. Any thread may ask."""
        return self._config

    def expect(self, info: StreamInfo) -> None:
        """Show the channels of this stream, before there is a kernel or a radio."""
        self._sensor, self._clock = Sensor(info, self._config), SampleClock(info)
        self._fit_sensor(info)

    def compile(self) -> None:
        """Load every kernel. While any must be compiled, the status says how far that is."""
        load_kernels(self._config, self._sensor, self._report_compiling)
        self._monitor.compile(None)
        self._tick_due_s = 0.0

    def _report_compiling(self, progress: Progress) -> None:
        if (now_s := time.monotonic()) >= self._tick_due_s:
            done = CompileStatus(progress.cache_warmers, progress.warmed, progress.kernels)
            self._monitor.compile(done)
            self._status_due_s = 0.0  # the first may come before any subscriber has connected
            self._tick(now_s)

    def prepare(self, info: StreamInfo) -> None:
        """Have a compiled sensor, and a clock, for this new stream."""
        self._clock = SampleClock(info)
        self._fit_sensor(info)

    def _fit_sensor(self, info: StreamInfo) -> None:
        if self._sensor is None:
            self._sensor = Sensor(info, self._config)
            self._sensor.compile()
        else:
            self._sensor.retune(info)
        if self._sensor.end_sample != self._end_sample:
            self._sensor.skip_to(self._end_sample)
        self._all_channels = ChannelGroup.of(self._sensor.channels)
        self._monitor.expect(self._sensor, self._clock)

    def run(self, stop: threading.Event, duration_s: float = math.inf) -> None:
        """Return on ``stop``, or when the duration or the stream ends. Channels end as unknown."""
        self._duration = Duration(duration_s)
        self._late_kernels.excuse()
        self._notifier.ready()
        self._unknown_due_s = time.monotonic() + HEARTBEAT_S
        reason = "an error"
        try:
            while not (stop.is_set() or self._duration.is_over(self._stream)):
                try:
                    self._step()
                except InputError as error:
                    self._fall_back(error)
            reason = "asked to stop" if stop.is_set() else "the end of the duration"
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
        held = not self._live and any(sink.behind for sink in self._sinks)
        if held:
            time.sleep(_SINK_POLL_S)
        item = None if held else self._feed.next(max(0.0, due_s - time.monotonic()))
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
            monitor.wait("the history has fallen behind" if held else "no samples are arriving")

        now_s = time.monotonic()
        if now_s >= self._unknown_due_s and not monitor.streaming:
            self._withdraw_states(now_s)
        if now_s >= self._tick_due_s or monitor.recovered or isinstance(item, Lost):
            self._tick(now_s)
        if isinstance(item, Arrival):
            monitor.add_work(time.monotonic() - began_s)
        reloading = self._reloader.busy
        if not reloading:
            self._late_kernels.report()
        self._take_reload()
        if reloading:
            self._late_kernels.excuse()

    @property
    def _live(self) -> bool:
        return self._sensor is None or self._sensor.info.live

    @property
    def _stream(self) -> StreamInfo | None:
        return self._sensor.info if self._sensor else None

    def _take_reload(self) -> None:
        running, stream = self._config, self._stream
        try:
            reloaded = self._reloader.poll(running, stream)
        except InputError as error:
            return self._refuse(error)
        if reloaded is None:
            return
        self.vitals.config_refused = False
        config, expected = reloaded
        # A model or a calibration may have been replaced under the same name.
        if config == running and not (config.detector.model or config.detector.calibration):
            return log.info("reloaded: there is nothing to change")
        self._fallback = self._fallback or _Setup(running, stream, self._sensor)
        self._switch(_Setup(config, expected if config.radio != running.radio else stream))
        if self._monitor.streaming:
            self._fallback = None
        log.info("reloaded the configuration")

    def _fall_back(self, error: InputError) -> None:
        """Some settings can be refused only by the radio itself."""
        if self._fallback is None:
            raise error
        earlier, self._fallback = self._fallback, None
        self._refuse(error)
        self._switch(earlier)

    def _refuse(self, error: InputError) -> None:
        self.vitals.config_refused = True
        log.error("the reload is refused, and the earlier settings stay in force: %s", error)

    def _switch(self, setup: _Setup) -> None:
        self._pause()
        reopen = setup.config.radio != self._config.radio
        self._config, self._sensor = setup.config, setup.sensor
        for sink in self._sinks:
            sink.configure(settings_of(setup.config))
        if reopen or not self._monitor.connected:
            self._feed.reopen(setup.config.opener() if reopen else None)
            self._monitor.reopen()
        if setup.stream:
            self._fit_sensor(setup.stream)
            if self._monitor.connected:
                for sink in self._sinks:
                    sink.begin(setup.stream)
        self._tick_due_s = self._status_due_s = 0.0

    def _process(self, arrival: Arrival) -> None:
        sensor = self._sensor
        assert sensor is not None
        block = self._duration.trim(arrival.block, sensor.info)
        if not block.samples.flags.carray:  # a plug-in's may be read-only, and so of a new type
            block = replace(block, samples=block.samples.copy())
        count = block.samples.shape[1]
        self._clock.observe(block.end_sample, arrival.arrived_s)
        sensor.origin_ns = self._clock.origin_ns()
        findings = sensor.push(block)
        self._end_sample, self._fallback = block.end_sample, None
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
            if sensor.scanner and isinstance(block, TunedBlock):  # a retune is no fault
                retune_s = sensor.scanner.plan.retune_s
                self._unknown_due_s = arrival.arrived_s + HEARTBEAT_S + retune_s
            elif self._monitor.streaming:
                self._unknown_due_s = 0.0
        self._flowing = True
        self._monitor.receive(Arrival(block, arrival.arrived_s, arrival.shed))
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
