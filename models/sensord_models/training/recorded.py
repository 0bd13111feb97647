"""Training streams from a user's recordings, taken through the daemon's own sensor."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from sensord.frames import State, StreamInfo
from sensord.interfaces import Detector
from sensord.sensor import Sensor
from sensord_models.evaluation.material import Material
from sensord_models.evaluation.runner import run
from sensord_models.training.scenes import Stream
from sensord_models.training.tap import Tap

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
    tap = Tap()
    traces = run([material], {tap.name: lambda info: build(info, tap)})[tap.name]
    streams = []
    for trace in traces:
        features, _ = tap.take(trace.score)
        judged = (trace.truth != State.UNKNOWN) & (trace.state != State.UNKNOWN)
        labels = np.array([trace.truth == State.OCCUPIED, judged, np.zeros_like(judged)], "f4")
        streams.append(Stream(features, *labels))
    return streams
