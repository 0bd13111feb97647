"""Wander: how much more the noise's log power varies than the θ of steady Gaussian noise.

    W = max(mean(r² | r < 0) - 1.2 θ,  median(Δr²) / 0.91 - 2 θ,  0)

A signal only adds power, so the residuals r under the floor show the noise alone. They miss a
receiver that rests at its lowest level and keeps jumping up. The changes Δr from window to window
show that, and their median passes over the edges of bursts. Neither counts while a signal shows in
the shape, because the floor is then out of date.
"""

import math

from sensord.jit import noalloc_kernel

MEDIAN_SQUARE = 0.91
"""Of the difference between two standard normal values."""
WIDEST = 0.6
"""About 2.5 dB. A window further above the floor is no evidence of wander."""

_MEMORY_WINDOWS = 256
_LOWEST_SIGMAS = 5.0
"""A window further down is a dip."""
_MARGINS = 1.2, 2.0
"""For the error of each estimate."""


class Scatter:
    below: float
    below_weight: float
    change: float
    """The median of Δr²."""
    change_weight: float
    last: float
    """NaN after a signal."""


@noalloc_kernel
def wander(scatter: Scatter, sample_var: float) -> float:
    """A floor that wanders at all does so with a heavy upper tail: a clear excess counts double."""
    slow = scatter.below - _MARGINS[0] * sample_var
    excess = max(slow, scatter.change / MEDIAN_SQUARE - _MARGINS[1] * sample_var, 0.0)
    return excess * (1 + min(excess / sample_var, 1.0))


@noalloc_kernel
def fresh(scatter: Scatter, sample_var: float) -> float:
    """The part of the variance that shows from one window to the next."""
    return min(
        max(scatter.change / MEDIAN_SQUARE, sample_var), sample_var + wander(scatter, sample_var)
    )


@noalloc_kernel
def lasting(scatter: Scatter, sample_var: float) -> float:
    """The rest of it."""
    return sample_var + wander(scatter, sample_var) - fresh(scatter, sample_var)


@noalloc_kernel
def mean_variance(scatter: Scatter, sample_var: float, windows: int) -> float:
    """Of the mean of so many."""
    return fresh(scatter, sample_var) / windows + lasting(scatter, sample_var)


@noalloc_kernel
def update(
    scatter: Scatter, residual: float, sample_var: float, floor_var: float, featureless: bool
) -> None:
    """``floor_var`` is the floor's variance. A ``featureless`` window has the noise's shape."""
    variance = sample_var + wander(scatter, sample_var)
    if featureless and -_LOWEST_SIGMAS * math.sqrt(variance + floor_var) < residual < 0:
        scatter.below_weight = min(scatter.below_weight + 1, _MEMORY_WINDOWS)
        square = residual**2 * variance / (variance + floor_var)
        scatter.below += (square - scatter.below) / scatter.below_weight
    residual = residual if featureless and abs(residual) < WIDEST else math.nan
    change, scatter.last = (residual - scatter.last) ** 2, residual
    if not math.isnan(change):  # Robbins and Monro's running median
        scatter.change_weight = min(scatter.change_weight + 1, _MEMORY_WINDOWS)
        rate = 3 / (scatter.change_weight + 8)
        scatter.change = max(
            scatter.change * (1 + (rate if change > scatter.change else -rate)), sample_var / 4
        )
