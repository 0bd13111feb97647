"""One channel of a history. A channel is its name, its centre and its width together."""

from typing import NamedTuple

import numpy as np

from sensord.history.packing import Doubles
from sensord.history.reader.snapshot import RUNS, Snapshot, bounds, columns, spans_of
from sensord.history.reader.spans import Span, counted_once
from sensord.names import normalised_name

_MINUTES = f"""
SELECT run, (start_s - :low_s) / 60, total(observed_us) / 1e6, total(occupied_us) / 1e6
FROM {{}} WHERE run IN ({RUNS}) AND start_s >= :low_s AND start_s < :high_s AND channel = :id
GROUP BY 1, 2
"""


class StoredChannel(NamedTuple):
    name: str
    center_hz: float
    bandwidth_hz: float

    def find_id(self, db: Snapshot) -> int | None:
        query = "SELECT id, name FROM channels WHERE (center_hz, bandwidth_hz) = (?, ?) ORDER BY id"
        same = db.execute(query, self[1:]).fetchall()
        return next(
            (row for row, name in same if normalised_name(name) == normalised_name(self.name)), None
        )

    def namesakes(self, db: Snapshot, most: int) -> list["StoredChannel"]:
        """The channels that other plans gave this name, the newest first."""
        query = (
            "SELECT name, center_hz, bandwidth_hz FROM channels"
            " WHERE name = ? AND (center_hz, bandwidth_hz) != (?, ?) ORDER BY id DESC LIMIT ?"
        )
        return [StoredChannel(*row) for row in db.execute(query, (*self, most))]

    def minutes(self, db: Snapshot, span: Span) -> Doubles:
        """``(2, minute)``: the seconds observed and occupied, over a span of whole minutes.

        SQLite picks the channel out of its packed rows, which is much less work than a `Grid`.
        """
        # The view that joins these two would unpack every run's rows before it chose among them.
        query = "UNION ALL".join(map(_MINUTES.format, ("occupancy_v1", "channel_slots")))
        runs, minute, *seconds = columns(db.execute(query, bounds(span) | {"id": self.find_id(db)}))
        count = round(span[1] - span[0]) // 60
        sums = np.array(
            [np.bincount(minute.astype(np.intp), each, count) for each in seconds], float
        )
        return counted_once(sums, spans_of(db, span, runs), span)
