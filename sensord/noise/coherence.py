"""The noise between the antennas, and whether a covariance matrix holds a transmitter.

One plane wave of SNR s on M antennas raises one eigenvalue of the coherence matrix, and gives every
pair a coherence of s / (1 + s):

    s = (λ₁ / λ₂ - 1) / M

Noise from all around gives neighbours at a distance d a coherence of J₀(2πd/λ), which falls off
with d and spreads over several eigenvalues.
"""

import numpy as np

from sensord.dsp.planes import Matrix
from sensord.dsp.spectrum import BINS
from sensord.frames import Reals, Samples

_RECEIVER_SNR = 0.2
"""A receiver's own coherence looks like a wave of up to -7 dB."""
_ENDFIRE_SNR = 0.4
"""Noise from all around looks like one of up to -4 dB, on a line of antennas, along that line."""
_CELL = 8, 32
"""Transforms and bins: a power that scatters by a tenth."""
_QUIET = 1.3, 1.6
"""Three of those over the quietest fifth of the cells, and as far as the floor may be out."""


def array_shape(spectra: Samples, floor: Reals, antenna: int) -> Matrix:
    """N(f) over the surveyed antenna's floor: the mean of the cells that lie nearest that floor."""
    (antennas, frames, _), (length, width) = spectra.shape, _CELL
    if antennas == 1:
        return np.ones((1, 1), complex)
    flat = spectra[:, : frames // length * length] / np.sqrt(floor).astype(np.float32)
    cells = flat.reshape(antennas, -1, length, BINS // width, width).transpose(1, 3, 0, 2, 4)
    cells = cells.reshape(-1, antennas, length * width)
    matrices = cells @ cells.conj().swapaxes(1, 2) / (length * width)
    power = matrices[:, antenna, antenna].real
    quiet = power < _QUIET[0] * np.quantile(power, 0.2)
    shape = matrices[quiet].mean(axis=0, dtype=complex)
    shape /= shape[antenna, antenna].real
    wave = transmitter_snr(shape, quiet.sum() * length * width / 2, 0)
    if wave or power[quiet].mean() > _QUIET[1]:  # even those hold a signal
        return np.diag(shape.diagonal() / max((1 + wave) / power[quiet].mean(), 1))
    return np.asarray(shape + 1e-3 * np.diag(shape.diagonal()))


def wave_snr(matrix: Samples) -> float:
    """s, for a matrix of live antennas."""
    if len(matrix) == 1:
        return 0.0
    *_, second, first = np.linalg.eigvalsh(_coherence(matrix))
    return float(first / max(second, 1e-7) - 1) / len(matrix)


def transmitter_snr(matrix: Samples, samples: float, spurs: float) -> float:
    """s where neither the receiver nor the noise explains it, and otherwise 0.

    ``spurs`` is their power over the noise. They are coherent too, and unequal on the antennas.
    """
    snr, allowed = wave_snr(matrix), 1.5 * spurs + 2 / samples**0.5
    least = abs(_coherence(matrix)).min()
    everywhere = least > _RECEIVER_SNR / (1 + _RECEIVER_SNR)
    return snr if snr > allowed + (_RECEIVER_SNR if everywhere else _ENDFIRE_SNR) else 0.0


def _coherence(matrix: Samples) -> Samples:
    scale = matrix.diagonal().real.astype(np.float64) ** -0.5
    return np.asarray(matrix * np.outer(scale, scale))
