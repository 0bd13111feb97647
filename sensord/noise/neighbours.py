"""The noise floor under a signal that fills a tuning, from the steps beside it.

With L(i) the lowest level in step i, in decibels, step j holds such a signal if most of it stands
2.5 dB over both

    opening(j) = max over 40 MHz stretches that hold j of min L(i)
    cone(j) = min over i of L(i) + 0.25 dB/MHz |f(i) - f(j)|

The opening follows a step in the receiver's gain, and the cone a slope. The floor is the opening.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sensord.frames import Tuning
from sensord.noise.response import Levels

RAISED = 10 ** (2.5 / 10)
"""As far as a dongle's noise hops."""

_WIDEST_HZ = 40e6
"""Five television channels side by side pass for the floor."""
_SLOPE_PER_HZ = 0.25 / 10 * math.log(10) / 1e6
"""10 dB over that width: the skirt of an antenna's or a tuner's filter."""


class Noise(NamedTuple):
    """A step's floor, as a density over the passband's shape."""

    level: float
    hidden: bool
    """A signal covers most of the step, and the level is that of its neighbours."""
    sudden: bool
    """It was lower at the visit before."""


class Neighbours:
    """Each step is given as its tunings. Only those of equal gain are compared."""

    def __init__(self, steps: Sequence[Sequence[Tuning]]) -> None:
        self._index = {tuning: index for index, step in enumerate(steps) for tuning in step}
        self._hz = np.array([step[0].center_hz for step in steps])
        self._gains = np.array([step[0].gain_db or 0.0 for step in steps])
        self._lowest = np.full(len(steps), np.nan)
        self._before = self._lowest.copy()

    def note(self, tuning: Tuning, levels: Levels) -> None:
        own = self._index[tuning]
        self._before[own], self._lowest[own] = self._lowest[own], math.log(levels.lowest)

    def noise(self, tuning: Tuning, levels: Levels) -> Noise:
        own = self._index[tuning]
        offsets = self._hz - self._hz[own]
        near = (abs(offsets) <= _WIDEST_HZ) & (self._gains == self._gains[own])
        near &= np.isfinite(self._lowest)
        offsets, lowest = offsets[near], self._lowest[near]
        starts = np.minimum(offsets[offsets <= 0], offsets.max() - _WIDEST_HZ)[:, np.newaxis]
        inside = (starts <= offsets) & (offsets <= starts + _WIDEST_HZ + 1)
        opening = np.where(inside, lowest, np.inf).min(axis=1).max()
        cone = np.min(lowest + _SLOPE_PER_HZ * abs(offsets))
        hidden = levels.median > RAISED * math.exp(max(opening, cone))
        sudden = levels.lowest > RAISED * math.exp(self._before[own])
        return Noise(math.exp(opening) if hidden else levels.lowest, hidden, sudden)
