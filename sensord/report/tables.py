"""A report's tables as plain text cells, which the terminal and the web page both show."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from sensord.emitters import table as emitters
from sensord.history.packing import Doubles
from sensord.history.reader.grid import EVENTS
from sensord.report import summary
from sensord.report.busiest import HOUR_S
from sensord.report.cautions import Caution
from sensord.report.figures import Figures, Report
from sensord.report.labels import NOTHING, counted, percent, percent_range, unique_names
from sensord.report.times import format_length, local
from sensord.units import format_hz

BAND = "All channels"
ALWAYS_LISTED, MOST_LISTED = 64, 200
"""Channels. A plan with more than the first lists only those in use, up to the second."""
_SCATTERED_DEG = 15.0
_FIGURES = ["Occupancy", "Observed", "Events", "Mean", "Longest"]


@dataclass(frozen=True)
class TextTable:
    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str] = field(default_factory=list)

    def only(self, rows: Sequence[int], header: Sequence[str] | None = None) -> "TextTable":
        """These rows, and those of these columns that have any text in them."""
        kept = [
            at
            for at, name in enumerate(self.header)
            if name in (header or self.header) and any(self.rows[row][at] for row in rows)
        ]
        cells = [[self.rows[row][at] for at in kept] for row in rows]
        return replace(self, header=[self.header[at] for at in kept], rows=cells)


def channel_table(report: Report, cautions: list[Caution]) -> TextTable:
    """A row for each channel, then one for the band. A column with nothing in it is left out."""
    channels, total = report.channels, report.total
    occupancy, *figures = zip(*_cells(total), strict=True)
    levels_db, snrs_db = total.level_db[0, :-1], report.events.snr_db
    only_snr = np.isnan(levels_db) & np.isfinite(snrs_db)
    marks = (", ".join(c.mark for c in cautions if at in c.columns) for at in range(len(channels)))
    columns: dict[str, Sequence[str]] = {
        "Channel": [*(channel.name for channel in channels), BAND],
        "Centre": [*(format_hz(round(channel.center_hz)) for channel in channels), ""],
        "Width": [*(format_hz(round(channel.bandwidth_hz)) for channel in channels), ""],
        "Occupancy": occupancy,
        "95% interval": [*map(percent_range, *report.bounds.tolist()), ""],
        **dict(zip(_FIGURES[1:], figures, strict=True)),
    }
    optional = {
        **_busy_columns(report),
        "Level": _decibels(levels_db, report.unit),
        "SNR": _decibels(snrs_db, "dB") if only_snr.any() else [],
        "Floor": _decibels(total.floor_db[0, :-1], report.unit),
        "Bearing": [
            *map(_bearing, report.events.bearing_deg, report.events.bearing_spread_deg),
            "",
        ],
        "Note": [*marks, ""],
    }
    columns |= {name: cells for name, cells in optional.items() if {*cells} - {NOTHING, ""}}
    return TextTable(
        "By channel", [*columns], [[*row] for row in zip(*columns.values(), strict=True)]
    )


def busiest_table(report: Report, channels: TextTable) -> TextTable:
    """The first few rows of ``channels`` by occupancy, with the columns that matter most."""
    header = "Channel", "Centre", "Occupancy", "95% interval", "Events", "Note"
    used = summary.in_use(report)
    table = channels.only(used[: summary.BUSIEST], header)
    notes = ["None was in use."] * (not used)
    shown = [percent(share) for share in report.total.occupancy[0, used].tolist()]
    if tied := sum(text == shown[summary.BUSIEST - 1] for text in shown[summary.BUSIEST :]):
        notes.append(f"Other channels that were as busy as the last: {tied:,}.")
    return replace(table, title="Busiest channels", notes=notes)


def split_by_use(report: Report, channels: TextTable) -> tuple[TextTable, TextTable]:
    """Of a long table, the busiest channels in use with the band, and the others."""
    count = len(report.channels)
    used = {*(summary.in_use(report)[:MOST_LISTED] if count > ALWAYS_LISTED else range(count))}
    others = [at for at in range(count) if at not in used]
    occupancy, notes = report.total.occupancy[0, others], []
    if quieter := int(np.isfinite(occupancy).sum()):
        most = percent(np.nanmax(occupancy))
        notes.append(f"Not listed: {counted(quieter, 'channel')}, occupied for {most} at most.")
    if unheard := len(others) - quieter:
        notes.append(f"Never observed: {counted(unheard, 'channel')}.")
    return replace(channels.only([*sorted(used), count]), notes=notes), channels.only(others)


def emitter_table(report: Report, listed: int) -> TextTable | None:
    """The most active, in order of frequency. None if signals were not sought."""
    if not (heard := report.heard):
        return None

    def when(time_s: float) -> str:
        return f"{local(time_s, report.zone):%F %T}"

    shown = heard.found.emitters[:listed]
    rows = emitters.emitter_cells(shown, report.unit, when=when, length=format_length)
    notes = ["No signal was found."] * (not rows) + emitters.emitter_notes(heard.found, listed)
    if (since_s := heard.search.since_s) is not None:
        notes.append(f"This counts from {when(since_s)}: max_size_mb removed older signals.")
    return TextTable("Emitters", emitters.emitter_header(shown), rows, notes).only(range(len(rows)))


def interval_table(report: Report) -> TextTable:
    """The band in each interval, with its busiest channel."""
    intervals, names = report.intervals, unique_names(report.channels)
    occupancy = np.nan_to_num(intervals.occupancy[:, :-1])
    band = Figures(intervals.sums[..., -1:], intervals.edges_s)
    pattern = "%F %T %Z" if report.interval_s % 60 else "%F %H:%M %Z"
    rows = []
    for start_s, shares, figures in zip(report.edges_s, occupancy, _cells(band), strict=False):
        busiest = [names[shares.argmax()], percent(shares.max())] if shares.any() else [NOTHING] * 2
        rows.append([local(start_s, report.zone).strftime(pattern), *figures, *busiest])
    header = ["From", *_FIGURES, "Busiest", "Its occupancy"]
    return TextTable(f"All channels, every {format_length(report.interval_s)}", header, rows)


def _busy_columns(report: Report) -> dict[str, list[str]]:
    length_s, periods = report.busy_length_s, report.busy_periods
    first, last = (local(time_s, report.zone).date() for time_s in report.total.edges_s)
    pattern = "%F " * (first != last or length_s == HOUR_S) + ("%T" if length_s % 60 else "%H:%M")
    starts = [f"{local(p.span[0], report.zone):{pattern}}" if p else NOTHING for p in periods]
    within = "In that hour" if length_s == HOUR_S else "In that time"
    shares = [percent(period.occupancy) if period else NOTHING for period in periods]
    return {f"{summary.busy_period_name(report)} from": starts, within: shares}


def _decibels(levels: Doubles, unit: str) -> list[str]:
    return [*(NOTHING if math.isnan(db) else f"{db:z.1f} {unit}" for db in levels.tolist()), ""]


def _bearing(mean_deg: float, spread_deg: float) -> str:
    if math.isnan(mean_deg):
        return NOTHING
    return "various" if spread_deg > _SCATTERED_DEG else f"{round(mean_deg, 1) % 360:.1f}°"


def _cells(figures: Figures) -> Iterator[list[str]]:
    arrays = [figures.occupancy, figures.observed, figures.sums[EVENTS]]
    arrays += [figures.mean_event_s, figures.longest_event_s]
    for occupancy, observed, events, *lengths in np.reshape(arrays, (5, -1)).T.tolist():
        durations = [NOTHING if math.isnan(s) else format_length(s) for s in lengths]
        count = f"{events:,.0f}" if observed else NOTHING
        yield [percent(occupancy), percent(observed), count, *durations]
