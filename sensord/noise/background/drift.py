"""The level of the noise: a Kalman filter on log power and its slope (Singer's model).

    level[t] = level[t - 1] + slope[t - 1] + w,    slope[t] = k slope[t - 1] + v

While a signal hides the floor, the level's variance grows as fast as a receiver drifts. The tests
for a signal widen with it, so learning resumes even if the noise has moved in the meantime.
"""

import math

from sensord.jit import noalloc_kernel

LOST = 0.12**2
"""The level's variance never grows past this, 0.5 dB, so that signals of -3 dB stay."""

WALK = 3e-4
"""The standard deviation of w: 0.1 dB in 6,000 windows, so that the filter never stops learning."""

_SLOPE_PER_S, _SWING = 0.07, 0.2
"""The usual drift, ±1 dB in 20 s: its slope, and how far it moves before the slope changes."""
_SLOPES = 5e-5, 0.02
"""The limits on that slope per window: the test receiver's, and a tenth of the swing."""
_REACH = 0.03**2
"""A slope is followed with nothing to confirm it until the level is as unsure as one window is."""
_EDGE_SIGMAS = 6.0
"""Noise makes such an edge once in 10⁹ windows."""


class Drift:
    """Levels are natural logs of power, and slopes are per window."""

    level: float
    slope: float
    level_variance: float
    slope_variance: float
    covariance: float
    usual_slope: float
    plateau: float
    """How far over the level a strong signal holds the power; 0 if none does."""
    edge_variance: float
    """The level's variance when that signal began."""


def usual_slope(window_s: float, channels: int) -> float:
    """Channels that are measured against each other can allow for twice the drift at no cost."""
    return min(max(_SLOPE_PER_S * min(channels, 2) * window_s, _SLOPES[0]), _SLOPES[1])


@noalloc_kernel
def place(drift: Drift, level: float, variance: float) -> None:
    """After a jump. A receiver that has just jumped may drift faster than usual."""
    drift.level, drift.level_variance, drift.plateau = level, variance, 0.0
    drift.slope_variance, drift.covariance = (2 * drift.usual_slope) ** 2, 0.0


@noalloc_kernel
def variance_at(drift: Drift, level: float) -> float:
    """The floor's variance for a window at this level.

    A signal that came with a clear edge is on until the power falls again, however long that takes.
    """
    unbroken = drift.plateau and level - drift.level > drift.plateau / 2
    return drift.edge_variance if unbroken else drift.level_variance


@noalloc_kernel
def watch_edges(drift: Drift, level: float, noise_variance: float) -> None:
    rise, variance = level - drift.level, variance_at(drift, level)
    if rise < drift.plateau / 2:
        drift.plateau = 0.0
    if rise > _EDGE_SIGMAS * math.sqrt(noise_variance + variance):
        drift.edge_variance = variance
        drift.plateau += (rise - drift.plateau) / (8 if drift.plateau else 1)


@noalloc_kernel
def predict(drift: Drift, wander: float) -> None:
    """Step one window ahead. A receiver that wanders also walks, by a tenth of that."""
    drift.level += drift.slope * (drift.level_variance < _REACH)
    keep = 1 - drift.usual_slope / _SWING
    drift.level_variance += 2 * drift.covariance + drift.slope_variance + WALK**2 + wander / 100
    drift.covariance = keep * (drift.covariance + drift.slope_variance)
    drift.slope_variance += (1 - keep**2) * (drift.usual_slope**2 - drift.slope_variance)
    drift.slope *= keep
    if drift.level_variance > LOST:
        drift.level_variance, drift.covariance = LOST, 0.0


@noalloc_kernel
def update(drift: Drift, level: float, variance: float, age: int) -> None:
    """Take a measurement of the level as it was ``age`` windows ago."""
    error = level - (drift.level - age * drift.slope)
    with_level = drift.level_variance - age * drift.covariance
    with_slope = drift.covariance - age * drift.slope_variance
    total = with_level - age * with_slope + variance
    drift.level += with_level / total * error
    drift.slope += with_slope / total * error
    drift.level_variance -= with_level**2 / total
    drift.covariance -= with_level * with_slope / total
    drift.slope_variance -= with_slope**2 / total
