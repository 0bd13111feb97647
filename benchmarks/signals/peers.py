"""The usual ways to find signals, each given an ideal receiver whose noise it knows exactly.

Their statistics are then gamma variates, so their thresholds follow from the rate of false signals.
"""

from collections.abc import Iterable

import numpy as np
import scipy.fft
from scipy import ndimage, stats

from benchmarks.signals.scenes import RATE_HZ, Patch
from sensord.frames import IQBlock

FALSE_PER_SAMPLE = 1e-9

_CELLS_IN_A_REGION = 2
"""Smoothed noise passes the threshold in fewer neighbouring cells than this, on average."""


def spectrogram(blocks: Iterable[IQBlock], noise: float) -> list[Patch]:
    """512 bins, smoothed over 3 of them and 16 frames; a threshold; connected regions."""
    return _regions(blocks, noise, 512, (16, 3), _CELLS_IN_A_REGION * FALSE_PER_SAMPLE)


def fft_peak(blocks: Iterable[IQBlock], noise: float) -> list[Patch]:
    """Any bin over the threshold, in a transform of 1,024 samples."""
    return _regions(blocks, noise, 1024, (1, 1), FALSE_PER_SAMPLE)


def _regions(
    blocks: Iterable[IQBlock], noise: float, bins: int, smoothing: tuple[int, int], chance: float
) -> list[Patch]:
    """With no taper, which would cost sensitivity. The antennas' powers are averaged."""
    parts, antennas = [], 1
    for block in blocks:
        antennas, count = block.samples.shape
        frames = block.samples[:, : count // bins * bins].reshape(antennas, -1, bins)
        parts.append(np.square(abs(scipy.fft.fft(frames, norm="ortho"))).mean(axis=0))
    power = ndimage.uniform_filter(np.fft.fftshift(np.vstack(parts), axes=1), smoothing)
    samples = antennas * np.prod(smoothing)
    over = power > noise * stats.gamma.isf(chance, samples) / samples
    return [
        Patch(
            time.start * bins,
            time.stop * bins,
            ((band.start + band.stop - 1) / 2 / bins - 0.5) * RATE_HZ,
            (band.stop - band.start) / bins * RATE_HZ,
        )
        for time, band in ndimage.find_objects(ndimage.label(over)[0])
    ]
