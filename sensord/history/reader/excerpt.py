"""A range of a history, and the runs that lie in it."""

import json
import math
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime, tzinfo
from functools import cache
from pathlib import Path
from typing import Any

from sensord.errors import InputError
from sensord.frames import Channel
from sensord.history.reader.snapshot import Snapshot, open_snapshot
from sensord.history.reader.spans import Span


@dataclass(frozen=True, eq=False)
class StoredPlan:
    """A run's channels, by position. Runs with the same plan share one of these."""

    ids: tuple[int, ...]
    channels: tuple[Channel, ...]
    full_scale_dbm: tuple[float | None, ...]
    has_windows: bool
    """Version 1 kept only the default window, which its channels are then taken to have."""


@dataclass(frozen=True)
class StoredRun:
    id: int
    span: Span
    """Cut to the range."""
    settings: dict[str, Any]
    """With the sensor's name and its tuning."""
    plan: StoredPlan
    has_clipping: bool
    """Whether it was measured."""

    @property
    def scanned(self) -> bool:
        return "tunings" in self.settings


@dataclass(frozen=True)
class Excerpt:
    """A range of an open history."""

    db: Snapshot
    path: Path
    kind: str
    span: Span
    slot_s: int
    runs: list[StoredRun]

    @property
    def slots(self) -> Span:
        """The range, from the start of its first slot."""
        return self.span[0] // self.slot_s * self.slot_s, self.span[1]

    def has_full_scale(self) -> bool:
        """Whether every level in the range can be given in dBm."""
        query = (
            "SELECT min(full_scale_dbm IS NOT NULL) FROM runs CROSS JOIN tuning_slots"
            " ON run = runs.id AND start_s >= ? AND start_s < ?"
            " CROSS JOIN tunings ON tuning = tunings.id"
        )
        low, high = self.span
        return bool(self.db.execute(query, (low - low % 60, high)).fetchone()[0])

    def visits(self, run: StoredRun) -> float:
        """How many the run made in the range, to all of its tunings."""
        query = "SELECT total(visits) FROM tuning_slots WHERE run = ? AND start_s BETWEEN ? AND ?"
        return float(self.db.execute(query, (run.id, *self.slots)).fetchone()[0])


@contextmanager
def open_excerpt(
    path: Path, start_s: float | None, end_s: float | None, zone: tzinfo | None
) -> Iterator[Excerpt]:
    """The range defaults to all that is on record, and widens to the history's resolution."""
    with open_snapshot(path) as db:
        yield _excerpt(db, path, _rows_in(db, path, start_s, end_s, zone), start_s, end_s)


def _rows_in(
    db: Snapshot,
    path: Path,
    start_s: float | None,
    end_s: float | None,
    zone: tzinfo | None,
) -> list[sqlite3.Row]:
    cursor = db.cursor()
    cursor.row_factory = sqlite3.Row
    query = "SELECT *, start_ns / 1e9 AS start_s, end_ns / 1e9 AS end_s FROM runs ORDER BY start_ns"
    if not (rows := cursor.execute(query).fetchall()):
        raise InputError(f"{path} holds no results yet")

    def is_inside(row: sqlite3.Row) -> bool:
        slot_s = row["resolution_s"]
        late_enough = start_s is None or row["end_s"] > start_s // slot_s * slot_s
        return late_enough and (end_s is None or row["start_s"] // slot_s * slot_s < end_s)

    if inside := [*filter(is_inside, rows)]:
        return inside
    ends_s = rows[0]["start_s"], max(row["end_s"] for row in rows)
    first, last = (datetime.fromtimestamp(time_s, UTC).astimezone(zone) for time_s in ends_s)
    raise InputError(
        f"{path} has nothing in that range. It runs from {first:%F %T} to {last:%F %T %Z}"
    )


def _excerpt(
    db: Snapshot,
    path: Path,
    rows: list[sqlite3.Row],
    start_s: float | None,
    end_s: float | None,
) -> Excerpt:
    slot_s = math.lcm(*(row["resolution_s"] for row in rows))
    first = rows[0]["start_s"] if start_s is None else start_s // slot_s * slot_s
    last = max(row["end_s"] for row in rows)
    if end_s is not None:
        last = math.ceil(min(end_s, max(last, time.time())) / slot_s) * slot_s
    bands = {number: Channel(*band) for number, *band in db.execute("SELECT * FROM channels")}

    @cache
    def plan(entries: tuple[tuple[Any, ...], ...], has_windows: bool) -> StoredPlan:
        channels = (replace(bands[n], window=window, hop=hop) for n, window, hop, _ in entries)
        ids, full_scales = (tuple(entry[at] for entry in entries) for at in (0, -1))
        return StoredPlan(ids, tuple(channels), full_scales, has_windows)

    runs = []
    for row in rows:
        settings = {key: row[key] for key in ("sensor", "center_hz", "sample_rate_hz")}
        settings |= json.loads(row["settings"])
        span = max(row["start_s"], first), min(row["end_s"], last)
        query = "SELECT 1 FROM tuning_slots WHERE run = ? AND clipped_us IS NOT NULL LIMIT 1"
        measured = bool(db.execute(query, (row["id"],)).fetchone())
        own = plan(*_plan_entries(db, row["id"], settings))
        runs.append(StoredRun(row["id"], span, settings, own, measured))
    return Excerpt(db, path, rows[0]["kind"], (first, last), slot_s, runs)


def _plan_entries(
    db: Snapshot, run: int, settings: dict[str, Any]
) -> tuple[tuple[tuple[Any, ...], ...], bool]:
    """Each channel's id, window, hop and full scale, and whether those are on record."""
    query = "SELECT channel, window_samples, hop_samples, full_scale_dbm FROM run_channels"
    if entries := tuple(db.execute(f"{query} WHERE run = ? ORDER BY position", (run,))):
        return entries, True
    window = settings.get("window", Channel.window)
    query = "SELECT DISTINCT channel, ?, ?, NULL FROM occupancy_v1 WHERE run = ? ORDER BY 1"
    return tuple(db.execute(query, (window, settings.get("hop") or window, run))), False
