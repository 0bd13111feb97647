"""Covariance frames drawn straight from their distributions, far faster than making the IQ.

Every signal is taken to be Gaussian, from one direction, and flat across its own bandwidth.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sensord.dsp.covariance import LAGS_TO_BANDS
from sensord.dsp.wishart import complex_normal, gram, wishart_factors
from sensord.frames import LAGS, CovarianceFrames, Reals

Phasors = NDArray[np.complex128]

_LAG = np.arange(1, LAGS + 1)


@dataclass(frozen=True)
class Component:
    """A signal, or a fault that looks like one. Arrays have one row for each window."""

    snr: Reals
    """Per antenna, as a power ratio."""
    steering: Phasors
    """``(window, antenna)``, with a mean square of 1."""
    lags: Phasors
    """``(window, LAGS)``: its autocorrelation."""


def band_lags(center: Reals, width: Reals) -> Phasors:
    """The autocorrelation of flat bands, given in cycles per sample."""
    turns = np.multiply.outer(center, _LAG)
    return np.asarray(np.sinc(np.multiply.outer(width, _LAG)) * np.exp(2j * np.pi * turns))


def phasors(rng: np.random.Generator, *shape: int) -> Phasors:
    return np.asarray(np.exp(2j * np.pi * rng.random(shape)))


def draw_frames(
    rng: np.random.Generator, antennas: int, window: int, level: Reals, parts: list[Component]
) -> CovarianceFrames:
    """One channel of a receiver with random gains, colour and shared noise.

    ``level`` is the log of the receiver's gain in each window.
    """
    count = len(level)
    colour = phasors(rng, LAGS) * rng.uniform(0, 0.2) * rng.random(LAGS) / _LAG**0.5
    independent = window / (1 + 2 * np.sum(abs(colour) ** 2))
    factors = wishart_factors(rng, count, antennas, max(independent, antennas))
    lags = np.tile(colour, (count, 1))
    for part in parts:
        along = np.einsum("ta,tab->tb", part.steering.conj().astype(np.complex64), factors)
        stretch = (np.sqrt(1 + antennas * part.snr) - 1) / antennas
        factors += (part.steering * stretch[:, None]).astype("c8")[:, :, None] * along[:, None]
        lags += part.snr[:, None] * (part.lags + colour)

    shared, steering = rng.uniform(0, 0.08), phasors(rng, antennas)
    noise = (1 - shared) * np.eye(antennas) + shared * np.outer(steering, steering.conj())
    mixing = 10 ** rng.uniform(-0.1, 0.1, (antennas, 1)) * np.linalg.cholesky(noise)
    matrices = gram(mixing.astype(np.complex64) @ factors)
    matrices *= np.exp(level, dtype=np.float32)[:, None, None]

    power = 1 + sum((part.snr for part in parts), np.zeros(count))
    scatter = complex_normal(rng, count, LAGS) / (window * antennas) ** 0.5
    bands = (1 + (lags / power[:, None] @ LAGS_TO_BANDS.T).real).clip(1e-3)
    if parts:  # a line leaks into the other sub-bands, and makes them scatter more
        scatter *= rng.uniform(1, 1.3) if rng.random() < 0.15 else 1
    bands *= (1 + (scatter @ LAGS_TO_BANDS.T).real / 2) ** 2
    bands /= bands.mean(axis=1, keepdims=True)
    return CovarianceFrames(matrices[:, None], bands[:, None].astype(np.float32))
