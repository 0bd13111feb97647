"""The floor, mean and peak of each band's spectrum, over periods of a quarter hour or more.

The floor comes from the lowest places in time and in frequency: it is the survey's floor under
the quietest reading of the period.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sensord.dsp.spectrum import BINS
from sensord.frames import Findings, Floats, Tuning
from sensord.history.meter import LOOK_SAMPLES, Reading
from sensord.history.run import SECOND_NS, Run
from sensord.history.tables import SPECTRUM_DTYPE
from sensord.noise.survey.floor import spectral_floor
from sensord.scan.tuning.stream import ScanInfo

_PERIODS_S = 900, 3600, 6 * 3600, 86400
_MOST_TUNINGS_A_DAY = 600
"""A scan of many steps gets longer periods, to keep its rows in bounds."""
_LEAST_POWER = 1e-30
_LINE_BINS = 3

Band = tuple[float, float]


class Setting(NamedTuple):
    """What the findings at a tuning say of it."""

    band: Band
    spurs_hz: Sequence[float] = ()
    full_scale_dbm: float | None = None

    @classmethod
    def of(cls, findings: Findings) -> "Setting":
        band = findings.sought[:2] if findings.sought else findings.tuning.band_hz
        return cls(band, findings.spurs_hz, findings.full_scale_dbm)


@dataclass(frozen=True)
class Quietest:
    rank: tuple[int, float]
    """The lower the better: a longer reading first, and then the lower mean in decibels."""
    tuning: Tuning
    power: Floats


@dataclass(frozen=True)
class SpectrumRow:
    """One period of one band, as far as it has come. ``total`` and ``peak`` span the band."""

    run: Run
    start_s: int
    length_s: int
    band: Band
    full_scale_dbm: float | None
    looks: int
    total: Floats
    peak: Floats
    quietest: Quietest

    def __add__(self, later: "SpectrumRow") -> "SpectrumRow":
        return replace(
            self,
            looks=self.looks + later.looks,
            total=self.total + later.total,
            peak=np.maximum(self.peak, later.peak),
            quietest=min(self.quietest, later.quietest, key=lambda quietest: quietest.rank),
        )

    @property
    def observed_us(self) -> int:
        return round(self.looks * LOOK_SAMPLES * 1e6 / self.run.info.sample_rate_hz)

    def blobs(self) -> list[bytes]:
        """The floor, the mean and the peak, as they are stored."""
        whole_floor, _ = spectral_floor(self.quietest.power.astype(np.float64))
        floor = whole_floor[_bins_of(self.band, self.quietest.tuning)]
        powers = np.array([floor, self.total / self.looks, self.peak]).clip(min=_LEAST_POWER)
        return [levels.tobytes() for levels in (10 * np.log10(powers)).astype(SPECTRUM_DTYPE)]


class Spectra:
    """Keeps each band's present period, so that a row is replaced whole and never re-rounded."""

    def __init__(self) -> None:
        self._rows: dict[Band, SpectrumRow] = {}

    def add(self, run: Run, time_ns: int, reading: Reading, setting: Setting) -> SpectrumRow:
        """Take a reading that has a look or more, and return its row."""
        tuning, length_s, (band, spurs_hz, full_scale_dbm) = reading.tuning, _period_s(run), setting
        powers = reading.powers[:, _clear_bins(tuning, spurs_hz)]
        bins, total = _bins_of(band, tuning), powers.sum(axis=0)
        mean = total / len(powers)
        rank = -len(powers), float(np.log(mean + _LEAST_POWER).mean())
        period = run, time_ns // SECOND_NS // length_s * length_s, length_s
        sums = len(powers), total[bins], powers.max(axis=0)[bins]
        row = SpectrumRow(*period, band, full_scale_dbm, *sums, Quietest(rank, tuning, mean))
        if (before := self._rows.get(band)) and (before.run, before.start_s) == period[:2]:
            row = before + row
        self._rows[band] = row
        return row


def _period_s(run: Run) -> int:
    tunings = len(run.info.tunings) if isinstance(run.info, ScanInfo) else 1
    fitting = (s for s in _PERIODS_S if tunings * 86400 / s <= _MOST_TUNINGS_A_DAY)
    return next(fitting, _PERIODS_S[-1])


def _clear_bins(tuning: Tuning, spurs_hz: Sequence[float]) -> NDArray[np.intp]:
    """Each bin itself, or the nearest that is clear of DC and of the spurs."""
    bins = np.arange(BINS)
    lines = (np.append(spurs_hz, tuning.center_hz) - tuning.band_hz[0]) / tuning.sample_rate_hz
    clear = bins[(abs(bins - BINS * lines[:, np.newaxis]) >= _LINE_BINS).all(axis=0)]
    return np.asarray(clear[np.searchsorted((clear[1:] + clear[:-1]) / 2, bins)])


def _bins_of(band: Band, tuning: Tuning) -> NDArray[np.intp]:
    """For each of a band's equal parts, which are about a bin wide, the tuning's nearest bin."""
    (low_hz, high_hz), bin_hz = band, tuning.sample_rate_hz / BINS
    count = max(math.ceil(round((high_hz - low_hz) / bin_hz, 6)), 1)
    middles_hz = low_hz + (np.arange(count) + 0.5) * (high_hz - low_hz) / count
    places = (middles_hz - tuning.band_hz[0]) / bin_hz + 0.5 - 1e-3
    return places.astype(np.intp).clip(0, BINS - 1)
