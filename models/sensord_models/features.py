"""The network's input: numbers from each covariance matrix, shared by training and the daemon.

None depends on the order, gain or phase of the antennas, and each is scaled by what noise alone
would give. So one network serves every array and window length.

A weak emitter shows as a faint, steady rank-one part of the coherence matrix, or a faint, steady
excess in one sub-band. Both are averaged over several time scales. The peak of each average says
whether there has been a signal; the present window's value at that peak, whether it is still on.
"""

import math

import numpy as np

from sensord.frames import BANDS, Floats, Samples, WhitenedFrames
from sensord.jit import Record, noalloc_kernel

VERSION = 2
"""A model holds only for the version of these features that it was trained on."""

_SPACE_RATES = (1.0, 1 / 2, 1 / 5, 1 / 20)
_POWER_ITERATIONS = (3, 2, 1, 1)
_BAND_RATES = (1.0, 1 / 3, 1 / 16)

COHERENCE = 9
_SPACE, _BAND = 10, 10 + 2 * len(_SPACE_RATES)
SUB_BAND = _BAND
FIRST_FEATURES = _BAND + 2 * len(_BAND_RATES)
"""Those of version 1, which keep their places and their meaning."""
FEATURES = FIRST_FEATURES + 4
POWER, BAND_POWER, SHARED = 0, FIRST_FEATURES, FIRST_FEATURES + 1
CONTEXT = {3: 3.0, 4: 1.0, 5: 4.0, 6: 2.0} | dict(enumerate((4.0, 1.0, 1.0, 1.0), FIRST_FEATURES))
"""Those that describe the background and not the window, and about how high each goes."""

_LOUDEST = 6.0
"""Standard deviations. A stronger window counts as this, so that it soon leaves the averages."""

_ZERO, _ONE = np.float32(0), np.float32(1)


class Features:
    def __init__(self, channels: int, antennas: int) -> None:
        scales = len(_SPACE_RATES)
        self._coherences = np.zeros((channels, scales, antennas, antennas), np.complex64)
        self._directions = np.zeros((channels, scales, antennas), np.complex64)
        self._bands = np.zeros((channels, len(_BAND_RATES), BANDS), np.float32)
        self._scratch = np.zeros(antennas, np.complex64)

    def reset(self) -> None:
        for memory in (self._coherences, self._directions, self._bands):
            memory[:] = 0

    def extract(self, frames: WhitenedFrames) -> Floats:
        """Return ``(frame, channel, FEATURES)``: zeros where a window cannot be judged."""
        channels, _, antennas, _ = self._coherences.shape
        if frames.matrices.shape[1:] != (channels, antennas, antennas):
            raise ValueError(f"expected {channels} channels of {antennas} antennas")
        out = np.zeros((*frames.fit.shape, FEATURES), np.float32)
        memory = self._coherences, self._directions, self._bands, self._scratch
        _extract(frames.matrices, frames.bands, frames.fit, *memory, out)
        return out


@noalloc_kernel
def _extract(
    matrices: Samples,
    bands: Floats,
    fits: Record,
    coherences: Samples,
    directions: Samples,
    band_means: Floats,
    scratch: Samples,
    features: Floats,
) -> None:
    for frame in range(len(fits)):
        for channel in range(len(coherences)):
            fit, out = fits[frame, channel], features[frame, channel]
            if fit.antennas == 0:
                coherences[channel][:] = 0
                directions[channel][:] = 0
                band_means[channel][:] = 0
                continue
            out[POWER] = _squash(fit.power)
            out[1] = min(max(fit.power, -4), 6) / 3
            out[2] = _squash(8 * fit.rise)
            out[3] = math.log(fit.unsteadiness) / 2
            out[4] = math.sqrt(fit.floor_share)
            out[5] = _squash(4 * (fit.shape_unsteadiness - 1))
            out[6] = 2 * math.sqrt(fit.shape_error)
            out[7] = 1 / fit.antennas
            out[8] = math.sqrt(fit.antennas) / 4
            out[BAND_POWER], out[SHARED] = _squash(fit.band_power), fit.shared
            out[FIRST_FEATURES + 2], out[FIRST_FEATURES + 3] = fit.jump, fit.assigned
            if fit.antennas > 1:
                matrix, means = matrices[frame, channel], coherences[channel]
                out[COHERENCE] = _squash(_take_coherence(matrix, fit, scratch, means[0]))
                _follow_directions(means, directions[channel], fit, scratch, out[_SPACE:])
            _follow_bands(bands[frame, channel], band_means[channel], fit, out[_BAND:])


