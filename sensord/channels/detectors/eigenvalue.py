"""Detectors that ask whether the covariance matrix R has structure, and ignore its level.

Under H0 (noise alone) the whitened R is a multiple of the identity. Under H1 a signal adds a part
of low rank. With one antenna, R is the Toeplitz matrix of its time lags, so these detectors then
see only a signal that is narrower than the channel.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from sensord.channels.detectors.averaging import Boxcar
from sensord.channels.detectors.thresholds import Tail
from sensord.dsp.covariance import BAND_VARIANCE, BANDS_TO_LAGS
from sensord.dsp.wishart import complex_normal, gram, wishart_factors
from sensord.frames import BANDS, LAGS, Floats, WhitenedFrames
from sensord.interfaces import DetectorPlugin, Scorer

Matrices = NDArray[np.complex128]
Scores = NDArray[np.float64]

_TINY = 1e-9
_TAPER = 1 - np.arange(1, LAGS + 1) / (LAGS + 1)


def max_min_eigenvalue(matrices: Matrices) -> Scores:
    """log(λmax / λmin)."""
    values = np.linalg.eigvalsh(matrices).clip(_TINY)
    return np.asarray(np.log(values[:, -1] / values[:, 0]))


def covariance_absolute_value(matrices: Matrices) -> Scores:
    """The sum of all |Rij| over the sum of the |Rii|, less 1."""
    return np.asarray(abs(matrices).sum((1, 2)) / np.trace(matrices, axis1=1, axis2=2).real - 1)


def hadamard(matrices: Matrices) -> Scores:
    """The root of -log(det R / prod Rii): the likelihood ratio test for independent antennas."""
    ratio = np.log(np.linalg.eigvalsh(_coherence(matrices)).clip(_TINY)).sum(axis=1)
    return np.asarray(np.sqrt(abs(ratio)))


def top_eigenvalue(matrices: Matrices) -> Scores:
    """λmax of the coherence matrix, less 1: nearly the likelihood ratio test for one emitter."""
    return np.asarray(np.linalg.eigvalsh(_coherence(matrices))[:, -1] - 1, np.float64)


def _coherence(matrices: Matrices) -> Matrices:
    scale = np.diagonal(matrices, axis1=1, axis2=2).real.clip(_TINY) ** -0.5
    return np.asarray(matrices * scale[:, :, None] * scale[:, None, :])


STATISTICS: dict[str, Callable[[Matrices], Scores]] = {
    "max-min-eigenvalue": max_min_eigenvalue,
    "covariance-absolute-value": covariance_absolute_value,
    "hadamard": hadamard,
    "top-eigenvalue": top_eigenvalue,
}


@dataclass(frozen=True)
class MatrixDetector:
    """One of `STATISTICS` on the mean of ``average`` windows, times the root of its samples."""

    name: str
    false_alarm: float
    average: int = 1

    def start(self, channels: int, antennas: int, window: int) -> "_MatrixScorer":
        boxcar = Boxcar(self.average, channels, 2 * antennas**2 + BANDS)
        return _MatrixScorer(self.name, boxcar, window, window * self.average)


@dataclass(frozen=True)
class _MatrixScorer(Scorer):
    name: str
    boxcar: Boxcar
    window: int
    samples: int

    def score(self, frames: WhitenedFrames) -> Floats:
        """Deviations from the identity are scaled to what ideal noise would give in ``samples``."""
        fit, size = frames.fit, frames.matrices.shape[-1]
        shape = frames.matrices * np.exp(-fit["rise"])[..., None, None] - np.eye(size, dtype="f4")
        shape *= fit["coherence_scale"][..., None, None]
        parts = shape.view(np.float32).reshape(*fit.shape, 2 * size**2)
        mean, count = self.boxcar.push(np.dstack([parts, frames.bands]), fit["antennas"] > 0)
        mean /= np.sqrt(self.samples * (1 / count + fit["shape_error"]))[..., None]
        scores = np.zeros(fit.shape, np.float32)
        for antennas in np.setdiff1d(fit["antennas"], 0):
            chosen = fit["antennas"] == antennas
            parts, bands = np.hsplit(mean[chosen].astype(np.float64), [-BANDS])
            if antennas == 1:
                matrices = _toeplitz(bands @ BANDS_TO_LAGS.T * BAND_VARIANCE**0.5)
            else:
                shape = np.ascontiguousarray(parts).view(np.complex128).reshape(-1, size, size)
                matrices = shape[:, :antennas, :antennas] + np.eye(antennas)
            scores[chosen] = STATISTICS[self.name](matrices) * self.samples**0.5
        return scores

    def threshold(self, false_alarm: float, antennas: int) -> float:
        return _noise_tail(self.name, antennas, self.samples).threshold(false_alarm)

    def reset(self) -> None:
        self.boxcar.reset()


def _toeplitz(lags: Matrices) -> Matrices:
    """Bartlett's taper keeps the matrix positive, and plays down the least certain lags."""
    lags = lags * _TAPER
    both = np.hstack([lags[:, ::-1].conj(), np.ones((len(lags), 1)), lags])
    index = np.arange(LAGS + 1)
    return np.asarray(both[:, LAGS + index[:, None] - index])


@cache
def _noise_tail(name: str, antennas: int, samples: int) -> Tail:
    rng = np.random.default_rng(0)
    draws = int(np.clip(400_000 / (LAGS if antennas == 1 else antennas) ** 1.5, 4000, 50_000))
    if antennas == 1:
        matrices = _toeplitz(complex_normal(rng, draws, LAGS).astype(complex) / samples**0.5)
    else:
        matrices = gram(wishart_factors(rng, draws, antennas, samples)).astype(complex)
    return Tail.fit(STATISTICS[name](matrices) * samples**0.5)


MAX_MIN_EIGENVALUE, COVARIANCE_ABSOLUTE_VALUE, HADAMARD, TOP_EIGENVALUE = (
    DetectorPlugin(partial(MatrixDetector, name), ("average",)) for name in STATISTICS
)
