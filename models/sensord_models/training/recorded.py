"""Training streams from a user's recordings, taken through the daemon's own sensor."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from sensord.frames import Floats, State, StreamInfo, WhitenedFrames
from sensord.interfaces import Detector, Scorer
from sensord.sensor import Sensor
from sensord_models.evaluation.material import Material
from sensord_models.evaluation.runner import run
from sensord_models.features import FEATURES, Features
from sensord_models.training.scenes import Stream

MAX_WINDOWS = 2_000_000
"""Over all channels and recordings, since their features are held in memory."""

_HELD_OUT = 0.3

Item = TypeVar("Item")
Build = Callable[[StreamInfo, Detector], Sensor]


def split(recordings: Sequence[Item], seed: int) -> tuple[list[Item], list[Item]]:
    """Those to train on, and those held out. Windows of one recording are too alike to part."""
    order = np.random.default_rng(seed).permutation(len(recordings))
    held = max(1, round(_HELD_OUT * len(recordings)))
    return [recordings[n] for n in order[held:]], [recordings[n] for n in order[:held]]


def recorded_streams(material: Material, build: Build) -> list[Stream]:
    """One for each channel. Windows that the truth does not settle get no weight."""
    tap = _Tap()
    traces = run([material], {tap.name: lambda info: build(info, tap)})[tap.name]
    rows, streams = np.concatenate(tap.rows), []
    for trace in traces:
        features = rows[np.nan_to_num(trace.score).astype(np.int64)]
        judged = (trace.truth != State.UNKNOWN) & (trace.state != State.UNKNOWN)
        labels = np.array([trace.truth == State.OCCUPIED, judged, np.zeros_like(judged)], "f4")
        streams.append(Stream(features, *labels))
    return streams


@dataclass
class _Tap:
    """A detector that keeps each window's features, and gives their row as its score."""

    rows: list[Floats] = field(default_factory=lambda: [np.zeros((1, FEATURES), np.float32)])
    count: int = 1
    name = "tap"
    false_alarm = 0.0

    def start(self, channels: int, antennas: int, window: int) -> Scorer:
        return _TapScorer(self, Features(channels, antennas))


@dataclass(frozen=True)
class _TapScorer(Scorer):
    tap: _Tap
    features: Features

    def score(self, frames: WhitenedFrames) -> Floats:
        self.tap.rows.append(self.features.extract(frames).reshape(-1, FEATURES))
        first, self.tap.count = self.tap.count, self.tap.count + frames.fit.size
        return np.arange(first, self.tap.count, dtype=np.float32).reshape(frames.fit.shape)

    def threshold(self, false_alarm: float, antennas: int) -> float:
        return math.inf

    def reset(self) -> None:
        self.features.reset()
