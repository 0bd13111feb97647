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
from scipy.special import ndtr

from sensord.frames import Floats, Reals, Samples
from sensord.sim import kernels
from sensord.sim.sequences import clock, digits, held, pulse, sampled, shaped, white
from sensord.sim.speech import SPOKEN

Waveform = Literal[
    "qpsk",
    "qpsk-rrc",
    "bpsk-rrc",
    "16qam-rrc",
    "ofdm",
    "ofdm-1k",
    "cell",
    "cell-data",
    "fm",
    "fm-speech",
    "am-speech",
    "ssb-speech",
    "fm-broadcast",
    "fsk",
    "fsk-wide",
    "gfsk",
    "4fsk",
    "chirp",
    "ook",
    "carrier",
    "noise",
]

_ROLL_OFF = 0.35
_FM_PHASE_RMS = 4.0
_CELL_GRID = 1024, 72, 900
"""The transform, the cyclic prefix and the subcarriers of a 15 MHz LTE cell."""
_PILOT_SYMBOLS, _SLOT_SYMBOLS, _PILOT_SPACING = (0, 4), 7, 6
_BLOCK_SYMBOLS, _BLOCK_CARRIERS = 14, 12
"""What a cell gives to one user at a time."""
_GAUSSIAN_SYMBOLS = math.sqrt(math.log(2)) / math.pi
"""The standard deviation of a Gaussian filter whose bandwidth is half the symbol rate."""
_FSK_OVERSAMPLING = 8
"""Values in a symbol. Smoothed FSK has next to no power four symbol rates from its centre."""
_CHIRP_BITS = 9
"""LoRa's spreading factor."""


def _qpsk(key: int, first: int, count: int, width: float) -> Samples:
    """Rectangular pulses at a symbol rate of ``width``. At 1, the symbols are the samples."""
    if width == 1:
        return kernels.qpsk_symbols(key, first, count)
    return held(key, clock(first, count, width).astype(np.int64))


def _rrc(
    symbols: Callable[[int, int, int], Samples], key: int, first: int, count: int, width: float
) -> Samples:
    return shaped(partial(symbols, key), width / (1 + _ROLL_OFF), first, count, _ROLL_OFF)


def _bpsk_symbols(key: int, first: int, count: int) -> Samples:
    return np.sign(kernels.qpsk_symbols(key, first, count).real).astype(np.complex64)


def _qam_symbols(key: int, first: int, count: int) -> Samples:
    """16 points: one QPSK symbol picks the quadrant, and another the point in it."""
    pairs = kernels.qpsk_symbols(key, 2 * first, 2 * count).reshape(-1, 2)
    return np.asarray(pairs @ [2, 1] / math.sqrt(5), np.complex64)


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
    return shaped(critically_sampled, rate, first, count) / gain


