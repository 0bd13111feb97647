"""Noise gives no signals, and it is the network that says so."""

import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.detection.bench import Bench, Figure, count
from benchmarks.signals import matching, scenes

_SAMPLES = 1_000_000_000
_STARTS = 20
"""The floor is least sure at first, so the samples come in so many runs."""
_SCRAMBLES = 8


def false_signals(antennas: int, bench: Bench) -> list[Figure]:
    runs = max(bench.windows(_STARTS), 1)
    samples = bench.windows(_SAMPLES) // runs
    quiet = [scenes.scene_of(antennas, [], 1000 * bench.seed + run) for run in range(runs)]
    found = sum(len(scenes.found_in(scene, samples, bench.model)) for scene in quiet)
    name = f"Noise, {count(antennas)}: false signals in {runs * samples:.0e} samples"
    return [Figure(name, found, "signals", "at most", 1)]


def scrambled(antennas: int, bench: Bench) -> list[Figure]:
    """The share of bursts matched, or of signals that match, whichever is lower.

    One network at random may follow the power a little, and so find the strong bursts.
    """
    model, rng, shares = bench.detector().model, np.random.default_rng(bench.seed), []
    for _ in range(_SCRAMBLES):
        with tempfile.TemporaryDirectory() as folder:
            weights = {name: rng.permuted(array) for name, array in model.weights.items()}
            replace(model, weights=weights).save(path := Path(folder, "scrambled"))
            broken = replace(bench, model=path)
            figures = matching.bursts("", matching.together, antennas, 10, broken)
        shares.append(min(figure.value for figure in figures[:2]))
    name = f"Scrambled weights, {count(antennas)}: matched, mean of {_SCRAMBLES} sets"
    return [Figure(name, float(np.mean(shares)), "%", "at most", 0.5, f"at best {max(shares):.0%}")]


CASES = [partial(case, antennas) for case in (false_signals, scrambled) for antennas in (5, 1)]
