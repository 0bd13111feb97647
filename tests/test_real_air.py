"""Short, seeded runs of the detection benchmark's parts on busy bands and faulty receivers."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.detection import air, always_on, faults, real
from benchmarks.detection.bench import Bench
from sensord.plugins import load_detector
from tests.support.benchmark import check


def name(case):
    return getattr(case, "__name__", None) or str(case)


@pytest.mark.parametrize("case", always_on.CASES, ids=name)
def test_what_is_on_the_air_is_found(case):
    check(case, 0.05)


@pytest.mark.parametrize("case", faults.CASES, ids=name)
def test_what_the_receiver_makes_is_not(case):
    check(case, 0.1)


@pytest.mark.usefixtures("recordings")
@pytest.mark.parametrize("case", [*air.CASES, *real.CHANNELS], ids=name)
def test_on_real_recordings(case):
    check(case, 1)


@pytest.mark.usefixtures("recordings")
@pytest.mark.parametrize("cell", air.CELLS, ids=name)
def test_it_is_the_network_that_finds_a_cell(cell, tmp_path):
    model, rng = load_detector().model, np.random.default_rng(0)
    occupied = []
    for index in range(15):  # one set in four calls much of a cell occupied by chance
        scrambled = {key: rng.permuted(array) for key, array in model.weights.items()}
        replace(model, weights=scrambled).save(path := tmp_path / f"scrambled{index}")
        occupied += [figure.value for figure in cell(Bench(model=path))]
    assert np.median(occupied) < 0.1
