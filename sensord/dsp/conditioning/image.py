"""The mirror image that unequal I and Q paths make: x = s + c conj(s), and so y = x - c conj(x).

    c = Σ X(f) X(-f) / Σ |X(f)|²

is summed over the bins f that stand far over both the noise and their own mirror. A signal that is
symmetric about the centre has no such bins, so it cannot mislead the estimate. One that lies on an
image is independent of it, and averages out. A wrong c would make images, so an estimate is taken
only where it stands clear of its own error.
"""

from typing import Annotated

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from sensord.frames import Floats, Samples
from sensord.jit import noalloc_kernel, vector_kernel
from sensord.jit.records import Records, records
from sensord.jit.simd import LANES, interleave, load, splat, store, total, unzip

_TILE = 256
_PROBED = 32
"""The last samples of a tile, whose power shows that a strong signal has begun."""
_EVERY_TILES = 32
"""Without such a rise one tile in so many is measured. It is the estimate's memory too."""
_RISE = 3.0
_CONTRAST = 50.0
"""Over the mirror bin and the noise, as a power ratio. An image is at least so far down."""
_SIGMAS = 5.0
_TAPER = np.blackman(_TILE + 1)[:-1].repeat(2).astype(np.float32)


class _Imbalance:
    """Of one antenna."""

    cross: Annotated[complex, "c16"]
    power: float
    variance: float
    """Of ``cross``, where there is no image."""
    image: Annotated[complex, "c8"]
    """c, as it was last estimated."""


class _Trigger:
    tiles: int
    power: float


class ImageCanceller:
    """Works on whole tiles, each corrected by an estimate that includes that very tile."""

    def __init__(self, antennas: int) -> None:
        self._imbalance, self._trigger = records(_Imbalance, antennas), records(_Trigger)
        self._waiting: Samples = np.zeros((antennas, 0), np.complex64)

    def push(self, samples: Samples) -> Samples:
        joined = np.hstack([self._waiting, samples]) if self._waiting.size else samples
        samples = np.ascontiguousarray(joined)
        whole = samples.shape[1] // _TILE * _TILE
        self._waiting = samples[:, whole:].copy()
        chosen = np.empty(whole // _TILE, np.bool_)
        tapered = _choose(samples.view(np.float32), self._trigger, chosen).view(np.complex64)
        spectra = scipy.fft.fft(tapered, overwrite_x=True) if tapered.size else tapered
        images = np.empty((len(samples), len(chosen)), np.complex64)
        found = _estimate(spectra, chosen, self._imbalance, images)
        if found or self._waiting.size or not samples.size:  # an empty block compiles it all
            samples, given = np.empty((len(samples), whole), np.complex64), samples
            _cancel(given, images, samples)
        return samples

    def flush(self) -> Samples:
        samples, self._waiting = self._waiting, self._waiting[:, :0]
        return np.asarray(samples - self._imbalance["image"][:, np.newaxis] * samples.conj())


@vector_kernel
def _choose(values: Floats, state: Records, chosen: NDArray[np.bool_]) -> Floats:
    """Mark the tiles to measure, and return them tapered: ``(antenna, tile, I and Q in turn)``."""
    trigger: _Trigger = state[0]
    for tile in range(len(chosen)):
        power, end = 0.0, 2 * _TILE * (tile + 1)
        for antenna in range(len(values)):
            squares = splat(0)
            for n in range(end - 2 * _PROBED, end, LANES):
                squares += load(values[antenna], n) * load(values[antenna], n)
            own = float(total(squares))
            power += own if own < np.inf else 0.0
        chosen[tile] = power > _RISE * trigger.power or trigger.tiles % _EVERY_TILES == 0
        trigger.power += (power - trigger.power) / _EVERY_TILES
        trigger.tiles += 1
    tapered, count = np.empty((len(values), chosen.sum(), 2 * _TILE), np.float32), 0
    for tile in range(len(chosen)):
        for antenna in range(len(values) if chosen[tile] else 0):
            for n in range(0, 2 * _TILE, LANES):
                vector = load(values[antenna], 2 * _TILE * tile + n) * load(_TAPER, n)
                store(tapered[antenna, count], n, vector)
        count += chosen[tile]
    return tapered


@noalloc_kernel
def _estimate(spectra: Samples, chosen: NDArray[np.bool_], state: Records, images: Samples) -> bool:
    """Fill in c for each antenna and tile, and return whether any is not zero."""
    found = False
    for antenna in range(len(images)):
        imbalance: _Imbalance = state[antenna]
        measured = 0
        for tile in range(len(chosen)):
            if chosen[tile]:
                _add_spectrum(imbalance, spectra[antenna, measured])
                measured += 1
            images[antenna, tile] = imbalance.image
            found |= imbalance.image != 0
    return found


@noalloc_kernel
def _add_spectrum(imbalance: _Imbalance, spectrum: Samples) -> None:
    noise, power, cross = 0.0, 0.0, 0j
    for f in range(1, _TILE // 2):
        noise += min(_power(spectrum[f]), _power(spectrum[-f])) / (_TILE // 2)
    for f in range(1, _TILE):
        if _power(spectrum[f]) > _CONTRAST * max(_power(spectrum[-f]), noise):
            power, cross = power + _power(spectrum[f]), cross + spectrum[f] * spectrum[-f]
    if 0 < power < np.inf:
        imbalance.cross += cross - imbalance.cross / _EVERY_TILES
        imbalance.power += power - imbalance.power / _EVERY_TILES
        imbalance.variance += power * noise - imbalance.variance / _EVERY_TILES
        if _power(imbalance.cross) > _SIGMAS**2 * imbalance.variance:
            imbalance.image = imbalance.cross / imbalance.power


@noalloc_kernel
def _power(value: complex) -> float:
    return float(value.real) ** 2 + float(value.imag) ** 2


@noalloc_kernel
def _cancel(samples: Samples, images: Samples, out: Samples) -> None:
    for antenna in range(len(images)):
        x, y = samples[antenna].view(np.float32), out[antenna].view(np.float32)
        for tile, image in enumerate(images[antenna]):
            p, q = splat(image.real), splat(image.imag)
            for n in range(2 * _TILE * tile, 2 * _TILE * (tile + 1), 2 * LANES):
                a, b = unzip(load(x, n), load(x, n + LANES))
                first, second = interleave(a - (p * a + q * b), b - (q * a - p * b))
                store(y, n, first)
                store(y, n + LANES, second)