def _cell_gains(key: int, symbols: NDArray[np.int64], filled: int) -> Floats:
    """``(symbol, subcarrier)``, with a mean square of 1: LTE's reference signals, and data."""
    fft, _, carriers = _CELL_GRID
    pilots = np.zeros((_SLOT_SYMBOLS, fft), bool)
    for shift, symbol in enumerate(_PILOT_SYMBOLS):
        pilots[symbol, shift * _PILOT_SPACING // 2 :: _PILOT_SPACING] = True
    frames, blocks = symbols // _BLOCK_SYMBOLS, carriers // _BLOCK_CARRIERS
    draws = white(key + 1, frames[0] * blocks, int(np.ptp(frames) + 1) * blocks).real
    chosen = draws.reshape(-1, blocks).argsort() < filled
    block = (np.arange(fft) + carriers // 2) % fft // _BLOCK_CARRIERS % blocks
    sent = pilots[symbols % _SLOT_SYMBOLS] | chosen[np.ix_(frames - frames[0], block)]
    return np.asarray(sent / np.sqrt(1 - (1 - pilots.mean()) * (1 - filled / blocks)), np.float32)


@cache
def _passband_gain(fft: int, carriers: int) -> np.float32:
    """The pulse's RMS gain over the subcarriers, the outer ones of which it weakens."""
    response = np.fft.rfft(pulse(0)[:-1], fft)[:, 1 : carriers // 2 + 1]
    return np.float32(np.sqrt(np.mean(abs(response) ** 2)))


def _fm(key: int, first: int, count: int, width: float) -> Samples:
    """Modulated by band-limited noise, with an RMS deviation of a sixth of ``width``."""
    rate = width / 6 * math.sqrt(12) / _FM_PHASE_RMS
    message = shaped(partial(white, key), rate, first, count).real.astype(np.float64)
    return kernels.phasors(message * (math.sqrt(2) * _FM_PHASE_RMS / math.tau))


def _fsk(index: int, key: int, first: int, count: int, width: float) -> Samples:
    """Binary, with continuous phase and this modulation index. The main lobes span ``width``."""
    time = clock(first, count, width / (index + 2))
    return kernels.phasors(np.sign(held(key, time.astype(np.int64)).real) * time * (index / 2))


def _gaussian_fsk(
    bits: int, baud: float, key: int, first: int, count: int, width: float
) -> Samples:
    """M = 2^bits tones, with a modulation index of 1 / M and ``baud`` symbols in 1 / ``width``.

    The phase at the start of symbol n is (u[n] - n (M - 1) / 2) / M cycles, for random digits u.
    Their differences are the symbols, so the phase is known with no sum over the past.
    """
    tones = 1 << bits

    def modulated(ticks: Reals) -> Samples:
        symbol, time = np.divmod(ticks / _FSK_OVERSAMPLING + 1, 1)
        u = np.array([digits(key, symbol.astype(np.int64) + n, bits) for n in range(-1, 3)])
        before, now, after = np.diff(u, axis=0) % tones
        cycles = u[1] + now * time - (symbol + time) * (tones - 1) / 2
        cycles += (now - before) * _rounding(time) + (after - now) * _rounding(1 - time)
        return kernels.phasors(cycles / tones)

    return sampled(modulated, width * baud * _FSK_OVERSAMPLING, first, count)


def _rounding(distance: Reals) -> Reals:
    """What the Gaussian filter adds to the ramp max(t, 0), so many symbols from its corner."""
    z = distance / _GAUSSIAN_SYMBOLS
    return np.asarray(_GAUSSIAN_SYMBOLS * (np.exp(-z * z / 2) / math.sqrt(math.tau) - z * ndtr(-z)))


def _chirp(key: int, first: int, count: int, width: float) -> Samples:
    """As LoRa: each symbol sweeps up across ``width`` once, from a random place in it."""
    chips = 1 << _CHIRP_BITS
    symbol, time = np.divmod(clock(first, count, width), chips)
    start = digits(key, symbol.astype(np.int64), _CHIRP_BITS)
    place = (start + time) % chips
    return kernels.phasors((place * (place - chips) - start * (start - chips)) / (2 * chips))


def _ook(key: int, first: int, count: int, width: float) -> Samples:
    """Manchester-coded, so never off for more than two chips. The main lobe is ``width``."""
    chip = clock(first, count, width / 2).astype(np.int64)
    on = (held(key, chip >> 1).real > 0) ^ (chip & 1 == 1)
    return np.asarray(on * np.complex64(math.sqrt(2)), np.complex64)


def _carrier(key: int, first: int, count: int, width: float) -> Samples:
    return np.ones(count, np.complex64)


def _noise(key: int, first: int, count: int, width: float) -> Samples:
    return shaped(partial(white, key), width, first, count)


WAVEFORMS: dict[Waveform, Callable[[int, int, int, float], Samples]] = {
    "qpsk": _qpsk,
    "qpsk-rrc": partial(_rrc, kernels.qpsk_symbols),
    "bpsk-rrc": partial(_rrc, _bpsk_symbols),
    "16qam-rrc": partial(_rrc, _qam_symbols),
    "ofdm": partial(_ofdm, 64, 16, 52),  # as IEEE 802.11a
    "ofdm-1k": partial(_ofdm, 1024, 64, 1000),
    "cell": partial(_ofdm, *_CELL_GRID, filled=0),
    "cell-data": partial(_ofdm, *_CELL_GRID, filled=8),
    "fm": _fm,
    "fm-speech": SPOKEN["fm-speech"],
    "am-speech": SPOKEN["am-speech"],
    "ssb-speech": SPOKEN["ssb-speech"],
    "fm-broadcast": SPOKEN["fm-broadcast"],
    "fsk": partial(_fsk, 1),
    "fsk-wide": partial(_fsk, 16),
    "gfsk": partial(_gaussian_fsk, 1, 0.8),
    "4fsk": partial(_gaussian_fsk, 2, 4800 / 12_500),  # as P25 and DMR
    "chirp": _chirp,
    "ook": _ook,
    "carrier": _carrier,
    "noise": _noise,
}
