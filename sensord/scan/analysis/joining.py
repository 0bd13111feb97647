"""One transmission out of what several visits heard of it.

One that was on throughout a visit is *held*. If the next visit to that step opens with it, it goes
on. If not, it ends where it was last heard, cut short. The same joins the parts of what is wider
than a step, so it ends only once no step holds it.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from sensord.frames import Reals, Sought, Transmission
from sensord.scan.tuning.steps import Step

_SLACK = 0.1
"""Of the dwell, and then `_SLACK_WINDOWS` more: how near a visit's end counts as at it."""
_SLACK_WINDOWS = 1.5
_USUAL_DWELL_S = 0.6
_RESOLUTION = 1 / 2048
"""Of the sample rate: bands this far apart still touch."""
_ALIKE = 8.0
"""The most by which the widths of one signal's parts differ."""

_SAMPLES, _LOW, _HIGH, _SNR, _LEVEL = range(5)


@dataclass(eq=False)
class _Whole:
    start: Transmission
    last: Transmission
    open: int = 1
    held: dict[Step, int] = field(default_factory=dict)
    """The first sample of the visit in which each step last heard it."""
    sums: dict[Step, Reals] = field(default_factory=lambda: defaultdict(lambda: np.zeros(5)))
    """The samples in which each step heard it, and the sums over them of its edges and powers."""
    other_starts: list[Transmission] = field(default_factory=list)
    """Of parts that were reported before they proved to belong to it. They end with it."""

    def absorb(self, other: "_Whole") -> None:
        self.other_starts += [other.start, *other.other_starts]
        self.held = other.held | self.held
        for step, sums in other.sums.items():
            self.sums[step] += sums

    def touches(self, center_hz: float, width_hz: float) -> bool:
        low, high = center_hz - width_hz / 2, center_hz + width_hz / 2
        return any(
            sums[_LOW] <= high * sums[_SAMPLES] and low * sums[_SAMPLES] <= sums[_HIGH]
            for sums in self.sums.values()
        )

    def is_like(self, center_hz: float, width_hz: float, blur_hz: float) -> bool:
        total = np.sum([*self.sums.values()], axis=0)
        ratio = (width_hz + blur_hz) / ((total[_HIGH] - total[_LOW]) / total[_SAMPLES] + blur_hz)
        return self.touches(center_hz, width_hz + 2 * blur_hz) and 1 / _ALIKE < ratio < _ALIKE

    def ends(self) -> list[Transmission]:
        """Its band is the union of the steps' bands, and its level their mean density over that."""
        starts, last = [self.start, *self.other_starts], self.last
        if last.id == self.start.id:
            return [last]
        table = np.array([*self.sums.values()])
        means = table.sum(axis=0) / table[:, _SAMPLES].sum()
        lows, highs = table[:, [_LOW, _HIGH]].T / table[:, _SAMPLES]
        center_hz, width_hz = float(lows.min() + highs.max()) / 2, float(highs.max() - lows.min())
        blur_hz = _RESOLUTION * last.tuning.sample_rate_hz
        parts = (width_hz + blur_hz) / (means[_HIGH] - means[_LOW] + blur_hz)
        heard = sum(
            sums[_SAMPLES]
            for step, sums in self.sums.items()
            if last.channel or Sought(step.low_hz, step.high_hz).holds(center_hz, width_hz)
        )
        joined = replace(
            last,
            center_hz=center_hz,
            bandwidth_hz=width_hz,
            snr_db=_decibels(means[_SNR]),
            level_dbfs=_decibels(means[_LEVEL] * parts),
        )
        lengths = (len(starts) * ((last.end_sample or 0) - x.start_sample) for x in starts)
        away = (max(1 - float(heard) / length, 0.0) for length in lengths)
        return [
            replace(joined, id=start.id, start_sample=start.start_sample, away_share=share)
            for start, share in zip(starts, away, strict=True)
        ]


