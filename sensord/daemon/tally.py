"""Running totals by channel and of signals, and an account of every sample."""

from collections.abc import Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from sensord.channels.occupancy import Occupancy
from sensord.frames import Channel, DecisionBatch, Findings, Floats, IQBlock, State
from sensord.jit import kernel
from sensord.messages import OpenSignal, SampleCounts, SignalStatus

LISTED_SIGNALS = 32

_UNKNOWN, _OCCUPIED = int(State.UNKNOWN), int(State.OCCUPIED)


class ChannelTally:
    """Arrays have one row for each channel."""

    def __init__(self, channels: Sequence[Channel]) -> None:
        self.channels = tuple(channels)
        self.state = np.zeros(len(channels), np.uint8)
        self.decisions = np.zeros((len(channels), len(State)), np.int64)
        self.events = np.zeros(len(channels), np.int64)
        self._occupancy = Occupancy(len(channels))
        self._decibels = np.zeros((len(channels), 4))
        self._row = {channel: row for row, channel in enumerate(channels)}

    def add(self, batch: DecisionBatch) -> int:
        """Return the samples that the batch classified, on any of its channels."""
        self._occupancy.add(batch)
        windows = batch.state, batch.snr_db, batch.floor_dbfs, batch.new_samples
        return _add(*windows, batch.group.rows, self.state, self.decisions, self._decibels)

    def add_events(self, findings: Findings) -> None:
        for event in findings.events:
            if event.channel and event.kind == "start":
                self.events[self._row[event.channel]] += 1

    def take_sums(self) -> NDArray[np.float64]:
        """Since the last call, for each channel.

        The columns are the samples observed and occupied, and then the sum and the count of the
        SNRs, and of the floors, in decibels.
        """
        sums = np.hstack([self._occupancy.sums().T, self._decibels])
        self._occupancy, self._decibels = Occupancy(len(sums)), np.zeros_like(self._decibels)
        return sums


@kernel
def _add(
    state: NDArray[np.uint8],
    snr_db: Floats,
    floor_dbfs: Floats,
    new_samples: NDArray[np.int64],
    rows: NDArray[np.int64],
    latest: NDArray[np.uint8],
    decisions: NDArray[np.int64],
    decibels: NDArray[np.float64],
) -> int:
    classified = 0
    for frame in range(state.shape[0]):
        known = 0
        for column, row in enumerate(rows):
            now = latest[row] = state[frame, column]
            decisions[row, now] += 1
            if now != _UNKNOWN:
                known = new_samples[frame]
            if now == _OCCUPIED and np.isfinite(snr_db[frame, column]):
                decibels[row, 0] += snr_db[frame, column]
                decibels[row, 1] += 1
            if np.isfinite(floor_dbfs[frame, column]):
                decibels[row, 2] += floor_dbfs[frame, column]
                decibels[row, 3] += 1
        classified += known
    return classified


class SignalTally:
    def __init__(self) -> None:
        self._count = self._omitted = 0
        self._open: dict[str, OpenSignal] = {}

    def add(self, findings: Findings) -> None:
        self._omitted += findings.omitted_signals
        for signal in findings.signals:
            if signal.kind == "start":
                self._count += 1
                self._open[signal.id] = OpenSignal.of(findings, signal)
            else:
                self._open.pop(signal.id, None)

    def status(self, healthy: bool) -> SignalStatus:
        """A signal that is always on starts once, so only this tells a late subscriber of it."""
        if not healthy:
            return SignalStatus(self._count, None, self._omitted)
        oldest = islice(self._open.values(), LISTED_SIGNALS)
        on_air = tuple(sorted(oldest, key=lambda signal: signal.center_hz))
        return SignalStatus(self._count, len(self._open), self._omitted, on_air)


class SampleAccount:
    """Each sample index ends up classified, dropped or unusable, once its window is decided."""

    def __init__(self) -> None:
        self.counts = SampleCounts()
        self.position = self.decided = 0
        self._first: int | None = None

    def receive(self, block: IQBlock, shed: int) -> int:
        """Return the samples before this block that the source itself lost."""
        if self._first is None:
            self._first = self.position = max(0, block.first_sample - block.unusable - shed)
        dropped = max(0, block.first_sample - self.position - block.unusable)
        self.counts.read += block.samples.shape[1] + shed
        self.counts.dropped += dropped
        self.counts.overload += min(shed, dropped)
        self.position = block.end_sample
        return max(0, dropped - shed)

    def settle(self, end_sample: int, classified: int = 0) -> None:
        """Everything up to ``end_sample`` is decided, and so much more of it is classified."""
        counts = self.counts
        counts.classified += classified
        self.decided = max(self.decided, end_sample)
        rest = self.decided - (self._first or 0) - counts.classified - counts.dropped
        counts.unusable = max(counts.unusable, rest)
