"""A track's covariance between the antennas, summed over its own cells as they were heard."""

import numpy as np
from numpy.typing import NDArray

from sensord.dsp.spectrum import BINS
from sensord.frames import Mask, Samples, Snapshots
from sensord.jit import vector_kernel
from sensord.noise.bins import BinFloor
from sensord.signals.track import Track, TrackPlane

_NOISE_BINS = 32
"""The noise is taken from so many, within the band or around it."""
_OVERLAP_LOSS = 19 / 18
"""Hann tapers that overlap by half weight the samples unequally."""


class CovarianceSum:
    def __init__(self, track: Track, plane: TrackPlane, floor: BinFloor) -> None:
        self._track, self._plane, self._floor = track, plane, floor
        self._total, self._cells = np.zeros((len(floor.whitener),) * 2, complex), 0

    def take(self, start: int, end: int) -> None:
        """Add these rows, where the track is on and no denser one lies over it."""
        track = self._track
        for first, spectra in self._plane.rows.spectra:
            low = max(start, track.start, first)
            high = min(end, track.end, first + spectra.shape[1] // 2)
            if low < high:
                own = self._plane.own(track, low, high)
                self._cells += _add(spectra, low - first, own, track.low, track.high, self._total)

    def read(self) -> Snapshots:
        track = self._track
        half = max(track.high - track.low, _NOISE_BINS) / 2
        middle = min(max((track.low + track.high) / 2, half), BINS - half)
        bins = np.linspace(middle - half, middle + half, _NOISE_BINS, endpoint=False).astype(int)
        return Snapshots(self._total.copy(), self._cells, *self._floor.shape(bins), _OVERLAP_LOSS)


@vector_kernel
def _add(
    spectra: Samples, first: int, own: Mask, low: int, high: int, total: NDArray[np.complex128]
) -> int:
    """Return the number of cells. ``own`` begins at the row ``first`` of the spectra."""
    parts, cells = np.empty((len(spectra), 2, 2 * len(own) * (high - low)), np.float32), 0
    for i in range(len(spectra)):
        cells = 0
        for frame in range(2 * len(own)):
            for f in range(low, high):
                x = spectra[i, 2 * first + frame, f]
                parts[i, 0, cells], parts[i, 1, cells] = x.real, x.imag
                cells += own[frame // 2, f]
        for j in range(i + 1):
            a, b, c, d = parts[i, 0], parts[i, 1], parts[j, 0], parts[j, 1]
            real = imag = np.float32(0)
            for n in range(cells):
                real += a[n] * c[n] + b[n] * d[n]
                imag += b[n] * c[n] - a[n] * d[n]
            total[i, j] += complex(real, imag if j < i else 0)
            total[j, i] = total[i, j].conjugate()
    return cells // 2
