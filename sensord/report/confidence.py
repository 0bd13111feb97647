"""The 95% interval of a channel's occupancy over all the time that the sensor was running.

**Time that was not heard.** With a share h heard in N visits, of which a share p was occupied, the
variance of p has two estimates. Each tends to err high, and the narrower result is taken:

    v1 = (1 - h) / ((n - 1) Σ w) · Σ (y(k) - y(k - 1))² / (1 / w(k) + 1 / w(k - 1))
    v2 = (1 - h) g c p (1 - p) / N,  c = min((E + 1) / (N p (1 - p)), 1),  g = clip(2c - 1, ¼, 1)

The first comes from n successive groups of whole visits, each heard for a time w and occupied for
a share y of it. It suits bursts that are short beside a pass. The second needs only the E events:
the state changed at most twice for each. It suits long transmissions, and a history of few slots.
Its g is that of `analysis.scan.sampling`. The interval is Wilson's for p (1 - p) / v trials. It
leaves room for what takes under 3 / N of the time, and never passes what the unheard time allows.

**Windows.** One counts whole, so each end of a strong event may add up to a window. The lower bound
takes off both, and the false alarms allowed. A faint event may lose as much as it gains, with a
variance of a sixth of a window squared, which the upper bound allows for.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri, stdtrit

from sensord.report.grid import (
    EVENTS,
    FALSE_ALARMS,
    OBSERVED,
    OCCUPIED,
    RUNNING,
    VISITS,
    WINDOW_TIME,
    Doubles,
    ratio,
)

CONFIDENCE = 0.95
_QUANTILE = (1 + CONFIDENCE) / 2
_Z = float(ndtri(_QUANTILE))
_LEAST_GAIN = 1 / 4
_FEWEST_PAIRS = 3
"""Fewer differences are too often small by chance, and would then be the estimate taken."""


class Confidence:
    """A group of visits runs from one slot in which a visit begins up to the next such slot."""

    def __init__(self, channels: int) -> None:
        self._group, self._earlier = np.zeros((2, 2, channels))
        self._changes, self._pairs = np.zeros((2, channels))

    def add(self, block: Doubles) -> None:
        """Take the blocks of a `Grid`, in time order."""
        for slot in np.flatnonzero(block[OBSERVED, :, -1]):
            if (begun := block[VISITS, slot, :-1] > 0).any():
                self._end_groups(begun)
            self._group += block[:EVENTS, slot, :-1]

    def bounds(self, totals: Doubles) -> Doubles:
        """``(2, channel)`` from ``(FIELDS, channel)``, or NaN where nothing was observed."""
        self._end_groups(np.ones(totals.shape[1], np.bool_))
        observed, events = totals[OBSERVED], totals[EVENTS]
        share, visits = ratio(totals[OCCUPIED], observed), totals[VISITS].clip(min=1)
        heard = ratio(observed, totals[RUNNING]).clip(max=1)
        unheard, spread = 1 - heard, (share * (1 - share)).clip(min=1e-12)

        changing = ((events + 1) / (visits * spread)).clip(max=1)
        by_events = _Z**2 * (2 * changing - 1).clip(_LEAST_GAIN, 1) * changing / visits
        student = stdtrit(self._pairs.clip(min=1), _QUANTILE)
        by_groups = student**2 * ratio(self._changes, self._pairs * observed * spread)
        z2 = unheard * np.fmin(by_events, np.where(self._pairs >= _FEWEST_PAIRS, by_groups, np.nan))
        middle, half = (share + z2 / 2) / (1 + z2), np.sqrt(z2 * spread + z2**2 / 4) / (1 + z2)
        unseen = unheard * 3 / (visits + 3)
        low = np.maximum(np.minimum(middle - half, 1 - unseen), share * heard)
        high = np.minimum(np.maximum(middle + half, unseen), share * heard + unheard)

        windows, false_alarms = ratio(totals[[WINDOW_TIME, FALSE_ALARMS]], observed)
        scatter = _Z * windows / np.sqrt(6 * events.clip(min=1))
        return np.array([low - 2 * windows - false_alarms, high + scatter]).clip(0, 1)

    def _end_groups(self, ending: NDArray[np.bool_]) -> None:
        (w0, occupied0), (w1, occupied1) = self._earlier, self._group
        ending = ending & (w1 > 0)
        paired = ending & (w0 > 0)
        scale = np.where(paired, w0 * w1 * (w0 + w1), np.inf)
        self._changes += (occupied1 * w0 - occupied0 * w1) ** 2 / scale
        self._pairs += paired
        np.copyto(self._earlier, self._group, where=ending)
        self._group *= ~ending
