"""What every part of the benchmark shares: its size, its scenes and its figures."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from sensord.config.plans import plan_channels
from sensord.frames import StreamInfo
from sensord.interfaces import Detector
from sensord.pipeline import Pipeline
from sensord.plugins import DEFAULT_DETECTOR, load_detector
from sensord.sim import TEST_RECEIVER, Emitter, Receiver, Scene
from sensord_models.evaluation.material import Material, from_scene
from sensord_models.evaluation.measures import Rate
from sensord_models.evaluation.runner import Trace, run

WINDOW = 1024
RATE_HZ = 1e6
FALSE_ALARM = 0.01
QUIET_WINDOWS = 500


@dataclass(frozen=True)
class Figure:
    """A measured value. With no ``bound`` it is reported, and cannot miss."""

    name: str
    value: float
    unit: Literal["%", "dB", "windows", "events", "signals", "s", "MB"]
    bound: Literal["at most", "at least", None] = None
    target: float = 0.0
    detail: str = ""

    @property
    def holds(self) -> bool:
        if self.bound is None:
            return True
        return self.value <= self.target if self.bound == "at most" else self.value >= self.target

    def __str__(self) -> str:
        target = f"{self.bound} {self._show(self.target)}" if self.bound else ""
        verdict = ("PASS" if self.holds else "MISS") if self.bound else ""
        line = f"{self.name:66}{self._show(self.value):>12}  {target:20}{verdict:6}{self.detail}"
        return line.rstrip()

    def _show(self, value: float) -> str:
        if self.unit == "%":
            return f"{100 * value:.{4 if value > 0.99 else 3}g}%"
        return f"{value:z.{2 if self.unit in ('dB', 's', 'MB') else 0}f} {self.unit}"


@dataclass(frozen=True)
class Bench:
    """``size`` scales the length of every run. ``model`` stands in for the one that ships."""

    size: float = 1.0
    seed: int = 1
    model: Path | None = None

    def windows(self, full_size: int) -> int:
        return round(self.size * full_size)

    def scene(self, antennas: int, *emitters: Emitter, receiver: Receiver = TEST_RECEIVER) -> Scene:
        return Scene(
            antennas=antennas,
            sample_rate_hz=RATE_HZ,
            emitters=emitters,
            receiver=receiver,
            seed=100 * self.seed + antennas,
        )

    def detector(self, false_alarm: float = FALSE_ALARM) -> Detector:
        return load_detector(DEFAULT_DETECTOR, false_alarm, model=self.model)

    def watch(self, scene: Scene, windows: int) -> Trace:
        """The default detector's decisions on the start of a scene."""
        return decide(from_scene(scene, windows * WINDOW), [self.detector()])[0]


def decide(
    material: Material, detectors: Sequence[Detector], window: int = WINDOW, hop: int | None = None
) -> list[Trace]:
    """Make the IQ once, and give it to a pipeline for each detector."""

    def build(detector: Detector, info: StreamInfo) -> Pipeline:
        return Pipeline(info, plan_channels(info, window=window, hop=hop), detector)

    traces = run([material], {str(n): partial(build, each) for n, each in enumerate(detectors)})
    return [trace for (trace,) in traces.values()]


def interval(rate: Rate) -> str:
    return f"{100 * rate.low:.3g} to {100 * rate.high:.3g}% of {rate.total:,} windows"


def count(antennas: int) -> str:
    return f"{antennas} antenna{'s' * (antennas > 1)}"
