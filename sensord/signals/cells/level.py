"""The level of the whole band's noise in one row, which clicks, hops and gain steps move.

It is the mean of the free sub-bands that agree with the usual level, found by mean shift. If under
a ninth of them do, the search starts again from their lower quartile.
"""

import numpy as np

from sensord.frames import Floats
from sensord.jit import noalloc_kernel
from sensord.signals.cells.spectrogram import BINS

SUB_BANDS = 16
LEAST_SUPPORT = 1 / 9
LARGEST_STEP = 2.5
"""A flat rise of up to 4 dB is the receiver's."""

_WIDTH = BINS // SUB_BANDS
_AGREEMENT = 1.5
_NOTICED = 1.3
_USUAL_BINS = 16
"""The usual level counts for so many, in case few are free."""
_COHERENT = 0.1
"""The mean square of a signal's coherences."""


@noalloc_kernel
def row_level(
    power: Floats, planes: Floats, free: Floats, usual: float, highest: float, scratch: Floats
) -> float:
    """A rise that is a signal which fills the band leaves the level as ``usual``.

    On one antenna, that is one of more than `LARGEST_STEP` over the ``highest`` of late. On an
    array, it is one that is coherent.
    """
    sums, counts = scratch[0], scratch[1]
    for band in range(SUB_BANDS):
        total = count = np.float32(0)
        values, weights = power[band * _WIDTH :], free[band * _WIDTH :]
        for f in range(_WIDTH):
            total += values[f] * weights[f]
            count += weights[f]
        sums[band], counts[band] = total, count
    level, support = _mean_shift(sums, counts, usual)
    if support < LEAST_SUPPORT * counts.sum():
        level, support = _mean_shift(sums, counts, _lower_quartile(sums, counts))
    if len(planes) == 1 and level > LARGEST_STEP * highest:
        return usual
    if len(planes) > 1 and level > _NOTICED * usual and _is_coherent(power, planes):
        return usual
    share = support / (support + _USUAL_BINS * (1 - support / BINS))
    return usual + share * (level - usual)


@noalloc_kernel
def _mean_shift(sums: Floats, counts: Floats, level: float) -> tuple[float, float]:
    count = 0.0
    for _ in range(3):
        total = count = 0.0
        for band in range(SUB_BANDS):
            expected = level * counts[band]
            if expected / _AGREEMENT**1.3 < sums[band] < expected * _AGREEMENT:
                total, count = total + float(sums[band]), count + float(counts[band])
        level = total / count if count else level
    return level, count


@noalloc_kernel
def _lower_quartile(sums: Floats, counts: Floats) -> float:
    quartile = np.inf
    for band in range(SUB_BANDS):
        under = 0.0
        for other in range(SUB_BANDS):
            under += counts[other] * (sums[other] * counts[band] <= sums[band] * counts[other])
        if counts[band] and 4 * under >= counts.sum():
            quartile = min(quartile, sums[band] / counts[band])
    return quartile


@noalloc_kernel
def _is_coherent(power: Floats, planes: Floats) -> bool:
    """By sub-band, since multipath turns the phases across the band."""
    antennas, squares = len(planes), 0.0
    for low in range(0, BINS, _WIDTH):
        total = power[low : low + _WIDTH].sum()
        for i in range(antennas):
            for j in range(antennas):
                squares += (i != j) * (planes[i, j, low : low + _WIDTH].sum() / total) ** 2
    return 2 * squares > _COHERENT * SUB_BANDS * antennas * (antennas - 1)
