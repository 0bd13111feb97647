"""A history's events and signals one by one, and what only the single events know of a channel."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from sensord.channels.occupancy import ratio
from sensord.history.packing import Doubles
from sensord.history.reader.channels import StoredChannel
from sensord.history.reader.excerpt import Excerpt
from sensord.history.reader.signals import ALIKE, ON_AIR, Likeness
from sensord.history.reader.snapshot import RUNS, Snapshot, bounds, columns
from sensord.history.reader.spans import Span
from sensord.history.tables import BEARING_AND_CLIP_COLUMNS

_BEGAN_INSIDE = "run = :run AND start_ns >= :low_ns AND start_ns < :high_ns"

_EVENTS_V1 = """
SELECT start_ns, duration_us / 1e6, name, center_hz, bandwidth_hz, snr_db, NULL, NULL, cut_short,
    NULL, NULL, NULL, NULL, NULL, NULL, NULL
FROM events_v1 CROSS JOIN channels ON channel = id
"""
_EVENTS = f"""
SELECT start_ns, duration_us / 1e6, name, c.center_hz, bandwidth_hz, snr_db, level_dbfs,
    level_dbfs + full_scale_dbm, cut_short, NULL, NULL, {BEARING_AND_CLIP_COLUMNS}
FROM event_details CROSS JOIN channels AS c ON channel = c.id
    CROSS JOIN tunings ON tuning = tunings.id
"""
_SIGNALS = f"""
SELECT start_ns, duration_us / 1e6, NULL, s.center_hz, bandwidth_hz, snr_db, level_dbfs,
    level_dbfs + full_scale_dbm, cut_short, steady_line, away_us / 1e6, {BEARING_AND_CLIP_COLUMNS}
FROM {{}} AS s CROSS JOIN tunings ON tuning = id
"""
_LISTED = f"""
{_EVENTS_V1} WHERE {_BEGAN_INSIDE} UNION ALL {_EVENTS} WHERE {_BEGAN_INSIDE}
UNION ALL {_SIGNALS.format("signals")}
WHERE run = :run AND start_ns < :high_ns AND start_ns + 1000 * duration_us >= :low_ns
ORDER BY 1
"""

_BY_CHANNEL = f"""
SELECT channel, NULL, count(*), count(snr_db), total(snr_db) FROM events_v1
WHERE {_BEGAN_INSIDE} GROUP BY 1
UNION ALL
SELECT channel, round(bearing_deg, 1), count(*), count(snr_db), total(snr_db) FROM event_details
WHERE {_BEGAN_INSIDE} GROUP BY 1, 2
"""


class StoredTransmission(NamedTuple):
    """An event, or with no channel a signal. A figure that is not known is None."""

    start_ns: int
    duration_s: float
    channel: str | None
    center_hz: float
    bandwidth_hz: float
    snr_db: float | None
    level_dbfs: float | None
    level_dbm: float | None
    cut_short: int
    steady_line: int | None
    away_s: float | None
    bearing_deg: float | None
    bearing_error_deg: float | None
    bearing_reason: str | None
    bearing_candidates: str | None
    """A JSON list."""
    clip: str | None


@dataclass(frozen=True)
class EventMeans:
    """By channel, over the events that are still on record. NaN where none has the figure."""

    count: int
    snr_db: Doubles
    bearing_deg: Doubles
    bearing_spread_deg: Doubles
    """The circular standard deviation."""


def list_transmissions(excerpt: Excerpt) -> Iterator[StoredTransmission]:
    """The events that began in the range and the signals that touch it, run by run in order."""
    for where in _each_run(excerpt):
        yield from map(StoredTransmission._make, excerpt.db.execute(_LISTED, where))


def newest_events(
    db: Snapshot, channel: StoredChannel, before_s: float, most: int
) -> list[StoredTransmission]:
    """The last that began before a time, the newest first."""
    wanted = {"id": channel.find_id(db), "before_s": before_s}
    where = "WHERE channel = :id AND start_ns < :before_s * 1e9"
    rows: list[tuple[Any, ...]] = []
    for events in _EVENTS, _EVENTS_V1:
        query = f"{events} {where} ORDER BY run DESC, start_ns DESC LIMIT {most - len(rows)}"
        rows += db.execute(query, wanted)
    if starts_s := [row[0] / 1e9 for row in rows]:
        # Runs may overlap, so one that was written earlier may have later events.
        wanted |= bounds((min(starts_s) - 1e-6, max(starts_s) + 1))
        where += f" AND run IN ({RUNS}) AND start_ns >= :low_s * 1e9"
        query = f"{_EVENTS} {where} UNION ALL {_EVENTS_V1} {where} ORDER BY 1 DESC LIMIT {most}"
        rows = db.execute(query, wanted).fetchall()
    return [*map(StoredTransmission._make, rows)]


def newest_signals(db: Snapshot, like: Likeness, span: Span, most: int) -> list[StoredTransmission]:
    """An emitter's last that were on the air in a span, the newest first."""
    query = f"{_SIGNALS.format(ON_AIR)} WHERE {ALIKE} ORDER BY start_ns DESC LIMIT {most}"
    return [*map(StoredTransmission._make, db.execute(query, bounds(span) | like._asdict()))]


def read_event_means(excerpt: Excerpt, ids: list[int]) -> EventMeans:
    sums = np.zeros((6, max(ids, default=0) + 1))
    for where in _each_run(excerpt):
        channel, bearing_deg, events, *snr = columns(excerpt.db.execute(_BY_CHANNEL, where))
        angle = np.radians(bearing_deg)
        pointing = events * np.nan_to_num([np.isfinite(angle), np.sin(angle), np.cos(angle)])
        np.add.at(sums.T, channel.astype(np.intp), np.array([events, *snr, *pointing]).T)
    events, snrs, snr_sum, bearings, *vector = sums[:, ids]
    east, north = ratio(np.array(vector), bearings)
    spread = np.sqrt(-2 * np.log(np.hypot(east, north).clip(1e-9, 1)))
    directions = np.degrees([np.arctan2(east, north), spread])
    return EventMeans(int(events.sum()), ratio(snr_sum, snrs), *directions)


def _each_run(excerpt: Excerpt) -> Iterator[dict[str, int]]:
    low_s, high_s = excerpt.slots
    # A float of seconds since 1970 is good to a quarter of a microsecond.
    low_ns, high_ns = int(low_s) * 10**9, round(high_s * 1e6) * 1000
    return ({"run": run.id, "low_ns": low_ns, "high_ns": high_ns} for run in excerpt.runs)
