"""Takes back what was reported as traffic, once a `FloorRise` has shown it to be noise."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from sensord.channels.occupancy import Occupancy, Sums, add_occupancy
from sensord.frames import (
    Channel,
    ChannelGroup,
    DecisionBatch,
    Findings,
    FloorRise,
    State,
    Transmission,
)

RECALL_S = 120.0
"""How far back a rise can reach in a stream that is not kept whole."""
RECALLED_TRANSMISSIONS = 20_000
_PART_S = 0.25


@dataclass(slots=True)
class Subtotal:
    """One group's sums over the samples from ``first`` up to ``stop``."""

    group: ChannelGroup
    first: int
    stop: int
    sums: Sums
    taken: Sums | float = field(default=0.0, kw_only=True)
    """What rises have taken back. ``sums`` stays as it is, as another thread may be reading it."""


AnySubtotal = TypeVar("AnySubtotal", bound=Subtotal)


def take_back(parts: Iterable[AnySubtotal], rise: FloorRise) -> Iterator[tuple[AnySubtotal, Sums]]:
    """The parts that lose anything, each with what it loses.

    A part that the rise covers only in part loses up to that many samples of each sum. That is
    exact where the rise read as occupied throughout, as it does unless it is faint.
    """
    named = cache(lambda group: _named(group, rise))
    for part in parts:
        samples = min(part.stop, rise.end_sample) - max(part.first, rise.start_sample)
        if samples > 0 and named(part.group).any():
            lost = np.minimum(part.sums - part.taken, samples) * named(part.group)
            part.taken += lost
            yield part, lost


def _named(group: ChannelGroup, rise: FloorRise) -> NDArray[np.bool_]:
    channels = {*rise.channels}
    return np.array([channel in channels for channel in group.channels])


def remains(
    channel: Channel, start: int, end: int, rise: FloorRise, sample_rate_hz: float
) -> list[tuple[int, int]]:
    """What is left of an event. A window counts whole, so a rest of one window is the rise too."""
    if end <= rise.start_sample or start >= rise.end_sample or channel not in rise.channels:
        return [(start, end)]
    rests = (start, rise.start_sample), (rise.end_sample, end)
    return [(a, b) for a, b in rests if b - a > round(channel.window_s * sample_rate_hz)]


def events_after(events: Iterable[Transmission], rise: FloorRise) -> Iterator[Transmission]:
    """What is left of them. One that loses its end is cut short. Reports of starts pass."""
    for event in events:
        if event.channel is None or event.end_sample is None:
            yield event
            continue
        span = event.start_sample, event.end_sample
        for start, end in remains(event.channel, *span, rise, event.tuning.sample_rate_hz):
            ended_by = event.ended_by if end == event.end_sample else "unknown"
            yield replace(event, start_sample=start, end_sample=end, ended_by=ended_by)


def without_false_signals(findings: Findings) -> Findings:
    """Less the ends of those that its rises name."""
    if not findings.floor_rises:
        return findings
    false = {name for rise in findings.floor_rises for name in rise.signal_ids}
    return replace(findings, signals=[s for s in findings.signals if s.id not in false])


def revised(stream: list[Findings]) -> list[Findings]:
    """A whole stream as it is known at its end."""
    rises = [rise for findings in stream for rise in findings.floor_rises]
    result = []
    for findings in map(without_false_signals, stream):
        batches, events = findings.decisions, findings.events
        for rise in rises:
            batches = [_unknown_during(batch, rise) for batch in batches]
            events = [*events_after(events, rise)]
        result.append(replace(findings, decisions=batches, events=events))
    return result


def _unknown_during(batch: DecisionBatch, rise: FloorRise) -> DecisionBatch:
    middle = batch.end_sample - batch.new_samples / 2
    if not (during := (rise.start_sample <= middle) & (middle < rise.end_sample)).any():
        return batch
    void = np.outer(during, _named(batch.group, rise))
    score, snr_db = np.where(void, np.float32("nan"), [batch.score, batch.snr_db])
    state = np.where(void, np.uint8(State.UNKNOWN), batch.state)
    return replace(batch, state=state, score=score, snr_db=snr_db, certain=batch.certain & ~void)


class RevisableOccupancy(Occupancy):
    """Also keeps its last `RECALL_S` in parts, so that a rise can take them back."""

    def __init__(self, channels: int, sample_rate_hz: float) -> None:
        super().__init__(channels)
        self._rate_hz = sample_rate_hz
        self._parts: deque[Subtotal] = deque()
        self._latest: dict[ChannelGroup, Subtotal] = {}

    def add(self, batch: DecisionBatch) -> None:
        super().add(batch)
        if not batch.state.any():
            return
        first, stop = (
            batch.end_sample.item(0) - batch.new_samples.item(0),
            batch.end_sample.item(-1),
        )
        part = self._latest.get(batch.group)
        if part is None or stop - part.first > _PART_S * self._rate_hz:
            sums = np.zeros((2, len(batch.channels)))
            part = self._latest[batch.group] = Subtotal(batch.group, first, stop, sums)
            self._parts.append(part)
            while self._parts[0].stop < first - RECALL_S * self._rate_hz:
                self._parts.popleft()
        part.stop = stop
        add_occupancy(part.sums, batch)

    def take_back(self, rise: FloorRise) -> None:
        for part, lost in take_back(self._parts, rise):
            self._groups[part.group] -= lost
