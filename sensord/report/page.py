"""A report as one HTML file, with no script and nothing to fetch."""

import math
from html import escape
from importlib.resources import files
from string import Template

import numpy as np

from sensord.report import tables
from sensord.report.figures import Report
from sensord.report.grid import EVENTS, Doubles
from sensord.report.times import format_length, local
from sensord.units import format_hz

MAX_COLUMNS = 720
MAX_LABELS = 64
MAX_EMITTERS = 500

_STEPS_PERCENT = (0.5, 2, 5, 10, 25, 50, 75)
_COLOURS = ("#f3f7fb", "#d3e5f3", "#a5cbe6", "#6fabd6", "#3f87c0", "#2161a0", "#133f75", "#0a1f42")
"""One hue from light to dark, which reads the same in grey and with any colour vision."""
_CEILINGS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.75)
_TICKS_S = (1, 2, 5, 10, 30, 60, 120, 300, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400)


def render_html(report: Report) -> str:
    group = math.ceil(len(report.intervals.length_s) / MAX_COLUMNS)
    shown = report.intervals.pooled(group)
    occupancy = shown.occupancy
    ceiling = next((c for c in _CEILINGS if not (occupancy[:, -1] > c).any()), 1)
    template = Template(files(__package__).joinpath("page.html").read_text(encoding="utf-8"))
    return template.substitute(
        title=escape(tables.title(report)),
        subtitle=escape(tables.subtitle(report)),
        headlines=_headlines(report),
        column=format_length(group * report.interval_s),
        columns=len(occupancy),
        rows=max(len(report.channels), 1),
        height=int(np.clip(12 * len(report.channels), min(34 * len(report.channels), 340), 1024)),
        legend=_legend(),
        labels=_labels(report),
        heat_map=_heat_map(occupancy[:, :-1]),
        ceiling=f"{ceiling:.0%}",
        band=_bars(occupancy[:, -1] / ceiling),
        observed=_bars(shown.observed[:, -1]),
        ticks=_ticks(report, group),
        channels=_table(tables.channel_table(report)),
        emitters=_emitters(report),
        settings=_table(tables.settings_table(report)),
    )


def _headlines(report: Report) -> str:
    total, hour = report.total, report.busy_hours[-1]
    busy = "None", tables.NO_BUSY_HOUR
    if hour:
        start, end = (local(hour.start_s + offset, report.zone) for offset in (0, 3600))
        busy = f"{start:%H:%M} to {end:%H:%M}", f"{start:%a %F}, {tables.percent(hour.occupancy)}"
    count, events = len(report.channels), total.sums[EVENTS, 0, -1]
    width = format_hz(sum(channel.bandwidth_hz for channel in report.channels))
    cards = [
        (
            "Band occupancy",
            tables.percent(total.occupancy[0, -1]),
            f"{count} channel{'s' * (count != 1)}, {width}",
        ),
        ("Busy hour", *busy),
        ("Time observed", tables.percent(total.observed[0, -1]), "the rest is left out"),
        (
            "Events",
            f"{events:,.0f}",
            f"{format_length(total.mean_event_s[0, -1])} on average" if events else "",
        ),
    ]
    return "".join(f"<div><h3>{a}</h3><b>{b}</b><p>{c}</p></div>" for a, b, c in cards)


def _emitters(report: Report) -> str:
    if not (table := tables.emitter_table(report, MAX_EMITTERS)):
        return ""
    rows = f'<div class="scroll emitters">{_table(table)}</div>' if table.rows else ""
    notes = "".join(f"<p>{escape(note)}</p>" for note in table.notes)
    return (
        f"<h2>{table.title}</h2><p>Signals that recur at one frequency and width are one row. "
        "Length and level are typical values, and the duty cycle is over the time for which that "
        f"frequency was observed.</p>{rows}{notes}"
    )


def _legend() -> str:
    names = [f"under {_STEPS_PERCENT[0]}%", *(f"{step}%+" for step in _STEPS_PERCENT)]
    return "".join(
        f'<li><i style="background:{colour}"></i>{name}</li>'
        for colour, name in zip(_COLOURS, names, strict=True)
    )


def _labels(report: Report) -> str:
    count = len(report.channels)
    return "".join(
        f'<span style="top:{(row + 0.5) / count:.3%}">{escape(report.channels[row].name)}</span>'
        for row in range(0, count, max(1, math.ceil(count / MAX_LABELS)))
    )


def _heat_map(occupancy: Doubles) -> str:
    """One path for each colour, with a stroke for each run of cells. The hatching shows through."""
    levels = np.where(np.isnan(occupancy), -1, np.digitize(100 * occupancy, _STEPS_PERCENT))
    paths = []
    for level, colour in enumerate(_COLOURS):
        # Each colour also lies under the darker ones, so that rounding leaves no gaps.
        rows, edges = np.nonzero(np.diff(level <= levels.T, prepend=False, append=False))
        runs = np.stack([edges[::2], rows[::2], edges[1::2]], axis=1).tolist()
        strokes = "".join(f"M{start} {row}.5H{end}" for start, row, end in runs)
        paths.append(f'<path stroke="{colour}" d="{strokes}"/>')
    return "".join(paths)


def _bars(shares: Doubles) -> str:
    known = [(x, share) for x, share in enumerate(shares.tolist()) if not math.isnan(share)]
    ground = "".join(f"M{x}.5 0v1" for x, _ in known)
    bars = "".join(f"M{x}.5 1v{-share:.3f}" for x, share in known)
    return f'<path class="ground" d="{ground}"/><path class="bars" d="{bars}"/>'


def _ticks(report: Report, group: int) -> str:
    """Label the roundest times that leave room for their text, or else evenly spaced ones."""
    count = len(report.intervals.length_s)
    moments = [local(edge, report.zone) for edge in report.edges_s[:-1]]
    of_day = np.array(
        [m.hour * 3600 + m.minute * 60 + m.second + m.microsecond / 1e6 for m in moments]
    )
    choices = (np.flatnonzero(of_day % step == 0) for step in _TICKS_S)
    ticks = next((t for t in choices if len(t) <= 8), np.flatnonzero(of_day == 0))
    ticks = ticks if len(ticks) > 1 else np.arange(count)
    ticks = ticks[:: math.ceil(len(ticks) / 8)]
    clock = "%T" if any(moments[index].second for index in ticks) else "%H:%M"
    width = group * math.ceil(count / group)
    return "".join(
        f'<span style="left:{index / width:.3%}">{moments[index]:{clock}}<br>'
        f"{moments[index]:%a %d %b}</span>"
        for index in ticks
        if index / width < 0.95
    )


def _table(table: tables.Table) -> str:
    def row(cells: list[str], tag: str) -> str:
        kinds = ["text"] * table.text_columns + ["number"] * len(cells)
        pairs = zip(kinds, cells, strict=False)
        return (
            "<tr>" + "".join(f'<{tag} class="{k}">{escape(c)}</{tag}>' for k, c in pairs) + "</tr>"
        )

    body = "\n".join(row(cells, "td") for cells in table.rows)
    return f"<table><thead>{row(table.header, 'th')}</thead><tbody>{body}</tbody></table>"
