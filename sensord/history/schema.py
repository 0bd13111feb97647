"""Opening a history of any version, and telling such a file from any other."""

import os
import re
import sqlite3
from pathlib import Path

from sensord.errors import InputError
from sensord.history import tables

APPLICATION_ID = int.from_bytes(b"snsd")
SCHEMA_VERSION = 3
_NAMES = {1: set(re.findall(r"CREATE TABLE (\w+)", tables.VERSION_1))}
_NAMES[2] = {*_NAMES[1], *(f"{name}_v1" for name in tables.RENAMED)}
_NAMES[2] |= set(re.findall(r"CREATE TABLE (\w+)", tables.TABLES_2))
_NAMES[3] = _NAMES[2] | set(re.findall(r"CREATE TABLE (\w+)", tables.TABLES_3))
_RENAMES = "".join(f"ALTER TABLE {name} RENAME TO {name}_v1;" for name in tables.RENAMED)
_UPGRADES = (
    tables.VERSION_1,
    _RENAMES + tables.TABLES_2 + tables.INDEXES_AND_VIEWS_2,
    tables.TABLES_3 + tables.INDEXES_3,
)
"""Each leads from the version of its index to the next."""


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


def read_version(db: sqlite3.Connection, path: Path) -> int:
    """A history's schema version, or 0 for an empty database. Raise InputError for any other."""
    names = {name for (name,) in db.execute("SELECT tbl_name FROM sqlite_master")}
    query = "SELECT * FROM pragma_application_id, pragma_user_version"
    application, version = db.execute(query).fetchone()
    if not (application or version or names):
        if path.stat().st_size == 1:  # which SQLite takes for an empty file
            raise damaged(path, "file is not a database")
        return 0
    if application != APPLICATION_ID:
        raise InputError(f"{path} is another program's database, not a history: name another file")
    if version not in _NAMES:
        raise InputError(
            f"{path} has schema version {version}, and this sensord knows only up to "
            f"{SCHEMA_VERSION}: upgrade sensord, or name another file"
        )
    if missing := _NAMES[version] - names:
        raise damaged(path, f"no table {min(missing)}")
    return int(version)


def upgrade(db: sqlite3.Connection, version: int) -> None:
    """Bring a file to the present version in one transaction, of the same size for any file."""
    if version == SCHEMA_VERSION:
        return
    # The legacy rename leaves a user's own views on the documented names, so they see new rows.
    db.executescript(
        f"PRAGMA legacy_alter_table = ON; BEGIN IMMEDIATE; {''.join(_UPGRADES[version:])}"
        f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {SCHEMA_VERSION}; COMMIT"
    )


def begin_reading(db: sqlite3.Connection, path: Path) -> None:
    """Take one snapshot, while a daemon goes on writing, with the present version's tables.

    Those that an older file lacks are stood in for in memory.
    """
    db.execute("PRAGMA temp_store = MEMORY")
    db.execute("BEGIN")
    if not (version := read_version(db, path)):
        raise InputError(f"{path} is empty: it holds no history")
    if version == 1:
        for name in tables.RENAMED:
            db.execute(f"CREATE TEMP VIEW {name}_v1 AS SELECT * FROM main.{name}")
    for statement in "".join((tables.TABLES_2, tables.TABLES_3)[version - 1 :]).split(";"):
        db.execute(statement.replace("CREATE", "CREATE TEMP"))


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
