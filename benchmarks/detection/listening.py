"""A scene or a recording through a sensor with the default settings."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from benchmarks.detection.bench import Bench, Figure
from sensord.frames import (
    DecisionBatch,
    FloorRise,
    IQBlock,
    State,
    StreamInfo,
    Transmission,
    join_batches,
)
from sensord.sensor import Sensor
from sensord.sim import TEST_RECEIVER, Emitter, Scene, Simulator

RATE_HZ = 2.4e6
DEFAULT_FALSE_ALARM = 1e-3


@dataclass(frozen=True)
class Heard:
    sensor: Sensor
    batch: DecisionBatch
    events: list[Transmission]
    signals: list[Transmission]
    """Their ends."""
    rises: list[FloorRise]

    def share(self, state: State, start_s: float = 0, end_s: float = np.inf) -> NDArray[np.float64]:
        """For each channel, of the windows that lie within this time."""
        rate, batch = self.sensor.info.sample_rate_hz, self.batch
        within = (batch.start_sample >= start_s * rate) & (batch.end_sample <= end_s * rate)
        return np.mean(batch.state[within] == state, axis=0)

    def stays_idle(self, name: str, least: float = 0.995) -> list[Figure]:
        idle = self.share(State.IDLE).min()
        return [
            Figure(f"{name}: idle", idle, "%", "at least", least),
            Figure(f"{name}: events", len(self.events), "events", "at most", 0),
        ]


def scene_of(bench: Bench, *emitters: Emitter, antennas: int = 1, **faults: Any) -> Scene:
    """On the test receiver with further faults, at the rate of an RTL-SDR."""
    scene = bench.scene(antennas, receiver=replace(TEST_RECEIVER, **faults))
    return replace(scene, sample_rate_hz=RATE_HZ, emitters=emitters)


def in_channel(index: int, snr_db: float, fill: float = 0.9, **settings: Any) -> Emitter:
    """An emitter in one of 16 equal channels, with its SNR in that channel."""
    width = RATE_HZ / 16
    place = {"offset_hz": (index - 7.5) * width, "bandwidth_hz": fill * width}
    settings = {"waveform": "qpsk-rrc", **place, **settings}
    return Emitter(snr_db=snr_db, noise_bandwidth_hz=width, **settings)


def span(start_s: float, end_s: float) -> tuple[tuple[int, int]]:
    return ((round(start_s * RATE_HZ), round(end_s * RATE_HZ)),)


def listen(bench: Bench, scene: Scene, seconds: float, **options: Any) -> Heard:
    blocks = Simulator(scene).blocks(round(seconds * scene.sample_rate_hz), 1 << 17)
    return hear(bench, scene.info, blocks, **options)


def hear(bench: Bench, info: StreamInfo, blocks: Iterable[IQBlock], **options: Any) -> Heard:
    detector = bench.detector(options.pop("false_alarm", DEFAULT_FALSE_ALARM))
    sensor = Sensor(info, detector=detector, **options)
    findings = [*map(sensor.push, blocks), sensor.pause()]
    (batch,) = join_batches(batch for part in findings for batch in part.decisions)
    events = [event for part in findings for event in part.events if event.kind == "end"]
    signals = [signal for part in findings for signal in part.signals if signal.kind == "end"]
    return Heard(sensor, batch, events, signals, [r for part in findings for r in part.floor_rises])
