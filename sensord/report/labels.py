"""Channels, shares and times as a report's sentences and tables write them."""

import math
from collections import Counter
from collections.abc import Sequence
from datetime import tzinfo

from sensord.frames import Channel
from sensord.history.reader.spans import Span
from sensord.report.times import local
from sensord.units import format_hz

NOTHING = "-"
_NAMED = 5


def percent(share: float) -> str:
    """Never rounded to 0% or 100% unless it is that, to a part in a million."""
    if math.isnan(share):
        return NOTHING
    if 0 < share < 5e-5:
        return "<0.01%"
    return ">99.99%" if 1 - 5e-5 < share < 1 - 1e-6 else f"{100 * share:.2f}%"


def percent_range(low: float, high: float) -> str:
    """Rounded outwards."""
    if math.isnan(low):
        return NOTHING
    low, high = math.floor(1e4 * low + 1e-6) / 100, math.ceil(1e4 * high - 1e-6) / 100
    return f"{low:.2f} to {high:.2f}%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def unique_names(channels: Sequence[Channel]) -> list[str]:
    """A name that several channels have gets the centre, and if need be the width."""
    names = Counter(channel.name for channel in channels)
    places = Counter((channel.name, channel.center_hz) for channel in channels)

    def unique(channel: Channel) -> str:
        width = f", {format_hz(channel.bandwidth_hz)} wide"
        width *= places[channel.name, channel.center_hz] > 1
        place = f" ({format_hz(channel.center_hz)}{width})"
        return channel.name + place * (names[channel.name] > 1)

    return [*map(unique, channels)]


def listed(names: Sequence[str]) -> str:
    """``a, b and c``, or the first few and how many more."""
    if len(names) > _NAMED + 1:
        names = [*names[:_NAMED], f"{len(names) - _NAMED:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def period(span: Span, zone: tzinfo | None) -> str:
    """``Mon 2026-03-02 14:00 to 15:00``, with seconds and a second date only where needed."""
    start, end = (local(time_s, zone) for time_s in span)
    clock = "%T" if start.second or end.second else "%H:%M"
    day = "%a %F " * (start.date() != end.date())
    return f"{start:%a %F {clock}} to {end:{day}{clock}}"
