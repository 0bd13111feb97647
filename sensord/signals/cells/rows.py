"""The latest rows at full resolution, and what the signals that are known explain of them."""

from collections import deque

import numpy as np

from sensord.dsp.planes import Matrix, unpack
from sensord.dsp.spectrogram import TILE_ROWS, Box, Tile
from sensord.dsp.spectrum import BINS
from sensord.frames import Floats, Mask, Reals, Samples
from sensord.jit import kernel, noalloc_kernel

KEPT_ROWS = 4 * TILE_ROWS
SPLATTER_HEADROOM = np.float32(2)

NO_BEAM = np.zeros((0, 0), np.float32)
"""In place of a beam's weights: the mean power of the antennas."""

_CLEAR = 5.0
"""In standard deviations, between the first two eigenvalues."""
_ONE = np.float32(1)


class Rows:
    """Rings of ``(row, ..., bin)``, indexed by the row's number modulo `KEPT_ROWS`.

    All but ``heard`` are excesses over the noise, in units of the noise.
    """

    def __init__(self, antennas: int, noise: Floats, *, raw: bool = False) -> None:
        self.start, self.end, self.noise = 0, 0, noise
        self.spectra: deque[tuple[int, Samples]] = deque(maxlen=raw * KEPT_ROWS // TILE_ROWS)
        """If ``raw``, each tile's first row and its transforms as they were heard."""
        self.planes = np.zeros((KEPT_ROWS, antennas, antennas, BINS), np.float32)
        self.references = np.ones((KEPT_ROWS // TILE_ROWS, BINS), np.bool_)
        """For each tile, the bins that its level was taken from."""
        self.level = np.ones(KEPT_ROWS, np.float32)
        self.trust = np.ones((KEPT_ROWS // TILE_ROWS, BINS), np.float32)
        """For each tile: it scales a mean over rows for the floor's own error."""
        rings = np.zeros((4, KEPT_ROWS, BINS), np.float32)
        self.power, self.heard, self.claim, self.splatter = rings
        """``power`` is the mean diagonal of the planes, and ``heard`` the same before whitening.
        A known signal may reach up to ``claim``, and ``splatter`` is the mean of what spurs and
        signals put outside their bands.
        """

        self.excesses = self.power, self.planes, self.splatter

    def grow(self, spectra: Samples) -> Tile:
        """Make room for the rows of these transforms, a tile at most, and return it."""
        self.spectra.append((self.end, spectra))
        first, count = self.end % KEPT_ROWS, spectra.shape[1] // 2
        self.end, self.start = self.end + count, max(self.end + count - KEPT_ROWS, 0)
        at, tile = slice(first, first + count), first // TILE_ROWS
        measured = self.planes[at], self.power[at], self.heard[at], self.level[at]
        known = self.claim[at], self.splatter[at], self.trust[tile], self.references[tile]
        return Tile(*measured, *known)

    @property
    def reference(self) -> Mask:
        """The fewest of late."""
        return min(self.references, key=np.count_nonzero)

    def mark(self, start: int, end: int, claim: Floats, splatter: Floats) -> None:
        start, end = max(start, self.start), min(end, self.end)
        _raise(self.claim, start, end, claim)
        _raise(self.splatter, start, end, splatter)

    def dismiss(self, box: Box) -> None:
        """Claim whatever is in this box."""
        at = np.arange(max(box.start, self.start), min(box.end, self.end)) % KEPT_ROWS
        self.claim[at, box.low : box.high] = np.maximum(
            self.claim[at, box.low : box.high], self.power[at, box.low : box.high].clip(1e-3)
        )

    def residual(self, start: int, end: int, beam: Floats = NO_BEAM) -> Floats:
        """``(row, bin)``: (excess - c) / (1 + c), where c is as much as is explained."""
        out = np.empty((end - start, BINS), np.float32)
        _residual(self.power, self.planes, self.claim, self.splatter, beam, start, out)
        return out

    def mean_residual(self, start: int, end: int) -> Floats:
        """``(antenna, antenna, bin)``. A bin that is partly explained has no coherence."""
        out = np.zeros(self.planes.shape[1:], np.float32)
        _add_residuals(self.power, self.planes, self.claim, self.splatter, start, end, out)
        out *= self.trust[start % KEPT_ROWS // TILE_ROWS] / (end - start)
        return out

    def direction(self, box: Box) -> Matrix | None:
        """The unit vector along which this box begins with most power, if that is clear."""
        start = max(box.start, self.start)
        at = np.arange(start, max(min(box.end, start + TILE_ROWS), start + 1)) % KEPT_ROWS
        excess = unpack(self.planes[at, :, :, box.low : box.high].mean(axis=(0, 3)))
        values, vectors = np.linalg.eigh(excess)
        clear = (values[-1] - values[-2]) * np.sqrt(len(at) * box.bins) > _CLEAR * (1 + values[-2])
        return np.asarray(vectors[:, -1]) if clear else None

    def others(self, start: int, end: int, skirt: Floats) -> Floats:
        """``(bin,)``: the mean splatter in these rows, as far as it exceeds the ``skirt``."""
        splatter = self.splatter[np.arange(start, end, 1 + (end - start) // 16) % KEPT_ROWS].mean(0)
        return np.asarray((splatter - skirt).clip(0))

    def across(
        self, start: int, end: int, own: Mask, beam: Floats, skirt: Floats, calm: Floats
    ) -> Floats:
        """``(4, bin)``, summed where ``own``: the excess, the power heard, the noise, and 1.

        Splatter is taken out, as far as it exceeds the ``skirt``. Each value is weighted by the
        inverse of its variance, where it would be ``calm`` with no splatter.
        """
        out = np.zeros((5, BINS), np.float32)
        given = self.power, self.planes, self.heard, self.level, self.splatter
        _across(*given, self.noise, own, beam, skirt, calm, start, end, out)
        return out[:4]


@noalloc_kernel
def _raise(ring: Floats, start: int, end: int, least: Floats) -> None:
    for row in range(start, end):
        values = ring[row % KEPT_ROWS]
        for f in range(BINS):
            values[f] = max(values[f], least[f])


@noalloc_kernel
def project(power: Floats, planes: Floats, beam: Floats, low: int, high: int, out: Floats) -> None:
    """One row's excess in these bins, along the beam."""
    out, power = out[low:high], power[low:high]
    for f in range(high - low):
        out[f] = 0 if beam.size else power[f]
    for i in range(len(beam)):
        for j in range(len(beam)):
            plane, weight = planes[i, j, low:high], beam[i, j]
            for f in range(high - low):
                out[f] += weight * plane[f]


@noalloc_kernel
def _residual(
    power: Floats,
    planes: Floats,
    claims: Floats,
    splatters: Floats,
    beam: Floats,
    start: int,
    out: Floats,
) -> None:
    for row in range(len(out)):
        at, values = (start + row) % KEPT_ROWS, out[row]
        claim, splatter, mean = claims[at], splatters[at], power[at]
        project(mean, planes[at], beam, 0, BINS, values)
        for f in range(BINS):
            explained = claim[f] + SPLATTER_HEADROOM * splatter[f]
            values[f] = ((mean[f] if explained else values[f]) - explained) / (_ONE + explained)


@kernel
def _add_residuals(
    power: Floats,
    planes: Floats,
    claims: Floats,
    splatters: Floats,
    start: int,
    end: int,
    out: Floats,
) -> None:
    rest, free = np.empty(BINS, np.float32), np.empty(BINS, np.float32)
    for row in range(start, end):
        at = row % KEPT_ROWS
        claim, splatter, mean = claims[at], splatters[at], power[at]
        for f in range(BINS):
            explained = claim[f] + SPLATTER_HEADROOM * splatter[f]
            free[f] = explained == 0
            rest[f] = (_ONE - free[f]) * (mean[f] - explained) / (_ONE + explained)
        for i in range(len(out)):
            for j in range(len(out)):
                plane, total, diagonal = planes[at, i, j], out[i, j], np.float32(i == j)
                for f in range(BINS):
                    total[f] += free[f] * plane[f] + diagonal * rest[f]


@kernel
def along(
    power: Floats,
    planes: Floats,
    splatters: Floats,
    beam: Floats,
    skirt: Floats,
    own: Mask,
    start: int,
    end: int,
    low: int,
    high: int,
) -> Reals:
    """``(2, row)``: the mean of this box where ``own``, which is ``(row, bin)``, and its weight.

    Splatter is taken out, as far as it exceeds the ``skirt``, and lowers the weight from 1.
    """
    out, values = np.empty((2, end - start)), np.empty(BINS, np.float32)
    for row in range(start, end):
        at = row % KEPT_ROWS
        project(power[at], planes[at], beam, low, high, values)
        splatter, mine = splatters[at, low:high], own[row - start, low:high]
        _mean_less(values[low:high], splatter, skirt[low:high], mine, out[:, row - start])
    return out


@noalloc_kernel
def _mean_less(values: Floats, splatter: Floats, skirt: Floats, own: Mask, out: Reals) -> None:
    """Each bin is weighted by the inverse of its variance."""
    total = weights = np.float32(0)
    for f in range(len(values)):
        others = max(splatter[f] - skirt[f], np.float32(0))
        weight = np.float32(own[f]) / ((_ONE + others) * (_ONE + others))
        total += weight * (values[f] - others)
        weights += weight
    out[0], out[1] = total / weights if weights else 0, weights / len(values)


@noalloc_kernel
def _across(
    power: Floats,
    planes: Floats,
    heard: Floats,
    levels: Floats,
    splatters: Floats,
    noise: Floats,
    own: Mask,
    beam: Floats,
    skirt: Floats,
    calm: Floats,
    start: int,
    end: int,
    out: Floats,
) -> None:
    excess, absolute, floor, count, scratch = out[0], out[1], out[2], out[3], out[4]
    for row in range(start, end):
        at = row % KEPT_ROWS
        project(power[at], planes[at], beam, 0, BINS, scratch)
        splatter, raw, level, mine = splatters[at], heard[at], levels[at], own[row - start]
        for f in range(BINS):
            others = max(splatter[f] - skirt[f], np.float32(0))
            share = calm[f] / (calm[f] + others)
            weight = np.float32(mine[f]) * share * share
            excess[f] += weight * (scratch[f] - others)
            absolute[f] += weight * (raw[f] - level * noise[f] * others)
            floor[f] += weight * level * noise[f]
            count[f] += weight
