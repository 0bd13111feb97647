"""Emitters as a table for people, and as ``[[channels]]`` to watch."""

import math
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
from rich import box
from rich.table import Column, Table

from sensord.emitters.grouping import EmitterList, HeardEmitter, blurred_width_hz
from sensord.frames import MAX_CHANNELS, MAX_SCAN_CHANNELS, MIN_WINDOW, Channel, Tuning
from sensord.units import format_hz, format_seconds, format_width

LISTED = 30
MAX_WIDTHS = 6
"""Each width in a plan is a filter bank, which reads the whole input."""

_SCATTERED_DEG = 15.0
_WIDENING = 1.3
"""The 5% to 95% band is 0.9 of a flat spectrum, and a channel is flat over 0.9 of its width."""
_WINDOWS_A_SIGNAL = 4


def emitter_header(emitters: Sequence[HeardEmitter]) -> list[str]:
    measures = "Emitter at", "Width", "Signals", "Duty cycle", "Length", "Level"
    return [*measures, *["Bearing"] * _have_bearings(emitters), "First heard", "Last heard", "Note"]


def emitter_cells(
    emitters: Sequence[HeardEmitter],
    unit: str = "dBFS",
    offset_db: float = 0.0,
    when: Callable[[float], str] = "{:.3f} s".format,
    length: Callable[[float], str] = format_seconds,
) -> list[list[str]]:
    """The text under `emitter_header`, in order of frequency."""
    bearings = _have_bearings(emitters)
    return [
        [
            format_hz(_center_hz(emitter)),
            format_width(emitter.bandwidth_hz),
            f"{emitter.count:,}",
            "unknown" if emitter.duty_cycle is None else _percent(emitter.duty_cycle),
            length(emitter.length_s),
            "-" if emitter.level_db is None else f"{emitter.level_db + offset_db:z.1f} {unit}",
            *[_bearing(emitter)] * bearings,
            when(emitter.first_s),
            when(emitter.last_s),
            "steady line" * emitter.steady_line,
        ]
        for emitter in sorted(emitters, key=lambda emitter: emitter.center_hz)
    ]


def emitter_table(
    found: EmitterList, full_scale_dbm: float | None = None, listed: int = LISTED
) -> Table:
    """The ``listed`` most active emitters of a stream. Print `emitter_notes` under it."""
    first, *numbers, last = emitter_header(found.emitters[:listed])
    columns = [Column(first), *(Column(name, justify="right") for name in numbers), Column(last)]
    table = Table(
        *columns, box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, 1), pad_edge=False
    )
    unit = "dBFS" if full_scale_dbm is None else "dBm"
    for row in emitter_cells(found.emitters[:listed], unit, full_scale_dbm or 0.0):
        table.add_row(*row)
    return table


def emitter_notes(found: EmitterList, listed: int = LISTED) -> list[str]:
    """What a table of the ``listed`` most active leaves out."""
    notes = []
    if rest := found.emitters[listed:]:
        signals = sum(emitter.count for emitter in rest)
        notes.append(
            f"Less active emitters, not listed: {len(rest):,}. Their signals: {signals:,}."
        )
    if found.omitted_signals:
        notes.append(
            f"Signals left out, as there were too many: {found.omitted_signals:,}. "
            "Counts and duty cycles may be too low."
        )
    return notes


