"""What a signal puts outside its own band.

Keying with no shaping at all leaves a density of about 0.06 P w / Δ² at a distance Δ from a signal
of power P and occupied width w. Under that bound, its skirts are what falls away on both sides.
"""

import numpy as np
from numpy.typing import ArrayLike

from sensord.dsp.spectrum import BINS
from sensord.frames import Reals
from sensord.jit import kernel

_KEYING = 0.15
"""4 dB over that 0.06."""
_SIGMAS = 2.0
_LOPSIDED = 2.0
"""One skirt may be so much higher than the other."""
_RIPPLE = 2.0
_NEGLIGIBLE = 0.01

_HALF = BINS // 2
_OUTWARDS = np.outer([1, -1], np.arange(_HALF + BINS + 3))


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
    bins = (round(center) + _OUTWARDS) % BINS
    sides = _sides(
        spectrum[bins], float(samples), float(width), _KEYING * power * max(width, 2) * _TAIL
    )
    out = np.zeros(BINS)
    out[bins[:, 1 : _HALF + 1]] = sides[:, 1:]
    return out


_TAIL = _tail(np.arange(_HALF + 1))


@kernel
def _sides(excess: Reals, samples: float, width: float, bound: Reals) -> Reals:
    """``excess`` and the result are ``(side, offset)``."""
    totals, counts = np.zeros((2, 2 * BINS)), np.zeros((2, 2 * BINS))
    for side in range(2):
        for n in range(excess.shape[1]):
            known = not np.isnan(excess[side, n])
            excess[side, n] = excess[side, n] if known else 0.0
            totals[side, n + 1] = totals[side, n] + excess[side, n]
            counts[side, n + 1] = counts[side, n] + known
    sides, lower, lowest, seen = np.zeros((2, _HALF + 1)), np.zeros(_HALF + 1), np.inf, 0
    for n in range(1, _HALF + 1):
        length = int(max(width, n / 3)) + 2
        near, error = max(n - length // 2, min(n, int(width / 2) + 2)), (samples * length) ** -0.5
        for side in range(2):
            count = counts[side, near + length] - counts[side, near]
            total = totals[side, near + length] - totals[side, near]
            sides[side, n] = total / count if count else np.inf
        least = min(sides[0, n], sides[1, n])
        lowest = min(lowest, max(least, 0) + error)
        lower[n] = min(least, _RIPPLE * lowest)
        # More than the bound is no skirt, but a part of the signal that has yet to be joined to it.
        if not lower[n] < bound[near] + _SIGMAS * error:
            sides[0, n] = sides[1, n] = 0
            return sides
        for side in range(2):
            level = max(sides[side, n], min(excess[0, n], excess[1, n]))
            level = min(level, _LOPSIDED * lower[n], bound[n])
            sides[side, n] = level if lower[n] > _SIGMAS * error else 0
        if seen == n - 1 and (sides[0, n] > 0 or n < width):
            seen = n
    # Far skirts are so flat that they pass for the noise's level, and so are carried on by 1 / Δ².
    for n in range(seen // 2 + 1, _HALF + 1 if seen > 4 * width else 0):
        tail = lower[seen // 2 + 1] * (seen / 2 / n) ** 2
        if tail > _NEGLIGIBLE:
            sides[0, n], sides[1, n] = max(sides[0, n], tail), max(sides[1, n], tail)
    return sides
