"""A report's tables as plain text cells, which the terminal and the web page both show."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from sensord.outputs import emitters
from sensord.report.figures import Figures, Report
from sensord.report.grid import EVENTS, FLOOR, LEVEL
from sensord.report.times import format_length, local
from sensord.units import format_hz, format_interval

BAND = "All channels"
NOTHING = "-"
NO_BUSY_HOUR = "needs an hour on record, with some traffic"
_KINDS = {"simulated": "Simulated data. ", "recording": "From recordings. "}


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    text_columns: int = 1
    """The leading columns that are aligned left."""
    notes: list[str] = field(default_factory=list)


def percent(share: float) -> str:
    """Never rounded to 0% or 100% unless it is that, to a part in a million."""
    if math.isnan(share):
        return NOTHING
    if 0 < share < 5e-5:
        return "<0.01%"
    return ">99.99%" if 1 - 5e-5 < share < 1 - 1e-6 else f"{100 * share:.2f}%"


def title(report: Report) -> str:
    first, *others = report.sensors
    return f"Spectrum occupancy: {first}" + (f" and {len(others)} more" if others else "")


def subtitle(report: Report) -> str:
    start, end = (local(report.edges_s[index], report.zone) for index in (0, -1))
    length = format_length(report.total.length_s[0])
    return f"{_KINDS.get(report.kind, '')}{start:%F %T %Z} to {end:%F %T %Z} ({length})"


def channel_table(report: Report) -> Table:
    """A row for each channel, then one for the band."""
    labels = [[c.name, format_hz(c.center_hz), format_hz(c.bandwidth_hz)] for c in report.channels]
    header = ["Channel", "Centre", "Width", *_FIGURES]
    rows = [
        label + figures
        for label, figures in zip([*labels, [BAND, "", ""]], _cells(report.total), strict=True)
    ]
    if report.bounds is not None:
        header.append("95% interval")
        for row, (low, high) in zip(rows, [*report.bounds.T, (math.nan,) * 2], strict=True):
            row.append(NOTHING if math.isnan(low) else format_interval(low, high))
    if any(report.busy_hours):
        header += ["Busy hour from", "In that hour"]
        for row, hour in zip(rows, report.busy_hours, strict=True):
            start = hour and local(hour.start_s, report.zone)
            row += [f"{start:%F %H:%M}", percent(hour.occupancy)] if hour else [NOTHING] * 2
    for name, levels in ("Level", report.levels_db[LEVEL]), ("Floor", report.levels_db[FLOOR]):
        if np.isfinite(levels).any():
            header.append(name)
            for row, level in zip(rows, [*levels.tolist(), math.nan], strict=True):
                row.append(NOTHING if math.isnan(level) else f"{level:z.1f} {report.unit}")
    return Table("By channel", header, rows)


def emitter_table(report: Report, listed: int) -> Table | None:
    """The most active, in order of frequency. None if signals were not sought."""
    if not (heard := report.heard):
        return None

    def when(time_s: float) -> str:
        return f"{local(time_s, report.zone):%F %T}"

    shown = heard.found.emitters[:listed]
    rows = emitters.emitter_cells(shown, report.unit, when=when, length=format_length)
    notes = ["No signal was found."] * (not rows) + emitters.emitter_notes(heard.found, listed)
    if heard.since_s is not None:
        notes.append(f"This counts from {when(heard.since_s)}: max_size_mb removed older signals.")
    return Table("Emitters", emitters.emitter_header(shown), rows, notes=notes)


def interval_table(report: Report) -> Table:
    """The band in each interval, with its busiest channel."""
    intervals = report.intervals
    occupancy = np.nan_to_num(intervals.occupancy[:, :-1])
    band = Figures(intervals.sums[..., -1:], intervals.length_s)
    pattern = "%F %T %Z" if report.interval_s % 60 else "%F %H:%M %Z"
    rows = []
    for start_s, shares, figures in zip(report.edges_s, occupancy, _cells(band), strict=False):
        busiest = [NOTHING] * 2
        if shares.any():
            busiest = [report.channels[shares.argmax()].name, percent(shares.max())]
        rows.append([local(start_s, report.zone).strftime(pattern), *figures, *busiest])
    header = ["From", *_FIGURES, "Busiest", "Its occupancy"]
    return Table(f"All channels, every {format_length(report.interval_s)}", header, rows)


def settings_table(report: Report) -> Table:
    """The first period in full, and after it only what changed."""
    rows = []
    before: dict[str, str] = {}
    for period in report.periods:
        now = {key: _setting(key, value) for key, value in period.settings.items()}
        changed = [
            f"{key.removesuffix('_hz')} = {now.get(key) or 'none'}"
            for key in now | before
            if now.get(key, "") != before.get(key, "")
        ]
        span = [f"{local(t, report.zone):%F %T}" for t in (period.start_s, period.end_s)]
        rows.append([*span, ("changed: " if before else "") + ", ".join(changed)])
        before = now
    return Table("Settings in force", ["From", "To", "Settings"], rows, text_columns=3)


def _setting(key: str, value: object) -> str:
    if value is None or value == []:
        return ""
    return format_hz(value) if key.endswith("_hz") and isinstance(value, float) else str(value)


_FIGURES = ["Occupancy", "Observed", "Events", "Mean", "Longest"]


def _cells(figures: Figures) -> Iterator[list[str]]:
    arrays = [figures.occupancy, figures.observed, figures.sums[EVENTS]]
    arrays += [figures.mean_event_s, figures.longest_event_s]
    for occupancy, observed, events, *lengths in np.reshape(arrays, (5, -1)).T.tolist():
        durations = [NOTHING if math.isnan(s) else format_length(s) for s in lengths]
        count = f"{events:,.0f}" if observed else NOTHING
        yield [percent(occupancy), percent(observed), count, *durations]
