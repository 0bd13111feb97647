"""Writes a ledger's pages to SQLite, each in one transaction, and never the same time twice."""

import fcntl
import logging
import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from sensord.errors import InputError
from sensord.frames import Channel, ChannelGroup
from sensord.history import schema
from sensord.history.packing import Slot
from sensord.history.page import Page, SignalRow
from sensord.history.reader.channels import StoredChannel
from sensord.history.run import SECOND_NS, Run
from sensord.history.writer import RunWriter
from sensord.names import plain_name

log = logging.getLogger(__name__)

BUSY_TIMEOUT_S = 1.0
_ROUNDING_NS = 10_000
"""Two spans that share no more than this only touch."""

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
        """Store a page. Return the seconds left out because another run already covers them."""
        runs: dict[Run, Page] = defaultdict(Page)
        for tally in page.tallies:
            runs[tally.run].tallies.append(tally)
        for event in page.events:
            runs[event.run].events.append(event)
        for signal in page.signals:
            runs[signal.run].signals.append(signal)
        for key, count in page.omitted.items():
            runs[key[0]].omitted[key] = count
        for key, count in page.clipped.items():
            runs[key[0]].clipped[key] = count
        for period, spectrum in page.spectra.items():
            runs[spectrum.run].spectra[period] = spectrum
        with self.transaction():
            return sum(self._write_run(run, part) for run, part in runs.items())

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

    def _write_run(self, run: Run, page: Page) -> float:
        times = [
            item.start_ns for rows in (page.tallies, page.events, page.signals) for item in rows
        ]
        times += [signal.end_ns for signal in page.signals]
        times += [slot_s * SECOND_NS for *_, slot_s in (*page.omitted, *page.clipped)]
        taken = self.db.execute(
            "SELECT start_ns + :slack, end_ns - :slack FROM runs"
            " WHERE end_ns > :first AND start_ns < :last AND token != :token"
            " AND 2 * abs(center_hz - :center) < sample_rate_hz + :rate",
            {
                "slack": _ROUNDING_NS,
                "first": min(times),
                "last": max(times) + SECOND_NS,
                "token": run.token,
                "center": run.info.center_hz,
                "rate": run.info.sample_rate_hz,
            },
        ).fetchall()

        def is_free(start_ns: int, end_ns: int) -> bool:
            return not any(start_ns < high and end_ns > low for low, high in taken)

        fresh = []
        repeated_ns: dict[ChannelGroup, int] = defaultdict(int)
        for tally in page.tallies:
            if is_free(tally.start_ns, tally.end_ns):
                fresh.append(tally)
            else:
                repeated_ns[tally.group] += tally.end_ns - tally.start_ns
        signals = list(filter(None, (_after(signal, taken) for signal in page.signals)))
        spans = [(tally.start_ns, tally.end_ns) for tally in fresh]
        # Retention may have moved the run's start past that of a signal that is still on.
        spans += [(s.start_ns if s.counted_us is None else s.end_ns, s.end_ns) for s in signals]
        if spans:
            self._extend_run(run, min(start for start, _ in spans), max(end for _, end in spans))
        row = self.db.execute("SELECT id FROM runs WHERE token = ?", (run.token,)).fetchone()
        if row:
            writer = RunWriter(self.db, run, row[0], self._channel_id)
            self._latest = writer.add_tallies(fresh, self._latest)
            writer.add_events(e for e in page.events if is_free(e.start_ns, e.start_ns))
            writer.add_signals(signals)
            if fresh or not repeated_ns:
                for (_, reception, slot_s), count in page.omitted.items():
                    writer.add_to_tuning(reception, slot_s, omitted_signals=count)
                for (_, reception, second), samples in page.clipped.items():
                    writer.add_clipping(reception, second * SECOND_NS, samples)
                writer.add_spectra(page.spectra.values())
        return max(repeated_ns.values(), default=0) / SECOND_NS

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


def _after(signal: SignalRow, taken: list[tuple[int, int]]) -> SignalRow | None:
    """The part of a signal that follows the time which other runs cover. It may last for days."""
    end_ns = signal.end_ns
    ends = [high for low, high in taken if signal.start_ns < high and end_ns > low]
    if not ends:
        return signal
    left_us = (end_ns - max(ends) - _ROUNDING_NS) // 1000
    return (
        replace(signal, start_ns=max(ends) + _ROUNDING_NS, duration_us=left_us)
        if left_us > 0
        else None
    )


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
            if kind == "radio" and plain_name(sensor) != plain_name(run.sensor):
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
