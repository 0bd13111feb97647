"""Decisions and events, counted by second of UTC until they are stored. No threads or I/O."""

import hashlib
import json
import math
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path
from typing import Literal

import numpy as np

from sensord.analysis.occupancy import Sums, add_occupancy
from sensord.frames import (
    Channel,
    ChannelGroup,
    DecisionBatch,
    Findings,
    State,
    StreamInfo,
    Transmission,
    sample_time_ns,
)
from sensord.sources.clock import origin_by_file

SECOND_NS = 1_000_000_000

CLOCK_STEP_NS = SECOND_NS
"""A larger move of the origin starts a new run. A smaller one is followed gradually."""
SLEW_NS = 500_000
"""The most that the origin moves in a second: ten times the error of a cheap crystal."""

CAPACITY_BYTES = 32_000_000
_TALLY_BYTES, _CHANNEL_BYTES, _EVENT_BYTES = 600, 16, 300

Kind = Literal["radio", "recording", "simulated"]


def on_record(settings: Mapping[str, object]) -> dict[str, object]:
    """Settings as they are kept: with the version, and a digest of each file that they name."""
    digests = {
        f"{key}_sha256": hashlib.sha256(value.read_bytes()).hexdigest()[:16]
        for key, value in settings.items()
        if isinstance(value, Path) and value.is_file()
    }
    return {**settings, **digests, "sensord": version("sensord")}


@dataclass(frozen=True, eq=False)
class Run:
    """A stretch of listening with one set of settings and an unbroken clock."""

    sensor: str
    kind: Kind
    info: StreamInfo
    settings: str
    resolution_s: int
    token: str = field(default_factory=lambda: uuid.uuid4().hex)

    @classmethod
    def describe(
        cls,
        sensor: str,
        driver: str,
        info: StreamInfo,
        settings: Mapping[str, object],
        resolution_s: int,
    ) -> "Run":
        kind: Kind = "simulated" if info.simulated else "recording" if driver == "file" else "radio"
        source = {"driver": driver, "hardware": info.hardware, "antennas": info.antennas}
        in_force = {**source, "gain_db": info.gain_db, **settings}
        if origin_by_file(info) is not None:
            in_force["time_from"] = "file modification time"
        return cls(sensor, kind, info, json.dumps(in_force, default=str), resolution_s)


@dataclass(slots=True)
class Tally:
    """Input samples that one bank's channels saw within one second."""

    run: Run
    group: ChannelGroup
    start_ns: int
    end_ns: int
    sums: Sums


@dataclass(slots=True)
class EventRow:
    """An event as far as it is known. One that is still open is stored as cut short."""

    run: Run
    channel: Channel
    start_sample: int
    start_ns: int
    duration_us: int = 0
    snr_db: float | None = None
    cut_short: bool = True
    counted_us: int | None = None
    """How much of it earlier pages held. None on its first page."""


@dataclass
class Page:
    """What is stored in one transaction."""

    tallies: list[Tally]
    events: list[EventRow]


