"""A history's spectra, joined over a range into one floor, mean and peak."""

from dataclasses import dataclass

import numpy as np

from sensord.channels.occupancy import ratio
from sensord.history.packing import Doubles
from sensord.history.reader.excerpt import Excerpt
from sensord.history.reader.spans import Span
from sensord.history.reader.spectra import BandSums, no_sums, read_spectra
from sensord.report.axis import Axis

COLUMNS = 1024
_HANN_BANDWIDTH = 1.5
"""In bins."""


@dataclass(frozen=True)
class Spectrum:
    axis: Axis
    levels_db: Doubles
    """``(3, COLUMNS)`` evenly along the axis: the floor, the mean and the peak. NaN if unheard."""
    bandwidth_hz: float
    """The resolution bandwidth: a level is the power in so much."""
    span: Span
    """The time that it is from. Its periods count whole, so that may reach outside the range."""


def read_spectrum(excerpt: Excerpt, in_dbm: bool) -> Spectrum | None:
    """The floor is a mean in decibels. A column has the highest mean and peak of its bins."""
    bands, span = read_spectra(excerpt, in_dbm)
    if not bands:
        return None
    axis = Axis(band[:2] for band in bands)
    bin_hz = max((high_hz - low_hz) / bins for low_hz, high_hz, bins in bands)
    return Spectrum(axis, _columns(axis, bands, bin_hz), _HANN_BANDWIDTH * bin_hz, span)


def _columns(axis: Axis, bands: BandSums, bin_hz: float) -> Doubles:
    """Where bands overlap they count by their time. Noise is scaled to bins of ``bin_hz``."""
    total = no_sums(COLUMNS)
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
