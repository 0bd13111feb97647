"""The grid: Hann-tapered transforms that overlap by half, two of them to a row.

A cell of w bins and r rows holds about w r independent samples. Bins run from the band's lower edge
upwards, and are scaled so that their mean is the power.
"""

import functools
from typing import NamedTuple

import numpy as np
import scipy.fft

from sensord.frames import Floats, Samples
from sensord.jit import noalloc_kernel

BINS = ROW_SAMPLES = 1024
MARGIN_SAMPLES = BINS // 4
"""A row's transforms reach so far past each of its ends."""
TILE_ROWS = 32
"""So many are made at a time."""

_HOP = BINS // 2
_HANN = np.hanning(BINS + 1)[:-1] / np.sqrt(3 * BINS / 8)
_DC_GAIN = float(_HANN.sum())
_TAPER = np.asarray((_HANN * (-1) ** np.arange(BINS)).repeat(2), np.float32)
"""For I and Q in turn. The sign moves DC to the middle bin."""


class Box(NamedTuple):
    """Rows and bins, the upper limits exclusive."""

    start: int
    end: int
    low: int
    high: int

    @property
    def rows(self) -> int:
        return self.end - self.start

    @property
    def bins(self) -> int:
        return self.high - self.low

    def overlap(self, other: "Box") -> int:
        """In bins. A gap is negative."""
        return min(self.high, other.high) - max(self.low, other.low)


def transform(samples: Samples, dc: Samples) -> Samples:
    """Whole rows and their margins, less each antenna's DC, to ``(antenna, transform, bin)``."""
    frames = np.empty((len(samples), samples.shape[1] // _HOP - 1, BINS), np.complex64)
    offsets = dc[:, np.newaxis].repeat(BINS, axis=1)
    _taper(samples.view(np.float32), offsets.view(np.float32), _TAPER, frames.view(np.float32))
    return np.asarray(scipy.fft.fft(frames, overwrite_x=True))


def dc_of(spectra: Samples) -> Samples:
    """Each antenna's mean, which the taper keeps clear of strong signals."""
    return np.asarray(spectra[..., BINS // 2].sum(1) / (spectra.shape[1] * _DC_GAIN), np.complex64)


def line_shape(cycles: float) -> Floats:
    """The bins of a tone of unit power, at so many cycles a sample from the centre."""
    tone = np.exp(2j * np.pi * (cycles + 0.5) * np.arange(BINS))
    return np.asarray(abs(scipy.fft.fft(tone * _HANN)) ** 2, np.float32)


@functools.lru_cache(4096)
def independent_samples(rows: int, bins: int) -> float:
    """n = N² / Σ |c|², over the correlations c of all pairs of the cell's N values."""
    squares = _correlations()
    frames, lags = 2 * rows, np.arange(squares.shape[1])
    across = np.where(lags, 2, 1) * (1 - lags / bins).clip(0)
    return float(frames * bins / ([1, 2 * (1 - 1 / frames)] @ squares @ across))


@functools.cache
def _correlations() -> Floats:
    """|c|² of bins that are 0 to 3 apart, in one transform and in the next."""
    overlaps = [_HANN**2, _HANN * np.r_[_HANN[_HOP:], np.zeros(_HOP)]]
    return np.asarray(abs(scipy.fft.fft(overlaps)[:, :4]) ** 2)


@noalloc_kernel
def _taper(values: Floats, offsets: Floats, taper: Floats, frames: Floats) -> None:
    for antenna in range(len(frames)):
        for frame in range(frames.shape[1]):
            source, out = values[antenna, 2 * _HOP * frame :], frames[antenna, frame]
            offset = offsets[antenna]
            for n in range(2 * BINS):
                out[n] = (source[n] - offset[n]) * taper[n]
