"""What a scan consists of: its steps, and the part of each channel that a step judges."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from sensord.frames import Channel, Sought, Tuning
from sensord.units import format_hz

DC_GUARD_HZ = 1500.0
"""A channel this close to DC still hears the receiver's flicker noise."""
_HOLE = 0.008
"""Of the sample rate, to each side of DC. A signal in there is left to the step's other tuning."""


class Span(NamedTuple):
    """A range to cover. Where a setting is None, the scan's own holds."""

    low_hz: float
    high_hz: float
    gain_db: float | None = None
    dwell_s: float | None = None


class Part(NamedTuple):
    """What a filter bank cuts out for a channel: all of it, or a piece of one that is too wide."""

    piece: Channel
    channel: Channel

    @classmethod
    def between(cls, channel: Channel, low_hz: float, high_hz: float) -> "Part":
        center_hz = (low_hz + high_hz) / 2
        name = f"{channel.name}@{center_hz:.0f}"
        piece = replace(channel, name=name, center_hz=center_hz, bandwidth_hz=high_hz - low_hz)
        return cls(piece, channel)


@dataclass(frozen=True, eq=False)
class Step:
    tunings: tuple[Tuning, ...]
    low_hz: float
    high_hz: float
    """These two bound what it answers for."""
    parts: tuple[Part, ...]
    dwell_s: float = 0.0
    """0 in a recording, which has its own timing."""

    def sought(self, tuning: Tuning) -> Sought:
        center_hz, half_hz = tuning.center_hz, _HOLE * tuning.sample_rate_hz
        if all(abs(other.center_hz - center_hz) < 2 * half_hz for other in self.tunings):
            return Sought(self.low_hz, self.high_hz)
        return Sought(self.low_hz, self.high_hz, center_hz - half_hz, center_hz + half_hz)

    def off_dc(self, part: Part) -> tuple[Tuning, ...]:
        """The tunings that judge a part: those that keep it off DC, or all if none does."""
        clear = tuple(t for t in self.tunings if not on_dc(part.piece, t.center_hz))
        return clear or self.tunings


@dataclass(frozen=True)
class ScanPlan:
    channels: tuple[Channel, ...]
    steps: tuple[Step, ...]
    """In order of frequency."""
    spans: tuple[Span, ...] = ()
    """Where signals are looked for. With none, that is all that the steps answer for."""
    retune_s: float = 0.0
    """About how long each retune takes, with its settling."""

    @cached_property
    def tunings(self) -> tuple[Tuning, ...]:
        return tuple(tuning for step in self.steps for tuning in step.tunings)

    @cached_property
    def edges_hz(self) -> tuple[float, float]:
        return min(s.low_hz for s in self.steps), max(s.high_hz for s in self.steps)

    @cached_property
    def revisit_s(self) -> float:
        """The length of a pass."""
        return sum(step.dwell_s + self.retune_s for step in self.steps)

    def describe(self) -> str:
        low, high = (format_hz(round(hz, -2)) for hz in self.edges_hz)
        return f"{low} to {high} in {len(self.steps):,} step{'s' * (len(self.steps) > 1)}"

    def searched(self, step: Step, tuning: Tuning) -> list[Sought]:
        """The parts of a step in which signals are looked for."""
        spans = self.spans or [Span(step.low_hz, step.high_hz)]
        cut = ((max(low, step.low_hz), min(high, step.high_hz)) for low, high, *_ in spans)
        return [Sought(low, high, *step.sought(tuning)[2:]) for low, high in cut if low < high]

    def away_share(self, step: Step) -> float:
        return 1 - step.dwell_s / self.revisit_s if step.dwell_s else 0.0

    def heard(self) -> dict[Channel, float]:
        """The share of the time in which each channel, or some part of it, is listened to."""
        shares, revisit_s = dict.fromkeys(self.channels, 0.0), self.revisit_s
        for step in self.steps:
            for part in step.parts:
                turns = len(step.off_dc(part)) / len(step.tunings)
                shares[part.channel] += turns * step.dwell_s / revisit_s
        return shares


def edges(channel: Channel) -> tuple[float, float]:
    half = channel.bandwidth_hz / 2
    return channel.center_hz - half, channel.center_hz + half


def on_dc(channel: Channel, center_hz: float) -> bool:
    return abs(channel.center_hz - center_hz) < channel.bandwidth_hz / 2 + DC_GUARD_HZ


def cut_evenly(low_hz: float, high_hz: float, count: int) -> Iterator[tuple[float, float]]:
    width = (high_hz - low_hz) / count
    return ((low_hz + n * width, low_hz + (n + 1) * width) for n in range(count))


def merge(spans: Sequence[Span], within_hz: float = 0.0) -> list[Span]:
    """In order of frequency, with those that meet and have the same settings as one."""
    merged: list[Span] = []
    for span in sorted(spans, key=lambda span: span[:2]):
        if merged and span.low_hz <= merged[-1].high_hz + within_hz and span[2:] == merged[-1][2:]:
            merged[-1] = merged[-1]._replace(high_hz=max(span.high_hz, merged[-1].high_hz))
        else:
            merged.append(span)
    return merged
