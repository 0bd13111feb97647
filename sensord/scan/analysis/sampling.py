"""A scan's occupancy so far, with the interval of `channels.confidence`.

Each visit is a group of its own. Each run of occupied windows counts as an event, so false alarms
are taken off the lower bound as events of one window.
"""

import numpy as np

from sensord.channels.confidence import ChannelTotals, Confidence, Doubles
from sensord.channels.occupancy import OBSERVED, OCCUPIED, Occupancy, ratio
from sensord.frames import DecisionBatch, State


class Sampling:
    """Takes a scan's decisions. Arrays have one element for each channel of the plan."""

    def __init__(self, channels: int) -> None:
        self.last_heard = np.zeros(channels, np.int64)
        """The end of the latest window that was judged."""
        self._confidence, self._visit = Confidence(channels), Occupancy(channels)
        self._sums = np.zeros((2, channels))
        self._visits, self._events, self._window_samples = np.zeros((3, channels))
        self._on = np.zeros(channels, np.bool_)
        """The latest window was occupied. Time away does not end its run."""
        self._first_sample: int | None = None
        self._end_sample = 0

    def add(self, batch: DecisionBatch) -> None:
        rows, on, end = batch.group.rows, batch.state == State.OCCUPIED, int(batch.end_sample[-1])
        self._visit.add(batch)
        begins = on & ~np.vstack([self._on[rows], on[:-1]])
        self._events[rows] += begins.sum(axis=0)
        self._window_samples[rows] += (batch.end_sample - batch.start_sample) @ begins
        heard = batch.state.any(axis=0)
        self._on[rows[heard]], self.last_heard[rows[heard]] = on[-1, heard], end
        if self._first_sample is None:
            self._first_sample = int(batch.start_sample[0])
        self._end_sample = max(self._end_sample, end)

    def end_visit(self) -> None:
        sums, self._visit = self._visit.sums(), Occupancy(len(self._on))
        self._confidence.add(sums, sums[OBSERVED] > 0)
        self._visits += sums[OBSERVED] > 0
        self._sums += sums

    def intervals(self) -> Doubles:
        """``(3, channel)``: the occupancy and its bounds, or NaN where nothing was heard."""
        observed, occupied = (self._sums + self._visit.sums())[[OBSERVED, OCCUPIED]]
        running = np.full(len(observed), max(self._end_sample - (self._first_sample or 0), 1))
        counts = self._visits, self._events, self._window_samples, np.zeros(len(observed))
        bounds = self._confidence.bounds(ChannelTotals(observed, occupied, running, *counts))
        return np.vstack([ratio(occupied, observed), bounds])
