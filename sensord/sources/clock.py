"""The time of day of sample 0, and the rate at which samples really come.

Every other sample's time follows from its index, by `frames.sample_time_ns`.
"""

import math
import time

from sensord.frames import StreamInfo, sample_time_ns

_PERIOD_S = 2.0
_MAX_DRIFT = 2e-4
"""The most that a radio's crystal runs fast."""


def origin_by_file(info: StreamInfo) -> int | None:
    """For a history, a recording that states no time ended when its file was last modified."""
    if info.start_time_ns is not None or info.modified_ns is None:
        return None
    return origin_at(info.total_samples or 0, info.sample_rate_hz, info.modified_ns)


def _fixed_origin(info: StreamInfo) -> int:
    """With no time stated, a recording counts from 0, and a simulation starts now."""
    if info.start_time_ns is not None:
        return info.start_time_ns
    return time.time_ns() if info.modified_ns is None else 0


def origin_at(sample: int, sample_rate_hz: float, time_ns: int) -> int:
    """The time of sample 0, given that of another."""
    return time_ns - sample_time_ns(sample, sample_rate_hz, 0)


class SampleClock:
    """Every block is late by some amount, so the least late of recent blocks tells the time.

    Comparing those blocks from one period to the next gives a rate that jitter hardly touches.

    A pipe may hold a radio's samples or a file's. So that a file's do not crowd into the time that
    reading them takes, its origin moves back no faster than a crystal could make it.
    """

    def __init__(self, info: StreamInfo) -> None:
        self._rate_hz = info.sample_rate_hz
        self._live = info.live
        self._fixed_origin_ns = None if info.live or info.piped else _fixed_origin(info)
        self._piped = info.piped
        self._least_origin_s = self._last_arrival_s = -math.inf
        self._period_end_s = -math.inf
        self._best = self._previous = (math.inf, 0.0, 0)
        """(the monotonic time of sample 0 that a block implies, its arrival, its end sample)"""
        self._end_sample = -1
        self._unbroken = 0
        self._last_rate_hz: float | None = None
        self.measured_rate_hz: float | None = None
        """The higher of the last two measurements, so that one stall is not a low rate."""
        self.least_rate_hz = 0.0
        """The lower of the two, so that catching up after a stall is not a high rate."""

    def observe(self, end_sample: int, arrived_s: float) -> None:
        if end_sample == self._end_sample:
            return
        self._end_sample = end_sample
        if arrived_s > self._period_end_s:
            self._measure()
            self._previous, self._best = self._best, (math.inf, 0.0, 0)
            self._period_end_s = arrived_s + _PERIOD_S
        self._best = min(
            self._best, (arrived_s - end_sample / self._rate_hz, arrived_s, end_sample)
        )
        if self._piped:
            self._least_origin_s -= _MAX_DRIFT * (arrived_s - self._last_arrival_s)
            self._least_origin_s, self._last_arrival_s = self._origin_s(), arrived_s

    def pause(self) -> None:
        """The radio holds samples back on purpose, which says nothing about its rate."""
        self._unbroken = 0

    def origin_ns(self) -> int:
        """The UTC time of sample 0, by the system clock as it is now."""
        if self._fixed_origin_ns is not None:
            return self._fixed_origin_ns
        origin_s = min(self._origin_s(), time.monotonic())
        return round(origin_s * 1e9) + time.time_ns() - time.monotonic_ns()

    def _origin_s(self) -> float:
        return max(min(self._best[0], self._previous[0]), self._least_origin_s)

    def _measure(self) -> None:
        self._unbroken += 1
        elapsed_s = self._best[1] - self._previous[1]
        if self._unbroken > 2 and elapsed_s > _PERIOD_S / 2 and self._live:
            rate_hz = (self._best[2] - self._previous[2]) / elapsed_s
            if self._last_rate_hz is not None:
                self.least_rate_hz, self.measured_rate_hz = sorted([rate_hz, self._last_rate_hz])
            self._last_rate_hz = rate_hz
