"""Between a step's filter banks and the plan's channels."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import fields, replace

import numpy as np
from numpy.typing import NDArray

from sensord.channels.occupancy import Occupancy
from sensord.frames import Channel, ChannelGroup, DecisionBatch, State, Tuning
from sensord.scan.tuning.steps import Part, Step, on_dc

_FEWEST_IN_A_BANK = 8
_REFERENCE_REACH = 0.34
"""Of the sample rate, from the middle of a step's tunings."""
_BUSIER, _BUSY = 2.0, 0.01
_MEMORY_VISITS = 4


def pieces_of(step: Step) -> list[Channel]:
    """What the banks cut out: the step's parts, and more that nobody is told of.

    A bank measures the noise's level across its channels, and after an absence it has nothing else
    to go by. So a bank of few channels gets others beside them.
    """
    pieces = [part.piece for part in step.parts]
    centers = [tuning.center_hz for tuning in step.tunings]
    middle, rate = float(np.mean(centers)), step.tunings[0].sample_rate_hz
    banks = defaultdict(list)
    for piece in pieces:
        banks[piece.bandwidth_hz, piece.window, piece.hop].append(piece)
    for (width, _, _), own in banks.items():
        if (lacking := _FEWEST_IN_A_BANK - len(own)) <= 0:
            continue
        reach = _REFERENCE_REACH * rate - width / 2
        low, high = (np.array([-reach, reach]) + middle - own[0].center_hz) / width
        places = np.linspace(np.ceil(low), np.floor(high), lacking * (high - low >= 1))
        for place in np.unique(np.rint(places)).tolist():
            extra = replace(own[0], name="", center_hz=own[0].center_hz + place * width)
            apart = all(abs(extra.center_hz - c.center_hz) > 0.99 * width for c in own)
            if apart and not any(on_dc(extra, center) for center in centers):
                pieces.append(extra)
    return pieces


class WideChannel:
    """A channel that no tuning holds. It is in use if any of its parts is.

    While one part is clearly the busiest, the others say nothing about the channel, and neither
    does an idle part while some other has never been heard.
    """

    def __init__(self, group: ChannelGroup, pieces: Sequence[Channel]) -> None:
        self.group = group
        self._shares = dict.fromkeys(pieces, np.nan)
        self._groups = {piece: ChannelGroup.of([piece]) for piece in pieces}
        self._visit = Occupancy(1)

    def mask(self, batch: DecisionBatch, column: int) -> NDArray[np.bool_]:
        """Note the states of the part in this column, and mark those that say nothing."""
        piece, state = batch.channels[column], batch.state[:, [column]]
        self._visit.add(_select(batch, self._groups[piece], [column], np.zeros(1, np.bool_)))
        others = np.array([share for p, share in self._shares.items() if p != piece])
        if (others > _BUSIER * self._shares[piece] + _BUSY).any():
            return np.ones(state.shape, bool)
        settled = not (np.isnan(others).any() or np.isnan(self._shares[piece]))
        return np.asarray((state == State.IDLE) & (not settled))

    def leave(self, piece: Channel) -> None:
        share, before = float(self._visit.shares()[0]), self._shares[piece]
        if not np.isnan(share):
            change = (share - before) / _MEMORY_VISITS
            self._shares[piece] = share if np.isnan(before) else before + change
        self._visit = Occupancy(1)


class Layout:
    """Its groups are the same at each of a step's tunings, and on every visit."""

    def __init__(self, plan: Sequence[Channel], steps: Sequence[Step]) -> None:
        self._rows = {channel: row for row, channel in enumerate(plan)}
        split = defaultdict(list)
        for piece, channel in (part for step in steps for part in step.parts):
            if piece != channel:
                split[channel].append(piece)
        self._wide = {c: WideChannel(self._group([c]), pieces) for c, pieces in split.items()}
        self._groups: dict[tuple[Step, Channel], ChannelGroup] = {}
        self._covered: dict[ChannelGroup, int] = defaultdict(int)
        self._heard: dict[ChannelGroup, None] = {}
        self._parts: dict[Channel, Part] = {}
        self._on_dc: set[Channel] = set()
        self._step = steps[0]

    def arrive(self, step: Step, tuning: Tuning) -> None:
        self._step, self._parts = step, {part.piece: part for part in step.parts}
        self._on_dc = {part.piece for part in step.parts if tuning not in step.off_dc(part)}

    def channel_of(self, piece: Channel) -> Channel | None:
        """None if it is not reported from this tuning."""
        part = self._parts.get(piece)
        return part.channel if part and piece not in self._on_dc else None

    def translate(self, batch: DecisionBatch) -> Iterator[DecisionBatch]:
        """A bank's decisions as those of the plan's channels."""
        parts = {n: self._parts[p] for n, p in enumerate(batch.channels) if p in self._parts}
        if whole := [n for n, part in parts.items() if part.piece == part.channel]:
            channels = [batch.channels[n] for n in whole]
            if (key := (self._step, channels[0])) not in self._groups:
                self._groups[key] = self._group(channels)
            on_dc = np.array([channel in self._on_dc for channel in channels])
            yield _select(batch, self._groups[key], whole, on_dc)
        for column, (piece, channel) in parts.items():
            if piece != channel and piece not in self._on_dc:
                wide = self._wide[channel]
                own = _select(batch, wide.group, [column], wide.mask(batch, column))
                own.floor_dbfs[:] += 10 * np.log10(channel.bandwidth_hz / piece.bandwidth_hz)
                yield own

    def time_away(self, batch: DecisionBatch) -> list[DecisionBatch]:
        """The unknown frame that comes before a translated batch, if any time lies between."""
        group, start = batch.group, int(batch.start_sample[0])
        covered, self._covered[group] = self._covered[group], int(batch.end_sample[-1])
        self._heard[group] = None
        return [DecisionBatch.unknown(group, covered, start)] if covered < start else []

    def leave(self) -> list[DecisionBatch]:
        """Withdraw the states of this visit."""
        for piece, channel in self._parts.values():
            if piece != channel:
                self._wide[channel].leave(piece)
        groups, self._heard = self._heard, {}
        return [DecisionBatch.unknown(g, self._covered[g], self._covered[g]) for g in groups]

    def skip_to(self, sample: int) -> None:
        self._covered = defaultdict(lambda: sample)

    def _group(self, channels: Sequence[Channel]) -> ChannelGroup:
        return ChannelGroup(tuple(channels), np.array([self._rows[c] for c in channels], np.int64))


def _select(
    batch: DecisionBatch, group: ChannelGroup, columns: list[int], unknown: NDArray[np.bool_]
) -> DecisionBatch:
    blank, cells = DecisionBatch.unknown(group, 0, 0), {}
    for name in (field.name for field in fields(batch) if field.name != "group"):
        if (values := getattr(batch, name)).ndim == 2:
            chosen = np.where(unknown, getattr(blank, name), values[:, columns])
            cells[name] = np.ascontiguousarray(chosen)
    return replace(batch, group=group, **cells)
