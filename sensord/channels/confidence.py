"""The 95% interval of a channel's occupancy over all the time that the sensor was running.

**Time that was not heard.** With a share h heard in N visits, of which a share p was occupied, the
variance of p has two estimates. Each tends to err high, and the narrower result is taken:

    v1 = (1 - h) g / ((n - 1) Σ w) · Σ (y(k) - y(k - 1))² / (1 / w(k) + 1 / w(k - 1))
    v2 = (1 - h) g c p (1 - p) / N,  c = min((E + ½) / (N p (1 - p)), 1)

The first comes from n successive groups of whole visits, each heard for a time w and occupied for
a share y of it. The second needs only the E events: the state changed at most twice for each. It
suits a history of few slots.

A transmission that outlasts a pass is missed only at its ends, which both overstate. The factor
g = clip(1 - 2 r, ¼, 1) allows for that, and is fitted to simulated bursts of 1/50 of a pass to four
passes. In v1, r is the correlation from one group to the next, and in v2 it is 1 - c. A load that
swings slowly makes groups alike too, so v1 takes g = 1 where c = 1: there were then as many
events as independent visits would give.

The interval is Wilson's for p (1 - p) / v trials. It leaves room for what takes under 3 / N of the
time, and never passes what the unheard time allows.

**Windows.** One counts whole, so each end of a strong event may add up to a window. The lower bound
takes off both, and the false alarms allowed. A faint event may lose as much as it gains, with a
variance of a sixth of a window squared, which the upper bound adds to that of the time not heard.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri, stdtrit

from sensord.channels.occupancy import Sums, ratio

CONFIDENCE = 0.95
_QUANTILE = (1 + CONFIDENCE) / 2
_Z = float(ndtri(_QUANTILE))
_LEAST_GAIN = 1 / 4
_FEWEST_PAIRS = 3
"""Fewer differences are too often small by chance, and would then be the estimate taken."""

Doubles = NDArray[np.float64]


class ChannelTotals(NamedTuple):
    """Each has an element for each channel. Times are in any one unit."""

    observed: Doubles
    occupied: Doubles
    running: Doubles
    """The time that the sensor was at work, whether or not it heard the channel."""
    visits: Doubles
    events: Doubles
    window_time: Doubles
    """The length of a window for each event."""
    false_alarms: Doubles
    """The idle time that may have been called occupied."""


class Confidence:
    """Compares each group of visits with the one before it."""

    def __init__(self, channels: int) -> None:
        self._group, self._earlier = np.zeros((2, 2, channels))
        self._terms = np.zeros((3, channels))
        """The sum of `_group_terms` over the groups that have ended."""

    def add(self, sums: Sums, begun: NDArray[np.bool_]) -> None:
        """Take the next stretch of time. It starts a group where a visit has ``begun`` in it."""
        if begun.any():
            self._terms += self._group_terms() * begun
            ending = begun & (self._group[0] > 0)
            np.copyto(self._earlier, self._group, where=ending)
            self._group *= ~ending
        self._group += sums

    def bounds(self, totals: ChannelTotals) -> Doubles:
        """``(2, channel)``, or NaN where nothing was observed."""
        changes, pairs, squares = self._terms + self._group_terms()
        observed, events = totals.observed, totals.events
        share, visits = ratio(totals.occupied, observed), totals.visits.clip(min=1)
        heard = ratio(observed, totals.running).clip(max=1)
        unheard, spread = 1 - heard, (share * (1 - share)).clip(min=1e-12)

        changing = ((events + 0.5) / (visits * spread)).clip(max=1)
        by_events = _Z**2 * _gain(1 - changing) * changing / visits
        distinct, which = np.unique(pairs.clip(min=1), return_inverse=True)  # t is slow to find
        student = stdtrit(distinct, _QUANTILE)[which]
        correlation = 1 - np.nan_to_num(ratio(changes, squares - share * totals.occupied), nan=1)
        gain = _gain(correlation * (changing < 1))
        by_groups = student**2 * gain * ratio(changes, pairs * observed * spread)
        z2 = unheard * np.fmin(by_events, np.where(pairs >= _FEWEST_PAIRS, by_groups, np.nan))
        middle, half = (share + z2 / 2) / (1 + z2), np.sqrt(z2 * spread + z2**2 / 4) / (1 + z2)
        unseen = unheard * 3 / (visits + 3)
        low = np.maximum(np.minimum(middle - half, 1 - unseen), share * heard)
        high = np.minimum(np.maximum(middle + half, unseen), share * heard + unheard)

        windows, false_alarms = ratio(np.array([totals.window_time, totals.false_alarms]), observed)
        scatter = _Z * windows / np.sqrt(6 * events.clip(min=1))
        high = share + np.hypot(high - share, scatter)
        return np.array([low - 2 * windows - false_alarms, high]).clip(0, 1)

    def _group_terms(self) -> Doubles:
        """The present group's term in the sum of v1, whether it has one, and its w y²."""
        (w0, occupied0), (w1, occupied1) = self._earlier, self._group
        paired = (w0 > 0) & (w1 > 0)
        scale = np.where(paired, w0 * w1 * (w0 + w1), np.inf)
        square = occupied1**2 / np.where(w1 > 0, w1, np.inf)
        return np.array([(occupied1 * w0 - occupied0 * w1) ** 2 / scale, paired, square])


def _gain(correlation: Doubles) -> Doubles:
    return (1 - 2 * correlation).clip(_LEAST_GAIN, 1)
