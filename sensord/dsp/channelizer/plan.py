"""IQ to channels: sorts a plan into filter banks, each of the cheapest kind that serves it."""

from collections import defaultdict
from collections.abc import Sequence

from sensord.dsp.channelizer.bank import Bank
from sensord.dsp.channelizer.filters import REACH
from sensord.dsp.channelizer.notched import NotchedBank
from sensord.dsp.channelizer.polyphase import PolyphaseBank
from sensord.errors import InputError
from sensord.frames import Channel, StreamInfo
from sensord.units import format_hz

MAX_DECIMATION = 1 << 14

_LEAST_LEFT = 0.1
"""A channel with a smaller share of its width left outside the ignored ranges is switched off."""


def make_banks(
    info: StreamInfo, channels: Sequence[Channel], ignore: Sequence[tuple[float, float]] = ()
) -> list[Bank]:
    """Return one bank for each combination of width, window and hop among ``channels``.

    ``ignore`` holds absolute ``(low_hz, high_hz)`` ranges, which are notched out.
    """
    ranges = _merge(ignore)
    notches = {channel: _notches(info, channel, ranges) for channel in channels}
    if all(notch is None for notch in notches.values()):
        listed = ", ".join(f"{format_hz(low)} to {format_hz(high)}" for low, high in ranges)
        raise InputError(f"the ignored ranges ({listed}) cover every channel: narrow them")
    groups = defaultdict(list)
    for channel in channels:
        groups[channel.bandwidth_hz, channel.window, channel.hop].append(channel)
    banks: list[Bank] = []
    for group in map(tuple, groups.values()):
        own = [notches[channel] for channel in group]
        unnotched = all(notch == [] for notch in own)
        if unnotched and len(group) == 1 and group[0].bandwidth_hz >= info.sample_rate_hz:
            banks.append(Bank(info, group))
        elif unnotched and PolyphaseBank.suits(info, group):
            banks.append(PolyphaseBank(info, group))
        elif NotchedBank.suits(info, group, own):
            banks.append(NotchedBank(info, group, own))
        else:
            # SciPy's FFT takes a noticeable time to import, and most plans do without it.
            from sensord.dsp.channelizer.fastconv import FastConvolutionBank

            banks.append(FastConvolutionBank(info, group, own))
    return banks


def plan_for_every_bank(
    info: StreamInfo, window: int
) -> tuple[list[Channel], tuple[tuple[float, float], ...]]:
    """Channels and ranges to ignore that call the kernels of each kind, for a warmer."""
    center_hz, widths_hz = info.center_hz, (info.sample_rate_hz / n for n in (64, 4.5))
    channels = [Channel(str(n), center_hz, hz, window, window) for n, hz in enumerate(widths_hz)]
    return channels, ((center_hz, center_hz + channels[0].bandwidth_hz / 10),)


def _merge(ranges: Sequence[tuple[float, float]]) -> list[tuple[float, float]]:
    merged: list[tuple[float, float]] = []
    for low, high in sorted((low, high) for low, high in ranges):
        if merged and low <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(high, merged[-1][1]))
        else:
            merged.append((low, high))
    return merged


def _notches(
    info: StreamInfo, channel: Channel, ranges: Sequence[tuple[float, float]]
) -> list[tuple[float, float]] | None:
    """The ranges that the channel hears, from its centre, or None if they leave too little."""
    rate, width = info.sample_rate_hz, channel.bandwidth_hz
    middle = info.center_hz - channel.center_hz
    reach = width * (REACH if width < rate else 0.5)
    heard = []
    for low, high in ranges:
        low = max(low - channel.center_hz, middle - rate / 2)
        high = min(high - channel.center_hz, middle + rate / 2)
        # A sampled band is a circle: a channel at one edge also hears the other.
        for turn in (-rate, 0, rate):
            if (part := (max(low + turn, -reach), min(high + turn, reach)))[0] <= part[1]:
                heard.append(part)
    lost = sum(max(0, min(high, width / 2) - max(low, -width / 2)) for low, high in heard)
    return heard if lost < (1 - _LEAST_LEFT) * width else None
