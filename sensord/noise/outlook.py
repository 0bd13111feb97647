"""A survey integrated over channels: N(c) = ∫ |H(f - f(c))|² N(f) df, with H their filter."""

import functools
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sensord.dsp.channelizer.filters import REACH, channel_response
from sensord.dsp.covariance import LAGS_TO_BANDS
from sensord.dsp.spectrum import LOBE_BINS, cycles_of
from sensord.frames import LAGS, Floats, Mask, Reals
from sensord.noise.survey import SPUR_OF_BAND, Survey

_SPUR_OF_CHANNEL = 10 ** (3 / 10)
"""A line that stands further over a channel's noise makes it unusable, whoever makes the line."""
_HEARD_SNR = 0.7
"""Five times the error of a floor that a signal hides."""
_CELLS = 32
"""Across a channel: two for each of its sub-bands."""
_BORDERS = np.arange(-REACH * _CELLS, REACH * _CELLS + 1) / _CELLS
_MIDDLES = _BORDERS[1:] - 0.5 / _CELLS
"""Of the cells that a channel's filter reaches, in its widths."""
_LEAKAGE = 1e-6
"""Of the whole band's noise: the most that comes through a channel filter's stop band."""


class Outlook(NamedTuple):
    """What a survey expects of some channels. Powers are those of its ``antenna``."""

    antenna: int
    power: Reals
    """``(channel,)``: of the noise and the spurs."""
    error: Reals
    """``(channel,)``: as a share of that."""
    bands: Floats
    """``(channel, BANDS)``: their sub-band powers, with a mean of 1."""
    snr: Reals
    """``(channel,)``: what is always on, over ``power``."""
    spurs: Reals
    """``(channel,)``: over the noise."""
    faintest: Reals | float = -np.inf
    """``(channel,)``: the least power that is a signal, for those in the receiver's stopband."""
    fades: tuple[tuple[int, int, int], ...] = ()
    """Each channel in a fade of a wide signal, and the nearest that hear it on either side."""
    opens_busy: bool = False
    loudness: float = 1.0
    """These two are as in the survey."""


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

    cells = between(floor + _LEAKAGE * floor.mean(), _BORDERS) * _cell_gains()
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
    ratios = signal / total, total / noise - 1, faintest
    fades = _fades(survey, centers, signal / total)
    return Outlook(
        survey.antenna, total, error, bands, *ratios, fades, survey.opens_busy, survey.loudness
    )


def _fades(survey: Survey, centers: Reals, snr: Reals) -> tuple[tuple[int, int, int], ...]:
    order, fades = np.argsort(centers), []
    places = (centers[order] + 0.5) * len(survey.floor)
    for span in survey.spans:
        inside = order[(span.start <= places) & (places < span.stop)]
        (heard,) = np.nonzero(snr[inside] > _HEARD_SNR)
        for low, high in pairwise(heard):
            fades += [(faded, inside[low], inside[high]) for faded in inside[low + 1 : high]]
    return tuple(fades)


@functools.cache
def _cell_gains() -> Reals:
    return channel_response(_MIDDLES) ** 2
