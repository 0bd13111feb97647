"""Jumps of the whole band's level, and which of them are the receiver's.

A transmitter that raises an array's power by d gives a share 1 - exp(-d) of it one direction, so
a jump with far less is the gain's or the noise's. One antenna has only time to go by: a fall is
the noise's, and so is the return from a single dip. Dips that recur are the gaps of a signal.
"""

import math

from sensord.jit import noalloc_kernel
from sensord.noise.background.band import Band
from sensord.noise.background.gate import FALL_WINDOWS, LOW, STRONG, SUSPECT

PATIENCE_S = 10.0
"""The longest dip, and the longest that a featureless rise counts as a signal: a usual call."""
LARGEST = 15 / 10 * math.log(10)
"""15 dB, as when a terminated input gets its antenna. Noise does not jump by more."""

NONE, JUMP, FALL, RETURN, UNSURE = range(5)
"""The level is as expected, or a signal raises it; it has jumped with no direction; it is under the
floor; it is back from a dip; it may be on its way back."""

_SAME_DEPTH, _DEPTH_ERROR = 1.5 / 10 * math.log(10), 1 / 8
"""Two dips are alike within a tuner's step of gain, and the converter's noise blurs their depth."""
_ARRAY_SIGMAS = 9.0
"""In one channel of two antennas, a smaller jump does not show whether it has a direction."""


class Jumps:
    depth: float
    """Of the present dip or the last one."""
    dip_s: float
    """Time left in which the floor may come back up."""
    recur_s: float
    """Time left in which another dip would be a gap."""
    low_s: float
    between: int
    """Windows in a row between the dip and the floor before it."""


@noalloc_kernel
def explain(
    jumps: Jumps, band: Band, rise: float, last: float, deviation: float, antennas: int, spare: int
) -> int:
    """``rise`` is over the floor, and ``last`` was the rise of the window before.

    ``spare`` is how many more windows than one a single edge can lie in.
    """
    own_sigmas = abs(rise) / math.sqrt(band.sample_var * band.members)
    # Under a coherent signal the floor falls behind the drift, so only what is new has jumped.
    jump = abs(rise) if band.in_space < SUSPECT else min(abs(rise), abs(rise - last))
    undirected = band.directed < -math.expm1(-jump) / 2 and band.in_frequency < SUSPECT
    shows = own_sigmas * math.sqrt((antennas - 1) * band.members) > _ARRAY_SIGMAS
    if undirected and shows and own_sigmas > SUSPECT:
        return JUMP
    if rise < LOW * deviation:
        return FALL
    features = max(band.in_space, band.in_frequency)
    if jumps.dip_s > 0 and rise > -LOW * deviation and features < STRONG:
        if abs(rise - jumps.depth) < -LOW * deviation + _DEPTH_ERROR * jumps.depth:
            return RETURN
        if rise < jumps.depth and jumps.between <= spare:
            return UNSURE
    return NONE


@noalloc_kernel
def advance(
    jumps: Jumps, kind: int, rise: float, sigmas: float, agc_acts: bool, low: int, window_s: float
) -> bool:
    """Note a window, the last of ``low`` under the floor. Return whether the floor moves to it."""
    jumps.dip_s, jumps.recur_s = jumps.dip_s - window_s, jumps.recur_s - window_s
    jumps.low_s = jumps.low_s + window_s if kind == FALL else 0.0
    jumps.between = jumps.between + 1 if sigmas > SUSPECT else 0
    if kind in (JUMP, RETURN) and jumps.dip_s > 0:
        jumps.dip_s, jumps.recur_s = 0.0, PATIENCE_S
    # Were the floor to follow an AGC down, the noise would return as a signal.
    if kind == FALL and low >= FALL_WINDOWS and (not agc_acts or jumps.low_s > PATIENCE_S):
        depth = jumps.depth * (jumps.dip_s > 0) - rise
        recurs = jumps.recur_s > 0 and abs(depth - jumps.depth) < _SAME_DEPTH
        jumps.depth = depth
        jumps.dip_s = (PATIENCE_S + window_s) * (depth < LARGEST and not recurs)
        return True
    return kind in (JUMP, RETURN)
