"""Writes a ledger's pages to SQLite, each in one transaction, and never the same time twice."""

import fcntl
import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cache
from itertools import repeat
from pathlib import Path

import numpy as np

from sensord.errors import InputError
from sensord.frames import Channel, ChannelGroup
from sensord.names import plain_name
from sensord.outputs.history import schema
from sensord.outputs.history.ledger import SECOND_NS, EventRow, Page, Run, Tally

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
        with ExitStack() as stack:
            stack.enter_context(_sole_writer(path))
            ready = path.exists() and _inspect(path, run)
            self.db = sqlite3.connect(path, timeout=BUSY_TIMEOUT_S, isolation_level=None)
            stack.callback(self.db.close)
            if not ready:
                self.db.execute("PRAGMA auto_vacuum = INCREMENTAL")
            self.db.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                "PRAGMA wal_autocheckpoint = 64; PRAGMA journal_size_limit = 500000;"
            )
            if not ready:
                self.db.executescript(schema.CREATE)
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
        runs: dict[Run, Page] = defaultdict(lambda: Page([], []))
        for tally in page.tallies:
            runs[tally.run].tallies.append(tally)
        for event in page.events:
            runs[event.run].events.append(event)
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
        starts = [item.start_ns for items in (page.tallies, page.events) for item in items]
        taken = self.db.execute(
            "SELECT start_ns + :slack, end_ns - :slack FROM runs"
            " WHERE end_ns > :first AND start_ns < :last AND token != :token"
            " AND 2 * abs(center_hz - :center) < sample_rate_hz + :rate",
            {
                "slack": _ROUNDING_NS,
                "first": min(starts),
                "last": max(starts) + SECOND_NS,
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
        if fresh:
            self._extend_run(run, min(t.start_ns for t in fresh), max(t.end_ns for t in fresh))
        row = self.db.execute("SELECT id FROM runs WHERE token = ?", (run.token,)).fetchone()
        if row:
            self._add_tallies(row[0], run, fresh)
            events = [e for e in page.events if is_free(e.start_ns, e.start_ns)]
            self._add_events(row[0], run, events)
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

    def _add_tallies(self, run_id: int, run: Run, tallies: list[Tally]) -> None:
        slots: dict[tuple[int, ChannelGroup], list[Tally]] = defaultdict(list)
        for tally in tallies:
            slots[_slot(run, tally.start_ns), tally.group].append(tally)
        for (start_s, group), parts in slots.items():
            samples = np.sum([part.sums for part in parts], axis=0)
            micros = np.rint(samples * 1e6 / run.info.sample_rate_hz).astype(np.int64).tolist()
            channels = [self._channel_id(channel) for channel in group.channels]
            self.db.executemany(
                "INSERT INTO occupancy (run, start_s, channel, observed_us, occupied_us)"
                " VALUES (?, ?, ?, ?, ?) ON CONFLICT (run, start_s, channel) DO UPDATE"
                " SET observed_us = observed_us + excluded.observed_us,"
                " occupied_us = occupied_us + excluded.occupied_us",
                zip(repeat(run_id), repeat(start_s), channels, *micros),
            )

    def _add_events(self, run_id: int, run: Run, events: list[EventRow]) -> None:
        """Each event also goes into the totals of the slot where it began, which outlive it."""
        rows = []
        totals: dict[tuple[int, int], tuple[int, int, int]] = {}
        for event in events:
            channel, duration = self._channel_id(event.channel), event.duration_us
            rows.append((run_id, event.start_ns, channel, duration, event.snr_db, event.cut_short))
            key = _slot(run, event.start_ns), channel
            count, total, longest = totals.get(key, (0, 0, 0))
            totals[key] = (
                count + (event.counted_us is None),
                total + duration - (event.counted_us or 0),
                max(longest, duration),
            )
        self.db.executemany("INSERT OR REPLACE INTO events VALUES (?, ?, ?, ?, ?, ?)", rows)
        self.db.executemany(
            "UPDATE occupancy SET events = events + ?, event_us = event_us + ?,"
            " longest_event_us = max(longest_event_us, ?)"
            " WHERE run = ? AND start_s = ? AND channel = ?",
            [(*sums, run_id, *key) for key, sums in totals.items()],
        )

    def _find_channel(self, channel: Channel) -> int:
        band = channel.center_hz, channel.bandwidth_hz
        query = "SELECT id, name FROM channels WHERE (center_hz, bandwidth_hz) = (?, ?) ORDER BY id"
        for number, name in self.db.execute(query, band).fetchall():
            if plain_name(name) == plain_name(channel.name):
                return int(number)
        insert = "INSERT INTO channels VALUES (NULL, ?, ?, ?)"
        return int(self.db.execute(insert, (channel.name, *band)).lastrowid or 0)


def _slot(run: Run, time_ns: int) -> int:
    return time_ns // SECOND_NS // run.resolution_s * run.resolution_s


def _inspect(path: Path, run: Run) -> bool:
    """Check an existing file without changing it. Return whether it has its tables."""
    try:
        with closing(schema.open_read_only(path)) as db:
            if not schema.has_tables(db, path):
                return False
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
    return True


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
