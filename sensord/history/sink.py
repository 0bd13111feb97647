"""The daemon's history: counted on the processing thread, stored by a thread of its own."""

import errno
import hashlib
import logging
import math
import os
import re
import shutil
import sqlite3
import threading
import time
from collections import Counter
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from sensord.errors import InputError, SensordError
from sensord.files import reserve_bytes
from sensord.frames import Findings, IQBlock, StreamInfo
from sensord.history import pruning, schema
from sensord.history.ledger import CLOCK_STEP_NS, Ledger
from sensord.history.page import Page
from sensord.history.run import SECOND_NS, Kind, Run, on_record
from sensord.history.store import Store
from sensord.history.visits import compile_kernels
from sensord.interfaces import Sink

log = logging.getLogger(__name__)

FLUSH_S = 4.0
_PRUNE_S = 1.0
"""The longest that pruning may hold up the next flush."""
_REFUSED_FLUSHES = 8
"""How many flushes pass before a file that was refused is examined again."""
_CAP_LOG_S = 3600.0

CAUSES = ("locked", "disk_full", "io", "refused", "overflow", "clock_step", "overlap")
_SQLITE_CAUSES = {sqlite3.SQLITE_BUSY: "locked", sqlite3.SQLITE_FULL: "disk_full"}


def default_path(sensor: str, kind: Kind = "radio") -> Path:
    """In systemd's state directory, else the user's. Each kind of source has its own file."""
    user = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "sensord"
    folder = os.environ.get("STATE_DIRECTORY", "").split(":")[0] or user
    stem = re.sub(r"[^\w .-]|^\.|\.(?=(simulated|recording)$)", "_", sensor)[:50]
    if stem != sensor:
        stem += "-" + hashlib.sha256(sensor.encode()).hexdigest()[:8]
    return Path(folder, f"{stem}.sqlite" if kind == "radio" else f"{stem}.{kind}.sqlite")


def _clock_offset_ns() -> int:
    """Constant, until the system clock is stepped."""
    return time.time_ns() - time.monotonic_ns()


