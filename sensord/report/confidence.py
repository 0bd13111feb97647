"""The occupancy's interval, from the slots of a history."""

import numpy as np

from sensord.channels.confidence import ChannelTotals, Confidence
from sensord.history.packing import Doubles
from sensord.history.reader import grid
from sensord.history.reader.grid import EVENTS, OBSERVED, OCCUPIED, RUNNING, VISITS


class SlotConfidence:
    """A group of visits runs from one slot in which a visit begins up to the next such slot."""

    def __init__(self, channels: int) -> None:
        self._confidence = Confidence(channels)

    def add(self, block: Doubles) -> None:
        """Take the blocks of a `Grid`, in time order."""
        for slot in np.flatnonzero(block[OBSERVED, :, -1]):
            self._confidence.add(block[:EVENTS, slot, :-1], block[VISITS, slot, :-1] > 0)

    def bounds(self, totals: Doubles) -> Doubles:
        """``(2, channel)`` from ``(FIELDS, channel)``, or NaN where nothing was observed."""
        fields = [OBSERVED, OCCUPIED, RUNNING, VISITS, EVENTS, grid.WINDOW_TIME, grid.FALSE_ALARMS]
        return self._confidence.bounds(ChannelTotals(*totals[fields]))
