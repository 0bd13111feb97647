"""A moving average over windows, for each channel."""

import numpy as np
from numpy.typing import NDArray

from sensord.errors import InputError
from sensord.frames import Floats
from sensord.jit import noalloc_kernel

MAX_AVERAGE = 1024

_MAX_BYTES = 1 << 30


class Boxcar:
    def __init__(self, windows: int, channels: int, size: int) -> None:
        if windows > MAX_AVERAGE or 4 * windows * channels * size > _MAX_BYTES:
            limit = min(MAX_AVERAGE, _MAX_BYTES // (4 * channels * size))
            raise InputError(f"average = {windows} is too long: give {limit} or less")
        self._kept = np.zeros((channels, windows, size), np.float32)
        self._sums = np.zeros((channels, size))
        self._seen = np.zeros(channels, np.int64)

    def reset(self) -> None:
        self._seen[:] = 0

    def push(self, values: Floats, usable: NDArray[np.bool_]) -> tuple[Floats, Floats]:
        """Average ``(frame, channel, size)``, starting afresh after a window that is not usable.

        Returns the means and, ``(frame, channel)``, the number of windows in each.
        """
        means, counts = np.zeros_like(values), np.ones(usable.shape, np.float32)
        _push(values, usable, self._kept, self._sums, self._seen, means, counts)
        return means, counts


@noalloc_kernel
def _push(
    values: Floats,
    usable: NDArray[np.bool_],
    kept: Floats,
    sums: NDArray[np.float64],
    seen: NDArray[np.int64],
    means: Floats,
    counts: Floats,
) -> None:
    _, windows, size = kept.shape
    for frame in range(len(values)):
        for channel in range(len(kept)):
            if not usable[frame, channel]:
                seen[channel] = 0
                continue
            slot, full = seen[channel] % windows, seen[channel] >= windows
            seen[channel] += 1
            counts[frame, channel] = count = min(seen[channel], windows)
            for n in range(size):
                new, old = values[frame, channel, n], kept[channel, slot, n]
                kept[channel, slot, n] = new
                if slot == 0:  # summed afresh once a lap, so that no error builds up
                    sums[channel, n] = 0
                    for k in range(count):
                        sums[channel, n] += kept[channel, k, n]
                else:
                    sums[channel, n] += np.float64(new) - (old if full else 0.0)
                means[frame, channel, n] = sums[channel, n] / count