class Ledger:
    """Adds up findings. Once it is full it takes no more."""

    def __init__(self, run: Run) -> None:
        self.size_bytes = 0
        self.run = run
        self.steps_back = 0
        """How often the stream's time has jumped back."""
        self._origin_ns = self._previous_end_ns = 0
        self._anchored = False
        self._slewed_at = 0
        self._position = 0
        self._tallies: dict[tuple[Run, ChannelGroup, int], Tally] = {}
        self._open: dict[str, EventRow] = {}
        self._ended: list[EventRow] = []

    @property
    def full(self) -> bool:
        return self.size_bytes > CAPACITY_BYTES

    @property
    def due(self) -> bool:
        """Whether a source that can wait should do so, until this has been stored."""
        return self.size_bytes > CAPACITY_BYTES // 8

    @property
    def empty(self) -> bool:
        return not (self._tallies or self._ended)

    def begin(self, run: Run) -> None:
        """Note that a source has opened. The same stream, settings and clock continue their run."""
        if (run.info, run.settings) != (self.run.info, self.run.settings):
            if self._anchored:
                self._previous_end_ns = self._time_ns(self._position)
            self.run, self._anchored = run, False

    def add(self, findings: Findings) -> None:
        # A decision that spans no samples is dated by when it was made, and must not move the run.
        batches = [b for b in findings.decisions if len(b.state) and b.new_samples.item(-1)]
        if not (batches or findings.events):
            return
        self._follow_clock(findings.origin_ns)
        for batch in batches:
            self._add_batch(batch)
        for event in findings.events:
            self._add_event(event)

    def take(self) -> Page:
        """Hand over everything since the last call, with the open events as they stand."""
        page = Page(list(self._tallies.values()), self._ended)
        self._tallies, self._ended, self.size_bytes = {}, [], 0
        for ongoing in self._open.values():
            duration_us = self._duration_us(ongoing, self._position)
            if duration_us != ongoing.counted_us:
                page.events.append(replace(ongoing, duration_us=duration_us))
                ongoing.counted_us = duration_us
        return page

    def _follow_clock(self, origin_ns: int) -> None:
        error_ns = origin_ns - self._origin_ns
        if not self._anchored:
            by_file_ns = origin_by_file(self.run.info)
            self._origin_ns, self._anchored = origin_ns if by_file_ns is None else by_file_ns, True
            # Jitter must not start this run before the last one's end, where time counts once.
            early_ns = self._previous_end_ns - self._time_ns(self._position)
            self._origin_ns += early_ns if 0 < early_ns < CLOCK_STEP_NS else 0
        elif not (self.run.info.live or self.run.info.piped):
            pass  # such a source keeps its own time, which need not pass as the clock's does
        elif abs(error_ns) > CLOCK_STEP_NS:
            self.run, self._origin_ns = replace(self.run, token=uuid.uuid4().hex), origin_ns
            self.steps_back += error_ns < 0
        elif self._position - self._slewed_at >= self.run.info.sample_rate_hz:
            self._origin_ns += max(-SLEW_NS, min(SLEW_NS, error_ns))
            self._slewed_at = self._position

    def _time_ns(self, sample: int) -> int:
        return sample_time_ns(sample, self.run.info.sample_rate_hz, self._origin_ns)

    def _next_second(self, sample: int) -> int:
        """The first sample of the second after the one that ``sample`` lies in."""
        left_ns = SECOND_NS - self._time_ns(sample) % SECOND_NS
        return sample + math.ceil(left_ns * self.run.info.sample_rate_hz / SECOND_NS)

    def _add_batch(self, batch: DecisionBatch) -> None:
        ends, new = batch.end_sample, batch.new_samples
        first, last = ends.item(0) - new.item(0), ends.item(-1)
        self._position = max(self._position, last)
        if last <= self._next_second(first):
            self._count(batch, first, last)
            return
        # A gap may span days. Its last second is enough to show how far the run reached.
        known = (batch.state != State.UNKNOWN).any(axis=1)
        starts = ends - np.where(known, new, np.minimum(new, int(self.run.info.sample_rate_hz)))
        while first < last:
            first = max(first, int(starts[np.searchsorted(ends, first, side="right")]))
            stop = min(last, self._next_second(first))
            self._count(batch, first, stop)
            first = stop

    def _count(self, batch: DecisionBatch, first: int, stop: int) -> None:
        group, start_ns = batch.group, self._time_ns(first)
        key = self.run, group, start_ns // SECOND_NS
        tally = self._tallies.get(key)
        if tally is None:
            if self.full:
                return
            self.size_bytes += _TALLY_BYTES + _CHANNEL_BYTES * len(group.channels)
            tally = Tally(self.run, group, start_ns, start_ns, np.zeros((2, len(group.channels))))
            self._tallies[key] = tally
        tally.end_ns = self._time_ns(stop)
        add_occupancy(tally.sums, batch, first, stop)

    def _add_event(self, event: Transmission) -> None:
        assert event.channel is not None
        row = self._open.pop(event.id, None) or EventRow(
            self.run, event.channel, event.start_sample, self._time_ns(event.start_sample)
        )
        if event.end_sample is None:
            self._open[event.id] = row
        elif not self.full:
            self.size_bytes += _EVENT_BYTES
            row.duration_us = self._duration_us(row, event.end_sample)
            row.snr_db, row.cut_short = event.snr_db, event.cut_short
            self._ended.append(row)

    @staticmethod
    def _duration_us(row: EventRow, end_sample: int) -> int:
        samples = end_sample - row.start_sample
        return round(samples * 1e6 / row.run.info.sample_rate_hz)
