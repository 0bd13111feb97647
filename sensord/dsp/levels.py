"""Cheap checks on raw IQ: power, clipping, and inputs that have stopped moving."""

import numpy as np
from numpy.typing import NDArray

from sensord.frames import Floats, Samples
from sensord.jit import vector_kernel

CLIP_LEVEL = 0.98
"""Just under full scale, as converters are not symmetric and some radios rescale a little."""
CLIPPING_LIMIT = 1e-4
"""The share of I and Q values at that level which counts as clipping."""

_TILE = 4096


def measure_levels(samples: Samples, every: int = 1) -> NDArray[np.float64]:
    """Return ``(antenna, 3)``: samples, energy, and I or Q values at full scale.

    These add up over blocks. Stretches that are not finite are left out, and so are all but
    one stretch in ``every``.
    """
    totals = np.zeros((len(samples), 3))
    _measure(np.ascontiguousarray(samples, np.complex64).view(np.float32), every, totals)
    return totals


@vector_kernel
def _measure(values: Floats, every: int, totals: NDArray[np.float64]) -> None:
    """Tiles keep the float32 sums exact enough, whatever the size of the block."""
    for antenna in range(values.shape[0]):
        for start in range(0, values.shape[1], every * _TILE):
            tile = values[antenna, start : start + _TILE]
            energy = clipped = np.float32(0)
            for n in range(tile.size):
                square = tile[n] * tile[n]
                energy += square
                clipped += np.float32(square >= np.float32(CLIP_LEVEL**2))
            if np.isfinite(energy):
                totals[antenna, 0] += tile.size // 2
                totals[antenna, 1] += energy
                totals[antenna, 2] += clipped


def is_flat(samples: Samples) -> bool:
    """Whether every antenna ends the block constant or not finite."""
    tail = samples[:, -_TILE:]
    moving = np.isfinite(tail[:, 1:]) & (tail[:, 1:] != tail[:, :-1])
    return tail.shape[1] > 1 and not moving.any()
