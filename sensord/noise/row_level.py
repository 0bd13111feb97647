"""The level of the whole band's noise in one row, which clicks, hops and gain steps move.

It is the mean of the free sub-bands that agree with the usual level, found by mean shift. Those
that agree with the lowest take their place if they are more, or if the first are very few.
"""

import math

import numpy as np

from sensord.dsp.planes import mean_diagonal, take_out_noise, whitened_row
from sensord.dsp.spectrogram import ROW_SAMPLES, Tile
from sensord.dsp.spectrum import BINS
from sensord.frames import Floats, Mask, Reals, Samples
from sensord.jit import kernel, noalloc_kernel
from sensord.jit.records import Records, records
from sensord.noise import agc as agcs
from sensord.noise.background.jumps import PATIENCE_S
from sensord.noise.minima import SUB_BANDS

LEAST_SUPPORT = 1 / 9
"""Of the bins: about two sub-bands, which then agree with each other."""

_WIDTH = BINS // SUB_BANDS
_LARGEST_STEP = 2.5
"""A flat rise of up to 4 dB is the receiver's: a dongle's noise hops by up to 3."""
_AGREEMENT = 1.5
"""Four standard deviations of a sub-band, which scatters by an eighth in one row."""
_NOTICED, _COHERENT = 1.3, 0.1
"""A rise of the level, and the mean square of the coherences, that a wave of -4 dB makes."""
_USUAL_BINS = 16
"""The usual level counts for so many, in case few are free: hops take a row a quarter from it."""
_LOWEST = 1e-15
"""150 dB under the survey's floor, past the range of any converter: a row of constant samples."""
_FOLLOW_S = 0.25
"""The usual level's time constant: longer than hops, and shorter than drift."""


class RowLevel:
    """``power`` is what the survey heard over the floor. Levels are relative to that floor."""

    def __init__(self, sample_rate_hz: float, power: float) -> None:
        self.usual, self._row_s, self._power = 1.0, ROW_SAMPLES / sample_rate_hz, power
        self.rewind()

    def rewind(self) -> None:
        """The surveyed samples come again."""
        self._highest, self._since_highest_s, self._agc = self.usual, 0.0, records(agcs.Agc)
        agcs.start(self._agc, self._power)

    def whiten(self, spectra: Samples, whitener: Floats, noise: Floats, tile: Tile) -> None:
        """Fill a tile's planes, power, power heard and level, by its reference bins."""
        state = self._agc, self._row_s, self.usual, self._highest
        self._highest = _whiten(spectra, whitener, noise, tile, state)

    def follow(self, levels: Floats, *, upwards: bool) -> float:
        """Move the usual level towards these, and return by what share of the way."""
        level, seconds = float(np.sort(levels)[len(levels) // 2]), len(levels) * self._row_s
        rate = min(seconds / _FOLLOW_S, 0.5)
        self.usual += rate * (level - self.usual) * (upwards or level < self.usual)
        self._since_highest_s += seconds
        if _NOTICED * self.usual > self._highest or self._since_highest_s > PATIENCE_S:
            self._highest, self._since_highest_s = self.usual, 0.0
        return rate


_State = tuple[Records, float, float, float]


@kernel
def _whiten(spectra: Samples, whitener: Floats, noise: Floats, tile: Tile, state: _State) -> float:
    """A rise that is a signal which fills the band leaves the level as usual.

    On an array, that is one that is coherent. On one antenna, it is one of more than
    `_LARGEST_STEP` over the highest of late, which is returned, unless a gain is recovering.
    """
    agc, (row_s, usual, highest), mean_noise = state[0][0], state[1:], noise.mean()
    scratch, bands = np.empty((2, len(spectra), 2, BINS), np.float32), np.empty((SUB_BANDS, 2))
    for row in range(len(tile.level)):
        planes, power, heard = tile.planes[row], tile.power[row], tile.heard[row]
        total = whitened_row(spectra, row, whitener, scratch, planes, heard) / mean_noise
        mean_diagonal(planes, power)
        level, share = _measure(power, tile.reference, usual, bands)
        if len(spectra) > 1:
            fills = level > _NOTICED * usual and _is_coherent(power, planes)
        else:
            found, total = math.log(level), math.log(total)
            most = agcs.highest_level(agc, math.log(highest), math.log(_LARGEST_STEP), row_s)
            if found < most and total - found < agcs.LOUD / 2:
                highest = max(highest, level)
            fills = level > _LARGEST_STEP * highest
            agcs.note(agc, total if not fills else -math.inf, min(found, math.log(highest)), row_s)
        tile.level[row] = max(usual if fills else usual + share * (level - usual), _LOWEST)
        take_out_noise(tile.level[row], noise, planes, power, heard)
    return highest


@noalloc_kernel
def _measure(power: Floats, free: Mask, usual: float, bands: Reals) -> tuple[float, float]:
    """The level, and how far it is to be believed against the ``usual`` one."""
    lowest = math.inf
    for band in range(SUB_BANDS):
        total = count = np.float32(0)
        values, weights = power[band * _WIDTH :], free[band * _WIDTH :]
        for f in range(_WIDTH):
            total, count = (
                total + values[f] * np.float32(weights[f]),
                count + np.float32(weights[f]),
            )
        bands[band, 0], bands[band, 1] = total, count
        if count:
            lowest = min(lowest, float(total / count) * math.exp(3 / math.sqrt(count)))
    (level, support), bins = _mean_shift(bands, usual), bands[:, 1].sum()
    other, more = _mean_shift(bands, lowest) if 2 * support < bins else (level, support)
    if support < LEAST_SUPPORT * bins or (more > support and other < level):
        level, support = other, more
    has_fallen = _LARGEST_STEP * level < usual and support > _WIDTH
    return level, 1.0 if has_fallen else support / (support + _USUAL_BINS * (1 - support / BINS))


@noalloc_kernel
def _mean_shift(bands: Reals, level: float) -> tuple[float, float]:
    """Each of the ``bands`` is a sum and a count. Return the level, and the bins that agree."""
    total = count = 0.0
    for _ in range(3):
        total = count = 0.0
        for band in range(SUB_BANDS):
            if _AGREEMENT**-1.3 < bands[band, 0] / (level * bands[band, 1]) < _AGREEMENT:
                total, count = total + bands[band, 0], count + bands[band, 1]
        level = total / count if count else level
    return level, count


@noalloc_kernel
def _is_coherent(power: Floats, planes: Floats) -> bool:
    """By sub-band, since multipath turns the phases across the band."""
    antennas, squares = len(planes), 0.0
    for low in range(0, BINS, _WIDTH):
        total = power[low : low + _WIDTH].sum()
        for i, j in np.ndindex(antennas, antennas):
            squares += (i != j) * (planes[i, j, low : low + _WIDTH].sum() / total) ** 2
    return 2 * squares > _COHERENT * SUB_BANDS * antennas * (antennas - 1)
