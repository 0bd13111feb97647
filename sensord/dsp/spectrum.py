"""The one spectrum: Hann-tapered transforms, whose squares are Welch's periodograms.

    X(t, f) = Σ w(n) x(t h + n) exp(-2πj f n),    Σ w(n)² = 1

Bins run from the band's lower edge upwards. They are densities: their mean is the power.
"""

import functools

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

from sensord.dsp.levels import is_possible
from sensord.frames import Floats, Reals, Samples

BINS = 1024
NOISE_BANDWIDTH = 1.5
"""Of a Hann window, in bins. A density times this over the bins is the level of a tone."""
LOBE_BINS = 2
"""To each side: as far as a Hann window spreads a line."""

_DISPLAYED_SEGMENTS = 96
_FEWEST_DISPLAYED_SAMPLES = 16


@functools.cache
def taper(bins: int) -> Reals:
    return np.asarray(np.hanning(bins + 1)[:-1] / np.sqrt(3 * bins / 8))


@functools.cache
def _shifting_taper(bins: int) -> Floats:
    """For I and Q in turn. The sign moves DC to the middle bin."""
    return np.asarray((taper(bins) * (-1) ** np.arange(bins)).repeat(2), np.float32)


def transform(samples: Samples, bins: int = BINS, hop: int | None = None) -> Samples:
    """``(..., sample)`` to ``(..., frame, bin)``. By default the frames overlap by half."""
    if samples.shape[-1] < bins:
        return np.zeros((*samples.shape[:-1], 0, bins), np.complex64)
    values = np.ascontiguousarray(samples, np.complex64).view(np.float32)
    frames = sliding_window_view(values, 2 * bins, axis=-1)[..., :: 2 * (hop or bins // 2), :]
    with np.errstate(all="ignore"):
        tapered = np.multiply(frames, _shifting_taper(bins), order="C")
    return np.asarray(scipy.fft.fft(tapered.view(np.complex64), overwrite_x=True))


def periodograms(samples: Samples, bins: int = BINS, hop: int | None = None) -> Floats:
    """|X|². A frame with a sample that is not finite is not finite either."""
    with np.errstate(all="ignore"):
        return np.asarray(np.square(abs(transform(samples, bins, hop))))


def independent_samples(frames: float, bins: int) -> float:
    """n = N² / Σ |c|², over the correlations c of all pairs of a cell's N values."""
    lags = np.arange(_correlations().shape[1])
    across = np.where(lags, 2, 1) * (1 - lags / bins).clip(0)
    return float(frames * bins / ([1, 2 * (1 - 1 / frames)] @ _correlations() @ across))


@functools.cache
def _correlations() -> Reals:
    """|c|² of bins that are 0 to 3 apart, in one transform and in the next."""
    window = taper(BINS)
    overlaps = [window**2, window * np.r_[window[BINS // 2 :], np.zeros(BINS // 2)]]
    return np.asarray(abs(scipy.fft.fft(overlaps)[:, :4]) ** 2)


def cycles_of(bins: int) -> Reals:
    """Each bin's frequency, in cycles a sample from the centre."""
    return np.arange(bins) / bins - 0.5


def resample(spectrum: Reals, bins: int = BINS) -> Reals:
    """As it would be seen through the window of another length."""
    if (ratio := len(spectrum) // bins) > 1:
        offsets = np.arange(-LOBE_BINS * ratio, LOBE_BINS * ratio + 1) / ratio
        lobe = (np.sinc(offsets) + (np.sinc(offsets - 1) + np.sinc(offsets + 1)) / 2) ** 2
        wrapped = np.pad(spectrum, LOBE_BINS * ratio, "wrap")
        return np.ascontiguousarray(np.convolve(wrapped, lobe / lobe.sum(), "valid")[::ratio])
    return np.asarray(np.interp(cycles_of(bins), cycles_of(len(spectrum)), spectrum, period=1))


def clear_of_lines(bins: int, cycles: ArrayLike) -> NDArray[np.intp]:
    """The bins that neither DC nor a line at these frequencies reaches."""
    lines = np.append(cycles, 0.0)[:, np.newaxis]
    return np.flatnonzero((abs(cycles_of(bins) - lines) * bins > LOBE_BINS + 1).all(axis=0))


def spectrum_dbfs(samples: Samples) -> Reals | None:
    """A quick look at a block over all antennas, ``(BINS,)``, in which a full-scale tone reads 0.

    The cost is bounded: a long block is sampled at even steps. Segments that are constant or have
    an impossible sample are left out, and None means that all were.
    """
    antennas, count = samples.shape
    if count < _FEWEST_DISPLAYED_SAMPLES:
        return None
    length = min(BINS, 1 << count.bit_length() - 1)
    each = min(2 * count // length - 1, max(1, _DISPLAYED_SEGMENTS // antennas))
    starts = np.linspace(0, count - length, each).astype(np.intp)
    segments = sliding_window_view(samples, length, axis=1)[:, starts].reshape(-1, length)
    live = is_possible(segments).all(axis=1) & (segments != segments[:, :1]).any(axis=1)
    if not live.any():
        return None
    density = periodograms(segments[live], length).mean(axis=(0, 1), dtype=float)
    return np.asarray(10 * np.log10(resample(density).clip(1e-30) * NOISE_BANDWIDTH / length))