@noalloc_kernel
def _squash(value: float | np.float32) -> float:
    """Nearly linear over the few standard deviations where the doubt lies, and bounded by 4."""
    x = float(value)
    return x / (2 + abs(x) / 4)


@noalloc_kernel
def _take_coherence(matrix: Samples, fit: Record, scratch: Samples, out: Samples) -> float:
    """Write the coherences in standard deviations, with a zero diagonal. Return their excess."""
    antennas, total = fit.antennas, _ZERO
    for row in range(antennas):
        scratch[row] = np.sqrt(fit.coherence_scale / matrix[row, row].real)
        for col in range(row):
            value = out[row, col] = matrix[row, col] * (scratch[row].real * scratch[col].real)
            total += value.real * value.real + value.imag * value.imag
    pairs = antennas * (antennas - 1) // 2
    rms = math.sqrt(total / pairs)
    gain = np.float32(min(1.0, (1 + _LOUDEST / (antennas - 1)) / max(rms, 1.0)))
    for row in range(antennas):
        for col in range(row):
            out[row, col] *= gain
            out[col, row] = np.conj(out[row, col])
    return (rms / math.sqrt(1 + fit.shape_error) - 1) * 2 * math.sqrt(pairs)


@noalloc_kernel
def _follow_directions(
    means: Samples, directions: Samples, fit: Record, scratch: Samples, out: Floats
) -> None:
    """Track the top eigenvector of each average, by power iteration from where it last was."""
    antennas, present = fit.antennas, means[0]
    noise_peak = 2 * math.sqrt(antennas - 1) - 1.1  # roughly, in the average's standard deviations
    for scale in range(len(_SPACE_RATES)):
        rate, mean, direction = np.float32(_SPACE_RATES[scale]), means[scale], directions[scale]
        along = squares = _ZERO
        for row in range(antennas):
            for col in range(row):
                new, pair = present[row, col], direction[col] * np.conj(direction[row])
                along += new.real * pair.real - new.imag * pair.imag
                value = mean[row, col] + (new - mean[row, col]) * rate
                mean[row, col], mean[col, row] = value, np.conj(value)
                squares += value.real * value.real + value.imag * value.imag
        # Shifted by the RMS eigenvalue, the most negative one can no longer outgrow the top one.
        shift, peak = np.float32(math.sqrt(2 * squares / antennas)), _ZERO
        for _ in range(_POWER_ITERATIONS[scale]):
            peak = _iterate(mean, shift, antennas, direction, scratch) - shift
        out[2 * scale] = _squash(2 * (peak / _deviation(rate, fit) - noise_peak))
        out[2 * scale + 1] = _squash(2 * along / math.sqrt(1 - 1 / antennas))


@noalloc_kernel
def _iterate(
    matrix: Samples, shift: np.float32, antennas: int, vector: Samples, scratch: Samples
) -> np.float32:
    """Multiply the vector by the shifted matrix, normalise it, and return the norm."""
    squares = _ZERO
    for row in range(antennas):
        total = vector[row] * shift
        for col in range(antennas):
            total += matrix[row, col] * vector[col]
        scratch[row] = total
        squares += total.real * total.real + total.imag * total.imag
    norm = np.float32(np.sqrt(squares))
    for row in range(antennas):
        vector[row] = scratch[row] * (_ONE / norm) if norm > 1e-6 else np.float32(antennas**-0.5)
    return norm


@noalloc_kernel
def _follow_bands(bands: Floats, means: Floats, fit: Record, out: Floats) -> None:
    limit = np.float32(_LOUDEST)
    for scale in range(len(_BAND_RATES)):
        rate, mean = np.float32(_BAND_RATES[scale]), means[scale]
        highest = 0
        for band in range(BANDS):
            highest = band if mean[band] > mean[highest] else highest
        out[2 * scale + 1] = _squash(bands[highest])
        peak = -limit
        for band in range(BANDS):
            value = bands[band] if scale == 0 else min(max(bands[band], -limit), limit)
            mean[band] += rate * (value - mean[band])
        for band in range(BANDS):
            peak = max(peak, mean[band])
        out[2 * scale] = _squash(1.5 * (peak / _deviation(rate, fit) - 1.6))


@noalloc_kernel
def _deviation(rate: np.float32, fit: Record) -> float:
    """Of an exponential average of unit noise, with the background's own error."""
    return math.sqrt(rate / (2 - rate) + fit.shape_error)
