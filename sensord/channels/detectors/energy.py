"""The energy detector: a squelch, given the best noise floor that the background stage has."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from sensord.channels.detectors.averaging import Boxcar
from sensord.frames import Floats, WhitenedFrames
from sensord.interfaces import DetectorPlugin, Scorer


@dataclass(frozen=True)
class EnergyDetector:
    """Scores the log of the whitened power, in standard deviations of what noise alone gives.

    For noise the score is standard normal, or has a lighter upper tail, since the logarithm more
    than undoes the skew of a chi-squared power.
    """

    false_alarm: float
    average: int = 1
    name = "energy"

    def start(self, channels: int, antennas: int, window: int) -> "_EnergyScorer":
        return _EnergyScorer(Boxcar(self.average, channels, 1))


@dataclass(frozen=True)
class _EnergyScorer(Scorer):
    boxcar: Boxcar

    def score(self, frames: WhitenedFrames) -> Floats:
        fit = frames.fit
        mean, count = self.boxcar.push(fit["power"][..., None].copy(), fit["antennas"] > 0)
        # The floor's own error and the receiver's wander last, so averaging does not shrink them.
        fresh = (1 - fit["floor_share"]) / np.maximum(fit["unsteadiness"], 1)
        score: Floats = mean[..., 0] / np.sqrt(fresh / count + 1 - fresh)
        return score

    def threshold(self, false_alarm: float, antennas: int) -> float:
        return -NormalDist().inv_cdf(false_alarm)

    def reset(self) -> None:
        self.boxcar.reset()


ENERGY = DetectorPlugin(EnergyDetector, ("average",))
