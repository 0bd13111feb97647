"""Interleaved samples, as radios and files hold them, to the layout of an IQ block."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sensord.dsp.buffers import empty_bytes
from sensord.frames import Floats, Samples
from sensord.jit import vector_kernel
from sensord.jit.simd import LANES, load_pairs, splat, store


def deinterleave(raw: NDArray[Any], antennas: int, full_scale: float, zero: float = 0.0) -> Samples:
    """Return ``(raw - zero) / full_scale`` as a new ``(antenna, sample)`` array.

    ``raw`` is flat and in native byte order: I and Q of each antenna, then the next sample.
    """
    if raw.size % (2 * antennas):
        raise ValueError(f"{raw.size} values are not whole samples of {antennas} antennas")
    spare = empty_bytes(4 * (raw.size + LANES)).view(np.float32)
    return _deinterleave(raw.ravel(), tuple(range(antennas)), float(zero), 1 / full_scale, spare)


@vector_kernel
def _deinterleave(
    raw: NDArray[Any], antennas: tuple[int, ...], zero: float, gain: float, spare: Floats
) -> Samples:
    """A tuple gives each antenna count its own code: only a constant stride moves whole vectors."""
    stride = len(antennas)
    skip = -np.int64(spare.ctypes.data) // 4 % LANES  # aligned vectors are faster to read
    out, size = spare[skip : skip + raw.size], raw.size // stride
    whole = size // LANES * LANES
    for n in range(0, whole, LANES):
        vectors = load_pairs(raw, n * stride, antennas)
        for antenna in range(stride):
            store(out, antenna * size + n, (vectors[antenna] - splat(zero)) * splat(gain))
    for n in range(whole, size):
        for antenna in antennas:
            value = np.float32(raw[2 * (n // 2 * stride + antenna) + n % 2])
            out[antenna * size + n] = (value - np.float32(zero)) * np.float32(gain)
    return out.view(np.complex64).reshape(stride, size // 2)
