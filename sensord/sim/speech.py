"""A talker with real pauses, and the modes that carry speech.

Each mode is true to life in the width of its own channel. In any other, it is faster or slower.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from sensord.frames import Reals, Samples
from sensord.sim import kernels
from sensord.sim.sequences import clock, digits, sampled, tone, wander

_AUDIO_RATE_HZ = 9600
"""It keeps the voice band within the third of the rate where the interpolation is flat."""
_LOW_HZ, _HIGH_HZ = 300, 3000
"""The voice band of a two-way radio."""
_LOWEST_PITCH_HZ = 110
"""Talkers lie in the octave above it."""
_ROLL_OFF_HZ, _FORMANT_SPACING_HZ = 700, 1000
"""Speech falls away above its first formant, and a vocal tract of 17 cm has one in each kHz."""
_SYLLABLE_S, _PHRASE_SYLLABLES, _FEWEST_SYLLABLES = 0.2, 11, 3
"""3 to 10 syllables are spoken, so a pause lasts 0.2 to 1.6 s."""
_LOUDNESS = np.array([0.2, 0.3, 0.4, 0.5])
"""The RMS at the middle of a syllable. The peaks of the loudest come to about 1."""
_MEAN_POWER = float(np.mean(_LOUDNESS**2)) / 2 * (_FEWEST_SYLLABLES + 3.5) / _PHRASE_SYLLABLES
"""A syllable has half the power of its middle, and a phrase 3.5 more than the fewest on average."""

_NARROW_RADIANS, _BROADCAST_RADIANS = 3.0, 80.0
"""For audio of 1. The loudest syllables then deviate by about 2.5 and 65 kHz."""
_PILOT_HZ, _PILOT_DEVIATION_HZ = 19e3, 6750
"""The stereo pilot, at 9% of a station's 75 kHz."""


def _voice(key: int, ticks: Reals) -> Samples:
    """The analytic signal of a pitch's harmonics under moving formants, in syllables."""
    time_s, pitch_hz = ticks / _AUDIO_RATE_HZ, _LOWEST_PITCH_HZ * 2 ** (key % 100 / 100)
    syllables = time_s / _SYLLABLE_S
    harmonics = np.arange(math.ceil(_LOW_HZ / pitch_hz), _HIGH_HZ / pitch_hz - 1)[:, np.newaxis]
    formants = harmonics * pitch_hz / _FORMANT_SPACING_HZ + wander(key + 1, syllables)
    gains = (1.2 + np.cos(math.tau * formants)) / np.hypot(1, harmonics * pitch_hz / _ROLL_OFF_HZ)
    # Phases that grow with the square of the harmonic keep the peaks low, as a compressor does.
    cycles = harmonics * (pitch_hz * time_s + wander(key + 2, syllables))
    cycles += harmonics**2 / len(harmonics)
    sound = np.sum(gains * kernels.phasors(cycles.ravel()).reshape(gains.shape), axis=0)

    syllable = syllables.astype(np.int64)
    phrase, place = np.divmod(syllable, _PHRASE_SYLLABLES)
    spoken = place < _FEWEST_SYLLABLES + digits(key + 3, phrase, 3)
    envelope = spoken * _LOUDNESS[digits(key + 4, syllable, 2)] * np.sin(np.pi * syllables)
    return np.asarray(sound * envelope / np.linalg.norm(gains, axis=0), np.complex64)


def _am(audio: Samples, time_s: Reals) -> Samples:
    return np.asarray((1 + audio.real) / math.sqrt(1 + _MEAN_POWER / 2), np.complex64)


def _ssb(audio: Samples, time_s: Reals) -> Samples:
    """The upper sideband, centred."""
    return audio * kernels.phasors(-time_s * (_LOW_HZ + _HIGH_HZ) / 2) / math.sqrt(_MEAN_POWER)


def _fm(audio: Samples, time_s: Reals) -> Samples:
    """With a pre-emphasis of 6 dB an octave, which makes it phase modulation."""
    return kernels.phasors(audio.real.astype(float) * (_NARROW_RADIANS / math.tau))


def _broadcast(audio: Samples, time_s: Reals) -> Samples:
    pilot = _PILOT_DEVIATION_HZ / _PILOT_HZ * np.sin(math.tau * _PILOT_HZ * time_s)
    return kernels.phasors((_BROADCAST_RADIANS * audio.real + pilot) / math.tau)


@dataclass(frozen=True)
class Mode:
    channel_hz: float
    modulate: Callable[[Samples, Reals], Samples]

    def __call__(self, key: int, first: int, count: int, width: float) -> Samples:
        rate = _AUDIO_RATE_HZ * width / self.channel_hz
        return self._send(sampled(partial(_voice, key), rate, first, count), first, width)

    def tone(self, cycles_per_sample: float, first: int, count: int, width: float) -> Samples:
        """It is as loud as the loudest syllable."""
        audio = tone(first, count, cycles_per_sample) * float(_LOUDNESS[-1])
        return self._send(audio, first, width)

    def _send(self, audio: Samples, first: int, width: float) -> Samples:
        return self.modulate(audio, clock(first, len(audio), width / self.channel_hz))


SPOKEN = {
    "fm-speech": Mode(12_500, _fm),
    "am-speech": Mode(25_000 / 3, _am),
    "ssb-speech": Mode(3000, _ssb),
    "fm-broadcast": Mode(200_000, _broadcast),
}
