"""Decisions made up for the tests of what carries them."""

from functools import cache

import numpy as np

from sensord.frames import (
    Channel,
    ChannelGroup,
    DecisionBatch,
    Findings,
    State,
    Transmission,
    Tuning,
)

WINDOW = 1000
TUNING = Tuning(1e8, 1e6)

group_of = cache(ChannelGroup.of)


def findings(batches=(), events=(), origin_ns=0, tuning=TUNING):
    return Findings(tuning, [*batches], [*events], "cm-lstm", origin_ns)


def event(channel, start, end=None, snr_db=None, tuning=TUNING):
    """With no ``end``, the report of its start."""
    place = channel.center_hz, channel.bandwidth_hz, start, channel
    return Transmission(f"{channel.name}@{start}", tuning, *place, end, end and "idle", snr_db)


def batch(states, names=("a", "b"), first_sample=0):
    """``states`` has a row for each window, and a column for each channel."""
    state = np.array(states, np.uint8).reshape(-1, len(names))
    start = first_sample + WINDOW * np.arange(len(state))
    occupied = state == State.OCCUPIED
    return DecisionBatch(
        group=group_of(tuple(Channel(name, 1e8 + 1e4 * at, 1e4) for at, name in enumerate(names))),
        start_sample=start,
        end_sample=start + WINDOW,
        new_samples=np.full(len(state), WINDOW),
        state=state,
        score=np.where(state == State.UNKNOWN, np.nan, 0.1 * state).astype(np.float32),
        snr_db=np.where(occupied, 7.3, np.nan).astype(np.float32),
        certain=occupied,
        floor_dbfs=np.where(state == State.UNKNOWN, np.nan, -50).astype(np.float32),
    )


def signal(start, end=None, center_hz=1e8, bandwidth_hz=1e4, tuning=TUNING, **measured):
    """With no ``end``, the report of its start."""
    place = center_hz, bandwidth_hz, start
    measured = {"id": f"{center_hz}@{start}", "ended_by": end and "idle", **measured}
    return Transmission(measured.pop("id"), tuning, *place, end_sample=end, **measured)
