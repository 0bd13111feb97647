"""Watches the stream, names what is wrong with it, and sums it all up as a status."""

import math
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from itertools import repeat
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from sensord.channels.occupancy import OBSERVED, OCCUPIED, ratio
from sensord.daemon.bearings import RecentBearings
from sensord.daemon.problems import Outages, Problems
from sensord.daemon.rate import rate_problem
from sensord.daemon.scanning import ScanWatch
from sensord.daemon.tally import ChannelTally, SampleAccount, SignalTally
from sensord.dsp.levels import CLIPPING_LIMIT, is_flat, measure_levels
from sensord.frames import Findings
from sensord.messages import (
    STATE_NAMES,
    VERSION,
    AntennaStatus,
    ArrayStatus,
    ChannelStatus,
    ClipStatus,
    CompileStatus,
    ProblemKind,
    SiteStatus,
    SourceState,
    SourceStatus,
    Status,
)
from sensord.scan.tuning.stream import TunedBlock
from sensord.sensor import Sensor
from sensord.sinks.metrics import LatencyHistogram
from sensord.sinks.vitals import Vitals
from sensord.sources.clock import SampleClock
from sensord.sources.connection import Arrival
from sensord.sources.feed import REPEATED
from sensord.units import format_hz

NOTABLE_RISE_DB = 3.0
MAX_MEASURED_HZ = 4e6
"""Samples a second, over all antennas, above which levels are taken from a part of them."""
WARMING_UP = "warming up: no window can be judged yet"
OVERLOAD = (
    "processing cannot keep up, so samples are dropped: lower source.sample_rate_hz, "
    "use fewer channels, or raise detector.window and detector.hop"
)
SOURCE_LOSS = (
    "samples are lost before they reach sensord: lower source.sample_rate_hz, "
    "or use a faster link to the radio"
)
_OPENING = "opening the radio"
_UNHEALTHY: tuple[ProblemKind, ...] = ("dead_antenna", "overload", "source_loss", "tuning")


class _LastSecond:
    """The sum of what was added in about the last second."""

    def __init__(self) -> None:
        self._parts: deque[tuple[float, NDArray[np.float64]]] = deque()

    def add(self, now_s: float, part: NDArray[np.float64]) -> NDArray[np.float64]:
        self._parts.append((now_s, part))
        while now_s - self._parts[0][0] > 0.9:
            self._parts.popleft()
        total: NDArray[np.float64] = np.sum([part for _, part in self._parts], axis=0)
        return total


