"""A survey integrated over channels: N(c) = ∫ |H(f - f(c))|² N(f) df, with H their filter."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sensord.dsp.channelizer.filters import REACH, channel_response
from sensord.dsp.covariance import LAGS_TO_BANDS
from sensord.dsp.spectrum import LOBE_BINS, cycles_of
from sensord.frames import LAGS, Floats, Mask, Reals
from sensord.noise.lines import SPUR_OF_BAND
from sensord.noise.survey import Survey

_SPUR_OF_CHANNEL = 10 ** (3 / 10)
"""A line that stands further over a channel's noise makes it unusable, whoever makes the line."""
_CELLS = 32
"""Across a channel: two for each of its sub-bands."""
_BORDERS = np.arange(-REACH * _CELLS, REACH * _CELLS + 1) / _CELLS
_MIDDLES = _BORDERS[1:] - 0.5 / _CELLS
"""Of the cells that a channel's filter reaches, in its widths."""
_LEAKAGE = 1e-6
"""Of the whole band's noise: the most that comes through a channel filter's stop band."""


class Outlook(NamedTuple):
    """What a survey expects of each channel. Powers are those of its ``antenna``."""

    antenna: int
    power: Reals
    error: Reals
    bands: Floats
    """Of the noise and the spurs: their power, the share that it may be out, and its sub-bands."""
    snr: Reals
    spurs: Reals
    """What is always on, over ``power``, and the spurs over the noise."""
    faintest: Reals | float = -np.inf
    """The least power that is a signal, for those in the receiver's stopband."""
    spans: Sequence[NDArray[np.intp]] = ()
    """The channels in each of the survey's, in order of frequency."""
    loudness: float = 1.0


def integrate(
    survey: Survey, centers: Reals, width: float, ignore: Sequence[tuple[float, float]] = ()
) -> Outlook:
    """For channels of one width, in cycles per sample as the ``ignore`` ranges are."""
    floor, bins = survey.floor, len(survey.floor)

    def heard(cycles: Reals) -> Mask:
        outside = (abs(cycles - (a + b) / 2) > (b - a) / 2 + LOBE_BINS / bins for a, b in ignore)
        return np.asarray(np.all([np.isfinite(cycles), *outside], axis=0))

    def between(density: Reals, across: Reals) -> Reals:
        """Between these places in each channel. A sampled band is a circle."""
        borders = (np.arange(3 * bins + 1) - 0.5) / bins - 1.5
        totals = np.cumsum(np.r_[0, np.tile(density, 3)]) / bins
        edges = centers[:, np.newaxis] + width * across
        return np.asarray(np.diff(np.interp(edges, borders, totals)))

    cells = between(floor + _LEAKAGE * floor.mean(), _BORDERS) * channel_response(_MIDDLES) ** 2
    noise, whole = cells.sum(axis=1), np.array([-0.5, 0.5])
    signal = between((survey.spectrum - floor) * heard(cycles_of(bins)), whole)[:, 0]
    spur = np.minimum(SPUR_OF_BAND * floor.mean(), _SPUR_OF_CHANNEL * noise)
    spur *= not survey.spurs_notched
    for cycles, power in survey.lines:
        place = (cycles - centers) / width
        cell, inside = np.searchsorted(_BORDERS, place) - 1, abs(place) <= 0.5
        inside &= heard(np.array(cycles))
        signal += power * (inside & (power >= spur))
        cells[inside & (power < spur), cell[inside & (power < spur)]] += power

    total = cells.sum(axis=1)
    turns = np.outer(_MIDDLES, np.arange(1, LAGS + 1))
    lags = cells @ np.exp(2j * np.pi * turns) / total[:, np.newaxis]
    bands = np.asarray(1 + (lags @ LAGS_TO_BANDS.T).real, np.float32)
    error = between(survey.error, whole)[:, 0] / width
    faintest = np.where(noise < survey.faintest * width, survey.faintest * width, -np.inf)
    order, ratios = np.argsort(centers), (signal / total, total / noise - 1, faintest)
    spans = [order[slice(*np.searchsorted(centers[order] + 0.5, span))] for span in survey.spans]
    return Outlook(survey.antenna, total, error, bands, *ratios, spans, survey.loudness)
