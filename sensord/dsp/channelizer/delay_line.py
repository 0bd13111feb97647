"""Samples that a filter still needs."""

import numpy as np

from sensord.frames import Samples

SLACK = 64
"""A kernel may read so far past the last sample."""


class DelayLine:
    """A queue along the last axis. ``shape`` is that of the others."""

    def __init__(self, *shape: int) -> None:
        self.room: Samples = np.empty((*shape, 0), np.complex64)
        """C-contiguous, for kernels. Its first ``size`` samples are held."""
        self.size = 0

    @property
    def samples(self) -> Samples:
        return self.room[..., : self.size]

    def append(self, block: Samples) -> None:
        *shape, capacity = self.room.shape
        if list(block.shape[:-1]) != shape:
            raise ValueError(f"expected {shape} rows, not {block.shape[:-1]}")
        end = self.size + block.shape[-1]
        if end + SLACK > capacity:
            held, self.room = self.samples, np.zeros((*shape, end * 3 // 2 + SLACK), np.complex64)
            self.samples[:] = held
        self.room[..., self.size : end] = block
        self.size = end

    def drop(self, count: int) -> None:
        """Forget the oldest ``count`` samples."""
        if count:
            self.room[..., : self.size - count] = self.room[..., count : self.size]
            self.size -= count
