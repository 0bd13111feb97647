"""The noise from the lowest places in frequency: the lower envelope of a spectrum in decibels.

Noise may have any smooth shape. Its humps reach 10 dB, are a quarter of the band wide or more, and
have no steep side. Its passband holds DC and is a third of the band wide or more; it is centred, or
stands far over its stopband. So ever wider morphological openings cut the peaks off the spectrum,
and the passband does last. A peak that no hump could make is a signal, and stays cut off.
"""

from collections.abc import Callable

import numpy as np
from scipy import ndimage

from sensord.dsp.spectrum import LOBE_BINS
from sensord.frames import Mask, Reals
from sensord.noise.lines import SPUR_OF_BAND
from sensord.noise.minima import SMOOTH_BINS

STOPBAND_DB = 15.0
"""So far under a passband lie its filter's side lobes. No hump is as high."""

# Widths are shares of the band.
_OPENINGS = 1 / 128, 1 / 32, 1 / 16, 1 / 8, 1 / 4
"""Up to the narrowest hump."""
_SIDE = 1 / 64
"""Slopes are measured over so much, which the smoothing leaves sharp."""
_PASSBAND = 0.3
"""A third of the band, less its edges."""
_ASYMMETRY = 0.1
"""Of a passband that still counts as centred."""
_DC_NOTCH = 1 / 32
"""A receiver may block so much about DC, and its floor does not show there."""
_VALLEY = 1 / 12
"""The widest shallow notch in the public recordings."""
_TROUGH_DB = 0.7
"""An opening of smoothed noise lies two of its standard deviations under its mean."""
_STANDING_DB = 1.4
"""A lower peak may be chance, or the ripple of a receiver's filters."""
_STEP_DB = 2.6
"""The most that the narrowest, highest hump rises within `_SIDE`, with the noise's scatter."""
_CURVATURE_DB = 1000.0
"""Height over the square of the width at half that height. That hump's cap has 790."""
_SHOULDERS = 0.78
"""The width at 3/4 of the height over that at 1/4. A hump has 0.5, and two side by side 0.7."""


