"""What a signal puts outside its own band.

Keying with no shaping at all leaves a density of about 0.06 P w / Δ² at a distance Δ from a signal
of power P and occupied width w. Under that bound, its skirts are what falls away on both sides.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sensord.dsp.cells.spectrogram import BINS

Reals = NDArray[np.float64]

_KEYING = 0.15
"""4 dB over that 0.06."""
_SIGMAS = 2.0
_LOPSIDED = 2.0
"""One skirt may be so much higher than the other."""
_RIPPLE = 2.0
_NEGLIGIBLE = 0.01

_OFFSETS = np.arange(1, BINS // 2 + 1)


def keying_bound(power: float, width: float, distance: ArrayLike) -> Reals:
    """All in bins, and ``power`` is the sum over them."""
    return _KEYING * power * max(width, 2) * _tail(distance)


def tail_bound(
    spectrum: Reals, samples: float, center: float, width: float, distance: Reals
) -> float:
    """The most that a signal can put into the bins at these distances, by what it puts nearer.

    That is the weaker 1 / Δ² tail that the first two octaves beside it show.
    """
    strengths = []
    for near in np.multiply([1, 2], 0.75 * width + 2):
        offsets = np.outer([1, -1], np.arange(near, min(2 * near, BINS / 2)))
        excess = spectrum[np.rint(center + offsets).astype(int) % BINS]
        if count := np.count_nonzero(known := ~np.isnan(excess)):
            most = max(excess[known].sum(), 0) + np.sqrt(count / samples)
            strengths.append(most / _tail(offsets[known]).sum())
    # A line may hold all the power of its lobe, which is about as wide as the signal.
    return float(min(strengths, default=0) * _tail(distance).mean() * max(len(distance), width))


def _tail(distance: ArrayLike) -> Reals:
    """1 / Δ², with its aliases."""
    sine = np.sin(np.pi / BINS * np.asarray(distance))
    return np.asarray(1 / np.maximum((BINS / np.pi * sine) ** 2, 1))


def skirts(spectrum: Reals, samples: float, center: float, width: float, power: float) -> Reals:
    """From the excess in each bin, NaN where it is another signal's, of so many samples.

    They are smoothed over the signal's width, which spans a side lobe, and more further out.
    """
    known = ~np.isnan(spectrum)
    length = np.maximum(width, _OFFSETS / 3).astype(int) + 2
    near = np.maximum(_OFFSETS - length // 2, np.minimum(_OFFSETS, int(width / 2) + 2))
    far = near + length - 1
    bins = (round(center) + np.outer([1, -1], np.arange(far.max() + 1))) % BINS
    excess = np.where(known, spectrum, 0)[bins]
    totals, counts = np.cumsum([excess, known[bins]], axis=2)
    counts = counts[:, far] - counts[:, near - 1]
    sides = np.where(counts, (totals[:, far] - totals[:, near - 1]) / counts.clip(1), np.inf)
    error = (samples * length) ** -0.5
    lower = sides.min(axis=0)
    lower = np.minimum(lower, _RIPPLE * np.minimum.accumulate(lower.clip(0) + error))
    sides = np.minimum(np.maximum(sides, excess[:, _OFFSETS].min(axis=0)), _LOPSIDED * lower)
    # More than the bound is no skirt, but a part of the signal that has yet to be joined to it.
    within = np.logical_and.accumulate(lower < keying_bound(power, width, near) + _SIGMAS * error)
    sides = np.minimum(sides, keying_bound(power, width, _OFFSETS)) * within
    sides *= lower > _SIGMAS * error
    # Far skirts are so flat that they pass for the noise's level, and so are carried on by 1 / Δ².
    seen = int(np.logical_and.accumulate(sides.all(axis=0) | (width > _OFFSETS)).sum())
    if seen > 4 * width and within[-1]:
        tail = lower[seen // 2] * (seen / 2 / _OFFSETS[seen // 2 :]) ** 2
        sides[:, seen // 2 :] = np.maximum(sides[:, seen // 2 :], tail * (tail > _NEGLIGIBLE))
    out = np.zeros(BINS)
    out[bins[:, _OFFSETS]] = sides
    return out