class Monitor:
    """Belongs to the processing thread. Per block it only adds; ``status`` does the rest."""

    def __init__(
        self,
        name: str,
        driver: str,
        false_alarm: float,
        history_error: Callable[[], str] = str,
        output_problems: Mapping[ProblemKind, Callable[[], str]] | None = None,
        clips: Callable[[], ClipStatus] | None = None,
    ) -> None:
        self._clips, self._bearings = clips, RecentBearings()
        self.latency = LatencyHistogram()
        self._name = name
        self._state: SourceState = "connecting"
        self._account, self._tally, self._signals = SampleAccount(), ChannelTally(()), SignalTally()
        self._busy_s = 0.0
        self._driver, self._false_alarm, self._history_error = driver, false_alarm, history_error
        self._output_problems = output_problems or {}
        self._reason = _OPENING
        self._compiling: CompileStatus | None = None
        self._failures = 0
        self._problems, self._outages = Problems(), Outages()
        self._sensor: Sensor | None = None
        self._clock: SampleClock | None = None
        self._scan: ScanWatch | None = None
        self._site: SiteStatus | None = None
        self._finds_signals = False
        self._overdriven_s: dict[int, float] = {}
        self._latest, self._every = np.zeros((0, 0), np.complex64), 1
        self._levels, self._seconds = np.zeros((0, 3)), np.zeros((0, 2))
        self._recent_levels, self._recent_sums = _LastSecond(), _LastSecond()
        self._recent_work = _LastSecond()
        self._work = np.array([time.monotonic(), 0, 0, 0])
        self.vitals = Vitals(self._status(0, time.monotonic()))

    @property
    def streaming(self) -> bool:
        return self._state == "streaming"

    @property
    def connected(self) -> bool:
        return self._state in ("streaming", "waiting")

    @property
    def recovered(self) -> bool:
        """Whether windows are being judged, though the latest status says that none are."""
        return not self.vitals.status.healthy and bool(self._tally.state.any())

    @property
    def decided_sample(self) -> int:
        """Everything before this index has its decision."""
        return self._account.decided

    def expect(self, sensor: Sensor, clock: SampleClock) -> None:
        """Take up a new stream."""
        self._sensor, self._clock = sensor, clock
        info, channels, scanner = sensor.info, sensor.channels, sensor.scanner
        if scanner is not (self._scan and self._scan.scanner):
            self._scan = ScanWatch(scanner) if scanner else None
        self.vitals.panorama = scanner.panorama.dbfs if scanner else None
        site = SiteStatus(**msgspec.structs.asdict(sensor.settings.site))
        self._site = None if site == SiteStatus() else site
        self._finds_signals = sensor.settings.signals is not None
        self._bearings = RecentBearings(events=not sensor.settings.signals_lead)
        self._levels, self._recent_levels = np.zeros((info.antennas, 3)), _LastSecond()
        self._every = math.ceil(info.antennas * info.sample_rate_hz / MAX_MEASURED_HZ)
        if channels != self._tally.channels:
            self._tally, self._recent_sums = ChannelTally(channels), _LastSecond()
            self._seconds = np.zeros((len(channels), 2))
        self._false_alarm, matrix = sensor.detector.false_alarm, sensor.pipeline.covariance
        # Until the next refresh, a reader may still go by the channels of the plan before.
        self.vitals.covariance = lambda row: matrix(row) if row < len(channels) else None

    def compile(self, progress: CompileStatus | None) -> None:
        """None when the kernels are there."""
        self._compiling = progress
        self._reason = _describe_compiling(progress) if progress else _OPENING

    def wait(self, reason: str) -> None:
        self._state, self._reason = "waiting", reason

    def reopen(self) -> None:
        self._state, self._reason = "connecting", "opening the radio again, after a reload"

    def lose(self, reason: str) -> None:
        self._state, self._reason = "lost", reason
        self._failures += 1
        self._outages.lose(reason)

    def stop(self, reason: str) -> None:
        self._state, self._reason = "stopped", reason

    def receive(self, arrival: Arrival) -> None:
        block, now_s, shed = arrival
        if self._account.receive(block, shed):
            self._problems.report("source_loss", SOURCE_LOSS, now_s)
        if shed:
            self._problems.report("overload", OVERLOAD, now_s)
        for antenna in block.clipping:
            self._overdriven_s[antenna] = now_s
        if self._scan and isinstance(block, TunedBlock):
            self._scan.receive(block)
            if not block.samples.size and (self.streaming or not block.note):
                return  # the radio is on its way to a tuning
        if block.samples.size:
            self._levels += measure_levels(block.samples, self._every)
            self._latest = block.samples
            self._state, self._reason = "streaming", ""
            self._outages.receive(self._describe, now_s)
            return
        self.wait(block.note or "the radio has nothing usable to give")
        if block.note == REPEATED:
            self._problems.report("repeated", f"{REPEATED}: check its cable and power", now_s)

    def count(self, findings: Findings, latency_s: float | None) -> None:
        for batch in findings.decisions:
            classified = self._tally.add(batch)
            if latency_s is not None:
                self.latency.observe(latency_s, batch.state.size)
            # Channels differ in timing, so the account of samples follows the first one's.
            if batch.state.size and batch.group.rows.item(0) == 0 and not self._scan:
                self._account.settle(int(batch.end_sample[-1]), classified)
        if self._scan and findings.decisions:
            self._account.settle(self._scan.scanner.decided_sample, self._scan.take_judged())
        self._tally.add_events(findings)
        self._signals.add(findings)
        if self._sensor and self._sensor.locator:
            self._bearings.add(findings, time.monotonic())

    def add_work(self, busy_s: float) -> None:
        self._busy_s += busy_s

    def settle(self) -> None:
        """The stream has broken off, so no more decisions will come for what was received."""
        self._account.settle(self._account.position)

    def refresh(self, seq: int, now_s: float) -> Status:
        """Renew the vitals, and return their status."""
        status, vitals = self._status(seq, now_s), self.vitals
        names = (channel.name for channel in self._tally.channels)
        vitals.decisions = dict(zip(names, self._tally.decisions.tolist(), strict=True))
        vitals.samples = self._latest if self.streaming else None
        vitals.status, vitals.updated_s = status, now_s
        return status

    def _status(self, seq: int, now_s: float) -> Status:
        sums = self._tally.take_sums()
        channels = self._channels(sums, now_s)
        antennas = self._antennas(now_s)
        source = self._source(now_s)
        for kind, problem in self._output_problems.items():
            if text := problem():
                self._problems.report(kind, text, now_s)
        if self._scan and (text := self._scan.problem):
            self._problems.report("tuning", text, now_s)
        problems = self._problems.current(now_s)
        if error := self._history_error():
            problems["history"] = error

        rise_db = self._sensor.pipeline.floor_rise_db if self._sensor else 0.0
        hearing = self._scan.is_hearing(now_s) if self._scan else self._tally.state.any()
        healthy = self.streaming and bool(hearing or sums.any())
        if healthy:
            summary = f"classifying {self._describe()}"
            if rise_db >= NOTABLE_RISE_DB:
                summary += f"; the noise floor has risen by {rise_db:.0f} dB"
        elif not self.streaming:
            summary = f"{self._state}: {self._reason}"
        else:
            summary = next((problems[kind] for kind in _UNHEALTHY if kind in problems), WARMING_UP)

        work = np.array([now_s, self._busy_s, self.latency.sum_s, sum(self.latency.counts)])
        elapsed_s, busy_s, latency_s, decisions = self._recent_work.add(now_s, work - self._work)
        self._work = work
        return Status(
            VERSION,
            self._name,
            seq,
            time.time_ns(),
            healthy=healthy,
            summary=summary,
            source=source,
            detector=self._sensor.detector.name if self._sensor else "",
            false_alarm=self._false_alarm,
            problems=problems,
            load=min(1.0, _ratio(busy_s, elapsed_s, 3) or 0.0),
            latency_s=_ratio(latency_s, decisions, 6),
            samples=msgspec.structs.replace(self._account.counts),
            antennas=antennas,
            channels=channels,
            lines=self._sensor.lines if self._sensor else (),
            floor_rise_db=round(rise_db, 1),
            signals=self._signals.status(healthy) if self._finds_signals else None,
            site=self._site,
            scan=self._scan.status() if self._scan else None,
            array=self._array(now_s, healthy),
            clips=self._clips() if self._clips else None,
            compiling=self._compiling,
        )

    def _array(self, now_s: float, healthy: bool) -> ArrayStatus | None:
        if not (self._sensor and (table := self._sensor.settings.array)):
            return None
        bearings = self._bearings.listed(now_s, healthy)
        return ArrayStatus(table.layout, table.heading_deg % 360, bearings)

    def _describe(self) -> str:
        assert self._sensor is not None
        info, channels = self._sensor.info, len(self._tally.channels)
        place = self._scan.scanner.plan.describe() if self._scan else format_hz(info.center_hz)
        return (
            f"{channels} channel{'s' * (channels != 1)} at {place} from "
            f"{info.hardware or self._driver}: {info.antennas} antenna{'s' * (info.antennas != 1)}"
            f" at {info.sample_rate_hz / 1e6:g} MS/s"
        )

    def _source(self, now_s: float) -> SourceStatus:
        if self._sensor is None or self._clock is None:
            return SourceStatus(self._driver, self._state, self._reason, failures=self._failures)
        info = self._sensor.info
        measured_hz = self._clock.measured_rate_hz if self.streaming else None
        if self.streaming and (problem := rate_problem(self._clock, info.sample_rate_hz)):
            self._problems.report(*problem, now_s)
        return SourceStatus(
            self._driver,
            self._state,
            self._reason,
            info.hardware,
            info.simulated,
            info.center_hz,
            info.sample_rate_hz,
            measured_hz and round(measured_hz),
            info.gain_db,
            self._failures,
        )

    def _antennas(self, now_s: float) -> list[AntennaStatus]:
        levels = self._recent_levels.add(now_s, self._levels)
        self._levels = np.zeros_like(levels)
        dead = self._dead_antennas()
        antennas = [
            AntennaStatus(
                round(10 * math.log10(energy / samples), 1) if energy else None,
                _ratio(clipped, 2 * samples, 7) or 0.0,
                index in dead,
                clipped > CLIPPING_LIMIT * 2 * samples
                or now_s - self._overdriven_s.get(index, -math.inf) < 1,
            )
            for index, (samples, energy, clipped) in enumerate(levels.tolist())
        ]
        if dead:
            outcome = "the others carry on" if len(dead) < len(antennas) else "nothing is heard"
            text = f"dead {_antenna_list(dead)}: the samples are constant or not finite; {outcome}"
            self._problems.report("dead_antenna", text, now_s)
        if hot := [index for index, a in enumerate(antennas) if a.clipping and not a.dead]:
            text = f"clipping on {_antenna_list(hot)}: lower the gain (source.gain_db)"
            self._problems.report("clipping", text, now_s)
        return antennas

    def _dead_antennas(self) -> Sequence[int]:
        if self._sensor is None or not self.streaming:
            return ()
        # With nothing left to judge by, the pipeline cannot say which antennas it would use.
        if not self._tally.state.any() and is_flat(self._latest):
            return range(len(self._latest))
        return self._sensor.pipeline.dead_antennas

    def _channels(self, sums: NDArray[np.float64], now_s: float) -> list[ChannelStatus]:
        tally = self._tally
        if self._sensor:
            self._seconds += sums[:, [OBSERVED, OCCUPIED]] / self._sensor.info.sample_rate_hz
        recent = self._recent_sums.add(now_s, sums)
        scanned = self._scan.channels(self._account.position) if self._scan else repeat(())
        if self._scan:
            recent = self._scan.hold(sums, recent, now_s)
        observed, occupied, snr_sum, snrs, floor_sum, floors = recent.T
        scale_dbm = self._site.full_scale_dbm if self._site else None
        floor_sum_dbm = floor_sum + floors * (math.nan if scale_dbm is None else scale_dbm)
        rows = zip(
            (STATE_NAMES[state] for state in tally.state.tolist()),
            _ratios(occupied, observed, 4),
            _ratios(snr_sum, snrs, 1),
            *self._seconds.round(6).T.tolist(),
            tally.events.tolist(),
            _ratios(floor_sum, floors, 1),
            _ratios(floor_sum_dbm, floors, 1),
            strict=True,
        )
        return [
            ChannelStatus(channel.name, channel.center_hz, channel.bandwidth_hz, *row, *more)
            for channel, row, more in zip(tally.channels, rows, scanned, strict=False)
        ]


def _describe_compiling(progress: CompileStatus) -> str:
    parts = f", {progress.parts_done} of {progress.parts} parts done" * bool(progress.parts)
    return f"compiling kernels ({progress.kernels_done} so far{parts})"


def _ratio(part: float, whole: float, digits: int) -> float | None:
    return round(float(part / whole), digits) if whole > 0 else None


def _ratios(parts: NDArray[np.float64], wholes: NDArray[np.float64], digits: int) -> list[Any]:
    """Likewise, for thousands of channels."""
    ratios = ratio(parts, wholes).round(digits)
    return list(np.where(np.isnan(ratios), np.array(None), ratios).tolist())


def _antenna_list(indices: Sequence[int]) -> str:
    return f"antenna{'s' * (len(indices) > 1)} {', '.join(map(str, indices))}"
