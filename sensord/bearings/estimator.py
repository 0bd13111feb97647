"""The bearing of a wave, its standard error, and whether it can be trusted.

The bearing is that of the least misfit m, which is maximum likelihood for one wave. Noise alone
leaves m about (M - 1) v. What m has beyond that is the fault of the model: a reflection, a second
transmitter or an error of phase. The part of it along a'(θ) cannot be seen. It is taken to be twice
that in each of the M - 2 phases that can, as so few may understate it:

    error² = (v / 2 + 2 fault / (M - 2)) / |a'(θ)|²

With no fault, that is the Cramér-Rao bound.
"""

import math

import numpy as np

from sensord.bearings.beam import examine, is_line, minima
from sensord.bearings.wave import Complex, Wave, strongest_wave
from sensord.frames import Bearing, Reals, Snapshots
from sensord.jit import kernel

MAX_ERROR_DEG = 10.0
MAX_FAULT = 0.1
"""As from errors of 20° in phase, or of 3 dB in gain, at every antenna."""
ALIKE = 0.05
"""A real array cannot tell two bearings apart if their misfits differ by less."""
MAX_RADIUS = 50.0
"""In wavelengths. A larger array has too many candidates to seek."""
MAX_CANDIDATES = 24

_UNLIKELY = 7.0
"""The log-likelihood ratio that rules a candidate out."""
_FITS, _TOO_FEW, _WEAK, _POOR, _AMBIGUOUS = range(5)
_REASONS = {
    _TOO_FEW: Bearing(reason="too_few_antennas"),
    _WEAK: Bearing(reason="weak"),
    _POOR: Bearing(reason="poor_fit"),
    _AMBIGUOUS: Bearing(reason="ambiguous"),
}


def estimate(
    heard: Snapshots,
    positions: Reals,
    gains: Complex,
    gain_variance: float = 0.0,
    spread: float = 0.0,
    facing_deg: float = math.nan,
) -> Bearing:
    """``positions`` are ``(antenna, east or north)`` in wavelengths.

    The ``gains`` have an error like a wave's v. The frequency may be off by the share ``spread``.
    With ``facing_deg``, the wave is known to come from within 90° of that.
    """
    if positions.shape != (len(heard.total), 2) or len(gains) != len(positions):
        raise ValueError(f"expected {len(heard.total)} antennas, not {positions.shape}")
    verdict, error_deg, angles = _estimate(
        *heard.independent, positions, gains, gain_variance, spread, math.radians(facing_deg)
    )
    if verdict == _FITS:
        digits = 2 - math.floor(math.log10(min(error_deg, 1)))
        return Bearing(round(math.degrees(angles[0]) % 360, digits) % 360, round(error_deg, digits))
    if verdict == _AMBIGUOUS and len(angles) <= MAX_CANDIDATES:
        listed = sorted(round(math.degrees(angle) % 360, 2) % 360 for angle in angles)
        return Bearing(None, None, "ambiguous", tuple(listed))
    return _REASONS[verdict]


@kernel
def _estimate(
    total: Complex,
    count: float,
    noise: Complex,
    noise_count: float,
    everywhere: Reals,
    gains: Complex,
    gain_variance: float,
    spread: float,
    facing: float,
) -> tuple[int, float, Reals]:
    """The verdict, the standard error in degrees, and the candidates in radians."""
    wave = strongest_wave(total, count, noise, noise_count)
    size, nothing = len(wave.live), np.empty(0)
    if size < min(len(total), 3):
        return _TOO_FEW, 0.0, nothing
    if not wave.variance * size < 1:
        return _WEAK, 0.0, nothing
    positions, radius = _about_their_mean(everywhere, wave)
    if radius > MAX_RADIUS:
        return _AMBIGUOUS, 0.0, nothing

    chance, scatter = (wave.variance + gain_variance) / 2, wave.scatter + (size - 1) * gain_variance
    weights, margin = _weights(wave, gains), ALIKE + 2 * _UNLIKELY * chance
    ceiling = 2 * (MAX_FAULT + scatter) + margin
    angles, misfits = minima(positions, weights, wave.direction, facing, ceiling)
    if not len(angles):
        return _POOR, 0.0, nothing
    slope, misfit, smear = examine(positions, weights, wave.direction, angles[0], spread)
    fault = max(misfit - scatter, 0.0) + max(wave.second - smear, 0.0)
    if fault > MAX_FAULT + scatter:
        return _POOR, 0.0, nothing

    candidates = angles[: np.searchsorted(misfits, misfits[0] + margin + fault)]
    if len(candidates) > 1 or (math.isnan(facing) and is_line(positions)):
        return _AMBIGUOUS, 0.0, candidates
    variance = chance + 2 * fault / max(size - 2, 1)
    error_deg = math.degrees(math.sqrt(variance / max(slope, 1e-30)))
    if not error_deg < MAX_ERROR_DEG:
        return _WEAK if variance < 2 * chance else _POOR, 0.0, nothing
    return _FITS, error_deg, candidates


@kernel
def _about_their_mean(everywhere: Reals, wave: Wave) -> tuple[Reals, float]:
    """The live antennas' positions, and how far out the furthest is."""
    positions, east, north, radius = np.empty((len(wave.live), 2)), 0.0, 0.0, 0.0
    for antenna in wave.live:
        east += everywhere[antenna, 0] / len(positions)
        north += everywhere[antenna, 1] / len(positions)
    for n, antenna in enumerate(wave.live):
        positions[n, 0], positions[n, 1] = (
            everywhere[antenna, 0] - east,
            everywhere[antenna, 1] - north,
        )
        radius = max(radius, math.hypot(positions[n, 0], positions[n, 1]))
    return positions, radius


@kernel
def _weights(wave: Wave, gains: Complex) -> Complex:
    """W times the antennas' gains.

    An input with more noise has more gain or a worse receiver. The wave shows how much of each.
    """
    louder, mean, product, square = np.empty(len(wave.live)), 0.0, 0.0, 1e-12
    for n, antenna in enumerate(wave.live):
        louder[n] = math.log(math.sqrt(wave.noise[n]) / abs(gains[antenna]))
        mean += louder[n] / len(louder)
    for n, antenna in enumerate(wave.live):
        louder[n] -= mean
        product += louder[n] * math.log(abs(wave.response[n]) / abs(gains[antenna]) + 1e-30)
        square += louder[n] ** 2
    weights = wave.whitener.copy()
    for n, antenna in enumerate(wave.live):
        gain = gains[antenna] * math.exp(min(max(product / square, 0.0), 1.0) * louder[n])
        for row in range(len(weights)):
            weights[row, n] *= gain
    return weights
