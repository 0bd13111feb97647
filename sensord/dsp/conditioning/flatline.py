"""Input that has stopped moving is missing, not quiet."""

import numpy as np
from numpy.typing import NDArray

from sensord.frames import Samples
from sensord.jit import noalloc_kernel

RUN = 512
"""No receiver's noise repeats one value so many times, not even in two or three ADC levels."""


class Flatline:
    """Turns each sample that ends ``RUN`` equal ones into NaN, which every later stage heeds."""

    def __init__(self, antennas: int) -> None:
        self._last = np.zeros(antennas, np.complex64)
        self._runs = np.zeros(antennas, np.int64)

    def reset(self) -> None:
        self._runs[:] = 0

    def mark(self, samples: Samples) -> Samples:
        """Return ``(antenna, sample)`` itself if all of it moves, and otherwise a marked copy."""
        if not _pass_over(samples, self._last, self._runs):
            samples = samples.copy()
            _mark(samples, self._last, self._runs)
        return samples


@noalloc_kernel
def _pass_over(samples: Samples, last: Samples, runs: NDArray[np.int64]) -> bool:
    """If a few probes rule out a long run, count the run at the end and return True."""
    size = samples.shape[1]
    if size < RUN:
        return False
    for antenna in range(len(samples)):
        row = samples[antenna]
        if runs[antenna] >= RUN // 2:
            return False
        for probe in range(0, size - 1, RUN // 2):  # each costs a cache miss
            n, end = probe + 1, min(probe + RUN // 8, size)
            while n < end and row[n] == row[probe]:
                n += 1
            if n == end:
                return False
    for antenna in range(len(samples)):
        last[antenna], runs[antenna] = samples[antenna, -1], 1
        while samples[antenna, -1 - runs[antenna]] == last[antenna]:
            runs[antenna] += 1
    return True


@noalloc_kernel
def _mark(samples: Samples, last: Samples, runs: NDArray[np.int64]) -> None:
    for antenna in range(len(samples)):
        row, value, run = samples[antenna], last[antenna], runs[antenna]
        for n in range(row.size):
            run = run + 1 if row[n] == value else 1
            value = row[n]
            if run >= RUN:
                row[n] = np.nan
        last[antenna], runs[antenna] = value, run
