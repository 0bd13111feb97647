"""The history database's tables, and how to tell such a file from any other."""

import os
import sqlite3
from pathlib import Path

from sensord.errors import InputError

APPLICATION_ID = int.from_bytes(b"snsd")
SCHEMA_VERSION = 1
_TABLES = {"runs", "channels", "occupancy", "events"}

CREATE = f"""
BEGIN IMMEDIATE;
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {SCHEMA_VERSION};
CREATE TABLE runs (
    id INTEGER PRIMARY KEY,
    token TEXT NOT NULL UNIQUE,
    sensor TEXT NOT NULL,
    kind TEXT NOT NULL,
    start_ns INTEGER NOT NULL,
    end_ns INTEGER NOT NULL,
    resolution_s INTEGER NOT NULL,
    center_hz REAL NOT NULL,
    sample_rate_hz REAL NOT NULL,
    settings TEXT NOT NULL
);
CREATE INDEX runs_by_end ON runs (end_ns);
CREATE TABLE channels (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    center_hz REAL NOT NULL,
    bandwidth_hz REAL NOT NULL,
    UNIQUE (name, center_hz, bandwidth_hz)
);
CREATE TABLE occupancy (
    run INTEGER NOT NULL REFERENCES runs,
    start_s INTEGER NOT NULL,
    channel INTEGER NOT NULL REFERENCES channels,
    observed_us INTEGER NOT NULL,
    occupied_us INTEGER NOT NULL,
    events INTEGER NOT NULL DEFAULT 0,
    event_us INTEGER NOT NULL DEFAULT 0,
    longest_event_us INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (run, start_s, channel)
) WITHOUT ROWID;
CREATE TABLE events (
    run INTEGER NOT NULL REFERENCES runs,
    start_ns INTEGER NOT NULL,
    channel INTEGER NOT NULL REFERENCES channels,
    duration_us INTEGER NOT NULL,
    snr_db REAL,
    cut_short INTEGER NOT NULL,
    PRIMARY KEY (run, start_ns, channel)
) WITHOUT ROWID;
COMMIT;
"""


def files_of(path: Path) -> list[Path]:
    """The database, and those that SQLite may keep beside it."""
    return [path, *(Path(os.path.realpath(path) + end) for end in ("-wal", "-shm", "-journal"))]


def open_read_only(path: Path) -> sqlite3.Connection:
    """Return a connection that cannot change what the file holds."""
    path = path.resolve()
    log, index, journal = (file.exists() for file in files_of(path)[1:])
    # A writer killed as it opened or closed the file leaves a journal, which must be rolled back.
    options = "mode=rw" if journal else "mode=ro"
    # To read a write-ahead log, SQLite makes an index beside it. A live writer has made one
    # already. So this is a copy, which needs no locks, and its index can be kept in memory.
    copy = not (index or journal or os.access(path.parent, os.W_OK, effective_ids=True))
    if copy and _uses_log(path):
        options += "&vfs=unix-none" if log else "&immutable=1"
    db = sqlite3.connect(f"{path.as_uri()}?{options}", uri=True, isolation_level=None)
    if "vfs" in options:
        db.execute("PRAGMA locking_mode = EXCLUSIVE")
    return db


def _uses_log(path: Path) -> bool:
    """Byte 18 of SQLite's header is 2 in WAL mode."""
    with path.open("rb") as file:
        return file.read(19)[18:] == b"\2"


def has_tables(db: sqlite3.Connection, path: Path) -> bool:
    """Return False for an empty database, True for a history. Raise InputError for any other."""
    tables = {name for (name,) in db.execute("SELECT tbl_name FROM sqlite_master")}
    query = "SELECT * FROM pragma_application_id, pragma_user_version"
    application, version = db.execute(query).fetchone()
    if not (application or version or tables):
        if path.stat().st_size == 1:  # which SQLite takes for an empty file
            raise damaged(path, "file is not a database")
        return False
    if application != APPLICATION_ID:
        raise InputError(f"{path} is another program's database, not a history: name another file")
    if version != SCHEMA_VERSION:
        raise InputError(
            f"{path} has schema version {version}, and this sensord knows only {SCHEMA_VERSION}: "
            "upgrade sensord, or name another file"
        )
    if missing := _TABLES - tables:
        raise damaged(path, f"no table {min(missing)}")
    return True


def error_code(error: Exception) -> int:
    """SQLite's primary result code, or 0 for an error from elsewhere."""
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


def is_damage(error: Exception) -> bool:
    return error_code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def damaged(path: Path, cause: object) -> InputError:
    return InputError(
        f"{path} is damaged, or is not a history ({cause}). It was left as it is: name another "
        'file, or move it aside and salvage it with "sqlite3 FILE .recover"'
    )
