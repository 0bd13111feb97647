"""The mirror image that unequal I and Q paths make: x = s + c conj(s), and so y = x - c conj(x).

    c = Σ X(f) X(-f) / Σ |X(f)|²

is summed over the bins f that stand far over both the noise and their own mirror. A signal that is
symmetric about the centre has no such bins, so it cannot mislead the estimate. One that lies on an
image is independent of it, and averages out. A wrong c would make images, so an estimate is taken
only where it stands clear of its own error.
"""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from sensord.dsp.jit import step
from sensord.dsp.records import Records, records
from sensord.frames import Samples

_TILE = 256
_PROBED = 32
"""The last samples of a tile, whose power shows that a strong signal has begun."""
_EVERY_TILES = 32
"""Without such a rise one tile in so many is measured. It is the estimate's memory too."""
_RISE = 3.0
_CONTRAST = 50.0
"""Over the mirror bin and the noise, as a power ratio. An image is at least so far down."""
_SIGMAS = 5.0
_TAPER = np.blackman(_TILE + 1)[:-1]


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
        if self._waiting.size:
            samples = np.hstack([self._waiting, samples])
        whole = samples.shape[1] // _TILE * _TILE
        self._waiting = samples[:, whole:].copy()
        tiles = np.ascontiguousarray(samples[:, :whole]).reshape(len(samples), -1, _TILE)
        chosen = np.empty(tiles.shape[1], np.bool_)
        _choose(tiles, self._trigger, chosen)
        with np.errstate(invalid="ignore"):
            spectra = np.fft.fft(np.ascontiguousarray(tiles[:, chosen]) * _TAPER)
        images = np.empty(tiles.shape[:2], np.complex64)
        _estimate(spectra, chosen, self._imbalance, images)
        if images.any() or not tiles.size:  # an empty block compiles it all
            tiles, given = np.empty_like(tiles), tiles
            _cancel(given, images, tiles)
        return tiles.reshape(len(tiles), whole)

    def flush(self) -> Samples:
        samples, self._waiting = self._waiting, self._waiting[:, :0]
        return np.asarray(samples - self._imbalance["image"][:, np.newaxis] * samples.conj())


@step
def _choose(tiles: Samples, state: Records, chosen: NDArray[np.bool_]) -> None:
    trigger: _Trigger = state[0]
    for tile in range(len(chosen)):
        power = 0.0
        for antenna in range(len(tiles)):
            probe, own = tiles[antenna, tile, _TILE - _PROBED :], np.float32(0)
            for n in range(_PROBED):
                own += probe[n].real ** 2 + probe[n].imag ** 2
            power += float(own) if own < np.inf else 0.0
        chosen[tile] = power > _RISE * trigger.power or trigger.tiles % _EVERY_TILES == 0
        trigger.power += (power - trigger.power) / _EVERY_TILES
        trigger.tiles += 1


@step
def _estimate(
    spectra: NDArray[np.complex128], chosen: NDArray[np.bool_], state: Records, images: Samples
) -> None:
    for antenna in range(len(images)):
        imbalance: _Imbalance = state[antenna]
        measured = 0
        for tile in range(len(chosen)):
            if chosen[tile]:
                _add_spectrum(imbalance, spectra[antenna, measured])
                measured += 1
            images[antenna, tile] = imbalance.image


@step
def _add_spectrum(imbalance: _Imbalance, spectrum: NDArray[np.complex128]) -> None:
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


@step
def _power(value: complex) -> float:
    return value.real**2 + value.imag**2


@step
def _cancel(tiles: Samples, images: Samples, out: Samples) -> None:
    for antenna in range(len(tiles)):
        for tile in range(tiles.shape[1]):
            x, y, image = tiles[antenna, tile], out[antenna, tile], images[antenna, tile]
            for n in range(_TILE):
                y[n] = x[n] - image * np.conj(x[n])
