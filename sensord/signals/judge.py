"""A cell's covariance matrix and sub-band powers, put to the detector as one window.

The detector's threshold for an event holds for one window at a time, and the plane has thousands of
cells for each. So a cell's evidence is first lessened by about the log of that number: its power's
z² / 2 by `_POWER_NATS`, and its T = n Σ |c|², which noise makes a gamma variate, by more.
"""

import math

import numpy as np

from sensord.dsp.planes import Matrix, unpack
from sensord.frames import BANDS, FIT, Floats, WhitenedFrames
from sensord.interfaces import Detector
from sensord.signals.cells.screen import FEWEST_COHERENT_SAMPLES, Cell

_WINDOW = 1024
"""A cell of any size is given as a window of this length that stands out as far."""
_STRONG_SIGMAS = 30.0
_STRONG_COHERENCE = 30.0
"""T, for each antenna. A cell that stands out further is brought down to what the network knows."""
_POWER_NATS = 4.5
_COHERENCE_NATS = 5.0
_NATS_PER_ANTENNA = 0.9
"""The more pairs of antennas, the more slowly T's tail falls."""
_WIDE_BINS, _WIDE_SAMPLES, _WIDE_NATS = 64, 450, 2.2
"""Larger cells are few, and lose power to the level that they raise, so less is asked of them."""
_SKEW = 2.5
"""Over √n: how much longer that tail is in a small cell."""


class CellJudge:
    def __init__(self, detector: Detector, antennas: int, window: int) -> None:
        self._scorer = detector.start(1, antennas, window)
        self._thresholds = {n: self._scorer.event_threshold(n) for n in {1, antennas}}

    def accepts(self, cell: Cell, planes: Floats) -> bool:
        """Whether it would start an event. ``planes`` is the cell's ``(antenna, antenna, bin)``.

        A cell stands out from the band beside it, so on an array its power counts alone too.
        """
        fewer = _WIDE_NATS * math.log(
            max(min(cell.box.bins / _WIDE_BINS, cell.samples / _WIDE_SAMPLES), 1)
        )
        sigmas = max(cell.power_sigmas, 0)
        sigmas = math.sqrt(max(sigmas**2 - 2 * (_POWER_NATS - fewer), sigmas**2 / 2))
        bands = _sub_bands(planes.trace() / len(planes), cell.samples * len(planes))
        excess = unpack(planes.mean(axis=2))
        antennas, matrix = len(excess), excess / (1 + max(excess.trace().real / len(excess), 0))
        np.fill_diagonal(matrix, 1)
        if self._passes(matrix, 1, min(sigmas, _STRONG_SIGMAS), 1.0, bands):
            return True
        if antennas == 1 or cell.samples < FEWEST_COHERENT_SAMPLES:
            return False
        squares = max(float(np.vdot(matrix, matrix).real - antennas) / 2, 1e-9)
        coherence = cell.samples * squares / (1 + _SKEW / math.sqrt(cell.samples))
        nats = _COHERENCE_NATS + _NATS_PER_ANTENNA * antennas - fewer
        coherence = max(coherence - nats, coherence / 2)
        shrink = min(math.sqrt(_STRONG_COHERENCE * antennas / coherence), 1)
        scale = shrink * math.sqrt(coherence / squares)
        return self._passes(matrix, antennas, shrink * sigmas, scale, bands)

    def _passes(
        self, matrix: Matrix, antennas: int, sigmas: float, coherence_scale: float, bands: Floats
    ) -> bool:
        fit = np.zeros((1, 1), FIT)
        fit["antennas"], fit["coherence_scale"] = antennas, coherence_scale
        fit["power"], fit["rise"] = sigmas, sigmas / math.sqrt(_WINDOW * antennas)
        fit["unsteadiness"] = fit["shape_unsteadiness"] = 1
        frames = WhitenedFrames(matrix.astype(np.complex64)[np.newaxis, np.newaxis], bands, fit)
        self._scorer.reset()
        return bool(self._scorer.score(frames)[0, 0] > self._thresholds[antennas])


def _sub_bands(excess: Floats, samples: float) -> Floats:
    """Each an eighth of the cell, and overlapping by half, as a channel's do."""
    if len(excess) < BANDS:
        return np.zeros((1, 1, BANDS), np.float32)
    parts = excess.reshape(BANDS, -1).mean(axis=1)
    shares = (2 + parts + np.roll(parts, 1)).clip(0) / (2 + 2 * max(parts.mean(), 0))
    sigmas = 3 * math.sqrt(min(samples, _WINDOW) / 8) * (np.cbrt(shares) - 1)
    return np.asarray(sigmas, np.float32).reshape(1, 1, BANDS)
