"""A history's signals, and the time for which they were sought."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from sensord.frames import Sought, Tuning
from sensord.history.packing import Doubles
from sensord.history.reader.snapshot import RUNS, Snapshot, bounds, columns, spans_of
from sensord.history.reader.spans import Span, counted_once
from sensord.history.tables import LONG_SIGNAL_US

_BATCH = 50_000

_EARLY_NS = f"CAST(:low_s * 1e9 - {1000 * LONG_SIGNAL_US} AS INTEGER)"
ON_AIR = f"""(
SELECT *, max(start_ns / 1e9 - :low_s, 0) AS from_s,
    min(start_ns / 1e9 - :low_s + duration_us / 1e6, :high_s - :low_s) AS to_s,
    1 - 1.0 * away_us / max(duration_us, 1) AS heard_share
FROM (
    SELECT * FROM signals INDEXED BY long_signals
    WHERE run IN ({RUNS}) AND duration_us > {LONG_SIGNAL_US} AND start_ns < {_EARLY_NS}
    UNION ALL SELECT * FROM signals
    WHERE run IN ({RUNS}) AND start_ns >= {_EARLY_NS} AND start_ns < :high_s * 1e9
) WHERE to_s >= from_s
)"""
"""The signals on the air from ``low_s`` to ``high_s``. Their part of that counts from ``low_s``."""

ALIKE = """abs(s.center_hz - :center_hz) <= :reach_hz
    AND bandwidth_hz BETWEEN :narrowest_hz AND :widest_hz"""
"""Those of a `Likeness`."""

_MEASURED = f"""
SELECT max(:low_s, ifnull(since_s, 0)), start_ns / 1e9, duration_us / 1e6, heard_share,
    s.center_hz, bandwidth_hz, sample_rate_hz, snr_db,
    level_dbfs + CASE WHEN :in_dbm THEN full_scale_dbm ELSE 0 END, steady_line, bearing_deg
FROM {ON_AIR} AS s CROSS JOIN signal_runs USING (run) CROSS JOIN tunings ON id = tuning
"""

_SLOTS = f"""
FROM signal_runs AS sought CROSS JOIN runs ON runs.id = sought.run
CROSS JOIN tuning_slots AS slot ON slot.run = sought.run CROSS JOIN tunings ON tunings.id = tuning
WHERE sought.run IN ({RUNS}) AND start_s > :low_s - resolution_s AND start_s < :high_s
    AND start_s >= ifnull(since_s, 0)
