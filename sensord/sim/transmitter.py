"""What a transmitter sends: its waveform, lead and tones, its oscillator's faults, its keying."""

import math
from functools import partial

import numpy as np

from sensord.frames import Reals, Samples
from sensord.sim import kernels
from sensord.sim.emitters import Burst, Emitter
from sensord.sim.sequences import clock, shaped, white
from sensord.sim.speech import SPOKEN
from sensord.sim.waveforms import WAVEFORMS

_RAMP_CYCLES = 8
_CTCSS_DEVIATION = 0.04
"""Of the bandwidth: 500 Hz in a channel of 12.5 kHz."""
_PHASE_NOISE_WIDTHS = 0.25 ** np.arange(1, 7)
"""Of the band. Noises of these widths, with powers in inverse proportion, sum to 1 / f²."""
_PHASE_NOISE_KEY = 8
"""Past those that a waveform derives from its own."""


class Transmitter:
    """At baseband and unit power. ``width`` is its bandwidth, in cycles a sample."""

    def __init__(self, emitter: Emitter, sample_rate_hz: float, key: int) -> None:
        self._emitter, self._rate_hz, self._key = emitter, sample_rate_hz, key
        self.width = min(1.0, (emitter.bandwidth_hz or sample_rate_hz) / sample_rate_hz)
        self._smooth = round(_RAMP_CYCLES / self.width) if emitter.bandwidth_hz else 0
        self._swings: list[tuple[float, float]] = []
        """Sines in its phase: each one's deviation and frequency, in cycles a sample."""
        if emitter.drift_hz:
            self._swings.append((emitter.drift_hz / sample_rate_hz, 1 / emitter.drift_samples))
        if emitter.ctcss_hz:
            self._swings.append((_CTCSS_DEVIATION * self.width, emitter.ctcss_hz / sample_rate_hz))
        if emitter.spur_hz:  # a small modulation index b gives sidebands of b / 2
            spacing = emitter.spur_hz / sample_rate_hz
            self._swings.append((2 * 10 ** (emitter.spur_db / 20) * spacing, spacing))

    def modulated(self, burst: Burst, first: int, count: int) -> Samples:
        emitter = self._emitter
        if emitter.tone_hz and not emitter.lead_samples:
            signal = self._lead(first, count)
        else:
            signal = WAVEFORMS[emitter.waveform](self._key, first, count, self.width)
        if emitter.lead_samples and (left := burst.start_sample + emitter.lead_samples - first) > 0:
            share = _rise(left - 1 - np.arange(count), self._smooth or 1)
            signal = np.asarray(signal + share * (self._lead(first, count) - signal), np.complex64)
        if self._swings or emitter.phase_noise_db is not None:
            signal *= kernels.phasors(self._radians(first, count) / math.tau)
        return signal

    def key(self, signal: Samples, burst: Burst, first: int) -> None:
        """Give it the burst's rise and fall, in place."""
        start, end, given = burst.start_sample, burst.end_sample, self._emitter.ramp_samples
        ramp = min(self._smooth if given is None else given, (end - start) // 2)
        if first < start + ramp or first + len(signal) > end - ramp:
            index = np.arange(first, first + len(signal))
            inside = np.minimum(index - start, end - 1 - index)
            edge = inside < ramp
            signal[edge] *= _rise(inside[edge], ramp)

    def _lead(self, first: int, count: int) -> Samples:
        if tone_hz := self._emitter.tone_hz:
            mode = SPOKEN[self._emitter.waveform]
            return mode.tone(tone_hz / self._rate_hz, first, count, self.width)
        return np.ones(count, np.complex64)

    def _radians(self, first: int, count: int) -> Reals:
        radians = np.zeros(count)
        for deviation, frequency in self._swings:
            radians -= deviation / frequency * np.cos(math.tau * clock(first, count, frequency))
        if (level_db := self._emitter.phase_noise_db) is not None:
            variances = 10 ** (level_db / 10) / _PHASE_NOISE_WIDTHS / sum(1 / _PHASE_NOISE_WIDTHS)
            for n, (width, variance) in enumerate(zip(_PHASE_NOISE_WIDTHS, variances, strict=True)):
                noise = shaped(
                    partial(white, self._key + _PHASE_NOISE_KEY + n), width, first, count
                )
                radians += math.sqrt(2 * variance) * noise.real
        return radians


def _rise(index: np.ndarray, length: int) -> Reals:
    """A raised cosine, from 0 before sample 0 to 1 after this many."""
    return np.asarray(np.sin(np.pi / 2 * (index + 0.5).clip(0, length) / length) ** 2)
