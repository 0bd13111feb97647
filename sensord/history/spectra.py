"""The floor, mean and peak of each band's spectrum, over periods of a quarter hour or more.

The floor is the noise model's, from its lowest survey in the period.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sensord.dsp.spectrum import BINS, NOISE_BANDWIDTH, clear_of_lines, resample
from sensord.frames import Findings, Floats, Tuning
from sensord.history.meter import LOOK_SAMPLES, Reading
from sensord.history.run import SECOND_NS, Run
from sensord.history.tables import SPECTRUM_DTYPE
from sensord.scan.tuning.stream import ScanInfo

_PERIODS_S = 900, 3600, 6 * 3600, 86400
_MOST_TUNINGS_A_DAY = 600
"""A scan of many steps gets longer periods, to keep its rows in bounds."""
_LEAST_POWER = 1e-30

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
class SpectrumRow:
    """One period of one band, as far as it has come. The arrays span the band."""

    run: Run
    start_s: int
    length_s: int
    band: Band
    full_scale_dbm: float | None
    looks: int
    total: Floats
    peak: Floats
    floor: Floats

    def __add__(self, later: "SpectrumRow") -> "SpectrumRow":
        return replace(
            self,
            looks=self.looks + later.looks,
            total=self.total + later.total,
            peak=np.maximum(self.peak, later.peak),
            floor=min(self.floor, later.floor, key=lambda floor: float(floor.sum())),
        )

    @property
    def observed_us(self) -> int:
        return round(self.looks * LOOK_SAMPLES * 1e6 / self.run.info.sample_rate_hz)

    def blobs(self) -> list[bytes]:
        """The floor, the mean and the peak, as they are stored."""
        powers = np.array([self.floor, self.total / self.looks, self.peak]).clip(min=_LEAST_POWER)
        return [levels.tobytes() for levels in (10 * np.log10(powers)).astype(SPECTRUM_DTYPE)]


class SpectrumPeriods:
    """Keeps each band's present period, so that a row is replaced whole and never re-rounded."""

    def __init__(self) -> None:
        self._rows: dict[Band, SpectrumRow] = {}
        self._floors: dict[Band, Floats] = {}

    def survey(self, findings: Findings) -> None:
        """Take the floor, if these have one."""
        if findings.floor is not None:
            band, spurs_hz, _ = Setting.of(findings)
            floor = resample(findings.floor) * (NOISE_BANDWIDTH / BINS)
            self._floors[band] = floor[_bins_of(band, findings.tuning, spurs_hz)].astype(np.float32)

    def add(self, run: Run, time_ns: int, reading: Reading, setting: Setting) -> SpectrumRow | None:
        """Return the row of this reading, if it has a look and its band has been surveyed."""
        length_s, (band, spurs_hz, full_scale_dbm) = _period_s(run), setting
        if not len(reading.powers) or (floor := self._floors.get(band)) is None:
            return None
        powers = reading.powers[:, _bins_of(band, reading.tuning, spurs_hz)]
        period = run, time_ns // SECOND_NS // length_s * length_s, length_s
        sums = len(powers), powers.sum(axis=0), powers.max(axis=0)
        row = SpectrumRow(*period, band, full_scale_dbm, *sums, floor)
        if (before := self._rows.get(band)) and (before.run, before.start_s) == period[:2]:
            row = before + row
        self._rows[band] = row
        return row


def _period_s(run: Run) -> int:
    tunings = len(run.info.tunings) if isinstance(run.info, ScanInfo) else 1
    fitting = (s for s in _PERIODS_S if tunings * 86400 / s <= _MOST_TUNINGS_A_DAY)
    return next(fitting, _PERIODS_S[-1])


def _bins_of(band: Band, tuning: Tuning, spurs_hz: Sequence[float]) -> NDArray[np.intp]:
    """For each of a band's equal parts, about a bin wide, the nearest bin clear of DC and spurs."""
    (low_hz, high_hz), bin_hz = band, tuning.sample_rate_hz / BINS
    count = max(math.ceil(round((high_hz - low_hz) / bin_hz, 6)), 1)
    middles_hz = low_hz + (np.arange(count) + 0.5) * (high_hz - low_hz) / count
    places = (middles_hz - tuning.band_hz[0]) / bin_hz - 1e-3
    clear = clear_of_lines(BINS, np.subtract(spurs_hz, tuning.center_hz) / tuning.sample_rate_hz)
    return np.asarray(clear[np.searchsorted((clear[1:] + clear[:-1]) / 2, places)])