class HistorySink(Sink):
    """No fault of the disk, the database or the clock reaches its caller.

    ``problem`` says why nothing is being stored, and is empty while all is well. ``failures``
    counts the steps of the clock, and the flushes that met each of the other ``CAUSES``.
    ``capped`` counts the rows that ``max_size_mb`` removed, by table. With no ``path``, a default
    file under the sensor's ``former_name`` is carried on.
    """

    def __init__(
        self,
        path: Path | None,
        *,
        sensor: str,
        driver: str,
        settings: Mapping[str, object],
        former_name: str = "",
        retention_days: float = 400,
        max_size_mb: float | None = None,
        resolution_s: int = 60,
        flush_s: float = FLUSH_S,
    ) -> None:
        self.problem = ""
        self.failures = dict.fromkeys(CAUSES, 0)
        self.size_bytes = 0
        self.capped = Counter(dict.fromkeys(pruning.TABLES, 0))
        self._path, self._former_name, self._flush_s = path, former_name, flush_s
        self._describe = partial(Run.describe, sensor, driver, resolution_s=resolution_s)
        self._settings = on_record(settings)
        self._retention_s = retention_days * 86400
        self._max_bytes = math.inf if max_size_mb is None else max_size_mb * 1e6
        self._logged_capped, self._cap_log_due_s = 0, -math.inf
        self._hopeless = False
        """The last fault is not one that passes by itself, so no source waits for it."""
        self._lock = threading.Lock()
        self._ledger: Ledger | None = None
        self._store: Store | None = None
        self._unsaved: Page | None = None
        self._overlapping = False
        self._pause = 0
        self._clock_ns = _clock_offset_ns()
        self._closing = False
        self._wake = threading.Event()
        self._thread = threading.Thread(target=self._work, name="history", daemon=True)
        self._thread.start()

    @property
    def behind(self) -> bool:
        return bool(self._ledger and self._ledger.due) and not self._hopeless

    def file(self) -> Path | None:
        """The database, while it is open. Any thread may ask."""
        return store.path if (store := self._store) else None

    def configure(self, settings: Mapping[str, object]) -> None:
        self._settings = on_record(settings)

    def begin(self, info: StreamInfo) -> None:
        compile_kernels()
        run = self._describe(info, self._settings)
        with self._lock:
            self._ledger = self._ledger or Ledger(run)
            self._ledger.begin(run)
        self._wake.set()  # so that a file that cannot be used is reported at once

    def samples(self, block: IQBlock) -> None:
        with self._lock:
            if self._ledger:
                self._ledger.listen(block)

    def write(self, findings: Findings) -> None:
        with self._lock:
            if self._ledger:
                self._ledger.add(findings)
                if self._ledger.due and (self._overlapping or not self.problem):
                    self._wake.set()

    def close(self) -> None:
        """Store what is left. A disk that hangs does not hold up the exit for long."""
        with self._lock:
            if self._ledger:
                self._ledger.finish()
        self._closing = True
        self._wake.set()
        self._thread.join(timeout=10)

    def check_stored(self) -> None:
        """After `close`, raise SensordError if results were dropped with it, or from a replay."""
        if not (ledger := self._ledger):
            return
        overflowed = self.failures["overflow"] and not ledger.run.info.live
        if self._unsaved or not ledger.empty or overflowed:
            cause = self.problem or "its disk did not take them in time"
            raise SensordError(f"results were lost before the history could store them: {cause}")

    def _work(self) -> None:
        try:
            last = False
            while not last:
                self._wake.wait(self._flush_s)
                self._wake.clear()
                last = self._closing
                self._watch_clock()
                self._pause = max(self._pause - 1, 0)
                if self._ledger and (last or not self._pause):
                    self._attempt(self._ledger, last)
            self._log_capped()
        except Exception as error:
            self._hopeless = True
            self.problem = f"the history's writer has stopped: {error!r}"
            log.exception("the history's writer has stopped. Detection goes on")
        finally:
            if self._store:
                self._store.close()

    def _watch_clock(self) -> None:
        before_ns, self._clock_ns = self._clock_ns, _clock_offset_ns()
        if abs(step_ns := self._clock_ns - before_ns) > CLOCK_STEP_NS:
            self.failures["clock_step"] += 1
            log.warning("history: the system clock stepped by %+.1f s", step_ns / SECOND_NS)

    def _attempt(self, ledger: Ledger, last: bool) -> None:
        path = self._path or self._default_path(ledger.run)
        problem, overflowed = "", ledger.full
        try:
            store = self._open(path, ledger.run)
            if not last:  # what is waiting at the end may use the reserve
                self._check_room(store)
            self._flush(store, ledger)
            self._hopeless = False
            self._prune(store)
        except (InputError, OSError, sqlite3.Error) as error:
            problem = self._explain(path, error)
        if overflowed:
            self.failures["overflow"] += 1
            problem = problem or f"writing to {path} has fallen behind"
            problem += ". No more can wait in memory, so new results are being lost"
        elif self._overlapping and not problem:
            self.failures["overlap"] += 1
            problem = (
                f"{path} already covers these samples, which never count twice: "
                "set another history.path"
            )
        if problem != self.problem:
            if problem:
                log.error("history: %s. Detection goes on", problem)
            else:
                log.info("history: storing again")
        self.problem = problem

    def _default_path(self, run: Run) -> Path:
        former = default_path(self._former_name or run.sensor, run.kind)
        return former if os.access(former, os.F_OK) else default_path(run.sensor, run.kind)

    def _open(self, path: Path, run: Run) -> Store:
        if self._store and self._store.moved:
            log.warning("history: %s was moved or deleted, so it starts anew", path)
            self._store.follow_move()
            self._store = None
        if not self._store:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._store = Store(path, run)
            log.info("history: storing in %s", path)
        return self._store

    def _check_room(self, store: Store) -> None:
        disk = shutil.disk_usage(store.path)
        reserve = reserve_bytes(disk.total)
        if disk.free < reserve:
            self._prune(store)
            raise OSError(
                errno.ENOSPC,
                f"its disk is nearly full, with under {reserve / 1e6:.3g} MB free. Make room, or "
                "lower history.retention_days, or set history.max_size_mb",
            )

    def _flush(self, store: Store, ledger: Ledger) -> None:
        """A page is kept until its transaction commits, so a failure loses and repeats nothing."""
        if self._unsaved:
            store.write(self._unsaved)
        with self._lock:
            self._unsaved = ledger.take()
        self._overlapping = store.write(self._unsaved) > 0
        self._unsaved = None

    def _prune(self, store: Store) -> None:
        deadline = time.monotonic() + _PRUNE_S
        expired = pruning.expiry(store.db, self._retention_s)
        more = True
        while more and time.monotonic() < deadline:
            capped: Counter[str] = Counter()
            with store.transaction() as db:
                more = pruning.prune_step(db, expired, self._max_bytes, capped)
            self.capped.update(capped)
        if time.monotonic() > self._cap_log_due_s:
            self._log_capped()
        store.db.executescript("PRAGMA incremental_vacuum(2000)")
        self.size_bytes = pruning.size_bytes(store.db)

    def _log_capped(self) -> None:
        if self.capped.total() > self._logged_capped:
            self._logged_capped = self.capped.total()
            self._cap_log_due_s = time.monotonic() + _CAP_LOG_S
            log.warning(
                "history: to keep to max_size_mb = %g, the oldest %d events, %d signals and %d "
                "rows of totals have been removed since the start. Raise it or leave it out to "
                "keep them all",
                *(self._max_bytes / 1e6, *(self.capped[table] for table in pruning.TABLES)),
            )

    def _explain(self, path: Path, error: Exception) -> str:
        if self._store and schema.is_damage(error):
            self._store.abandon()
            self._store, error = None, schema.damaged(path, error)
        if isinstance(error, InputError):
            self.failures["refused"] += 1
            self._pause, self._hopeless = _REFUSED_FLUSHES, True
            return str(error)
        full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
        cause = "disk_full" if full else _SQLITE_CAUSES.get(schema.error_code(error), "io")
        self.failures[cause] += 1
        self._hopeless = cause == "io"
        return f"cannot write {path}: {getattr(error, 'strerror', None) or error}"
