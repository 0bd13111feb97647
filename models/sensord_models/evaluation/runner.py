"""Feeding the same IQ to a sensor for each detector."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sensord.frames import Channel, DecisionBatch, Floats, State, StreamInfo, join_batches
from sensord.interfaces import Analyser
from sensord_models.evaluation.material import Indices, Material, Span, Truth

Contestants = Mapping[str, Callable[[StreamInfo], Analyser]]
"""By name, how to build each detector's sensor for a stream."""


@dataclass(frozen=True)
class Trace:
    """One detector's decisions on one channel, window by window, beside the truth."""

    start_sample: Indices
    end_sample: Indices
    state: NDArray[np.uint8]
    score: Floats
    truth: NDArray[np.uint8]
    """Unknown where the window is not scored."""
    bursts: list[Span]
    """Those that overlap no unscored stretch."""


def run(
    materials: Iterable[Material],
    contestants: Contestants,
    advance: Callable[[int], None] = lambda samples: None,
) -> dict[str, list[Trace]]:
    """Return each detector's traces: one for each channel of each material."""
    traces: dict[str, list[Trace]] = {name: [] for name in contestants}
    for material in materials:
        sensors = {name: build(material.info) for name, build in contestants.items()}
        batches: dict[str, list[DecisionBatch]] = {name: [] for name in contestants}
        for block in material.blocks():
            for name, sensor in sensors.items():
                batches[name] += sensor.push(block).decisions
            advance(block.samples.shape[1])
        for name, sensor in sensors.items():
            traces[name] += _traces(batches.pop(name) + sensor.pause().decisions, material)
    return traces


def _traces(batches: list[DecisionBatch], material: Material) -> list[Trace]:
    traces = []
    for batch in join_batches(batches):
        start, end, state, score = batch.start_sample, batch.end_sample, batch.state, batch.score
        for index, channel in enumerate(batch.channels):
            truth, bursts = _score(material.truth, channel, start, end)
            traces.append(Trace(start, end, state[:, index], score[:, index], truth, bursts))
    return traces


def _score(
    truth: Truth, channel: Channel, start: Indices, end: Indices
) -> tuple[NDArray[np.uint8], list[Span]]:
    states = truth.states(channel, start, end)
    spans = np.array(sorted(truth.bursts(channel)), np.int64).reshape(-1, 2)
    spans = spans[spans[:, 0] < spans[:, 1]]
    scored = truth.states(channel, spans[:, 0], spans[:, 1]) == State.OCCUPIED
    return states, [(first, last) for first, last in spans[scored].tolist()]
