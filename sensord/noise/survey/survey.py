"""The band's spectrum and floor, and what they lead one to expect in each channel."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from sensord.dsp.channelizer.filters import REACH, channel_response
from sensord.dsp.conditioning.clipping import count_clipped
from sensord.dsp.covariance import LAGS_TO_BANDS
from sensord.frames import LAGS, Floats, Samples, SteadyLine, Tuning
from sensord.noise.survey.floor import Mask, spectral_floor
from sensord.noise.survey.gaps import lower_to_gaps
from sensord.noise.survey.spectrum import DC_BINS, Line, Reals, split_lines, steady_spectra
from sensord.noise.survey.structure import signal_share

SPUR_OF_BAND = 10 ** (-8 / 10)
SPUR_OF_CHANNEL = 10 ** (3 / 10)
"""A line is the receiver's if it is under both of these, over the noise."""

_COARSE = 0.2
"""The share of values that equal the one before, once noise is under about 1.5 converter steps."""
_CLIPPED = 0.01
_ASSUMED_NOISE = 0.25
"""The share of the power under OFDM that fills the band, where nothing measures it."""
_SHOWING = 1 / 8
"""Of the band."""
_LISTED_LINES = 32
_OPENING = 8192
_CELLS = 32
"""Across a channel."""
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
    bands: Floats
    """``(channel, BANDS)``: their sub-band powers, with a mean of 1."""
    snr: Reals
    """``(channel,)``: what is always on, over ``power``."""
    spurs: Reals
    """``(channel,)``: over the noise."""
    opens_busy: bool = False


@dataclass(frozen=True)
class Survey:
    """Spectra run from the band's lower edge upwards, and their mean is a power."""

    antenna: int
    spectrum: Reals
    """What is there most of the time, less the lines."""
    floor: Reals
    lines: tuple[Line, ...]
    opens_busy: bool
    """The very first samples have structure, so if they are louder than the rest it is no noise."""
    spurs_notched: bool = False
    """A scan has shown which lines are the receiver's, so any other is a signal however weak."""

    @classmethod
    def measure(cls, samples: Samples, antenna: int = 0) -> "Survey | None":
        """From one antenna's finite samples. None if they are constant."""
        scale = float(samples.std(dtype=np.complex128).real)
        if not scale:
            return None
        # Rounding and clipping take the Gaussian envelope from noise, and rounding leaves it gaps.
        coarse = np.mean(samples.real[1:] == samples.real[:-1]) > _COARSE
        clipped = count_clipped(samples[np.newaxis]).sum() > _CLIPPED * 2 * len(samples)
        envelope = not (coarse or clipped)
        samples = (samples - samples.mean()) * np.float32(1 / scale)
        steady, least = steady_spectra(samples)
        floor, hump = spectral_floor(steady)

        plain = ndimage.minimum_filter1d(steady < 3 * floor, 3, mode="wrap")
        plain[len(floor) // 2] = False
        for bins in plain & (floor > floor.mean() / 100), plain & hump:
            if share := signal_share(samples, bins, envelope=envelope):
                floor = _under_signal(floor, bins, share)
                break
        if not coarse:
            floor = lower_to_gaps(floor, samples)
        lines, spectrum = split_lines(steady, least, floor)
        lines = [line._replace(power=line.power * scale**2) for line in lines]
        opens_busy = bool(signal_share(samples[:_OPENING], plain, envelope=envelope))
        return cls(antenna, spectrum * scale**2, floor * scale**2, tuple(lines), opens_busy)

    def steady_lines(self, tuning: Tuning) -> tuple[SteadyLine, ...]:
        """The strongest few, in order of frequency."""
        strongest = sorted(self.lines, key=lambda line: line.power)[-_LISTED_LINES:]
        return tuple(
            SteadyLine(
                round(tuning.center_hz + cycles * tuning.sample_rate_hz),
                round(10 * math.log10(power), 1),
                round(10 * math.log10(power / self.floor.mean()), 1),
            )
            for cycles, power in sorted(strongest)
        )

    def outlook(
        self, centers: Reals, width: float, ignore: Sequence[tuple[float, float]] = ()
    ) -> Outlook:
        """For channels of one width, in cycles per sample as the ``ignore`` ranges are."""
        bins = len(self.floor)

        def heard(cycles: Reals) -> Mask:
            outside = (abs(cycles - (a + b) / 2) > (b - a) / 2 + DC_BINS / bins for a, b in ignore)
            return np.asarray(np.all([np.isfinite(cycles), *outside], axis=0))

        def integrate(density: Reals, across: Reals) -> Reals:
            """Between these places in each channel. A sampled band is a circle."""
            borders = (np.arange(3 * bins + 1) - 0.5) / bins - 1.5
            totals = np.cumsum(np.r_[0, np.tile(density, 3)]) / bins
            edges = centers[:, np.newaxis] + width * across
            return np.asarray(np.diff(np.interp(edges, borders, totals)))

        cells = integrate(self.floor + _LEAKAGE * self.floor.mean(), _BORDERS) * _cell_gains()
        noise = cells.sum(axis=1)
        excess = (self.spectrum - self.floor) * heard(np.arange(bins) / bins - 0.5)
        signal = integrate(excess, np.array([-0.5, 0.5]))[:, 0]
        spur = np.minimum(SPUR_OF_BAND * self.floor.mean(), SPUR_OF_CHANNEL * noise)
        spur *= not self.spurs_notched
        for cycles, power in self.lines:
            place = (cycles - centers) / width
            cell, inside = np.searchsorted(_BORDERS, place) - 1, abs(place) <= 0.5
            inside &= heard(np.array(cycles))
            signal += power * (inside & (power >= spur))
            cells[inside & (power < spur), cell[inside & (power < spur)]] += power

        power = cells.sum(axis=1)
        turns = np.outer(_MIDDLES, np.arange(1, LAGS + 1))
        lags = cells @ np.exp(2j * np.pi * turns) / power[:, np.newaxis]
        bands = np.asarray(1 + (lags @ LAGS_TO_BANDS.T).real, np.float32)
        return Outlook(
            self.antenna, power, bands, signal / power, power / noise - 1, self.opens_busy
        )


@functools.cache
def _cell_gains() -> Reals:
    return channel_response(_MIDDLES) ** 2


def _under_signal(floor: Reals, bins: Mask, share: float) -> Reals:
    """What was taken for the floor in these bins is a signal: look beside it, or under it."""
    power = floor[bins].mean()
    lower = np.sort(floor[floor < power / 2])
    # The floor shows where the spectrum beside the signal is flattest, and not in a roll-off.
    span = len(lower) // 4
    shows = len(lower) > _SHOWING * len(floor)
    beside = lower[np.argmin(lower[span:] / lower[:-span]) + span // 2] if shows else np.nan
    noise = np.fmin(beside, (1 - share) * power)
    # In a few bins between signals, a prefix belongs to their skirts.
    assumed = _ASSUMED_NOISE * power if bins.mean() > 1 / 2 else np.inf
    return floor.clip(max=assumed if np.isnan(noise) else noise)
