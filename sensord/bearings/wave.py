"""The strongest wave in a transmission's covariance R, whatever the array's geometry.

With W N Wᴴ = I for the noise N, one wave makes W R Wᴴ = σ² (I + s u uᴴ). So u is the first
eigenvector, and in K samples each of its other M - 1 components errs with a variance of

    v = ((1 + s) / K + 1 / Kₙ) / s²

if N was learnt from Kₙ. N's coherences are shrunk by the share of them that is chance (James and
Stein), and 1 / Kₙ with them: where the noise is white, subtracting its estimate only adds error.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sensord.dsp.cholesky import factorise
from sensord.frames import Reals
from sensord.jit import kernel, noalloc_kernel

Complex = NDArray[np.complex128]

_PRECISION = 1e-7
"""Of the sums, which come from single-precision numbers."""
_NOISE_TOLERANCE = 0.1
"""The noise's eigenvalues may differ by so much from what was learnt."""
_CHANCE_SPREAD = 5.0
"""With a margin: white noise spreads its eigenvalues over 4 √(M / K) (Marchenko and Pastur)."""


class Wave(NamedTuple):
    """Arrays are over the ``live`` antennas."""

    live: NDArray[np.intp]
    whitener: Complex
    direction: Complex
    """u, of unit length."""
    response: Complex
    """W⁻¹ u: the wave's amplitude and phase at each antenna."""
    noise: Reals
    """Each antenna's power."""
    variance: float
    """v, which is infinite if no wave stands out."""
    scatter: float
    """The mean square of all that noise adds to u, with the error of N's diagonal."""
    second: float
    """The power of the next strongest wave over that of this one, less what noise may give."""


@kernel
def strongest_wave(total: Complex, count: float, noise: Complex, noise_count: float) -> Wave:
    """The arguments are as in `Snapshots`, with the counts of independent samples."""
    if total.shape != noise.shape or len(total) != total.shape[1]:
        raise ValueError("expected two square matrices of one size")
    live, powers, size = np.empty(len(total), np.intp), np.empty(len(total)), 0
    for antenna in range(len(total)):
        if 0 < total[antenna, antenna].real * noise[antenna, antenna].real < np.inf:
            live[size], powers[size], size = antenna, noise[antenna, antenna].real, size + 1
    live, powers, work = live[:size], powers[:size], np.zeros((4, size, size), np.complex128)
    factor, whitener, whitened = work[0], work[1], work[2]
    direction, response = np.zeros(size, np.complex128), np.zeros(size, np.complex128)
    if size < 2 or count < size:
        return Wave(live, whitener, direction, response, powers, np.inf, np.inf, 0.0)

    kept = _coherence_kept(noise, live, noise_count)
    factorise(noise, live, kept, factor, whitener)
    _whiten(total, live, whitener, work[3], whitened)
    levels, waves = np.linalg.eigh(whitened)
    rest = 0.0
    for row in range(size):
        direction[row], levels[row] = waves[row, -1], max(levels[row], _PRECISION * levels[-1])
        rest += levels[row] / (size - 1) if row < size - 1 else 0.0
        for col in range(row + 1):
            response[row] += factor[row, col] * direction[col]

    snr = levels[-1] / rest - 1
    spread = _CHANCE_SPREAD * math.sqrt(size * (1 / count + 1 / noise_count))
    excess = max(levels[-2] - levels[0] * (1 + _NOISE_TOLERANCE + spread), 0.0)
    stands_out = snr > _CHANCE_SPREAD / 2 * math.sqrt(size / count)
    variance = ((1 + snr) / count + kept / noise_count) / snr**2 if stands_out else np.inf
    scatter = (size - 1) * variance + 1 / (noise_count * snr**2)
    second = excess / (levels[-1] - levels[0])
    return Wave(live, whitener, direction, response, powers, variance, scatter, second)


@noalloc_kernel
def _coherence_kept(noise: Complex, live: NDArray[np.intp], count: float) -> float:
    chance, squares = len(live) * (len(live) - 1) / count, 0.0
    for i in live:
        for j in live:
            square = noise[i, j].real ** 2 + noise[i, j].imag ** 2
            squares += square / (noise[i, i].real * noise[j, j].real) if i != j else 0.0
    return 1 - chance / max(squares, chance)


@noalloc_kernel
def _whiten(
    matrix: Complex, live: NDArray[np.intp], whitener: Complex, half: Complex, out: Complex
) -> None:
    for row in range(len(live)):
        for col in range(len(live)):
            for k in range(row + 1):
                half[row, col] += whitener[row, k] * matrix[live[k], live[col]]
        for col in range(len(live)):
            for k in range(col + 1):
                out[row, col] += half[row, k] * whitener[col, k].conjugate()
