"""A covariance matrix in each bin, kept as real planes so that loops over the bins vectorise.

Plane ``[i, j]`` holds the real part of element (i, j) on and under the diagonal, and the imaginary
part of element (j, i) over it. A lower triangular matrix is kept in the same way.
"""

import numpy as np
from numpy.typing import NDArray

from sensord.dsp.spectrum import BINS
from sensord.frames import Floats, Samples
from sensord.jit import inline, noalloc_kernel

Matrix = NDArray[np.complex128]

_HALF = np.float32(0.5)


def pack(matrix: Matrix) -> Floats:
    return np.asarray(np.tril(matrix.real) + np.tril(matrix.imag, -1).T, np.float32)


def unpack(planes: Floats) -> Matrix:
    """The Hermitian matrix."""
    order = np.arange(len(planes))
    side = np.sign(order[:, np.newaxis] - order)
    real, imag = np.where(side < 0, planes.T, planes), np.where(side < 0, planes, planes.T)
    return np.asarray(real + 1j * side * imag, complex)


def beam_weights(direction: Matrix) -> Floats:
    """The weight of each plane in vᴴ R v, for a unit vector v."""
    return pack(np.outer(direction, direction.conj()) * (2 - np.eye(len(direction))))


@noalloc_kernel
def whitened_row(
    spectra: Samples, row: int, whitener: Floats, scratch: Floats, planes: Floats, heard: Floats
) -> float:
    """The mean of y yᴴ with y = W x over a row's two transforms, and the mean of |x|².

    Return the mean of the second over the bins.
    """
    antennas = len(spectra)
    heard[:] = 0
    for frame in range(2):
        parts, share = scratch[frame], np.float32(0.5 / antennas)
        for antenna in range(antennas):
            x, real, imag = spectra[antenna, 2 * row + frame], parts[antenna, 0], parts[antenna, 1]
            for f in range(BINS):
                real[f], imag[f] = x[f].real, x[f].imag
                heard[f] += share * (x[f].real * x[f].real + x[f].imag * x[f].imag)
        for i in range(antennas - 1, -1, -1):
            real, imag, gain = parts[i, 0], parts[i, 1], whitener[i, i]
            for f in range(BINS):
                real[f] *= gain[f]
                imag[f] *= gain[f]
            for j in range(i):
                _add_product(whitener[i, j], whitener[j, i], parts[j, 0], parts[j, 1], real, imag)
    for i in range(antennas):
        a, b, c, d = scratch[0, i, 0], scratch[0, i, 1], scratch[1, i, 0], scratch[1, i, 1]
        for j in range(i + 1):
            p, q, r, s = scratch[0, j, 0], scratch[0, j, 1], scratch[1, j, 0], scratch[1, j, 1]
            real, imag = planes[i, j], planes[j, i]
            for f in range(BINS):
                real[f] = _HALF * (a[f] * p[f] + b[f] * q[f] + c[f] * r[f] + d[f] * s[f])
            for f in range(BINS if j < i else 0):
                imag[f] = _HALF * (b[f] * p[f] - a[f] * q[f] + d[f] * r[f] - c[f] * s[f])
    total = np.float32(0)
    for f in range(BINS):
        total += heard[f]
    return float(total) / BINS


@noalloc_kernel
def take_out_noise(
    level: np.float32, noise: Floats, planes: Floats, power: Floats, heard: Floats
) -> None:
    """Leave a whitened row's excess over noise of this level, and that of the power ``heard``."""
    gain, one = np.float32(1 / level), np.float32(1)
    for f in range(BINS):
        power[f] = gain * power[f] - one
        heard[f] -= level * noise[f]
    for i in range(len(planes)):
        for j in range(len(planes)):
            plane, expected = planes[i, j], np.float32(i == j)
            for f in range(BINS):
                plane[f] = gain * plane[f] - expected


@noalloc_kernel
def rewhiten(whitener: Floats, change: Floats) -> None:
    """W ← L⁻¹ W, with L Lᴴ = I + change to first order off the diagonal. Overwrites ``change``."""
    for i in range(len(whitener)):
        for f in range(BINS):
            change[i, i, f] = 1 / np.sqrt(max(1 + change[i, i, f], np.float32(1e-3)))
        for j in range(i):
            real, imag, scale = change[i, j], change[j, i], change[j, j]
            for f in range(BINS):
                real[f] *= -scale[f]
                imag[f] *= -scale[f]
                whitener[i, j, f] += real[f] * whitener[j, j, f]
                whitener[j, i, f] += imag[f] * whitener[j, j, f]
            for k in range(j):
                _add_product(
                    real, imag, whitener[j, k], whitener[k, j], whitener[i, k], whitener[k, i]
                )
        for j in range(i + 1):
            for f in range(BINS):
                whitener[i, j, f] *= change[i, i, f]
            for f in range(BINS if j < i else 0):
                whitener[j, i, f] *= change[i, i, f]


@inline
def _add_product(a: Floats, b: Floats, c: Floats, d: Floats, real: Floats, imag: Floats) -> None:
    """Of a + jb and c + jd."""
    for f in range(BINS):
        real[f] += a[f] * c[f] - b[f] * d[f]
        imag[f] += a[f] * d[f] + b[f] * c[f]


@noalloc_kernel
def mean_diagonal(planes: Floats, out: Floats) -> None:
    out[:] = 0
    for antenna in range(len(planes)):
        diagonal, share = planes[antenna, antenna], np.float32(1 / len(planes))
        for f in range(BINS):
            out[f] += share * diagonal[f]
