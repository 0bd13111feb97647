"""What a history keeps of the samples themselves: when they clipped, and their spectrum.

The cost is bounded at any sample rate. The spectrum comes from *looks* at one antenna, each of
them Welch's estimate over a few Hann windows end to end, on a scale where a tone reads its level.
"""

import math
from dataclasses import dataclass

import numpy as np

from sensord.dsp.conditioning.clipping import STRETCH_SAMPLES, count_clipped
from sensord.dsp.levels import is_possible
from sensord.dsp.spectrum import BINS, NOISE_BANDWIDTH, periodograms
from sensord.frames import Floats, IQBlock, Samples, StreamInfo, Tuning
from sensord.scan.tuning.stream import TunedBlock

LOOK_SAMPLES = 8 * BINS
LOOKS_A_SECOND = 50
_LOOKS_A_READING = 8
_MOST_CHECKED_HZ = 16e6
"""Samples a second, over all antennas, above which only some blocks are checked for clipping."""


@dataclass(frozen=True)
class Reading:
    """Of an unbroken stretch at one tuning."""

    tuning: Tuning
    middle_sample: int
    clipped_samples: int
    powers: Floats
    """``(look, BINS)``, from the band's lower edge upwards. There may be no look."""


class Meter:
    def __init__(self, info: StreamInfo) -> None:
        self._info, self._tuning = info, info.tuning
        self._spacing = max(round(info.sample_rate_hz / LOOKS_A_SECOND), LOOK_SAMPLES)
        self._check_every = math.ceil(info.antennas * info.sample_rate_hz / _MOST_CHECKED_HZ)
        self._looks = np.empty((_LOOKS_A_READING, LOOK_SAMPLES), np.complex64)
        self._first = self._end = self._clipped = self._blocks = self._antenna = 0

    def push(self, block: IQBlock) -> list[Reading]:
        """Return the readings that this block completes."""
        tuning = block.tuning if isinstance(block, TunedBlock) else self._info.tuning
        readings = []
        if block.first_sample != self._end or tuning != self._tuning:
            readings = self.flush()
            self._tuning, self._first, self._end = tuning, block.first_sample, block.first_sample
        self._blocks += 1
        while self._end < block.end_sample:
            full = self._first + _LOOKS_A_READING * self._spacing
            part = block.samples[:, self._end - block.first_sample : full - block.first_sample]
            self._gather(part[self._antenna])
            self._clipped += part.shape[1] if block.clipping else self._count_clipped(part)
            self._end += part.shape[1]
            if self._end == full:
                readings += self.flush()
        return readings

    def flush(self) -> list[Reading]:
        """The reading that is under way, if any."""
        if not (length := self._end - self._first):
            return []
        looks = (length - LOOK_SAMPLES) // self._spacing + 1
        powers = _powers(self._looks[:looks])
        if looks and not len(powers):  # this antenna is dead
            self._antenna = (self._antenna + 1) % self._info.antennas
        clipped, self._clipped, self._first = self._clipped, 0, self._end
        return [Reading(self._tuning, self._end - length // 2, clipped, powers)]

    def _gather(self, samples: Samples) -> None:
        first = self._end - self._first
        end = first + len(samples)
        for look in range(first // self._spacing, (end - 1) // self._spacing + 1):
            start = look * self._spacing
            low, high = max(start, first), min(start + LOOK_SAMPLES, end)
            if low < high:
                self._looks[look, low - start : high - start] = samples[low - first : high - first]

    def _count_clipped(self, samples: Samples) -> int:
        """A short stretch counts whole if any antenna touched full scale in it."""
        if self._blocks % self._check_every:
            return 0
        stretches = np.count_nonzero(count_clipped(np.ascontiguousarray(samples), self._end))
        return min(STRETCH_SAMPLES * int(stretches), samples.shape[1]) * self._check_every


def _powers(looks: Samples) -> Floats:
    """Those that are constant or have an impossible sample are left out."""
    with np.errstate(all="ignore"):
        powers = periodograms(looks, hop=BINS).mean(axis=1) * np.float32(NOISE_BANDWIDTH / BINS)
        live = is_possible(looks).all(axis=1) & (looks[:, :BINS] != looks[:, :1]).any(axis=1)
    return np.asarray(powers[live], np.float32)
