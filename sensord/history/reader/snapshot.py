"""A history as it stood at one moment, while a daemon may go on writing it."""

import math
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from sensord.errors import InputError
from sensord.history import schema
from sensord.history.packing import Doubles
from sensord.history.reader.spans import Span

Snapshot = sqlite3.Connection

RUNS = "SELECT id FROM runs WHERE end_ns > :low_s * 1e9 AND start_ns < :high_s * 1e9"
"""Those that reach into the span of `bounds`."""

_CHECK_STEPS = 100_000
_ROWS_A_PART = 500


class TooSlow(InputError):
    """The reading took more CPU time than it was allowed."""


@contextmanager
def open_snapshot(path: Path, max_cpu_s: float = math.inf) -> Iterator[Snapshot]:
    """Any fault of the file, also one that is met while it is read, raises InputError."""
    if not path.is_file():
        raise InputError(f"{path} is not a file. `sensord run` logs where it stores its history")
    deadline_s = time.thread_time() + max_cpu_s
    try:
        with closing(schema.open_read_only(path)) as db:
            schema.begin_reading(db, path)
            if max_cpu_s < math.inf:
                db.set_progress_handler(lambda: time.thread_time() > deadline_s, _CHECK_STEPS)
            yield db
    except sqlite3.Error as error:
        if schema.is_damage(error):
            raise schema.damaged(path, error) from None
        kind = TooSlow if schema.error_code(error) == sqlite3.SQLITE_INTERRUPT else InputError
        raise kind(f"cannot read {path}: {error}") from None


def bounds(span: Span) -> dict[str, float]:
    """A span as the parameters of a query."""
    return {"low_s": span[0], "high_s": span[1]}


def latest_run(db: Snapshot) -> tuple[float, float] | None:
    """The end and the sample rate of the run that was written last, whatever its date."""
    query = "SELECT end_ns / 1e9, sample_rate_hz FROM runs ORDER BY id DESC"
    return db.execute(query).fetchone() or None


def run_spans(db: Snapshot, span: Span) -> dict[int, Span]:
    """The whole of each run that reaches into a span, by its id."""
    query = f"SELECT id, start_ns / 1e9, end_ns / 1e9 FROM runs WHERE id IN ({RUNS})"
    return {run: (start_s, end_s) for run, start_s, end_s in db.execute(query, bounds(span))}


def spans_of(db: Snapshot, span: Span, runs: Doubles) -> list[Span]:
    """Those of the runs that have their ids in a column."""
    spans = run_spans(db, span)
    return [spans[int(run)] for run in np.unique(runs)]


def columns(cursor: sqlite3.Cursor, most_rows: float = math.inf) -> Doubles:
    """``(column, row)``, with NaN for NULL. In parts, as NumPy holds the interpreter for each."""
    parts = [np.zeros((0, len(cursor.description)))]
    while _ROWS_A_PART * len(parts) <= most_rows and (rows := cursor.fetchmany(_ROWS_A_PART)):
        parts.append(np.array(rows, np.float64))
    return np.concatenate(parts).T
