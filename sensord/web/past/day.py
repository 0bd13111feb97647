"""The last day on record, in intervals."""

import math
from dataclasses import dataclass

from sensord.history.packing import Doubles
from sensord.history.reader.snapshot import Snapshot, latest_run, run_spans

DAY_S = 86_400
LISTED = 50
"""Transmissions in one answer."""

_STEPS_S = (60, 120, 300, 600, 900)
_FEWEST, _MOST = 30, 97


@dataclass(frozen=True)
class Day:
    """It ends with the latest run, whose dates in a replay are not today's."""

    first_s: float
    """Where its records begin."""
    low_s: int
    step_s: int
    intervals: int
    sample_rate_hz: float
    """That of the latest run."""

    @classmethod
    def read(cls, db: Snapshot) -> "Day | None":
        """None if nothing is stored. A history of less than a day gets shorter intervals."""
        if not (latest := latest_run(db)):
            return None
        last_s, rate_hz = latest
        spans = run_spans(db, (last_s - DAY_S, last_s + 1)).values()
        first_s = max(min(spans)[0], last_s - DAY_S)
        step_s = next(step for step in _STEPS_S if last_s - first_s <= step * (_MOST - 1) + 1)
        stop = math.ceil(last_s / step_s)
        intervals = max(stop - math.floor(first_s / step_s), _FEWEST)
        return cls(first_s, (stop - intervals) * step_s, step_s, intervals, rate_hz)

    @property
    def span(self) -> tuple[int, int]:
        return self.low_s, self.low_s + self.intervals * self.step_s

    def chart(self, seconds: Doubles) -> dict[str, object]:
        """From ``(2, interval)``: the time observed and occupied."""
        observed_s, occupied_s = seconds.round(6).tolist()
        times = {"low_s": self.low_s, "step_s": self.step_s}
        return times | {"observed_s": observed_s, "occupied_s": occupied_s}
