"""The statistics of one window: covariance between antennas, and sub-band powers from time lags.

A window is read once, in tiles that fit the cache. Each tile is split into real and imaginary
float32 rows, so that every load is contiguous, and the tiles' sums are added in float64.

The DC offset is removed in two steps. A rough value, from the window's first samples, is
subtracted as they are read, so that a strong offset costs float32 no precision. What remains of it
is known once the window is summed, and is taken out of the sums.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sensord.frames import BANDS, LAGS, Floats, Samples
from sensord.jit import inline
from sensord.jit.simd import LANES, Vector, load, prefetch, splat, store, total, unzip

Sums = NDArray[np.complex128]
Phasors = tuple[Vector, Vector]
"""The real and the imaginary parts of ``LANES`` complex numbers."""

_TILE = 512
_LINE = 16
"""Floats in a cache line."""
_ROUGH_SHARE = 64
"""The rough offset is the mean of this fraction of the window. Whatever those samples hold,
subtracting it raises the window's energy, and so the rounding error, by this factor at most."""

_LAG = np.arange(1, LAGS + 1)
_TAPER = 1 - _LAG / (LAGS + 1)

LAGS_TO_BANDS = 2 * _TAPER * np.exp(-2j * np.pi * np.outer(np.arange(BANDS), _LAG) / BANDS)
"""Sub-band powers are ``1 + (LAGS_TO_BANDS @ lags).real``: Blackman-Tukey with Bartlett's taper."""
BANDS_TO_LAGS = LAGS_TO_BANDS.conj().T / (2 * BANDS * _TAPER[:, None] ** 2)
BAND_VARIANCE = float(2 * np.sum(_TAPER**2))
"""The variance of a sub-band's power in white noise, times the number of samples."""
_COSINES = np.ascontiguousarray(LAGS_TO_BANDS.real.T, np.float32)
_SINES = np.ascontiguousarray(-LAGS_TO_BANDS.imag.T, np.float32)


class Workspace(NamedTuple):
    tiles: Floats
    """``(antenna, real or imaginary, sample)``, led by the last ``LANES`` of the tile before."""
    rough: Samples
    remainders: Sums
    """Each antenna's DC offset, less its ``rough`` value."""
    energies: NDArray[np.float64]
    products: Sums
    """Only the entries below the diagonal count."""
    lags: Sums
    """``(antenna, lag)``, with a last row for all antennas together."""

    @classmethod
    def allocate(cls, antennas: int) -> "Workspace":
        return cls(
            aligned_zeros(antennas, 2, LANES + _TILE + 2 * LANES),
            np.zeros(antennas, np.complex64),
            np.zeros(antennas, complex),
            np.zeros(antennas),
            np.zeros((antennas, antennas), complex),
            np.zeros((antennas + 1, LAGS), complex),
        )


def aligned_zeros(*shape: int) -> Floats:
    """Start on a cache line, so that vector loads do not straddle two."""
    size = int(np.prod(shape))
    spare = np.zeros(size + _LINE, np.float32)
    skip = -spare.ctypes.data // spare.itemsize % _LINE
    return spare[skip : skip + size].reshape(shape)


