"""Decisions and transmissions, counted by second of UTC until stored. No threads or I/O."""

import math
import uuid
from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from sensord.channels.occupancy import add_occupancy
from sensord.channels.rises import RECALL_S, Subtotal, take_back
from sensord.frames import (
    ChannelGroup,
    DecisionBatch,
    Findings,
    FloorRise,
    IQBlock,
    State,
    Transmission,
    Tuning,
    sample_time_ns,
)
from sensord.history.fingerprint import Digester, Fingerprint
from sensord.history.meter import Meter, Reading
from sensord.history.page import (
    Conditions,
    Page,
    Reception,
    RiseRow,
    Tally,
)
from sensord.history.run import SECOND_NS, Run
from sensord.history.spectra import Setting, SpectrumPeriods
from sensord.history.transmissions import Transmissions
from sensord.history.visits import Visits
from sensord.sources.clock import origin_by_file

CLOCK_STEP_NS = SECOND_NS
"""A larger move of the origin starts a new run. A smaller one is followed gradually."""
SLEW_NS = 500_000
"""The most that the origin moves in a second: ten times the error of a cheap crystal."""

CAPACITY_BYTES = 32_000_000
_TALLY_BYTES, _ROW_BYTES, _SPECTRUM_BYTES = 600, 300, 13_000
_WAITING_READINGS = 128


@dataclass(slots=True)
class _Recalled(Subtotal):
    """It shares the sums of its tally."""

    tally: Tally


