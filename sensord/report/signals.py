"""A history's signals, read a batch at a time and grouped into emitters."""

import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from sensord.emitters.grouping import SIGNAL, EmitterList, Emitters, Observed
from sensord.frames import Tuning
from sensord.history.tables import LONG_SIGNAL_US
from sensord.report.times import Span

_BATCH = 50_000

_SIGNALS = """
SELECT start_ns / 1e9, duration_us / 1e6, away_us / 1e6, s.center_hz, bandwidth_hz, sample_rate_hz,
    snr_db, level_dbfs + CASE WHEN :in_dbm THEN full_scale_dbm ELSE 0 END, steady_line, bearing_deg
FROM signals AS s {index} CROSS JOIN tunings ON tuning = id WHERE run = :run AND {when}
"""
_LONG = f"duration_us > {LONG_SIGNAL_US} AND start_ns < :early_ns"
_RECENT = "start_ns >= :early_ns AND start_ns < :high_ns"


@dataclass(frozen=True)
class Heard:
    found: EmitterList
    tuning: Tuning
    """That of the last run in which signals were sought."""
    since_s: float | None
    """Set if the size cap has removed signals of the range before this time."""


def has_full_scale(db: sqlite3.Connection, bounds: Span) -> bool:
    """Whether every level in the range can be given in dBm."""
    query = (
        "SELECT min(full_scale_dbm IS NOT NULL) FROM runs CROSS JOIN tuning_slots"
        " ON run = runs.id AND start_s >= ? AND start_s < ?"
        " CROSS JOIN tunings ON tuning = tunings.id"
    )
    low, high = bounds
    return bool(db.execute(query, (low - low % 60, high)).fetchone()[0])


def read_emitters(db: sqlite3.Connection, bounds: Span, in_dbm: bool) -> Heard | None:
    """None if signals were not sought in the range. Each counts for its part inside the range."""
    first, last = bounds
    runs = db.execute(
        "SELECT id, since_s, resolution_s, center_hz, sample_rate_hz FROM runs JOIN signal_runs"
        " ON run = id WHERE end_ns > ? * 1e9 AND start_ns < ? * 1e9 ORDER BY start_ns",
        bounds,
    ).fetchall()
    if not runs:
        return None
    emitters, omitted, since = Emitters(), 0, None
    observed: list[Observed] = []
    for run, since_s, slot_s, *_ in runs:
        low = first // slot_s * slot_s
        if since_s is not None and since_s > low:
            low = since = since_s
        for signals in _signals(db, run, (low, last), in_dbm):
            emitters.add_signals(signals)
        for *band, left_out in db.execute(
            "SELECT low_hz, high_hz, total(observed_us) / 1e6, hole_low_hz, hole_high_hz,"
            " sum(omitted_signals)"
            " FROM tuning_slots CROSS JOIN tunings ON tuning = id"
            " WHERE run = ? AND start_s >= ? AND start_s < ? GROUP BY tuning",
            (run, low, last),
        ):
            observed.append(Observed(*band))
            omitted += left_out
    found = emitters.result(observed)
    found = replace(found, omitted_signals=found.omitted_signals + omitted)
    return Heard(found, Tuning(*runs[-1][-2:]), since)


def _signals(
    db: sqlite3.Connection, run: int, bounds: Span, in_dbm: bool
) -> Iterator[NDArray[np.void]]:
    low, high = bounds
    early_ns, high_ns = int(low * 1e9) - 1000 * LONG_SIGNAL_US, int(high * 1e9) + 1000
    cursor = db.execute(
        _SIGNALS.format(index="INDEXED BY long_signals", when=_LONG)
        + "UNION ALL"
        + _SIGNALS.format(index="", when=_RECENT),
        {"run": run, "in_dbm": in_dbm, "early_ns": early_ns, "high_ns": high_ns},
    )
    while rows := cursor.fetchmany(_BATCH):
        start, length, away, *measured = np.array(rows, np.float64).T
        # From the range's ends, as a float of seconds since 1970 is too coarse for a short signal.
        inside = length - (low - start).clip(min=0) - (start - high + length).clip(min=0)
        on_air = inside * (1 - away / length.clip(min=1e-6))
        fields = [start.clip(min=low), (start + length).clip(max=high), on_air, *measured]
        yield np.rec.fromarrays(np.array(fields)[:, inside > 0], dtype=SIGNAL)
