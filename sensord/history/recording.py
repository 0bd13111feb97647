"""A history written from a recording, on the caller's thread."""

import logging
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from sensord.errors import InputError
from sensord.frames import Findings, IQBlock, StreamInfo
from sensord.history.ledger import Ledger
from sensord.history.run import Run, on_record
from sensord.history.store import Store
from sensord.interfaces import Sink

log = logging.getLogger(__name__)


class RecordingHistory(Sink):
    """Adds a recording to a database, second by second, less what it already has of that one."""

    def __init__(
        self, path: Path, name: str, info: StreamInfo, settings: Mapping[str, object]
    ) -> None:
        self._path, self._name = path, name
        run = Run.describe(name, "file", info, on_record(settings), resolution_s=1)
        self._ledger = Ledger(run)
        self._overlap_s = 0.0
        with self._explained():
            self._store = Store(path, run)

    def samples(self, block: IQBlock) -> None:
        self._ledger.listen(block)

    def write(self, findings: Findings) -> None:
        self._ledger.add(findings)
        if self._ledger.due:
            self._flush()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if failure is None:
            self.close()
        else:
            self._store.close()

    def close(self) -> None:
        try:
            self._ledger.finish()
            self._flush()
        finally:
            self._store.close()
        if self._overlap_s:
            log.warning(
                "%s already covers %.3g s of the samples of %s. A recording never counts "
                "twice, so that part was left out: to keep this analysis, name another database",
                self._path,
                self._overlap_s,
                self._name,
            )

    def _flush(self) -> None:
        with self._explained():
            self._overlap_s += self._store.write(self._ledger.take())

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            cause = getattr(error, "strerror", None) or error
            raise InputError(f"cannot write the history {self._path}: {cause}") from None
