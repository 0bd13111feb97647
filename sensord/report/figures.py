"""Occupancy by channel and interval, read from a history in one pass of bounded memory."""

import json
import math
import sqlite3
import time
from contextlib import closing
from dataclasses import dataclass
from datetime import tzinfo
from pathlib import Path
from typing import Any

import numpy as np

from sensord.analysis.scan.sampling import Shares
from sensord.errors import InputError
from sensord.frames import Channel
from sensord.outputs.history import schema
from sensord.report import times
from sensord.report.grid import (
    EVENT_TIME,
    EVENTS,
    LONGEST,
    OBSERVED,
    OCCUPIED,
    BusyHour,
    BusyHours,
    Doubles,
    Grid,
    pool,
    ratio,
)
from sensord.report.signals import Heard, has_full_scale, read_emitters
from sensord.report.times import Span

MAX_CELLS = 4_000_000
"""Intervals times channels."""
LONGEST_LISTED_GAP = 1000
"""In intervals. A longer time with no run is reported as one interval."""


@dataclass(frozen=True)
class Figures:
    """``sums`` is ``(5, interval, column)``: a column for each channel, then one for the band.

    Times are in seconds. A ratio with nothing under it is NaN.
    """

    sums: Doubles
    length_s: Doubles

    @property
    def occupancy(self) -> Doubles:
        return ratio(self.sums[OCCUPIED], self.sums[OBSERVED])

    @property
    def observed(self) -> Doubles:
        """The share of the interval. Windows straddle its ends, so the ratio may just pass 1."""
        return ratio(self.sums[OBSERVED], self.length_s[:, None]).clip(max=1)

    @property
    def mean_event_s(self) -> Doubles:
        return ratio(self.sums[EVENT_TIME], self.sums[EVENTS])

    @property
    def longest_event_s(self) -> Doubles:
        return np.where(self.sums[EVENTS] > 0, self.sums[LONGEST], np.nan)

    def pooled(self, intervals: int) -> "Figures":
        """Join each run of so many intervals into one."""
        starts = np.arange(0, len(self.length_s), intervals)
        return Figures(pool(self.sums, starts), np.add.reduceat(self.length_s, starts))


@dataclass(frozen=True)
class Period:
    """Successive runs that had the same settings."""

    start_s: float
    end_s: float
    settings: dict[str, Any]


@dataclass(frozen=True)
class Report:
    sensors: list[str]
    kind: str
    zone: tzinfo | None
    interval_s: int
    resolution_s: int
    edges_s: Doubles
    channels: list[Channel]
    intervals: Figures
    total: Figures
    busy_hours: list[BusyHour | None]
    periods: list[Period]
    unit: str
    """Of all levels: dBm, or dBFS if any of the range has no full scale."""
    levels_db: Doubles
    """``(2, channel)``: the mean floor, and the mean level of the events. NaN where unknown."""
    heard: Heard | None
    bounds: Doubles | None = None
    """``(2, channel)``: the 95% interval of each channel's occupancy, if the range has a scan."""


def read_report(
    path: Path,
    *,
    start_s: float | None = None,
    end_s: float | None = None,
    interval_s: int = 900,
    zone: tzinfo | None = None,
    emitters: bool = True,
) -> Report:
    """The range defaults to all that is on record, and widens to the history's resolution."""
    if not path.is_file():
        raise InputError(f"{path} is not a file. `sensord run` logs where it stores its history")
    try:
        with closing(schema.open_read_only(path)) as db:
            schema.begin_reading(db, path)
            return _read(db, path, start_s, end_s, interval_s, zone, emitters)
    except sqlite3.Error as error:
        if schema.is_damage(error):
            raise schema.damaged(path, error) from None
        raise InputError(f"cannot read {path}: {error}") from None


