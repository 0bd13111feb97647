"""A dongle's queue of transfers, on a clock that the test moves."""

from types import SimpleNamespace

import numpy as np
import pytest

from sensord_drivers import backlog
from sensord_drivers.transfers import TransferQueue

RATE_HZ, SIZE = 2_400_000, 24_000
DUE_S = np.arange(1, 601) * SIZE / RATE_HZ


@pytest.fixture
def handle(monkeypatch):
    """Hands a queue one transfer at each time. Returns the gaps, and what a retune would cost."""

    def handle(times_s):
        clock = SimpleNamespace(monotonic=lambda: 0.0)
        monkeypatch.setattr(backlog, "time", clock)
        queue, firsts = TransferQueue(RATE_HZ, SIZE), []
        for now_s in times_s:
            clock.monotonic = lambda now_s=now_s: float(now_s)
            firsts.append(queue.place(SIZE))
        gaps = np.diff(firsts) - SIZE
        return gaps[gaps != 0] / RATE_HZ, (queue.next_fresh() - queue.end_sample) / RATE_HZ

    return handle


def test_a_loss_shorter_than_the_queue_is_a_gap_and_is_not_waited_for_again(handle):
    jitter_s = np.random.default_rng(0).exponential(0.001, DUE_S.size)
    gaps_s, wait_s = handle(DUE_S + jitter_s + 0.3 * (DUE_S > 1))
    assert gaps_s == pytest.approx([0.3], abs=0.005) and wait_s < 0.02


@pytest.mark.parametrize("speed", [1.1, 2, 50])
def test_a_host_that_pauses_and_catches_up_loses_nothing(handle, speed):
    catching_up_s = (1.4 + (DUE_S - 1) / speed) * (DUE_S > 1)
    gaps_s, wait_s = handle(np.maximum(DUE_S, catching_up_s))
    assert not gaps_s.size and wait_s < 0.02


def test_a_queue_that_grows_is_still_waited_for(handle):
    gaps_s, wait_s = handle(1.2 * DUE_S[:200])
    assert not gaps_s.size and wait_s > 0.39
