"""Plane waves on a circular array, from the compass formula. Nothing here uses the simulator."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import scipy.fft

import sensord

RATE_HZ, CENTER_HZ = 1e6, 433.92e6
ANTENNAS, RADIUS_M = 5, 0.25
NOISE_RMS = 0.003
WINDOW = 1024
LEAD = 128 * WINDOW

_LIGHT = 299_792_458


@dataclass(frozen=True)
class Circle:
    """``errors`` multiply what each antenna hears of a wave."""

    heading_deg: float = 0.0
    errors: np.ndarray = field(default_factory=lambda: np.ones(ANTENNAS))

    @property
    def table(self) -> dict[str, object]:
        return {"layout": "circular", "radius_m": RADIUS_M, "heading_deg": self.heading_deg}

    def response(self, bearing_deg: float, offset_hz: float = 0.0) -> np.ndarray:
        """The antenna that points at the transmitter is the nearest, so its phase leads."""
        pointing_deg = self.heading_deg + 360 * np.arange(ANTENNAS) / ANTENNAS
        nearer_m = RADIUS_M * np.cos(np.radians(bearing_deg - pointing_deg))
        return self.errors * np.exp(2j * np.pi * nearer_m * (CENTER_HZ + offset_hz) / _LIGHT)


@dataclass(frozen=True)
class Burst:
    """Gaussian, and flat over its width. The SNR is at one antenna, within that width."""

    start: int
    length: int
    bearing_deg: float
    response: np.ndarray
    snr_db: float
    offset_hz: float = 0.0
    width_hz: float = RATE_HZ

    @property
    def bound_deg(self) -> float:
        """The Cramér-Rao bound for one Gaussian source in white noise (Stoica and Nehorai)."""
        snr, samples = ANTENNAS * 10 ** (self.snr_db / 10), self.length * self.width_hz / RATE_HZ
        aperture = (2 * np.pi * RADIUS_M * (CENTER_HZ + self.offset_hz) / _LIGHT) ** 2 / 2
        return float(np.degrees(np.sqrt((1 + 1 / snr) / (2 * samples * snr * aperture))))

    def error_deg(self, found) -> float:
        return (found.bearing_deg - self.bearing_deg + 180) % 360 - 180

    def among(self, found: Sequence):
        """The event or signal that covers its middle, if any."""
        sample, hz = self.start + self.length // 2, CENTER_HZ + self.offset_hz
        there = (x for x in found if abs(x.center_hz - hz) <= x.bandwidth_hz / 2)
        return next((x for x in there if x.start_sample <= sample < x.end_sample), None)


def gaussian(rng: np.random.Generator, *shape: int) -> np.ndarray:
    return rng.standard_normal((*shape, 2), np.float32).view(np.complex64)[..., 0] * 0.5**0.5


def on_air(
    bursts: Sequence[Burst], rng: np.random.Generator, tail: int = 16 * WINDOW
) -> np.ndarray:
    iq = gaussian(rng, len(bursts[0].response), max(b.start + b.length for b in bursts) + tail)
    for burst in bursts:
        inside = (
            abs(np.fft.fftfreq(burst.length, 1 / RATE_HZ) - burst.offset_hz) <= burst.width_hz / 2
        )
        wave = scipy.fft.ifft(gaussian(rng, burst.length) * inside, norm="ortho")
        gains = (burst.response * 10 ** (burst.snr_db / 20)).astype(np.complex64)
        iq[:, burst.start : burst.start + burst.length] += np.outer(gains, wave)
    return NOISE_RMS * iq


def detect(iq: np.ndarray, array: dict[str, object], **options):
    return sensord.detect(iq, sample_rate_hz=RATE_HZ, center_hz=CENTER_HZ, array=array, **options)
