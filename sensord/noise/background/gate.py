"""Which windows are noise enough to learn from.

A window is learnt from once it and the `HINDSIGHT` after it have shown no sign of a signal, either
alone or in the mean of the last `RECENT`. So the start of a faint burst is not taken for noise.
"""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from sensord.jit import noalloc_kernel

RECENT = 8
HINDSIGHT = 4
LONG = 31

# In standard deviations.
STRONG = 7.0
"""A signal beyond doubt. It is kept out of the means, which would remember it for long."""
SUSPECT = 3.5
TREND = 2.5
LOW = -5.0
FALL_WINDOWS = 3
"""So many low ones in a row show that the noise itself is lower."""


class Gate:
    rises: Annotated[NDArray[np.float64], "f8", RECENT]
    quiet: Annotated[NDArray[np.uint8], "u1", RECENT]
    calm: int
    """Windows since the means last suggested a signal."""
    mean_rise: float
    """Over about `LONG` windows."""
    misshapen: int
    """Windows in a row in which the shape's trend was off."""
    low: int
    """Windows in a row far under the floor."""
    held_s: float
    """Since a window last looked like noise."""


@noalloc_kernel
def reset(gate: Gate) -> None:
    for slot in range(RECENT):
        gate.rises[slot], gate.quiet[slot] = 0.0, False
    gate.calm, gate.low, gate.misshapen = RECENT, 0, 0
    gate.mean_rise = gate.held_s = 0.0


@noalloc_kernel
def note(
    gate: Gate, slot: int, rise: float, sigmas: float, mean_deviation: float, misshapen: bool
) -> None:
    """Take a window's rise over the floor, and how far it is from noise in any respect.

    ``mean_deviation`` is the standard deviation of the mean of `RECENT` rises.
    """
    gate.rises[slot] = rise if LOW < sigmas < STRONG else 0.0
    gate.quiet[slot] = LOW < sigmas < SUSPECT
    gate.low = gate.low + 1 if sigmas <= LOW else 0
    if sigmas < STRONG:
        gate.mean_rise += (rise - gate.mean_rise) * 2 / (LONG + 1)
        gate.misshapen = gate.misshapen + 1 if misshapen else 0
        raised = gate.rises.sum() / RECENT > TREND * mean_deviation
        gate.calm = 0 if raised or misshapen else gate.calm + 1


@noalloc_kernel
def has_lost_power(gate: Gate, long_deviation: float) -> bool:
    """A signal adds power. So a shape that is off with less of it has had one taken away."""
    lacking = gate.misshapen > LONG // 2 and gate.mean_rise < -TREND * long_deviation
    return lacking or gate.low >= FALL_WINDOWS


@noalloc_kernel
def passes(gate: Gate, slot: int) -> bool:
    """Whether the window in this slot, `HINDSIGHT` ago, has proved quiet."""
    return bool(gate.quiet[slot]) and gate.calm > HINDSIGHT
