"""``python -m tests.support.rare_paths FOLDER`` prints the kernels that each daemon loaded late.

The daemons run on streams with every fault that has code of its own. Each has a forked process, in
which no kernel has been loaded yet.
"""

import itertools
import json
import multiprocessing
import sys
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np

from sensord.cli.options import with_scene_channels
from sensord.config.file import load_config
from sensord.daemon.service import assemble
from sensord.frames import IQBlock, StreamInfo
from sensord.jit.decorators import loaded_kernels
from sensord.recording import Writer
from sensord_drivers import sim
from tests.support.daemon import Client

SCENE = """
[source]
driver = "sim"
paced = false
duration_s = 3
sample_rate_hz = 250e3
center_hz = 100e6
antennas = {}
emitters = [
    {{snr_db = 5, waveform = "carrier", offset_hz = -90e3}},
    {{snr_db = 40, waveform = "ook", bandwidth_hz = 5e3, bursts = [[200_000, 220_000]]}},
    {{snr_db = 15, waveform = "ofdm", bursts = [[250_000, 270_000]]}},
    {{snr_db = 10, waveform = "fm", bandwidth_hz = 1e4, offset_hz = -3e4, start_sample = 300_000}},
    {{snr_db = 0, waveform = "fsk", bandwidth_hz = 2e4, offset_hz = 6e4, traffic = {{}}}},
]
[source.receiver]
clip = true
hump_db = 3
image_db = -25
impulses_per_sample = 1e-4
noise_steps = [{{sample = 500_000, change_db = 6}}, {{sample = 600_000, change_db = -12}}]
"""
EVERYTHING = """
[[channels]]
count = 8
window = 128
[[channels]]
center_hz = 100.06e6
bandwidth_hz = 11e3
window = 128
hop = 32
[[channels]]
count = 4
name = "wide"
[detector]
ignore = [[100.11e6, 100.111e6]]
[signals]
[array]
layout = "circular"
radius_m = 1
beacons = [{center_hz = 99.91e6, bearing_deg = 10}]
[clips]
folder = "clips"
narrow = true
"""
CASES = {
    "one antenna": SCENE.format(1) + "[signals]",
    "everything": SCENE.format(3) + EVERYTHING,
    "a stream that is not known beforehand": SCENE.format(3) + EVERYTHING,
    "averaging": SCENE.format(2) + '[detector]\nname = "hadamard"\naverage = 4\nhop = 256',
    "a scan": SCENE.format(1) + '[scan]\nranges = ["99.8M:100.2M"]\ndwell_s = 0.3',
    "a recording": '[source]\ndriver = "file"\npath = "noise.sigmf-meta"',
}


def read_only(samples):
    samples.flags.writeable = False
    return samples


def with_antenna(value):
    return lambda samples: np.vstack([np.full_like(samples[:1], value), samples[1:]])


FAULTS = {
    12: read_only,
    14: lambda samples: np.repeat(samples, 2, axis=1)[:, ::2],
    16: np.asfortranarray,
    45: lambda samples: samples[:, :-100].copy(),
    50: with_antenna(0),
    55: with_antenna(np.nan),
    70: lambda samples: samples[:, :0].copy(),
}
"""By the block's number."""


class FaultySource(sim.SimSource):
    def __init__(self, settings):
        super().__init__(settings)
        self._numbers = itertools.count()

    def read(self, timeout_s):
        number = next(self._numbers)
        self._block_samples = (16384, 1, 9973, 2, 20011)[number % 5]
        block = super().read(timeout_s)
        return replace(block, samples=FAULTS.get(number, np.asarray)(block.samples))


def run(folder, name):
    describe = sim.describe if "not known" not in name else lambda settings: None
    sim.DRIVER = replace(sim.DRIVER, open=FaultySource, describe=describe)
    path = Client().write_config(folder, f'{CASES[name]}\n[history]\npath = "{name}.db"')
    with assemble(with_scene_channels(load_config(path))) as engine:
        early = loaded_kernels()
        engine.run(threading.Event())
    return early.total(), engine.vitals.status.samples.classified, list(loaded_kernels() - early)


def write_noise(folder):
    with Writer(folder / "noise", StreamInfo(2, 250e3)) as writer:
        noise = np.random.default_rng(0).standard_normal((2, 300_000), np.float32) / 30
        writer.write(IQBlock(noise.view(np.complex64), 0))


if __name__ == "__main__":
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        pool.apply(write_noise, [folder := Path(sys.argv[1])])
        print(json.dumps({name: pool.apply(run, [folder, name]) for name in CASES}))
