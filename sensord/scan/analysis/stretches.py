"""A scan's blocks, cut into visits, and those into stretches of one length.

So the findings do not depend on how the blocks came, and a visit's first windows are judged with
some of what follows them in hand.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sensord.frames import Samples, Tuning
from sensord.noise.response import Levels
from sensord.scan.tuning.stream import TunedBlock


@dataclass
class VisitPart:
    tuning: Tuning
    first_sample: int
    samples: Samples
    first: bool
    last: bool = False
    """These two are of its visit. The last stretch may be empty."""
    levels: Levels | None = None


class Cutter:
    """A visit ends where the tuning changes, at a gap, and at a block with no samples."""

    def __init__(self, length: int) -> None:
        self._length, self._filled = length, 0
        self._stretch: VisitPart | None = None

    def push(self, block: TunedBlock) -> Iterator[VisitPart]:
        samples, stretch = block.samples, self._stretch
        position = stretch and (stretch.tuning, stretch.first_sample + self._filled)
        if position != (block.tuning, block.first_sample) or not samples.size:
            yield from self.end_visit()
        while samples.size:
            stretch = self._stretch or self._begin(block, block.first_sample, first=True)
            taken, samples = np.hsplit(samples, [self._length - self._filled])
            stretch.samples[:, self._filled : self._filled + taken.shape[1]] = taken
            self._filled += taken.shape[1]
            if self._filled == self._length:
                self._begin(block, stretch.first_sample + self._length, first=False)
                yield stretch

    def end_visit(self) -> Iterator[VisitPart]:
        if stretch := self._stretch:
            stretch.samples, stretch.last = stretch.samples[:, : self._filled].copy(), True
            self._stretch = None
            yield stretch

    def _begin(self, block: TunedBlock, first_sample: int, *, first: bool) -> VisitPart:
        room = np.empty((len(block.samples), self._length), np.complex64)
        self._stretch, self._filled = VisitPart(block.tuning, first_sample, room, first), 0
        return self._stretch
