"""Transmissions in several parts are one signal each, and what they cause is none.

The waveforms are built here from their formulas, and go through the faulty receiver.
"""

from collections.abc import Callable
from dataclasses import dataclass

import msgspec
import numpy as np
from numpy.random import Generator

from benchmarks.detection.bench import Bench, Figure, count
from benchmarks.signals import scenes
from benchmarks.signals.scenes import FAULTY_RECEIVER, QUIET_SAMPLES, RATE_HZ, Patch
from sensord.dsp.geometry import antenna_positions, steering_vector
from sensord.frames import IQBlock, StreamInfo
from sensord.sim.impairments import Impairments
from sensord.sim.waveforms import WAVEFORMS

_TRIALS = 20
_TAIL_SAMPLES = 150_000
_EDGE_SAMPLES = 4096

Wave = tuple[np.ndarray, float]
"""At baseband and in units of the noise, with the share of the band that it needs."""


def _amplitude(rng: Generator, low_db: float, high_db: float) -> float:
    return 10 ** (rng.uniform(low_db, high_db) / 20)


def _swept(cycles: np.ndarray) -> np.ndarray:
    return np.exp(2j * np.pi * np.cumsum(cycles))


def fsk_pair(rng: Generator) -> Wave:
    """Manchester-coded, on tones 20 to 400 kHz apart, at 200 Bd to 20 kBd."""
    shift, symbol = 0.008 * 20 ** rng.uniform(), round(120 * 100 ** rng.uniform())
    data = rng.integers(2, size=24)
    bits = np.r_[[0, 1] * 8, np.c_[data, 1 - data].ravel()].repeat(symbol)
    return _amplitude(rng, -3, 25) * _swept(shift * (bits - 0.5)), 1.5 * shift


def ook_packet(rng: Generator) -> Wave:
    """Pulses of two lengths, sent three times with pauses of 8 ms."""
    short = round(240 * 5 ** rng.uniform())
    word = np.concatenate([[1, bit, 0] for bit in rng.integers(2, size=16)] + [[1]]).repeat(short)
    pause = np.zeros(round(0.008 * RATE_HZ))
    return _amplitude(rng, -8, 30) * np.r_[word, pause, word, pause, word], 0.02


def chirp(rng: Generator) -> Wave:
    """One sweep over 2 to 40% of the band, in 4 to 100 ms."""
    width, samples = 0.02 * 20 ** rng.uniform(), round(10_000 * 24 ** rng.uniform())
    cycles = np.linspace(-0.5, 0.5, samples) * width * rng.choice([-1, 1])
    return _amplitude(rng, -3, 25) * _swept(cycles), width


def lora(rng: Generator) -> Wave:
    """Twelve sweeps of 125 kHz, at spreading factors 7 to 11."""
    width = 125e3 / RATE_HZ
    time = np.linspace(0, 1, round(2 ** rng.integers(7, 12) / width), endpoint=False)
    cycles = np.concatenate([(time + shift) % 1 - 0.5 for shift in rng.uniform(size=12)])
    return _amplitude(rng, -8, 25) * _swept(width * cycles), width


def pulse_train(rng: Generator) -> Wave:
    """Wide pulses of 50 to 200 µs, 2 to 8 ms apart, as a radar sends."""
    width, length = rng.uniform(0.1, 0.5), rng.integers(120, 480)
    on = np.arange(8 * (period := rng.integers(4800, 19_200)) + length) % period < length
    wave = WAVEFORMS["ofdm"](int(rng.integers(1 << 31)), 0, len(on), width)
    return _amplitude(rng, 12, 30) * wave * on, width


def clipped(rng: Generator) -> Wave:
    """FSK or OOK at up to 10 dB over full scale."""
    wave = WAVEFORMS[rng.choice(["fsk", "ook"])](int(rng.integers(1 << 31)), 0, 80_000, 0.02)
    return _amplitude(rng, 32, 42) * wave, 0.02


def mirrored(rng: Generator) -> Wave:
    """Shaped QPSK, whose image stands well over the noise."""
    wave = WAVEFORMS["qpsk-rrc"](int(rng.integers(1 << 31)), 0, 80_000, 0.03)
    return _amplitude(rng, 25, 40) * wave, 0.03


@dataclass(frozen=True)
class Shape:
    name: str
    draw: Callable[[Generator], Wave]
    antennas: int
    bits: int | None = None

    def trial(self, bench: Bench, index: int) -> tuple[Patch, list[Patch]]:
        """Where the transmission lies, and the signals that are found."""
        rng = np.random.default_rng([bench.seed, self.antennas, index, *self.name.encode()])
        wave, width = self.draw(rng)
        offset = rng.choice([-1, 1]) * rng.uniform(0.05, 0.45) * (1 - width)
        start = QUIET_SAMPLES + int(rng.integers(1 << 15))
        wave = np.pad(wave * _swept(np.full(len(wave), offset)), (start, _TAIL_SAMPLES))
        positions = antenna_positions("linear", self.antennas)
        samples = np.outer(steering_vector(positions, rng.uniform(-60, 60)), wave).astype("c8")
        dongle = {"bits": self.bits, "noise_dbfs": -32} if self.bits else {}
        receiver = msgspec.structs.replace(FAULTY_RECEIVER, **dongle)
        Impairments(receiver, positions, RATE_HZ, rng).receive(samples, 0)
        info = StreamInfo(self.antennas, RATE_HZ, 0.0)
        found = scenes.as_patches(scenes.signals_in([IQBlock(samples, 0)], info, bench.model))
        return Patch(start, len(wave) - _TAIL_SAMPLES, offset * RATE_HZ, width * RATE_HZ), found

    def __call__(self, bench: Bench) -> list[Figure]:
        right = [is_one(*self.trial(bench, n)) for n in range(max(bench.windows(_TRIALS), 1))]
        name = f"{self.name}, {count(self.antennas)}"
        return [Figure(name, np.mean(right), "%", "at least", 0.95, f"of {len(right)}")]


def is_one(true: Patch, found: list[Patch]) -> bool:
    return (
        len(found) == 1
        and abs(found[0].center_hz - true.center_hz) < true.bandwidth_hz / 4
        and abs(found[0].start - true.start) < _EDGE_SAMPLES
        and abs(found[0].end - true.end) < _EDGE_SAMPLES
    )


CASES = [
    shape
    for antennas in (1, 5)
    for shape in (
        Shape("An FSK pair", fsk_pair, antennas),
        Shape("An OOK packet", ook_packet, antennas),
        Shape("A chirp", chirp, antennas),
        Shape("A LoRa packet", lora, antennas),
        Shape("A train of pulses", pulse_train, antennas),
        Shape("A packet that clips", clipped, antennas, bits=8),
        Shape("A signal and its image", mirrored, antennas),
    )
]
