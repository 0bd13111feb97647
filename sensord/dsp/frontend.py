"""IQ to covariance frames, for the channels of one filter bank."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sensord.dsp.channelizer.bank import Bank
from sensord.dsp.conditioning import Conditioner
from sensord.dsp.covariance import LAGS_TO_BANDS
from sensord.dsp.ring import CovarianceRing
from sensord.frames import CovarianceFrames, Floats, Samples


class PlacedFrames(NamedTuple):
    """`CovarianceFrames`, and the input samples at which each starts and ends."""

    start: NDArray[np.int64]
    end: NDArray[np.int64]
    matrices: Samples
    bands: Floats

    def part(self, frames: slice) -> "PlacedFrames":
        return PlacedFrames._make(array[frames] for array in self)


class FrontEnd:
    """A bank and its ring, and where their windows lie in the input."""

    def __init__(self, bank: Bank, antennas: int) -> None:
        self.bank = bank
        self.window, self.hop = bank.channels[0].window, bank.channels[0].hop
        self.antennas = antennas
        self._ring = CovarianceRing(antennas, self.window, self.hop, bank.dc_cycles)
        self._ends = np.array([[0], [self.window]])
        self._origin = self._frames = 0

    @property
    def passband(self) -> Floats:
        """``(channel, BANDS)``: the sub-band powers that white input gives."""
        lags = self.bank.noise_lags
        return np.asarray(1 + ((lags[:, 1:] / lags[:, :1]) @ LAGS_TO_BANDS.T).real, np.float32)

    def restart(self, first_sample: int) -> None:
        """Forget all input. The next begins at this index."""
        self.bank.reset()
        self._ring.reset()
        self._origin, self._frames = first_sample, 0

    def measure(self, samples: Samples, *, last: bool = False) -> PlacedFrames:
        """The windows that these complete. After the ``last`` samples, call `restart`."""
        windows = self._place(self._ring.push(self.bank.process(samples)))
        if last:
            held_back = self._place(self._ring.push(self.bank.flush()))
            return PlacedFrames._make(np.r_[a, b] for a, b in zip(windows, held_back, strict=True))
        return windows

    def windows_after(self, samples: int) -> int:
        """How many windows `measure` gives in all, for so many samples from a `restart`."""
        return max(0, (self.bank.outputs_after(samples) - self.window) // self.hop + 1)

    def _place(self, frames: CovarianceFrames) -> PlacedFrames:
        bank, first = self.bank, self._frames * self.hop
        self._frames += len(frames.matrices)
        if bank.decimation == 1 and not bank.offset:
            start = np.arange(
                self._origin + first, self._origin + self._frames * self.hop, self.hop
            )
            return PlacedFrames(start, start + self.window, frames.matrices, frames.bands)
        edges = np.arange(first, self._frames * self.hop, self.hop) + self._ends
        edges = (edges * bank.decimation + (bank.offset + 0.5)).astype(np.int64) + self._origin
        return PlacedFrames(edges[0], edges[1], frames.matrices, frames.bands)


def conditioner_for(fronts: Sequence[FrontEnd], search_reach: int = 0) -> Conditioner:
    """The one that comes before these, which all take the same stream.

    A search for signals takes it too, if one looks back ``search_reach`` samples.
    """
    banks = [front.bank for front in fronts]
    # A bank holds back less than a window and its filter's length, twice over.
    reach = max(4 * (f.window * f.bank.decimation + 2 * f.bank.offset) for f in fronts)
    image = search_reach > 0 or any(type(bank) is not Bank for bank in banks)
    return Conditioner(fronts[0].antennas, max(int(reach), search_reach), image=image)
