"""A linear axis of time or frequency, broken where a long stretch has nothing to show."""

import math
from collections.abc import Callable, Iterable, Iterator
from datetime import tzinfo
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sensord.history.packing import Doubles
from sensord.history.reader.spans import Span, merge
from sensord.report import times

_BREAK, _ALL_BREAKS = 0.012, 0.2
"""The shares of the axis that one break takes, and that all of them may."""
_EVEN = 0.3
"""So much of the rest is shared evenly among the segments, so that a narrow one still shows."""
STEPS_S = (1, 2, 5, 10, 30, 60, 120, 300, 600, 900, 1800, *(3600 * h for h in (1, 2, 3, 6, 12)))
STEPS_S += tuple(86400 * days for days in (1, 2, 7, 14, 28, 91, 364, 3640))


class Tick(NamedTuple):
    place: float
    text: str


class Axis:
    """Covers some spans. Two lie in one segment unless their gap is longer than all the spans."""

    def __init__(self, spans: Iterable[Span]) -> None:
        covered = merge([*spans], 0)
        merged = merge(covered, sum(end - start for start, end in covered))
        self.segments = [(start, end) for start, end in merged if end > start] or merged
        lengths = np.diff(self.segments)[:, 0].clip(min=1e-9)
        self.length = float(lengths.sum())
        gap = min(_BREAK, _ALL_BREAKS / len(lengths))
        shares = (1 - _EVEN) * lengths / self.length + _EVEN / len(lengths)
        shares *= 1 - gap * (len(lengths) - 1)
        ends = np.cumsum(shares + gap) - gap
        self._places = np.column_stack([ends - shares, ends]).ravel()

    def place(self, values: ArrayLike) -> Doubles:
        """From 0 to 1."""
        return np.asarray(np.interp(values, np.ravel(self.segments), self._places))  # type: ignore[arg-type]

    @property
    def breaks(self) -> Doubles:
        """``(break, 2)``: the places between the segments."""
        return self._places[1:-1].reshape(-1, 2)

    def ticks(self, most: int, choices: Callable[[Span], Iterator[list[float]]]) -> list[float]:
        """The closest round values that leave room. ``choices`` gives ever sparser ones."""
        values: list[float] = []
        for segment in self.segments:
            room = max(most * float(np.ptp(self.place(segment))), 1)
            own = next(choice for choice in choices(segment) if len(choice) <= room)
            for value in own or [sum(segment) / 2]:
                if not values or np.ptp(self.place([values[-1], value])) > 0.75 / most:
                    values.append(value)
        return values


def round_steps(least: float) -> Iterator[float]:
    """1, 2 and 5 times the powers of ten, from ``least`` up."""
    steps = (n * 10.0**power for power in count(math.floor(math.log10(least))) for n in (1, 2, 5))
    return (step for step in steps if step >= least * (1 - 1e-9))


def frequency_ticks(axis: Axis, most: int) -> tuple[list[Tick], str]:
    """Numbers with one count of decimals, and their unit."""

    def choices(span: Span) -> Iterator[list[float]]:
        for step in round_steps((span[1] - span[0]) / (2 * most)):
            yield [n * step for n in range(math.ceil(span[0] / step), int(span[1] // step) + 1)]

    highest = np.abs(axis.segments).max()
    unit, size = next(u for u in (("MHz", 1e6), ("kHz", 1e3), ("Hz", 0)) if highest >= u[1])
    hertz = axis.ticks(most, choices)
    values = np.array(hertz) / (size or 1)
    decimals = next((n for n in range(6) if np.allclose(values.round(n), values, 0, 1e-7)), 6)
    places = zip(axis.place(hertz).tolist(), values, strict=True)
    return [Tick(place, f"{value:z.{decimals}f}") for place, value in places], unit


def time_ticks(axis: Axis, most: int, zone: tzinfo | None) -> list[Tick]:
    """A time of day and a date, on two lines."""

    def choices(span: Span) -> Iterator[list[float]]:
        for step in (step for step in STEPS_S if 2 * most * step >= span[1] - span[0]):
            edges = times.interval_edges([(span[0] - 1e-3, span[1])], step, zone)
            yield edges[1:-1]

    values = axis.ticks(most, choices)
    moments = [times.local(value, zone) for value in values]
    clock = "%T" if any(moment.second for moment in moments) else "%H:%M"
    places = zip(axis.place(values).tolist(), moments, strict=True)
    return [Tick(place, f"{moment:{clock}}\n{moment:%a %d %b}") for place, moment in places]
