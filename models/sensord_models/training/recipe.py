"""The two ways to make a model: from simulation alone, or fitted to a receiver's recordings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sensord.frames import Floats
from sensord_models.detector import LIMITS, Model
from sensord_models.training.air import air_streams
from sensord_models.training.context import join_band, vary_context
from sensord_models.training.fit import fit
from sensord_models.training.scenes import Stream, draw_receiver, draw_stream, draw_traffic
from sensord_models.training.thresholds import exceeded, idle_scores, measure_thresholds

STREAM_WINDOWS = 1536

_ANTENNA_COUNTS = (1, 2, 3, 5, 8, 16, 40)
_DATA, _THRESHOLDS, _AIR, _CONTEXT = range(4)

Stage = Callable[[str, int], Callable[[], None]]
"""Announces a stage of so many steps, and returns what to call after each."""


@dataclass(frozen=True)
class Effort:
    streams: int
    air_streams: int
    """From simulated IQ, beside those that are drawn."""
    epochs: int
    threshold_streams: int


FULL = Effort(streams=3200, air_streams=2200, epochs=15, threshold_streams=120)
TUNING = Effort(streams=512, air_streams=192, epochs=12, threshold_streams=120)
QUICK = Effort(streams=128, air_streams=8, epochs=4, threshold_streams=2)


def train_general(effort: Effort, seed: int, stage: Stage) -> Model:
    """A model for any array and window. With `FULL` and seed 0, the one that ships."""
    streams = _draw(effort, seed, stage)
    weights = fit(streams, effort.epochs, seed, advance=stage("Training", effort.epochs))
    thresholds = measure_thresholds(
        weights,
        _ANTENNA_COUNTS,
        effort.threshold_streams,
        np.random.default_rng([seed, _THRESHOLDS]),
        stage("Measuring thresholds", len(_ANTENNA_COUNTS)),
    )
    return Model(weights, thresholds, origin=f"simulation, seed {seed}, {effort}")


def tune(
    base: Model,
    training: Sequence[Stream],
    held_out: Sequence[Stream],
    shape: tuple[int, int],
    effort: Effort,
    seed: int,
    stage: Stage,
) -> Model:
    """Fit ``base`` further to recorded streams of this ``(antennas, window)``.

    Simulated streams go with them, so that it keeps what the recordings do not show.
    The thresholds hold on simulation and on the ``held_out`` streams alike.
    """
    pieces = [piece for stream in training for piece in _cut(stream)]
    streams = _draw(effort, seed, stage, shape)
    streams += pieces * max(1, effort.streams // (4 * len(pieces)))
    weights = fit(streams, effort.epochs, seed, base.weights, stage("Training", effort.epochs))
    counts = [count for count in _ANTENNA_COUNTS if count < shape[0]] + [shape[0]]
    table = measure_thresholds(
        weights,
        counts,
        effort.threshold_streams,
        np.random.default_rng([seed, _THRESHOLDS]),
        stage("Measuring thresholds", len(counts)),
    )
    recorded = idle_scores(weights, held_out)
    needed = np.array([exceeded(recorded, rate) for rate in table.false_alarms.tolist()], "f4")
    table = replace(table, scores=np.maximum(table.scores, needed))
    holds_for = dict(zip(LIMITS, shape, strict=True))
    return Model(weights, table, holds_for, f"recordings, seed {seed}, {effort}")


def _draw(
    effort: Effort, seed: int, stage: Stage, shape: tuple[int, int] | None = None
) -> list[Stream]:
    advance, streams = stage("Simulating", effort.streams + effort.air_streams), []
    for index in range(effort.streams):
        rng = np.random.default_rng([seed, _DATA, index])
        receiver = draw_receiver(rng)
        if shape:
            receiver = replace(receiver, antennas=shape[0], window=shape[1])
        streams.append(draw_stream(rng, receiver, draw_traffic(rng, receiver), STREAM_WINDOWS))
        advance()
    rng = np.random.default_rng([seed, _AIR])
    while (wanted := effort.streams + effort.air_streams - len(streams)) > 0:
        for stream in air_streams(rng, STREAM_WINDOWS)[:wanted]:
            streams.append(stream)
            advance()
    rng = np.random.default_rng([seed, _CONTEXT])
    for stream in streams[::2]:
        vary_context(rng, stream)
    for stream in streams[1 : effort.streams : 8]:
        join_band(rng, stream)
    return streams


def _cut(stream: Stream) -> list[Stream]:
    """Into streams of the training length. The last is padded with windows of no weight."""

    def pieces(array: Floats) -> Floats:
        padding = np.zeros((-len(array) % STREAM_WINDOWS, *array.shape[1:]), np.float32)
        return np.concatenate([array, padding]).reshape(-1, STREAM_WINDOWS, *array.shape[1:])

    arrays = stream.features, stream.occupied, stream.weight, stream.strong
    return [Stream(*piece) for piece in zip(*map(pieces, arrays), strict=True)]
