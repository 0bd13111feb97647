"""The last day on record, in intervals."""

import math
import sqlite3
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

DAY_S = 86_400
LISTED = 50
"""Transmissions in one answer."""

RUNS = "SELECT id FROM runs WHERE end_ns > :low_s * 1e9 AND start_ns < :high_s * 1e9"

_STEPS_S = (60, 120, 300, 600, 900)
_FEWEST, _MOST = 30, 97


@dataclass(frozen=True)
class Day:
    """It ends with the latest run, whose dates in a replay are not today's."""

    first_s: float
    """Where its records begin."""
    last_s: float
    low_s: int
    step_s: int
    intervals: int

    @classmethod
    def read(cls, db: sqlite3.Connection) -> "Day | None":
        """None if nothing is stored. A history of less than a day gets shorter intervals."""
        if not (run := db.execute("SELECT end_ns / 1e9 FROM runs ORDER BY id DESC").fetchone()):
            return None
        (last_s,) = run
        query = f"SELECT min(start_ns) / 1e9 FROM runs WHERE id IN ({RUNS})"
        (first_s,) = db.execute(query, {"low_s": last_s - DAY_S, "high_s": last_s + 1}).fetchone()
        first_s = max(first_s, last_s - DAY_S)
        step_s = next(step for step in _STEPS_S if last_s - first_s <= step * (_MOST - 1) + 1)
        stop = math.ceil(last_s / step_s)
        intervals = max(stop - math.floor(first_s / step_s), _FEWEST)
        return cls(first_s, last_s, (stop - intervals) * step_s, step_s, intervals)

    @property
    def bounds(self) -> dict[str, int]:
        """For a query."""
        high_s = self.low_s + self.intervals * self.step_s
        return {"low_s": self.low_s, "high_s": high_s, "step_s": self.step_s}

    def total(self, interval: NDArray[np.float64], seconds: NDArray[np.float64]) -> list[float]:
        sums = np.bincount(interval.astype(np.intp), seconds, self.intervals)
        return list(sums.round(6).tolist())

    def chart(self, observed_s: list[float], occupied_s: list[float]) -> dict[str, object]:
        times = {"low_s": self.low_s, "step_s": self.step_s}
        return times | {"observed_s": observed_s, "occupied_s": occupied_s}


def columns(cursor: sqlite3.Cursor) -> NDArray[np.float64]:
    """``(column, row)``, with NaN for NULL. In parts, as NumPy holds the interpreter for each."""
    parts = [np.zeros((0, len(cursor.description)))]
    while rows := cursor.fetchmany(500):
        parts.append(np.array(rows, np.float64))
    return np.concatenate(parts).T
