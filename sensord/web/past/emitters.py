"""The emitters of the last day, and one emitter's occupancy and signals."""

import sqlite3
from typing import NamedTuple

import numpy as np

from sensord.emitters.grouping import SIGNAL, EmitterList, Emitters, Observed, blurred_width_hz
from sensord.frames import Sought
from sensord.history.tables import LONG_SIGNAL_US
from sensord.web.heard import Listed
from sensord.web.past.day import DAY_S, LISTED, RUNS, Day, columns
from sensord.web.past.rows import MEASURED, as_heard

MAX_SIGNALS = 20_000
"""The list of emitters goes back no further than so many."""
MAX_EMITTERS = 500
"""Finding each one keeps the interpreter from the processing thread for about 0.1 ms."""
_WIDTH_FACTOR = 2.0

_EARLY_NS = f"CAST(:low_s * 1e9 - {1000 * LONG_SIGNAL_US} AS INTEGER)"
_SIGNALS = f"""(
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
"""Those on the air from ``low_s`` to ``high_s``. Their part of that counts from ``low_s``."""

_SLOTS = f"""
FROM signal_runs AS sought CROSS JOIN runs ON runs.id = sought.run
CROSS JOIN tuning_slots AS slot ON slot.run = sought.run CROSS JOIN tunings ON tunings.id = tuning
WHERE sought.run IN ({RUNS}) AND start_s > :low_s - resolution_s AND start_s < :high_s
    AND start_s >= ifnull(since_s, 0)
"""
"""The time for which signals were sought, and have been kept."""

_ALIKE = """abs(center_hz - :center_hz) <= :reach_hz
    AND bandwidth_hz BETWEEN :narrowest_hz AND :widest_hz"""


def read_emitters(db: sqlite3.Connection, day: Day, in_dbm: bool) -> tuple[float, EmitterList]:
    """The time from which they count, and the emitters, whose times count from that."""
    query = (
        f"SELECT start_ns / 1e9 FROM signals WHERE run IN ({RUNS})"
        f" ORDER BY run DESC, start_ns DESC LIMIT 1 OFFSET {MAX_SIGNALS}"
    )
    low_s = max([day.first_s, *(db.execute(query, day.bounds).fetchone() or ())])
    bounds = day.bounds | {"low_s": low_s, "in_dbm": in_dbm}
    query = f"""
        SELECT from_s, to_s, (to_s - from_s) * heard_share, signal.center_hz, bandwidth_hz,
            sample_rate_hz, snr_db, level_dbfs + CASE WHEN :in_dbm THEN full_scale_dbm ELSE 0 END,
            steady_line, bearing_deg
        FROM {_SIGNALS} AS signal CROSS JOIN tunings ON id = tuning LIMIT {2 * MAX_SIGNALS}"""
    emitters, signals = Emitters(), columns(db.execute(query, bounds))
    if signals.size:
        emitters.add_signals(np.rec.fromarrays(signals, dtype=SIGNAL))
    # The slot in which the range begins counts for the part of its time that is inside.
    query = f"""
        SELECT low_hz, high_hz, total(observed_us / 1e6 * min(1,
            (min(start_s + resolution_s, end_ns / 1e9) - :low_s)
            / (min(start_s + resolution_s, end_ns / 1e9) - max(start_s, start_ns / 1e9)))),
            hole_low_hz, hole_high_hz
        {_SLOTS} GROUP BY tuning"""
    observed = [Observed(*band) for band in db.execute(query, bounds)]
    return low_s, emitters.result(observed, MAX_EMITTERS)


class StoredEmitter(NamedTuple):
    """The signals within half its width of its centre, and within a factor of 2 of its width."""

    center_hz: float
    bandwidth_hz: float

    def occupancy(self, db: sqlite3.Connection, day: Day) -> dict[str, object]:
        """The time on the air up to t is Σ w (max(t - from, 0) - max(t - to, 0)), over signals
        that were heard for a share w. SQLite sums those that begin and end in the same intervals.
        """
        wanted = day.bounds | self._likeness(db)
        query = f"""
            SELECT CAST(from_s / :step_s AS INTEGER), CAST(to_s / :step_s AS INTEGER),
                total(heard_share), total(heard_share * from_s), total(heard_share * to_s)
            FROM {_SIGNALS} WHERE {_ALIKE} GROUP BY 1, 2"""
        first, last, weight, from_s, to_s = columns(db.execute(query, wanted))
        edge = np.arange(day.intervals + 1)[:, np.newaxis]
        until_s = edge * day.step_s * weight
        on_air_s = (edge > first) * (until_s - from_s) - (edge > last) * (until_s - to_s)
        query = f"""
            SELECT (start_s - :low_s) / :step_s, total(observed_us) / 1e6,
                low_hz, high_hz, hole_low_hz, hole_high_hz
            {_SLOTS} AND :center_hz BETWEEN low_hz - :widest_hz AND high_hz + :widest_hz
            GROUP BY 1, tuning"""
        interval, seconds, *band = columns(db.execute(query, wanted))
        observed_s = day.total(interval, seconds * Sought(*band).holds(*self))
        return day.chart(observed_s, np.diff(on_air_s.sum(axis=1)).clip(0, observed_s).tolist())

    def transmissions(
        self, db: sqlite3.Connection, before_s: float
    ) -> tuple[list[Listed], float | None]:
        """The newest of the day before then, and where to ask for more if there may be any.

        A day at a time, as the index by centre would go through every signal that it ever had.
        """
        query = "SELECT max(end_ns) / 1e9 FROM runs JOIN signal_runs ON run = id WHERE start_ns < ?"
        (end_s,) = db.execute(query, (before_s * 1e9,)).fetchone()
        if end_s is None:
            return [], None
        high_s = min(before_s, end_s)
        wanted = self._likeness(db) | {"low_s": high_s - DAY_S, "high_s": high_s}
        found = [
            as_heard(row)
            for row in db.execute(
                f"SELECT start_ns / 1e9, center_hz, bandwidth_hz, NULL, {MEASURED} FROM {_SIGNALS}"
                f" WHERE {_ALIKE} ORDER BY start_ns DESC LIMIT {LISTED}",
                wanted,
            )
        ]
        starts_s = [heard.start_s - 1e-6 for heard in found]
        next_s = starts_s[-1] if len(found) == LISTED else min([high_s - DAY_S, *starts_s])
        return found, next_s if db.execute(query, (next_s * 1e9,)).fetchone()[0] else None

    def _likeness(self, db: sqlite3.Connection) -> dict[str, float]:
        """Widths are compared as `blurred_width_hz` makes them, as they are in the list."""
        (rate_hz,) = db.execute("SELECT sample_rate_hz FROM runs ORDER BY id DESC").fetchone()
        widths_hz = np.array([0, self.bandwidth_hz])
        blur_hz, width_hz = blurred_width_hz(widths_hz, np.array(self.center_hz), rate_hz)
        limits_hz = width_hz * np.array([1 / _WIDTH_FACTOR, _WIDTH_FACTOR])
        narrowest_hz, widest_hz = np.sqrt((limits_hz**2 - blur_hz**2).clip(min=0))
        return {
            "center_hz": self.center_hz,
            "reach_hz": width_hz / 2,
            "narrowest_hz": narrowest_hz,
            "widest_hz": widest_hz,
        }
