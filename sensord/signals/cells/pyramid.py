"""What no signal explains, averaged over 8, 64, 512 and 4,096 rows: the longer, the fainter."""

from collections.abc import Callable
from functools import partial

import numpy as np

from sensord.dsp.spectrogram import Box
from sensord.dsp.spectrum import BINS
from sensord.frames import Floats, Mask
from sensord.signals.cells.screen import LENGTHS, Cell, Screen

FACTOR = 8
_TIERS = 4
_KEPT = 32


class Tier:
    """A ring of rows, each the mean of ``stride`` rows of the spectrogram."""

    def __init__(self, antennas: int, stride: int) -> None:
        self.stride, self.end, self.screened = stride, 0, 0
        self.planes = np.zeros((_KEPT, antennas, antennas, BINS), np.float32)
        # The spectrogram's own rows are screened by power alone, so the first tier goes over them.
        shortest = 0 if stride == FACTOR and antennas > 1 else 2
        self.screen = Screen(stride, LENGTHS[shortest:], antennas)

    @property
    def start(self) -> int:
        return max(self.end - _KEPT, 0)

    def add(self, planes: Floats) -> None:
        self.planes[self.end % _KEPT] = planes
        self.end += 1

    def scanner(self, reference: Mask) -> Callable[[bool], list[Cell]]:
        """Screens the rows that have come since the last call, as often as it is asked to."""
        first, self.screened = self.screened, self.end
        return partial(self.screen.scan, self.planes, first, self.end, reference)

    def mean(self, start: int, end: int) -> Floats:
        at = np.arange(start, end) % _KEPT
        return np.asarray(self.planes[at].mean(axis=0))

    def residual(self, start: int, end: int, beam: Floats) -> Floats:
        """``(row, bin)``, as `Rows.residual`."""
        antennas = self.planes.shape[1]
        weights = beam if beam.size else np.eye(antennas, dtype=np.float32) / antennas
        rows = np.einsum("ij,rijf->rf", weights, self.planes)
        return np.asarray(rows[np.arange(start, end) % _KEPT])

    def erase(self, box: Box) -> None:
        """Every row that touches this box of the spectrogram."""
        start, end = box.start // self.stride, -(-box.end // self.stride)
        if (start := max(start, self.start)) < (end := min(end, self.end)):
            self.planes[np.arange(start, end) % _KEPT, :, :, box.low : box.high] = 0


class Pyramid:
    def __init__(self, antennas: int) -> None:
        self.tiers = [Tier(antennas, FACTOR**n) for n in range(1, _TIERS + 1)]

    def add(self, planes: Floats) -> None:
        """The next row of the first tier."""
        self.tiers[0].add(planes)
        for finer, tier in zip(self.tiers, self.tiers[1:], strict=False):
            if finer.end % FACTOR:
                return
            tier.add(finer.mean(finer.end - FACTOR, finer.end))

    def complete(self, tier: Tier) -> None:
        """Give it a last row, as if nothing more were on the air."""
        index = self.tiers.index(tier)
        finer = self.tiers[index - 1]
        if index and (count := finer.end - tier.end * FACTOR) > 0:
            tier.add(finer.mean(finer.end - count, finer.end) * np.float32(count / FACTOR))

    def erase(self, box: Box) -> None:
        for tier in self.tiers:
            tier.erase(box)
