"""The SNR at which a detector finds 90% of the occupied windows, at equal false alarms.

Every threshold is moved until 1% of the idle windows between the bursts exceed it. All SNRs share
one draw of the noise and the traffic, so differences are far more precise than the SNRs themselves.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from benchmarks.detection.bench import FALSE_ALARM, WINDOW, Bench, decide
from sensord.frames import Floats, State, WhitenedFrames
from sensord.interfaces import Detector, Scorer
from sensord.plugins import DEFAULT_DETECTOR, detector_names, load_detector
from sensord_models.evaluation.material import Material
from sensord_models.evaluation.measures import detection_at, snr_needed

GOAL = 0.9
AVERAGES = (1, 2, 3, 4, 6, 8, 11, 16, 22, 32)
_MAX_STEPS = 20
_FINALISTS = 5
_QUALIFYING_SHARE = 0.1
_FEWEST_WINDOWS = 3500

Entrant = tuple[str, int]
"""A detector's name, and how many windows it averages."""

DEFAULT: Entrant = DEFAULT_DETECTOR, 1


def classical(averages: Sequence[int]) -> list[Entrant]:
    return [
        (name, average)
        for name in detector_names()
        if name != DEFAULT_DETECTOR
        for average in averages
    ]


@dataclass
class _Tap:
    """A detector that keeps the frames that it is given.

    The background listens to no detector, so other detectors would be given the very same.
    """

    detector: Detector
    frames: list[WhitenedFrames] = field(default_factory=list)

    def __getattr__(self, name: str) -> object:
        return getattr(self.detector if name in ("name", "false_alarm") else self._scorer, name)

    def start(self, channels: int, antennas: int, window: int) -> Scorer:
        self._scorer = self.detector.start(channels, antennas, window)
        return self

    def score(self, frames: WhitenedFrames) -> Floats:
        self.frames.append(WhitenedFrames(*(part.copy() for part in vars(frames).values())))
        return self._scorer.score(frames)


class _Heat:
    """One pass of some material through the pipeline, on which any detector can be scored."""

    def __init__(self, bench: Bench, material: Material) -> None:
        tap = _Tap(bench.detector())
        (self._trace,) = decide(material, [tap])
        parts = zip(*(vars(frames).values() for frames in tap.frames), strict=True)
        self._frames = WhitenedFrames(*map(np.concatenate, parts))
        self._antennas = material.info.antennas
        self._found = {(DEFAULT, 1.0): self._detection(self._trace.score)}

    def found(self, entrant: Entrant, share: float = 1.0) -> float:
        """Detection on this share of the material, from its start."""
        if (entrant, share) not in self._found:
            windows = max(_FEWEST_WINDOWS, round(share * len(self._trace.score)))
            self._found[entrant, share] = self._detection(self._scores(entrant, windows))
        return self._found[entrant, share]

    def finalists(self, entrants: Sequence[Entrant]) -> Sequence[Entrant]:
        """Those that do best on the first part. The best average shortens as the SNR rises."""
        if len(entrants) <= _FINALISTS:
            return entrants
        return sorted(entrants, key=lambda each: self.found(each, _QUALIFYING_SHARE))[-_FINALISTS:]

    def _scores(self, entrant: Entrant, windows: int) -> Floats:
        name, average = entrant
        scorer = load_detector(name, FALSE_ALARM, average=average).start(1, self._antennas, WINDOW)
        frames = WhitenedFrames(*(part[:windows] for part in vars(self._frames).values()))
        return np.where(frames.fit["antennas"] > 0, scorer.score(frames), np.nan)[:, 0]

    def _detection(self, scores: Floats) -> float:
        truth = self._trace.truth[: len(scores)]
        occupied, idle = scores[truth == State.OCCUPIED], scores[truth == State.IDLE]
        return detection_at([FALSE_ALARM], occupied, idle)[0]


class Contest:
    """Steps the SNR by 1 dB until the goal is bracketed, and keeps every pass for the next."""

    def __init__(self, bench: Bench, material: Callable[[float], Material]) -> None:
        self._bench, self._material = bench, material
        self._heats: dict[float, _Heat] = {}

    def best(self, entrants: Sequence[Entrant], guess_db: float) -> tuple[float, str]:
        """The lowest SNR that any of these needs, and which one that is."""
        snr_db = float(round(guess_db)) if math.isfinite(guess_db) else 0.0
        step = -1 if self._reached(entrants, snr_db) else 1
        for _ in range(_MAX_STEPS):
            if self._reached(entrants, snr_db + step) == (step > 0):
                break
            snr_db += step
        needed = {
            entrant: snr_needed(
                {snr: self._heat(snr).found(entrant) for snr in (snr_db, snr_db + step)}, GOAL
            )
            for entrant in self._heat(max(snr_db, snr_db + step)).finalists(entrants)
        }
        name, average = winner = min(needed, key=needed.__getitem__)
        return needed[winner], name if average == 1 else f"{name} over {average} windows"

    def _reached(self, entrants: Sequence[Entrant], snr_db: float) -> bool:
        heat = self._heat(snr_db)
        return any(heat.found(entrant) >= GOAL for entrant in heat.finalists(entrants))

    def _heat(self, snr_db: float) -> _Heat:
        if snr_db not in self._heats:
            self._heats[snr_db] = _Heat(self._bench, self._material(snr_db))
        return self._heats[snr_db]