class Joiner:
    """For events or for signals. Call `arrive`, then `take`, then `leave`, for each visit.

    A transmission that continues no other is left out unless ``admits`` says otherwise.
    """

    _step: Step

    def __init__(self, admits: Callable[[Transmission], bool] = lambda _: True) -> None:
        self._admits = admits
        self._wholes: dict[_Whole, None] = {}
        self._members: dict[str, _Whole] = {}
        self._near: list[_Whole] = []
        self._first_sample = 0

    def arrive(self, step: Step, first_sample: int) -> None:
        self._step, self._first_sample = step, first_sample
        center_hz, rate_hz = step.tunings[0].center_hz, step.tunings[0].sample_rate_hz
        self._near = [
            whole
            for whole in self._wholes
            if step in whole.held or whole.touches(center_hz, max(rate_hz, _width_hz(whole.start)))
        ]

    def take(self, reports: Iterable[Transmission], end_sample: int | None) -> list[Transmission]:
        """``end_sample`` is given if the visit has ended."""
        out: list[Transmission] = []
        for report in reports:
            if report.end_sample is None:
                out += self._start(report)
            elif whole := self._members.pop(report.id, None):
                self._end(whole, report, end_sample)
                out += self._finish(whole)
        return out

    def leave(self, audible: Callable[[Transmission], bool]) -> list[Transmission]:
        """End what this step held and did not hear. What it could not have heard goes on."""
        out, step = [], self._step
        for whole in self._near:
            if whole.held.get(step, math.inf) < self._first_sample and audible(whole.last):
                del whole.held[step]
                out += self._finish(whole)
        return out

    def held(self) -> list[Transmission]:
        """Those that were on throughout this visit, as if they ended here."""
        here = (w for w in self._wholes if w.held.get(self._step) == self._first_sample)
        return [end for whole in here for end in whole.ends()]

    def close(self) -> list[Transmission]:
        for whole in self._wholes:
            whole.held.clear()
        return [end for whole in list(self._wholes) for end in self._finish(whole)]

    def _start(self, report: Transmission) -> list[Transmission]:
        opens = report.start_sample <= self._first_sample + self._slack(report)
        whole, out = self._continued(report) if opens or report.channel else None, []
        if whole and not opens:  # a channel has one event at a time
            whole.held.pop(self._step, None)
            out = self._finish(whole)
        if whole and not out:
            whole.open += 1
            self._members[report.id] = whole
        elif self._admits(report):
            self._members[report.id] = whole = _Whole(report, report)
            self._wholes[whole] = None
            out.append(report)
        return out

    def _continued(self, report: Transmission) -> _Whole | None:
        held = [w for w in self._near if w in self._wholes and w.start.channel == report.channel]
        if not report.channel:
            blur_hz = _RESOLUTION * report.tuning.sample_rate_hz
            held = [w for w in held if w.is_like(report.center_hz, report.bandwidth_hz, blur_hz)]
        held.sort(key=lambda whole: abs(whole.last.center_hz - report.center_hz))
        if report.bandwidth_hz > report.tuning.sample_rate_hz / 2:  # it bridges what it touches
            for other in (whole for whole in held[1:] if not whole.open):
                held[0].absorb(other)
                del self._wholes[other]
        return held[0] if held else None

    def _end(self, whole: _Whole, report: Transmission, visit_end: int | None) -> None:
        end, slack, last = report.end_sample or 0, self._slack(report), whole.last
        edges = (report.center_hz + side * report.bandwidth_hz for side in (-0.5, 0.5))
        values = 1, *edges, _power(report.snr_db), _power(report.level_dbfs)
        whole.sums[self._step] += np.multiply(values, max(end - report.start_sample, 1))
        whole.open -= 1
        opened = report.start_sample <= self._first_sample + slack
        if opened and report.cut_short and visit_end is not None and end >= visit_end - slack:
            whole.held[self._step] = self._first_sample
        elif whole.held.get(self._step, math.inf) < self._first_sample:
            del whole.held[self._step]
        whole.last = report if end >= (last.end_sample or 0) else last
        if last.covariance is not None and report.covariance is not None:
            windows, covariance = last.windows + report.windows, last.covariance + report.covariance
            whole.last = replace(whole.last, windows=windows, covariance=covariance)
        if last.snapshots and report.snapshots:
            whole.last = replace(whole.last, snapshots=last.snapshots + report.snapshots)

    def _finish(self, whole: _Whole) -> list[Transmission]:
        """Its end, if nothing keeps it on."""
        if whole.open or whole.held or whole not in self._wholes:
            return []
        del self._wholes[whole]
        return whole.ends()

    def _slack(self, report: Transmission) -> float:
        window_s = report.channel.window / report.bandwidth_hz if report.channel else 0.0
        slack_s = _SLACK * (self._step.dwell_s or _USUAL_DWELL_S) + _SLACK_WINDOWS * window_s
        return slack_s * report.tuning.sample_rate_hz


def _width_hz(start: Transmission) -> float:
    """How far apart its parts may lie, to either side."""
    return 2 * start.channel.bandwidth_hz if start.channel else 0.0


def _power(level_db: float | None) -> float:
    return 0.0 if level_db is None else float(10 ** (level_db / 10))


def _decibels(power: float) -> float | None:
    return 10 * math.log10(power) if 0 < power < math.inf else None
