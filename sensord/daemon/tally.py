"""Running totals by channel, and an account of every sample."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from sensord.analysis.occupancy import Occupancy
from sensord.dsp.jit import kernel
from sensord.frames import Channel, DecisionBatch, Findings, Floats, IQBlock, State
from sensord.messages import SampleCounts

_UNKNOWN, _OCCUPIED = int(State.UNKNOWN), int(State.OCCUPIED)


class ChannelTally:
    """Arrays have one row for each channel."""

    def __init__(self, channels: Sequence[Channel]) -> None:
        self.channels = tuple(channels)
        self.state = np.zeros(len(channels), np.uint8)
        self.decisions = np.zeros((len(channels), len(State)), np.int64)
        self.events = np.zeros(len(channels), np.int64)
        self._occupancy = Occupancy(len(channels))
        self._snr_sums = np.zeros((len(channels), 2))
        self._row = {channel: row for row, channel in enumerate(channels)}

    def add(self, batch: DecisionBatch) -> int:
        """Return the samples that the batch classified, on any of its channels."""
        self._occupancy.add(batch)
        state, snr_db, new = batch.state, batch.snr_db, batch.new_samples
        return _add(
            state, snr_db, new, batch.group.rows, self.state, self.decisions, self._snr_sums
        )

    def add_events(self, findings: Findings) -> None:
        for event in findings.events:
            if event.channel and event.kind == "start":
                self.events[self._row[event.channel]] += 1

    def take_sums(self) -> NDArray[np.float64]:
        """Since the last call: samples observed and occupied, and the sum and count of SNRs."""
        sums = np.hstack([self._occupancy.sums().T, self._snr_sums])
        self._occupancy, self._snr_sums = Occupancy(len(sums)), np.zeros_like(self._snr_sums)
        return sums


@kernel
def _add(
    state: NDArray[np.uint8],
    snr_db: Floats,
    new_samples: NDArray[np.int64],
    rows: NDArray[np.int64],
    latest: NDArray[np.uint8],
    decisions: NDArray[np.int64],
    snr_sums: NDArray[np.float64],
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
                snr_sums[row, 0] += snr_db[frame, column]
                snr_sums[row, 1] += 1
        classified += known
    return classified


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
