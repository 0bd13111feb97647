"""The level that the channels of a bank have in common, in one window.

It is the mean of those channels' log powers, each over its own noise, that lie within 3 standard
deviations of an anchor. The anchor is the level expected, unless three quarters of the channels
lie above that or most lie below: signals are many, but they only add power.
"""

import math

from sensord.jit import noalloc_kernel
from sensord.jit.records import Records
from sensord.noise.background.gate import SUSPECT

_MEMBER_SIGMAS = 3.0
_BISECTIONS = 14


class ChannelLevel:
    """One channel in the present window."""

    usable: bool
    known: bool
    """Its noise has been measured, so that it can speak for the band."""
    member: bool
    level: float
    """The log of its power over its noise covariance N."""
    sample_var: float
    """The variance of that in steady Gaussian noise."""
    variance: float
    """The same with the channel's own wander."""
    floor_var: float
    """The variance of the floor that it is measured against."""
    coherence: float
    """The mean square of the whitened coherences, over Gaussian noise's."""
    in_space: float
    in_frequency: float
    """How far the coherences and the highest sub-band are from noise, in standard deviations."""
    directed: float
    """The share of the power that would come from one direction, to give this matrix."""


class Band:
    highest: float
    """The level of the loudest channel."""
    members: int
    level: float
    sample_var: float
    """The variance of the level in steady Gaussian noise."""
    in_space: float
    in_frequency: float
    directed: float
    """The members' means."""


@noalloc_kernel
def measure(band: Band, readings: Records, expected: float) -> None:
    level, band.highest = expected, -math.inf
    for channel in range(len(readings)):
        if readings[channel].usable:
            band.highest = max(band.highest, readings[channel].level)
    known, under = _count(readings, math.inf), _count(readings, expected)
    if 4 * under < known:
        level = _ranked(readings, (known + 3) // 4)
    elif 2 * under > known:
        level = _ranked(readings, known // 2 + 1)
    for _ in range(1 + (known > 1)):  # the second time about the mean, which takes out the bias
        _gather(band, readings, level)
        level = band.level


@noalloc_kernel
def featureless(band: Band) -> bool:
    return max(band.in_space, band.in_frequency) < SUSPECT


@noalloc_kernel
def _gather(band: Band, readings: Records, anchor: float) -> None:
    members, level, sample_var, in_space, in_frequency, directed = 0, 0.0, 0.0, 0.0, 0.0, 0.0
    for channel in range(len(readings)):
        own: ChannelLevel = readings[channel]
        own.member = own.known and (own.level - anchor) ** 2 < _MEMBER_SIGMAS**2 * own.variance
        if own.member:
            members, level, sample_var = members + 1, level + own.level, sample_var + own.sample_var
            in_space, in_frequency = in_space + own.in_space, in_frequency + own.in_frequency
            directed += own.directed
    band.members, band.level = members, anchor
    if members:
        band.level, band.sample_var, band.directed = (
            level / members,
            sample_var / members**2,
            directed / members,
        )
        band.in_space, band.in_frequency = in_space / members, in_frequency / members


@noalloc_kernel
def _count(readings: Records, limit: float) -> int:
    count = 0
    for channel in range(len(readings)):
        own: ChannelLevel = readings[channel]
        count += own.known and own.level <= limit
    return count


@noalloc_kernel
def _ranked(readings: Records, rank: int) -> float:
    """The level that so many known channels do not exceed. Bisection needs no room to sort in."""
    low, high = math.inf, -math.inf
    for channel in range(len(readings)):
        own: ChannelLevel = readings[channel]
        if own.known:
            low, high = min(low, own.level), max(high, own.level)
    for _ in range(_BISECTIONS * (low < high)):
        middle = (low + high) / 2
        low, high = (low, middle) if _count(readings, middle) >= rank else (middle, high)
    return high
