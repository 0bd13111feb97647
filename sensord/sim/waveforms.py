"""Baseband waveforms of unit mean power.

Each is a function of a random key, the first sample's index, a sample count, and the bandwidth as
a share of the sample rate. None keeps state, so only the stretches that are on the air are made.
"""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from sensord.frames import Floats, Samples
from sensord.sim import kernels

Waveform = Literal[
    "qpsk",
    "qpsk-rrc",
    "ofdm",
    "ofdm-1k",
    "cell",
    "cell-data",
    "fm",
    "fsk",
    "ook",
    "carrier",
    "noise",
]

_ROLL_OFF = 0.35
_TAPS, _PHASES = 16, 256
_FM_PHASE_RMS = 4.0
_EDGE_TAPS = 1025
_CELL_GRID = 1024, 72, 900
"""The transform, the cyclic prefix and the subcarriers of a 15 MHz LTE cell."""
_PILOT_SYMBOLS, _SLOT_SYMBOLS, _PILOT_SPACING = (0, 4), 7, 6
_BLOCK_SYMBOLS, _BLOCK_CARRIERS = 14, 12
"""What a cell gives to one user at a time."""


@cache
def _pulse(roll_off: float) -> Floats:
    """A tapered root-raised-cosine pulse of unit energy, as ``(phase, tap)``."""
    time = np.linspace(0, 1, _PHASES + 1)[:, None] + _TAPS // 2 - 1 - np.arange(_TAPS)
    pulse = (1 - roll_off) * np.sinc((1 - roll_off) * time)
    for sign in (1, -1):
        pulse += roll_off * np.sinc(roll_off * time + sign / 4) * np.cos(np.pi * (time + sign / 4))
    # The taper keeps the spectrum 70 dB down beside the signal, where the bare pulse gives 45.
    pulse *= np.i0(6 * np.sqrt(1 - (2 * time / _TAPS) ** 2))
    return np.asarray(pulse / np.sqrt(np.sum(pulse[:-1] ** 2) / _PHASES), np.float32)


def _shaped(
    source: Callable[[int, int], Samples], rate: float, first: int, count: int, roll_off: float = 0
) -> Samples:
    """Raise a sequence with ``rate`` values a sample to the sample rate."""
    if rate >= 1:
        return source(first, count)
    index, position = divmod(first * rate, 1)
    values = source(int(index), math.ceil(count * rate) + _TAPS + 1)
    out = np.empty(count, np.complex64)
    kernels.interpolate(values, _pulse(roll_off), position, rate, out)
    return out


def _held(key: int, index: NDArray[np.int64]) -> Samples:
    """The QPSK symbols with these rising indices."""
    return kernels.qpsk_symbols(key, index[0], index[-1] - index[0] + 1).take(index - int(index[0]))


def _clock(first: int, count: int, rate: float) -> NDArray[np.float64]:
    return np.arange(first, first + count, dtype=np.float64) * rate


def _white(key: int, first: int, count: int) -> Samples:
    out = np.zeros(count, np.complex64)
    kernels.add_gaussian(key, first, 1.0, out)
    return out


def _qpsk(key: int, first: int, count: int, width: float) -> Samples:
    """Rectangular pulses at a symbol rate of ``width``. At 1, the symbols are the samples."""
    if width == 1:
        return kernels.qpsk_symbols(key, first, count)
    return _held(key, _clock(first, count, width).astype(np.int64))


def _qpsk_rrc(key: int, first: int, count: int, width: float) -> Samples:
    symbols = partial(kernels.qpsk_symbols, key)
    return _shaped(symbols, width / (1 + _ROLL_OFF), first, count, _ROLL_OFF)