def _read(
    db: sqlite3.Connection,
    path: Path,
    start_s: float | None,
    end_s: float | None,
    interval_s: int,
    zone: tzinfo | None,
    emitters: bool,
) -> Report:
    runs = _runs(db, path, start_s, end_s, zone)
    slot_s = math.lcm(*(run["resolution_s"] for run in runs))
    if interval_s % slot_s:
        raise InputError(
            f"--interval {interval_s}s: {path} has a resolution of {slot_s} s, so give a multiple "
            "of that. For finer figures in future, set resolution_s under [history]"
        )
    first = runs[0]["start_s"] if start_s is None else start_s // slot_s * slot_s
    last = max(run["end_s"] for run in runs)
    if end_s is not None:
        last = math.ceil(min(end_s, max(last, time.time())) / slot_s) * slot_s
    spans = [(max(run["start_s"], first), min(run["end_s"], last)) for run in runs]

    rows = db.execute("SELECT * FROM channels ORDER BY center_hz, bandwidth_hz, name").fetchall()
    channels = [Channel(*row[1:]) for row in rows]
    listed = times.merge([(first, first), *spans, (last, last)], LONGEST_LISTED_GAP * interval_s)
    count = sum(end - start for start, end in listed) / interval_s
    if count * (len(channels) + 8) > MAX_CELLS:
        raise InputError(
            f"{count:,.0f} intervals of {len(channels)} channels are too many for one report: "
            "give a longer --interval, or a shorter range with --from and --to"
        )
    edges = np.array(times.interval_edges(listed, interval_s, zone))

    sums = np.zeros((5, len(edges) - 1, len(channels) + 1))
    busy = BusyHours(len(channels) + 1, first)
    in_dbm = has_full_scale(db, (first, last))
    grid = Grid(db, [row[0] for row in rows], channels, slot_s, (first, last), in_dbm)
    periods = _periods(runs, spans)
    shares = Shares(len(channels)) if any("tunings" in p.settings for p in periods) else None
    for block_s, block in grid.blocks(spans):
        if shares:  # each slot stands for a visit
            for slot in np.flatnonzero(block[OBSERVED, :, -1]):
                shares.add(block[[OBSERVED, OCCUPIED], slot, :-1])
        slot_times = block_s + slot_s * np.arange(block.shape[1])
        bins = np.searchsorted(edges[1:-1], slot_times, side="right")
        bins, starts = np.unique(bins, return_index=True)
        part = pool(block, starts)
        sums[:LONGEST, bins] += part[:LONGEST]
        sums[LONGEST, bins] = np.maximum(sums[LONGEST, bins], part[LONGEST])
        busy.add(block_s, block[:EVENTS].reshape(2, -1, 60 // slot_s, block.shape[2]).sum(axis=2))
    sums[[OBSERVED, OCCUPIED, EVENT_TIME, LONGEST]] /= 1e6

    kept = np.flatnonzero(grid.seen)
    intervals = Figures(sums[:, :, [*kept, -1]], np.diff(edges))
    return Report(
        sensors=list(dict.fromkeys(run["sensor"] for run in runs)),
        kind=runs[0]["kind"],
        zone=zone,
        interval_s=interval_s,
        resolution_s=slot_s,
        edges_s=edges,
        channels=[channels[index] for index in kept],
        intervals=intervals,
        total=intervals.pooled(len(edges)),
        busy_hours=[busy.result(index) for index in (*kept, -1)],
        periods=periods,
        unit="dBm" if in_dbm else "dBFS",
        levels_db=grid.levels_db[:, kept],
        heard=read_emitters(db, (first, last), in_dbm) if emitters else None,
        bounds=shares.intervals(1e6 * (last - first))[1:, kept] if shares else None,
    )


def _runs(
    db: sqlite3.Connection,
    path: Path,
    start_s: float | None,
    end_s: float | None,
    zone: tzinfo | None,
) -> list[sqlite3.Row]:
    cursor = db.cursor()
    cursor.row_factory = sqlite3.Row
    query = "SELECT *, start_ns / 1e9 AS start_s, end_ns / 1e9 AS end_s FROM runs ORDER BY start_ns"
    runs = cursor.execute(query).fetchall()
    if not runs:
        raise InputError(f"{path} holds no results yet")
    low = -math.inf if start_s is None else start_s
    high = math.inf if end_s is None else end_s
    if inside := [run for run in runs if run["end_s"] > low and run["start_s"] < high]:
        return inside
    first, last = runs[0]["start_s"], max(run["end_s"] for run in runs)
    raise InputError(
        f"{path} has nothing in that range. It runs from {times.local(first, zone):%F %T} "
        f"to {times.local(last, zone):%F %T %Z}"
    )


def _periods(runs: list[sqlite3.Row], spans: list[Span]) -> list[Period]:
    periods: list[Period] = []
    for run, (start_s, end_s) in zip(runs, spans, strict=True):
        tuning = {key: run[key] for key in ("sensor", "center_hz", "sample_rate_hz")}
        settings = tuning | json.loads(run["settings"])
        if periods and periods[-1].settings == settings:
            before = periods.pop()
            start_s, end_s = before.start_s, max(end_s, before.end_s)
        periods.append(Period(start_s, end_s, settings))
    return periods
