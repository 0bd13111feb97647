"""The picture of a recording: a spectrogram, its events and signals, and the decisions.

Everything is summed into a fixed number of columns as it arrives, so memory does not grow.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from sensord.channels.occupancy import Occupancy
from sensord.config.settings import Config
from sensord.dsp.levels import is_possible
from sensord.dsp.spectrum import NOISE_BANDWIDTH, periodograms
from sensord.errors import InputError
from sensord.files import replacing
from sensord.frames import (
    Channel,
    DecisionBatch,
    Findings,
    IQBlock,
    State,
    StreamInfo,
    Transmission,
)
from sensord.interfaces import Sink

_FORMATS = (".png", ".svg", ".pdf")
_COLUMNS = 1200
_BINS = 256
_DPI = 140
_MOST_ANTENNAS = 4
_MOST_NAMES = 24
_COLOURS = {State.OCCUPIED: "#e8590c", State.IDLE: "#f8f9fa", State.UNKNOWN: "#868e96"}
_SIGNAL_COLOUR, _LINE_COLOUR = "#40c057", "#fab005"
_MOST_SIGNALS = 50_000


def check_name(path: Path) -> None:
    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"cannot draw {path}: end the name with {', '.join(_FORMATS)}")


class Picture(Sink, ABC):
    @abstractmethod
    def draw(self, title: str, new_figure: Callable[..., Figure] = Figure) -> Figure:
        """Once the stream has ended."""

    def save(self, path: Path, title: str) -> Figure:
        check_name(path)
        figure = self.draw(title)
        with replacing(path) as draft:
            figure.savefig(draft, dpi=_DPI)
        return figure


class Plot(Picture):
    """For a stream whose length is known."""

    def __init__(self, info: StreamInfo, channels: Sequence[Channel], settings: Config) -> None:
        self._info = info
        self._with_signals, self._with_events = bool(settings.signals), not settings.signals_lead
        self._signals: list[tuple[float, ...]] = []
        self._omitted = 0
        self._order = np.argsort([channel.center_hz for channel in channels], kind="stable")
        self._channels = [channels[row] for row in self._order]
        self._rows = {channel: row for row, channel in enumerate(self._channels)}
        self._total = info.total_samples or 1
        self._step = _BINS * -(-self._total // (_BINS * _COLUMNS))
        columns = -(-self._total // self._step)
        self._edges = np.minimum(np.arange(columns + 1) * self._step, self._total)
        self._power = np.zeros((columns, _BINS))
        self._spectra = np.zeros(columns)
        spans = pairwise(self._edges.tolist())
        self._occupancy = [Occupancy(len(channels), first, stop) for first, stop in spans]
        self._in_event = np.zeros((columns, len(channels)), bool)
        self._floor_db: float | None = None

    def samples(self, block: IQBlock) -> None:
        if block.samples.shape[1] < _BINS:
            return
        samples = block.samples[:_MOST_ANTENNAS, : block.samples.shape[1] // _BINS * _BINS]
        with np.errstate(over="ignore"):
            power = periodograms(samples, _BINS, _BINS).mean(axis=0)
        usable = is_possible(samples).all(axis=0).reshape(-1, _BINS).all(axis=1)
        columns = (block.first_sample + _BINS * np.flatnonzero(usable)) // self._step
        columns, firsts, counts = np.unique(columns, return_index=True, return_counts=True)
        self._power[columns] += np.add.reduceat(power[usable], firsts)
        self._spectra[columns] += counts

    def write(self, findings: Findings) -> None:
        if self._floor_db is None and findings.floor is not None:
            self._floor_db = 10 * np.log10(np.median(findings.floor) * NOISE_BANDWIDTH / _BINS)
        for batch in findings.decisions:
            if len(batch.state):
                self._add_decisions(batch)
        for event in findings.events:
            if self._with_events and event.channel and event.end_sample is not None:
                span = slice(event.start_sample // self._step, -(-event.end_sample // self._step))
                self._in_event[span, self._rows[event.channel]] = True
        self._omitted += findings.omitted_signals
        for signal in findings.signals:
            self._add_signal(signal)

    def _add_signal(self, signal: Transmission) -> None:
        if signal.end_sample is None:
            return
        if len(self._signals) == _MOST_SIGNALS:
            self._omitted += 1
            return
        band = signal.center_hz, signal.bandwidth_hz
        self._signals.append((signal.start_sample, signal.end_sample, *band, signal.steady_line))

    def _add_decisions(self, batch: DecisionBatch) -> None:
        """Share each frame's new samples out among the columns that they fall in."""
        start = batch.end_sample[0] - batch.new_samples[0]
        first, last = start // self._step, -(-batch.end_sample[-1] // self._step)
        for column in self._occupancy[first:last]:
            column.add(batch)

    def draw(self, title: str, new_figure: Callable[..., Figure] = Figure) -> Figure:
        with rc_context({"text.parse_math": False, "font.size": 10}):
            strip = min(0.25 + 0.2 * len(self._channels), 4.0)
            figure = new_figure(figsize=(12, 5.5 + strip), layout="constrained")
            above, below = figure.subplots(2, sharex=True, height_ratios=[4.5, strip])
            self._draw_spectrogram(above)
            self._draw_decisions(below)
            above.set_title(title, loc="left")
            if self._omitted:
                above.set_title(f"{self._omitted:,} more signals are not drawn", loc="right")
            keys: list[Artist] = []
            if self._with_signals:
                keys.append(Patch(fc="none", ec=_SIGNAL_COLOUR, label="signal"))
                keys.append(Patch(fc="none", ec=_LINE_COLOUR, ls="--", label="steady line"))
            if self._with_events:
                keys.append(Patch(fc="none", ec=_COLOURS[State.OCCUPIED], label="event"))
            keys += [Patch(fc=c, ec="0.4", label=s.name.lower()) for s, c in _COLOURS.items()]
            figure.legend(handles=keys, loc="outside lower center", ncols=len(keys), frameon=False)
        return figure

    def _draw_spectrogram(self, axes: Axes) -> None:
        center, rate = self._info.center_hz, self._info.sample_rate_hz
        unit, scale = ("MHz", 1e6) if abs(center) + rate > 2e6 else ("kHz", 1e3)
        with np.errstate(all="ignore"):
            power = self._power.T / self._spectra * (NOISE_BANDWIDTH / _BINS)
            levels = np.ma.masked_invalid(10 * np.log10(power))
        known = levels.compressed() if levels.count() else np.zeros(1)
        floor, peak = self._floor_db or known.min(), np.percentile(known, 99.9)
        # The bin at the band's lower edge is also the one at its upper edge.
        bins = np.arange(_BINS + 1) % _BINS
        low, high = (center + np.array([-0.5, 0.5]) * rate * (1 + 1 / _BINS)) / scale
        image = axes.imshow(
            levels[bins],
            extent=(0, len(self._power) * self._step / rate, low, high),
            origin="lower",
            aspect="auto",
            cmap="bone",
            vmin=floor - 2,
            vmax=max(peak, floor + 10),
        )
        axes.figure.colorbar(image, label="dBFS in a bin", pad=0.01, aspect=30)
        boxes = []
        for channel, flags in zip(self._channels, self._in_event.T, strict=True):
            bottom, top = (channel.center_hz + np.array([-0.5, 0.5]) * channel.bandwidth_hz) / scale
            changes = np.flatnonzero(np.diff(flags, prepend=False, append=False))
            for left, right in self._edges[changes].reshape(-1, 2) / rate:
                boxes.append([(left, bottom), (left, top), (right, top), (right, bottom)])
            if 1 < len(self._channels) <= _MOST_NAMES:
                axes.hlines([bottom, top], 0, self._total / rate, "white", ":", lw=0.5, alpha=0.6)
        # Between many boxes, or narrow ones, thick lines would hide the signal.
        width = min(1.2 if len(boxes) < 200 else 0.5, 60 / len(self._channels))
        colour = _COLOURS[State.OCCUPIED]
        axes.add_collection(PolyCollection(boxes, fc="none", ec=colour, lw=width, zorder=3))
        if self._with_signals:
            self._draw_signals(axes, scale)
        axes.set_facecolor(_COLOURS[State.UNKNOWN])
        axes.set(ylim=(low, high), ylabel=f"{'Frequency' if center else 'From centre'} ({unit})")
        axes.ticklabel_format(useOffset=False)

    def _draw_signals(self, axes: Axes, scale: float) -> None:
        """A box stands a little clear of its signal, which it would hide if that is small."""
        rate = self._info.sample_rate_hz
        start, end, center, width, steady = np.reshape(self._signals, (-1, 5)).T
        clear, half = 2 * self._total / _COLUMNS, width / 2 + 1.5 * rate / _BINS
        left, right = (start - clear) / rate, (end + clear) / rate
        bottom, top = (center - half) / scale, (center + half) / scale
        corners = np.array([[left, bottom], [left, top], [right, top], [right, bottom]])
        boxes, thickness = corners.transpose(2, 0, 1), 1.0 if len(start) < 200 else 0.4
        for kind, colour, style in ((0, _SIGNAL_COLOUR, "-"), (1, _LINE_COLOUR, "--")):
            outline = PolyCollection(list(boxes[steady == kind]), fc="none", zorder=4)
            outline.set(edgecolor=colour, linewidth=thickness, linestyle=style)
            axes.add_collection(outline, autolim=False)

    def _draw_decisions(self, axes: Axes) -> None:
        """Each column blends the colours of the states by their shares of its time."""
        widths = np.diff(self._edges)[:, np.newaxis]
        sums = np.stack([column.sums()[:, self._order] for column in self._occupancy], axis=1)
        observed, occupied = sums / widths
        shares = np.stack([occupied, observed - occupied, 1 - observed], axis=-1)
        pixels = shares.swapaxes(0, 1) @ [to_rgb(colour) for colour in _COLOURS.values()]
        rate, count = self._info.sample_rate_hz, len(self._channels)
        extent = (0, len(widths) * self._step / rate, -0.5, count - 0.5)
        axes.imshow(
            pixels.clip(0, 1), extent=extent, origin="lower", aspect="auto", interpolation="nearest"
        )
        named = range(0, count, -(-count // _MOST_NAMES))
        axes.set_yticks(named, [self._channels[row].name for row in named], parse_math=False)
        axes.set(xlim=(0, self._total / rate), xlabel="Time (s)")