def lower_envelope(spectrum: Reals, share_in: Callable[[Mask], float]) -> tuple[Reals, Reals, Mask]:
    """Return the floor, each bin's distance from where that shows, and the bins of a hump at DC.

    ``share_in`` is asked about the bins of each other hump, in case a signal has some of its power.
    """
    bins = len(spectrum)
    level = 10 * np.log10(ndimage.median_filter(spectrum, SMOOTH_BINS, mode="wrap"))
    notch = level[round(bins * (1 - _DC_NOTCH) / 2) : round(bins * (1 + _DC_NOTCH) / 2) + 1]
    notch.clip(min=min(notch[0], notch[-1]), out=notch)
    rest, (signal, hump) = level.copy(), np.zeros((2, bins), bool)
    # A sampled band is a circle, so each edge shows a little of the other.
    side = round(_SIDE * bins) | 1
    rest[:side], rest[-side:] = rest[:side].clip(max=rest[side]), rest[-side:].clip(max=rest[~side])
    passband = _passband(level)
    for width in *_OPENINGS, 1:
        shape, size = rest, round(width * bins) | 1
        if width >= _OPENINGS[-1]:  # one shallow valley does not make signals of all beside it
            shape = np.minimum(ndimage.grey_closing(rest, round(_VALLEY * bins)), rest + _STEP_DB)
            passband = _passband(shape)
        base = np.maximum(ndimage.grey_opening(shape, size), passband) if width < 1 else passband
        base = base + _TROUGH_DB / (1 + (shape is not rest))
        cut = ndimage.uniform_filter1d(shape - base, round(min(width / 4, _SIDE) * bins) | 1)
        near_signal = ndimage.maximum_filter1d(signal, side)
        for (run,) in ndimage.find_objects(ndimage.label(cut > _TROUGH_DB)[0]):
            if cut[run].max() < _STANDING_DB or rest[run].max() < passband.max() - STOPBAND_DB:
                continue
            own, kind = np.zeros(bins, bool), _classify(cut, run, base)
            own[run] = True
            if kind == "dc":
                hump |= own
                spike = own & (width < _VALLEY)  # it would make a broader hump under it look steep
                rest[spike] = np.minimum(rest, base)[spike]
            elif kind == "signal" or (width == 1 and share_in(own & ~near_signal)):
                # It may stand on the cap of a hump, which is low.
                top, high = own & (cut >= cut[run].max() / 3), own & (cut >= _STANDING_DB)
                peak = ndimage.binary_propagation(top, mask=top | high)
                peak = own & ndimage.maximum_filter1d(peak, side)
                signal[peak], rest[peak] = True, np.minimum(rest, base)[peak]

    seen = ~ndimage.binary_dilation(signal, iterations=SMOOTH_BINS // 2 + bins // 256)
    seen[level.argmin()] |= not seen.any()
    sums, counts = (
        ndimage.uniform_filter1d(each, side) for each in ((level - passband) * seen, 1.0 * seen)
    )
    beneath = passband + np.interp(np.arange(bins), np.flatnonzero(seen), sums[seen] / counts[seen])
    # Between signals the floor is only glimpsed, and what lies between two glimpses is no higher.
    highest = ndimage.uniform_filter1d(rest, side) + _TROUGH_DB / 2
    floor = 10 ** (np.where(seen, level, np.minimum(beneath, highest)) / 10)
    near_dc = slice(bins // 2 - 2 * LOBE_BINS, bins // 2 + 2 * LOBE_BINS + 1)
    spike = (seen * (spectrum - floor).clip(0))[near_dc]  # which the median has passed over
    floor[near_dc] += spike * (spike.sum() < SPUR_OF_BAND * floor.sum())
    return floor, ndimage.distance_transform_edt(~seen) / bins, hump & seen


def _passband(level: Reals) -> Reals:
    """It is built up from the bottom, while the run about DC that reaches a level stays wide."""
    middle = len(level) // 2
    sides = np.minimum.accumulate([level[middle - 1 :: -1], level[middle:]], axis=1)
    levels = np.arange(sides.min(), sides.max() + 1, 0.25)
    reach = np.array([np.searchsorted(-side, -levels, "right") for side in sides]) / len(level)
    top = max(int((reach.sum(axis=0) < _PASSBAND).argmax()) - 1, 0)
    lopsided = np.ptp(reach[:, : top + 1], axis=0) > _ASYMMETRY
    foot = levels[np.flatnonzero(~lopsided).max(initial=0)]
    # What stands off centre on a passband that has its own stopband is a signal, however high.
    shelf = np.mean(abs(sides - foot) < _STEP_DB) > _ASYMMETRY
    depth = shelf * (foot - np.quantile(sides, _ASYMMETRY / 2))
    ceiling = levels[top] if depth < STOPBAND_DB < levels[top] - foot else foot
    return np.asarray(np.r_[sides[0, ::-1], sides[1]].clip(max=ceiling))


def _classify(cut: Reals, run: slice, base: Reals) -> str:
    """``"signal"``, ``"hump"`` or ``"dc"``, from each side that rises out of the floor."""
    bins, peak, side = len(cut), cut[run], max(round(_SIDE * len(cut)), 1)
    feet, waists, tops = (np.flatnonzero(peak >= n / 4 * peak.max())[[0, -1]] for n in (1, 2, 3))
    ends = base[[run.start, run.stop - 1]]
    beyond = base[np.clip([run.start - 2 * side, run.stop + 2 * side], 0, bins - 1)]
    # A side that ends with the band or the passband is cut off, and says nothing.
    whole = (beyond > ends - _STEP_DB) & [run.start > 0, run.stop < bins]
    foot, waist, top = (abs(edges - tops.mean()) + 0.5 for edges in (feet, waists, tops))
    shoulders = (top > _SHOULDERS * foot) & (foot - top < peak.max() * side / _STANDING_DB)
    shoulders &= peak.max() > _STEP_DB
    centred = abs(run.start + waists.mean() - bins / 2) <= waist.sum() / 8 + SMOOTH_BINS / 2
    if centred and whole.all() and not shoulders.any():
        return "dc"
    rises = (cut[side:] - cut[:-side])[max(run.start - side, 0) : run.stop]
    steep = np.array([rises.max(), -rises.min()]) > _STEP_DB
    sharp = peak.max() > _CURVATURE_DB * (2 * waist / bins) ** 2
    tall = peak.max() > STOPBAND_DB
    return "signal" if tall or (whole & (shoulders | steep | sharp)).any() else "hump"
