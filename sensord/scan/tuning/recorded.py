"""The steps of a scan that has been made already: its tunings are given, whoever chose them."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace

from sensord.errors import InputError
from sensord.frames import Channel, Tuning
from sensord.scan.tuning.steps import Part, Span, Step, edges, merge
from sensord.units import format_hz

_SAME_STEP = 0.15
"""Of the sample rate. Tunings as close as this take turns at one step."""


def steps_at(tunings: Sequence[Tuning]) -> list[Step]:
    """Each answers for the part of its band that is nearer to it than to its neighbours."""
    rate, groups = tunings[0].sample_rate_hz, list[list[Tuning]]()
    for tuning in sorted(tunings, key=lambda tuning: tuning.center_hz):
        if not groups or tuning.center_hz - groups[-1][0].center_hz > _SAME_STEP * rate:
            groups.append([])
        groups[-1].append(tuning)
    middles = [(group[0].center_hz + group[-1].center_hz) / 2 for group in groups]
    steps = []
    for index, group in enumerate(groups):
        low, high = _band(group)
        if index:
            low = max(low, (middles[index - 1] + middles[index]) / 2)
        if index + 1 < len(groups):
            high = min(high, (middles[index] + middles[index + 1]) / 2)
        steps.append(Step(tuple(group), low, high, ()))
    return steps


def covered(steps: Sequence[Step]) -> list[Span]:
    return merge([Span(step.low_hz, step.high_hz) for step in steps])


def assign(steps: Sequence[Step], channels: Sequence[Channel]) -> tuple[Step, ...]:
    """A channel goes whole to the step that has its centre, or else in parts to several."""
    parts: list[list[Part]] = [[] for _ in steps]
    lows, spans = [step.low_hz for step in steps], covered(steps)
    for channel in channels:
        (low, high), index = edges(channel), max(bisect_right(lows, channel.center_hz) - 1, 0)
        bottom, top = _band(steps[index].tunings)
        if bottom - 1 <= low and high <= top + 1:
            parts[index].append(Part(channel, channel))
            continue
        if not any(span.low_hz - 1 <= low and high <= span.high_hz + 1 for span in spans):
            held = ", ".join(f"{format_hz(s.low_hz)} to {format_hz(s.high_hz)}" for s in spans[:4])
            raise InputError(
                f"channel {channel.name!r} ({format_hz(low)} to {format_hz(high)}) is outside "
                f"the recording's tunings, which cover {held}{' and more' * (len(spans) > 4)}"
            )
        for step, own in zip(steps, parts, strict=True):
            piece = max(low, step.low_hz), min(high, step.high_hz)
            if piece[1] - piece[0] > step.tunings[0].sample_rate_hz / 100:
                own.append(Part.between(channel, *piece))
    return tuple(replace(step, parts=tuple(own)) for step, own in zip(steps, parts, strict=True))


def _band(tunings: Sequence[Tuning]) -> tuple[float, float]:
    """What all of these hear. They are in order of frequency."""
    half = tunings[0].sample_rate_hz / 2
    return tunings[-1].center_hz - half, tunings[0].center_hz + half