def channels_toml(found: EmitterList, tuning: Tuning, *, scanned: bool = False) -> str:
    """A channel for each emitter in the tuned band, or for the most active that a plan can hold.

    If they were ``scanned`` they lie anywhere, and the plan needs ``[scan]``.
    """
    center, rate = tuning.center_hz, tuning.sample_rate_hz
    band_hz, most = (math.inf, MAX_SCAN_CHANNELS) if scanned else (rate, MAX_CHANNELS)
    inside = [e for e in found.emitters if abs(e.center_hz - center) <= band_hz / 2]
    emitters = sorted(inside[:most], key=lambda emitter: emitter.center_hz)
    lines = [f"# The emitters heard in {format_hz(rate)} around {format_hz(center)}."]
    if scanned:
        lines = ["# The emitters heard in a scan. To watch them, the configuration needs [scan]."]
    if not emitters:
        lines.append("# There were none.")
    if outside := len(found.emitters) - len(inside):
        lines.append(f"# Left out, as they are outside that band: {outside:,}.")
    if surplus := len(inside) - len(emitters):
        lines.append(f"# Left out, as a plan holds {most} channels: {surplus:,}.")
    for emitter, channel in zip(emitters, _channels(emitters, tuning, band_hz), strict=True):
        ((_, width, count, _, length, *_, note),) = emitter_cells([emitter])
        heard = f"{count} signal{'s' * (emitter.count > 1)} of {length}"
        lines += [
            f"\n[[channels]]  # {note or heard}, {width} wide",
            f'name = "{channel.name}"',
            f'center_hz = "{format_hz(channel.center_hz)}"',
            f'bandwidth_hz = "{format_hz(channel.bandwidth_hz)}"',
            *[f"window = {channel.window}"] * (channel.window != Channel.window),
        ]
    return "\n".join(lines) + "\n"


def _channels(emitters: Sequence[HeardEmitter], tuning: Tuning, band_hz: float) -> list[Channel]:
    """Channels of one width share a window too, which suits the shortest of their signals."""
    rate = tuning.sample_rate_hz
    measured, centers = np.reshape([(e.bandwidth_hz, e.center_hz) for e in emitters], (-1, 2)).T
    needed = _WIDENING * blurred_width_hz(measured, centers, np.array(rate))
    widths = [math.floor(min(width, band_hz)) for width in _shared_widths(needed.tolist())]
    windows = dict.fromkeys(widths, Channel.window)
    for emitter, width in zip(emitters, widths, strict=True):
        fitting = max(emitter.length_s * width / _WINDOWS_A_SIGNAL, MIN_WINDOW)
        windows[width] = min(windows[width], 2 ** int(math.log2(fitting)))
    channels, uses = [], Counter[str]()
    for emitter, width in zip(emitters, widths, strict=True):
        name = format_hz(_center_hz(emitter)).replace(" ", "")
        uses[name] += 1
        name += f"-{uses[name]}" * (uses[name] > 1)
        room = float(np.floor((band_hz - width) / 2))
        center = min(max(_center_hz(emitter), tuning.center_hz - room), tuning.center_hz + room)
        channels.append(Channel(name, center, width, windows[width], windows[width]))
    return channels


def _shared_widths(needed: list[float]) -> list[float]:
    """Round widths up to at most `MAX_WIDTHS` values of two figures, by as little as serves."""
    ratio = 1.1
    while True:
        steps: list[float] = []
        for width in sorted(needed, reverse=True):
            if not steps or width * ratio < steps[-1]:
                steps.append(width)
        if len(steps) <= MAX_WIDTHS:
            break
        ratio *= 1.05
    shared = [min(step for step in steps if step >= width) for width in needed]
    units = [10 ** max(int(math.log10(width)) - 1, 0) for width in shared]
    return [math.ceil(width / unit) * unit for width, unit in zip(shared, units, strict=True)]


def _center_hz(emitter: HeardEmitter) -> float:
    """To a power of ten, of at most a thirtieth of its width."""
    return round(emitter.center_hz, -int(math.log10(max(emitter.bandwidth_hz / 30, 1))))


def _have_bearings(emitters: Sequence[HeardEmitter]) -> bool:
    return any(emitter.bearing_deg is not None for emitter in emitters)


def _bearing(emitter: HeardEmitter) -> str:
    """The mean of several transmitters on one frequency would point at none of them."""
    if emitter.bearing_deg is None:
        return "-"
    scattered = (emitter.bearing_spread_deg or 0) > _SCATTERED_DEG
    return "various" if scattered else f"{round(emitter.bearing_deg, 1) % 360:.1f}°"


def _percent(share: float) -> str:
    return "<0.01%" if 0 < share < 5e-5 else f"{share:.2%}"
