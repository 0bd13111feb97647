"""Decisions and transmissions, counted by second of UTC until stored. No threads or I/O."""

import itertools
import math
import uuid
from collections import deque
from dataclasses import replace
from typing import TypeVar

import numpy as np

from sensord.channels.occupancy import add_occupancy
from sensord.frames import (
    ChannelGroup,
    DecisionBatch,
    Findings,
    IQBlock,
    State,
    Transmission,
    Tuning,
    sample_time_ns,
)
from sensord.history.meter import Meter, Reading
from sensord.history.page import (
    Conditions,
    EventRow,
    Page,
    Reception,
    SignalRow,
    Tally,
    TransmissionRow,
)
from sensord.history.run import SECOND_NS, Run
from sensord.history.spectra import Setting, Spectra
from sensord.history.visits import Visits
from sensord.sources.clock import origin_by_file

CLOCK_STEP_NS = SECOND_NS
"""A larger move of the origin starts a new run. A smaller one is followed gradually."""
SLEW_NS = 500_000
"""The most that the origin moves in a second: ten times the error of a cheap crystal."""

CAPACITY_BYTES = 32_000_000
_TALLY_BYTES, _ROW_BYTES, _SPECTRUM_BYTES = 600, 300, 13_000
_WAITING_READINGS = 128

