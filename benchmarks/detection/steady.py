"""Signals that stay on, noise that steps up, and what a calibration adds."""

from collections import deque
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from benchmarks.detection.bench import (
    FALSE_ALARM,
    QUIET_WINDOWS,
    RATE_HZ,
    WINDOW,
    Bench,
    Figure,
    count,
)
from benchmarks.detection.false_alarms import ALLOWANCE
from sensord.config.plans import plan_channels
from sensord.frames import State
from sensord.noise.calibration import Calibration
from sensord.pipeline import Pipeline
from sensord.sim import TEST_RECEIVER, Emitter, NoiseStep, Simulator

WINDOWS = 30_000
"""One and a half swings of the test receiver's drift."""

SIGNALS = {
    "wideband QPSK": Emitter(),
    "a carrier": Emitter(waveform="carrier", offset_hz=0.15 * RATE_HZ),
    "narrow FM": Emitter(waveform="fm", offset_hz=-0.3 * RATE_HZ, bandwidth_hz=0.025 * RATE_HZ),
}
_SETTLED_WINDOWS = 10


@dataclass(frozen=True)
class Steady:
    antennas: int
    signal: str
    snr_db: float
    start_window: int = 0

    def __call__(self, bench: Bench) -> list[Figure]:
        emitter = msgspec.structs.replace(
            SIGNALS[self.signal], snr_db=self.snr_db, start_sample=self.start_window * WINDOW
        )
        scene = bench.scene(self.antennas, emitter)
        trace = bench.watch(scene, self.start_window + bench.windows(WINDOWS))
        held = trace.state[trace.truth == State.OCCUPIED] == State.OCCUPIED
        when = "starting later" if self.start_window else "from the start"
        name = f"{count(self.antennas)}, {self.signal} at {self.snr_db:g} dB {when}: occupied"
        return [Figure(name, held.mean(), "%", "at least", 1, f"{held.sum():,} of {len(held):,}")]


@dataclass(frozen=True)
class Step:
    """Idle again means ten idle windows in a row."""

    antennas: int

    def __call__(self, bench: Bench) -> list[Figure]:
        step = NoiseStep(sample=QUIET_WINDOWS * WINDOW, change_db=6)
        receiver = msgspec.structs.replace(TEST_RECEIVER, noise_steps=(step,))
        scene = bench.scene(self.antennas, receiver=receiver)
        trace = bench.watch(scene, QUIET_WINDOWS + 500 + bench.windows(WINDOWS))
        idle = trace.state[QUIET_WINDOWS:] == State.IDLE
        settled = np.lib.stride_tricks.sliding_window_view(idle, _SETTLED_WINDOWS).all(axis=1)
        delay = settled.argmax() if settled.any() else np.inf
        name, most = f"{count(self.antennas)}, noise up 6 dB", ALLOWANCE * FALSE_ALARM
        return [
            Figure(f"{name}: idle again after", delay, "windows", "at most", 500),
            Figure(
                f"{name}: not idle after 500 windows", np.mean(~idle[500:]), "%", "at most", most
            ),
        ]


def calibrated(bench: Bench) -> list[Figure]:
    """The run starts 3000 windows after the calibration ends, when the gain has drifted."""
    measured, start = 2000 * WINDOW, 5000 * WINDOW

    def states(*emitters: Emitter) -> np.ndarray:
        scene = bench.scene(5, *emitters)
        simulator, channels = Simulator(scene), plan_channels(scene.info)
        calibration = Calibration.measure(scene.info, channels, simulator.blocks(measured))
        pipeline = Pipeline(scene.info, channels, bench.detector(), calibration=calibration)
        deque(simulator.blocks(start), maxlen=0)
        batches = []
        for block in simulator.blocks(start + bench.windows(WINDOWS) * WINDOW):
            renumbered = replace(block, first_sample=block.first_sample - start)
            batches += pipeline.push(renumbered).decisions
        return np.concatenate([batch.state[:, 0] for batch in batches])

    found = np.mean(states(Emitter(snr_db=-15, start_sample=measured)) == State.OCCUPIED)
    wrong, most = np.mean(states() != State.IDLE), ALLOWANCE * FALSE_ALARM
    return [
        Figure("5 antennas, QPSK at -15 dB from the start: occupied", found, "%", "at least", 0.9),
        Figure("5 antennas, noise alone: not idle", wrong, "%", "at most", most),
    ]


CASES = [
    Steady(1, "a carrier", 0),
    Steady(2, "wideband QPSK", 0),
    Steady(5, "wideband QPSK", 0),
    Steady(1, "a carrier", -5, QUIET_WINDOWS),
    Steady(1, "narrow FM", -5, QUIET_WINDOWS),
    Steady(1, "wideband QPSK", 3, QUIET_WINDOWS),
    Steady(2, "wideband QPSK", -5, QUIET_WINDOWS),
    Steady(5, "wideband QPSK", -5, QUIET_WINDOWS),
    Steady(5, "narrow FM", -5, QUIET_WINDOWS),
    *map(Step, (2, 5)),
]
