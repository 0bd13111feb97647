"""The shape of a receiver's noise and of its filter, over frequency."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from sensord.frames import Samples
from sensord.interfaces import DriverSettings
from sensord.sim import kernels
from sensord.sim.sequences import filtered

_TAPS = 255
_CYCLES = np.fft.fftfreq(_TAPS).astype(np.float64)
_EDGE = 0.02
"""The width of a passband's edge, as a share of the band."""


class Hump(DriverSettings, frozen=True, kw_only=True):
    """A Gaussian bell in decibels. ``offset`` and ``width``, at half its height, are shares."""

    offset: Annotated[float, Meta(ge=-0.5, le=0.5)]
    width: Annotated[float, Meta(ge=0.02, le=2)] = 0.25
    height_db: Annotated[float, Meta(ge=-40, le=40)] = 6.0


def humps_db(humps: Sequence[Hump], cycles: NDArray[np.float64]) -> NDArray[np.float64]:
    bells = (h.height_db * 0.5 ** (2 * (cycles - h.offset) / h.width) ** 2 for h in humps)
    return sum(bells, np.zeros(len(cycles)))


def hump_taps(humps: Sequence[Hump]) -> Samples:
    return _taps(10 ** (humps_db(humps, _CYCLES) / 20))


def tilt_taps(tilt_db: float) -> Samples:
    """The upper edge of the band is so far over the lower."""
    return _taps(10 ** (tilt_db * _CYCLES / 20))


def passband_taps(width: float, offset: float, stopband_db: float) -> Samples:
    """Its edges fall evenly in decibels, as an audio filter's or a crystal's do."""
    beyond = ((abs(_CYCLES - offset) - width / 2) / _EDGE).clip(0)
    return _taps(10 ** (np.maximum(-10 * beyond, stopband_db) / 20))


def _taps(gains: NDArray[np.float64]) -> Samples:
    return np.asarray(np.fft.fftshift(np.fft.ifft(gains)) * np.blackman(_TAPS), np.complex64)


class Filter:
    """Takes consecutive runs of ``(antenna, sample)``. It starts as if unit noise came before."""

    def __init__(self, antennas: int, key: int) -> None:
        self._history = np.zeros((antennas, _TAPS - 1), np.complex64)
        kernels.add_gaussian(key, 0, 1.0, self._history.reshape(-1))

    def apply(self, samples: Samples, taps: Samples) -> None:
        joined = np.hstack([self._history, samples])
        self._history = joined[:, 1 - _TAPS :].copy()
        samples[:] = [filtered(row, taps) for row in joined]
