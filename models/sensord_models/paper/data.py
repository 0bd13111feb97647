"""The paper's data: covariance matrices of white noise, with and without one QPSK transmitter."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sensord.dsp.wishart import complex_normal
from sensord.frames import Floats

ROWS = 2000
TRAIN_ROWS = np.r_[0:700, 1000:1700]
VALIDATION_ROWS = np.r_[700:1000, 1700:2000]

Matrices = NDArray[np.complex64]


@dataclass(frozen=True)
class Flattened:
    """Labelled matrices, ``(row, antenna, antenna)``."""

    matrices: Matrices
    occupied: NDArray[np.bool_]


def flatten(matrices: Matrices) -> Floats:
    """What the network and the learning baselines see: ``|R|``, row by row, on the last axis."""
    flat: Floats = np.abs(matrices).reshape(*matrices.shape[:-2], matrices.shape[-1] ** 2)
    return flat


def draw_covariances(
    rng: np.random.Generator, count: int, antennas: int, window: int, snr_db: float = -np.inf
) -> Matrices:
    """Draw ``R = X Xᴴ / N`` for ``X = a s + W`` from its exact distribution, without making X.

    ``W`` is white Gaussian noise of power 1, and ``a`` has new random phases in each matrix.
    QPSK symbols have magnitude 1, so a unitary change of the time axis, which leaves R and the
    law of W as they are, gathers the whole signal into one sample ``v = √N a + w``. Then
    ``N R = v vᴴ + L Lᴴ``, where L is Bartlett's triangular factor of the other N - 1 samples.
    """
    factor = np.zeros((count, antennas, antennas + 1), np.complex64)
    rows, columns = np.tril_indices(antennas, -1)
    factor[:, rows, columns] = complex_normal(rng, count, rows.size)
    each = np.arange(antennas)
    factor[:, each, each] = np.sqrt(rng.gamma(window - 1 - each, size=(count, antennas)))
    steering = np.exp(2j * np.pi * rng.random((count, antennas)))
    amplitude = np.sqrt(window * 10 ** (snr_db / 10))
    factor[:, :, -1] = amplitude * steering + complex_normal(rng, count, antennas)
    matrices: Matrices = factor @ factor.conj().swapaxes(1, 2) / np.float32(window)
    return matrices


def draw_split(
    rng: np.random.Generator, antennas: int, window: int, snr_db: float
) -> tuple[Flattened, Flattened]:
    """Draw 1000 matrices with a signal, then 1000 without; return training and validation rows."""
    matrices = np.concatenate(
        [draw_covariances(rng, ROWS // 2, antennas, window, snr) for snr in (snr_db, -np.inf)]
    )
    occupied = np.arange(ROWS) < ROWS // 2
    return (
        Flattened(matrices[TRAIN_ROWS], occupied[TRAIN_ROWS]),
        Flattened(matrices[VALIDATION_ROWS], occupied[VALIDATION_ROWS]),
    )
