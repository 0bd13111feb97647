"""Training streams put into states of the background that few scenes reach."""

import numpy as np

from sensord_models.features import BAND_POWER, CONTEXT, POWER, SHARED
from sensord_models.training.scenes import Stream

_QUIET, _OVERWHELMING = 0.8, 2.0
"""The power feature of windows that are 2 and 8 standard deviations over the floor."""
_CONTEXT_WINDOWS = 64


def vary_context(rng: np.random.Generator, stream: Stream) -> None:
    """Where a stream's signals are overwhelming, put the background's state at random.

    Real air puts it in states that no scene does, and a strong signal must be found in them all.
    """
    on = stream.occupied > 0
    power = stream.features[:, POWER]
    doubtful = np.where(on, power < _OVERWHELMING, power > _QUIET)
    if doubtful.sum() < on.sum() / 3:
        shares = rng.uniform(-0.5, 1.1, (len(on) // _CONTEXT_WINDOWS, len(CONTEXT)))
        context = shares.clip(0, 1).repeat(_CONTEXT_WINDOWS, axis=0) * list(CONTEXT.values())
        stream.features[:, list(CONTEXT)] = context
        stream.weight[doubtful] = stream.strong[doubtful] = 0


def join_band(rng: np.random.Generator, stream: Stream) -> None:
    """Make a lone channel one of several that are evened out, whose strong bursts fill the band."""
    features = stream.features
    if not features[:, POWER].all():  # a window that is not judged has no features
        return
    wide = (stream.occupied > 0) & (features[:, POWER] > rng.uniform(1.5, _OVERWHELMING))
    features[:, SHARED] = rng.uniform(0.3, 1)
    features[:, BAND_POWER] = rng.normal(0, 0.4, len(wide)) + wide * rng.uniform(1.4, 3)
