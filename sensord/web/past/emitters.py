"""The emitters of the last day, and one emitter's occupancy and signals."""

from typing import NamedTuple

import numpy as np

from sensord.emitters.grouping import SIGNAL, EmitterList, Emitters, Observed, blurred_width_hz
from sensord.history.reader import signals
from sensord.history.reader.snapshot import Snapshot
from sensord.history.reader.transmissions import StoredTransmission, newest_signals
from sensord.web.past.day import DAY_S, LISTED, Day

MAX_SIGNALS = 20_000
"""The list of emitters goes back no further than so many."""
MAX_EMITTERS = 500
"""Finding each one keeps the interpreter from the processing thread for about 0.1 ms."""
_WIDTH_FACTOR = 2.0


def read_emitters(db: Snapshot, day: Day, in_dbm: bool) -> tuple[float, EmitterList]:
    """The time from which they count, and the emitters, whose times count from that."""
    low_s = signals.start_of_newest(db, (day.first_s, day.span[1]), MAX_SIGNALS)
    emitters, span = Emitters(), (low_s, day.span[1])
    for batch in signals.read_signals(db, span, in_dbm):
        batch[:2] -= low_s
        emitters.add_signals(np.rec.fromarrays(batch, dtype=SIGNAL))
    search = signals.read_search(db, span)
    return low_s, emitters.result(map(Observed._make, search.bands if search else ()), MAX_EMITTERS)


class ChosenEmitter(NamedTuple):
    """The signals within half its width of its centre, and within a factor of 2 of its width."""

    center_hz: float
    bandwidth_hz: float

    def occupancy(self, db: Snapshot, day: Day) -> dict[str, object]:
        return day.chart(signals.time_on_air(db, self._likeness(day), day.span, day.step_s))

    def transmissions(
        self, db: Snapshot, day: Day, before_s: float
    ) -> tuple[list[StoredTransmission], float | None]:
        """The newest of the day before then, and where to ask for more if there may be any.

        A day at a time, as the index by centre would go through every signal that it ever had.
        """
        if (end_s := signals.sought_until(db, before_s)) is None:
            return [], None
        high_s = min(before_s, end_s)
        found = newest_signals(db, self._likeness(day), (high_s - DAY_S, high_s), LISTED)
        starts_s = [signal.start_ns / 1e9 - 1e-6 for signal in found]
        next_s = starts_s[-1] if len(found) == LISTED else min([high_s - DAY_S, *starts_s])
        return found, next_s if signals.sought_until(db, next_s) else None

    def _likeness(self, day: Day) -> signals.Likeness:
        """Widths are compared as `blurred_width_hz` makes them, as they are in the list."""
        widths_hz, rate_hz = np.array([0, self.bandwidth_hz]), np.array(day.sample_rate_hz)
        blur_hz, width_hz = blurred_width_hz(widths_hz, np.array(self.center_hz), rate_hz)
        limits_hz = width_hz * np.array([1 / _WIDTH_FACTOR, _WIDTH_FACTOR])
        narrowest_hz, widest_hz = np.sqrt((limits_hz**2 - blur_hz**2).clip(min=0))
        return signals.Likeness(*self, width_hz / 2, narrowest_hz, widest_hz)
