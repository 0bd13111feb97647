"""The parts that all charts share: SVG that stretches to its box, with its text in HTML.

Text outside the SVG keeps its size on a phone, a desktop and paper alike.
"""

from collections.abc import Iterable
from html import escape

import numpy as np
from numpy.typing import ArrayLike

from sensord.report.axis import Axis, Tick

SIZE = 1000
"""Of every drawing, in its own units. Callers give places from 0 to 1, from the top left."""


def svg(name: str, description: str, *shapes: str) -> str:
    return (
        f'<svg class="{name}" role="img" aria-label="{description}" viewBox="0 0 {SIZE} {SIZE}"'
        f' preserveAspectRatio="none">{"".join(shapes)}</svg>'
    )


def path(style: str, steps: Iterable[str]) -> str:
    return f'<path class="{style}" d="{"".join(steps)}"/>'


def boxes(style: str, left: ArrayLike, right: ArrayLike, top: ArrayLike, bottom: ArrayLike) -> str:
    return path(
        style, (f"M{a:g} {c:g}H{b:g}V{d:g}H{a:g}z" for a, b, c, d in _at(left, right, top, bottom))
    )


def lines(style: str, x0: ArrayLike, y0: ArrayLike, x1: ArrayLike, y1: ArrayLike) -> str:
    return path(style, (f"M{a:g} {b:g}L{c:g} {d:g}" for a, b, c, d in _at(x0, y0, x1, y1)))


def trace(style: str, x: ArrayLike, y: ArrayLike) -> str:
    """It breaks off where ``y`` is NaN."""
    known = np.isfinite(y)
    pens = np.where(np.append(False, known[:-1]), "L", "M")[known]
    return path(style, (f"{pen}{a:g} {b:g}" for pen, (a, b) in zip(pens, _at(x, y), strict=True)))


def upright_breaks(axis: Axis) -> str:
    return boxes("break", axis.breaks[:, 0], axis.breaks[:, 1], 0, 1)


def ticks_across(ticks: list[Tick], apart: float) -> str:
    """A narrow screen shows only the major ones, which lie at least so far ``apart``."""
    marks, last = [], -1.0
    for place, text in ticks:
        last = place if (major := place - last >= apart) else last
        style = "major" if major else "minor"
        marks.append(f'<span class="{style}" style="--at:{place:.3%}">{escape(text)}</span>')
    return f'<div class="across">{"".join(marks)}</div>'


def ticks_down(ticks: list[Tick]) -> str:
    marks = (f'<span style="--at:{place:.3%}">{escape(text)}</span>' for place, text in ticks)
    return f'<div class="down">{"".join(marks)}</div>'


def key(entries: dict[str, str]) -> str:
    """The meaning of each style."""
    items = (f'<li><i class="{style}"></i>{text}</li>' for style, text in entries.items())
    return f'<ul class="key">{"".join(items)}</ul>'


def _at(*places: ArrayLike) -> list[list[float]]:
    """A row for each shape whose places are all known."""
    rows = SIZE * np.column_stack(np.broadcast_arrays(*map(np.atleast_1d, places)))
    return [*rows[np.isfinite(rows).all(axis=1)].round(1).tolist()]
