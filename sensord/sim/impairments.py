"""A receiver: its noise and its faults."""

import itertools
import math
from typing import Annotated

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from sensord.dsp.geometry import steering_vector
from sensord.frames import Floats, Samples
from sensord.interfaces import DriverSettings
from sensord.sim import kernels, shaping
from sensord.sim.emitters import Decibels, Index, Length
from sensord.sim.sequences import tone
from sensord.sim.shaping import Hump

_PASSBAND_TAPS = 129
_HUMP_TAPS = 255
_AGC_SAMPLES = 64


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
    passband: Annotated[float, Meta(ge=0.05, le=1)] = 1.0
    """The share of the band that a sharp filter lets through."""
    passband_offset: Annotated[float, Meta(ge=-0.5, le=0.5)] = 0.0
    stopband_db: Annotated[float, Meta(ge=-100, le=0)] | None = None
    """With either of these two, that filter's middle and the gain outside it (else -100 dB)."""
    humps: tuple[Hump, ...] = ()
    """They shape the noise, and not the signals."""
    tilt_db: Annotated[float, Meta(ge=-20, le=20)] = 0.0
    """From ``tilt_sample`` on, the upper edge of the band gains so much over the lower."""
    tilt_sample: Index = 0
    hump_db: Decibels | None = None
    """More noise around DC, so far over the rest at its peak."""
    hump_width: Annotated[float, Meta(ge=0.01, le=0.5)] = 0.1
    """At half its power, as a share of the band."""
    coherence: Annotated[float, Meta(ge=0, le=1)] = 0.0
    """Between the noise of any two antennas."""
    ambient_db: Decibels | None = None
    """Noise from all around the array, whose coherence at a distance d is J0(2πd/λ)."""
    drift_db: Annotated[float, Meta(ge=0, le=60)] = 0.0
    """The gain of all antennas swings this much up and down, once in ``drift_samples``."""
    drift_samples: Length = 20_000 * 1024
    gain_step_db: Decibels = 0.0
    """The gain of all antennas is this much higher in every other stretch of the next length."""
    gain_step_samples: Length = 200_000
    agc_db: Decibels | None = None
    """The gain falls at once, so as to keep the power from passing this."""
    agc_db_per_s: Annotated[float, Meta(gt=0, le=1e9)] = 20.0
    """It comes back so fast."""
    hop_db: Annotated[float, Meta(ge=0, le=60)] = 0.0
    """The noise hops to a new level up to this much higher, once in ``hop_samples`` on average."""
    hop_samples: Length = 4096
    spurs: tuple[Spur, ...] = ()
    noise_steps: tuple[NoiseStep, ...] = ()
    impulses_per_sample: Annotated[float, Meta(ge=0, le=0.01)] = 0.0
    """The rate of clicks, each on all antennas at once."""
    impulse_db: Decibels = 20.0
    impulse_samples: Annotated[int, Meta(ge=1, le=1024)] = 4
    image_db: Annotated[float, Meta(ge=-150, le=0)] | None = None
    """The mirror image that unequal I and Q paths make, relative to what it mirrors."""
    skew_samples: Annotated[float, Meta(ge=0, le=0.5)] = 0.0
    """Q lags I by so much, which makes an image of skew sin(πf) at f cycles a sample."""
    intercept_db: Decibels | None = None
    """The third-order intercept I. Two signals of power P make products of P³ / I²."""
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


def _low_pass(share: float) -> Floats:
    time = np.arange(_PASSBAND_TAPS) - _PASSBAND_TAPS // 2
    return np.asarray(share * np.sinc(share * time) * np.hamming(_PASSBAND_TAPS), np.float32)


def _ambient_mixing(positions: NDArray[np.float64]) -> Samples:
    """A matrix that gives independent noises the coherence of equal waves from all around."""
    waves = np.array([steering_vector(positions, angle) for angle in range(360)], complex)
    values, vectors = np.linalg.eigh(waves.T @ waves.conj() / len(waves))
    return np.asarray(vectors * np.sqrt(values.clip(0)), np.complex64)


