"""The noise from the lowest places in time. A signal only adds power, so each bounds it from above.

Noise of power N, averaged over k independent samples, is N Gamma(k) / k. Long pauses show in the
spectra of a few parts of the samples. Short ones must recur, and show in cells of some hundred
samples: the quantile p of those, over the same quantile of Gamma(k) / k, finds them (minimum
statistics, after Martin). N is then the mean spectrum of the cells that lie in them.
"""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.special import gammainc, gammaincinv

from sensord.dsp.spectrum import independent_samples, periodograms, resample
from sensord.frames import Floats, Mask, Reals, Samples

SEGMENTS = 48
"""At least so many transforms lie end to end in the samples, so that a bin scatters by 15%."""
SMOOTH_BINS = 9
"""A median of so many scatters by 0.4 dB, and passes over a line."""
SUB_BANDS = 16
"""As many as a lightly loaded cell needs, whose neighbours pause at other times."""
Span = tuple[float, float]
"""From one share of the band to another."""

_PARTS = 8
"""Of the samples. A burst in up to three of them does not reach their median."""
_LOUDER = 2.1
"""Six standard deviations of a part's smoothed spectrum: it holds a burst that the least lacks."""
_GAP_BINS = 64
"""The shortest pause between Wi-Fi packets, in samples."""
_CELLS = (8, SUB_BANDS, 0.02, 0.45), (1, 1, 0.005, 0.25)
"""Frames, sub-bands, p, and the depth of a gap. 290 samples fit between LTE's pilots, and 64
between Wi-Fi packets. Pilots of 1 dB stand 7 dB over their gaps, whereas a dongle's noise spans up
to 2.5 dB in the first of those lengths, and up to 5 dB in the second."""
_SHALLOW = 0.8
"""1 dB under the steadiest sub-bands: six times the scatter of that quantile in steady noise."""
_PEAKS = 0.9
"""The quantile that gaps are measured from: a TDD cell's pilots are on a seventh of the time."""
_IN_GAP = 1.5
"""Over N: 96% of the cells of noise are under this."""
_TOGETHER, _FADE_BANDS = 0.5, 5
"""The correlation of one signal's gaps, and the most sub-bands from side to side of a fade."""
_LOWERED, _DIPS = 0.85, 0.7
"""A gap must go so much deeper than the whole band does in it: a dongle's dips by 1.5 dB."""


