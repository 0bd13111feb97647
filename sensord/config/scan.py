"""The ``[scan]`` table, and the plan that it makes of a radio and some channels."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Annotated

import msgspec
from msgspec import Meta

from sensord.config.plans import ChannelSpec, check_width, list_channels
from sensord.errors import InputError
from sensord.frames import MAX_SCAN_CHANNELS, Channel, StreamInfo, Tuning
from sensord.interfaces import Retuning
from sensord.scan.tuning import recorded
from sensord.scan.tuning.planner import Planner, shortest_dwell_s
from sensord.scan.tuning.steps import Part, ScanPlan, Span, Step, cut_evenly, edges, merge
from sensord.units import format_hz, format_seconds, parse_hz_range

Dwell = Annotated[float, Meta(ge=0.01, le=3600)]
_NARROWEST_HZ, _HIGHEST_HZ = 1e3, 1e11


class Range(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """An entry of ``ranges`` that has settings of its own."""

    range: str
    gain_db: float | None = None
    dwell_s: Dwell | None = None

    def describe(self) -> str:
        gain = "" if self.gain_db is None else f" at {self.gain_db:g} dB"
        return self.range + gain + (f" for {self.dwell_s:g} s" if self.dwell_s else "")

    def span(self) -> Span:
        low, high = parse_hz_range(self.range)
        if low < 0 or high - low < _NARROWEST_HZ or high > _HIGHEST_HZ:
            raise ValueError(
                f"the range {self.range!r} must be at least 1 kHz wide, and lie from 0 to 100 GHz: "
                "write it with units, like 863M:870M"
            )
        return Span(low, high, self.gain_db, self.dwell_s)


class ScanConfig(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    ranges: tuple[str | Range, ...] = ()
    dwell_s: Dwell | None = None
    settle_s: Annotated[float, Meta(ge=0, le=60)] | None = None
    passband: Annotated[float, Meta(ge=0.3, le=1)] = 0.75

    def __post_init__(self) -> None:
        for below, above in pairwise(self.spans()):
            if above.low_hz < below.high_hz:
                raise ValueError(
                    f"two ranges with different settings overlap at {format_hz(above.low_hz)}: "
                    "end one where the other starts"
                )

    def spans(self) -> list[Span]:
        return merge([(Range(r) if isinstance(r, str) else r).span() for r in self.ranges])

    def edges_hz(self, specs: Sequence[ChannelSpec]) -> tuple[float, float]:
        """Of all that is to be covered. Raises InputError if that is nothing."""
        placed = [spec for spec in specs if not spec.shares_the_band]
        channels = list_channels(placed, StreamInfo(1, 1.0), most=MAX_SCAN_CHANNELS)
        covered = [*map(edges, channels), *(span[:2] for span in self.spans())]
        if not covered:
            raise InputError(
                '[scan] has nothing to cover: give it ranges, like ["863M:870M"], or add '
                "[[channels]] with their frequencies"
            )
        return min(low for low, _ in covered), max(high for _, high in covered)

    def for_history(self) -> dict[str, object]:
        """The settings, under the names that a report lists them by."""
        ranges = (r if isinstance(r, str) else r.describe() for r in self.ranges)
        settings = msgspec.structs.asdict(self) | {"ranges": ", ".join(ranges) or None}
        return {key: value for key, value in settings.items() if value is not None}

    def settle(self, retuning: Retuning) -> float:
        return retuning.settle_s if self.settle_s is None else self.settle_s

    def plan(
        self,
        info: StreamInfo,
        retuning: Retuning,
        specs: Sequence[ChannelSpec],
        window: int,
        hop: int | None,
    ) -> ScanPlan:
        """With no channels, each step's slice of the ranges is one."""
        self.edges_hz(specs)
        spans, dwell_s = self.spans(), self.dwell_s or retuning.dwell_s
        planner = Planner(
            info.sample_rate_hz, self.passband, info.gain_db, dwell_s, bool(self.dwell_s)
        )
        channels = _channels(info, specs or _slices(spans, planner.width_hz()), spans, window, hop)
        if sum(high - low for low, high, *_ in spans) > MAX_SCAN_CHANNELS * planner.width_hz():
            raise _too_wide()
        steps = planner.steps(channels, spans)
        for step in steps:
            for part in step.parts:
                if step.dwell_s < (least_s := shortest_dwell_s(part.piece)):
                    raise InputError(
                        f"dwell_s = {step.dwell_s:g} is too short for channel "
                        f"{part.channel.name!r}, whose window takes {format_seconds(least_s)}: "
                        "raise it, or lower detector.window"
                    )
        plan = ScanPlan(channels, steps, tuple(spans), retuning.tune_s + self.settle(retuning))
        return fill_empty_steps(plan, window, hop)


