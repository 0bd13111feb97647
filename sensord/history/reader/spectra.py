"""A history's spectra, summed over a range for each band."""

import numpy as np

from sensord.history.packing import Doubles
from sensord.history.reader.excerpt import Excerpt
from sensord.history.reader.snapshot import run_spans
from sensord.history.reader.spans import Span
from sensord.history.tables import SPECTRUM_DTYPE

_LONGEST_PERIOD_S = 86400

_ROWS = """
SELECT low_hz, high_hz, start_s, length_s, observed_us, full_scale_dbm,
    floor_dbfs, mean_dbfs, peak_dbfs
FROM spectra WHERE run = ?1 AND start_s > ?2 - ?4 AND start_s + length_s > ?2 AND start_s < ?3
"""

BandSums = dict[tuple[float, float, int], Doubles]
"""By a band's edges and its count of bins, sums like those of `no_sums`."""


def no_sums(size: int) -> Doubles:
    """Weights, weighted floors in decibels, weighted powers, and the highest peaks."""
    return np.vstack([np.zeros((3, size)), np.full(size, np.nan)])


def read_spectra(excerpt: Excerpt, in_dbm: bool) -> tuple[BandSums, Span]:
    """With the time that they are from, in which each period counts whole."""
    bands: BandSums = {}
    since_s, until_s = np.inf, -np.inf
    for run, (first, last) in run_spans(excerpt.db, excerpt.slots).items():
        rows = excerpt.db.execute(_ROWS, (run, *excerpt.slots, _LONGEST_PERIOD_S))
        for low_hz, high_hz, start_s, length_s, weight, full_scale_dbm, *blobs in rows:
            if in_dbm and full_scale_dbm is None:
                continue
            levels = np.array([np.frombuffer(blob, SPECTRUM_DTYPE) for blob in blobs], np.float64)
            floor, mean, peak = levels + (full_scale_dbm if in_dbm else 0)
            sums = bands.setdefault((low_hz, high_hz, len(floor)), no_sums(len(floor)))
            sums[:3] += weight * np.array([np.ones(len(floor)), floor, 10 ** (mean / 10)])
            np.fmax(sums[3], peak, out=sums[3])
            since_s = min(since_s, max(start_s, first))
            until_s = max(until_s, min(start_s + length_s, last))
    return bands, (since_s, until_s)
