"""A history's spectra, joined over a range into one floor, mean and peak."""

from dataclasses import dataclass

import numpy as np

from sensord.history.tables import SPECTRUM_DTYPE
from sensord.report.axis import Axis
from sensord.report.grid import Doubles, ratio
from sensord.report.runs import Record
from sensord.report.times import Span

COLUMNS = 1024
_HANN_BANDWIDTH = 1.5
"""In bins."""
_LONGEST_PERIOD_S = 86400

_ROWS = """
SELECT low_hz, high_hz, start_s, length_s, observed_us, full_scale_dbm,
    floor_dbfs, mean_dbfs, peak_dbfs
FROM spectra WHERE run = ?1 AND start_s > ?2 - ?4 AND start_s + length_s > ?2 AND start_s < ?3
"""


@dataclass(frozen=True)
class Spectrum:
    axis: Axis
    levels_db: Doubles
    """``(3, COLUMNS)`` evenly along the axis: the floor, the mean and the peak. NaN if unheard."""
    bandwidth_hz: float
    """The resolution bandwidth: a level is the power in so much."""
    span: Span
    """The time that it is from. Its periods count whole, so that may reach outside the range."""


def read_spectrum(record: Record, in_dbm: bool) -> Spectrum | None:
    """The floor is a mean in decibels. A column has the highest mean and peak of its bins."""
    bands: dict[tuple[float, float, int], Doubles] = {}
    periods: list[Span] = []
    for run in record.runs:
        rows = record.db.execute(_ROWS, (run.id, *record.slots, _LONGEST_PERIOD_S))
        query = "SELECT start_ns / 1e9, end_ns / 1e9 FROM runs WHERE id = ?"
        first, last = record.db.execute(query, (run.id,)).fetchone()
        for low_hz, high_hz, start_s, length_s, weight, full_scale_dbm, *blobs in rows:
            if in_dbm and full_scale_dbm is None:
                continue
            levels = np.array([np.frombuffer(blob, SPECTRUM_DTYPE) for blob in blobs], np.float64)
            floor, mean, peak = levels + (full_scale_dbm if in_dbm else 0)
            sums = bands.setdefault((low_hz, high_hz, len(floor)), _no_sums(len(floor)))
            sums[:3] += weight * np.array([np.ones(len(floor)), floor, 10 ** (mean / 10)])
            np.fmax(sums[3], peak, out=sums[3])
            periods = [*periods[:1], (max(start_s, first), min(start_s + length_s, last))]
    if not bands:
        return None
    axis = Axis(band[:2] for band in bands)
    bin_hz = max((high_hz - low_hz) / bins for low_hz, high_hz, bins in bands)
    span = periods[0][0], periods[-1][1]
    return Spectrum(axis, _columns(axis, bands, bin_hz), _HANN_BANDWIDTH * bin_hz, span)


def _no_sums(size: int) -> Doubles:
    """Weights, weighted floors in decibels, weighted powers, and the highest peaks."""
    return np.vstack([np.zeros((3, size)), np.full(size, np.nan)])


def _columns(axis: Axis, bands: dict[tuple[float, float, int], Doubles], bin_hz: float) -> Doubles:
    """Where bands overlap they count by their time. Noise is scaled to bins of ``bin_hz``."""
    total = _no_sums(COLUMNS)
    for (low_hz, high_hz, bins), sums in bands.items():
        low, high = COLUMNS * axis.place([low_hz, high_hz])
        first = min(round(low), COLUMNS - 1)
        columns = np.arange(first, max(round(high), first + 1))
        starts = ((columns - first) * bins // len(columns)).astype(np.intp)
        weight, scale = sums[0, 0], bin_hz * bins / (high_hz - low_hz)
        floor = np.add.reduceat(sums[1], starts) / np.diff(starts, append=bins).clip(min=1)
        mean, peak = np.maximum.reduceat(sums[2:], starts, axis=1)
        scale_db = 10 * np.log10(scale)
        total[:3, columns] += [
            np.full(len(columns), weight),
            floor + weight * scale_db,
            mean * scale,
        ]
        total[3, columns] = np.fmax(total[3, columns], peak + scale_db)
    floor, mean = ratio(total[1:3], total[0])
    return np.array([floor, 10 * np.log10(mean), total[3]])
