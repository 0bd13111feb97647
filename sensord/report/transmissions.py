"""A history's events and signals one by one, and what only the single events know of a channel."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from sensord.history.tables import BEARING_AND_CLIP_COLUMNS
from sensord.report.grid import Doubles, ratio
from sensord.report.runs import Record

_BEGAN_INSIDE = "run = :run AND start_ns >= :low_ns AND start_ns < :high_ns"

_LISTED = f"""
SELECT start_ns, 'event', duration_us / 1e6, name, center_hz, bandwidth_hz, round(snr_db, 1),
    NULL, NULL, cut_short, NULL, NULL, NULL, NULL, NULL, NULL, NULL
FROM events_v1 CROSS JOIN channels ON channel = id WHERE {_BEGAN_INSIDE}
UNION ALL
SELECT start_ns, 'event', duration_us / 1e6, name, c.center_hz, bandwidth_hz, round(snr_db, 1),
    round(level_dbfs, 1), round(level_dbfs + full_scale_dbm, 1), cut_short, NULL, NULL,
    {BEARING_AND_CLIP_COLUMNS}
FROM event_details CROSS JOIN channels AS c ON channel = c.id
    CROSS JOIN tunings ON tuning = tunings.id WHERE {_BEGAN_INSIDE}
UNION ALL
SELECT start_ns, 'signal', duration_us / 1e6, NULL, s.center_hz, bandwidth_hz, round(snr_db, 1),
    round(level_dbfs, 1), round(level_dbfs + full_scale_dbm, 1), cut_short, steady_line,
    away_us / 1e6, {BEARING_AND_CLIP_COLUMNS}
FROM signals AS s CROSS JOIN tunings ON tuning = id
WHERE run = :run AND start_ns < :high_ns AND start_ns + 1000 * duration_us >= :low_ns
ORDER BY 1
"""
LISTED_COLUMNS = (
    *("start", "type", "duration_s", "channel", "center_hz", "bandwidth_hz", "snr_db"),
    *("level_dbfs", "level_dbm", "cut_short", "steady_line", "away_s"),
    *BEARING_AND_CLIP_COLUMNS.split(", "),
)

_BY_CHANNEL = f"""
SELECT channel, NULL, count(*), count(snr_db), total(snr_db) FROM events_v1
WHERE {_BEGAN_INSIDE} GROUP BY 1
UNION ALL
SELECT channel, round(bearing_deg, 1), count(*), count(snr_db), total(snr_db) FROM event_details
WHERE {_BEGAN_INSIDE} GROUP BY 1, 2
"""


@dataclass(frozen=True)
class EventMeans:
    """By channel, over the events that are still on record. NaN where none has the figure."""

    count: int
    snr_db: Doubles
    bearing_deg: Doubles
    bearing_spread_deg: Doubles
    """The circular standard deviation."""


def list_transmissions(record: Record) -> Iterator[tuple[Any, ...]]:
    """The events that began in the range, and the signals that touch it, run by run in time order.

    A row has the `LISTED_COLUMNS`, with its start in nanoseconds.
    """
    for where in _each_run(record):
        yield from record.db.execute(_LISTED, where)


def read_event_means(record: Record, ids: list[int]) -> EventMeans:
    sums = np.zeros((6, max(ids, default=0) + 1))
    for where in _each_run(record):
        rows = np.array(record.db.execute(_BY_CHANNEL, where).fetchall(), np.float64)
        channel, bearing_deg, events, *snr = rows.reshape(-1, 5).T
        angle = np.radians(bearing_deg)
        pointing = events * np.nan_to_num([np.isfinite(angle), np.sin(angle), np.cos(angle)])
        np.add.at(sums.T, channel.astype(np.intp), np.array([events, *snr, *pointing]).T)
    events, snrs, snr_sum, bearings, *vector = sums[:, ids]
    east, north = ratio(np.array(vector), bearings)
    spread = np.sqrt(-2 * np.log(np.hypot(east, north).clip(1e-9, 1)))
    directions = np.degrees([np.arctan2(east, north), spread])
    return EventMeans(int(events.sum()), ratio(snr_sum, snrs), *directions)


def _each_run(record: Record) -> Iterator[dict[str, int]]:
    low_s, high_s = record.slots
    # A float of seconds since 1970 is good to a quarter of a microsecond.
    low_ns, high_ns = int(low_s) * 10**9, round(high_s * 1e6) * 1000
    return ({"run": run.id, "low_ns": low_ns, "high_ns": high_ns} for run in record.runs)
