"""Coverage against the truth of simulated traffic, of which only visits are heard."""

import numpy as np
import pytest

from sensord.history.reader import grid
from sensord.report.confidence import SlotConfidence

CHANNELS, DWELL, PASS = 400, 6, 60


def traffic(steps, burst, rhythm=False):
    """``(step, channel)``: bursts and gaps of geometric lengths, and a load that may swing."""
    rng = np.random.default_rng([steps, burst])
    duty, on = rng.uniform(0.05, 0.6, CHANNELS), np.empty((steps, CHANNELS), bool)
    loads = 1 - rhythm * 0.95 * np.sin(np.linspace(0, 2 * np.pi, steps)) ** 2
    now = rng.random(CHANNELS) < duty
    for row, load, draw in zip(on, loads, rng.random(on.shape, np.float32), strict=True):
        now ^= draw < np.where(now, 1, load * duty / (1 - duty)) / burst
        row[:] = now
    return on


def bounds_of(on, slot, heard, window=0):
    """As a history has it: a transmission that is on at both sides of time away is one event."""
    block, cells = np.zeros((grid.FIELDS, len(on) // slot, CHANNELS + 1)), on[heard]
    begins = np.zeros(on.shape, bool)
    begins[heard] = cells & np.diff(cells, axis=0, prepend=False)
    visits = heard & ~np.append(False, heard[:-1])
    fields = {grid.OBSERVED: heard, grid.VISITS: visits, grid.RUNNING: np.ones(len(on))}
    for field, values in fields.items():
        block[field] = values.reshape(-1, slot, 1).sum(axis=1)
    for field, values in {grid.OCCUPIED: on & heard[:, None], grid.EVENTS: begins}.items():
        block[field, :, :-1] = values.reshape(-1, slot, CHANNELS).sum(axis=1)
    block[grid.WINDOW_TIME] = window * block[grid.EVENTS]
    confidence = SlotConfidence(CHANNELS)
    for part in np.array_split(block, 3, axis=1):
        confidence.add(part)
    return confidence.bounds(block.sum(axis=1)[:, :-1])


def scanned(on, slot):
    """The share of intervals that hold the truth, and their width over that of an oracle's."""
    heard = np.arange(len(on)) % PASS < DWELL
    (low, high), truth = bounds_of(on, slot, heard), on.mean(axis=0)
    needed = 2 * np.quantile(abs(on[heard].mean(axis=0) - truth), 0.95)
    return np.mean((low <= truth) & (truth <= high)), np.mean(high - low) / needed


@pytest.mark.parametrize(("passes", "rhythm"), [(18, False), (180, True)])
@pytest.mark.parametrize("burst", [2, 10, 60, 300])
def test_a_scans_interval_holds_the_occupancy_of_all_the_time(burst, passes, rhythm):
    on = traffic(passes * PASS, burst, rhythm)
    for slot in (PASS, 9 * PASS) if rhythm else (DWELL // 3, 9 * PASS):
        held, width = scanned(on, slot)
        print(f"bursts of {burst}, {passes} passes, slots of {slot}: {held:.1%}, {width:.2f} wide")
        assert held >= 0.92 and width < (1.5 if passes > 100 else 2.5)


def test_two_slots_say_about_as_much_as_their_visits_would():
    on = traffic(18 * PASS, 60)
    assert scanned(on, 9 * PASS)[1] < 1.15 * scanned(on, PASS)[1]


@pytest.mark.parametrize("burst", [10, 100])
def test_windows_that_count_whole_are_allowed_for(burst):
    on, window = traffic(4000, burst), 4
    judged = on.reshape(-1, window, CHANNELS).any(axis=1).repeat(window, axis=0)
    low, high = bounds_of(judged, 400, np.ones(len(on), bool), window)
    assert ((low <= on.mean(axis=0)) & (on.mean(axis=0) <= high + 1e-9)).mean() > 0.95


def test_a_little_time_lost_leaves_no_more_than_itself_in_doubt():
    on = traffic(1000, 60)
    low, high = bounds_of(on, 100, np.arange(1000) >= 10)
    truth = on.mean(axis=0)
    assert (high - low < 0.0101).all()
    assert ((low - 1e-9 <= truth) & (truth <= high + 1e-9)).mean() > 0.9
