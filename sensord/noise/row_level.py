"""The level of the whole band's noise in one row, which clicks, hops and gain steps move.

It is the mean of the free sub-bands that agree with the usual level, found by mean shift. If under
a ninth of them do, the search starts again from their lower quartile.
"""

import math

import numpy as np

from sensord.dsp.planes import mean_diagonal, whitened_row
from sensord.dsp.spectrum import BINS
from sensord.frames import Floats, Mask, Samples
from sensord.jit import kernel, noalloc_kernel
from sensord.jit.records import Records, records
from sensord.noise import agc as agcs
from sensord.noise.agc import Agc
from sensord.noise.background.jumps import PATIENCE_S

LEAST_SUPPORT = 1 / 9
"""Of the bins: about two sub-bands, which then agree with each other."""

_SUB_BANDS = 16
"""Each then scatters by an eighth in one row."""
_WIDTH = BINS // _SUB_BANDS
_LARGEST_STEP = 2.5
"""A flat rise of up to 4 dB is the receiver's: a dongle's noise hops by up to 3."""
_AGREEMENT = 1.5
"""Four standard deviations of a sub-band."""
_NOTICED, _COHERENT = 1.3, 0.1
"""A rise of the level, and the mean square of the coherences, that a wave of -4 dB makes."""
_USUAL_BINS = 16
"""The usual level counts for so many, in case few are free."""
_FOLLOW_S = 0.25
"""The usual level's time constant: longer than hops, and shorter than drift."""


class RowLevel:
    """``power`` is what the survey heard over the floor. Levels are relative to that floor."""

    def __init__(self, row_s: float, power: float) -> None:
        self.usual, self._row_s, self._power = 1.0, row_s, power
        self.rewind()

    def rewind(self) -> None:
        """The surveyed samples come again."""
        self._highest, self._since_highest_s, self._agc = self.usual, 0.0, records(Agc)
        agcs.start(self._agc, self._power)

    def whiten(
        self, spectra: Samples, whitener: Floats, noise: Floats, free: Mask, *out: Floats
    ) -> None:
        """Fill a tile's planes, power, power heard and level."""
        given = spectra, whitener, noise, free.astype(np.float32), self._agc, self._row_s
        self._highest = _whiten(*given, self.usual, self._highest, *out)

    def follow(self, levels: Floats, *, upwards: bool) -> float:
        """Move the usual level towards these, and return by what share of the way."""
        level, seconds = float(np.sort(levels)[len(levels) // 2]), len(levels) * self._row_s
        rate = min(seconds / _FOLLOW_S, 0.5)
        self.usual += rate * (level - self.usual) * (upwards or level < self.usual)
        self._since_highest_s += seconds
        if _NOTICED * self.usual > self._highest or self._since_highest_s > PATIENCE_S:
            self._highest, self._since_highest_s = max(self.usual, 1e-12), 0.0
        return rate


@kernel
def _whiten(
    spectra: Samples,
    whitener: Floats,
    noise: Floats,
    free: Floats,
    state: Records,
    row_s: float,
    usual: float,
    highest: float,
    planes: Floats,
    power: Floats,
    heard: Floats,
    levels: Floats,
) -> float:
    """A rise that is a signal which fills the band leaves the level as ``usual``.

    On an array, that is one that is coherent. On one antenna, it is one of more than
    `_LARGEST_STEP` over the ``highest`` of late, which is returned, unless a gain is recovering.
    """
    antennas, agc, mean_noise = len(spectra), state[0], noise.mean()
    scratch = np.empty((2, antennas, 2, BINS), np.float32)
    bands = np.empty((2, _SUB_BANDS), np.float32)
    for row in range(len(levels)):
        whitened_row(spectra, row, whitener, scratch, planes[row], heard[row])
        mean_diagonal(planes[row], power[row])
        level, share = _measure(power[row], free, usual, bands)
        if antennas > 1:
            fills = level > _NOTICED * usual and _is_coherent(power[row], planes[row])
        else:
            found, total = math.log(level), math.log(_sum(heard[row]) / BINS / mean_noise)
            most = agcs.highest_level(agc, math.log(highest), math.log(_LARGEST_STEP), row_s)
            if found < most and total - found < agcs.LOUD / 2:
                highest = max(highest, level)
            fills = level > _LARGEST_STEP * highest
            agcs.note(agc, total if not fills else -math.inf, min(found, math.log(highest)), row_s)
        levels[row] = usual if fills else usual + share * (level - usual)
        _take_out_noise(levels[row], noise, planes[row], power[row], heard[row])
    return highest


@noalloc_kernel
def _sum(values: Floats) -> float:
    total = np.float32(0)
    for f in range(BINS):
        total += values[f]
    return float(total)


@noalloc_kernel
def _take_out_noise(
    level: np.float32, noise: Floats, planes: Floats, power: Floats, heard: Floats
) -> None:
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
def _measure(power: Floats, free: Floats, usual: float, scratch: Floats) -> tuple[float, float]:
    """The level, and how far it is to be believed against the ``usual`` one."""
    sums, counts = scratch[0], scratch[1]
    for band in range(_SUB_BANDS):
        total = count = np.float32(0)
        values, weights = power[band * _WIDTH :], free[band * _WIDTH :]
        for f in range(_WIDTH):
            total += values[f] * weights[f]
            count += weights[f]
        sums[band], counts[band] = total, count
    level, support = _mean_shift(sums, counts, usual)
    if support < LEAST_SUPPORT * counts.sum():
        level, support = _mean_shift(sums, counts, _lower_quartile(sums, counts))
    has_fallen = _LARGEST_STEP * level < usual and support > _WIDTH
    return level, 1.0 if has_fallen else support / (support + _USUAL_BINS * (1 - support / BINS))


@noalloc_kernel
def _mean_shift(sums: Floats, counts: Floats, level: float) -> tuple[float, float]:
    count = 0.0
    for _ in range(3):
        total = count = 0.0
        for band in range(_SUB_BANDS):
            expected = level * counts[band]
            if expected / _AGREEMENT**1.3 < sums[band] < expected * _AGREEMENT:
                total, count = total + float(sums[band]), count + float(counts[band])
        level = total / count if count else level
    return level, count


@noalloc_kernel
def _lower_quartile(sums: Floats, counts: Floats) -> float:
    quartile = np.inf
    for band in range(_SUB_BANDS):
        under = 0.0
        for other in range(_SUB_BANDS):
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
    return 2 * squares > _COHERENT * _SUB_BANDS * antennas * (antennas - 1)
