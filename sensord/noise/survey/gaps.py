"""The noise floor from the lowest places in time: the gaps of a signal that is always there.

Noise of power N, averaged over k independent samples, is N Gamma(k) / k. So the quantile p of such
averages, divided by the same quantile of Gamma(k) / k, is N in plain noise and bounds N from above
wherever a signal pauses. This is done for the band as a whole, where gaps of 64 samples show, and
for each of its parts, where a neighbour cannot fill them.
"""

import numpy as np
import scipy.fft
from scipy.special import gammaincinv

from sensord.frames import Samples
from sensord.noise.survey.spectrum import PARTS, Reals

_SLICE = 32
_SUB_BANDS = 16
_FRAMES = 16
"""Transforms of two bins for each sub-band, in one average."""
_INDEPENDENT = 22
"""What is left of those 32 values after the taper."""
_SLICE_QUANTILE, _CELL_QUANTILE = 0.005, 0.02
_DEPTH = 0.4
"""Gaps are at least 4 dB deep. A real receiver's noise dips by under 2 dB."""


def lower_to_gaps(floor: Reals, samples: Samples) -> Reals:
    """Return the floor, cut down to what the gaps allow."""
    size = 2 * _SUB_BANDS
    samples = samples[: len(samples) // (size * _FRAMES) * size * _FRAMES]
    frames = samples.reshape(-1, size) * np.hanning(size + 1)[:-1].astype(np.float32)
    power = np.square(abs(scipy.fft.fft(frames, overwrite_x=True))) / (3 * size / 8)
    cells = np.fft.fftshift(power.reshape(-1, _FRAMES, size).mean(axis=1), axes=1)
    bounds = _bound(cells[:, ::2] / 2 + cells[:, 1::2] / 2, _INDEPENDENT, _CELL_QUANTILE, floor)
    floor = np.minimum(floor, bounds.repeat(len(floor) // _SUB_BANDS))
    slices = np.square(abs(samples)).reshape(-1, 1, _SLICE).mean(axis=2)
    return np.minimum(floor, _bound(slices, _SLICE, _SLICE_QUANTILE, floor))


def _bound(averages: Reals, samples: int, quantile: float, floor: Reals) -> Reals:
    """For each column of ``(time, sub-band)``, the noise in its gaps. Infinite if it has none.

    Gaps recur, so they must show in most parts of the samples. A single dip is the noise's own.
    """
    floor = floor.reshape(averages.shape[1], -1)
    independent = np.maximum(samples * floor.mean(axis=1) ** 2 / np.mean(floor**2, axis=1), 1)
    parts = np.array_split(averages, min(PARTS, len(averages)))
    lows = np.median([np.quantile(part, quantile, axis=0) for part in parts], axis=0)
    gaps = lows * independent / gammaincinv(independent, quantile) < _DEPTH * floor.mean(axis=1)
    return np.where(gaps & (lows > 0), lows * samples / gammaincinv(samples, quantile), np.inf)
