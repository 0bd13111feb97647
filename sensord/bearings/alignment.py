"""Each antenna's phase and gain, from transmitters at known bearings, and the file that keeps them.

A transmitter whose wave should give the phasors a, and gives h, shows the gains g = h / a.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sensord.bearings.array import AntennaArray
from sensord.bearings.wave import Complex, strongest_wave
from sensord.errors import InputError
from sensord.frames import Snapshots
from sensord.tensorfile import Arrays, read_tensors, write_tensors

FORMAT_VERSION = 1
REACH = 0.05
"""A reference holds for frequencies within this share of its own, as a cable's phase varies."""

_WHAT = "bearing calibration"
_MAX_PHASE_ERROR_DEG = 1.0
_MAX_SECOND_WAVE = 0.02
_FAINTEST = 0.1
"""Of the median antenna's amplitude."""


class Unfit(Exception):
    """A transmission cannot serve as a reference. The text completes "the transmitter ..."."""


@dataclass(frozen=True, eq=False)
class Reference:
    """What the array heard of a transmitter at a known bearing."""

    center_hz: float
    relative_deg: float
    """Its bearing less the array's heading, so that the array may be turned afterwards."""
    response: Complex
    variance: float
    """As that of a `Wave`."""

    @classmethod
    def measure(cls, heard: Snapshots, center_hz: float, relative_deg: float) -> "Reference":
        wave, antennas = strongest_wave(*heard.independent), len(heard.total)
        if len(wave.live) < antennas:
            raise Unfit(f"is not heard on antenna {np.setdiff1d(range(antennas), wave.live)[0]}")
        if not math.degrees(math.sqrt(wave.variance * antennas / 2)) < _MAX_PHASE_ERROR_DEG:
            raise Unfit("is too weak or too brief to show each phase within 1°")
        if wave.second > _MAX_SECOND_WAVE:
            raise Unfit("shares its frequency with another, or is moving")
        if (amplitudes := abs(wave.response)).min() < _FAINTEST * np.median(amplitudes):
            raise Unfit(f"is over 20 dB weaker on antenna {amplitudes.argmin()} than on the others")
        return cls(center_hz, relative_deg % 360, wave.response, wave.variance)

    def reaches(self, frequency_hz: float) -> bool:
        return abs(frequency_hz - self.center_hz) <= REACH * self.center_hz

    def expected(self, array: AntennaArray) -> Complex:
        return array.steering(self.center_hz, self.relative_deg + array.heading_deg)


class Alignment(NamedTuple):
    gains: Complex
    """Antenna 0 has a phase of 0, and the mean amplitude is 1."""
    variance: float = 0.0

    @classmethod
    def of(cls, references: Sequence[Reference], array: AntennaArray) -> "Alignment":
        """They count alike, since each one's reflections weigh more than its noise."""
        each = np.array(
            [reference.response / reference.expected(array) for reference in references]
        )
        each *= np.exp(-1j * np.angle(each @ each[0].conj()))[:, np.newaxis]
        gains = (each / np.linalg.norm(each, axis=1, keepdims=True)).mean(axis=0)
        gains *= np.exp(-1j * np.angle(gains[0])) / abs(gains).mean()
        return cls(gains, sum(reference.variance for reference in references) / len(each) ** 2)


def save_references(path: Path, references: Sequence[Reference]) -> None:
    arrays: Arrays = {
        "responses": np.array([each.response for each in references]).view(np.float64),
        "facts": np.array([(r.center_hz, r.relative_deg, r.variance) for r in references], float),
    }
    write_tensors(path, _WHAT, FORMAT_VERSION, arrays, {})


def load_references(path: Path, antennas: int) -> list[Reference]:
    arrays, _ = read_tensors(path, _WHAT, FORMAT_VERSION)
    try:
        facts = arrays["facts"].astype(float).reshape(-1, 3)
        responses = arrays["responses"].astype(float).reshape(len(facts), -1).view(complex)
        if not responses.all() or (facts < 0).any():
            raise ValueError("a value is out of range")
    except (KeyError, ValueError) as error:
        raise InputError(f"{path} is damaged ({error}): run `sensord calibrate`") from None
    if responses.shape[1] != antennas:
        raise InputError(
            f"the {_WHAT} {path} holds for {responses.shape[1]} antennas, not {antennas}: "
            "run `sensord calibrate --bearing` with the present settings"
        )
    rows = zip(facts.tolist(), responses, strict=True)
    return [Reference(hz, deg, response, variance) for (hz, deg, variance), response in rows]