AnyRow = TypeVar("AnyRow", bound=TransmissionRow)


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
        self._reception = Reception(run.info.tuning)
        self._visits = Visits()
        self._page = Page()
        self._tallies: dict[tuple[Run, Reception, ChannelGroup, int], Tally] = {}
        self._conditions: dict[tuple[Run, ChannelGroup, int], Conditions] = {}
        self._open_events: dict[str, EventRow] = {}
        self._open_signals: dict[str, SignalRow] = {}
        self._numbers = itertools.count()
        self._meter, self._spectra = Meter(run.info), Spectra()
        self._tunings: dict[Tuning, tuple[Reception, Setting]] = {}
        self._waiting: deque[Reading] = deque(maxlen=_WAITING_READINGS)
        """For the first decisions at their tuning, which bring the clock and the band."""

    @property
    def full(self) -> bool:
        return self.size_bytes > CAPACITY_BYTES

    @property
    def due(self) -> bool:
        """Whether a source that can wait should do so, until this has been stored."""
        return self.size_bytes > CAPACITY_BYTES // 8

    @property
    def empty(self) -> bool:
        return not self._page

    def begin(self, run: Run) -> None:
        """Note that a source has opened. The same stream, settings and clock continue their run."""
        if (run.info, run.settings, run.plan) != (self.run.info, self.run.settings, self.run.plan):
            self.finish()
            if self._anchored:
                self._previous_end_ns = self._time_ns(self._position)
            self.run, self._anchored = run, False
            self._meter, self._tunings = Meter(run.info), {}
            self._waiting.clear()

    def listen(self, block: IQBlock) -> None:
        """Take the samples, before the findings that they settle."""
        self._add_readings(self._meter.push(block))

    def finish(self) -> None:
        """The run's samples have ended."""
        self._add_readings(self._meter.flush())

    def add(self, findings: Findings) -> None:
        # A decision that spans no samples is dated by when it was made, and must not move the run.
        batches = [b for b in findings.decisions if len(b.state) and b.new_samples.item(-1)]
        if not (batches or findings.events or findings.signals or findings.omitted_signals):
            return
        self._follow_clock(findings.origin_ns)
        self._reception = Reception(findings.tuning, findings.full_scale_dbm, findings.sought)
        for batch in batches:
            self._add_batch(batch)
        if batches and (findings.spurs_hz or findings.tuning not in self._tunings):
            self._tunings[findings.tuning] = self._reception, Setting.of(findings)
            self._add_readings([self._waiting.popleft() for _ in range(len(self._waiting))])
        for heard in findings.ongoing:
            if row := self._open_events.get(heard.id) or self._open_signals.get(heard.id):
                row.bearing = heard.bearing
        for event in findings.events:
            self._add_event(event)
        for signal in findings.signals:
            self._add_signal(signal)
        if findings.omitted_signals:
            self._omit(findings.omitted_signals)

    def take(self) -> Page:
        """Hand over everything since the last call, with open transmissions as they stand."""
        page, self._page = self._page, Page()
        self._tallies, self._conditions, self.size_bytes = {}, {}, 0
        page.events += self._so_far(self._open_events)
        page.signals += self._so_far(self._open_signals)
        return page

    def _so_far(self, rows: dict[str, AnyRow]) -> list[AnyRow]:
        grown = []
        for row in rows.values():
            duration_us = self._duration_us(row, self._position)
            if duration_us != row.counted_us:
                grown.append(replace(row, duration_us=duration_us))
                row.counted_us = duration_us
        return grown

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
            self._resume_signals()
        elif self._position - self._slewed_at >= self.run.info.sample_rate_hz:
            self._origin_ns += max(-SLEW_NS, min(SLEW_NS, error_ns))
            self._slewed_at = self._position

    def _resume_signals(self) -> None:
        """One that is always on must show in the new run too, at the new time."""
        self._page.signals += self._so_far(self._open_signals)
        for row in self._open_signals.values():
            row.start_sample = max(row.start_sample, self._position)
            row.run, row.start_ns = self.run, self._time_ns(row.start_sample)
            row.resumed, row.counted_us, row.former_start_ns = True, None, None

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
        start_ns = self._time_ns(first)
        key = self.run, self._reception, batch.group, start_ns // SECOND_NS
        tally = self._tallies.get(key)
        if tally is None:
            if self.full:
                return
            tally = self._tallies[key] = self._new_tally(batch.group, start_ns)
        tally.end_ns = self._time_ns(stop)
        add_occupancy(tally.sums, batch, first, stop)
        samples, visits = self._visits.add(tally.conditions, batch, first, stop)
        tally.tuning_samples += samples
        tally.tuning_visits += visits

    def _new_tally(self, group: ChannelGroup, start_ns: int) -> Tally:
        slot, sums = (
            (self.run, group, self.run.slot_s(start_ns)),
            np.zeros((2, len(group.channels))),
        )
        if (conditions := self._conditions.get(slot)) is None:
            conditions = self._conditions[slot] = np.zeros((3, len(group.channels)))
            self.size_bytes += conditions.nbytes
        self.size_bytes += _TALLY_BYTES + sums.nbytes
        tally = Tally(self.run, self._reception, group, start_ns, start_ns, sums, conditions)
        self._page.tallies.append(tally)
        return tally

    def _add_readings(self, readings: list[Reading]) -> None:
        for reading in readings:
            if not (known := self._tunings.get(reading.tuning)):
                self._waiting.append(reading)
            elif not self.full:
                self._add_reading(reading, *known)

    def _add_reading(self, reading: Reading, reception: Reception, setting: Setting) -> None:
        page, time_ns = self._page, self._time_ns(reading.middle_sample)
        page.clipped[self.run, reception, time_ns // SECOND_NS] += reading.clipped_samples
        if len(reading.powers):
            row = self._spectra.add(self.run, time_ns, reading, setting)
            key, earlier = ((self.run, row.start_s - s, row.band) for s in (0, row.length_s))
            # A band's present period is in memory anyway, so only those that have ended count.
            self.size_bytes += _SPECTRUM_BYTES * (
                earlier in page.spectra and key not in page.spectra
            )
            page.spectra[key] = row

    def _add_event(self, event: Transmission) -> None:
        assert event.channel is not None
        row = self._open_events.pop(event.id, None) or EventRow(
            *self._beginning(event), channel=event.channel
        )
        if event.end_sample is None:
            self._open_events[event.id] = row
        elif not self.full:
            row.snr_db, row.level_dbfs = event.snr_db, event.level_dbfs
            self._page.events.append(self._ended(row, event))

    def _add_signal(self, signal: Transmission) -> None:
        """Each report replaces what the one before measured, the start included."""
        row = self._open_signals.pop(signal.id, None) or SignalRow(
            *self._beginning(signal), number=next(self._numbers)
        )
        if signal.start_sample != row.start_sample and not row.resumed:
            if row.counted_us is not None:
                row.former_start_ns, row.counted_us = row.start_ns, None
            row.start_sample, row.start_ns = signal.start_sample, self._time_ns(signal.start_sample)
        row.center_hz, row.bandwidth_hz = signal.center_hz, signal.bandwidth_hz
        row.snr_db, row.level_dbfs = signal.snr_db, signal.level_dbfs
        row.steady_line, row.away_share = signal.steady_line, signal.away_share
        if signal.end_sample is None:
            self._open_signals[signal.id] = row
        elif not self.full:
            self._page.signals.append(self._ended(row, signal))

    def _omit(self, signals: int) -> None:
        if not self.full:
            slot_s = self.run.slot_s(self._time_ns(max(self._position - 1, 0)))
            self._page.omitted[self.run, self._reception, slot_s] += signals

    def _beginning(self, heard: Transmission) -> tuple[Run, Reception, int, int]:
        reception = self._reception
        if heard.tuning != reception.tuning:
            reception = Reception(heard.tuning, reception.full_scale_dbm)
        return self.run, reception, heard.start_sample, self._time_ns(heard.start_sample)

    def _ended(self, row: AnyRow, end: Transmission) -> AnyRow:
        self.size_bytes += _ROW_BYTES
        row.duration_us, row.cut_short = self._duration_us(row, end.end_sample or 0), end.cut_short
        row.bearing, row.clip = end.bearing, end.clip
        return row

    @staticmethod
    def _duration_us(row: TransmissionRow, end_sample: int) -> int:
        samples = max(end_sample - row.start_sample, 0)
        return round(samples * 1e6 / row.run.info.sample_rate_hz)
