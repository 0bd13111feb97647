"""One channel's occupancy and events. A channel is its name, its centre and its width together."""

import sqlite3
from typing import NamedTuple

from sensord.names import plain_name
from sensord.web.heard import Listed
from sensord.web.past.day import LISTED, RUNS, Day, columns
from sensord.web.past.rows import MEASURED, as_heard

_MAX_NAMESAKES = 8

_SLOTS = """
SELECT (start_s - :low_s) / :step_s, total(observed_us) / 1e6, total(occupied_us) / 1e6
FROM {table} WHERE run IN ({runs}) AND start_s >= :low_s AND start_s < :high_s AND channel = :id
GROUP BY 1
"""
_EVENTS = """
SELECT start_ns / 1e9, :center_hz, :bandwidth_hz, :name, {measured} FROM {table}
WHERE channel = :id AND start_ns < :before_s * 1e9 ORDER BY run DESC, start_ns DESC LIMIT :most
"""
_MEASURED_V1 = "duration_us / 1e6, cut_short, snr_db" + ", NULL" * 7


class StoredChannel(NamedTuple):
    name: str
    center_hz: float
    bandwidth_hz: float

    def namesakes(self, db: sqlite3.Connection) -> list["StoredChannel"]:
        """The channels that other plans gave this name, the newest first."""
        query = (
            "SELECT name, center_hz, bandwidth_hz FROM channels"
            " WHERE name = ? AND (center_hz, bandwidth_hz) != (?, ?) ORDER BY id DESC LIMIT ?"
        )
        return [StoredChannel(*row) for row in db.execute(query, (*self, _MAX_NAMESAKES))]

    def occupancy(self, db: sqlite3.Connection, day: Day) -> dict[str, object]:
        # The view that joins these two would unpack every run's rows before it chose among them.
        query = "UNION ALL".join(
            _SLOTS.format(table=table, runs=RUNS) for table in ("occupancy_v1", "channel_slots")
        )
        interval, *sums = columns(db.execute(query, day.bounds | {"id": self._id(db)}))
        return day.chart(*(day.total(interval, seconds) for seconds in sums))

    def transmissions(
        self, db: sqlite3.Connection, before_s: float
    ) -> tuple[list[Listed], float | None]:
        """The newest that began before then, and where to ask for more if there are any."""
        wanted = self._asdict() | {"id": self._id(db), "before_s": before_s}
        found: list[Listed] = []
        for table, measured in ("event_details", MEASURED), ("events_v1", _MEASURED_V1):
            query = _EVENTS.format(table=table, measured=measured)
            found += map(as_heard, db.execute(query, wanted | {"most": LISTED + 1 - len(found)}))
        return found[:LISTED], found[LISTED - 1].start_s - 1e-6 if len(found) > LISTED else None

    def _id(self, db: sqlite3.Connection) -> int | None:
        query = "SELECT id, name FROM channels WHERE (center_hz, bandwidth_hz) = (?, ?) ORDER BY id"
        same = db.execute(query, self[1:]).fetchall()
        return next((row for row, name in same if plain_name(name) == plain_name(self.name)), None)
