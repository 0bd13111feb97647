"""A report as one HTML file, with no script and nothing to fetch."""

from collections.abc import Iterable, Sequence
from html import escape
from importlib.resources import files
from string import Template

from sensord.report import charts, summary, tables
from sensord.report.cautions import Caution, find_cautions, unchecked
from sensord.report.figures import Report
from sensord.report.heat_map import heat_map
from sensord.report.labels import NOTHING, counted, period
from sensord.report.settings import settings_in_force
from sensord.report.times import format_length
from sensord.units import format_width

MAX_EMITTERS = 500

_BLANK = "", NOTHING
_UNITS = " MHz", " kHz", " dBm", " dBFS"
_DATED = " from", " heard"


def render_html(report: Report, by_interval: bool = False) -> str:
    """The heat map has the report's intervals if ``by_interval``, unless they are too many."""
    by_interval &= report.interval_s > report.column_s
    cautions = find_cautions(report)
    channels = tables.channel_table(report, cautions)
    in_use, others = tables.split_by_use(report, channels)
    return Template(_resource("page.html")).substitute(
        style=_resource("page.css"),
        title=escape(summary.title(report)),
        provenance=summary.provenance(report),
        facts=_definitions(summary.facts(report).items()),
        busiest=_table(tables.busiest_table(report, channels), "busiest"),
        cautions=_cautions(cautions, unchecked(report)),
        spectrum=_spectrum(report),
        occupancy=charts.occupancy_chart(report),
        channels=_table(in_use, "channels") + _folded(others),
        emitters=_emitters(report),
        column=format_length(report.interval_s if by_interval else report.column_s),
        heat_map=heat_map(report, report.intervals if by_interval else report.timeline),
        settings=_definitions(
            (period(each.span, report.zone), each.text) for each in settings_in_force(report.runs)
        ),
    )


def _resource(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def _definitions(pairs: Iterable[tuple[str, str]]) -> str:
    return "".join(f"<div><dt>{escape(a)}</dt><dd>{escape(b)}</dd></div>" for a, b in pairs)


def _cautions(cautions: list[Caution], unchecked: str) -> str:
    found = [(caution.title, caution.text) for caution in cautions]
    if found := found + [("Not on record", unchecked)] * bool(unchecked):
        return f'<dl class="cautions">{_definitions(found)}</dl>'
    return (
        '<p class="all-clear">Nothing was found: no clipping or gap to speak of, no raised floor, '
        "and no window that is longer than its channel's bursts.</p>"
    )


def _spectrum(report: Report) -> str:
    if not (spectrum := report.spectrum):
        return "<p>The history has no spectrum for this period.</p>"
    spurs = "without" if report.scanned else "with"
    return (
        f"<p>The power at one antenna in {format_width(spectrum.bandwidth_hz)}, {spurs} the "
        f"receiver's spurs, from {period(spectrum.span, report.zone)}. It is sampled, so the peak "
        f"can miss a rare, brief burst.</p>{charts.spectrum_chart(spectrum, report.unit)}"
    )


def _emitters(report: Report) -> str:
    if not (table := tables.emitter_table(report, MAX_EMITTERS)):
        return ""
    return (
        f"<section><h2>{table.title}</h2><p>Signals that recur at one frequency and width are one "
        "row. Length and level are typical values, and the duty cycle is over the time for which "
        f"that frequency was observed.</p>{_table(table, 'emitters')}</section>"
    )


def _folded(table: tables.TextTable) -> str:
    if not table.rows:
        return ""
    label = f"Show the other {counted(len(table.rows), 'channel')}"
    return f"<details><summary>{label}</summary>{_table(table, 'others')}</details>"


def _table(table: tables.TextTable, name: str) -> str:
    notes = "".join(f"<p>{escape(note)}</p>" for note in table.notes)
    if not table.rows:
        return notes
    _, *figures = zip(*table.rows, strict=True)
    units = ["", *map(_shared_unit, figures)]
    head = "".join(
        f'<th data-name="{column}">{column}<span class="unit">{unit}</span></th>'
        for column, unit in zip(table.header, units, strict=True)
    )
    body = "\n".join(
        f"<tr>{''.join(map(_cell, table.header, units, row))}</tr>" for row in table.rows
    )
    return (
        f'<table class="{name}"><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>{notes}'
    )


def _shared_unit(cells: Sequence[str]) -> str:
    """On paper it moves to the heading, to save width."""
    filled = [cell for cell in cells if cell not in _BLANK]
    shared = (unit for unit in _UNITS if filled and all(cell.endswith(unit) for cell in filled))
    return next(shared, "")


def _cell(column: str, unit: str, text: str) -> str:
    """It names its column, as a narrow screen shows a row as a card."""
    if text in _BLANK:
        return f'<td class="blank">{text}</td>'
    # A date and its time may take two lines, but neither is split.
    content = escape(text).replace(" ", "</span> <span>" if column.endswith(_DATED) else " ")
    if unit:
        content = f'{content.removesuffix(unit)}<span class="unit">{unit}</span>'
    return f'<td data-name="{column}"><span>{content}</span></td>'
