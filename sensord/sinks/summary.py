"""The summary that ``sensord detect`` prints for people."""

import io
import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table

from sensord.channels import rises
from sensord.channels.occupancy import OBSERVED
from sensord.emitters.grouping import Emitters
from sensord.emitters.table import emitter_notes, emitter_table
from sensord.frames import Findings, FloorRise, Transmission
from sensord.interfaces import Sink
from sensord.sensor import Sensor
from sensord.sinks.bearings import format_bearing
from sensord.units import format_hz, format_level, format_seconds, format_width

_LISTED_EVENTS = _LISTED_SIGNALS = _LISTED_LINES = 10


@dataclass
class _EventTotals:
    count: int = 0
    samples: int = 0
    longest: int = 0
    snr_samples: float = 0.0
    """The sum of each event's power ratio times its length."""

    def snr(self) -> str:
        mean = self.snr_samples / max(self.samples, 1)
        return _decibels(10 * math.log10(mean) if mean else None)


class Summary(Sink):
    """Totals by channel and by emitter, the first events and signals, and the steady lines."""

    def __init__(self, sensor: Sensor) -> None:
        self._sensor = sensor
        self._rows = {channel: row for row, channel in enumerate(sensor.channels)}
        self._windows = {format_seconds(channel.window_s) for channel in sensor.channels}
        self._occupancy = rises.RevisableOccupancy(len(self._rows), sensor.info.sample_rate_hz)
        self._unsettled: deque[Transmission] = deque()
        """The last events to end, which a rise may yet take back."""
        self._highest_rise: FloorRise | None = None
        self._totals = [_EventTotals() for _ in self._rows]
        self._first: list[tuple[str, Transmission]] = []
        self._full_scale_dbm = sensor.settings.site.full_scale_dbm
        self._signals, self._first_signals = 0, list[Transmission]()
        self._strength = ["SNR", "Level", *["Bearing"] * (sensor.locator is not None)]
        self.emitters = Emitters()

    @property
    def _length(self) -> int:
        return self._sensor.info.total_samples or self._sensor.end_sample

    def write(self, findings: Findings) -> None:
        for batch in findings.decisions:
            self._occupancy.add(batch)
        # An array's matrices would take most of the memory.
        ends = (event for event in findings.events if event.kind == "end")
        self._unsettled += (replace(end, covariance=None, snapshots=None) for end in ends)
        for rise in findings.floor_rises:
            self._occupancy.take_back(rise)
            self._unsettled = deque(rises.events_after(self._unsettled, rise))
            self._highest_rise = max(self._highest_rise or rise, rise, key=lambda r: r.rise_db)
        self._settle(keep=rises.RECALLED_TRANSMISSIONS)
        if self._sensor.settings.signals:
            findings = rises.without_false_signals(findings)
            self.emitters.add(findings)
            ended = [signal for signal in findings.signals if signal.kind == "end"]
            self._signals += len(ended)
            self._first_signals += ended
            self._first_signals.sort(key=lambda signal: (signal.start_sample, signal.center_hz))
            del self._first_signals[_LISTED_SIGNALS:]

    def _settle(self, keep: int) -> None:
        while len(self._unsettled) > keep:
            event = self._unsettled.popleft()
            assert event.channel and event.end_sample is not None
            totals = self._totals[self._rows[event.channel]]
            length = event.end_sample - event.start_sample
            totals.count += 1
            totals.samples += length
            totals.longest = max(totals.longest, length)
            totals.snr_samples += 0 if event.snr_db is None else length * 10 ** (event.snr_db / 10)
            self._first.append((event.channel.name, event))
            self._first.sort(key=lambda named: named[1].start_sample)
            del self._first[_LISTED_EVENTS:]

    def text(self, name: str, provenance: str, cautions: Sequence[str]) -> str:
        self._settle(keep=0)
        info, detector, page = self._sensor.info, self._sensor.detector, io.StringIO()
        console = Console(file=page, width=400, color_system=None, markup=False, emoji=False)
        window = "" if len(self._windows) > 1 else f", windows of {min(self._windows)}"
        heading = (
            f"{name}: {self._duration(self._length)} of {self._describe_band()}, "
            f"{info.antennas} antenna{'s' * (info.antennas > 1)}{', simulated' * info.simulated}",
            _capitalised(provenance),
            f"Detector {detector.name}, false-alarm rate {detector.false_alarm:g}{window}",
        )
        for part in *filter(None, heading), *self._parts():
            console.print(part)
        for sentence in *self._rise_sentences(), *cautions:
            console.print(f"\n{_capitalised(sentence)}.")
        return "".join(f"{line.rstrip()}\n" for line in page.getvalue().splitlines())

    def _rise_sentences(self) -> list[str]:
        if not (top := self._highest_rise):
            return []
        when = self._time(top.start_sample)
        return [
            f"the noise floor rose by up to {top.rise_db:.0f} dB, at {when}. "
            "Time in which a rise was taken for traffic counts as not observed"
        ]

    def _describe_band(self) -> str:
        info = self._sensor.info
        tuning = f" around {format_hz(info.center_hz)}" if info.center_hz else ""
        return format_hz(info.sample_rate_hz) + tuning

    def _parts(self) -> list[RenderableType]:
        parts = self._channel_part(), self._signal_part()
        first, second = parts[::-1] if self._sensor.settings.signals_lead else parts
        lines: list[RenderableType] = ["", self._line_table()] if self._sensor.lines else []
        return [*first, *second, *lines]

    def _channel_part(self) -> list[RenderableType]:
        part: list[RenderableType] = ["", self._channel_table()]
        if self._first:
            part += ["", self._event_table()]
        if more := sum(totals.count for totals in self._totals) - len(self._first):
            part.append(f"and {more:,} more: --output events lists them all")
        return part

    def _signal_part(self) -> list[RenderableType]:
        if not self._sensor.settings.signals:
            return []
        found = self.emitters.result()
        if not self._signals:
            judged = self._occupancy.sums().any()
            verdict = (
                "No signals were found." if judged else "Whether there are signals is unknown."
            )
            return ["", verdict, *emitter_notes(found)]
        part: list[RenderableType] = ["", self._signal_table()]
        if more := self._signals - len(self._first_signals):
            part.append(f"and {more:,} more: --output signals lists them all")
        return [*part, "", emitter_table(found, self._full_scale_dbm), *emitter_notes(found)]

    def _signal_table(self) -> Table:
        table = new_table("Centre", "Width", "Duration", *self._strength, first="Signal at")
        table.add_column("Note")
        for signal in self._first_signals:
            notes = ["steady line"] * signal.steady_line + ["cut short"] * signal.cut_short
            table.add_row(
                self._time(signal.start_sample),
                format_hz(round(signal.center_hz, -1 if signal.bandwidth_hz < 1e4 else -2)),
                format_width(signal.bandwidth_hz),
                format_seconds(signal.duration_s or 0),
                *self._strength_of(signal),
                ", ".join(notes),
            )
        return table

    def _channel_table(self) -> Table:
        table = new_table("Centre", "Width", "Occupancy", "Observed", "Events", "Longest", "SNR")
        if mixed := len(self._windows) > 1:
            table.add_column("Window", justify="right")
        total = self._length or 1
        figures = self._occupancy.sums()[OBSERVED], self._occupancy.shares(), self._totals
        for channel, observed, share, totals in zip(self._sensor.channels, *figures, strict=True):
            table.add_row(
                channel.name,
                format_hz(round(channel.center_hz, -1)),
                format_hz(round(channel.bandwidth_hz)),
                f"{share:.2%}" if observed else "unknown",
                f"{observed / total:.0%}",
                f"{totals.count:,}",
                self._duration(totals.longest) if totals.count else "-",
                totals.snr(),
                *[format_seconds(channel.window_s)] * mixed,
            )
        return table

    def _line_table(self) -> Table:
        table = new_table("Level", "Over the band's noise", first="Steady line")
        strongest = sorted(self._sensor.lines, key=lambda line: -line.snr_db)[:_LISTED_LINES]
        for line in sorted(strongest, key=lambda line: line.center_hz):
            level = format_level(line.level_dbfs, self._full_scale_dbm)
            table.add_row(format_hz(round(line.center_hz, -1)), level, _decibels(line.snr_db))
        return table

    def _event_table(self) -> Table:
        table = new_table("Event at", "Duration", *self._strength, "Cut short")
        for name, event in self._first:
            table.add_row(
                name,
                self._time(event.start_sample),
                self._duration((event.end_sample or 0) - event.start_sample),
                *self._strength_of(event),
                "yes" if event.cut_short else "no",
            )
        return table

    def _strength_of(self, heard: Transmission) -> list[str]:
        cells = [_decibels(heard.snr_db), format_level(heard.level_dbfs, self._full_scale_dbm)]
        return [*cells, format_bearing(heard.bearing)] if heard.bearing else cells

    def _time(self, sample: int) -> str:
        return f"{sample / self._sensor.info.sample_rate_hz:.4f} s"

    def _duration(self, samples: int) -> str:
        return format_seconds(samples / self._sensor.info.sample_rate_hz)


def _capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def new_table(*numbers: str, first: str = "Channel") -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, 1), pad_edge=False)
    table.add_column(first)
    for heading in numbers:
        table.add_column(heading, justify="right")
    return table


def _decibels(value: float | None) -> str:
    return "-" if value is None else f"{value:z.1f} dB"
