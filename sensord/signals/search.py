"""From the cells that stand out to new tracks, the strongest first."""

from collections.abc import Callable, Generator, Iterator

import numpy as np
from scipy import ndimage

from sensord.dsp.planes import beam_weights, unpack
from sensord.dsp.spectrogram import TILE_ROWS, Box
from sensord.dsp.spectrum import BINS
from sensord.frames import Floats
from sensord.noise.bins import BinFloor
from sensord.signals.cells import extent
from sensord.signals.cells.pyramid import FACTOR, Pyramid, Tier
from sensord.signals.cells.rows import NO_BEAM, Rows
from sensord.signals.cells.screen import FEWEST_COHERENT_SAMPLES, LENGTHS, Cell, Screen
from sensord.signals.judge import CellJudge
from sensord.signals.plane import PAD_BINS
from sensord.signals.track import EXCESS, HEARD, NOISE, ROWS, Track

_MOST_FOUND = 256
"""In one search: about as many as fit side by side."""
_REGION, _REGION_EXCESS = (3, 3), 5.0
"""Rows and bins, and a mean excess that noise does not reach in them."""
_STRONG_SIGMAS = 30.0
_BEAM_SNR = 0.3
"""A fainter signal on an array is followed along its direction, and any other by its power."""


class Search:
    """Its iterators look again after each track, which must have been claimed by then."""

    def __init__(
        self, rows: Rows, floor: BinFloor, judge: CellJudge, may_follow: Callable[[], bool]
    ) -> None:
        self._rows, self._floor, self._judge, self._may_follow = rows, floor, judge, may_follow
        self.passed_over = 0
        """About so many signals came when no more might be followed."""
        self._antennas = len(floor.whitener)
        self._pyramid = Pyramid(self._antennas)
        self._screen = Screen(1, LENGTHS, self._antennas)
        self._screened = self._summed = 0

    def erase(self, box: Box) -> None:
        """A signal has turned out to be here, in rows that may have been summed already."""
        if box.start < self._summed:
            self._pyramid.erase(box)

    def in_rows(self, end: int) -> Iterator[Track]:
        """In the cells that end by this row."""
        rows, first, self._screened = self._rows, self._screened, end
        start, reference = max(first - LENGTHS[-1], 0), rows.reference

        def scan(learn: bool) -> list[Cell]:
            image = rows.residual(start, end).reshape(-1, 1, 1, BINS)
            cells = self._screen.scan(image, first - start, end - start, reference, learn)
            return [cell._replace(box=_shifted(cell.box, start)) for cell in cells]

        if end > first:
            flooded = yield from self._tracks(scan, rows.mean_residual, 1)
            if flooded:
                self._pass_over(start, end)

    def in_tiers(self, end: int, *, last: bool = False) -> Iterator[Track]:
        """In longer cells, once the rows before this one are settled."""
        for start in range(self._summed, end, FACTOR):
            stop = min(start + FACTOR, end)
            self._pyramid.add(self._rows.mean_residual(start, stop) * ((stop - start) / FACTOR))
        self._summed = end
        for tier in self._pyramid.tiers:
            if last:
                self._pyramid.complete(tier)
            if tier.end > tier.screened:
                yield from self._tracks(tier.scanner(self._rows.reference), tier.mean, tier.stride)

    def _tracks(
        self, scan: Callable[[bool], list[Cell]], mean: Callable[[int, int], Floats], stride: int
    ) -> Generator[Track, None, bool]:
        """Return whether some are left."""
        for found in range(_MOST_FOUND):
            for cell in scan(not found):
                start, end, low, high = cell.box
                planes = mean(start, end)[..., low:high]
                if self._judge.accepts(cell, planes):
                    if not self._may_follow():
                        return True
                    yield from self._explain(
                        Box(start * stride, end * stride, low, high), cell, planes
                    )
                    break
            else:
                return False
        return True

    def _pass_over(self, start: int, end: int) -> None:
        """Count and dismiss the strong regions that begin in these rows, at a fixed cost."""
        image = ndimage.uniform_filter(self._rows.residual(start, self._rows.end), _REGION)
        labels, _ = ndimage.label(image > _REGION_EXCESS)
        for time, band in ndimage.find_objects(labels):
            if start + time.start < end:
                low, high = max(band.start - PAD_BINS, 0), band.stop + PAD_BINS
                self._rows.dismiss(Box(start + time.start - 1, start + time.stop + 1, low, high))
                self.passed_over += 1

    def _explain(self, seed: Box, cell: Cell, planes: Floats) -> Iterator[Track]:
        """A signal adds power from one direction. Where it lacks, the floor has learnt one."""
        values, directions = np.linalg.eigh(unpack(planes.mean(axis=2)))
        coherent = self._antennas > 1 and cell.samples >= FEWEST_COHERENT_SAMPLES
        rest = values[1:-1].mean() if self._antennas > 2 else 0
        if coherent and rest - values[0] > values[-1] - rest and values.mean() < _BEAM_SNR:
            self._floor.relearn(slice(seed.low, seed.high))
            self._rows.dismiss(seed)
            self._pyramid.erase(seed)
        elif coherent and values.mean() < _BEAM_SNR:
            track = self._fit(seed, beam_weights(directions[:, -1]))
            clear = values[-1] > 2 * abs(values[:-1]).max()
            track.direction = directions[:, -1] if clear else None
            yield track
        else:
            track = self._fit(seed, NO_BEAM, strong=cell.sigmas > _STRONG_SIGMAS)
            track.direction = self._rows.direction(track.box) if self._antennas > 1 else None
            yield track

    def _fit(self, seed: Box, beam: Floats, *, strong: bool = False) -> Track:
        """In the finest rows that still hold the seed."""
        rows = self._rows
        sources: list[tuple[Rows | Tier, int]] = [(rows, 1)]
        sources += [(tier, tier.stride) for tier in self._pyramid.tiers]
        source, stride = next(pair for pair in sources if pair[0].start * pair[1] <= seed.start)
        # What is strong cannot have begun long before the rows that it was found in.
        first = max(source.start, seed.start - TILE_ROWS - 8 if strong and stride == 1 else 0)
        image = source.residual(first, source.end, beam)
        start, end = seed.start // stride - first, min(seed.end // stride - first, len(image))
        samples = stride * (1 if beam.size else self._antennas)
        box = extent.fit_box(image, seed._replace(start=start, end=end), samples)

        spectrum = image[box.start : box.end].mean(axis=0)
        snr = max(float(spectrum[box.low : box.high].mean()), 1e-3)
        since = image[box.end : max(rows.start // stride - first, 0), box.low : box.high]
        deficit = -extent.evidence(since.mean(axis=1), snr, samples * box.bins).sum()
        start, end = (first + box.start) * stride, min((first + box.end) * stride, rows.end)
        box = box._replace(start=min(start, end - 1), end=end)
        track = Track(box, snr, beam, self._antennas, stride, min(max(deficit, 0), extent.LOST))
        if (gone := min(end, rows.start) - start) > 0:
            noise = self._floor.level * self._floor.noise
            track.sums[EXCESS], track.sums[NOISE], track.sums[ROWS] = spectrum, noise, 1
            track.sums[HEARD] = spectrum * noise / max(len(beam), 1)
            track.sums *= gone
        return track


def _shifted(box: Box, rows: int) -> Box:
    return box._replace(start=box.start + rows, end=box.end + rows)
