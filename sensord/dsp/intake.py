"""The stages from raw samples to covariance windows.

Nothing that is decided later feeds back into them, so they may be a block or more ahead.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from sensord.dsp.conditioning.clipping import Clipped
from sensord.dsp.frontend import FrontEnd, PlacedFrames, conditioner_for
from sensord.frames import IQBlock, Samples

_MOST_VALUES = 1 << 19
"""In a stretch, over all antennas. A longer one would leave the cache between two stages."""


@dataclass(slots=True)
class Stretch:
    """Conditioned samples, and what was measured in them."""

    block: IQBlock
    clipped: Clipped
    peak: float
    """The largest I or Q magnitude that went into the conditioner."""
    first: bool
    last: bool
    """Whether it begins, and whether it ends, an unbroken run of the stream."""
    windows: list[PlacedFrames] = field(default_factory=list)
    """Those that it completes, for each front end."""


class Intake:
    """``search_reach`` is how many samples back a search for signals may ask what clipped."""

    def __init__(self, fronts: Sequence[FrontEnd], search_reach: int) -> None:
        self._fronts, self._antennas = fronts, fronts[0].antennas
        self.conditioner = conditioner_for(fronts, search_reach)
        self._longest = _MOST_VALUES >> (self._antennas - 1).bit_length()
        self._position: int | None = None
        """The index that continues the stream; None before the first block and after a break."""
        self._conditioned = 0
        """The index of the next sample out of the conditioner."""

    def cut(self, block: IQBlock) -> list[IQBlock]:
        """Check a block, and cut it to pieces that `condition` can take in turn."""
        samples, longest = block.samples, self._longest
        if samples.dtype != np.complex64 or samples.shape[:-1] != (self._antennas,):
            raise ValueError(
                f"expected complex64 of shape ({self._antennas}, n), "
                f"not {samples.dtype} of shape {samples.shape}"
            )
        if samples.shape[1] <= longest:
            return [block]
        starts = range(0, samples.shape[1], longest)
        return [IQBlock(samples[:, n : n + longest], block.first_sample + n) for n in starts]

    def condition(self, block: IQBlock) -> list[Stretch]:
        """After a gap, the stretch that ends the earlier run comes first."""
        stretches = []
        if first := block.first_sample != self._position:
            stretches, self._conditioned = self.pause(), block.first_sample
            self.conditioner.restart(block.first_sample)
        self._position = block.end_sample
        samples = self.conditioner.push(block.samples)
        stretches.append(self._stretch(samples, self.conditioner.peak, first=first, last=False))
        return stretches

    def pause(self) -> list[Stretch]:
        """What the conditioner holds back, if a run has begun."""
        if self._position is None:
            return []
        self._position = None
        return [self._stretch(self.conditioner.flush(), 0.0, first=False, last=True)]

    def measure(self, stretches: list[Stretch]) -> list[Stretch]:
        """Fill in their ``windows``."""
        for stretch in stretches:
            for front in self._fronts:
                if stretch.first:
                    front.restart(stretch.block.first_sample)
                stretch.windows.append(front.measure(stretch.block.samples, last=stretch.last))
        return stretches

    def _stretch(self, samples: Samples, peak: float, *, first: bool, last: bool) -> Stretch:
        block = IQBlock(samples, self._conditioned)
        self._conditioned = block.end_sample
        return Stretch(block, self.conditioner.clipping.clipped, peak, first, last)
