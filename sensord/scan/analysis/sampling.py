"""How sure an occupancy is, when the channel is heard only in visits.

The visits are a systematic sample of the time. With y(k) the occupied share of visit k of n, and h
the share of the time that was heard, the variance of their mean p is estimated from successive
differences:

    v = g (1 - h) Σ (y(k) - y(k - 1))² / (2 n (n - 1)),    g = clip(1 - 2 r, 1/4, 1)

Here r is the correlation from one visit to the next. A transmission that outlasts a pass is missed
only at its ends, which the differences overstate by up to six times. The factor g is fitted to
simulated traffic with bursts of 1/50 of a pass to four passes.

The interval is Wilson's for p (1 - p) / v trials, with Student's t for n - 1 degrees of freedom. It
reaches lower by one window for each burst, as a window counts whole. However alike the visits were,
they cannot rule out what takes under 3 / n of the time.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from sensord.frames import DecisionBatch, State

CONFIDENCE = 0.95

_GAIN_SLOPE, _LEAST_GAIN = 2.0, 1 / 4

Reals = NDArray[np.float64]


class Shares:
    """Of each channel's visits. Times are in any one unit."""

    def __init__(self, channels: int) -> None:
        self.visits = np.zeros(channels, np.int64)
        self.last = np.full(channels, np.nan)
        self._totals = np.zeros((2, channels))
        self._changes, self._sum, self._squares = np.zeros((3, channels))

    def add(self, times: Reals) -> None:
        """``(2, channel)``: observed and occupied. A channel that was not observed had no visit."""
        heard = np.flatnonzero(times[0])
        share = times[1, heard] / times[0, heard]
        self._changes[heard] += np.nan_to_num(share - self.last[heard]) ** 2
        self._sum[heard] += share
        self._squares[heard] += share**2
        self.last[heard] = share
        self.visits[heard] += 1
        self._totals += times

    def intervals(
        self, elapsed: float, more: Reals | float = 0.0, overcount: Reals | float = 0.0
    ) -> Reals:
        """``(3, channel)``: the occupancy and its bounds, or NaN where nothing was heard.

        ``more`` is the times of a visit that is under way, and ``overcount`` is how much of the
        occupied time may be rounding.
        """
        observed, occupied = self._totals + more
        visits = np.maximum(self.visits, 1)
        unheard, freedom = np.clip(1 - observed / elapsed, 0, 1), np.maximum(visits - 1, 1)
        with np.errstate(divide="ignore", invalid="ignore"):
            share = occupied / observed
            spread = self._squares - self._sum**2 / visits
            alike = np.nan_to_num(1 - self._changes / (2 * spread), posinf=0, neginf=0)
            gain = np.clip(1 - _GAIN_SLOPE * alike, _LEAST_GAIN, 1)
            variance = gain * unheard * self._changes / (2 * visits * freedom)
            per_trial = np.nan_to_num(variance / (share * (1 - share)), posinf=0)
            per_trial = np.where(visits > 1, per_trial, unheard)
            distinct, which = np.unique(freedom, return_inverse=True)
            z2 = stdtrit(distinct, (1 + CONFIDENCE) / 2)[which] ** 2 * per_trial
            middle = (share + z2 / 2) / (1 + z2)
            half = np.sqrt(z2 * share * (1 - share) + z2**2 / 4) / (1 + z2)
            unseen = unheard * 3 / (visits + 3)
            low = np.minimum(middle - half - overcount / observed, 1 - unseen)
        return np.array([share, low.clip(0), np.maximum(middle + half, unseen).clip(max=1)])


class Sampling:
    """Takes a scan's decisions. Arrays have one element for each channel of the plan."""

    def __init__(self, channels: int) -> None:
        self.shares = Shares(channels)
        self.last_heard = np.zeros(channels, np.int64)
        """The end of the latest window that was judged."""
        self._present, self._edge_samples = np.zeros((2, channels)), np.zeros(channels)
        self._state = np.zeros(channels, np.uint8)
        self._first_sample: int | None = None
        self._end_sample = 0

    def add(self, batch: DecisionBatch) -> None:
        rows, state, new = batch.group.rows, batch.state, batch.new_samples
        known, end = state != State.UNKNOWN, int(batch.end_sample[-1])
        self._present[:, rows] += [new @ known, new @ (state == State.OCCUPIED)]
        before = np.vstack([self._state[rows], state[:-1]])
        edges = known & (before != State.UNKNOWN) & (before != state)
        self._edge_samples[rows] += (batch.end_sample - batch.start_sample) @ edges
        self._state[rows], self.last_heard[rows[known.any(axis=0)]] = state[-1], end
        if self._first_sample is None:
            self._first_sample = int(batch.start_sample[0])
        self._end_sample = max(self._end_sample, end)

    def end_visit(self) -> None:
        self.shares.add(self._present)
        self._present[:], self._state[:] = 0, State.UNKNOWN

    def intervals(self) -> Reals:
        """As `Shares.intervals`, for all the time so far."""
        elapsed = max(self._end_sample - (self._first_sample or 0), 1)
        return self.shares.intervals(elapsed, self._present, self._edge_samples / 2)
