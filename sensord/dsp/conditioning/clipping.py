"""Where the converter clipped, and how much distortion that can have made.

    D = 0.3 q^1.5 min(2 q + w, 1)

bounds the distortion's power in a channel that is a share w of the band, at a full scale of 1,
where a share q of the I and Q values in a stretch lie on the rails. A hard limiter (q = 1) puts
0.18 into its third harmonic. The curve is fitted over carriers, PSK and noise that are clipped
less: the rarer the clipped values, the smaller their error, and the more evenly it spreads.

An input that is starved has no noise to dither its step, so the rounding error of a signal, which
has the power step² / 6, comes as harmonics. A share w + 1/8 of that bounds those in the channel.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sensord.dsp.levels import CLIP_LEVEL, on_rail
from sensord.frames import Floats, Samples
from sensord.jit import noalloc_kernel

STRETCH_SAMPLES = 64
_SCAN_VALUES = 1024
_CLIP_BITS = np.float32(CLIP_LEVEL).view(np.int32)


def count_clipped(
    samples: Samples, first_sample: int = 0, rails: Floats | None = None
) -> NDArray[np.int64]:
    """The clipped values of all antennas in each stretch that ``(antenna, sample)`` touches.

    ``rails`` is ``(antenna, 2)``, for `on_rail`, if these samples continue others.
    """
    rails = np.zeros((len(samples), 2), np.float32) if rails is None else rails
    skip = first_sample % STRETCH_SAMPLES
    counts = np.zeros((skip + samples.shape[1]) // STRETCH_SAMPLES + 1, np.int64)
    _count(samples.view(np.float32), 2 * skip, rails, counts)
    return counts


class Clipped(NamedTuple):
    """The stretches that clipped, by their number in the stream, and how many values of each."""

    stretches: NDArray[np.int64]
    counts: NDArray[np.int64]
    step: float = 0.0
    """The converter's, while the input is starved."""


_NONE = Clipped(np.zeros(0, np.int64), np.zeros(0, np.int64))


class ClipLog:
    """Remembers the stretches that clipped, for ``reach`` samples before the latest block."""

    clipped: Clipped
    """It is replaced and never changed, so it can be handed to a log on another thread."""

    def __init__(self, antennas: int, reach: int = 0) -> None:
        self._values, self._reach = 2 * antennas * STRETCH_SAMPLES, reach
        self._rails = np.zeros((antennas, 2), np.float32)
        self.restart(0)

    def restart(self, first_sample: int) -> None:
        self._position, self.clipped = first_sample, _NONE

    def add(self, samples: Samples, peak: float = np.inf, step: float = 0.0) -> None:
        """The samples are not read if their ``peak``, of I and Q, is known to be too low."""
        first, (stretches, counts, last_step) = self._position, self.clipped
        self._position += samples.shape[1]
        if stretches.size or step != last_step:
            kept = stretches >= (first - self._reach) // STRETCH_SAMPLES - 1
            self.clipped = stretches, counts, _ = Clipped(stretches[kept], counts[kept], step)
        if peak < CLIP_LEVEL and samples.size:  # an empty block compiles it all
            return
        new = count_clipped(samples, first, self._rails)
        (at,) = new.nonzero()
        if at.size:  # a stretch may lie in two blocks
            stretches = np.r_[stretches, at + first // STRETCH_SAMPLES]
            joined, starts = np.unique(stretches, return_index=True)
            self.clipped = Clipped(joined, np.add.reduceat(np.r_[counts, new[at]], starts), step)

    def distortion(self, start: NDArray[np.int64], end: NDArray[np.int64], width: float) -> Floats:
        """The mean of D over the stretches that end in each range."""
        stretches, counts, _ = self.clipped
        if not stretches.size:
            return np.zeros(len(start), np.float32)
        first, last = np.searchsorted(stretches, np.array([start, end]) // STRETCH_SAMPLES)
        clipped = counts / self._values
        totals = np.r_[0, np.cumsum(0.3 * clipped**1.5 * np.minimum(2 * clipped + width, 1))]
        mean = (totals[last] - totals[first]) * STRETCH_SAMPLES / (end - start)
        return np.asarray(mean, np.float32)

    def rounding(self, width: float) -> float:
        """The most that a signal's rounding can put into this share of the band."""
        return self.clipped.step**2 / 6 * (width + 1 / 8)


@noalloc_kernel
def _count(values: Floats, skip: int, rails: Floats, counts: NDArray[np.int64]) -> None:
    for antenna in range(len(values)):
        for start in range(0, values.shape[1], _SCAN_VALUES):
            part, peak = values[antenna, start : start + _SCAN_VALUES], np.int32(0)
            bits = part.view(np.int32)  # they order as the magnitudes do, and vectorise
            for n in range(bits.size):
                peak = max(peak, np.int32(bits[n] & np.int32(0x7FFFFFFF)))
            for n in range(part.size if peak >= _CLIP_BITS else 0):
                if on_rail(part[n], rails[antenna]):
                    counts[(skip + start + n) // (2 * STRETCH_SAMPLES)] += 1
