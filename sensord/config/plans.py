"""Channel plans: what a user asks for, turned into the channels of one tuned band."""

import math
from collections import Counter
from collections.abc import Callable, Sequence

import msgspec

from sensord.dsp.channelizer import MAX_DECIMATION
from sensord.errors import InputError
from sensord.frames import (
    MAX_CHANNELS,
    MAX_OVERLAP,
    MAX_SCAN_CHANNELS,
    MAX_WINDOW,
    MIN_WINDOW,
    Channel,
    StreamInfo,
)
from sensord.units import format_hz

MAX_NAME_LENGTH = 64

_Slice = tuple[str, float, float]
"""Name, centre and bandwidth."""

Objection = Callable[[float, float], str]
"""Why the radio would refuse this centre and sample rate, or nothing."""


def _airband_name(index: int) -> str:
    """A pilot dials 118.005, 118.010 and 118.015 for the three channels from 118 MHz up."""
    block, third = divmod(index, 3)
    return f"air{118 + 0.025 * block + 0.005 * (third + 1):.3f}"


PRESETS: dict[str, list[_Slice]] = {
    "pmr446": [(f"pmr{n + 1}", 446_006_250.0 + 12_500 * n, 12_500.0) for n in range(16)],
    "eu868": [(f"lora{867.1 + n / 5:.1f}", 867.1e6 + 200e3 * n, 125e3) for n in range(8)],
    # Ship frequencies. Channels 60 to 88 lie between channels 1 to 28.
    "marine-vhf": [
        (f"vhf{(n + 1) // 2 if n % 2 else 60 + n // 2:02}", 156.025e6 + 25e3 * n, 25e3)
        for n in range(57)
    ],
    "ais": [("ais1", 161.975e6, 25e3), ("ais2", 162.025e6, 25e3)],
    "airband": [(f"air{118 + n / 40:.3f}", 118e6 + 25e3 * n, 25e3) for n in range(760)],
    "airband-8.33": [(_airband_name(n), 118e6 + 25e3 * n / 3, 25e3 / 3) for n in range(2280)],
    "srd863": [(f"srd{863.05 + n / 10:.2f}", 863.05e6 + 100e3 * n, 100e3) for n in range(70)],
    "fm": [(f"fm{87.6 + n / 10:.1f}", 87.6e6 + 100e3 * n, 100e3) for n in range(204)],
    "uhf-tv": [(f"tv{n}", 306e6 + 8e6 * n, 8e6) for n in range(21, 49)],
    "uhf-tv-us": [(f"tv{n}", 389e6 + 6e6 * n, 6e6) for n in range(14, 37)],
}

_FORMS = (
    {"center_hz", "bandwidth_hz"},
    {"first_center_hz", "spacing_hz", "count"},
    {"first_center_hz", "spacing_hz", "count", "bandwidth_hz"},
    {"preset"},
    {"count"},
)


class OutsideBand(InputError):
    """A channel is not wholly inside the tuned band."""


