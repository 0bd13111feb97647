"""A history's sums as arrays, a block at a time, with the band and the busy hours worked out."""

import math
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from sensord.frames import Channel
from sensord.report import times
from sensord.report.times import Span

_BLOCK_CELLS = 100_000

Doubles = NDArray[np.float64]
OBSERVED, OCCUPIED, EVENTS, EVENT_TIME, LONGEST = range(5)


class Grid:
    """Reads the stored sums as dense ``(5, slot, column)`` blocks of whole minutes."""

    def __init__(
        self,
        db: sqlite3.Connection,
        ids: list[int],
        channels: list[Channel],
        slot_s: int,
        bounds: Span,
    ) -> None:
        self.seen = np.zeros(len(ids), bool)
        self._db, self._slot_s, self._bounds = db, slot_s, bounds
        self._column = np.zeros(max(ids, default=0) + 1, np.intp)
        self._column[ids] = np.arange(len(ids))
        self._bandwidth_hz = np.array([channel.bandwidth_hz for channel in channels])
        self._block_s = 60 * max(1, _BLOCK_CELLS * slot_s // 60 // (len(ids) + 1))

    def blocks(self, spans: list[Span]) -> Iterator[tuple[int, Doubles]]:
        for start, end in times.merge(spans, gap_s=3720):
            first, last = int(start // 60) * 60, math.ceil(end / 60) * 60
            for block_s in range(first, last, self._block_s):
                yield block_s, self._block(block_s, min(block_s + self._block_s, last))

    def _block(self, start_s: int, end_s: int) -> Doubles:
        low, high = self._bounds
        cursor = self._db.execute(
            "SELECT start_s, channel, observed_us, occupied_us, events, event_us, longest_event_us"
            " FROM runs CROSS JOIN occupancy ON run = id AND start_s >= :low AND start_s < :high"
            " WHERE end_ns >= :low * 1e9 AND start_ns < (:high + 60) * 1e9",
            {"low": max(start_s, low // self._slot_s * self._slot_s), "high": min(end_s, high)},
        )
        rows = np.fromiter(chain.from_iterable(cursor), np.int64).reshape(-1, 7).T
        cells = (rows[0] - start_s) // self._slot_s, self._column[rows[1]]
        self.seen[cells[1]] = True
        block = np.zeros((5, (end_s - start_s) // self._slot_s, len(self.seen) + 1))
        for field, values in enumerate(rows[2:].astype(np.float64)):
            (np.maximum if field == LONGEST else np.add).at(block[field], cells, values)

        channels, band = block[..., :-1], block[..., -1]
        band[[OBSERVED, LONGEST]] = channels[[OBSERVED, LONGEST]].max(axis=2, initial=0)
        band[[EVENTS, EVENT_TIME]] = channels[[EVENTS, EVENT_TIME]].sum(axis=2)
        observed, occupied = channels[:EVENTS] @ self._bandwidth_hz
        band[OCCUPIED] = band[OBSERVED] * np.nan_to_num(ratio(occupied, observed))
        return block


@dataclass(frozen=True)
class BusyHour:
    start_s: int
    occupancy: float


class BusyHours:
    """For each column, the 60 successive minutes with the most occupied time.

    Ranking by time rather than by share keeps a thinly observed hour from winning. At least half
    of the hour must have been observed.
    """

    def __init__(self, columns: int, range_start_s: float) -> None:
        self._earliest_s = range_start_s // 60 * 60
        self._start_s = np.zeros(columns, np.int64)
        self._best = np.zeros((2, columns))
        self._recent = np.zeros((2, 59, columns))
        self._next_s = 0

    def add(self, start_s: int, minutes: Doubles) -> None:
        """Take observed and occupied microseconds, ``(2, minute, column)``, in time order."""
        recent = self._recent if start_s == self._next_s else np.zeros_like(self._recent)
        joined = np.concatenate([recent, minutes], axis=1)
        self._recent, self._next_s = joined[:, -59:], start_s + 60 * minutes.shape[1]
        running = np.pad(joined, ((0, 0), (1, 0), (0, 0))).cumsum(axis=1)
        hours = np.rint(running[:, 60:] - running[:, :-60])
        starts_s = start_s + 60 * (np.arange(hours.shape[1]) - 59)
        hours *= (hours[OBSERVED] >= 1800e6) & (starts_s >= self._earliest_s)[:, None]
        top = hours[OCCUPIED].argmax(axis=0)
        best = hours[:, top, np.arange(len(top))]
        better = best[OCCUPIED] > self._best[OCCUPIED]
        self._best[:, better], self._start_s[better] = best[:, better], starts_s[top[better]]

    def result(self, column: int) -> BusyHour | None:
        observed, occupied = self._best[:, column]
        return BusyHour(int(self._start_s[column]), occupied / observed) if occupied else None


def pool(sums: Doubles, starts: NDArray[np.intp]) -> Doubles:
    pooled = np.add.reduceat(sums, starts, axis=1)
    pooled[LONGEST] = np.maximum.reduceat(sums[LONGEST], starts)
    return pooled


def ratio(part: Doubles, whole: Doubles) -> Doubles:
    return part / np.where(whole > 0, whole, np.nan)
