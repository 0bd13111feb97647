"""Counts visits, the noise floor and the time for which a tuning was observed.

A visit is an unbroken stretch of observation. It counts where it begins.
"""

from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from sensord.channels import occupancy
from sensord.frames import Channel, ChannelGroup, DecisionBatch, Floats, State
from sensord.history.page import FLOOR_SAMPLES, FLOOR_SUM, VISITS, Conditions
from sensord.jit import kernel

_UNKNOWN_STATE = int(State.UNKNOWN)


class Visits:
    """Remembers the sample up to which each channel was observed, and any channel at all."""

    def __init__(self) -> None:
        self._channel_ends: WeakKeyDictionary[ChannelGroup, NDArray[np.int64]] = WeakKeyDictionary()
        self._end = -1

    def add(
        self, conditions: Conditions, batch: DecisionBatch, first: int, stop: int
    ) -> tuple[int, int]:
        """Add the samples from ``first`` up to ``stop``. Return the tuning's samples and visits."""
        ends, new, floors = batch.end_sample, batch.new_samples, batch.floor_dbfs
        if (seen := self._channel_ends.get(batch.group)) is None:
            seen = self._channel_ends[batch.group] = np.full(len(batch.channels), -1)
        shape = len(new), conditions.shape[1]
        if not floors.shape == batch.state.shape == (len(ends), len(seen)) == shape:
            raise ValueError(f"floors of shape {floors.shape} do not match their batch")
        samples, visits, self._end = _add(
            ends, new, batch.state, floors, first, stop, self._end, seen, conditions
        )
        return samples, visits


def compile_kernels() -> None:
    """All that a ledger calls. Compile now, rather than while a radio's samples pile up."""
    occupancy.compile_kernel()
    batch = DecisionBatch.unknown(ChannelGroup.of([Channel("", 0, 1)]), 0, 0)
    Visits().add(np.zeros((3, 1)), batch, 0, 0)


@kernel
def _add(
    ends: NDArray[np.int64],
    new: NDArray[np.int64],
    state: NDArray[np.uint8],
    floors: Floats,
    first: int,
    stop: int,
    any_end: int,
    channel_ends: NDArray[np.int64],
    conditions: Conditions,
) -> tuple[int, int, int]:
    visits, weights, sums = conditions[VISITS], conditions[FLOOR_SAMPLES], conditions[FLOOR_SUM]
    any_samples = any_visits = 0
    for frame in range(ends.size):
        start, end = max(ends[frame] - new[frame], first), min(ends[frame], stop)
        if end <= start:
            continue
        observed = 0
        for channel in range(visits.size):
            known = state[frame, channel] != _UNKNOWN_STATE
            observed += known
            visits[channel] += known & (start > channel_ends[channel])
            channel_ends[channel] = end if known else channel_ends[channel]
            measured = known & np.isfinite(floors[frame, channel])
            weights[channel] += (end - start) * measured
            sums[channel] += (end - start) * (floors[frame, channel] if measured else 0.0)
        if observed and end > any_end:
            any_visits += start > any_end
            any_samples += end - max(start, any_end)
            any_end = end
    return any_samples, any_visits, any_end