class Ledger:
    """Adds up findings. Once it is full it takes no more."""

    def __init__(self, run: Run) -> None:
        self.size_bytes = 0
        self.run = run
        self._origin_ns = self._previous_end_ns = 0
        self._anchored = False
        self._slewed_at = 0
        self._position = 0
        self._reception = Reception(run.info.tuning)
        self._visits = Visits()
        self._page = Page()
        self._tallies: dict[tuple[Run, Reception, ChannelGroup, int], _Recalled] = {}
        self._recent: deque[_Recalled] = deque()
        self._conditions: dict[tuple[Run, ChannelGroup, int], Conditions] = {}
        self._rows = Transmissions(self._beginning)
        self._digester = Digester(run.info)
        self._meter, self._spectra = Meter(run.info), SpectrumPeriods()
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
            self._note_fingerprint()
            if run.info != self.run.info:
                self._digester = Digester(run.info)
            self.run, self._anchored = run, False
            self._meter, self._tunings = Meter(run.info), {}
            self._waiting.clear()

    def listen(self, block: IQBlock) -> None:
        """Take the samples, before the findings that they settle."""
        if self.run.replayed:
            self._digester.push(block)
        self._add_readings(self._meter.push(block))

    def finish(self) -> None:
        """The run's samples have ended."""
        self._add_readings(self._meter.flush())

    def add(self, findings: Findings) -> None:
        self._spectra.survey(findings)
        # A decision that spans no samples is dated by when it was made, and must not move the run.
        batches = [b for b in findings.decisions if len(b.state) and b.new_samples.item(-1)]
        reports = findings.events, findings.signals, findings.omitted_signals, findings.floor_rises
        if not (batches or any(reports)):
            return
        self._follow_clock(findings.origin_ns)
        self._reception = Reception(findings.tuning, findings.full_scale_dbm, findings.sought)
        for batch in batches:
            self._add_batch(batch)
        if batches and (findings.spurs_hz or findings.tuning not in self._tunings):
            self._tunings[findings.tuning] = self._reception, Setting.of(findings)
            self._add_readings([self._waiting.popleft() for _ in range(len(self._waiting))])
        self._add_transmissions(findings)
        for rise in findings.floor_rises:
            self._take_back(rise)
        if findings.omitted_signals:
            self._omit(findings.omitted_signals)

    def take(self) -> Page:
        """Hand over everything since the last call, with open transmissions as they stand."""
        self._note_fingerprint()
        page, self._page = self._page, Page()
        self._tallies, self._conditions, self.size_bytes = {}, {}, 0
        page.events += self._rows.events_so_far(self._position)
        page.signals += self._rows.signals_so_far(self._position)
        return page

    def _note_fingerprint(self) -> None:
        if self._anchored and (digests := self._digester.digests()):
            origin_ns = self._time_ns(self._digester.first_sample)
            self._page.fingerprints[self.run] = Fingerprint(
                self._digester.stream, origin_ns, digests
            )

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
            self._note_fingerprint()
            self.run, self._origin_ns = replace(self.run, token=uuid.uuid4().hex), origin_ns
            self._page.signals += self._rows.resume_signals(self.run, self._position, self._time_ns)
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
        start_ns = self._time_ns(first)
        key = self.run, self._reception, batch.group, start_ns // SECOND_NS
        if (part := self._tallies.get(key)) is None:
            if self.full:
                return
            part = self._tallies[key] = self._recall(self._new_tally(batch.group, start_ns), first)
        tally, part.stop = part.tally, stop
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

    def _recall(self, tally: Tally, first: int) -> _Recalled:
        self._recent.append(_Recalled(tally.group, first, first, tally.sums, tally))
        while self._recent[0].stop < first - RECALL_S * self.run.info.sample_rate_hz:
            self._recent.popleft()
        return self._recent[-1]

    def _take_back(self, rise: FloorRise) -> None:
        """What was counted must be taken back even when the ledger is full."""
        withdrawn = [replace(part.tally, sums=lost) for part, lost in take_back(self._recent, rise)]
        self._page.withdrawn += withdrawn
        self._page.events += self._rows.take_back(rise)
        if withdrawn or not self.full:
            span = self._time_ns(rise.start_sample), self._time_ns(rise.end_sample)
            self._page.rises.append(RiseRow(self.run, *span, rise.rise_db, rise.channels))
            self.size_bytes += _ROW_BYTES + sum(_TALLY_BYTES + t.sums.nbytes for t in withdrawn)

    def _add_readings(self, readings: list[Reading]) -> None:
        for reading in readings:
            if not (known := self._tunings.get(reading.tuning)):
                self._waiting.append(reading)
            elif not self.full:
                self._add_reading(reading, *known)

    def _add_reading(self, reading: Reading, reception: Reception, setting: Setting) -> None:
        page, time_ns = self._page, self._time_ns(reading.middle_sample)
        page.clipped[self.run, reception, time_ns // SECOND_NS] += reading.clipped_samples
        if row := self._spectra.add(self.run, time_ns, reading, setting):
            key, earlier = ((self.run, row.start_s - s, row.band) for s in (0, row.length_s))
            # A band's present period is in memory anyway, so only those that have ended count.
            self.size_bytes += _SPECTRUM_BYTES * (
                earlier in page.spectra and key not in page.spectra
            )
            page.spectra[key] = row

    def _add_transmissions(self, findings: Findings) -> None:
        page, rows, room = self._page, self._rows, not self.full
        before = len(page.events) + len(page.signals)
        for ongoing in findings.ongoing:
            rows.locate(ongoing)
        for event in findings.events:
            page.events += rows.add_event(event, room)
        false = {name for rise in findings.floor_rises for name in rise.signal_ids}
        for signal in findings.signals:
            page.signals += rows.add_signal(signal, room, signal.id in false)
        self.size_bytes += _ROW_BYTES * (len(page.events) + len(page.signals) - before)

    def _omit(self, signals: int) -> None:
        if not self.full:
            slot_s = self.run.slot_s(self._time_ns(max(self._position - 1, 0)))
            self._page.omitted[self.run, self._reception, slot_s] += signals

    def _beginning(self, heard: Transmission) -> tuple[Run, Reception, int, int]:
        reception = self._reception
        if heard.tuning != reception.tuning:
            reception = Reception(heard.tuning, reception.full_scale_dbm)
        return self.run, reception, heard.start_sample, self._time_ns(heard.start_sample)
