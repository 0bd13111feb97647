"""Writes a ledger's pages to SQLite, each in one transaction, and no recording twice."""

import fcntl
import logging
import os
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cache
from pathlib import Path

from sensord.errors import InputError
from sensord.frames import Channel
from sensord.history import repeats, schema
from sensord.history.fingerprint import Fingerprint
from sensord.history.packing import Slot
from sensord.history.page import Page
from sensord.history.reader.channels import StoredChannel
from sensord.history.run import SECOND_NS, Run
from sensord.history.writer import RunWriter
from sensord.names import normalised_name

log = logging.getLogger(__name__)

BUSY_TIMEOUT_S = 1.0

_HOLDS = {"radio": "a radio's", "recording": "recordings'", "simulated": "simulated"}


class Store:
    """The one writer of a database. ``run`` says what kind of history is to go in.

    Raises InputError, with the file untouched, if it is damaged, foreign, newer, of another kind
    or sensor, or has a writer already. Raises OSError or sqlite3.Error for faults that may pass.
    """

    def __init__(self, path: Path, run: Run) -> None:
        self.path = path
        self._channel_id = cache(self._find_channel)
        self._latest: Slot | None = None
        with ExitStack() as stack:
            stack.enter_context(_sole_writer(path))
            version = _inspect(path, run) if path.exists() else 0
            self.db = sqlite3.connect(path, timeout=BUSY_TIMEOUT_S, isolation_level=None)
            stack.callback(self.db.close)
            if not version:
                self.db.execute("PRAGMA auto_vacuum = INCREMENTAL")
            self.db.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                "PRAGMA wal_autocheckpoint = 64; PRAGMA journal_size_limit = 500000;"
            )
            schema.upgrade(self.db, version)
            if 0 < version < schema.SCHEMA_VERSION:
                log.info("history: %s now has schema version %d", path, schema.SCHEMA_VERSION)
            self._inode = path.stat().st_ino
            self._cleanup = stack.pop_all()

    @property
    def moved(self) -> bool:
        """Whether the file was deleted or replaced, so that what is written would vanish."""
        return not self.path.exists() or self.path.stat().st_ino != self._inode

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self.db:
                self.db.execute("BEGIN IMMEDIATE")
                yield self.db
        except BaseException:
            self._channel_id.cache_clear()  # it may hold rows that were rolled back
            raise

    def write(self, page: Page) -> float:
        """Store a page. Return the seconds of a recording that were on record already."""
        repeated_s = 0.0
        with self.transaction():
            for run, whole in page.by_run().items():
                fingerprint = page.fingerprints.get(run)
                part, seconds = repeats.leave_out(
                    whole, repeats.stored_spans(self.db, run, fingerprint)
                )
                self._write_run(run, part, fingerprint)
                repeated_s += seconds
        return repeated_s

    def close(self) -> None:
        """Leave one plain file, which can be copied, or read from a read-only folder."""
        with suppress(sqlite3.Error):  # a reader is still there: the log is safe as it is
            self.db.execute("PRAGMA journal_mode = DELETE")
        self._cleanup.close()

    def follow_move(self) -> None:
        """Close a file that has moved. Its log, which stayed behind, is first emptied into it."""
        with suppress(sqlite3.Error):
            self.db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        self._cleanup.close()

    def abandon(self) -> None:
        """Close without another statement, for a file that is damaged."""
        self._cleanup.close()

    def _write_run(self, run: Run, page: Page, fingerprint: Fingerprint | None) -> None:
        spans = [(tally.start_ns, tally.end_ns) for tally in page.tallies]
        # Retention may have moved the run's start past that of a signal that is still on.
        spans += [
            (s.start_ns if s.counted_us is None else s.end_ns, s.end_ns) for s in page.signals
        ]
        if spans:
            self._extend_run(run, min(start for start, _ in spans), max(end for _, end in spans))
        row = self.db.execute("SELECT id FROM runs WHERE token = ?", (run.token,)).fetchone()
        if not row:
            return
        writer = RunWriter(self.db, run, row[0], self._channel_id)
        self._latest = writer.add_tallies(page.tallies, self._latest)
        writer.withdraw_tallies(page.withdrawn)
        writer.add_rises(page.rises)
        writer.add_events(page.events)
        writer.add_signals(page.signals)
        for (_, reception, slot_s), count in page.omitted.items():
            writer.add_to_tuning(reception, slot_s, omitted_signals=count)
        for (_, reception, second), samples in page.clipped.items():
            writer.add_clipping(reception, second * SECOND_NS, samples)
        writer.add_spectra(page.spectra.values())
        if fingerprint:
            writer.set_fingerprint(fingerprint)

    def _extend_run(self, run: Run, start_ns: int, end_ns: int) -> None:
        source = run.token, run.sensor, run.kind
        tuning = run.info.center_hz, run.info.sample_rate_hz
        self.db.execute(
            "INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
            " ON CONFLICT (token) DO UPDATE SET start_ns = min(start_ns, excluded.start_ns),"
            " end_ns = max(end_ns, excluded.end_ns)",
            (*source, start_ns, end_ns, run.resolution_s, *tuning, run.settings),
        )

    def _find_channel(self, channel: Channel) -> int:
        stored = StoredChannel(channel.name, channel.center_hz, channel.bandwidth_hz)
        insert = "INSERT INTO channels VALUES (NULL, ?, ?, ?)"
        return stored.find_id(self.db) or self.db.execute(insert, stored).lastrowid or 0


def _inspect(path: Path, run: Run) -> int:
    """Check an existing file without changing it. Return its version, or 0 if it is empty."""
    try:
        with closing(schema.open_read_only(path)) as db:
            if not (version := schema.read_version(db, path)):
                return 0
            owner = db.execute("SELECT kind, sensor FROM runs ORDER BY id DESC").fetchone()
            kind, sensor = owner or (run.kind, run.sensor)
            if kind != run.kind:
                raise InputError(
                    f"{path} holds {_HOLDS[kind]} history, which is never mixed with "
                    f"{_HOLDS[run.kind]} history: name another file"
                )
            if kind == "radio" and normalised_name(sensor) != normalised_name(run.sensor):
                raise InputError(
                    f"{path} is the history of the sensor {sensor!r}, not of {run.sensor!r}: "
                    "use that name, or name another file"
                )
            (verdict,) = db.execute("PRAGMA quick_check(1)").fetchone()
    except sqlite3.DatabaseError as error:
        if schema.is_damage(error):
            raise schema.damaged(path, error) from None
        raise
    if verdict != "ok":
        raise schema.damaged(path, verdict.splitlines()[-1])
    return version


@contextmanager
def _sole_writer(path: Path) -> Iterator[None]:
    """Hold a lock beside the database. The kernel drops it however the process ends."""
    lock_path = Path(f"{path.resolve()}-writer")
    with lock_path.open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            held = os.fstat(lock.fileno()).st_nlink > 0  # or its last holder has just removed it
        except BlockingIOError:
            held = False
        if not held:
            raise InputError(f"another sensord is writing {path}: give each its own name or file")
        try:
            yield
        finally:
            lock_path.unlink(missing_ok=True)
