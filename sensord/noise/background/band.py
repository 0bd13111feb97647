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
"""Noise leaves one channel in 400 out."""
_BISECTIONS = 14
"""They find a level to 0.005 dB in a span of 80."""


class ChannelLevel:
    """One channel in the present window."""

    usable: bool
    known: bool
    """Its noise has been measured, so that it can speak for the band."""
    member: bool
    heard: float
    noise: float
    """The mean diagonals of its matrix and of its noise covariance N."""
    level: float
    """The log of its power over N."""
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
    featureless: bool


@noalloc_kernel
def measure(band: Band, readings: Records, expected: float) -> None:
    low, level, band.highest = math.inf, expected, -math.inf
    for channel in range(len(readings)):
        if readings[channel].usable:
            low = min(low, readings[channel].level)
            band.highest = max(band.highest, readings[channel].level)
    known, under = _count(readings, math.inf), _count(readings, expected)
    if 4 * under < known or 2 * under > known:
        rank, level = known // 2 + 1 if 2 * under > known else (known + 3) // 4, band.highest
        for _ in range(_BISECTIONS * (low < level)):  # which needs no room to sort in
            middle = (low + level) / 2
            low, level = (low, middle) if _count(readings, middle) >= rank else (middle, level)
    for _ in range(1 + (known > 1)):  # the second time about the mean, which takes out the bias
        level = _gather(band, readings, level)


@noalloc_kernel
def _gather(band: Band, readings: Records, anchor: float) -> float:
    members, level, sample_var, in_space, in_frequency, directed = 0, 0.0, 0.0, 0.0, 0.0, 0.0
    for channel in range(len(readings)):
        own: ChannelLevel = readings[channel]
        own.member = own.known and (own.level - anchor) ** 2 < _MEMBER_SIGMAS**2 * own.variance
        if own.member:
            members, level, sample_var = members + 1, level + own.level, sample_var + own.sample_var
            in_space, in_frequency = in_space + own.in_space, in_frequency + own.in_frequency
            directed += own.directed
    band.members, band.level = members, level / members if members else anchor
    if members:
        band.sample_var, band.directed = sample_var / members**2, directed / members
        band.in_space, band.in_frequency = in_space / members, in_frequency / members
        band.featureless = max(band.in_space, band.in_frequency) < SUSPECT
    return band.level


@noalloc_kernel
def _count(readings: Records, limit: float) -> int:
    count = 0
    for channel in range(len(readings)):
        count += readings[channel].known and readings[channel].level <= limit
    return count
