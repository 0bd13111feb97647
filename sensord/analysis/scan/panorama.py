"""The latest spectrum of all that a scan covers, for display."""

import numpy as np

from sensord.dsp.spectrum import BINS
from sensord.dsp.survey.spectrum import Reals
from sensord.frames import Tuning
from sensord.scanning.steps import ScanPlan, Step

_HANN_BANDWIDTH = 1.5
_BLANKED_BINS = 4


class Panorama:
    """A column has the highest bin in it, on the scale of `spectrum_dbfs`, or NaN if unheard."""

    def __init__(self, plan: ScanPlan) -> None:
        self._edges_hz = np.linspace(*plan.edges_hz, BINS + 1)
        self._rows: dict[Step, tuple[int, Reals]] = {}

    def add(self, step: Step, tuning: Tuning, spectrum: Reals, spurs: tuple[float, ...]) -> None:
        cycles, lines = np.arange(len(spectrum)) / len(spectrum) - 0.5, np.array([[0.0, *spurs]]).T
        clear = (abs(cycles - lines) * len(spectrum) > _BLANKED_BINS).all(axis=0)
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
        self._rows[step] = int(first), 10 * np.log10(highest * _HANN_BANDWIDTH / BINS + 1e-30)

    def dbfs(self) -> Reals:
        """``(BINS,)``. Any thread may ask."""
        levels = np.full(BINS, np.nan)
        for first, row in list(self._rows.values()):
            part = levels[first : first + len(row)]
            np.fmax(part, row, out=part)
        return levels
