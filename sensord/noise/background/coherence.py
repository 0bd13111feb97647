"""Whether a covariance matrix holds a transmitter.

One plane wave of SNR s on M antennas raises one eigenvalue of the coherence matrix, and gives every
pair a coherence of s / (1 + s):

    s = (λ₁ / λ₂ - 1) / M

Noise from all around gives neighbours at a distance d a coherence of J₀(2πd/λ), which falls off
with d and spreads over several eigenvalues.
"""

import numpy as np

from sensord.frames import Samples

_RECEIVER_SNR = 0.2
"""A receiver's own coherence looks like a wave of up to -7 dB."""
_ENDFIRE_SNR = 0.4
"""Noise from all around looks like one of up to -4 dB, on a line of antennas, along that line."""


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