def plan_recorded(
    info: StreamInfo,
    tunings: Sequence[Tuning],
    specs: Sequence[ChannelSpec],
    window: int,
    hop: int | None,
) -> ScanPlan:
    """For a recording of these tunings. With no channels, each step's band is one."""
    steps = recorded.steps_at(tunings)
    slices = [_slice(step.low_hz, step.high_hz) for step in steps]
    channels = _channels(info, specs or slices, recorded.covered(steps), window, hop)
    return ScanPlan(channels, recorded.assign(steps, channels))


def fill_empty_steps(plan: ScanPlan, window: int, hop: int | None) -> ScanPlan:
    """A step that has no channel becomes one, whose decisions say when it was observed."""

    def filled(step: Step) -> Step:
        whole = _slice(step.low_hz, step.high_hz)
        (channel,) = list_channels([whole], StreamInfo(1, 1.0), window=window, hop=hop)
        return replace(step, parts=(Part(channel, channel),))

    added = {step: filled(step) for step in plan.steps if not step.parts}
    channels = *plan.channels, *(step.parts[0].channel for step in added.values())
    if len(channels) > MAX_SCAN_CHANNELS:
        raise InputError(
            f"the channels, with one for each step of the ranges that has none, are more than "
            f"{MAX_SCAN_CHANNELS}: remove some, or narrow the ranges"
        )
    return replace(plan, channels=channels, steps=tuple(added.get(s, s) for s in plan.steps))


def _channels(
    info: StreamInfo,
    specs: Sequence[ChannelSpec],
    spans: Sequence[Span],
    window: int,
    hop: int | None,
) -> tuple[Channel, ...]:
    placed = [each for spec in specs for each in _place(spec, spans)]
    channels = list_channels(placed, info, window=window, hop=hop, most=MAX_SCAN_CHANNELS)
    check_width(channels, info.sample_rate_hz)
    return channels


def _place(spec: ChannelSpec, spans: Sequence[Span]) -> list[ChannelSpec]:
    """``count`` alone cuts each range into so many channels."""
    if not spec.shares_the_band:
        return [spec]
    if not spans:
        raise InputError("in a scan, count alone divides the ranges: give [scan] some ranges")
    count, prefix, placed = spec.count or 1, spec.name or "ch", []
    for index, (low, high, *_) in enumerate(spans):
        width, name = (high - low) / count, f"{prefix}{index + 1}." if len(spans) > 1 else prefix
        raster = {"first_center_hz": low + width / 2, "spacing_hz": width}
        placed.append(msgspec.structs.replace(spec, name=name, **raster))
    return placed


def _slices(spans: Sequence[Span], width_hz: float) -> list[ChannelSpec]:
    counts = [math.ceil((high - low) / width_hz) for low, high, *_ in spans]
    if sum(counts) > MAX_SCAN_CHANNELS:
        raise _too_wide()
    pieces = (cut_evenly(*span[:2], count) for span, count in zip(spans, counts, strict=True))
    return [_slice(*piece) for each in pieces for piece in each]


def _slice(low_hz: float, high_hz: float) -> ChannelSpec:
    center_hz = (low_hz + high_hz) / 2
    name = format_hz(round(center_hz, -3)).replace(" ", "")
    return ChannelSpec(name=name, center_hz=center_hz, bandwidth_hz=high_hz - low_hz)


def _too_wide() -> InputError:
    return InputError(
        f"the ranges take more than {MAX_SCAN_CHANNELS} steps: narrow them, or raise "
        "source.sample_rate_hz"
    )
