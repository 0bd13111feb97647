"""The threshold for a false-alarm rate, from simulated scores of noise."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Tail:
    """A gamma distribution with the scores' first three moments (Pearson's type III).

    It reaches rates far rarer than the draws do. The largest eigenvalue follows one closely, and
    for the other statistics its tail is the heavier, which errs towards fewer false alarms.
    """

    mean: float
    deviation: float
    skew: float

    @classmethod
    def fit(cls, scores: NDArray[np.float64]) -> "Tail":
        mean, deviation = float(scores.mean()), float(scores.std())
        skew = float(np.mean((scores - mean) ** 3)) / deviation**3
        standard_error = (6 / len(scores)) ** 0.5
        return cls(mean, deviation, max(skew, 0) + standard_error)

    def threshold(self, false_alarm: float) -> float:
        """By the Wilson-Hilferty approximation."""
        normal, k = -NormalDist().inv_cdf(false_alarm), self.skew / 6
        return self.mean + self.deviation * ((1 + k * normal - k * k) ** 3 - 1) / (3 * k)
