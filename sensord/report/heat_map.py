"""Occupancy with time across and frequency down, and under it the band's strips over time."""

from collections.abc import Iterator
from html import escape

import numpy as np

from sensord.history.packing import Doubles
from sensord.history.reader.grid import CLIPPED
from sensord.report import drawing, summary
from sensord.report.axis import Axis, frequency_ticks, time_ticks
from sensord.report.cautions import RAISED_DB, floor_rises_db
from sensord.report.charts import share_scale
from sensord.report.figures import Figures, Report
from sensord.report.labels import unique_names
from sensord.units import format_hz

STEPS_PERCENT = (0.5, 2, 5, 10, 25, 50, 75)
_ROWS = 250
"""A channel takes one at least, which is two pixels or more."""
_LABELS, _LABELS_APART = 14, 0.015
_SHORT_PX, _TALL_PX, _CHANNEL_PX = 140, 560, 56
_TICKS_ACROSS, _TICK_PX = 7, 40
_NARROW_APART = 0.42
_STRIP_STEPS, _LEAST_HEIGHT = 4, 0.1
_UNHEARD, _NO_CHANNEL = -1, -2


def heat_map(report: Report, figures: Figures) -> str:
    """``figures`` has the columns. What was not observed is left bare, and shows the hatching."""
    edges, time_axis = summary.edges_of(report.channels), report.time_axis
    axis = Axis(edges)
    height_px = int(np.clip(_CHANNEL_PX * len(edges), _SHORT_PX, _TALL_PX))
    down, unit = frequency_ticks(axis, height_px // _TICK_PX)
    cells = _cells(axis.place(edges), *_columns(report, figures, figures.occupancy[:, :-1]))
    breaks = drawing.upright_breaks(time_axis), drawing.boxes("break", 0, 1, *axis.breaks.T)
    names = [f"under {STEPS_PERCENT[0]}%", *(f"{step}%+" for step in STEPS_PERCENT)]
    key = {f"heat{level}": name for level, name in enumerate(names)} | {"hatched": "not observed"}
    return "".join(
        [
            drawing.key(key),
            f'<figure class="over-time" style="--height:{height_px}px"><b>{unit}</b>',
            drawing.ticks_down(down),
            drawing.svg("heat-map hatched", "Occupancy by time and frequency", cells, *breaks),
            _labels(report, axis),
            *_strips(report, figures),
            drawing.ticks_across(time_ticks(time_axis, _TICKS_ACROSS, report.zone), _NARROW_APART),
            "</figure>",
        ]
    )


def _columns(report: Report, figures: Figures, values: Doubles) -> tuple[Doubles, Doubles]:
    """Edges on the time axis and the values between them, with the gaps cut out as NaN.

    So a column is only as wide as the time for which the sensor ran in it.
    """
    least_s = report.time_axis.length / drawing.SIZE
    gaps_s = np.ravel([gap for gap in report.gaps if gap[1] - gap[0] > least_s])
    edges_s = np.union1d(figures.edges_s, gaps_s.clip(*figures.edges_s[[0, -1]]))
    middles_s = (edges_s[1:] + edges_s[:-1]) / 2
    values = values[np.searchsorted(figures.edges_s, middles_s) - 1]
    values[np.searchsorted(gaps_s, middles_s) % 2 == 1] = np.nan
    return report.time_axis.place(edges_s), values


def _cells(places: Doubles, x: Doubles, occupancy: Doubles) -> str:
    """A row shows the busiest of its channels. Each shade also lies under the darker ones."""
    shades = np.where(np.isnan(occupancy), _UNHEARD, np.digitize(100 * occupancy, STEPS_PERCENT))
    rows = np.full((_ROWS, len(occupancy)), _NO_CHANNEL)
    for (top, bottom), channel in zip(np.rint(_ROWS * places).astype(int), shades.T, strict=True):
        own = rows[min(top, _ROWS - 1) : max(bottom, top + 1)]
        np.maximum(own, channel, out=own)
    tops = np.flatnonzero(np.diff(rows, axis=0, prepend=_NO_CHANNEL - 1).any(axis=1))
    y, shapes = np.append(tops, _ROWS) / _ROWS, []
    layers = {"ground": rows[tops] != _UNHEARD}
    layers |= {f"heat{shade}": rows[tops] >= shade for shade in range(len(STEPS_PERCENT) + 1)}
    for style, filled in layers.items():
        band, column = np.nonzero(np.diff(filled, prepend=False, append=False))
        box = x[column[::2]], x[column[1::2]], y[band[::2]], y[band[::2] + 1]
        shapes.append(drawing.boxes(style, *box))
    return "".join(shapes)


def _labels(report: Report, axis: Axis) -> str:
    """Each has a line to its row."""
    channels, names = report.channels, unique_names(report.channels)
    rows = axis.place([channel.center_hz for channel in channels])
    chosen = _labelled(report, rows)
    ends = (np.arange(len(chosen)) + 0.5) / max(len(chosen), 1)
    items = []
    for at in chosen:
        name, center = channels[at].name, format_hz(round(channels[at].center_hz))
        place = names[at].removeprefix(name).strip(" ()") or center
        items.append(f"<li><b>{escape(name)}</b> <span>{place}</span></li>")
    leaders = drawing.svg("leaders", "", drawing.lines("leader", 0, rows[chosen], 1, ends))
    return f'{leaders}<ul class="labels">{"".join(items)}</ul>'


def _labelled(report: Report, rows: Doubles) -> list[int]:
    """All of a small plan, or else the busiest. One wide transmitter must not take every label."""
    if len(rows) <= _LABELS:
        return [*range(len(rows))]
    used = summary.in_use(report)
    if len(used) <= _LABELS:
        return sorted(used)
    chosen: list[int] = []
    for at in used:
        if len(chosen) < _LABELS and (abs(rows[chosen] - rows[at]) > _LABELS_APART).all():
            chosen.append(at)
    return sorted(chosen)


def _strips(report: Report, figures: Figures) -> Iterator[str]:
    timeline, band = report.timeline, figures.occupancy[:, -1]

    def strip(style: str, name: str, scale: str, figures: Figures, heights: Doubles) -> str:
        x, heights = _columns(report, figures, heights)
        starts, ends = np.flatnonzero(np.diff(heights >= 0, prepend=0, append=0)).reshape(-1, 2).T
        shapes = (
            drawing.boxes("ground", x[starts], x[ends], 0, 1),
            drawing.boxes("bars", x[:-1], x[1:], 1 - heights, 1),
            drawing.upright_breaks(report.time_axis),
        )
        picture = drawing.svg(f"strip hatched {style}", f"{name} over time", *shapes)
        return f'{picture}<p class="scale"><b>{name}</b> <span>0 to {scale}</span></p>'

    top, _ = share_scale(np.nan_to_num(band).max(), _STRIP_STEPS)
    yield strip("band", "All channels", f"{100 * top:g}%", figures, band / top)
    observed = figures.observed[:, -1]
    top = share_scale(observed.max(), _STRIP_STEPS)[0] if report.scanned else 1
    yield strip("observed", "Observed", f"{100 * top:g}%", figures, observed / top)
    if (clipped := timeline.sums[CLIPPED, :, -1] / timeline.length_s).any():
        top, _ = share_scale(clipped.max(), _STRIP_STEPS)
        heights = np.where(clipped, (clipped / top).clip(_LEAST_HEIGHT, 1), 0)
        yield strip("clipping", "Clipping", f"{100 * top:g}%", timeline, heights)
    rises_db = np.nan_to_num(floor_rises_db(report)).max(axis=1, initial=0)
    if (top := np.ceil(rises_db.max())) > RAISED_DB:
        yield strip("rise", "Raised floor", f"{top:g} dB", timeline, rises_db / top)
