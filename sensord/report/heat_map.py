"""Occupancy with time across and frequency down, and under it the band's strips over time."""

from html import escape

import numpy as np

from sensord.report import drawing, summary
from sensord.report.axis import Axis, frequency_ticks, time_ticks
from sensord.report.cautions import RAISED_DB, floor_rises_db
from sensord.report.charts import share_scale
from sensord.report.figures import Figures, Report
from sensord.report.grid import CLIPPED, Doubles
from sensord.report.labels import unique_names
from sensord.units import format_hz

STEPS_PERCENT = (0.5, 2, 5, 10, 25, 50, 75)
_ROWS = 250
"""A channel takes one at least, which is two pixels or more."""
_LABELS = 12
_SHORT_PX, _TALL_PX, _CHANNEL_PX = 140, 560, 56
_TICKS_ACROSS, _TICK_PX = 7, 40
_UNHEARD, _NO_CHANNEL = -1, -2


def heat_map(report: Report, figures: Figures) -> str:
    """``figures`` has the columns. Each is as wide as its time, and gaps are cut out of it."""
    edges, time_axis = summary.edges_of(report.channels), report.time_axis
    axis, x = Axis(edges), time_axis.place(figures.edges_s)
    height_px = int(np.clip(_CHANNEL_PX * len(edges), _SHORT_PX, _TALL_PX))
    down, unit = frequency_ticks(axis, height_px // _TICK_PX)
    gaps = drawing.boxes("unheard", *time_axis.place(np.reshape(report.gaps, (-1, 2))).T, 0, 1)
    cuts = gaps + drawing.upright_breaks(time_axis)
    cells = _cells(axis.place(edges), x, figures.occupancy[:, :-1])
    breaks = drawing.boxes("break", 0, 1, *axis.breaks.T)
    names = [f"under {STEPS_PERCENT[0]}%", *(f"{step}%+" for step in STEPS_PERCENT)]
    key = {f"heat{level}": name for level, name in enumerate(names)} | {"unheard": "not observed"}
    return "".join(
        [
            drawing.key(key),
            f'<figure class="over-time" style="--height:{height_px}px"><b>{unit}</b>',
            drawing.ticks_down(down),
            drawing.svg("heat-map", "Occupancy by time and frequency", cells, cuts, breaks),
            _labels(report, axis),
            *(_strip(*strip, cuts) for strip in _strips(report, figures)),
            drawing.ticks_across(time_ticks(time_axis, _TICKS_ACROSS, report.zone)),
            "</figure>",
        ]
    )


def _cells(places: Doubles, x: Doubles, occupancy: Doubles) -> str:
    """A row shows the busiest of its channels. Each shade also lies under the darker ones."""
    shades = np.where(np.isnan(occupancy), _UNHEARD, np.digitize(100 * occupancy, STEPS_PERCENT))
    rows = np.full((_ROWS, len(occupancy)), _NO_CHANNEL)
    for (top, bottom), channel in zip(np.rint(_ROWS * places).astype(int), shades.T, strict=True):
        own = rows[min(top, _ROWS - 1) : max(bottom, top + 1)]
        np.maximum(own, channel, out=own)
    tops = np.flatnonzero(np.diff(rows, axis=0, prepend=_NO_CHANNEL - 1).any(axis=1))
    y, shapes = np.append(tops, _ROWS) / _ROWS, []
    for shade in range(_UNHEARD, len(STEPS_PERCENT) + 1):
        filled = rows[tops] == shade if shade == _UNHEARD else rows[tops] >= shade
        band, column = np.nonzero(np.diff(filled, prepend=False, append=False))
        box = x[column[::2]], x[column[1::2]], y[band[::2]], y[band[::2] + 1]
        shapes.append(drawing.boxes("unheard" if shade == _UNHEARD else f"heat{shade}", *box))
    return "".join(shapes)


def _labels(report: Report, axis: Axis) -> str:
    """Every channel of a small plan, or else the busiest, each with a line to its row."""
    channels, names = report.channels, unique_names(report.channels)
    few = len(channels) <= _LABELS
    chosen = range(len(channels)) if few else sorted(summary.in_use(report)[:_LABELS])
    rows = axis.place([channels[at].center_hz for at in chosen])
    leaders = drawing.lines("leader", 0, rows, 1, (np.arange(len(rows)) + 0.5) / max(len(rows), 1))
    items = []
    for at in chosen:
        name, center = channels[at].name, format_hz(round(channels[at].center_hz))
        place = center if names[at] == name else names[at][len(name) + 2 : -1]
        items.append(f"<li><b>{escape(name)}</b> <span>{place}</span></li>")
    return drawing.svg("leaders", "", leaders) + f'<ul class="labels">{"".join(items)}</ul>'


def _strips(report: Report, figures: Figures) -> list[tuple[str, str, str, Doubles, Doubles]]:
    """The style, name, scale, edges and heights of each."""
    timeline, band = report.timeline, figures.occupancy[:, -1]
    x, fine_x = (report.time_axis.place(each.edges_s) for each in (figures, timeline))
    top, _ = share_scale(np.nan_to_num(band).max(), 4)
    strips = [
        ("band", "All channels", f"0 to {100 * top:g}%", x, band / top),
        ("observed", "Observed", "0 to 100%", x, figures.observed[:, -1]),
    ]
    if (clipped := timeline.sums[CLIPPED, :, -1] / timeline.length_s).any():
        top, _ = share_scale(clipped.max(), 4)
        heights = np.where(clipped, (clipped / top).clip(0.1, 1), 0)
        strips.append(("clipping", "Clipping", f"0 to {100 * top:g}%", fine_x, heights))
    rises_db = np.nan_to_num(floor_rises_db(report)).max(axis=1)
    if (top := np.ceil(rises_db.max())) > RAISED_DB:
        strips.append(("rise", "Floor's rise", f"0 to {top:g} dB", fine_x, rises_db / top))
    return strips


def _strip(style: str, name: str, scale: str, x: Doubles, heights: Doubles, cuts: str) -> str:
    unheard = np.isnan(heights)
    bars = drawing.boxes("bars", x[:-1], x[1:], 1 - heights, 1)
    blank = drawing.boxes("unheard", x[:-1][unheard], x[1:][unheard], 0, 1)
    picture = drawing.svg(f"strip {style}", f"{name} over time", bars, blank, cuts)
    return f'{picture}<p class="scale"><b>{name}</b> <span>{scale}</span></p>'
