"""Short, seeded runs of ``python -m benchmarks.detection``, held to the same targets."""

import pytest

from benchmarks.detection import bursts, comparison, real, steady
from benchmarks.detection.bench import Bench
from benchmarks.detection.false_alarms import Noise, with_8_bits, with_quarter_hop, with_window
from tests.support.benchmark import check


@pytest.mark.parametrize(
    ("case", "size"),
    [
        *((Noise(antennas), 0.3) for antennas in (1, 2, 4, 5, 8)),
        (Noise(1, settings=(1e-4,)), 3),
        (with_window(2, 256, 30_000), 1),
        (with_window(1, 16_384, 6000), 1),
        (with_quarter_hop(2), 0.3),
        (with_8_bits(1), 0.3),
        (Noise(40, 2000, (1e-2,)), 1),
    ],
    ids=lambda case: f"{case.antennas} {case.label}" if isinstance(case, Noise) else "",
)
def test_false_alarms_stay_within_the_setting(case, size):
    check(case, size)


@pytest.mark.parametrize("case", bursts.WEAK, ids=lambda case: case.name)
def test_weak_bursts_are_found(case):
    check(case, 0.25)


@pytest.mark.parametrize("case", bursts.WEAK[:2], ids=lambda case: case.name)
def test_the_network_leads_the_classical_detectors(case):
    check(comparison.Rivals(case), 0.2)


def test_little_is_lost_on_signals_kept_out_of_training():
    kinds = "periodic traffic", "OFDM", "OOK", "the same transmitter"
    check(comparison.HeldOut(bursts.WEAK[1], kinds), 0.2)


@pytest.mark.parametrize("case", bursts.STRONG, ids=str)
def test_a_strong_burst_is_found_and_released_at_once(case):
    check(case, 0.15)


@pytest.mark.parametrize("case", steady.CASES, ids=str)
def test_a_steady_signal_stays_and_a_noise_step_goes(case):
    check(case, 0.2)


def test_a_calibration_shows_a_steady_signal_far_below_the_noise():
    check(steady.calibrated, 0.2)


@pytest.mark.usefixtures("recordings")
def test_the_network_leads_on_a_real_receivers_noise():
    _, lead_over_one_window, _ = real.NOISE[0](Bench(0.1))
    assert lead_over_one_window.value > 1
