"""Which windows are noise enough to learn from.

A window is learnt from once it and the `HINDSIGHT` after it have shown no sign of a signal, either
alone or in the mean of the last `RECENT`. So the start of a faint burst is not taken for noise.
"""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from sensord.jit import noalloc_kernel

RECENT, HINDSIGHT = 8, 4
"""Windows. The mean of 8 shows a burst that one misses, and does so by the time half have come."""
STRONG, SUSPECT, TREND, LOW = 7.0, 3.5, 2.5, -5.0
"""In standard deviations, which noise passes never, and once in 4,000, 160 and 3 million windows.
A strong window is kept out of the means, which would remember it for long."""
FALL_WINDOWS = 3
"""So many low ones in a row hold one whole window of lower noise, between its two edges."""


class Gate:
    rises: Annotated[NDArray[np.float64], "f8", RECENT]
    quiet: Annotated[NDArray[np.uint8], "u1", RECENT]
    calm: int
    """Windows since the means last suggested a signal."""
    low: int
    """Windows in a row far under the floor."""
    held_s: float
    """Since a window last looked like noise."""


@noalloc_kernel
def reset(gate: Gate) -> None:
    for slot in range(RECENT):
        gate.rises[slot], gate.quiet[slot] = 0.0, False
    gate.calm, gate.low, gate.held_s = RECENT, 0, 0.0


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
        raised = gate.rises.sum() / RECENT > TREND * mean_deviation
        gate.calm = 0 if raised or misshapen else gate.calm + 1


@noalloc_kernel
def passes(gate: Gate, slot: int) -> bool:
    """Whether the window in this slot, `HINDSIGHT` ago, has proved quiet."""
    return bool(gate.quiet[slot]) and gate.calm > HINDSIGHT
