"""Occupancy: the occupied share of the time that was observed. Every figure of it is summed here.

A frame counts for its new samples, so overlapping windows count no time twice. An unknown frame
is not observed.
"""

import numpy as np
from numpy.typing import NDArray

from sensord.frames import Channel, ChannelGroup, DecisionBatch, State
from sensord.jit import vector_kernel

OBSERVED, OCCUPIED = range(2)
"""The rows of `Sums`."""

Sums = NDArray[np.float64]
"""``(2, channel)``: input samples observed, and occupied."""

_UNKNOWN_STATE, _OCCUPIED_STATE = int(State.UNKNOWN), int(State.OCCUPIED)
_NO_END = 2**63 - 1


def add_occupancy(sums: Sums, batch: DecisionBatch, first: int = 0, stop: int = _NO_END) -> None:
    """Add the batch's samples from ``first`` up to ``stop`` to the sums of its group."""
    ends, new, state = batch.end_sample, batch.new_samples, batch.state
    if not state.shape == (len(ends), sums.shape[1]) == (len(new), sums.shape[1]):
        raise ValueError(f"decisions of shape {state.shape} do not match their batch")
    _add(ends, new, state, first, stop, sums)


def ratio(part: NDArray[np.float64], whole: NDArray[np.float64]) -> NDArray[np.float64]:
    """NaN where there is no whole: what was never observed is unknown, not idle."""
    return part / np.where(whole > 0, whole, np.nan)


def occupied_share(occupied: float, observed: float) -> float | None:
    """One channel's occupancy, or None if it was not observed."""
    return min(occupied / observed, 1.0) if observed > 0 else None


def compile_kernel() -> None:
    """Compile now, rather than while a radio's samples pile up."""
    group = ChannelGroup.of([Channel("", 0, 1)])
    add_occupancy(np.zeros((2, 1)), DecisionBatch.unknown(group, 0, 0))


class Occupancy:
    """The sums of a whole plan, over the samples from ``first`` up to ``stop``."""

    def __init__(self, channels: int, first: int = 0, stop: int = _NO_END) -> None:
        self._channels, self._first, self._stop = channels, first, stop
        self._groups: dict[ChannelGroup, Sums] = {}

    def add(self, batch: DecisionBatch) -> None:
        if (sums := self._groups.get(batch.group)) is None:
            sums = self._groups[batch.group] = np.zeros((2, len(batch.channels)))
        add_occupancy(sums, batch, self._first, self._stop)

    def sums(self) -> Sums:
        """With the channels in the order of the plan."""
        total = np.zeros((2, self._channels))
        for group, sums in self._groups.items():
            total[:, group.rows] += sums
        return total

    def shares(self) -> NDArray[np.float64]:
        """Each channel's occupancy, or NaN if it was not observed."""
        sums = self.sums()
        return ratio(sums[OCCUPIED], sums[OBSERVED])


@vector_kernel
def _add(
    ends: NDArray[np.int64],
    new: NDArray[np.int64],
    state: NDArray[np.uint8],
    first: int,
    stop: int,
    sums: Sums,
) -> None:
    observed, occupied = sums[OBSERVED], sums[OCCUPIED]
    for frame in range(ends.size):
        samples = min(ends[frame], stop) - max(ends[frame] - new[frame], first)
        if samples > 0:
            for channel in range(observed.size):
                observed[channel] += samples * (state[frame, channel] != _UNKNOWN_STATE)
                occupied[channel] += samples * (state[frame, channel] == _OCCUPIED_STATE)
