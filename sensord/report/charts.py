"""The charts that have frequency across them: the spectrum, and the channels' occupancy."""

import math

import numpy as np

from sensord.report import drawing, summary
from sensord.report.axis import Axis, Tick, frequency_ticks, round_steps
from sensord.report.figures import Report
from sensord.report.spectrum import COLUMNS, Spectrum

_TICKS_ACROSS, _TICKS_DOWN = 9, 6
_NARROW_APART = 0.24
_DEEPEST_DB = 30
"""Under the median floor. A stop band may lie much lower, and would squash the rest."""


def spectrum_chart(spectrum: Spectrum, unit: str) -> str:
    floor, _, peak = spectrum.levels_db
    lowest = max(np.nanmin(floor), np.nanmedian(floor) - _DEEPEST_DB) - 1
    highest = max(np.nanmax(peak), lowest + 10) + 1
    step = next(round_steps((highest - lowest) / _TICKS_DOWN))
    low, high = math.floor(lowest / step) * step, math.ceil(highest / step) * step
    x, heights = (np.arange(COLUMNS) + 0.5) / COLUMNS, (high - spectrum.levels_db) / (high - low)
    styles = "floor", "mean", "peak"
    traces = [drawing.trace(style, x, y) for style, y in zip(styles, heights, strict=True)]
    levels = np.arange(low, high + step / 2, step).tolist()
    ticks = [Tick((high - level) / (high - low), f"{level:zg}") for level in levels]
    key = drawing.key({f"line {style}": style.title() for style in reversed(styles)})
    return _chart("spectrum", spectrum.axis, ticks, unit, key, traces[::-1])


def occupancy_chart(report: Report) -> str:
    edges = summary.edges_of(report.channels)
    axis, occupancy = Axis(edges), report.total.occupancy[0, :-1]
    left, right = axis.place(edges).T
    top, step = share_scale(np.nan_to_num(report.bounds[1]).max(), _TICKS_DOWN)
    low, high = 1 - report.bounds / top
    shapes = [
        drawing.boxes("likely", left, right, high, 1),
        drawing.boxes("surely", left, right, np.where(low < 1, low, np.nan), 1),
        drawing.lines("measured", left, 1 - occupancy / top, right, 1 - occupancy / top),
    ]
    shares = np.arange(0, top + step / 2, step).tolist()
    ticks = [Tick(1 - share / top, f"{100 * share:g}") for share in shares]
    key = drawing.key({"line measured": "Occupancy", "likely": "Its 95% interval"})
    return _chart("occupancy", axis, ticks, "%", key, shapes)


def share_scale(highest: float, ticks: int) -> tuple[float, float]:
    """The top of an axis of shares, and the step of its ticks."""
    step = next(round_steps(max(highest, 0.01) / ticks))
    return min(math.ceil(max(highest, 0.01) / step - 1e-9) * step, 1), step


def _chart(name: str, axis: Axis, down: list[Tick], unit: str, key: str, shapes: list[str]) -> str:
    across, frequency_unit = frequency_ticks(axis, _TICKS_ACROSS)
    x, y = ([tick.place for tick in ticks] for ticks in (across, down))
    rules = drawing.lines("rule", x, 0, x, 1), drawing.lines("rule", 0, y, 1, y)
    picture = drawing.svg(
        name, f"The {name} by frequency", *rules, drawing.upright_breaks(axis), *shapes
    )
    return (
        f'<figure class="chart"><b>{unit}</b>{key}{drawing.ticks_down(down)}{picture}'
        f"{drawing.ticks_across(across, _NARROW_APART)}<b>{frequency_unit}</b></figure>"
    )
