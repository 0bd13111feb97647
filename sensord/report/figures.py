"""All that a report says of a range, read from a history in one pass of bounded memory."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import tzinfo
from itertools import pairwise
from pathlib import Path

import numpy as np

from sensord.channels.occupancy import ratio
from sensord.errors import InputError
from sensord.frames import Channel
from sensord.history.packing import Doubles, Integers
from sensord.history.reader import grid
from sensord.history.reader.excerpt import Excerpt, StoredRun, open_excerpt
from sensord.history.reader.grid import EVENT_TIME, EVENTS, LONGEST, OBSERVED, OCCUPIED
from sensord.history.reader.rises import StoredRise, read_rises
from sensord.history.reader.spans import Span, merge
from sensord.history.reader.transmissions import EventMeans, read_event_means
from sensord.report import times
from sensord.report.axis import STEPS_S, Axis
from sensord.report.busiest import BusyPeriod, BusyPeriods
from sensord.report.confidence import SlotConfidence
from sensord.report.signals import ReportedEmitters, read_emitters
from sensord.report.spectrum import Spectrum, read_spectrum

MAX_CELLS = 4_000_000
"""Intervals times channels."""
LONGEST_LISTED_GAP = 1000
"""In intervals. A longer time with no run is reported as one interval."""
TIMELINE_COLUMNS = 360
_SEAM_S = 0.01
"""Two runs that lie no further apart have no gap."""

_TIMES = (
    *(OBSERVED, OCCUPIED, EVENT_TIME, LONGEST, grid.CLIPPED, grid.FLOOR_SUM, grid.FLOOR_TIME),
    *(grid.RUNNING, grid.WINDOW_TIME, grid.FALSE_ALARMS, grid.WHILE_CLIPPED),
)


@dataclass(frozen=True)
class Figures:
    """``sums`` is ``(field, interval, column)``, with the leading fields and the columns of a grid.

    Times are in seconds. A ratio with nothing under it is NaN.
    """

    sums: Doubles
    edges_s: Doubles

    @property
    def length_s(self) -> Doubles:
        return np.diff(self.edges_s)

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

    @property
    def floor_db(self) -> Doubles:
        return ratio(self.sums[grid.FLOOR_SUM], self.sums[grid.FLOOR_TIME])

    @property
    def level_db(self) -> Doubles:
        return ratio(self.sums[grid.LEVEL_SUM], self.sums[grid.LEVELS])

    def one_by_one(self) -> Iterator["Figures"]:
        for index in range(self.sums.shape[1]):
            yield Figures(self.sums[:, index : index + 1], self.edges_s[index : index + 2])


@dataclass(frozen=True)
class Report:
    kind: str
    zone: tzinfo | None
    runs: list[StoredRun]
    running: list[Span]
    """When the sensor was at work, to the history's resolution."""
    overlap_s: float
    """The time that runs have on record beyond what passed, where they overlap."""
    rises: list[StoredRise]
    channels: list[Channel]
    channel_ids: list[int]
    unit: str
    """Of all levels: dBm, or dBFS if any of the range has no full scale."""
    total: Figures
    """With every field."""
    interval_s: int
    intervals: Figures
    """With the fields up to `LONGEST`."""
    time_axis: Axis
    column_s: int
    timeline: Figures
    """In columns that suit a picture, with the fields up to `FLOOR_TIME`."""
    bounds: Doubles
    """``(2, channel)``: the 95% interval of each channel's occupancy."""
    busy_length_s: int
    busy_periods: list[BusyPeriod | None]
    """For each channel, and then for the band."""
    events: EventMeans
    spectrum: Spectrum | None
    heard: ReportedEmitters | None

    @property
    def edges_s(self) -> Doubles:
        return self.intervals.edges_s

    @property
    def sensors(self) -> list[str]:
        return list(dict.fromkeys(run.settings["sensor"] for run in self.runs))

    @property
    def scanned(self) -> bool:
        return any(run.scanned for run in self.runs)

    @property
    def gaps(self) -> list[Span]:
        first, last = self.total.edges_s.tolist()
        spans = pairwise([(first, first), *self.running, (last, last)])
        return [(end, start) for (_, end), (start, _) in spans if start - end > _SEAM_S]


def read_report(
    path: Path,
    *,
    start_s: float | None = None,
    end_s: float | None = None,
    interval_s: int = 900,
    zone: tzinfo | None = None,
) -> Report:
    with open_excerpt(path, start_s, end_s, zone) as excerpt:
        return report_on(excerpt, interval_s, zone)


