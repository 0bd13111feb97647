"""A history's sums as arrays, a block at a time, with the band and the busy hours worked out."""

import math
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sensord.frames import Channel
from sensord.outputs.history import packing
from sensord.report import times
from sensord.report.times import Span

_BLOCK_CELLS = 100_000

Doubles = NDArray[np.float64]
Integers = NDArray[np.int64]
OBSERVED, OCCUPIED, EVENTS, EVENT_TIME, LONGEST = range(5)
FLOOR, LEVEL = range(2)

_IN_BLOCK = "run = :run AND start_s >= :low AND start_s < :high"


class Grid:
    """Reads the stored sums as dense ``(5, slot, column)`` blocks of whole minutes.

    Levels are in dBm if ``in_dbm``, and otherwise in dBFS.
    """

    def __init__(
        self,
        db: sqlite3.Connection,
        ids: list[int],
        channels: list[Channel],
        slot_s: int,
        bounds: Span,
        in_dbm: bool,
    ) -> None:
        self.seen = np.zeros(len(ids), bool)
        self._db, self._slot_s, self._bounds = db, slot_s, bounds
        self._column = np.zeros(max(ids, default=0) + 1, np.int64)
        self._column[ids] = np.arange(len(ids))
        self._bandwidth_hz = np.array([channel.bandwidth_hz for channel in channels])
        self._block_s = 60 * max(1, _BLOCK_CELLS * slot_s // 60 // (len(ids) + 1))
        self._in_dbm, self._plan = in_dbm, lru_cache(2)(self._read_plan)
        self._level_sums, self._level_weights = np.zeros((2, 2, len(ids)))

    @property
    def levels_db(self) -> Doubles:
        """``(2, channel)``, over the blocks so far: the mean `FLOOR`, and `LEVEL` of the events."""
        return ratio(self._level_sums, self._level_weights)

    def blocks(self, spans: list[Span]) -> Iterator[tuple[int, Doubles]]:
        for start, end in times.merge(spans, gap_s=3720):
            first, last = int(start // 60) * 60, math.ceil(end / 60) * 60
            for block_s in range(first, last, self._block_s):
                yield block_s, self._block(block_s, min(block_s + self._block_s, last))

    def _block(self, start_s: int, end_s: int) -> Doubles:
        low, high = self._bounds
        span = {"low": max(start_s, low // self._slot_s * self._slot_s), "high": min(end_s, high)}
        block = np.zeros((5, (end_s - start_s) // self._slot_s, len(self.seen) + 1))
        query = "SELECT id FROM runs WHERE end_ns >= :low * 1e9 AND start_ns < (:high + 60) * 1e9"
        for (run,) in self._db.execute(query, span).fetchall():
            for first_field, times_s, columns, fields in self._read({"run": run, **span}):
                self.seen[columns] = True
                cells = (times_s - start_s) // self._slot_s * block.shape[2] + columns
                for field, values in enumerate(np.array(fields, np.float64), first_field):
                    join = np.maximum if field == LONGEST else np.add
                    join.at(block[field].reshape(-1), cells, values)

        channels, band = block[..., :-1], block[..., -1]
        band[[OBSERVED, LONGEST]] = channels[[OBSERVED, LONGEST]].max(axis=2, initial=0)
        band[[EVENTS, EVENT_TIME]] = channels[[EVENTS, EVENT_TIME]].sum(axis=2)
        observed, occupied = channels[:EVENTS] @ self._bandwidth_hz
        band[OCCUPIED] = band[OBSERVED] * np.nan_to_num(ratio(occupied, observed))
        return block

    def _read(self, where: dict[str, float]) -> Iterator[tuple[int, Integers, Integers, ArrayLike]]:
        """One run's rows: the first field that they have, their slots, columns and fields."""
        fields = "observed_us, occupied_us, events, event_us, longest_event_us"
        old = self._integers(f"start_s, channel, {fields}", "occupancy_v1", where)
        yield OBSERVED, old[0], self._column[old[1]], old[2:]

        query = f"SELECT {packing.COLUMNS} FROM packed_slots WHERE {_IN_BLOCK}"
        if not (rows := self._db.execute(query, where).fetchall()):
            return
        column_at, offset_at = self._plan(where["run"])
        cells = packing.unpack(rows)
        columns, floors = column_at[cells.position], cells.floor_dbfs + offset_at[cells.position]
        self._add_levels(FLOOR, columns, floors * cells.observed_us, cells.observed_us)
        yield OBSERVED, cells.start_s, columns, [cells.observed_us, cells.occupied_us]

        fields = "start_s, position, levels, level_tenths, events, event_us, longest_event_us"
        start_s, position, levels, tenths, *sums = self._integers(fields, "slot_events", where)
        columns = column_at[position]
        self._add_levels(LEVEL, columns, tenths / 10 + levels * offset_at[position], levels)
        yield EVENTS, start_s, columns, sums

    def _integers(self, fields: str, table: str, where: dict[str, float]) -> Integers:
        cursor = self._db.execute(f"SELECT {fields} FROM {table} WHERE {_IN_BLOCK}", where)
        values = np.fromiter(chain.from_iterable(cursor), np.int64)
        return values.reshape(-1, len(cursor.description)).T

    def _read_plan(self, run: int) -> tuple[Integers, Doubles]:
        """By position in a run: the column, and what is added to a level in dBFS."""
        query = "SELECT channel, full_scale_dbm FROM run_channels WHERE run = ? ORDER BY position"
        ids, full_scale = np.array(self._db.execute(query, (run,)).fetchall(), np.float64).T
        return self._column[ids.astype(np.int64)], np.where(self._in_dbm, full_scale, 0)

    def _add_levels(self, kind: int, columns: Integers, sums: Doubles, weights: Integers) -> None:
        known, count = np.isfinite(sums), len(self.seen)
        self._level_sums[kind] += np.bincount(columns[known], sums[known], count)
        self._level_weights[kind] += np.bincount(columns[known], weights[known], count)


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
