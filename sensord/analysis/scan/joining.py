"""One transmission out of what several visits heard of it.

One that was on throughout a visit is *held*. If the next visit to that step opens with it, it goes
on. If not, it ends where it was last heard, cut short. The same joins the parts of what is wider
than a step, so it ends only once no step holds it.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from sensord.frames import Transmission
from sensord.scanning.steps import Step

_SLACK = 0.1
"""Of the dwell, and then `_SLACK_WINDOWS` more: how near a visit's end counts as at it."""
_SLACK_WINDOWS = 1.5
_USUAL_DWELL_S = 0.6
_RESOLUTION = 1 / 2048
"""Of the sample rate: bands this far apart still touch."""


@dataclass(eq=False)
class _Whole:
    start: Transmission
    bands: dict[Step, tuple[float, float]]
    open: int = 1
    held: dict[Step, int] = field(default_factory=dict)
    """The first sample of the visit in which each step last heard it."""
    last: Transmission | None = None
    samples: int = 0
    snr: float = 0.0
    level: float = 0.0
    """These two are sums of power over the samples."""


class Joiner:
    """For events or for signals. Call `arrive`, then `take`, then `leave`, for each visit."""

    _step: Step

    def __init__(self) -> None:
        self._wholes: dict[_Whole, None] = {}
        self._members: dict[str, _Whole] = {}
        self._near: list[_Whole] = []
        self._first_sample = 0

    def arrive(self, step: Step, first_sample: int) -> None:
        self._step, self._first_sample = step, first_sample
        center_hz, rate_hz = step.tunings[0].center_hz, step.tunings[0].sample_rate_hz
        self._near = [w for w in self._wholes if _touches(w, center_hz, rate_hz)]

    def take(
        self,
        reports: Iterable[Transmission],
        wanted: Callable[[Transmission], bool],
        end_sample: int | None = None,
    ) -> list[Transmission]:
        """A start that continues nothing must be ``wanted``. ``end_sample`` ends the visit."""
        out: list[Transmission] = []
        for report in reports:
            if report.end_sample is None:
                self._start(report, wanted, out)
            elif whole := self._members.pop(report.id, None):
                self._end(whole, report, end_sample)
                out += self._finish(whole)
        return out

    def leave(self, audible: Callable[[Transmission], bool]) -> list[Transmission]:
        """End what this step held, and would have heard again."""
        out = []
        for whole in self._near:
            overdue = whole.held.get(self._step, math.inf) < self._first_sample
            if overdue and whole.last and audible(whole.last):
                del whole.held[self._step]
                out += self._finish(whole)
        return out

    def close(self) -> list[Transmission]:
        for whole in self._wholes:
            whole.held.clear()
        return [end for whole in list(self._wholes) for end in self._finish(whole)]

    def _start(
        self, report: Transmission, wanted: Callable[[Transmission], bool], out: list[Transmission]
    ) -> None:
        opens = report.start_sample <= self._first_sample + self._slack(report)
        whole = self._continued(report) if opens or report.channel else None
        if whole and not opens:  # a channel has one event at a time
            whole.held.pop(self._step, None)
            if ended := self._finish(whole):
                out += ended
                whole = None
        if whole:
            whole.open += 1
        elif wanted(report):
            whole = _Whole(report, {})
            self._wholes[whole] = None
            out.append(report)
        else:
            return
        self._members[report.id] = whole

    def _continued(self, report: Transmission) -> _Whole | None:
        held = [w for w in self._near if w in self._wholes and w.start.channel == report.channel]
        if report.channel:
            return held[0] if held else None
        width_hz = report.bandwidth_hz + 2 * _RESOLUTION * report.tuning.sample_rate_hz
        touching = [w for w in held if _touches(w, report.center_hz, width_hz)]
        return min(touching, key=lambda w: abs(w.start.center_hz - report.center_hz), default=None)

    def _end(self, whole: _Whole, report: Transmission, visit_end: int | None) -> None:
        end, slack = report.end_sample or 0, self._slack(report)
        samples, half = end - report.start_sample, report.bandwidth_hz / 2
        whole.open, whole.samples = whole.open - 1, whole.samples + samples
        whole.snr += samples * _power(report.snr_db)
        whole.level += samples * _power(report.level_dbfs)
        whole.bands[self._step] = report.center_hz - half, report.center_hz + half
        if last := whole.last:
            sums = (x.covariance for x in (last, report) if x.covariance is not None)
            covariance = sum(sums, 0 * report.covariance) if report.covariance is not None else None
            report = replace(report, windows=last.windows + report.windows, covariance=covariance)
        whole.last = report if not last or end >= (last.end_sample or 0) else last
        opened = end - samples <= self._first_sample + slack
        if opened and report.cut_short and visit_end is not None and end >= visit_end - slack:
            whole.held[self._step] = self._first_sample
        elif whole.held.get(self._step, math.inf) < self._first_sample:
            del whole.held[self._step]

    def _finish(self, whole: _Whole) -> list[Transmission]:
        """Its end, if nothing keeps it on."""
        if whole.open or whole.held or whole.last is None or whole not in self._wholes:
            return []
        del self._wholes[whole]
        start, last = whole.start, whole.last
        if last.id == start.id:
            return [last]
        joined = replace(
            last,
            id=start.id,
            start_sample=start.start_sample,
            snr_db=_decibels(whole.snr / max(whole.samples, 1)),
            level_dbfs=_decibels(whole.level / max(whole.samples, 1)),
        )
        if start.channel is None and len(whole.bands) > 1:
            lows, highs = zip(*whole.bands.values(), strict=True)
            low, high = min(lows), max(highs)
            joined = replace(joined, center_hz=(low + high) / 2, bandwidth_hz=high - low)
        return [joined]

    def _slack(self, report: Transmission) -> float:
        window_s = report.channel.window_s if report.channel else 0.0
        slack_s = _SLACK * (self._step.dwell_s or _USUAL_DWELL_S) + _SLACK_WINDOWS * window_s
        return slack_s * report.tuning.sample_rate_hz


def _touches(whole: _Whole, center_hz: float, width_hz: float) -> bool:
    low, high = center_hz - width_hz / 2, center_hz + width_hz / 2
    return any(bottom <= high and low <= top for bottom, top in whole.bands.values())


def _power(level_db: float | None) -> float:
    return 0.0 if level_db is None else float(10 ** (level_db / 10))


def _decibels(power: float) -> float | None:
    return 10 * math.log10(power) if 0 < power < math.inf else None
