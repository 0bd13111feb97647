"""Wander: how much more the noise's log power varies than the θ of steady Gaussian noise.

    W = max(mean(r² | r < 0) - 1.2 θ,  median(Δr²) / 0.91 - 2 θ,  0)

A signal only adds power, so the residuals r under the floor show the noise alone. They miss a
receiver that rests at its lowest level and keeps jumping up. The changes Δr from window to window
show that, and their median passes over the edges of bursts. Neither counts while a signal shows in
the shape, because the floor is then out of date.
"""

import math

from sensord.jit import noalloc_kernel
from sensord.noise.background.gate import LOW, RECENT

MEDIAN_SQUARE = 0.91
"""Of the difference between two standard normal values."""
WIDEST = 0.6
"""2.5 dB, as far as a dongle's noise hops. A window further up is no evidence of wander."""

_MEMORY_WINDOWS = 256
"""They give a variance to a tenth."""
_MARGINS = 1.2, 2.0
"""On θ: for that error, and for the median's, which is several times as large."""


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
def mean_variance(scatter: Scatter, sample_var: float, lasting: bool) -> float:
    """Of the mean of `RECENT` windows. Wander that is too slow to average out counts if asked."""
    total = sample_var + wander(scatter, sample_var)
    fresh = min(max(scatter.change / MEDIAN_SQUARE, sample_var), total)
    return fresh / RECENT + lasting * (total - fresh)


@noalloc_kernel
def update(
    scatter: Scatter, residual: float, sample_var: float, floor_var: float, featureless: bool
) -> None:
    """``floor_var`` is the floor's variance. A ``featureless`` window has the noise's shape."""
    variance = sample_var + wander(scatter, sample_var)
    if featureless and LOW * math.sqrt(variance + floor_var) < residual < 0:
        scatter.below_weight = min(scatter.below_weight + 1, _MEMORY_WINDOWS)
        square = residual**2 * variance / (variance + floor_var)
        scatter.below += (square - scatter.below) / scatter.below_weight
    residual = residual if featureless and abs(residual) < WIDEST else math.nan
    change, scatter.last = (residual - scatter.last) ** 2, residual
    if not math.isnan(change):  # Robbins and Monro's running median
        scatter.change_weight = min(scatter.change_weight + 1, _MEMORY_WINDOWS)
        rate = (3 if change > scatter.change else -3) / (scatter.change_weight + RECENT)
        scatter.change = max(scatter.change * (1 + rate), sample_var / 4)
