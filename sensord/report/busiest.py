"""The busy hour, or in a shorter history the busiest period of a length that suits it."""

from dataclasses import dataclass

import numpy as np

from sensord.channels.occupancy import ratio
from sensord.history.packing import Doubles
from sensord.history.reader.excerpt import Excerpt
from sensord.history.reader.grid import OBSERVED, OCCUPIED, RUNNING
from sensord.history.reader.spans import Span, merge

HOUR_S = 3600
_SHORTER_S = 900, 300, 60, 10, 1
_PERIODS_ON_RECORD = 3
"""A shorter period fits so many times into the time on record, if the resolution allows."""


@dataclass(frozen=True)
class BusyPeriod:
    span: Span
    occupancy: float


class BusyPeriods:
    """For each column, the sliding period of ``length_s`` with the most occupied time.

    Ranking by time rather than by share keeps a thinly observed period from winning. The sensor
    must have been running for half of it, or for half of its longest stretch if that is shorter.
    A scan is running also while it is at other steps.
    """

    def __init__(self, excerpt: Excerpt, columns: int) -> None:
        lengths_s = [end - start for start, end in merge([r.span for r in excerpt.runs], 1)]
        self.length_s = _length_s(sum(lengths_s), excerpt.slot_s)
        self._excerpt, self._least_us = excerpt, 1e6 * min(self.length_s, max(lengths_s)) / 2
        self._step_s = 60 if self.length_s > 60 else excerpt.slot_s
        self._start_s = np.zeros(columns, np.int64)
        self._best = np.zeros((3, columns))
        self._recent = np.zeros((3, self.length_s // self._step_s - 1, columns))
        self._next_s = 0

    def add(self, start_s: int, block: Doubles) -> None:
        """Take the blocks of a `Grid`, in time order."""
        step_s, earlier = self._step_s, self._recent.shape[1]
        shape = 3, -1, step_s // self._excerpt.slot_s, block.shape[2]
        steps = block[[OBSERVED, OCCUPIED, RUNNING]].reshape(shape).sum(axis=2)
        recent = self._recent if start_s == self._next_s else np.zeros_like(self._recent)
        joined = np.concatenate([recent, steps], axis=1)
        self._recent, self._next_s = joined[:, steps.shape[1] :], start_s + step_s * steps.shape[1]
        totals = np.pad(joined, ((0, 0), (1, 0), (0, 0))).cumsum(axis=1)
        periods = np.rint(totals[:, earlier + 1 :] - totals[:, : steps.shape[1]])
        starts_s = start_s + step_s * (np.arange(steps.shape[1]) - earlier)
        in_range = starts_s >= self._excerpt.span[0] // step_s * step_s
        periods *= (periods[-1] >= self._least_us) & in_range[:, np.newaxis]
        top = periods[OCCUPIED].argmax(axis=0)
        best = periods[:, top, np.arange(len(top))]
        better = best[OCCUPIED] > self._best[OCCUPIED]
        self._best[:, better], self._start_s[better] = best[:, better], starts_s[top[better]]

    def results(self) -> list[BusyPeriod | None]:
        """None where nothing was occupied."""
        spans = np.add.outer(self._start_s, [0, self.length_s]).clip(*self._excerpt.span).tolist()
        shares = ratio(self._best[OCCUPIED], self._best[OBSERVED]).tolist()
        return [
            BusyPeriod(tuple(span), share) if share > 0 else None
            for span, share in zip(spans, shares, strict=True)
        ]


def _length_s(on_record_s: float, slot_s: int) -> int:
    if on_record_s >= HOUR_S:
        return HOUR_S
    fitting = (s for s in _SHORTER_S if s % slot_s == 0 and _PERIODS_ON_RECORD * s <= on_record_s)
    return next(fitting, slot_s)
