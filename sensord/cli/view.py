"""A sensor's status as text for a terminal. Names are data, so nothing here is parsed as markup."""

import time
from collections import deque
from collections.abc import Iterable

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from sensord.channels.occupancy import occupied_share
from sensord.messages import ChannelStatus, Event, ScanStatus, Signal, SignalStatus, Status
from sensord.units import format_hz, format_interval, format_width

_STATES = {
    "occupied": ("● occupied", "bold yellow"),
    "idle": ("○ idle", "green"),
    "unknown": ("? unknown", "dim"),
}
_BARS = "·▁▂▃▄▅▆▇█"
_TRAIL = 16


def printable(text: str, style: str = "") -> Text:
    """Control characters from another host must not reach the terminal."""
    return Text("".join(c if c.isprintable() else " " for c in text), style)


class SensorView:
    """Keeps a trail of each channel's occupancy, one mark a second."""

    def __init__(self) -> None:
        self._trails: dict[str, deque[str]] = {}
        self._marked: Status | None = None

    def update(self, status: Status) -> None:
        if self._marked and abs(status.time_ns - self._marked.time_ns) < 0.85e9:
            return
        self._marked, trails = status, self._trails
        self._trails = {c.name: trails.get(c.name, deque(maxlen=_TRAIL)) for c in status.channels}
        for channel in status.channels:
            share = channel.occupancy
            mark = " " if share is None else _BARS[int(min(share, 1) * 7 + 0.99) + (share > 0.99)]
            self._trails[channel.name].append(mark)

    def render(
        self, status: Status, ended: Iterable[Event | Signal], rows: int, stale: str = ""
    ) -> RenderableType:
        """Fit about ``rows`` lines. With ``stale``, no state is shown as if it were current."""
        verdict, style = ("OK", "green") if status.healthy else ("DEAF", "red")
        if stale:
            verdict, style = "SILENT", "red"
        title = Text.assemble(
            printable(status.sensor, "bold"), "  ", (verdict, f"bold {style}"), "  ",
            printable(stale or status.summary),
        )  # fmt: skip
        lines: list[RenderableType] = [title]
        if not stale:
            lines.append(printable(_figures(status), "dim"))
            if status.scan:
                lines.append(printable(_scan(status.scan), "dim"))
            if status.signals:
                lines.append(_signals(status.signals))
            lines += [printable(f"! {text}", "yellow") for text in status.problems.values()]

        room = max(1, rows - len(lines) - 3)
        shown = status.channels
        if len(shown) > room:
            busiest = sorted(shown, key=lambda c: (c.occupancy or 0, c.occupied_s), reverse=True)
            shown = sorted(busiest[:room], key=lambda c: c.center_hz)
        if shown:
            lines.append(self._table(shown, bool(stale), bool(status.scan)))
        if hidden := len(status.channels) - len(shown):
            lines.append(Text(f"and {hidden} quieter channels", "dim"))
        if spare := min(5, room - len(shown)):
            latest = sorted(ended, key=lambda end: end.time_ns)[-spare:]
            lines += [printable(describe_end(end), "dim") for end in latest]
        return Group(*lines)

    def _table(self, channels: list[ChannelStatus], stale: bool, scan: bool) -> Table:
        table = Table(box=None, pad_edge=False, padding=(0, 1, 0, 0), header_style="underline")
        table.add_column("channel", no_wrap=True, max_width=20)
        table.add_column("centre", justify="right", no_wrap=True)
        table.add_column("state", min_width=10, no_wrap=True)
        table.add_column("95% interval" if scan else f"last {_TRAIL} s", no_wrap=True)
        for heading in ("latest" if scan else "1 s", "overall", "SNR dB", "events"):
            table.add_column(heading, justify="right", no_wrap=True, min_width=6)
        for channel in channels:
            overall = occupied_share(channel.occupied_s, channel.observed_s)
            trail = "".join(self._trails.get(channel.name, ())).rjust(_TRAIL)
            state = Text(*_STATES["unknown" if stale else channel.state])
            if channel.age_s is not None and channel.state == "unknown" and not stale:
                state = Text(f"? {channel.age_s:.0f} s ago", "dim")
            table.add_row(
                printable(channel.name),
                format_hz(channel.center_hz),
                state,
                Text(format_interval(*channel.interval or ()) if scan else trail, "cyan"),
                _number(None if stale else channel.occupancy, ".1%"),
                _number(overall, ".1%"),
                _number(None if stale else channel.snr_db, "+.1f"),
                str(channel.events),
            )
        return table


def one_line(status: Status, stale: str = "", limit: int = 8) -> str:
    """For output that is not a terminal: each channel's state, and its last second's occupancy."""
    if stale or not status.healthy:
        detail = f"SILENT {stale}" if stale else f"unknown, {status.summary}"
    else:
        channels = status.channels
        if len(channels) > limit:
            channels = sorted(channels, key=lambda c: c.occupancy or 0, reverse=True)[:limit]
        parts = [f"{c.name} {c.state:8} {_number(c.occupancy, '.0%'):>4}" for c in channels]
        if hidden := len(status.channels) - len(channels):
            parts.append(f"{hidden} quieter")
        if status.scan:
            parts.append(_scan(status.scan))
        if status.signals:
            parts.append(_signal_counts(status.signals))
        detail = " | ".join([*parts, *(kind.replace("_", " ") for kind in status.problems)])
    return printable(f"{time.strftime('%H:%M:%S')} {status.sensor}: {detail}").plain


def describe_end(end: Event | Signal) -> str:
    clock = time.strftime("%H:%M:%S", time.localtime(end.time_ns / 1e9))
    if isinstance(end, Event):
        place = end.channel
    else:
        width = "a steady line" if end.steady_line else f"{format_width(end.bandwidth_hz)} wide"
        place = f"{format_hz(round(end.center_hz, -2))}, {width}"
    text = f"{clock} {place}: {(end.duration_s or 0) * 1e3:,.1f} ms"
    text += f" at {_number(end.snr_db, '+.1f')} dB"
    if end.level_dbm is not None:
        text += f", {_number(end.level_dbm, '.0f')} dBm"
    elif end.level_dbfs is not None:
        text += f", {_number(end.level_dbfs, '.0f')} dBFS"
    return text + ", cut short" * bool(end.cut_short)


def _scan(scan: ScanStatus) -> str:
    return f"pass {scan.passes + 1:,}, tuned to {format_hz(round(scan.tuned_hz, -3))}"


def _signal_counts(signals: SignalStatus) -> str:
    omitted = f", {signals.omitted:,} left out" * bool(signals.omitted)
    on_air = "unknown" if signals.open is None else signals.open
    return f"signals {signals.count:,}{omitted}, on the air {on_air}"


def _signals(signals: SignalStatus) -> Text:
    places = ", ".join(format_hz(round(signal.center_hz, -2)) for signal in signals.on_air)
    line = printable(_signal_counts(signals) + f": {places}" * bool(places))
    line.no_wrap, line.overflow = True, "ellipsis"
    return line


def _figures(status: Status) -> str:
    levels = " ".join(
        "dead" if a.dead else _number(a.power_dbfs, ".0f") for a in status.antennas[:8]
    )
    latency_ms = None if status.latency_s is None else status.latency_s * 1e3
    return (
        f"{status.detector}, load {status.load:.0%}, latency {_number(latency_ms, '.1f')} ms, "
        f"dropped {status.samples.dropped:,}, dBFS {levels or '-'}"
    )


def _number(value: float | None, spec: str) -> str:
    return "-" if value is None or value != value else format(value, spec)
