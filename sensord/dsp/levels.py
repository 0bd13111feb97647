"""Cheap checks on raw IQ: power, clipping, and inputs that have stopped moving."""

import math

import numpy as np
from numpy.typing import NDArray

from sensord.frames import Floats, Samples
from sensord.jit import inline, vector_kernel

CLIP_LEVEL = 0.98
"""Just under full scale, as converters are not symmetric and some radios rescale a little."""
CLIPPING_LIMIT = 1e-4
"""The share of I and Q values at that level which counts as clipping."""

MOST_POSSIBLE = 2.0**32
"""A larger I or Q value fits no converter's format, even as a float on the integers' scale."""

MIN_NOISE_STEPS = 1.5
"""Noise of fewer steps of the converter is in good part the converter's own."""

_TILE = 4096
_PROBE_SAMPLES = 512
_STEPS = 1 << 15
"""The rails of every converter of up to 16 bits are multiples of one over this."""


def is_possible(samples: Samples) -> NDArray[np.bool_]:
    """Which samples a converter can have given. The others, NaN among them, count as missing."""
    return np.asarray((abs(samples.real) <= MOST_POSSIBLE) & (abs(samples.imag) <= MOST_POSSIBLE))


@inline
def on_rail(value: float, rails: Floats) -> bool:
    """Whether an I or Q value has clipped. ``rails`` keeps the furthest so far, of each sign.

    Samples that were never scaled to a converter pass through full scale too. But they neither lie
    on its steps nor come back to the very same value, as those do that were scaled with an offset.
    """
    magnitude, sign = abs(value), int(value < 0)
    if not CLIP_LEVEL <= magnitude <= 1:
        return False
    again, rails[sign] = magnitude == rails[sign], max(magnitude, rails[sign])
    return again or magnitude * _STEPS == int(magnitude * _STEPS)


def measure_levels(samples: Samples, every: int = 1) -> NDArray[np.float64]:
    """Return ``(antenna, 3)``: samples, energy, and I or Q values at full scale.

    These add up over blocks. Stretches with an impossible sample are left out, and so are all but
    one stretch in ``every``.
    """
    totals = np.zeros((len(samples), 3))
    _measure(np.ascontiguousarray(samples, np.complex64).view(np.float32), every, totals)
    return totals


@vector_kernel
def _measure(values: Floats, every: int, totals: NDArray[np.float64]) -> None:
    """Tiles keep the float32 sums exact enough, whatever the size of the block."""
    rails = np.zeros(2, np.float32)
    for antenna in range(values.shape[0]):
        for start in range(0, values.shape[1], every * _TILE):
            tile = values[antenna, start : start + _TILE]
            energy = near = np.float32(0)
            for n in range(tile.size):
                square = tile[n] * tile[n]
                energy += square
                near += np.float32(square >= np.float32(CLIP_LEVEL) ** 2)
            possible = energy < np.inf  # isfinite subtracts, which reordering may fold away
            for n in range(tile.size if energy > MOST_POSSIBLE**2 else 0):
                possible &= abs(tile[n]) <= MOST_POSSIBLE
            if possible:
                totals[antenna, 0] += tile.size // 2
                totals[antenna, 1] += energy
                for n in range(tile.size if near else 0):
                    totals[antenna, 2] += on_rail(tile[n], rails)


def is_flat(samples: Samples) -> bool:
    """Whether every antenna ends the block constant or impossible."""
    tail = samples[:, -_TILE:]
    moving = is_possible(tail[:, 1:]) & (tail[:, 1:] != tail[:, :-1])
    return tail.shape[1] > 1 and not moving.any()


def spread_in_steps(samples: Samples) -> float:
    """The standard deviation of I, over the smallest step between its values.

    It is infinite for an input that is constant or impossible, which is another kind of fault.
    """
    values = samples[:_PROBE_SAMPLES].real.astype(np.float64)
    if len(values) < _PROBE_SAMPLES or not is_possible(samples[:_PROBE_SAMPLES]).all():
        return math.inf
    steps = np.diff(np.unique(values))
    return float(values.std() / steps.min()) if steps.size else math.inf
