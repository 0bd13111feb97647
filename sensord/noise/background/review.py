"""Channels that have learnt nothing for long: has the noise changed, or is a signal still there?

The noise has changed if a fresh survey finds nothing standing in the channel, and its latest
windows hold no transmitter, nor anything narrow or coherent that was not there before.
"""

import math
from typing import NamedTuple

import numpy as np

from sensord.frames import LAGS, Mask, Reals
from sensord.noise.background import shape as shapes
from sensord.noise.background.gate import HINDSIGHT, RECENT
from sensord.noise.background.jumps import LARGEST, PATIENCE_S
from sensord.noise.background.memory import Memory
from sensord.noise.background.scatter import WIDEST
from sensord.noise.background.start import learn_windows, note_standing, over_survey
from sensord.noise.coherence import wave_snr
from sensord.noise.outlook import Outlook

_ASSIGNED_S = 2.0
"""An assigned floor may be too low, so it is reviewed sooner, at 1% of a core for the surveys."""
_LATE_SNR = 0.1
"""-10 dB: the faintest narrow or coherent signal that eight windows show."""


class Rise(NamedTuple):
    """For so long, these channels have read as occupied only because the noise had risen."""

    channels: Mask
    seconds: float
    db: float


def time_left_s(memory: Memory) -> Reals:
    """For each channel, until it must have been reviewed."""
    channels, window_s = memory.channels, memory.common["window_s"][0]
    patience_s = np.where(channels["noise"]["assigned"], _ASSIGNED_S, PATIENCE_S - 2 * window_s)
    return np.asarray(np.maximum(patience_s, RECENT * window_s) - channels["gate"]["held_s"])


def review(memory: Memory, outlook: Outlook, within_s: float) -> Rise | None:
    """Those that are due so soon, and those whose last quiet window came only a little later."""
    common, channels, left_s = memory.common[0], memory.channels, time_left_s(memory)
    lag_s = (HINDSIGHT + 1) * common["window_s"]
    due = left_s <= within_s + 2 * lag_s * (left_s.min() <= within_s)
    level, shape = common["drift"]["level"], channels["noise"]
    rises, standing = channels["levels"].mean(axis=1) - level, note_standing(memory, outlook)
    changed = due & ~standing & (shape["assigned"] | (rises < LARGEST))
    changed &= (channels["live"] == shape["live"][:, np.newaxis]).all(axis=1) & (shape["live"] > 0)
    for index in np.flatnonzero(changed).tolist():
        changed[index] = _is_noise(memory, index, outlook)

    measured = changed & ~shape["assigned"]
    risen, rise = measured & (rises > _LATE_SNR), None
    if risen.any():
        seconds, height = np.median(channels["gate"]["held_s"][risen]), np.median(rises[risen])
        rise = Rise(risen, float(seconds + lag_s), 10 / math.log(10) * float(height))
    if 2 * measured.sum() > np.sum(~shape["assigned"]):
        common["drift"]["level"] = level = level + np.median(rises[measured])
        common["drift"]["plateau"] = 0
        # A channel that holds a faint signal now would have read as occupied without it too.
        risen |= abs(channels["levels"].mean(axis=1) - level) < WIDEST
    # A calibration holds through a change of gain, but not through one of the noise itself.
    replaced = changed & ~(shape["calibrated"] & (rises < WIDEST))
    recent, bands = memory.recent.swapaxes(0, 1).copy(), channels["bands"].swapaxes(0, 1).copy()
    learn_windows(memory, recent, bands, common["levels"].copy(), np.tile(replaced, (RECENT, 1)))
    channels["replaced"] |= changed & (replaced | (rises > _LATE_SNR))
    channels["gate"]["quiet"][changed] = False
    channels["gate"]["held_s"][due | standing] = 0
    return rise


def _is_noise(memory: Memory, index: int, outlook: Outlook) -> bool:
    channel = memory.channels[index]
    shape = channel["noise"]
    live = shape["order"][: shape["antennas"]].astype(np.intp)
    matrix = memory.recent[index].mean(axis=0)[np.ix_(live, live)]
    heard, wave = over_survey(matrix, live, RECENT * shape["window"], outlook, index)
    if heard > math.exp(WIDEST) or wave:
        return False
    whitener = np.tril(memory.stacks[index, shapes.WHITENER, : len(live), : len(live)])
    ratios = channel["bands"].mean(axis=0) / shape["bands"].clip(0.1)
    narrow = (ratios.max() / np.median(ratios[shape["bands"] > 0.1]) - 1) / (LAGS + 1)
    late = max(narrow, wave_snr(whitener @ matrix @ whitener.conj().T))
    return bool(shape["assigned"] or late < _LATE_SNR)
