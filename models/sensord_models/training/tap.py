"""A detector that decides nothing, and keeps what the network would have been given."""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from sensord.frames import FIT, Floats, WhitenedFrames
from sensord.interfaces import Scorer
from sensord_models.features import FEATURES, Features


@dataclass
class Tap:
    """Its score for a window is the row in which that window is kept."""

    features: list[Floats] = field(default_factory=lambda: [np.zeros((1, FEATURES), np.float32)])
    fits: list[NDArray[np.void]] = field(default_factory=lambda: [np.zeros(1, FIT)])
    count: int = 1
    name = "tap"
    false_alarm = 0.0

    def start(self, channels: int, antennas: int, window: int) -> Scorer:
        return _TapScorer(self, Features(channels, antennas))

    def take(self, scores: Floats) -> tuple[Floats, NDArray[np.void]]:
        """The features and the fit of the windows with these scores: zeros for an unknown one."""
        self.features, self.fits = [np.concatenate(self.features)], [np.concatenate(self.fits)]
        rows = np.nan_to_num(scores).astype(np.int64)
        return self.features[0][rows], self.fits[0][rows]


@dataclass(frozen=True)
class _TapScorer(Scorer):
    tap: Tap
    features: Features

    def score(self, frames: WhitenedFrames) -> Floats:
        self.tap.features.append(self.features.extract(frames).reshape(-1, FEATURES))
        self.tap.fits.append(frames.fit.ravel())
        first, self.tap.count = self.tap.count, self.tap.count + frames.fit.size
        return np.arange(first, self.tap.count, dtype=np.float32).reshape(frames.fit.shape)

    def threshold(self, false_alarm: float, antennas: int) -> float:
        return math.inf

    def reset(self) -> None:
        self.features.reset()
