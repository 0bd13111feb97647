"""The picture of a scan: its spectrum and emitters, each pass, and the channels' occupancy."""

from collections.abc import Callable

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sensord.emitters.grouping import Emitters
from sensord.frames import Findings, IQBlock, Reals
from sensord.scan.analysis import Scanner
from sensord.scan.outputs.sweeps import Sweep, Sweeps
from sensord.sensor import Sensor
from sensord.sinks.plot import Picture, Plot

_COLUMNS = 1400
_MOST_ROWS = 512
_MOST_EMITTERS = 200
_ORANGE, _GREY = "#e8590c", "#868e96"


def picture_for(sensor: Sensor) -> Picture:
    if sensor.scanner:
        return ScanPlot(sensor.scanner, sensor.settings.signals_lead)
    return Plot(sensor.info, sensor.channels, sensor.settings)


class ScanPlot(Picture):
    """A column shows the highest density in it, so that a carrier stays visible in a wide range."""

    def __init__(self, scanner: Scanner, signals_lead: bool) -> None:
        self._scanner, self._signals_lead = scanner, signals_lead
        self._edges = np.linspace(*scanner.plan.edges_hz, _COLUMNS + 1)
        self._rows: list[Reals] = []
        self._ends_s: list[float] = []
        self._total, self._heard = np.zeros((2, _COLUMNS))
        self._sweeps, self._to_a_row = 0, 1
        self._sweeper = Sweeps(scanner, self._edges[1] - self._edges[0], self._take)
        self._emitters = Emitters()

    def samples(self, block: IQBlock) -> None:
        self._sweeper.samples(block)

    def write(self, findings: Findings) -> None:
        self._emitters.add(findings)

    def _take(self, sweep: Sweep) -> None:
        row = sweep.power(self._edges) / np.diff(self._edges)
        columns = (np.searchsorted(self._edges, sweep.edges_hz[:-1], "right") - 1).clip(0)
        np.fmax.at(row, columns.clip(max=_COLUMNS - 1), sweep.density)
        self._total += np.nan_to_num(row)
        self._heard += np.isfinite(row)
        if self._sweeps % self._to_a_row:
            row, _ = np.fmax(self._rows.pop(), row), self._ends_s.pop()
        elif len(self._rows) == _MOST_ROWS:
            self._rows = list(np.fmax(self._rows[::2], self._rows[1::2]))
            self._ends_s, self._to_a_row = self._ends_s[1::2], 2 * self._to_a_row
        self._rows.append(row)
        self._ends_s.append(sweep.end_sample / self._scanner.tuning.sample_rate_hz)
        self._sweeps += 1

    def draw(self, title: str, new_figure: Callable[..., Figure] = Figure) -> Figure:
        self._sweeper.close()
        emitters = self._emitters.result().emitters
        with rc_context({"text.parse_math": False, "font.size": 10}):
            figure = new_figure(figsize=(12, 8), layout="constrained")
            above, middle, below = figure.subplots(3, sharex=True, height_ratios=[3, 3, 2])
            if self._rows:
                self._draw_spectrum(above, middle)
            places = [emitter.center_hz / 1e6 for emitter in emitters[:_MOST_EMITTERS]]
            on_top = above.get_xaxis_transform()
            above.plot(
                places, [0.97] * len(places), "v", c=_ORANGE, transform=on_top, label="emitter"
            )
            above.set_title(title, loc="left")
            if self._signals_lead:
                duty = [100 * (emitter.duty_cycle or 0) for emitter in emitters[:_MOST_EMITTERS]]
                below.vlines(places, 0, duty, color=_ORANGE, lw=2)
                below.set(ylim=(0, 103), ylabel="Emitter's duty cycle (%)")
            else:
                self._draw_occupancy(below)
            below.set(xlim=self._edges[[0, -1]] / 1e6, xlabel="Frequency (MHz)")
            below.ticklabel_format(useOffset=False)
            figure.legend(loc="outside lower center", ncols=5, frameon=False)
        return figure

    def _draw_spectrum(self, above: Axes, middle: Axes) -> None:
        edges = self._edges / 1e6
        with np.errstate(all="ignore"):
            levels = np.ma.masked_invalid(10 * np.log10(self._rows))
            mean = np.ma.masked_invalid(10 * np.log10(self._total / self._heard))
        middles = (edges[1:] + edges[:-1]) / 2
        above.plot(middles, levels.max(axis=0), color=_GREY, lw=0.6, label="highest pass")
        above.plot(middles, mean, color="#1c4f80", lw=0.9, label="mean")
        above.set_ylabel("dBFS/Hz")
        above.margins(y=0.12)
        floor, peak = np.percentile(levels.compressed() if levels.count() else [0], [20, 99.9])
        scale = {"vmin": floor - 2, "vmax": max(peak, floor + 10)}
        mesh = middle.pcolormesh(edges, [0, *self._ends_s], levels, cmap="bone", **scale)
        mesh.set_rasterized(True)
        middle.figure.colorbar(mesh, label="dBFS/Hz", pad=0.01, aspect=20)
        middle.set(ylim=(self._ends_s[-1], 0), ylabel="Time (s), pass by pass", facecolor=_GREY)

    def _draw_occupancy(self, axes: Axes) -> None:
        channels = self._scanner.channels
        share, low, high = 100 * self._scanner.sampling.intervals()
        centers, widths = np.array([(c.center_hz, c.bandwidth_hz) for c in channels]).T / 1e6
        half = np.maximum(0.45 * widths, np.ptp(self._edges) / 1e6 / _COLUMNS)
        places = np.ravel([centers - half, centers + half, centers * np.nan], "F")
        low, high, share = (values.repeat(3) for values in (low, high, share))
        axes.fill_between(places, low, high, color=_ORANGE, alpha=0.25, lw=0, label="95% interval")
        axes.plot(places, share, color=_ORANGE, lw=2, label="occupancy")
        axes.set(ylim=(-3, 103), ylabel="Occupancy (%)")
