"""Seeded scenes of bursts, their true boxes, and the signals that sensord finds in them."""

import functools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import numpy as np
from scipy import signal as dsp

from sensord.frames import IQBlock, StreamInfo, Transmission
from sensord.sensor import Sensor
from sensord.sim import TEST_RECEIVER, Emitter, Receiver, Scene, Simulator, Spur
from sensord.sim.waveforms import WAVEFORMS, Waveform

RATE_HZ = 2.4e6
QUIET_SAMPLES = 300_000
MODULATED: tuple[Waveform, ...] = ("qpsk-rrc", "ofdm", "fm", "fsk", "ook")

FAULTY_RECEIVER = msgspec.structs.replace(
    TEST_RECEIVER,
    noise_dbfs=-50,
    image_db=-35,
    impulses_per_sample=20 / RATE_HZ,
    impulse_db=25,
    spurs=(Spur(offset_hz=-0.31 * RATE_HZ), Spur(offset_hz=0.12 * RATE_HZ, level_db=-22)),
)
"""The test receiver, with an image, two spurs, and 20 clicks a second."""


@dataclass(frozen=True)
class Patch:
    """Where a transmission lies: in samples, and in hertz from the centre."""

    start: int
    end: int
    center_hz: float
    bandwidth_hz: float
    level_dbfs: float = math.nan

    @classmethod
    def between(cls, start: int, end: int, low: float, high: float, unit_hz: float = 1) -> "Patch":
        """From a label, which gives the edges of the band."""
        return cls(start, end, (low + high) / 2 * unit_hz, (high - low) * unit_hz)

    def shared(self, other: "Patch") -> float:
        """The area of the intersection."""
        samples = min(self.end, other.end) - max(self.start, other.start)
        reach = (self.bandwidth_hz + other.bandwidth_hz) / 2 - abs(self.center_hz - other.center_hz)
        return max(samples, 0) * max(min(reach, self.bandwidth_hz, other.bandwidth_hz), 0)

    def overlap(self, other: "Patch") -> float:
        """Intersection over union."""
        shared = self.shared(other)
        return shared / (self.area + other.area - shared) if shared else 0.0

    @property
    def area(self) -> float:
        return (self.end - self.start) * self.bandwidth_hz


@functools.cache
def occupied_share(waveform: Waveform) -> float:
    """The 5% to 95% band of the clean waveform, over its nominal width."""
    width = 1 / 32
    clean = WAVEFORMS[waveform](1, 0, 1 << 21, width)
    cycles, power = dsp.welch(clean, nperseg=1 << 14, return_onesided=False, detrend=False)
    totals = np.cumsum(np.fft.fftshift(power))
    low, high = np.interp([0.05, 0.95], totals / totals[-1], np.fft.fftshift(cycles))
    return float(high - low) / width


def burst(
    waveform: Waveform, offset: float, width: float, snr_db: float, start: int, product: float
) -> Emitter:
    """``offset`` and ``width`` are shares of the band, and ``product`` is time times bandwidth."""
    return Emitter(
        waveform=waveform,
        offset_hz=offset * RATE_HZ,
        bandwidth_hz=width * RATE_HZ,
        noise_bandwidth_hz=width * RATE_HZ,
        snr_db=snr_db,
        bursts=((start, start + round(product / width)),),
    )


def scene_of(
    antennas: int, emitters: Iterable[Emitter], seed: int, receiver: Receiver = FAULTY_RECEIVER
) -> Scene:
    return Scene(
        antennas=antennas,
        sample_rate_hz=RATE_HZ,
        emitters=tuple(emitters),
        receiver=receiver,
        seed=seed,
    )


def truth(scene: Scene, total: int) -> list[Patch]:
    """Levels are those at the converter, after the receiver's colour, gains and drift."""
    receiver, patches = scene.receiver, []
    spread = np.linspace(-1, 1, scene.antennas) * receiver.gain_spread_db * (scene.antennas > 1)
    for each in scene.bursts(total):
        emitter, nominal_hz = each.emitter, scene.bandwidth_hz(each.emitter)
        width_hz = nominal_hz and nominal_hz * occupied_share(emitter.waveform)
        across_hz = emitter.offset_hz + np.linspace(-0.5, 0.5, 33) * width_hz
        colour = dsp.freqz(receiver.colour, worN=across_hz, fs=RATE_HZ)[1] / math.hypot(
            *receiver.colour
        )
        times = np.linspace(each.start_sample, each.end_sample, 33) / receiver.drift_samples
        gains = (
            abs(colour) ** 2,
            10 ** (receiver.drift_db * np.sin(2 * np.pi * times) / 10),
            10 ** (spread / 10),
            (emitter.noise_bandwidth_hz or RATE_HZ) / RATE_HZ,
        )
        level = (
            receiver.noise_dbfs + emitter.snr_db + 10 * math.log10(math.prod(map(np.mean, gains)))
        )
        patches.append(
            Patch(each.start_sample, each.end_sample, emitter.offset_hz, width_hz, level)
        )
    return patches


def signals_in(
    blocks: Iterable[IQBlock], info: StreamInfo, model: Path | None = None
) -> list[Transmission]:
    """Their ends."""
    sensor = Sensor(replace(info, live=False), signals=True, model=model)
    findings = [*(sensor.push(block).signals for block in blocks), sensor.pause().signals]
    return [signal for part in findings for signal in part if signal.kind == "end"]


def found_in(scene: Scene, total: int, model: Path | None = None) -> list[Patch]:
    return as_patches(signals_in(Simulator(scene).blocks(total), scene.info, model))


def as_patches(signals: Sequence[Transmission]) -> list[Patch]:
    return [
        Patch(s.start_sample, s.end_sample or 0, s.center_hz, s.bandwidth_hz, s.level_dbfs or 0)
        for s in signals
    ]


def end_of(emitters: Iterable[Emitter]) -> int:
    return max(end for emitter in emitters for _, end in emitter.bursts or ())