def report_on(excerpt: Excerpt, interval_s: int, zone: tzinfo | None) -> Report:
    in_dbm = excerpt.has_full_scale()
    blocks = grid.Grid(excerpt, in_dbm)
    count = len(blocks.channels)
    first, last = excerpt.span
    spans = [(first, first), *(run.span for run in excerpt.runs), (last, last)]
    axis = Axis(spans)
    column_s, column_edges = _timeline(excerpt, axis, zone)
    total, intervals, timeline = all_figures = [
        Figures(np.zeros((fields, len(edges) - 1, count + 1)), np.array(edges))
        for fields, edges in (
            (grid.FIELDS, excerpt.span),
            (LONGEST + 1, _interval_edges(excerpt, spans, count, interval_s, zone)),
            (grid.FLOOR_TIME + 1, column_edges),
        )
    ]
    busy, confidence = BusyPeriods(excerpt, count + 1), SlotConfidence(count)
    for start_s, block in blocks.blocks():
        busy.add(start_s, block)
        confidence.add(block)
        for figures in all_figures:
            _add(figures, start_s + excerpt.slot_s * np.arange(block.shape[1]), block)
    bounds = confidence.bounds(total.sums[:, 0, :-1])
    for figures in all_figures:
        for field in (field for field in _TIMES if field < len(figures.sums)):
            figures.sums[field] /= 1e6

    return Report(
        kind=excerpt.kind,
        zone=zone,
        runs=excerpt.runs,
        running=merge(blocks.running, _SEAM_S),
        overlap_s=blocks.overlap_s,
        rises=read_rises(excerpt.db, excerpt.span),
        channels=blocks.channels,
        channel_ids=blocks.ids,
        unit="dBm" if in_dbm else "dBFS",
        total=total,
        interval_s=interval_s,
        intervals=intervals,
        time_axis=axis,
        column_s=column_s,
        timeline=timeline,
        bounds=bounds,
        busy_length_s=busy.length_s,
        busy_periods=busy.results(),
        events=read_event_means(excerpt, blocks.ids),
        spectrum=read_spectrum(excerpt, in_dbm),
        heard=read_emitters(excerpt, in_dbm),
    )


def _interval_edges(
    excerpt: Excerpt, spans: list[Span], channels: int, interval_s: int, zone: tzinfo | None
) -> list[float]:
    if interval_s % excerpt.slot_s:
        raise InputError(
            f"--interval {interval_s}s: {excerpt.path} has a resolution of {excerpt.slot_s} s, so "
            "give a multiple of that. For finer figures in future, set resolution_s under [history]"
        )
    listed = merge(spans, LONGEST_LISTED_GAP * interval_s)
    count = sum(end - start for start, end in listed) / interval_s
    if count * (channels + 8) > MAX_CELLS:
        raise InputError(
            f"{count:,.0f} intervals of {channels} channels are too many for one report: "
            "give a longer --interval, or a shorter range with --from and --to"
        )
    return times.interval_edges(listed, interval_s, zone)


def _timeline(excerpt: Excerpt, axis: Axis, zone: tzinfo | None) -> tuple[int, list[float]]:
    """The length of a column, in which a scan visits every tuning, and the columns' edges.

    A sliver at either end joins its neighbour, as a few seconds can look very busy by chance.
    """
    scans = [run for run in excerpt.runs if run.scanned]
    visits = sum(map(excerpt.visits, scans))
    tuned_s = sum(run.settings["tunings"] * (run.span[1] - run.span[0]) for run in scans)
    least_s = max(axis.length / TIMELINE_COLUMNS, min(tuned_s / max(visits, 1), axis.length))
    column_s = next(s for s in STEPS_S if s % excerpt.slot_s == 0 and s >= least_s)
    first, *inner, last = times.interval_edges(axis.segments, column_s, zone)
    inner = [edge for edge in inner if min(edge - first, last - edge) >= column_s / 2]
    return column_s, [first, *inner, last]


def _add(figures: Figures, slots_s: Integers, block: Doubles) -> None:
    intervals = np.searchsorted(figures.edges_s[1:-1], slots_s, side="right")
    intervals, starts = np.unique(intervals, return_index=True)
    for interval, part in zip(intervals, np.split(block, starts[1:], axis=1), strict=True):
        pooled = part[: len(figures.sums)].sum(axis=1)
        pooled[LONGEST] = part[LONGEST].max(axis=0)
        grid.join(figures.sums[:, interval], pooled)
