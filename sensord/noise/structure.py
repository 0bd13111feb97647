"""Structure that noise lacks, in a signal that leaves no lower place to compare it with.

PSK and FM have a steady envelope. With a share S of the power in such a signal, the kurtosis is

    E|x|⁴ / (E|x|²)² = 2 - S²

(the M2M4 estimator), and clicks only raise it. OFDM repeats its cyclic prefix, a share P of the
time, so its autocorrelation has a peak of S P at the length L of a symbol. A row of channels has
such peaks too, but only in OFDM does x[n + L] conj(x[n]) pulse, once in each symbol.
"""

import math

import numpy as np
import scipy.fft
from scipy import ndimage

from sensord.frames import Mask, Samples

_PARTS = 4
"""The structure must show in each, or it belongs to a burst."""
_LONGEST_PART = 1 << 15
"""Samples: over three of the longest symbols, and a few milliseconds of work."""
_KURTOSIS = 1.9
"""That of a steady envelope at -3 dB. A real receiver's noise stays over it."""
_BURSTY_KURTOSIS = 2.5
"""OFDM that is always on has 2, as noise has."""
_SIGMAS = 4.6
"""Noise passes either test once in about a million looks."""
_ECHO = 0.03
"""A prefix of 1/16 at +6 dB gives 0.047."""
_LAGS = 24, 9000
"""The lengths of a symbol that are looked for, in samples: DVB-T's longest is 8,192."""
_PREFIXES = 1 / 40, 1 / 2
"""Of the symbol's length, with room around the 1/32 to 1/4 that the standards use."""


def signal_share(samples: Samples, bins: Mask, *, envelope: bool) -> float:
    """S in these bins of the spectrum: 0 if they have no structure, and NaN if it is not known.

    ``envelope`` says whether the samples' kurtosis can be believed.
    """
    size = min(_LONGEST_PART, 1 << int(np.log2(len(samples) / _PARTS)))
    nearest = np.rint(np.fft.fftfreq(size) * len(bins)).astype(int) + len(bins) // 2
    chosen = bins.take(nearest, mode="wrap")
    if (count := int(chosen.sum())) < _LAGS[0]:
        return 0.0
    starts = np.linspace(0, len(samples) - size, _PARTS).astype(int)
    spectra = scipy.fft.fft([samples[start : start + size] for start in starts]) * chosen
    power = np.square(abs(scipy.fft.ifft(spectra)), dtype=np.float64)
    if not power.any(axis=1).all():
        return 0.0
    kurtosis = np.mean(power**2, axis=1) / power.mean(axis=1) ** 2
    limit = min(_KURTOSIS, 2 - _SIGMAS * 2 / math.sqrt(_PARTS * count))
    if envelope and kurtosis.mean() < limit and kurtosis.max() < (2 + limit) / 2:
        return math.sqrt(2 - max(kurtosis.mean(), 1.001))
    return math.nan if kurtosis.max() < _BURSTY_KURTOSIS and _has_prefix(spectra, chosen) else 0.0


def _has_prefix(spectra: Samples, chosen: Mask) -> bool:
    size, count = len(chosen), int(chosen.sum())
    power = np.square(abs(spectra[:, chosen]))
    smooth = ndimage.uniform_filter1d(power, max(count // 16, 1), mode="wrap")
    white = np.minimum(power / np.maximum(smooth, 1e-30), 6)  # a line echoes at every lag
    bins = np.rint(np.fft.fftfreq(size) * size).astype(int)[chosen]
    padded = np.zeros((_PARTS, 2 * size), np.float32)  # a symbol need not be whole samples long
    padded[:, bins] = white - white.mean(axis=1, keepdims=True)
    lags = np.arange(round(2 * _LAGS[0] * size / count), min(2 * _LAGS[1], size))
    echoes = abs(scipy.fft.rfft(padded.mean(axis=0))[lags]) / count
    if echoes.max(initial=0) < max(_ECHO, _SIGMAS / math.sqrt(_PARTS * count)):
        return False

    lag, flat = lags[echoes.argmax()] / 2, np.zeros_like(spectra)
    flat[:, bins] = spectra[:, chosen] * np.sqrt(white / np.maximum(power, 1e-30))
    advance = np.exp(2j * np.pi * lag * np.fft.fftfreq(size)).astype(np.complex64)
    products = scipy.fft.ifft(flat * advance) * scipy.fft.ifft(flat).conj()
    products -= products.mean(axis=1, keepdims=True)
    slowest, fastest = (2 * size / (lag * (1 + prefix)) for prefix in _PREFIXES[::-1])
    pulses = abs(scipy.fft.fft(products, 2 * size)[:, int(slowest) : math.ceil(fastest) + 1])
    strongest = pulses[:, pulses.sum(axis=0).argmax()] * size / count
    return bool(strongest.min() > echoes.max() / 3 and strongest.mean() > 2 / math.sqrt(count))
