"""A ledger's events and signals: those that are open, and those that a rise may yet take back."""

import itertools
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TypeVar

from sensord.channels.rises import RECALL_S, RECALLED_TRANSMISSIONS, remains
from sensord.frames import FloorRise, Transmission, sample_time_ns
from sensord.history.page import EventRow, Reception, SignalRow, TransmissionRow
from sensord.history.run import Run

_EARLIER_PARTS = 32
"""Of a signal that is on through steps of the clock, so many parts can still be corrected."""

AnyRow = TypeVar("AnyRow", bound=TransmissionRow)

Beginning = Callable[[Transmission], tuple[Run, Reception, int, int]]
"""The leading fields of a transmission's row."""


class Transmissions:
    """Its methods give rows for a page, which must store them in that order."""

    def __init__(self, beginning: Beginning) -> None:
        self._beginning = beginning
        self._events: dict[str, EventRow] = {}
        self._signals: dict[str, SignalRow] = {}
        self._ended: deque[tuple[EventRow, int]] = deque(maxlen=RECALLED_TRANSMISSIONS)
        """Recent events, each with its end sample."""
        self._numbers = itertools.count()

    def locate(self, ongoing: Transmission) -> None:
        if row := self._events.get(ongoing.id) or self._signals.get(ongoing.id):
            row.bearing = ongoing.bearing

    def events_so_far(self, position: int) -> list[EventRow]:
        return _so_far(self._events, position)

    def signals_so_far(self, position: int) -> list[SignalRow]:
        return _so_far(self._signals, position)

    def add_event(self, event: Transmission, room: bool) -> Iterator[EventRow]:
        assert event.channel is not None
        row = self._events.pop(event.id, None) or EventRow(
            *self._beginning(event), channel=event.channel
        )
        if event.end_sample is None:
            self._events[event.id] = row
        elif room:
            row.snr_db, row.level_dbfs = event.snr_db, event.level_dbfs
            self._ended.append((row, event.end_sample))
            while self._ended[0][1] < event.end_sample - RECALL_S * row.run.info.sample_rate_hz:
                self._ended.popleft()
            yield _ended(row, event)

    def add_signal(self, signal: Transmission, room: bool, false: bool) -> Iterator[SignalRow]:
        """Each report replaces what the one before measured, the start included.

        An end is reported late, so it may lie before a step of the clock that began a new part.
        """
        row = self._signals.pop(signal.id, None) or SignalRow(
            *self._beginning(signal), number=next(self._numbers)
        )
        if false:
            yield from _withdrawals(row, *row.earlier)
            return
        while row.earlier and (signal.end_sample or row.start_sample + 1) <= row.start_sample:
            yield from _withdrawals(row)
            row = replace(row.earlier[-1], earlier=row.earlier[:-1])
        if signal.start_sample != row.start_sample and not row.resumed:
            yield from _withdrawals(row)
            row = _moved(row, signal.start_sample)
        row.center_hz, row.bandwidth_hz = signal.center_hz, signal.bandwidth_hz
        row.snr_db, row.level_dbfs = signal.snr_db, signal.level_dbfs
        row.steady_line, row.away_share = signal.steady_line, signal.away_share
        if signal.end_sample is None:
            self._signals[signal.id] = row
        elif room:
            yield _ended(row, signal)

    def resume_signals(
        self, run: Run, position: int, time_ns: Callable[[int], int]
    ) -> list[SignalRow]:
        """One that is always on must show in the new run too, at the new time."""
        rows = self.signals_so_far(position)
        for row in self._signals.values():
            row.earlier = (*row.earlier, replace(row, earlier=()))[-_EARLIER_PARTS:]
            row.start_sample = max(row.start_sample, position)
            row.run, row.start_ns = run, time_ns(row.start_sample)
            row.resumed, row.counted_us = True, None
        return rows

    def take_back(self, rise: FloorRise) -> Iterator[EventRow]:
        """Withdraw each event that the rise touches, and put what is left of it in its place."""
        for _ in range(len(self._ended)):
            row, end = self._ended.popleft()
            rests = remains(row.channel, row.start_sample, end, rise, row.run.info.sample_rate_hz)
            if rests == [(row.start_sample, end)]:
                self._ended.append((row, end))
                continue
            yield replace(row, withdrawn=True)
            for first, stop in rests:
                rest = _moved(row, first)
                rest.duration_us = _duration_us(rest, stop)
                rest.cut_short |= stop < end
                self._ended.append((rest, stop))
                yield rest


def _so_far(rows: dict[str, AnyRow], position: int) -> list[AnyRow]:
    grown = []
    for row in rows.values():
        duration_us = _duration_us(row, position)
        if duration_us != row.counted_us:
            grown.append(replace(row, duration_us=duration_us))
            row.counted_us = duration_us
    return grown


def _withdrawals(*rows: SignalRow) -> Iterator[SignalRow]:
    """Of those that a page has held."""
    for row in rows:
        if row.counted_us is not None:
            yield replace(row, duration_us=row.counted_us, withdrawn=True)


def _moved(row: AnyRow, start_sample: int) -> AnyRow:
    """A new row with another start, by the clock that dated this one."""
    rate_hz = row.run.info.sample_rate_hz
    origin_ns = row.start_ns - sample_time_ns(row.start_sample, rate_hz, 0)
    start_ns = sample_time_ns(start_sample, rate_hz, origin_ns)
    return replace(row, start_sample=start_sample, start_ns=start_ns, counted_us=None)


def _ended(row: AnyRow, end: Transmission) -> AnyRow:
    row.duration_us, row.cut_short = _duration_us(row, end.end_sample or 0), end.cut_short
    row.bearing, row.clip = end.bearing, end.clip
    return row


def _duration_us(row: TransmissionRow, end_sample: int) -> int:
    samples = max(end_sample - row.start_sample, 0)
    return round(samples * 1e6 / row.run.info.sample_rate_hz)
