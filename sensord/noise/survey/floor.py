"""The noise floor from the lowest places in frequency.

Narrow signals are taken off by a morphological opening of the spectrum in decibels. A wide one has
to be told from the receiver's passband, which is centred, however sharp its edges. So the passband
is built up level by level from the bottom, while the run of bins about DC that reach the level
stays wide and symmetric. What stands on it with a steep side is a signal.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from sensord.noise.survey.spectrum import DC_BINS, Reals

Mask = NDArray[np.bool_]

# Widths are shares of the band.
_SMOOTH_BINS = 9
_NARROW = 1 / 8
_NARROWEST_PASSBAND = 1 / 3
_ASYMMETRY = 0.1
_SIDE = 1 / 16
_SKIRT = 1 / 128
_DC_NOTCH = 1 / 32
"""A receiver may block so much, and then its floor does not show there."""

_SCATTER_DB = 1.0
"""From the troughs of smoothed noise to the most of its crests."""
_RIPPLE_DB = 3.0
"""A passband may step by so much. It may slope by `_SLOPE_DB`."""
_SLOPE_DB = 8.0
_STOP_BAND_DB = 15.0
"""Further under the passband lie its filter's side lobes, and no signal."""
_POINTED = 0.83
"""A hump narrows by this factor at least, with each quarter of its height in decibels."""


def spectral_floor(spectrum: Reals) -> tuple[Reals, Mask]:
    """Return the floor under a spectrum, and the bins of a hump at DC.

    The floor follows that hump, as a receiver makes one.
    """
    bins = len(spectrum)
    tiny = spectrum.max() * 1e-14 + 1e-300
    smooth = ndimage.median_filter(spectrum, _SMOOTH_BINS)
    level = 10 * np.log10(np.maximum(smooth, tiny))
    notch = level[round(bins * (1 - _DC_NOTCH) / 2) : round(bins * (1 + _DC_NOTCH) / 2) + 1]
    notch.clip(min=min(notch[0], notch[-1]), out=notch)
    # Both sides, outwards from DC, each as high as it has stayed all the way.
    sides = np.minimum.accumulate([level[bins // 2 - 1 :: -1], level[bins // 2 :]], axis=1)
    top = _passband_top(sides)
    falling = np.r_[sides[0, ::-1], sides[1]]
    passband = np.minimum(falling, top)

    opened = ndimage.grey_opening(level, round(_NARROW * bins) | 1)
    wide = _wide_signals(opened - passband, level - opened)
    lowest = np.where(wide, passband, opened)
    hump = _hump(sides - (top if wide[bins // 2] else opened[bins // 2]))
    lowest = np.where(hump, falling, lowest)
    noise = ~_signals(level, opened, lowest) | (level < top - _STOP_BAND_DB)
    beside = ndimage.minimum_filter1d(noise, _SMOOTH_BINS)
    known = np.flatnonzero(beside if beside.any() else level == level.min())
    floor = np.interp(np.arange(bins), known, level[known])
    # Between signals the floor is only glimpsed, and what lies between two glimpses is no higher.
    floor = 10 ** (np.where(beside, floor, np.minimum(floor, lowest + _SCATTER_DB)) / 10)
    near_dc = slice(bins // 2 - 2 * DC_BINS, bins // 2 + 2 * DC_BINS + 1)
    floor[near_dc] = np.where(wide, floor, np.maximum(floor, spectrum))[near_dc]
    return floor, hump


def _passband_top(sides: Reals) -> float:
    levels = np.arange(sides.min(), sides.max() + _RIPPLE_DB, 0.25)

    def reach(at: Reals) -> Reals:
        return np.array([np.searchsorted(-side, -at, "right") for side in sides]) / sides.size

    def lopsided(at: Reals) -> Mask:
        return np.asarray(np.ptp(reach(at), axis=0) > _ASYMMETRY)

    narrow = reach(levels).sum(axis=0) < _NARROWEST_PASSBAND
    ends = narrow | (lopsided(levels) & lopsided(levels + _RIPPLE_DB))
    return float(levels[ends.argmax()])


def _signals(level: Reals, opened: Reals, lowest: Reals) -> Mask:
    """The bins of signals, with their skirts. A valley between them may lie a ripple higher."""
    skirt, height = math.ceil(_SKIRT * len(level)), level - np.maximum(lowest, opened)
    wide = ndimage.grey_opening(level, skirt) > lowest + _RIPPLE_DB
    cores = wide | (height > 2 * _SCATTER_DB)
    # A signal about as wide as the opening keeps its foot in it, and a wider opening shows that.
    raised = level - ndimage.grey_opening(level, round(2 * _NARROW * len(level)) | 1)
    skirts = ndimage.binary_dilation(cores, iterations=4 * skirt, mask=raised > _SCATTER_DB)
    return np.asarray(skirts)


def _wide_signals(height: Reals, cut: Reals) -> Mask:
    """The runs of bins whose ``height`` over the passband is no part of it.

    They are too high, or rise too fast, or are the foot of what the opening ``cut`` off.
    """
    side = round(_SIDE * len(height)) | 1
    rise = ndimage.morphological_gradient(height.clip(0), side)
    runs, _ = ndimage.label(height > _SCATTER_DB)
    foot = 2 * np.bincount(runs, cut > _SCATTER_DB) > np.bincount(runs)
    return np.isin(
        runs, runs[(runs > 0) & ((rise > _RIPPLE_DB) | (height > _SLOPE_DB) | foot[runs])]
    )


def _hump(sides: Reals) -> Mask:
    """The bins of what stands at DC, if it is centred and pointed. A transmission has shoulders."""
    top, waist, foot = (np.sum(sides > n / 4 * sides.max(), axis=1) for n in (3, 2, 1))
    centred = np.ptp(foot) <= foot.sum() / 4 + _SMOOTH_BINS
    pointed = top.sum() < _POINTED * waist.sum() < _POINTED**2 * foot.sum()
    return np.asarray((np.r_[sides[0, ::-1], sides[1]] > 0) & centred & pointed)
