"""A receiver: its noise and its faults."""

import itertools
import math
from typing import Annotated

import numpy as np
from msgspec import Meta

from sensord.frames import Samples
from sensord.interfaces import DriverSettings
from sensord.sim import kernels
from sensord.sim.emitters import Decibels, Index, Length
from sensord.sim.waveforms import tone

_IMPULSE_SAMPLES = 4


class Spur(DriverSettings, frozen=True, kw_only=True):
    """A steady tone made inside the receiver, the same on every antenna but for its phase."""

    offset_hz: float
    level_db: Decibels = -15.0


class NoiseStep(DriverSettings, frozen=True, kw_only=True):
    """From ``sample`` on, the noise is ``change_db`` higher. Signals, DC and spurs are not."""

    sample: Index
    change_db: Decibels


class Receiver(DriverSettings, frozen=True, kw_only=True):
    """By default an ideal one. Levels in dB are over one antenna's noise in the whole band."""

    noise_dbfs: Decibels = -30.0
    gain_spread_db: Annotated[float, Meta(ge=0, le=60)] = 0.0
    """The antennas' gains lie evenly between this much below and this much above the mean."""
    dc_db: Decibels | None = None
    colour: Annotated[
        tuple[Annotated[float, Meta(ge=-1e6, le=1e6)], ...], Meta(min_length=1, max_length=256)
    ] = (1.0,)
    """FIR taps that shape signal and noise alike, scaled to leave the noise power as it is."""
    coherence: Annotated[float, Meta(ge=0, le=1)] = 0.0
    """Between the noise of any two antennas."""
    drift_db: Annotated[float, Meta(ge=0, le=60)] = 0.0
    """The gain of all antennas swings this much up and down, once in ``drift_samples``."""
    drift_samples: Length = 20_000 * 1024
    spurs: tuple[Spur, ...] = ()
    noise_steps: tuple[NoiseStep, ...] = ()
    impulses_per_sample: Annotated[float, Meta(ge=0, le=0.01)] = 0.0
    """The rate of clicks, each four samples long and on all antennas at once."""
    impulse_db: Decibels = 20.0
    clip: bool = False
    """Limit I and Q to full scale."""
    bits: Annotated[int, Meta(ge=2, le=24)] | None = None
    """Round I and Q to signed integers of this size, which also clips them."""

    def __post_init__(self) -> None:
        if not any(self.colour):
            raise ValueError("colour needs a tap that is not zero")


TEST_RECEIVER = Receiver(
    gain_spread_db=2, dc_db=-3, coherence=0.05, colour=(1, 0.13, 0.03, 0.09), drift_db=1
)
"""The faults of real low-cost receivers, on which detection is measured."""

RECEIVERS = {"ideal": Receiver(), "test": TEST_RECEIVER}


def _amplitude(level_db: float) -> float:
    return float(10 ** (level_db / 20))


class Impairments:
    """Applies a `Receiver` to consecutive runs of signal, given in units of the noise."""

    def __init__(
        self, receiver: Receiver, antennas: int, sample_rate_hz: float, rng: np.random.Generator
    ) -> None:
        self._receiver, self._antennas, self._rng = receiver, antennas, rng
        self._keys = [kernels.new_key(rng) for _ in range(antennas)]
        self._shared_key, self._shared_phases = kernels.new_key(rng), self._phases()
        spread = rng.permutation(np.linspace(-1, 1, antennas)) if antennas > 1 else np.zeros(1)
        gains_db = receiver.noise_dbfs + receiver.gain_spread_db * spread
        self._gains = (10 ** (gains_db / 20)).astype(np.float32)
        self._dc = self._phases(0 if receiver.dc_db is None else _amplitude(receiver.dc_db))
        self._spurs = [
            (self._phases(_amplitude(spur.level_db)), spur.offset_hz / sample_rate_hz)
            for spur in receiver.spurs
        ]
        self._taps = np.array(receiver.colour, np.float32) / math.hypot(*receiver.colour)
        self._history = np.zeros((antennas, len(self._taps) - 1), np.complex64)

    def receive(self, samples: Samples, first: int) -> None:
        """Turn ``(antenna, sample)`` from what is on the air into what the receiver gives."""
        receiver, count = self._receiver, samples.shape[1]
        self._add_noise(samples, first)
        self._add_impulses(samples)
        if len(self._taps) > 1:
            for row, history in zip(samples, self._history, strict=True):
                kernels.filter_in_place(row, history, self._taps)
        for weights, frequency in self._spurs:
            kernels.add_weighted(weights, tone(first, count, frequency), samples, 0)

        swing = np.sin(2 * np.pi * np.array([first, first + count]) / receiver.drift_samples)
        before, after = (_amplitude(receiver.drift_db * value) for value in swing)
        drift = before + np.arange(count, dtype=np.float32) * ((after - before) / count)
        kernels.amplify(samples, self._dc, self._gains, drift)

        parts = samples.view(np.float32)
        if receiver.bits:
            levels = 1 << (receiver.bits - 1)
            parts *= levels
            np.clip(np.rint(parts, out=parts), -levels, levels - 1, out=parts)
            parts *= 1 / levels
        elif receiver.clip:
            np.clip(parts, -1, 1, out=parts)

    def _phases(self, amplitude: float = 1.0) -> Samples:
        return amplitude * kernels.phasors(self._rng.random(self._antennas))

    def _add_noise(self, samples: Samples, first: int) -> None:
        steps, end = self._receiver.noise_steps, first + samples.shape[1]
        shared = self._receiver.coherence if self._antennas > 1 else 0.0
        edges = {first, end, *(step.sample for step in steps if first < step.sample < end)}
        for start, stop in itertools.pairwise(sorted(edges)):
            rms = _amplitude(sum(step.change_db for step in steps if step.sample <= start))
            for key, row in zip(self._keys, samples[:, start - first : stop - first], strict=True):
                kernels.add_gaussian(key, start, rms * (1 - shared) ** 0.5, row)
            if shared:
                common = np.zeros(stop - start, np.complex64)
                kernels.add_gaussian(self._shared_key, start, rms * shared**0.5, common)
                kernels.add_weighted(self._shared_phases, common, samples, start - first)

    def _add_impulses(self, samples: Samples) -> None:
        receiver, count = self._receiver, samples.shape[1]
        for _ in range(self._rng.poisson(receiver.impulses_per_sample * count)):
            click = kernels.phasors(self._rng.random(_IMPULSE_SAMPLES))
            at = int(self._rng.integers(count - _IMPULSE_SAMPLES + 1))
            kernels.add_weighted(self._phases(_amplitude(receiver.impulse_db)), click, samples, at)
