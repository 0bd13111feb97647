"""A slot's totals for all of a run's channels, packed into a few rows of ``packed_slots``.

A channel has a *position* in its run. Neighbours that were observed alike share a row, with JSON
arrays of their occupied times and floors. Few slots are free of false alarms, so leaving out the
idle ones would save little, and SQLite itself can read JSON, so a view unpacks the rows.
"""

import sqlite3
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

COLUMNS = (
    "start_s, first_position, positions, observed_us, visits, occupied_us, base_dbfs, floor_tenths"
)

_MAX_POSITIONS = 64
"""A longer row would spill out of its page."""
_ROUNDING_US = 10
"""Each flush rounds to a microsecond, and a slot takes about fifteen of them."""

Integers = NDArray[np.int64]
Doubles = NDArray[np.float64]


class Cells(NamedTuple):
    """Each array has an element for each slot and channel. An unknown floor is NaN."""

    start_s: Integers
    position: Integers
    observed_us: Integers
    visits: Integers
    occupied_us: Integers
    floor_dbfs: Doubles


def unpack(rows: Sequence[Sequence[Any]]) -> Cells:
    """From one or more rows of `COLUMNS`."""
    start_s, first, counts, observed, visits, occupied, base, tenths = zip(*rows, strict=True)

    def joined(arrays: Sequence[str], kind: type) -> NDArray[Any]:
        return np.array(msgspec.json.decode(f"[{','.join(a[1:-1] for a in arrays)}]"), kind)

    skipped = np.array(first) - (np.cumsum(counts) - counts)
    each = np.repeat([start_s, skipped, observed, visits, base], counts, axis=1)
    floors = each[4] + joined(tenths, np.float64) / 10
    position = each[1] + np.arange(len(floors))
    return Cells(each[0], position, each[2], each[3], joined(occupied, np.int64), floors)


class Slot:
    """One slot of a run, by position: what is stored, to be added to and saved."""

    def __init__(self, db: sqlite3.Connection, run: int, start_s: int, positions: int) -> None:
        self._db, self._key = db, (run, start_s)
        self._present = np.zeros(positions, np.bool_)
        self._counts = np.zeros((3, positions), np.int64)
        """Observed microseconds, visits and occupied microseconds."""
        self._floors = np.full(positions, np.nan)
        query = f"SELECT {COLUMNS} FROM packed_slots WHERE run = ? AND start_s = ?"
        if rows := db.execute(query, self._key).fetchall():
            cells = unpack(rows)
            self._present[cells.position], self._floors[cells.position] = True, cells.floor_dbfs
            self._counts[:, cells.position] = cells.observed_us, cells.visits, cells.occupied_us

    def follow(self, earlier: "Slot | None") -> None:
        """Take the unrounded floors that were last saved. A mean rounded at each flush sticks."""
        if earlier and earlier._floors.shape == self._floors.shape:
            same = np.rint(10 * earlier._floors) == np.rint(10 * self._floors)
            np.copyto(self._floors, earlier._floors, where=same)

    def add(self, at: Integers, micros: Integers, visits: Integers, floors: Doubles) -> None:
        """``micros`` is observed and occupied time. Floors are averaged over the time observed."""
        (observed, occupied), before = micros, self._floors[at]
        share = observed / np.maximum(self._counts[0, at] + observed, 1)
        mean = before + share * (floors - before)
        self._floors[at] = np.where(np.isnan(mean), np.fmin(before, floors), mean)
        self._counts[:, at] += np.array([observed, visits, occupied])
        self._present[at] = True

    def withdraw(self, at: Integers, micros: Integers) -> None:
        """Take off observed and occupied time. What rounding leaves of all of it goes too."""
        left = self._counts[::2, at] - micros
        left[(left < _ROUNDING_US) & (micros > 0)] = 0
        self._counts[::2, at] = left[0], left.min(axis=0)
        self._floors[at[left[0] == 0]] = np.nan

    def save(self) -> None:
        self._db.execute("DELETE FROM packed_slots WHERE run = ? AND start_s = ?", self._key)
        self._db.executemany(f"INSERT INTO packed_slots VALUES (?{', ?' * 8})", self._rows())

    def _rows(self) -> Iterator[tuple[object, ...]]:
        page = np.arange(len(self._present)) // _MAX_POSITIONS
        shared = np.array([*self._counts[:2], self._present, page])
        changes = np.flatnonzero(np.diff(shared).any(axis=0))
        observed, visits, occupied = self._counts.tolist()
        known = np.isfinite(self._floors)
        tenths = np.rint(10 * np.where(known, self._floors, 0)).astype(np.int64)
        floors = np.where(known, tenths.astype(object), np.array(None)).tolist()
        for first, stop in pairwise([0, *(changes + 1).tolist(), len(page)]):
            if self._present[first]:
                middle = floors[(first + stop) // 2] or 0
                base = round(middle / 10)
                above = [None if f is None else f - 10 * base for f in floors[first:stop]]
                place = *self._key, first, stop - first, observed[first], visits[first]
                yield *place, _json(occupied[first:stop]), base, _json(above)


def _json(values: object) -> str:
    return msgspec.json.encode(values).decode()
