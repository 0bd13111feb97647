"""What the windows of the warm-up say by themselves: which are quiet, and how steady those are."""

import numpy as np
from numpy.typing import NDArray

from sensord.dsp.covariance import BAND_VARIANCE, BANDS_TO_LAGS
from sensord.frames import CovarianceFrames, Floats, Mask, Reals, Samples
from sensord.noise.background.gate import RECENT, SUSPECT
from sensord.noise.background.jumps import LARGEST
from sensord.noise.background.scatter import MEDIAN_SQUARE, WIDEST

SHAPE_TOLERANCE = 0.1
"""Two shapes of noise are alike if their sub-bands and coherences differ by no more."""


def log_powers(matrices: Samples) -> tuple[Reals, Mask]:
    """Return ``(window, channel)`` levels, and the ``(channel, antenna)`` that they are of.

    Those are the antennas that are live in a channel's best window. Other windows are NaN.
    """
    powers = np.diagonal(matrices, axis1=2, axis2=3).real.astype(np.float64)
    alive = (powers > 1e-30) & (powers < 1e30)
    live = alive[alive.sum(axis=2).argmax(axis=0), np.arange(alive.shape[1])]
    usable = (alive == live).all(axis=2) & live.any(axis=1)
    return np.log(np.where(usable, mean_of(powers, alive, axis=2)[..., 0], np.nan)), live


def mean_of(values: Reals, where: Mask, axis: int) -> Reals:
    """With the axis kept, and 0 where there are none."""
    total = values.sum(axis, where=where, keepdims=True)
    return np.asarray(total / where.sum(axis, keepdims=True).clip(1))


def lowest_cluster(levels: Reals, bands: Floats, samples: float, standing: bool) -> Mask:
    """It is as wide as Gaussian noise scatters, or as wander goes if no signal is ``standing``."""
    ranked = np.argsort(levels)[: np.isfinite(levels).sum()]
    lowest = ranked[int(len(ranked) >= RECENT)]  # one low window may be a glitch
    sample_var = (1 + 2 * np.sum(abs(BANDS_TO_LAGS @ bands[lowest]) ** 2)) / samples
    above = levels - levels[lowest]
    near = abs(above) < max(WIDEST, 2 * SUSPECT * sample_var**0.5)
    unsteady = median_change(np.where(near, above, np.nan)) > 2 * MEDIAN_SQUARE * sample_var
    if unsteady and not standing:
        return np.asarray(near)
    middle = np.median(above[abs(above) < (SUSPECT + 1) * sample_var**0.5])
    return np.asarray(abs(above - middle) < SUSPECT * sample_var**0.5)


def median_change(residuals: Reals) -> float:
    """Of the squares of those that are not NaN. NaN if they are too few to tell."""
    squares = np.diff(residuals) ** 2
    squares = squares[np.isfinite(squares)]
    return float(np.median(squares)) if len(squares) > 2 else np.nan


def opening_level(frames: CovarianceFrames, residuals: Reals, quiet: Mask, window: float) -> float:
    """Where the floor starts: over the quiet windows, if those are one dip in noise alone."""
    known = quiet.any(axis=0)
    low = np.flatnonzero(2 * quiet.sum(axis=1) > known.sum())
    first = low[0] if len(low) else 0
    if first < np.clip(len(quiet) / RECENT, 2, RECENT) or np.diff(low).max(initial=0) > RECENT:
        return 0.0

    def shape(part: slice | NDArray[np.intp]) -> Reals:
        matrices = abs(np.nan_to_num(frames.matrices[part][:, known]).mean(axis=0))
        power = np.diagonal(matrices, axis1=1, axis2=2).mean(axis=1, keepdims=True)
        bands = frames.bands[part][:, known].mean(axis=0) / BAND_VARIANCE**0.5
        return np.hstack([matrices.reshape(len(power), -1) / power, bands])

    opening = residuals[: first - 1, known].mean(axis=1)  # the last one may lie on the edge
    added = np.median((shape(slice(first - 1)) - shape(low)).max(axis=1))
    featureless = added < SHAPE_TOLERANCE + SUSPECT * (window * min(len(low), len(opening))) ** -0.5
    steady = SUSPECT * opening.std() < opening.mean() < LARGEST
    return float(opening.mean()) if featureless and steady else 0.0