class ChannelSpec(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """One ``[[channels]]`` entry: a channel, a raster, a preset, or ``count`` equal channels.

    Where the entry makes several channels, ``name`` is the prefix of their names.
    """

    name: str | None = None
    center_hz: float | None = None
    bandwidth_hz: float | None = None
    first_center_hz: float | None = None
    spacing_hz: float | None = None
    count: int | None = None
    preset: str | None = None
    window: int | None = None
    hop: int | None = None

    def __post_init__(self) -> None:
        given = {key for form in _FORMS for key in form if getattr(self, key) is not None}
        if given not in _FORMS:
            raise ValueError(
                f"a channel entry has {', '.join(sorted(given)) or 'no frequencies'}: give "
                "center_hz and bandwidth_hz; or first_center_hz, spacing_hz and count; "
                "or preset; or count alone"
            )
        for key in sorted(given - {"count", "preset"}):
            hz = getattr(self, key)
            if not math.isfinite(hz):
                raise ValueError(f"{key} is {hz}: give a frequency")
            if hz <= 0 and "center" not in key:
                raise ValueError(f"{key} is {format_hz(hz)}: give more than 0 Hz")
        if self.count is not None and not 1 <= self.count <= MAX_SCAN_CHANNELS:
            raise ValueError(
                f"the channel count is {self.count}: give 1 to {MAX_CHANNELS}, or to "
                f"{MAX_SCAN_CHANNELS} in a scan"
            )
        if self.preset is not None and self.preset.lower() not in PRESETS:
            raise ValueError(f"there is no preset {self.preset!r}: use {', '.join(PRESETS)}")
        name = self.name
        if name is not None and not (0 < len(name) <= MAX_NAME_LENGTH and name.isprintable()):
            raise ValueError(
                f"the name is {name[:80]!r}: use 1 to {MAX_NAME_LENGTH} printable characters"
            )

    @property
    def shares_the_band(self) -> bool:
        """It gives a count alone, and so no frequencies."""
        return self.count is not None and self.first_center_hz is None


def window_samples(channel: Channel, info: StreamInfo) -> float:
    """The input samples that one of the channel's windows spans."""
    return channel.window * info.sample_rate_hz / channel.bandwidth_hz


def equal_channels(k: int) -> ChannelSpec:
    """``k`` equal channels across the band, the lowest starting at its lower edge."""
    return ChannelSpec(count=k)


def plan_channels(
    info: StreamInfo,
    specs: Sequence[ChannelSpec] = (),
    *,
    window: int = 1024,
    hop: int | None = None,
    objection: Objection = lambda center_hz, sample_rate_hz: "",
) -> tuple[Channel, ...]:
    """Return the channels of ``specs`` in order, or the whole band if there are none.

    Raises InputError if the plan does not fit the band or the limits.
    """
    channels = list_channels(specs or [equal_channels(1)], info, window=window, hop=hop)
    _check_fit(channels, info, objection)
    check_width(channels, info.sample_rate_hz)
    return channels


def list_channels(
    specs: Sequence[ChannelSpec],
    info: StreamInfo,
    *,
    window: int = 1024,
    hop: int | None = None,
    most: int = MAX_CHANNELS,
) -> tuple[Channel, ...]:
    """An entry that sets its own window and no hop keeps the overlap of ``window`` and ``hop``."""
    hop = window if hop is None else hop
    _check_timing(window, hop, "")
    channels: list[Channel] = []
    for spec in specs:
        slices = _slices(spec, info)
        own_window = window if spec.window is None else spec.window
        own_hop = math.ceil(own_window * hop / window) if spec.hop is None else spec.hop
        _check_timing(own_window, own_hop, f" of channel {slices[0][0]!r}")
        channels += [Channel(*piece, own_window, own_hop) for piece in slices]
        if len(channels) > most:
            scan = f", or add [scan], which takes {MAX_SCAN_CHANNELS}" * (most < MAX_SCAN_CHANNELS)
            raise InputError(f"the plan has more than {most} channels: remove some{scan}")
    for name, uses in Counter(channel.name for channel in channels).most_common(1):
        if uses > 1:
            raise InputError(f"{uses} channels are named {name!r}: give each entry its own name")
    return tuple(channels)


def _slices(spec: ChannelSpec, info: StreamInfo) -> list[_Slice]:
    if spec.preset is not None:
        prefix = spec.name or ""
        return [(prefix + name, hz, width) for name, hz, width in PRESETS[spec.preset.lower()]]
    if spec.center_hz is not None and spec.bandwidth_hz is not None:
        name = spec.name or format_hz(spec.center_hz).replace(" ", "")
        return [(name, spec.center_hz, spec.bandwidth_hz)]
    count, first = spec.count or 1, spec.first_center_hz
    spacing = spec.spacing_hz or info.sample_rate_hz / count
    if first is None:
        if count == 1:
            return [(spec.name or "band", info.center_hz, info.sample_rate_hz)]
        first = info.center_hz - spacing * (count - 1) / 2
    prefix, width = spec.name or "ch", spec.bandwidth_hz or spacing
    return [(f"{prefix}{n + 1}", first + n * spacing, width) for n in range(count)]


def _check_timing(window: int, hop: int, owner: str) -> None:
    if not MIN_WINDOW <= window <= MAX_WINDOW:
        raise InputError(f"the window{owner} is {window}: give {MIN_WINDOW} to {MAX_WINDOW}")
    least = math.ceil(window / MAX_OVERLAP)
    if not least <= hop <= window:
        raise InputError(f"the hop{owner} is {hop}: give {least} to {window}, the window")


def _check_fit(channels: Sequence[Channel], info: StreamInfo, objection: Objection) -> None:
    rate = info.sample_rate_hz
    for channel in channels:
        reach = abs(channel.center_hz - info.center_hz) + channel.bandwidth_hz / 2
        if reach > rate / 2 * (1 + 1e-7):
            raise OutsideBand(
                f"channel {channel.name!r} ({_span(channel.center_hz, channel.bandwidth_hz)}) is "
                f"outside the tuned band ({_span(info.center_hz, rate)}). "
                + _advise_tuning(channels, rate, objection)
            )


def check_width(channels: Sequence[Channel], rate: float) -> None:
    for channel in channels:
        if channel.bandwidth_hz * MAX_DECIMATION < rate:
            raise InputError(
                f"channel {channel.name!r} is {format_hz(channel.bandwidth_hz)} wide, less than "
                f"1/{MAX_DECIMATION} of the sample rate: widen it to "
                f"{format_hz(math.ceil(rate / MAX_DECIMATION))} or lower the rate"
            )


def _advise_tuning(channels: Sequence[Channel], rate_hz: float, objection: Objection) -> str:
    """Name a centre and a rate that fit the channels and that the radio takes, if any do."""
    low = min(channel.center_hz - channel.bandwidth_hz / 2 for channel in channels)
    high = max(channel.center_hz + channel.bandwidth_hz / 2 for channel in channels)
    center, span = (low + high) / 2, high - low
    most = MAX_DECIMATION * min(channel.bandwidth_hz for channel in channels)
    # A fifth to spare keeps the channels off the roll-off of the receiver's own filter.
    roomy = 1000 * math.ceil(1.2 * span / 1000)
    # Radios have gaps and ends in their ranges, so round rates come next, the nearest first.
    rounded = sorted(range(100_000, 100_000_001, 100_000), key=lambda rate: abs(rate - roomy))
    rates = [rate for rate in (rate_hz, roomy, *rounded) if span <= rate <= most]
    for rate in rates:
        if not objection(center, rate):
            return (
                f"A centre frequency of {format_hz(center)} and a sample rate of "
                f"{format_hz(rate)} would fit every channel"
            )
    why = objection(center, rates[0]) if rates else "the narrowest is too narrow for such a rate"
    return (
        f"The channels span {format_hz(span)} around {format_hz(center)}, which this source "
        f"cannot cover ({why}): add [scan] to visit them in turn, remove some, or share them among "
        "several sensors"
    )


def _span(center_hz: float, width_hz: float) -> str:
    return f"{format_hz(center_hz - width_hz / 2)} to {format_hz(center_hz + width_hz / 2)}"
