"""Retention and the size cap. Both remove what was written first, whatever its date says."""

import sqlite3
from collections import Counter

from sensord.outputs.history.ledger import SECOND_NS

_ROWS_A_STEP = 2000
_TIME = {"events": ("start_ns", 1), "occupancy": ("start_s", SECOND_NS)}
TABLES = tuple(_TIME)
"""In the order in which they lose rows."""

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
    if any(_remove(db, table, expired) for table in TABLES):
        return True
    if size_bytes(db) > max_bytes:
        for table in TABLES:
            if rows := _remove(db, table, None):
                capped[table] += rows
                return True
    return False


def _remove(db: sqlite3.Connection, table: str, before: Place | None) -> int:
    """Delete the oldest rows, and return how many. A slot goes for all of its channels at once."""
    time, unit_ns = _TIME[table]
    run, time_ns = before or (2**62, 0)
    oldest = db.execute(
        f"SELECT run, {time} FROM {table} WHERE (run, {time}) < (?, ?)"
        f" ORDER BY run, {time} LIMIT {_ROWS_A_STEP}",
        (run, time_ns // unit_ns),
    ).fetchall()
    if not oldest:
        return 0
    deleted = db.execute(f"DELETE FROM {table} WHERE (run, {time}) <= (?, ?)", oldest[-1])
    if table == "occupancy":
        _trim_runs(db)
    return deleted.rowcount


def _trim_runs(db: sqlite3.Connection) -> None:
    """Make the runs claim only the time that is left, so that a report starts there."""
    first = db.execute("SELECT run, start_s FROM occupancy ORDER BY run, start_s").fetchone()
    run, start_s = first or (2**62, 0)
    db.execute("DELETE FROM runs WHERE id < ?", (run,))
    db.execute(
        "UPDATE runs SET start_ns = max(start_ns, ?) WHERE id = ?", (start_s * SECOND_NS, run)
    )
