"""One channel's occupancy and events."""

from sensord.history.reader.channels import StoredChannel
from sensord.history.reader.snapshot import Snapshot
from sensord.history.reader.transmissions import StoredTransmission, newest_events
from sensord.web.past.day import LISTED, Day


class ChosenChannel(StoredChannel):
    def occupancy(self, db: Snapshot, day: Day) -> dict[str, object]:
        return day.chart(self.minutes(db, day.span).reshape(2, day.intervals, -1).sum(axis=2))

    def transmissions(
        self, db: Snapshot, day: Day, before_s: float
    ) -> tuple[list[StoredTransmission], float | None]:
        """The newest that began before then, and where to ask for more if there are any."""
        found = newest_events(db, self, before_s, LISTED + 1)
        more = len(found) > LISTED
        return found[:LISTED], found[LISTED - 1].start_ns / 1e9 - 1e-6 if more else None
