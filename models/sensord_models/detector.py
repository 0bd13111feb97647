"""The CM-LSTM as a detector: features, network and thresholds, and their model file."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from sensord.errors import InputError
from sensord.frames import Floats, WhitenedFrames
from sensord.interfaces import Scorer
from sensord_models import features
from sensord_models.cmlstm import SHAPES, Network
from sensord_models.weights import ModelFile

NAME = "cm-lstm"
LIMITS: tuple[str, ...] = ("antennas", "window")
_READABLE = ("1", str(features.VERSION))


@dataclass(frozen=True)
class Thresholds:
    """Scores measured at some false-alarm rates, for some antenna counts."""

    antennas: Floats
    """Rising."""
    false_alarms: Floats
    """Falling."""
    scores: Floats
    """``(antennas, false_alarms)``: they hold in the gaps between faint bursts too."""
    events: Floats
    """``(antennas,)``: for ``EVENT_FALSE_ALARM`` on noise alone."""

    def at(self, false_alarm: float, antennas: int) -> float:
        """Past the rarest rate in the table, log odds rise as fast as the rate falls."""
        rarity, wanted = -np.log(self.false_alarms), -math.log(false_alarm)
        by_count = [np.interp(wanted, rarity, row) for row in self.scores]
        return self._between(antennas, by_count) + max(0, wanted - float(rarity[-1]))

    def for_events(self, antennas: int) -> float:
        return self._between(antennas, self.events)

    def _between(self, antennas: int, by_count: ArrayLike) -> float:
        return float(np.interp(math.log(antennas), np.log(self.antennas), np.asarray(by_count)))


@dataclass(frozen=True)
class Model:
    weights: Mapping[str, Floats]
    thresholds: Thresholds
    holds_for: Mapping[str, int] = field(default_factory=dict)
    """The ``antennas`` and ``window`` of a model that was fitted to one receiver."""
    origin: str = ""
    """How it was trained, for people."""

    @classmethod
    def read(cls, file: ModelFile, path: Path) -> "Model":
        arrays, metadata = file.arrays, file.metadata
        if metadata.get("kind") != NAME or metadata.get("features") not in _READABLE:
            raise InputError(
                f"{path} is a model of kind {metadata.get('kind')!r} on features version "
                f"{metadata.get('features')}, and this sensord runs {NAME!r} on versions up to "
                f"{features.VERSION}: upgrade sensord, or run `sensord train` again"
            )
        try:
            if metadata["features"] == "1":
                arrays = arrays | {"weight0": _with_new_inputs(arrays["weight0"])}
            weights = {name: arrays[name].reshape(shape) for name, shape in SHAPES.items()}
            counts, rates = arrays["antennas"].ravel(), arrays["false_alarms"].ravel()
            scores = arrays["thresholds"].reshape(len(counts), len(rates))
            table = Thresholds(counts, rates, scores, arrays["events"].reshape(len(counts)))
            limits = {key: int(metadata[key]) for key in LIMITS if key in metadata}
        except (KeyError, ValueError) as error:
            raise InputError(f"{path} is damaged ({error}): run `sensord train` again") from None
        return cls(weights, table, limits, metadata.get("origin", ""))

    def save(self, path: Path) -> None:
        table = self.thresholds
        arrays = {"antennas": table.antennas, "false_alarms": table.false_alarms}
        metadata = {"kind": NAME, "features": features.VERSION, "origin": self.origin}
        ModelFile(
            {**self.weights, **arrays, "thresholds": table.scores, "events": table.events},
            {key: str(value) for key, value in {**metadata, **self.holds_for}.items()},
        ).save(path)


def _with_new_inputs(weight: Floats) -> Floats:
    """Zero weights for what came after version 1, so that such a model scores as it did."""
    added = features.FEATURES - features.FIRST_FEATURES
    rows = weight.reshape(-1, SHAPES["weight0"][1])
    return np.insert(rows, [min(features.FIRST_FEATURES, len(rows))] * added, 0, axis=0)


@dataclass(frozen=True)
class CmLstm:
    model: Model
    false_alarm: float
    path: Path | None = None
    name = NAME

    def start(self, channels: int, antennas: int, window: int) -> "CmLstmScorer":
        stream = dict(zip(LIMITS, (antennas, window), strict=True))
        for setting, value in self.model.holds_for.items():
            if stream[setting] != value:
                raise InputError(
                    f"the model {self.path} holds for {setting} = {value}, not {stream[setting]}: "
                    "run `sensord train` with the present settings, or use the default model"
                )
        return CmLstmScorer(self.model, channels, antennas)


class CmLstmScorer(Scorer):
    """Scores are the network's log odds that a signal is on."""

    def __init__(self, model: Model, channels: int, antennas: int) -> None:
        self._features = features.Features(channels, antennas)
        self._network = Network(model.weights, channels)
        self._thresholds = model.thresholds

    def score(self, frames: WhitenedFrames) -> Floats:
        return self._network.run(self._features.extract(frames), frames.fit["antennas"] > 0)

    def threshold(self, false_alarm: float, antennas: int) -> float:
        return self._thresholds.at(false_alarm, antennas)

    def event_threshold(self, antennas: int) -> float:
        return self._thresholds.for_events(antennas)

    def reset(self) -> None:
        self._features.reset()
        self._network.reset()
