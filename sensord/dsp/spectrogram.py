"""The grid in which signals are sought: transforms that overlap by half, two of them to a row.

A cell of w bins and r rows holds about w r independent samples.
"""

import functools
from typing import NamedTuple

import numpy as np

from sensord.dsp import spectrum
from sensord.dsp.spectrum import BINS
from sensord.frames import Floats, Mask, Samples

ROW_SAMPLES = BINS
MARGIN_SAMPLES = BINS // 4
"""A row's transforms reach so far past each of its ends."""
TILE_ROWS = 32
"""So many are made at a time."""
DC_BINS = slice(BINS // 2 - 1, BINS // 2 + 2)

_DC = spectrum.transform(np.ones(BINS, np.complex64))[0, DC_BINS]


class Box(NamedTuple):
    """Rows and bins, the upper limits exclusive."""

    start: int
    end: int
    low: int
    high: int

    @property
    def rows(self) -> int:
        return self.end - self.start

    @property
    def bins(self) -> int:
        return self.high - self.low

    def overlap(self, other: "Box") -> int:
        """In bins. A gap is negative."""
        return min(self.high, other.high) - max(self.low, other.low)


class Tile(NamedTuple):
    """Some rows, ``(row, ..., bin)``. All but ``heard`` and ``level`` are in units of the noise."""

    planes: Floats
    power: Floats
    heard: Floats
    level: Floats
    claim: Floats
    """How far each bin may stand over the floor with no signal in it."""
    spurs: Floats
    trust: Floats
    """``(bin,)``: it scales a mean over rows for the floor's own error."""
    reference: Mask
    """``(bin,)``: those that the level was taken from."""

    @classmethod
    def allocate(cls, rows: int, antennas: int) -> "Tile":
        power, heard, claim, spurs = np.zeros((4, rows, BINS), np.float32)
        planes, level = np.zeros((rows, antennas, antennas, BINS), "f4"), np.ones(rows, "f4")
        return cls(planes, power, heard, level, claim, spurs, np.ones(BINS, "f4"), claim[0] == 0)


def transform(samples: Samples, dc: Samples) -> Samples:
    """Whole rows and their margins, less each antenna's DC, to ``(antenna, transform, bin)``."""
    spectra = spectrum.transform(samples)
    spectra[..., DC_BINS] -= dc[:, np.newaxis, np.newaxis] * _DC
    return spectra


def dc_of(spectra: Samples) -> Samples:
    """``(antenna, transform)``: the mean sample, which the taper keeps clear of strong signals."""
    return np.asarray(spectra[..., BINS // 2] / _DC[1])


def line_shape(cycles: float) -> Floats:
    """The bins of a tone of unit power, at so many cycles a sample from the centre."""
    tone = np.exp(2j * np.pi * cycles * np.arange(BINS)).astype(np.complex64)
    return np.asarray(spectrum.periodograms(tone)[0])


@functools.lru_cache(4096)
def independent_samples(rows: int, bins: int) -> float:
    return spectrum.independent_samples(2 * rows, bins)
