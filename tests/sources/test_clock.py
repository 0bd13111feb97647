import time

import numpy as np
import pytest

from sensord.frames import StreamInfo
from sensord.sources.clock import SampleClock

BLOCK = 10_000


def observed(true_rate_hz, seconds=12, stall_at_s=None):
    """A clock that was promised 1 MS/s, after blocks that each came up to 50 ms late."""
    clock, rng = SampleClock(StreamInfo(1, 1e6)), np.random.default_rng(0)
    began_s, rates = time.monotonic() - seconds, []
    arrived_s = began_s
    for end in range(BLOCK, round(seconds * true_rate_hz), BLOCK):
        due_s = end / true_rate_hz
        if stall_at_s and stall_at_s < due_s < stall_at_s + 1.5:
            due_s = stall_at_s + 1.5
        arrived_s = max(arrived_s, began_s + due_s + rng.choice([0, 0.05 * rng.random()]))
        clock.observe(end, arrived_s)
        rates.append(clock.measured_rate_hz)
    return clock, began_s, [rate for rate in rates if rate]


@pytest.mark.parametrize("rate_hz", [1e6, 0.9e6, 0.25e6])
def test_the_true_rate_shows_through_jitter(rate_hz):
    np.testing.assert_allclose(observed(rate_hz, 20)[2], rate_hz, rtol=0.025)


def test_one_stall_is_not_a_low_rate():
    assert min(observed(1e6, 20, stall_at_s=9)[2]) > 0.99e6


def test_catching_up_after_a_stall_is_not_a_high_rate():
    for seconds in range(11, 18):
        assert observed(1e6, seconds, stall_at_s=9)[0].least_rate_hz < 1.01e6
    assert observed(4e6)[0].least_rate_hz == pytest.approx(4e6, rel=0.025)


def test_sample_zero_is_dated_by_the_least_late_block():
    clock, began_s, _ = observed(1e6)
    expected_s = time.time() - (time.monotonic() - began_s)
    assert clock.origin_ns() / 1e9 == pytest.approx(expected_s, abs=0.02)


def test_a_recording_keeps_its_own_time():
    clock = SampleClock(StreamInfo(1, 1e6, live=False, start_time_ns=123))
    clock.observe(BLOCK, time.monotonic())
    assert clock.origin_ns() == 123


def piped_origins(arrivals):
    """After each second of samples, how far the origin has moved since the first."""
    clock, began_s = SampleClock(StreamInfo(1, 1e6, live=False, piped=True)), time.monotonic() - 1e5
    origins = []
    for second, arrived_s in enumerate(arrivals, 1):
        clock.observe(second * 1_000_000, began_s + arrived_s)
        origins.append(clock.origin_ns())
    assert clock.measured_rate_hz is None
    return (np.array(origins) - origins[0]) / 1e9


def test_a_file_in_a_pipe_keeps_its_own_pace():
    assert abs(piped_origins(np.arange(1000) / 100)).max() < 0.5


@pytest.mark.parametrize("error", [-1e-4, 1e-4])
def test_a_radio_in_a_pipe_is_followed_through_its_drift_and_a_pause(error):
    arrivals = np.arange(20_000) * (1 + error)
    arrivals[10_000:] += 60
    assert piped_origins(arrivals)[-1] == pytest.approx(60 + 20_000 * error, abs=0.5)
