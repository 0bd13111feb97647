"""The queue of USB transfers that a dongle fills, and the samples lost when it runs empty."""

import math

from sensord_drivers.backlog import Backlog

SLACK_S = 0.6
"""Linux gives all USB transfers 16 MiB. With this much each, five dongles at 2.4 MS/s fit."""

_LIBRARY_DEFAULT = 15
_MARGIN = 3
"""A transfer is queued again only once it has been handled, so the last few are no slack."""
_STANDING_S = 1.0
"""A host is unlikely to stay behind for so long by one amount, neither gaining nor losing."""


class TransferQueue:
    """Gives each transfer its first sample's index. A dongle neither counts nor reports a loss.

    A transfer that is handled later than the whole queue lasts means that the dongle had nowhere
    to put its samples. The hole lies before that transfer if the dongle paused, and a whole queue
    after it if the host did. So one queue of transfers is dropped, and the clock measures the gap.
    A shorter loss, on the bus, shows as a delay that is never made up. Its gap is marked late.
    """

    def __init__(self, sample_rate_hz: float, transfer_samples: int) -> None:
        self.length = max(_LIBRARY_DEFAULT, math.ceil(SLACK_S * sample_rate_hz / transfer_samples))
        self.end_sample = 0
        self._rate_hz, self._transfer_samples = sample_rate_hz, transfer_samples
        self._slack = (self.length - _MARGIN) * transfer_samples
        self._backlog = Backlog(sample_rate_hz)
        self._suspect = 0
        self._known_owed = 0
        """The part of the backlog that the doubtful transfers already answer for."""

    def next_fresh(self) -> int:
        """An index that the converter has not reached yet. Any thread may ask.

        A transfer is added for one that is being handled meanwhile, and for the dongle's memory.
        """
        return self._backlog.owed + self.end_sample + self._transfer_samples

    def place(self, samples: int) -> int | None:
        """Call as each transfer is handled. Return its index, or None if it is to be dropped."""
        if not self.end_sample:  # The time that the stream took to start is no loss.
            self._backlog = Backlog(self._rate_hz)
        owed = self._backlog.update(samples)
        first, self.end_sample = self.end_sample, self.end_sample + samples
        self._known_owed = min(self._known_owed, owed)
        if owed - self._known_owed > self._slack:
            self._suspect, self._known_owed = self.length + 1, owed
        if not self._suspect:
            lost = self._backlog.write_off_standing(2 * self._transfer_samples, _STANDING_S)
            self.end_sample += lost
            return first
        self._suspect -= 1
        if not self._suspect:
            self.end_sample += owed
            self._backlog, self._known_owed = Backlog(self._rate_hz), 0
        return None