"""
"""The time for which signals were sought, and have been kept."""

_SLOT_END_S = "min(start_s + resolution_s, end_ns / 1e9)"
_BANDS = f"""
SELECT low_hz, high_hz, total(observed_us / 1e6 * CASE WHEN start_s >= :low_s THEN 1 ELSE
    min(1, ({_SLOT_END_S} - :low_s) / ({_SLOT_END_S} - max(start_s, start_ns / 1e9))) END),
    hole_low_hz, hole_high_hz, sum(omitted_signals)
{_SLOTS} GROUP BY tuning
"""
"""The slot in which the span begins counts for the part of its time that is inside."""


class SearchCoverage(NamedTuple):
    """Where and for how long signals were sought in a span."""

    bands: list[tuple[Any, ...]]
    """Each has the fields of `emitters.grouping.Observed`."""
    omitted_signals: int
    tuning: Tuning
    """That of the last run in which they were sought."""
    since_s: float | None
    """Set if the size cap has removed signals of the span before this time."""


class Likeness(NamedTuple):
    """The signals that count as those of one emitter."""

    center_hz: float
    bandwidth_hz: float
    reach_hz: float
    narrowest_hz: float
    widest_hz: float


def read_search(db: Snapshot, span: Span) -> SearchCoverage | None:
    """None if signals were not sought in the span."""
    query = (
        "SELECT since_s, center_hz, sample_rate_hz FROM runs JOIN signal_runs ON run = id"
        f" WHERE id IN ({RUNS}) ORDER BY start_ns"
    )
    if not (runs := db.execute(query, bounds(span)).fetchall()):
        return None
    since_s = max((since for since, *_ in runs if since and since > span[0]), default=None)
    bands = db.execute(_BANDS, bounds(span)).fetchall()
    omitted = sum(band[-1] for band in bands)
    return SearchCoverage([band[:-1] for band in bands], omitted, Tuning(*runs[-1][1:]), since_s)


def read_signals(db: Snapshot, span: Span, in_dbm: bool) -> Iterator[Doubles]:
    """Batches of ``(field, signal)``, as in `emitters.grouping.SIGNAL`, each cut to the span."""
    cursor, high = db.execute(_MEASURED, bounds(span) | {"in_dbm": in_dbm}), span[1]
    while (batch := columns(cursor, _BATCH)).size:
        low, start, length, heard_share, *measured = batch
        # From the span's ends, as a float of seconds since 1970 is too coarse for a short signal.
        inside = length - (low - start).clip(min=0) - (start - high + length).clip(min=0)
        times = np.maximum(start, low), (start + length).clip(max=high), inside * heard_share
        yield np.array([*times, *measured])[:, inside > 0]


def start_of_newest(db: Snapshot, span: Span, count: int) -> float:
    """The time after which the span has only so many signals, or its own start."""
    query = (
        f"SELECT start_ns / 1e9 FROM signals WHERE run IN ({RUNS})"
        f" ORDER BY run DESC, start_ns DESC LIMIT 1 OFFSET {count}"
    )
    return float(max([span[0], *(db.execute(query, bounds(span)).fetchone() or ())]))


def sought_until(db: Snapshot, before_s: float) -> float | None:
    """The end of the last run that sought signals, of those that began before a time."""
    query = "SELECT max(end_ns) / 1e9 FROM runs JOIN signal_runs ON run = id WHERE start_ns < ?"
    return db.execute(query, (before_s * 1e9,)).fetchone()[0] or None


def time_on_air(db: Snapshot, like: Likeness, span: Span, step_s: int) -> Doubles:
    """``(2, step)``: the seconds for which an emitter was sought, and was on the air.

    The time on the air up to t is Σ w (max(t - from, 0) - max(t - to, 0)), over signals that were
    heard for a share w. SQLite sums those that begin and end in the same steps.
    """
    wanted = bounds(span) | like._asdict() | {"step_s": step_s}
    query = f"""
        SELECT CAST(from_s / :step_s AS INTEGER), CAST(to_s / :step_s AS INTEGER),
            total(heard_share), total(heard_share * from_s), total(heard_share * to_s)
        FROM {ON_AIR} AS s WHERE {ALIKE} GROUP BY 1, 2"""
    first, last, weight, from_s, to_s = columns(db.execute(query, wanted))
    steps = round(span[1] - span[0]) // step_s
    edge = np.arange(steps + 1)[:, np.newaxis]
    until_s = edge * step_s * weight
    on_air_s = (edge > first) * (until_s - from_s) - (edge > last) * (until_s - to_s)
    query = f"""
        SELECT slot.run, (start_s - :low_s) / :step_s, total(observed_us) / 1e6,
            low_hz, high_hz, hole_low_hz, hole_high_hz
        {_SLOTS} AND :center_hz BETWEEN low_hz - :widest_hz AND high_hz + :widest_hz
        GROUP BY 1, 2, tuning"""
    runs, step, seconds, *band = columns(db.execute(query, wanted))
    held = Sought(*band).holds(like.center_hz, like.bandwidth_hz)
    sought_s = np.bincount(step.astype(np.intp), seconds * held, steps)
    sums = np.array([sought_s, np.diff(on_air_s.sum(axis=1)).clip(0, sought_s)])
    return counted_once(sums, spans_of(db, span, runs[held]), span)