def _ofdm(
    fft: int,
    prefix: int,
    carriers: int,
    key: int,
    first: int,
    count: int,
    width: float,
    filled: int | None = None,
) -> Samples:
    """QPSK on ``carriers`` of the ``fft`` subcarriers, and none on the middle one.

    A cell sends its pilots, and data in ``filled`` of its 75 blocks.
    """

    def critically_sampled(start: int, size: int) -> Samples:
        symbol, skip = divmod(start, fft + prefix)
        symbols = math.ceil((skip + size) / (fft + prefix))
        bins = kernels.qpsk_symbols(key, symbol * fft, symbols * fft).reshape(-1, fft)
        bins[:, 0] = bins[:, carriers // 2 + 1 : -carriers // 2] = 0
        if filled is not None:
            bins *= _cell_gains(key, np.arange(symbol, symbol + symbols), filled)
        bodies = np.fft.ifft(bins) * (fft / math.sqrt(carriers))
        stream = np.hstack([bodies[:, -prefix:], bodies]).ravel()
        return np.asarray(stream[skip : skip + size], np.complex64)

    rate = width * fft / (carriers + 1)
    gain = _passband_gain(fft, carriers) if rate < 1 else np.float32(1)
    return _shaped(critically_sampled, rate, first, count) / gain


def _cell_gains(key: int, symbols: NDArray[np.int64], filled: int) -> Floats:
    """``(symbol, subcarrier)``, with a mean square of 1: LTE's reference signals, and data."""
    fft, _, carriers = _CELL_GRID
    pilots = np.zeros((_SLOT_SYMBOLS, fft), bool)
    for shift, symbol in enumerate(_PILOT_SYMBOLS):
        pilots[symbol, shift * _PILOT_SPACING // 2 :: _PILOT_SPACING] = True
    frames, blocks = symbols // _BLOCK_SYMBOLS, carriers // _BLOCK_CARRIERS
    draws = _white(key + 1, frames[0] * blocks, int(np.ptp(frames) + 1) * blocks).real
    chosen = draws.reshape(-1, blocks).argsort() < filled
    block = (np.arange(fft) + carriers // 2) % fft // _BLOCK_CARRIERS % blocks
    sent = pilots[symbols % _SLOT_SYMBOLS] | chosen[np.ix_(frames - frames[0], block)]
    return np.asarray(sent / np.sqrt(1 - (1 - pilots.mean()) * (1 - filled / blocks)), np.float32)


@cache
def _passband_gain(fft: int, carriers: int) -> np.float32:
    """The pulse's RMS gain over the subcarriers, the outer ones of which it weakens."""
    response = np.fft.rfft(_pulse(0)[:-1], fft)[:, 1 : carriers // 2 + 1]
    return np.float32(np.sqrt(np.mean(abs(response) ** 2)))


def _fm(key: int, first: int, count: int, width: float) -> Samples:
    """Modulated by band-limited noise, with an RMS deviation of a sixth of ``width``."""
    rate = width / 6 * math.sqrt(12) / _FM_PHASE_RMS
    message = _shaped(partial(_white, key), rate, first, count).real.astype(np.float64)
    return kernels.phasors(message * (math.sqrt(2) * _FM_PHASE_RMS / math.tau))


def _fsk(key: int, first: int, count: int, width: float) -> Samples:
    """Binary, with continuous phase and a modulation index of 1. The main lobe is ``width``."""
    clock = _clock(first, count, width / 3)
    return kernels.phasors(np.sign(_held(key, clock.astype(np.int64)).real) * clock / 2)


def _ook(key: int, first: int, count: int, width: float) -> Samples:
    """Manchester-coded, so never off for more than two chips. The main lobe is ``width``."""
    chip = _clock(first, count, width / 2).astype(np.int64)
    on = (_held(key, chip >> 1).real > 0) ^ (chip & 1 == 1)
    return np.asarray(on * np.complex64(math.sqrt(2)), np.complex64)


def _carrier(key: int, first: int, count: int, width: float) -> Samples:
    return np.ones(count, np.complex64)


def _noise(key: int, first: int, count: int, width: float) -> Samples:
    return _shaped(partial(_white, key), width, first, count)


WAVEFORMS: dict[Waveform, Callable[[int, int, int, float], Samples]] = {
    "qpsk": _qpsk,
    "qpsk-rrc": _qpsk_rrc,
    "ofdm": partial(_ofdm, 64, 16, 52),  # as IEEE 802.11a
    "ofdm-1k": partial(_ofdm, 1024, 64, 1000),
    "cell": partial(_ofdm, *_CELL_GRID, filled=0),
    "cell-data": partial(_ofdm, *_CELL_GRID, filled=8),
    "fm": _fm,
    "fsk": _fsk,
    "ook": _ook,
    "carrier": _carrier,
    "noise": _noise,
}


def noise_between(key: int, first: int, count: int, low: float, high: float) -> Samples:
    """Noise with a density of 1 between these frequencies, in cycles per sample."""
    time = np.arange(_EDGE_TAPS) - _EDGE_TAPS // 2
    taps = (high - low) * np.sinc((high - low) * time) * np.blackman(_EDGE_TAPS)
    white = _white(key, first, count + _EDGE_TAPS - 1)
    return filtered(white, taps.astype(np.complex64)) * tone(first, count, (low + high) / 2)


def filtered(samples: Samples, taps: Samples) -> Samples:
    """The outputs for which all taps have a sample."""
    from scipy.signal import oaconvolve

    return np.asarray(oaconvolve(samples, taps, "valid"), np.complex64)


def tone(first: int, count: int, cycles_per_sample: float) -> Samples:
    """A unit carrier whose phase is zero at sample 0."""
    return kernels.phasors(_clock(first, count, cycles_per_sample))
