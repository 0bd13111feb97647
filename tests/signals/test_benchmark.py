"""Short, seeded runs of the signals benchmark."""

from functools import partial

import numpy as np
import pytest
from scipy import stats

from benchmarks.detection.bench import Bench
from benchmarks.signals import air, cost, matching, noise, scenes, sensitivity, shapes
from tests.support.benchmark import check


def assert_about_95_percent(draws, antennas, scenes_each):
    """Matched, matching and measured: within the 99% binomial interval of the target."""
    runs = [matching.bursts("", draw, antennas, scenes_each, Bench(seed=2)) for draw in draws]
    bursts = 4 * len(draws) * scenes_each
    shares = np.mean([[figure.value for figure in figures] for figures in runs], axis=0)
    assert shares.min() >= stats.binom.ppf(0.01, bursts, 0.95) / bursts, shares


@pytest.mark.parametrize("antennas", [1, 5])
def test_each_burst_is_one_signal_that_is_measured_well(antennas):
    draws = [partial(matching.alone, waveform) for waveform in scenes.MODULATED]
    assert_about_95_percent(draws, antennas, 2)


@pytest.mark.parametrize("antennas", [1, 5])
def test_and_with_several_at_once(antennas):
    assert_about_95_percent([matching.together], antennas, 10)


@pytest.mark.parametrize("antennas", [1, 5])
def test_a_carrier_is_one_steady_line(antennas):
    check(partial(matching.carriers, antennas), 0.1)


@pytest.mark.parametrize("shape", shapes.CASES, ids=lambda shape: f"{shape.name}-{shape.antennas}")
def test_a_transmission_in_parts_is_one_signal(shape):
    check(shape, 0.15)


def test_faint_bursts_need_little_more_than_a_planned_channel():
    check(partial(sensitivity.bursts, 1, widths=(0.008, 0.5)), 1)


@pytest.mark.parametrize("antennas", [1, 5])
def test_noise_gives_no_signal(antennas):
    (figure,) = noise.false_signals(antennas, Bench(0.01, seed=2))
    assert figure.value == 0


def test_scrambled_weights_destroy_the_result():
    check(partial(noise.scrambled, 1), 0.2)


def test_a_flood_is_bounded_and_counted():
    check(cost.flood, 0.1)


@pytest.mark.usefixtures("recordings")
@pytest.mark.parametrize("case", air.CASES)
def test_real_packets_are_one_signal_each(case):
    check(case, 1)
