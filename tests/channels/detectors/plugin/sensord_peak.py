"""A detector for narrow signals: the highest of a window's sub-bands."""

from dataclasses import dataclass
from statistics import NormalDist

from sensord.frames import BANDS, Floats, WhitenedFrames
from sensord.interfaces import DetectorPlugin, Scorer


class PeakScorer(Scorer):
    def score(self, frames: WhitenedFrames) -> Floats:
        return frames.bands.max(axis=-1)

    def threshold(self, false_alarm: float, antennas: int) -> float:
        # For noise, each sub-band is about standard normal, and any of them may be the highest.
        return -NormalDist().inv_cdf(false_alarm / BANDS)

    def reset(self) -> None:
        pass


@dataclass(frozen=True)
class Peak:
    false_alarm: float
    name = "peak"

    def start(self, channels: int, antennas: int, window: int) -> PeakScorer:
        return PeakScorer()


PLUGIN = DetectorPlugin(Peak)
