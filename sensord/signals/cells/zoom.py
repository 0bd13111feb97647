"""The latest samples, for what is finer than a row or a bin."""

import functools
import math

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from sensord.dsp.spectrogram import ROW_SAMPLES, TILE_ROWS
from sensord.dsp.spectrum import BINS
from sensord.frames import Reals, Samples

ZOOM = TILE_ROWS * ROW_SAMPLES // BINS
"""A fine spectrum has so many bins for each of the spectrogram's."""


class SampleRing:
    """Indices count from the start of row 0, so the first sample's is negative."""

    def __init__(self, antennas: int, size: int, first: int) -> None:
        self._samples = np.zeros((antennas, size), np.complex64)
        self._first = self.end = first
        self._fine: tuple[tuple[int, int], Samples] | None = None

    @property
    def start(self) -> int:
        return max(self.end - self._samples.shape[1], self._first)

    def within(self, start: int, end: int) -> tuple[int, int]:
        return max(start, self.start), min(end, self.end)

    def write(self, samples: Samples) -> None:
        at = self.end % self._samples.shape[1]
        head = min(samples.shape[1], self._samples.shape[1] - at)
        self._samples[:, at : at + head] = samples[:, :head]
        self._samples[:, : samples.shape[1] - head] = samples[:, head:]
        self.end += samples.shape[1]

    def read(self, start: int, end: int, antennas: int | None = None) -> Samples:
        """It may be a view, which must not be written to."""
        at = start % self._samples.shape[1]
        head = self._samples[:antennas, at : at + end - start]
        rest = self._samples[:antennas, : end - start - head.shape[1]]
        return np.concatenate([head, rest], axis=1) if rest.size else np.ascontiguousarray(head)

    def fine_spectrum(self, start: int, end: int, dc: complex) -> Samples:
        """The transform of the first antenna over a tile at most, scaled as the spectrogram's."""
        if self._fine is None or self._fine[0] != (start, end):
            samples = (self.read(start, end, 1)[0] - np.complex64(dc)) * _taper(end - start)
            spectrum = scipy.fft.fft(samples, ZOOM * BINS, overwrite_x=True)
            self._fine = (start, end), spectrum
        return self._fine[1]

    def envelopes(self, start: int, end: int, bands: list[NDArray[np.bool_]]) -> list[Reals]:
        """The power within each set of bins, over all antennas, at equal steps of time.

        The steps are as long as the widest set allows. The ends are tapered over half a row.
        """
        samples = self.read(start, end)
        samples = samples - samples.mean(axis=1, keepdims=True)
        ramp = _ramp(min(ROW_SAMPLES // 2, (end - start) // 4))
        samples[:, : len(ramp)] *= ramp
        samples[:, end - start - len(ramp) :] *= ramp[::-1]
        zoom = -(-(end - start) // BINS)
        spectra = scipy.fft.fft(samples, zoom * BINS, overwrite_x=True)
        spans = [np.flatnonzero(band)[[0, -1]] for band in bands]
        size = scipy.fft.next_fast_len(2 * zoom * max(high - low + 1 for low, high in spans))
        envelopes = []
        for band, (low, high) in zip(bands, spans, strict=True):
            at = np.arange(low * zoom, (high + 1) * zoom) - zoom // 2 - zoom * BINS // 2
            part = spectra[:, at] * band[low : high + 1].repeat(zoom)
            power = np.square(abs(scipy.fft.ifft(part, size)), dtype=float).mean(axis=0)
            scale = (size / (zoom * BINS)) ** 2
            envelopes.append(scale * power[: size * (end - start) // (zoom * BINS)])
        return envelopes


@functools.lru_cache(8)
def _ramp(count: int) -> NDArray[np.float32]:
    return np.asarray(np.sin(np.linspace(0, np.pi / 2, count)) ** 2, np.float32)


def _taper(count: int) -> NDArray[np.float32]:
    """Hann's, of unit energy. The sign moves DC to the middle bin."""
    return _TILE_TAPER if count == len(_TILE_TAPER) else _new_taper(count)


def _new_taper(count: int) -> NDArray[np.float32]:
    taper = np.sin(np.arange(count, dtype=np.float32) * np.float32(np.pi / count)) ** 2
    taper[1::2] *= -1
    return np.asarray(taper * np.float32(math.sqrt(8 / (3 * count))))


_TILE_TAPER = _new_taper(ZOOM * BINS)


def correlation(first: Reals, second: Reals) -> tuple[float, float]:
    """Of two envelopes: the coefficient, and the same in its standard deviations by chance.

    Those are Bartlett's, from the two spectra, so that slow or regular keying counts for little.
    """
    a, b = scipy.fft.rfft([first, second])[:, 1:]
    products = a * b.conj()
    scale = math.sqrt(np.sum(abs(a) ** 2) * np.sum(abs(b) ** 2))
    chance = math.sqrt(np.sum(abs(products) ** 2) / 2)
    total = float(products.real.sum())
    return (total / scale, total / chance) if chance else (0.0, 0.0)