def steady_spectra(samples: Samples, bins: int | None = None) -> tuple[Reals, Reals, Reals]:
    """What is there most of the time, what is when each bin is quietest for long, and the least.

    A flat dip is the noise's own, and does not count as quiet.
    """
    bins = bins or 1 << int(np.log2(len(samples) / SEGMENTS))
    powers = [periodograms(part - part.mean(), bins) for part in np.array_split(samples, _PARTS)]
    parts = np.array([power.mean(axis=0, dtype=float) for power in powers])
    parts += np.median(parts.mean(axis=1)) * 1e-14 + 1e-300
    ranked, median_bias = np.sort(parts, axis=0), 1 - 1 / (3 * len(powers[0]))
    usual = ranked[_PARTS // 2 - 1 : _PARTS // 2 + 1].mean(axis=0) / median_bias
    ratios = (parts / usual).reshape(_PARTS, min(SUB_BANDS, bins), -1).mean(axis=2)
    levels = np.sort(ratios)[:, -2].clip(max=1)
    if min(levels[0], levels[-1]) ** 2 > levels.min():  # the whole band dips, and comes back
        parts /= levels[:, np.newaxis]
    smooth = ndimage.uniform_filter1d(np.log(parts), SMOOTH_BINS)
    kept = smooth < smooth.min(axis=0) + np.log(_LOUDER)
    # A part that is loud in many bins is a little louder in the rest, or lower if it clips.
    calm, totals = kept.mean(axis=1) > 1 - 1 / _PARTS, parts.mean(axis=1)
    weights = kept.all(axis=0) * usual.clip(max=np.quantile(usual, 0.75))
    if 1 < calm.sum() < _PARTS and totals[calm].min() == totals.min():
        kept &= calm[:, np.newaxis] | ~kept[calm].any(axis=0)
    elif np.mean(weights > 0) > 1 / _PARTS:  # the parts' own levels must not shape N
        parts /= np.average(parts / usual, axis=1, weights=weights)[:, np.newaxis]
    quiet = np.where(2 * kept.sum(axis=0) > _PARTS + 2, usual, parts.mean(axis=0, where=kept))
    return usual, quiet, ranked[0]


def lower_to_gaps(quiet: Reals, samples: Samples) -> tuple[Reals, list[Span]]:
    """Return this spectrum cut down to what recurring gaps allow, and the bands that share some."""
    power, lowest = periodograms(samples, _GAP_BINS), quiet
    expected, spans = resample(quiet, _GAP_BINS), []
    for cell in _CELLS:
        if found := _in_gaps(power, expected, *cell):
            floor, gapped, inside = found
            # So few bins blur the edge of a passband, which must not pull the floor down.
            floor = np.log(ndimage.maximum_filter1d(floor, 3))
            falls = floor - np.log(expected)
            deep = falls < np.log(_LOWERED) + np.quantile(falls, 7 / 8).clip(np.log(_DIPS), 0)
            seeds = np.isin(np.arange(_GAP_BINS) * inside.shape[1] // _GAP_BINS, gapped)
            spans += _pausing_together(gapped, inside, deep | seeds)
            deep = ndimage.binary_propagation(deep & seeds, mask=deep)
            fine = np.exp(resample(floor, len(quiet)))
            # What is far under its sub-band is a stopband, or lies between two signals.
            under = _LOUDER * ndimage.median_filter(lowest, SMOOTH_BINS) < fine
            lowest = np.where((resample(deep * 1.0, len(quiet)) > 0.5) & ~under, fine, lowest)
            expected = np.where(deep, np.exp(floor), expected)
    return lowest, spans


def _pausing_together(gapped: NDArray[np.intp], inside: Mask, deep: Mask) -> list[Span]:
    """Runs of sub-bands whose gaps coincide, out to the last bins that are ``deep`` in those."""
    runs = [[gapped[0]]]
    for low, high in pairwise(gapped):
        a, b = inside[:, low], inside[:, high]
        alike = np.mean(a & b) - a.mean() * b.mean() > _TOGETHER * a.std() * b.std()
        if high - low <= _FADE_BANDS and alike:
            runs[-1].append(high)
        else:
            runs.append([high])
    places = (np.flatnonzero(deep) + 0.5) * SUB_BANDS / _GAP_BINS - 0.5
    nearest = gapped[abs(places[:, np.newaxis] - gapped).argmin(axis=1)]
    owned = (places[np.isin(nearest, run) & (abs(places - nearest) < _FADE_BANDS)] for run in runs)
    wide = (own for own in owned if len(own) > _GAP_BINS / SUB_BANDS and inside.shape[1] > 1)
    return [(max(own[0], 0) / SUB_BANDS, min((own[-1] + 0.75) / SUB_BANDS, 1)) for own in wide]


def _in_gaps(
    power: Floats, expected: Reals, frames: int, bands: int, quantile: float, depth: float
) -> tuple[Reals, NDArray[np.intp], Mask] | None:
    """The spectrum in the gaps, the sub-bands that have them, and their ``(time, sub-band)``.

    A sub-band with none of its own is read in the nearest one's.
    """
    times = len(power) // (frames * _PARTS) * _PARTS
    if not times:
        return None
    fine = power[: times * frames].reshape(times, frames, bands, -1).mean(axis=1)
    cells, expected = fine.mean(axis=2), expected.reshape(bands, -1)
    white = independent_samples(frames, _GAP_BINS // bands)
    coloured = white * expected.mean(axis=1) ** 2 / np.mean(expected**2, axis=1)
    quantiles = np.quantile(cells.reshape(_PARTS, -1, bands), [quantile, _PEAKS], axis=1)
    lows, highs = np.median(quantiles, axis=1)
    noise = lows * coloured / gammaincinv(coloured, quantile)
    peaks = np.maximum(highs * coloured / gammaincinv(coloured, _PEAKS), expected.mean(axis=1))
    even = (bands == 1) | (2 * coloured > white)  # a cliff in a sub-band leaves it too few samples
    deep = noise < depth * peaks
    if deep.any():  # a signal that has gaps has shallower ones where it fades or carries data
        dips = noise / expected.mean(axis=1)
        deep |= dips < _SHALLOW * np.quantile(dips, 7 / 8).clip(max=1)
    (gapped,) = np.nonzero(deep & (lows > 0) & even)
    if not len(gapped):
        return None
    ratios = cells[:, gapped] / (_IN_GAP * lows[gapped] * white / gammaincinv(white, quantile))
    nearest = abs(np.arange(bands)[:, np.newaxis] - gapped).argmin(axis=1)
    # Faint pilots pass for a gap in one sub-band, but they show in the sum of the others.
    others = ratios.clip(max=1).sum(axis=1, keepdims=True) - ratios.clip(max=1)
    clear = (ratios < 1) & (others <= np.nanmedian(np.where(ratios < 1, others, np.nan), axis=0))
    inside = (ratios < 1)[:, nearest]
    floor = fine.mean(axis=0, where=clear[:, nearest, np.newaxis], dtype=float)
    floor[gapped] *= gammainc(white, _IN_GAP * white) / gammainc(white + 1, _IN_GAP * white)
    return floor.ravel().clip(floor.max() * 1e-14), gapped, inside
