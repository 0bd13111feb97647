"""Retention and the size cap. Both remove what was written first, whatever its date says."""

import sqlite3
from collections import Counter

from sensord.history.run import SECOND_NS

TABLES = ("events", "signals", "occupancy")
"""The names under which removed rows are counted."""

_ROWS_A_STEP = 2000
_PACKED_ROWS_A_STEP = 200
_TRANSMISSIONS = {"events_v1": "events", "event_details": "events", "signals": "signals"}
_BY_SLOT = ("occupancy_v1", "packed_slots", "slot_events", "tuning_slots")
_BY_RUN = (
    *("event_details", "signals", "signal_runs", "run_channels", "spectra"),
    *("floor_rises", "fingerprints", *_BY_SLOT),
)
_LAST_RUN = 2**62

Place = tuple[int, int]
"""A run's id and a time in nanoseconds: a point in the order of writing."""


def size_bytes(db: sqlite3.Connection) -> int:
    """The pages in use, which is the size of the file once the free ones are returned."""
    query = (
        "SELECT (page_count - freelist_count) * page_size"
        " FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
    )
    return int(db.execute(query).fetchone()[0])


def expiry(db: sqlite3.Connection, retention_s: float) -> Place:
    """Return the place before which everything is past retention.

    Age is time on record. Were it the calendar's, one wrong date would wipe the history.
    """
    left_ns = retention_s * SECOND_NS
    query = "SELECT id, start_ns, end_ns, resolution_s * ? FROM runs ORDER BY id DESC"
    for run, start_ns, end_ns, slot_ns in db.execute(query, (SECOND_NS,)).fetchall():
        if end_ns - start_ns > left_ns:
            return run, (end_ns - int(left_ns)) // slot_ns * slot_ns
        left_ns -= end_ns - start_ns
    return 0, 0


def prune_step(
    db: sqlite3.Connection, expired: Place, max_bytes: float, capped: Counter[str]
) -> bool:
    """Remove a bounded number of rows, inside a transaction. Return whether there were any.

    Those that go for the cap, though they are within the retention, are counted in ``capped``.
    """
    if any(_remove_transmissions(db, table, expired) for table in _TRANSMISSIONS):
        return True
    if _remove_slots(db, expired):
        return True
    if size_bytes(db) <= max_bytes:
        return False
    # Signals that reach the last second on record are still on, and would only be written again.
    query = "SELECT id, end_ns - ? FROM runs ORDER BY id DESC"
    now = db.execute(query, (SECOND_NS,)).fetchone() or (_LAST_RUN, 0)
    ends = {table: now if table == "signals" else (_LAST_RUN, 0) for table in _TRANSMISSIONS}
    oldest = [(row, table) for table, end in ends.items() for row in _oldest(db, table, end, 1)]
    if oldest:
        _, table = min(oldest)
        capped[_TRANSMISSIONS[table]] += _remove_transmissions(db, table, ends[table], early=True)
    elif rows := _remove_slots(db, (_LAST_RUN, 0)):
        capped["occupancy"] += rows
    return bool(oldest or rows)


def _is_before(table: str) -> str:
    """A signal may be on for longer than the retention, so it is as old as its end."""
    ended = " AND (run, start_ns + 1000 * duration_us) < (?1, ?2)"
    return "(run, start_ns) < (?1, ?2)" + ended * (table == "signals")


def _oldest(
    db: sqlite3.Connection, table: str, before: Place, rows: int
) -> list[tuple[int, int, int]]:
    """The run, start and end of each."""
    query = f"SELECT run, start_ns, start_ns + 1000 * duration_us FROM {table}"
    return db.execute(
        f"{query} WHERE {_is_before(table)} ORDER BY 1, 2 LIMIT {rows}", before
    ).fetchall()


def _remove_transmissions(
    db: sqlite3.Connection, table: str, before: Place, early: bool = False
) -> int:
    """Delete the oldest, and return how many. They go ``early`` if their slots are to stay."""
    if not (oldest := _oldest(db, table, before, _ROWS_A_STEP)):
        return 0
    if early and table == "signals":
        # The few long ones wait for their turn. No duty cycle counts time whose signals are gone.
        before = sorted((run, end_ns + 1) for run, _, end_ns in oldest)[len(oldest) // 2]
        db.execute("DELETE FROM signal_runs WHERE run < ?", before[:1])
        db.execute(
            "UPDATE signal_runs SET since_s = max(ifnull(since_s, 0),"
            " (SELECT (?2 / 1000000000 / resolution_s + 1) * resolution_s FROM runs WHERE id = ?1))"
            " WHERE run = ?1",
            before,
        )
    # The plus keeps SQLite to the shorter of the two ranges.
    older = _is_before(table).replace("(run,", "(+run,")
    query = f"DELETE FROM {table} WHERE (run, start_ns) <= (?3, ?4) AND {older}"
    return db.execute(query, (*before, *oldest[-1][:2])).rowcount


def _remove_slots(db: sqlite3.Connection, before: Place) -> int:
    """Delete the oldest, each for all of its channels. Return how many channels' totals went."""
    run, time_ns = before
    for table, size, rows in (
        ("occupancy_v1", "1", _ROWS_A_STEP),
        ("packed_slots", "positions", _PACKED_ROWS_A_STEP),
    ):
        query = f"SELECT run, start_s FROM {table} WHERE (run, start_s) < (?, ?) ORDER BY 1, 2"
        if oldest := db.execute(f"{query} LIMIT {rows}", (run, time_ns // SECOND_NS)).fetchall():
            where = "WHERE (run, start_s) <= (?, ?)"
            (count,) = db.execute(f"SELECT sum({size}) FROM {table} {where}", oldest[-1]).fetchone()
            for each in _BY_SLOT:
                db.execute(f"DELETE FROM {each} {where}", oldest[-1])
            _trim_runs(db)
            return int(count)
    return 0


def _trim_runs(db: sqlite3.Connection) -> None:
    """Make the runs claim only the time that is left, so that a report starts there."""
    first = db.execute(
        "SELECT run, start_s FROM occupancy_v1 UNION ALL SELECT run, start_s FROM packed_slots"
        " ORDER BY 1, 2 LIMIT 1"
    ).fetchone()
    run, start_s = first or (_LAST_RUN, 0)
    for table in _BY_RUN:
        db.execute(f"DELETE FROM {table} WHERE run < ?", (run,))
    db.execute("DELETE FROM runs WHERE id < ?", (run,))
    db.execute(
        "DELETE FROM spectra WHERE run = ?1 AND start_s < ?2 AND start_s + length_s <= ?2",
        (run, start_s),
    )
    db.execute(
        "DELETE FROM floor_rises WHERE run = ? AND start_ns + 1000 * duration_us <= ?",
        (run, start_s * SECOND_NS),
    )
    db.execute(
        "UPDATE runs SET start_ns = max(start_ns, ?) WHERE id = ?", (start_s * SECOND_NS, run)
    )
