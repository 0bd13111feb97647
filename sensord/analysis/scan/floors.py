"""The noise floor under a signal that fills a tuning, from the steps beside it.

With L(i) the lowest level in step i, in decibels, step j holds such a signal if most of it stands
2.5 dB over both

    opening(j) = max over 40 MHz stretches that hold j of min L(i)
    cone(j) = min over i of L(i) + 0.25 dB/MHz |f(i) - f(j)|

The opening follows a step in the receiver's gain, and the cone a slope. The floor is the opening.
"""

import math
from collections.abc import Sequence

import numpy as np

from sensord.analysis.scan.receiver import Levels
from sensord.scanning.steps import Step

RAISED = 10 ** (2.5 / 10)

_WIDEST_HZ = 40e6
"""Five television channels side by side pass for the floor."""
_SLOPE_PER_HZ = 0.25 / 10 * math.log(10) / 1e6


class Floors:
    """Only steps of equal gain are compared."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self._index = {step: index for index, step in enumerate(steps)}
        self._hz = np.array([step.tunings[0].center_hz for step in steps])
        self._gains = np.array([step.tunings[0].gain_db or 0.0 for step in steps])
        self._lowest = np.full(len(steps), np.nan)

    def note(self, step: Step, levels: Levels) -> None:
        self._lowest[self._index[step]] = math.log(levels.lowest)

    def under(self, step: Step, levels: Levels) -> float | None:
        """The floor's level, if a signal hides it in most of this step."""
        own = self._index[step]
        offsets = self._hz - self._hz[own]
        near = (abs(offsets) <= _WIDEST_HZ) & (self._gains == self._gains[own])
        near &= np.isfinite(self._lowest)
        offsets, lowest = offsets[near], self._lowest[near]
        starts = np.minimum(offsets[offsets <= 0], offsets.max() - _WIDEST_HZ)[:, np.newaxis]
        inside = (starts <= offsets) & (offsets <= starts + _WIDEST_HZ + 1)
        opening = np.where(inside, lowest, np.inf).min(axis=1).max()
        cone = np.min(lowest + _SLOPE_PER_HZ * abs(offsets))
        return math.exp(opening) if levels.median > RAISED * math.exp(max(opening, cone)) else None
