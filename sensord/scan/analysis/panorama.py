"""The latest spectrum of all that a scan covers, for display."""

import math

import numpy as np

from sensord.dsp.spectrum import BINS, NOISE_BANDWIDTH, clear_of_lines, cycles_of
from sensord.frames import Reals, Tuning
from sensord.scan.tuning.steps import ScanPlan, Step

_MAX_COLUMNS = 1 << 18


class Panorama:
    """A column has the highest bin in it, on the scale of `spectrum_dbfs`, or NaN if unheard."""

    def __init__(self, plan: ScanPlan) -> None:
        (low_hz, high_hz), rate_hz = plan.edges_hz, plan.tunings[0].sample_rate_hz
        self._columns = min(math.ceil(BINS * (high_hz - low_hz) / rate_hz), _MAX_COLUMNS)
        self._edges_hz = np.linspace(low_hz, high_hz, self._columns + 1)
        self._rows: dict[Step, tuple[int, Reals]] = {}

    def add(self, step: Step, tuning: Tuning, spectrum: Reals, spurs: tuple[float, ...]) -> None:
        cycles, clear = cycles_of(len(spectrum)), clear_of_lines(len(spectrum), spurs)
        bins_hz, spectrum = (
            tuning.center_hz + cycles[clear] * tuning.sample_rate_hz,
            spectrum[clear],
        )
        first, last = np.searchsorted(
            self._edges_hz[1:-1], [step.low_hz, step.high_hz - 1], "right"
        )
        edges_hz = self._edges_hz[first : last + 2].clip(step.low_hz, step.high_hz)
        ends = np.searchsorted(bins_hz, edges_hz).clip(max=len(spectrum) - 1)
        highest = np.maximum.reduceat(spectrum, ends)[:-1]
        self._rows[step] = int(first), 10 * np.log10(highest * NOISE_BANDWIDTH / BINS + 1e-30)

    def dbfs(self) -> Reals:
        """Columns as fine as one tuning's spectrum, up to a limit. Any thread may ask."""
        levels = np.full(self._columns, np.nan)
        for first, row in list(self._rows.values()):
            part = levels[first : first + len(row)]
            np.fmax(part, row, out=part)
        return levels