@inline
def measure_window(
    samples: Floats,
    start: int,
    window: int,
    dc: Floats,
    work: Workspace,
    matrix: Samples,
    bands: Floats,
) -> None:
    """Fill ``matrix`` and ``bands`` from ``window`` samples of each antenna, from ``start``.

    ``samples`` and ``dc`` hold I and Q in turn. ``dc`` is the tone that the receiver's DC offset
    makes in this channel, which is projected out: ``window`` samples of it, a single 1 if it is
    constant, or nothing if there is none.
    """
    antennas = len(samples)
    work.products.fill(0)
    for antenna in range(antennas):
        row = samples[antenna, 2 * start :]
        work.rough[antenna] = _mean(row, dc, max(window // _ROUGH_SHARE, 1))
        work.remainders[antenna] = work.energies[antenna] = 0
    work.lags.fill(0)
    for first in range(0, window, _TILE):
        size = min(_TILE, window - first)
        for antenna in range(antennas):
            row, tile = samples[antenna, 2 * start :], work.tiles[antenna]
            offset, energy = _split(row, dc, work.rough[antenna], first, size, tile)
            work.remainders[antenna] += offset * (1 / window if dc.size else 0)
            work.energies[antenna] += energy
            reach = size + LAGS if first + size == window else size
            _add_lags(tile, reach, work.lags[antenna], row[2 * (first + size) :])
        for upper in range(antennas % 2, antennas, 2):
            for col in range(upper + 1):
                _add_products(work.tiles, upper, col, size, work.products)
    _fill_matrix(work, window, matrix)
    for antenna in range(antennas if dc.size else 0):
        row = samples[antenna, 2 * start : 2 * (start + window)]
        _centre_lags(row, dc, work.rough[antenna], work.remainders[antenna], work.lags[antenna])
    _fill_bands(work, bands)


@inline
def _mean(row: Floats, dc: Floats, count: int) -> complex:
    """How much of the tone ``dc`` the first ``count`` samples hold."""
    if not dc.size:
        return 0j
    sums, whole = (splat(0), splat(0)), count // LANES * LANES
    for n in range(0, whole, LANES):
        tone = _load_iq(dc, n) if dc.size > 2 else (splat(1), splat(0))
        sums = _correlate(sums, _load_iq(row, n), tone)
    result = _sum(sums)
    for n in range(whole, count):
        result += _sample(row, n) * _tone(dc, n).conjugate()
    return result * (1 / count)


@inline
def _split(
    row: Floats, dc: Floats, rough: complex, first: int, size: int, tile: Floats
) -> tuple[complex, float]:
    """Copy samples to the tile less the rough offset, and pad them with zeros.

    Returns their correlation with the tone, and their energy.
    """
    for part in range(2):
        store(tile[part], 0, load(tile[part], _TILE) if first else splat(0))
    real, imag, whole = tile[0, LANES:], tile[1, LANES:], size // LANES * LANES
    p, q = splat(rough.real), splat(rough.imag)
    sums = aa, bb = splat(0), splat(0)
    for n in range(0, whole, LANES):
        a, b = _load_iq(row, first + n)
        if dc.size > 2:
            c, d = _load_iq(dc, first + n)
            a, b = a - p * c + q * d, b - p * d - q * c
            sums = _correlate(sums, (a, b), (c, d))
        else:
            a, b = a - p, b - q
            sums = sums[0] + a, sums[1] + b
        aa, bb = aa + a * a, bb + b * b
        store(real, n, a)
        store(imag, n, b)
    offset, energy = _sum(sums), float(total(aa + bb))
    for n in (whole, whole + LANES):
        store(real, n, splat(0))
        store(imag, n, splat(0))
    for n in range(whole, size):
        value = _sample(row, first + n) - rough * _tone(dc, first + n)
        real[n], imag[n] = value.real, value.imag
        offset += value * _tone(dc, first + n).conjugate()
        energy += value.real**2 + value.imag**2
    return offset, energy


@inline
def _add_lags(tile: Floats, size: int, out: Sums, upcoming: Floats) -> None:
    """Delays of 0, 1, 4, 5 and 7 differ by every lag, which saves three unaligned loads of eight.

    A delayed pair ends early, so the window's last tile must run on into its padding. This loop is
    bound by arithmetic, which leaves the memory free to fetch the ``upcoming`` samples.
    """
    s1 = s2 = s3 = s4 = s5 = s6 = s7 = splat(0), splat(0)
    for n in range(0, size, LANES):
        for line in range(0, 2 * LANES, _LINE):
            prefetch(upcoming, 2 * n + line)
        at = LANES + n
        x0, x1, x4 = _load(tile, at), _load(tile, at - 1), _load(tile, at - 4)
        x5, x7 = _load(tile, at - 5), _load(tile, at - 7)
        s1, s2, s3 = _correlate(s1, x0, x1), _correlate(s2, x5, x7), _correlate(s3, x1, x4)
        s4, s5, s6 = _correlate(s4, x0, x4), _correlate(s5, x0, x5), _correlate(s6, x1, x7)
        s7 = _correlate(s7, x0, x7)
    sums = _sum(s1), _sum(s2), _sum(s3), _sum(s4), _sum(s5), _sum(s6), _sum(s7)
    for lag in range(LAGS):
        out[lag] += sums[lag]


@inline
def _add_products(tiles: Floats, row: int, col: int, size: int, out: Sums) -> None:
    """Add to two entries of a column, by eight sums of which none waits for another."""
    upper, lower, other = tiles[row], tiles[row + 1], tiles[col]
    ae = bf = be = af = ce = df = de = cf = splat(0)
    for n in range(LANES, LANES + size, LANES):
        (a, b), (c, d), (e, f) = _load(upper, n), _load(lower, n), _load(other, n)
        ae, bf, be, af = ae + a * e, bf + b * f, be + b * e, af + a * f
        ce, df, de, cf = ce + c * e, df + d * f, de + d * e, cf + c * f
    out[row, col] += _sum((ae + bf, be - af))
    out[row + 1, col] += _sum((ce + df, de - cf))


@inline
def _fill_matrix(work: Workspace, window: int, matrix: Samples) -> None:
    for row in range(len(matrix)):
        remainder = work.remainders[row]
        work.energies[row] -= window * _power(remainder)
        if work.energies[row] < 1e-10 * window * _power(work.rough[row] + remainder):
            work.energies[row] = 0  # a constant leaves only rounding error
        matrix[row, row] = work.energies[row] * (1 / window)
        for col in range(row):
            product = work.products[row, col] * (1 / window)
            matrix[row, col] = product - remainder * work.remainders[col].conjugate()
            matrix[col, row] = matrix[row, col].conjugate()


@inline
def _centre_lags(row: Floats, dc: Floats, rough: complex, remainder: complex, lags: Sums) -> None:
    """Take the offset's remainder r out of the sums over N samples.

    It adds ``tone[k] ((N - k) |r|² - conj(r) head - r conj(tail))`` to lag k, where head and tail
    sum the first and the last k samples of the centred window, mixed down by the tone.
    """
    count, offset = row.size // 2, rough + remainder
    head = tail = 0j
    for k in range(1, LAGS + 1):
        head += _sample(row, k - 1) * _tone(dc, k - 1).conjugate() - offset
        tail += _sample(row, count - k) * _tone(dc, count - k).conjugate() - offset
        edges = remainder.conjugate() * head + remainder * tail.conjugate()
        lags[k - 1] -= _tone(dc, k) * ((count - k) * _power(remainder) - edges)


@inline
def _fill_bands(work: Workspace, bands: Floats) -> None:
    """Every live antenna's autocorrelation counts equally, whatever its gain."""
    pooled, live = work.lags[-1], 0
    for antenna, energy in enumerate(work.energies):
        if 0 < energy < np.inf:
            live += 1
            for lag in range(LAGS):
                pooled[lag] += work.lags[antenna, lag] * (1 / energy)
    for first in range(0, BANDS, LANES):
        ripple = splat(0)
        for lag in range(LAGS):
            ripple += splat(pooled[lag].real) * load(_COSINES[lag], first)
            ripple += splat(pooled[lag].imag) * load(_SINES[lag], first)
        store(bands, first, splat(1) + ripple * splat(1 / max(live, 1)))


@inline
def _sample(row: Floats, n: int) -> complex:
    return complex(row[2 * n], row[2 * n + 1])


@inline
def _tone(dc: Floats, n: int) -> complex:
    return _sample(dc, n) if dc.size > 2 else 1 + 0j


@inline
def _power(value: complex) -> float:
    return value.real**2 + value.imag**2


@inline
def _load_iq(row: Floats, n: int) -> Phasors:
    real, imag = unzip(load(row, 2 * n), load(row, 2 * n + LANES))
    return real, imag


@inline
def _load(tile: Floats, n: int) -> Phasors:
    return load(tile[0], n), load(tile[1], n)


@inline
def _correlate(sums: Phasors, x: Phasors, y: Phasors) -> Phasors:
    """``sums + x conj(y)``."""
    return sums[0] + x[0] * y[0] + x[1] * y[1], sums[1] + x[1] * y[0] - x[0] * y[1]


@inline
def _sum(sums: Phasors) -> complex:
    return complex(total(sums[0]), total(sums[1]))
