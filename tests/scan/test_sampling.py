import numpy as np
import pytest

from sensord.frames import Channel, ChannelGroup, DecisionBatch
from sensord.scan.analysis.sampling import Sampling
from tests.report.test_confidence import bounds_of, traffic

CHANNELS, WINDOWS, PASS = 1000, 15, 150


def sampled(on):
    """``on`` is ``(window, channel)``, of which the first few in each pass are heard."""
    group = ChannelGroup.of([Channel(str(n), n, 1) for n in range(on.shape[1])])
    sampling = Sampling(on.shape[1])
    for first in range(0, len(on), PASS):
        start = np.arange(first, first + WINDOWS)
        state = (1 + on[start]).astype(np.uint8)
        blank = np.zeros(state.shape, np.float32)
        timing = start, start + 1, np.ones(WINDOWS, np.int64)
        sampling.add(DecisionBatch(group, *timing, state, blank, blank, state > 1, blank))
        sampling.end_visit()
    return sampling.intervals()


@pytest.mark.parametrize("passes", [10, 60])
@pytest.mark.parametrize("burst", [3, 20, 150, 600])
def test_the_interval_holds_the_occupancy_of_all_the_time(burst, passes):
    rng = np.random.default_rng(burst)
    duty = rng.uniform(0.05, 0.7, CHANNELS)
    on = np.empty((passes * PASS, CHANNELS), bool)
    now = rng.random(CHANNELS) < duty
    for window in on:
        now ^= rng.random(CHANNELS) < np.where(now, 1, duty / (1 - duty)) / burst
        window[:] = now
    _, low, high = sampled(on)
    held = np.mean((low <= on.mean(axis=0)) & (on.mean(axis=0) <= high))
    print(f"bursts of {burst}, {passes} passes: {held:.1%}, {np.mean(high - low):.3f} wide")
    assert 0.90 <= held <= 0.99


def test_visits_that_are_all_alike_leave_room_for_what_they_missed():
    share, low, high = sampled(np.tile([False, True], (30 * PASS, 1)))
    assert share.tolist() == [0, 1] and (low[0], high[1]) == (0, 1)
    np.testing.assert_allclose([high[0], 1 - low[1]], 1 - 0.05 ** (1 / 30), rtol=0.2)


@pytest.mark.parametrize("burst", [3, 150])
def test_the_page_gives_the_reports_interval_also_under_a_load_that_swings(burst):
    on = traffic(60 * PASS, burst, rhythm=True)
    _, low, high = sampled(on)
    heard = np.arange(len(on)) % PASS < WINDOWS
    last = len(on) - PASS + WINDOWS  # the scan has run until its last visit ends
    reported = bounds_of(on[:last], WINDOWS, heard[:last], window=1)
    np.testing.assert_allclose([low, high], reported, atol=1e-9)
    assert np.mean((low <= on.mean(axis=0)) & (on.mean(axis=0) <= high)) >= 0.92
