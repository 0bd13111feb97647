"""What waveforms are made of: random sequences, tones, and their interpolation.

A random value is a function of a key and its index, so any stretch can be made on its own.
"""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import NDArray

from sensord.frames import Floats, Reals, Samples
from sensord.sim import kernels

_TAPS, _PHASES = 16, 256
_EDGE_TAPS = 1025


@cache
def pulse(roll_off: float) -> Floats:
    """A tapered root-raised-cosine pulse of unit energy, as ``(phase, tap)``."""
    time = np.linspace(0, 1, _PHASES + 1)[:, None] + _TAPS // 2 - 1 - np.arange(_TAPS)
    taps = (1 - roll_off) * np.sinc((1 - roll_off) * time)
    for sign in (1, -1):
        taps += roll_off * np.sinc(roll_off * time + sign / 4) * np.cos(np.pi * (time + sign / 4))
    # The taper keeps the spectrum 70 dB down beside the signal, where the bare pulse gives 45.
    taps *= np.i0(6 * np.sqrt(1 - (2 * time / _TAPS) ** 2))
    return np.asarray(taps / np.sqrt(np.sum(taps[:-1] ** 2) / _PHASES), np.float32)


def shaped(
    source: Callable[[int, int], Samples], rate: float, first: int, count: int, roll_off: float = 0
) -> Samples:
    """Raise a sequence with ``rate`` values a sample to the sample rate."""
    if rate >= 1:
        return source(first, count)
    index, position = divmod(first * rate, 1)
    values = source(int(index), math.ceil(count * rate) + _TAPS + 1)
    out = np.empty(count, np.complex64)
    kernels.interpolate(values, pulse(roll_off), position, rate, out)
    return out


def held(key: int, index: NDArray[np.int64]) -> Samples:
    """The QPSK symbols with these rising indices."""
    return kernels.qpsk_symbols(key, index[0], index[-1] - index[0] + 1).take(index - int(index[0]))


def clock(first: int, count: int, rate: float) -> NDArray[np.float64]:
    return np.arange(first, first + count, dtype=np.float64) * rate


def white(key: int, first: int, count: int) -> Samples:
    out = np.zeros(count, np.complex64)
    kernels.add_gaussian(key, first, 1.0, out)
    return out


def sampled(signal: Callable[[Reals], Samples], rate: float, first: int, count: int) -> Samples:
    """A function of time that needs ``rate`` values a sample. Its unit of time is one of those."""
    if rate >= 1:
        return signal(clock(first, count, rate))
    raised = shaped(lambda start, size: signal(clock(start, size, 1)), rate, first, count)
    return np.asarray(raised / pulse(0)[0].sum(), np.complex64)


def digits(key: int, index: NDArray[np.int64], bits: int) -> NDArray[np.int64]:
    """Whole numbers of so many random bits, with these rising indices."""
    symbols = kernels.qpsk_symbols(key, index[0] * bits, (index[-1] - index[0] + 1) * bits)
    numbers = (symbols.real > 0).reshape(-1, bits) @ (1 << np.arange(bits))
    return np.asarray(numbers[index - index[0]], np.int64)


def wander(key: int, time: Reals) -> Reals:
    """Moves smoothly to a new Gaussian value, of variance 1/2, in each unit of this rising time."""
    index = time.astype(np.int64)
    values = white(key, index[0], index[-1] - index[0] + 2).real.astype(float)
    before, after = values[index - index[0]], values[index - index[0] + 1]
    return np.asarray(before + (after - before) * np.sin(np.pi / 2 * (time - index)) ** 2)


def noise_between(key: int, first: int, count: int, low: float, high: float) -> Samples:
    """Noise with a density of 1 between these frequencies, in cycles per sample."""
    time = np.arange(_EDGE_TAPS) - _EDGE_TAPS // 2
    taps = (high - low) * np.sinc((high - low) * time) * np.blackman(_EDGE_TAPS)
    noise = white(key, first, count + _EDGE_TAPS - 1)
    return filtered(noise, taps.astype(np.complex64)) * tone(first, count, (low + high) / 2)


def filtered(samples: Samples, taps: Samples) -> Samples:
    """The outputs for which all taps have a sample."""
    from scipy.signal import oaconvolve

    return np.asarray(oaconvolve(samples, taps, "valid"), np.complex64)


def tone(first: int, count: int, cycles_per_sample: float) -> Samples:
    """A unit carrier whose phase is zero at sample 0."""
    return kernels.phasors(clock(first, count, cycles_per_sample))