class Impairments:
    """Applies a `Receiver` to consecutive runs of signal, given in units of the noise."""

    def __init__(
        self,
        receiver: Receiver,
        positions: NDArray[np.float64],
        sample_rate_hz: float,
        rng: np.random.Generator,
    ) -> None:
        antennas = len(positions)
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
        shaped = receiver.passband_offset or receiver.stopband_db is not None
        if receiver.passband < 1 and not shaped:
            self._taps = np.convolve(self._taps, _low_pass(receiver.passband))
        self._history = np.zeros((antennas, len(self._taps) - 1), np.complex64)
        # A generator of their own, so that a seed's other draws do not depend on these faults.
        (self._extra,) = rng.spawn(1)
        self._extra_keys = [kernels.new_key(self._extra) for _ in range(2 * antennas)]
        self._images = kernels.phasors(self._extra.random(antennas))[:, np.newaxis]
        self._ambient = None if receiver.ambient_db is None else _ambient_mixing(positions)
        self._hop_db = self._ducked_db = 0.0
        self._last_q = np.zeros((antennas, 1), np.float32)
        self._agc_step_db = receiver.agc_db_per_s * _AGC_SAMPLES / sample_rate_hz
        band = receiver.passband, receiver.passband_offset, receiver.stopband_db or -100
        self._passband = shaping.passband_taps(*band) if shaped else None
        self._filters = [shaping.Filter(antennas, self._shared_key + n + 1) for n in range(3)]

    def receive(self, samples: Samples, first: int) -> None:
        """Turn ``(antenna, sample)`` from what is on the air into what the receiver gives."""
        receiver, count = self._receiver, samples.shape[1]
        if receiver.intercept_db is not None:
            samples /= np.sqrt(1 + 2 * abs(samples / _amplitude(receiver.intercept_db)) ** 2)
        if receiver.hop_db or receiver.humps:
            noise = np.zeros_like(samples)
            self._add_noise(noise, first)
            if receiver.humps:
                self._filters[0].apply(noise, shaping.hump_taps(receiver.humps))
            samples += noise * self._hops(count) if receiver.hop_db else noise
        else:
            self._add_noise(samples, first)
        self._add_hump(samples, first)
        self._add_impulses(samples)
        if len(self._taps) > 1:
            for row, history in zip(samples, self._history, strict=True):
                kernels.filter_in_place(row, history, self._taps)
        if self._passband is not None:
            self._filters[1].apply(samples, self._passband)
        if receiver.tilt_db:
            tilt_db = receiver.tilt_db * (first >= receiver.tilt_sample)
            self._filters[2].apply(samples, shaping.tilt_taps(tilt_db))
        if receiver.agc_db is not None:
            samples *= self._agc_gains(samples, receiver.agc_db)
        for weights, frequency in self._spurs:
            kernels.add_weighted(weights, tone(first, count, frequency), samples, 0)

        swing = np.sin(2 * np.pi * np.array([first, first + count]) / receiver.drift_samples)
        before, after = (_amplitude(receiver.drift_db * value) for value in swing)
        drift = before + np.arange(count, dtype=np.float32) * ((after - before) / count)
        if receiver.gain_step_db:
            high = np.arange(first, first + count) // receiver.gain_step_samples % 2 == 1
            drift[high] *= _amplitude(receiver.gain_step_db)
        kernels.amplify(samples, self._dc, self._gains, drift)
        if receiver.image_db is not None:
            samples += _amplitude(receiver.image_db) * self._images * samples.conj()
        if receiver.skew_samples:
            change = np.diff(samples.imag, prepend=self._last_q)
            self._last_q[:] = samples.imag[:, -1:]
            samples -= 1j * receiver.skew_samples * change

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
        if self._ambient is not None:
            level = _amplitude(self._receiver.ambient_db or 0)
            for key, weights in zip(self._extra_keys, level * self._ambient.T, strict=False):
                source = np.zeros(end - first, np.complex64)
                kernels.add_gaussian(key, first, 1.0, source)
                kernels.add_weighted(np.ascontiguousarray(weights), source, samples, 0)

    def _hops(self, count: int) -> Floats:
        """The noise's amplitude in each sample."""
        receiver = self._receiver
        hops = np.cumsum(self._extra.random(count) < 1 / receiver.hop_samples)
        levels_db = np.r_[self._hop_db, self._extra.uniform(0, receiver.hop_db, hops[-1])]
        self._hop_db = levels_db[-1]
        return np.asarray(10 ** (levels_db / 20), np.float32)[hops]

    def _agc_gains(self, samples: Samples, most_db: float) -> Floats:
        """d[k] = max(what slice k needs, d[k - 1] - step, 0), as a running maximum."""
        power = np.mean(abs(samples.reshape(len(samples), -1, _AGC_SAMPLES)) ** 2, axis=(0, 2))
        needed = np.r_[self._ducked_db, (10 * np.log10(power + 1e-30) - most_db).clip(0)]
        recovered = self._agc_step_db * np.arange(len(needed))
        ducked = (np.maximum.accumulate(needed + recovered) - recovered)[1:]
        self._ducked_db = ducked[-1]
        return np.asarray(10 ** (-ducked / 20), np.float32).repeat(_AGC_SAMPLES)

    def _add_hump(self, samples: Samples, first: int) -> None:
        """White noise through a one-pole filter, which has a gain of 1 at DC."""
        receiver = self._receiver
        if receiver.hump_db is None:
            return
        taps = np.exp(-np.pi * receiver.hump_width * np.arange(_HUMP_TAPS), dtype=np.float32)
        taps = taps[taps > 1e-3] / taps.sum()
        for key, row in zip(self._extra_keys[self._antennas :], samples, strict=True):
            white = np.zeros(len(taps) - 1 + len(row), np.complex64)
            kernels.add_gaussian(key, first, _amplitude(receiver.hump_db), white)
            kernels.filter_in_place(white[len(taps) - 1 :], white[: len(taps) - 1], taps)
            row += white[len(taps) - 1 :]

    def _add_impulses(self, samples: Samples) -> None:
        receiver, count = self._receiver, samples.shape[1]
        for _ in range(self._rng.poisson(receiver.impulses_per_sample * count)):
            click = kernels.phasors(self._rng.random(receiver.impulse_samples))
            at = int(self._rng.integers(count - receiver.impulse_samples + 1))
            kernels.add_weighted(self._phases(_amplitude(receiver.impulse_db)), click, samples, at)
