"""The floor at the outset, from the surveyed samples.

It is the spectrum of the times when each bin is quietest. Where that stands over the bins beside
it, or far over what the survey finds in gaps and under structure, a signal is always on.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from sensord.dsp.conditioning.clipping import STRETCH_SAMPLES, count_clipped
from sensord.frames import Samples
from sensord.noise.survey.floor import Mask, spectral_floor
from sensord.noise.survey.survey import Survey
from sensord.signals.cells.matrices import Matrix
from sensord.signals.cells.spectrogram import BINS

Reals = NDArray[np.float64]

_CELL = 4, 9
"""Transforms and bins, which hold about 17 independent samples."""
_LOWEST, _LOWEST_OF_MEAN, _LOUD = 0.1, 0.7, 1.7
"""A quantile of such cells, and its value. One in 200 is as loud as the last."""
_STRETCHES = BINS // 2 // STRETCH_SAMPLES
_FEWEST_CLEAN = 16
_DIP_BINS = 25
"""A narrower dip is chance. A floor that is too high costs less than one that is too low."""
_PARTS = 8
_PART_SIGMAS = 4.0
_STANDING = 1.6
_OVER_GAPS = 2.5


def unclipped(spectra: Samples, samples: Samples) -> Samples:
    """The transforms in which the converter does not clip, if any: that pushes the noise down."""
    counts = count_clipped(samples)[:-1]
    halves = counts[: len(counts) - len(counts) % _STRETCHES].reshape(-1, _STRETCHES).sum(axis=1)
    clean = (halves[:-1] + halves[1:])[: spectra.shape[1]] == 0
    return spectra[:, clean] if _FEWEST_CLEAN <= clean.sum() < len(clean) else spectra


def first_floor(survey: Survey, spectra: Samples) -> tuple[Reals, Mask]:
    """From the surveyed antenna's ``(transform, bin)``. With the bins in which a signal stands."""
    quiet, rows = _quiet_spectrum(np.square(abs(spectra)))
    narrow, wide = ndimage.uniform_filter1d(quiet, 3), ndimage.median_filter(quiet, 9)
    around = ndimage.median_filter(quiet, _DIP_BINS)
    beside, surveyed = spectral_floor(wide)[0], _resample(survey.floor)
    under = np.where(beside < _OVER_GAPS * surveyed, np.maximum(beside, surveyed), surveyed)
    standing = (narrow > (_STANDING + 2 * rows**-0.5) * around) | (wide > _STANDING * under)
    standing = ndimage.binary_dilation(standing, iterations=2)
    floor = np.where(standing, np.minimum(under, around), wide)
    floor = ndimage.maximum_filter1d(ndimage.grey_closing(floor, _DIP_BINS), 3, mode="wrap")
    return np.maximum(floor, 1e-7 * floor.mean()), standing


def _quiet_spectrum(power: NDArray[np.float32]) -> tuple[Reals, Reals]:
    """With the rows that each bin's mean is of. Loud cells are left out, and then louder parts."""
    cells = ndimage.uniform_filter(power, _CELL)
    lowest = ndimage.grey_closing(np.quantile(cells, _LOWEST, axis=0), _DIP_BINS)
    quiet = cells <= _LOUD / _LOWEST_OF_MEAN * lowest
    parts = min(_PARTS, len(power) // 4)
    starts = np.arange(parts) * len(power) // parts
    totals, counts = (np.add.reduceat(each, starts, dtype=float) for each in (power * quiet, quiet))
    sums, sizes = (ndimage.uniform_filter1d(each, _CELL[1]) for each in (totals, counts))
    means = np.where(3 * sizes > sizes.max(axis=0), sums / sizes.clip(1e-9), np.inf)
    kept = means <= means.min(axis=0) * (1 + _PART_SIGMAS / np.sqrt(sizes.clip(1) * _CELL[1] / 2))
    frames = (counts * kept).sum(axis=0)
    mean = (totals * kept).sum(axis=0) / frames.clip(1)
    return np.where(frames, mean, means.min(axis=0)), frames.clip(1) / 2


def _resample(spectrum: Reals) -> Reals:
    """A survey's spectrum in these bins."""
    smooth = ndimage.uniform_filter1d(spectrum, (len(spectrum) // BINS) | 1, mode="wrap")
    cycles = np.arange(len(smooth)) / len(smooth)
    return np.asarray(np.interp(np.arange(BINS) / BINS, cycles, smooth, period=1))


def array_shape(spectra: Samples, floor: Reals, antenna: int) -> Matrix:
    """N(f) over the surveyed antenna's floor: the mean of the cells that lie nearest that floor."""
    antennas, frames, _ = spectra.shape
    if antennas == 1:
        return np.ones((1, 1), complex)
    flat = spectra[:, : frames // 8 * 8] / np.sqrt(floor).astype(np.float32)
    cells = flat.reshape(antennas, -1, 8, BINS // 32, 32).transpose(1, 3, 0, 2, 4)
    cells = cells.reshape(-1, antennas, 8 * 32)
    matrices = cells @ cells.conj().swapaxes(1, 2) / (8 * 32)
    power = matrices[:, antenna, antenna].real
    quiet = power < 1.3 * np.quantile(power, 0.2)
    shape = matrices[quiet].mean(axis=0, dtype=complex)
    shape /= shape[antenna, antenna].real
    if power[quiet].mean() > _STANDING:  # even those hold a signal
        return np.diag(shape.diagonal())
    return np.asarray(shape + 1e-3 * np.diag(shape.diagonal()))
