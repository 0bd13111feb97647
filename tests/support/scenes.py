"""Short simulated streams, and what the pipeline makes of them."""

from dataclasses import dataclass

import numpy as np

from sensord.config.plans import equal_channels, plan_channels
from sensord.frames import DecisionBatch, IQBlock, StreamInfo
from sensord.pipeline import Pipeline
from sensord.plugins import load_detector
from sensord.sim import TEST_RECEIVER, Emitter, Scene, Simulator

WINDOW = 1024
BEACON = """
[source]
driver = "sim"
antennas = 1
sample_rate_hz = "100k"
block_samples = 4096
[[source.emitters]]
bandwidth_hz = "20k"
snr_db = 10
start_sample = 50_000
traffic = { on_samples = 20_000, off_samples = 280_000, law = "periodic" }
"""
"""A light source for the daemon: on for 0.2 s in every 3 s."""


def burst(first_window, last_window, snr_db=0.0, **settings):
    span = first_window * WINDOW, last_window * WINDOW
    return Emitter(snr_db=snr_db, bursts=(span,), **settings)


def samples_of(antennas, windows, *emitters, receiver=TEST_RECEIVER, seed=11):
    scene = Scene(antennas=antennas, emitters=emitters, receiver=receiver, seed=seed)
    return Simulator(scene).read(windows * WINDOW)


def pipeline_for(antennas, detector=None, channels=1, window=WINDOW, hop=None, **settings):
    info = StreamInfo(antennas, 1e6)
    specs = [equal_channels(channels)] if channels > 1 else []
    plan = plan_channels(info, specs, window=window, hop=hop)
    return Pipeline(info, plan, detector or load_detector(), **settings)


@dataclass
class Outcome:
    batches: list[DecisionBatch]
    events: list

    def __getattr__(self, name):
        return np.concatenate([getattr(batch, name) for batch in self.batches])


def outcome_of(pipeline, blocks):
    """``blocks`` may be one array of samples."""
    blocks = [IQBlock(blocks, 0)] if isinstance(blocks, np.ndarray) else blocks
    findings = [*map(pipeline.push, blocks), pipeline.pause()]
    return Outcome(
        [batch for part in findings for batch in part.decisions],
        [event for part in findings for event in part.events],
    )


def states_of(samples, **settings):
    """The whole band's state in each window."""
    return outcome_of(pipeline_for(len(samples), **settings), samples).state[:, 0]
