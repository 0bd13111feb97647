"""Whether the report's interval holds the true occupancy, from the real daemon's history."""

import math
from functools import partial

import numpy as np

from benchmarks.rig import rig
from benchmarks.scan import daemons
from sensord.report.figures import read_report
from sensord.sim import Traffic
from tests.support.scan import CENTER_HZ, LateRadio, emitter

SPACING_HZ, EVERY, WINDOW = 25e3, 3, 256
BURSTS_S, SNRS_DB = (0.1, 30.0), (0, 15)
"""The channels' mean bursts lie evenly between these on a log scale, and their SNRs in dB."""


def coverage(seconds: float, scanning: bool, seed: int) -> np.ndarray:
    """``(2, channel)``: whether the interval holds the truth, and its width."""
    rng, rate = np.random.default_rng([seed, round(seconds)]), daemons.RATE_HZ
    count = 400 if scanning else 72
    low_hz = CENTER_HZ - count * SPACING_HZ / 2
    emitters = []
    for index in range(1, count, EVERY):
        on, duty = rate * np.exp(rng.uniform(*np.log(BURSTS_S))), rng.uniform(0.05, 0.7)
        off = on * (1 - duty) / duty
        traffic = Traffic(on_samples=math.ceil(on), off_samples=math.ceil(off))
        start = 0 if rng.random() < duty else round(rng.exponential(off))
        place = low_hz + (index + 0.5) * SPACING_HZ, SPACING_HZ, rng.uniform(*SNRS_DB)
        emitters.append(emitter(*place, traffic=traffic, start_sample=start))
    scene = daemons.scene_of(emitters, seed)
    plan = daemons.raster(low_hz, SPACING_HZ, count, window=WINDOW)
    config = daemons.in_memory(plan) if scanning else daemons.toml("[source]", driver="sim") + plan
    with rig(partial(LateRadio, scene, seconds), config, kinds=("status",)) as daemon:
        daemons.last_status(daemon)
        daemon.process.join()
        low, high = read_report(daemon.history).bounds[:, 1::EVERY]

    total, truth = round(seconds * rate), dict.fromkeys(emitters, 0.0)
    for burst in scene.bursts(total):
        truth[burst.emitter] += (burst.end_sample - burst.start_sample) / total
    shares = np.array([*truth.values()])
    return np.array([(low - 1e-9 <= shares) & (shares <= high + 1e-9), high - low])


def rows(quick: bool) -> list[tuple[str, float, None]]:
    cases = [("Listening", 60, 1), ("Scanning", 60, 1)]
    if not quick:
        cases = [("Listening", 60, 5), ("Scanning", 60, 1), ("Scanning", 300, 1)]
    found = []
    for name, seconds, runs in cases:
        each = [coverage(seconds, name == "Scanning", seed) for seed in range(10, 10 + runs)]
        held, widths = np.hstack(each)
        found += [
            (f"{name} for {seconds} s: % held, of {len(held)}", 100 * held.mean(), None),
            ("Median width, points", 100 * np.median(widths), None),
        ]
    return found
