"""A scene, the IQ that it gives, and its truth."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from msgspec import structs

from sensord.dsp.geometry import Array, antenna_positions
from sensord.frames import MAX_ANTENNAS, IQBlock, Samples, StreamInfo
from sensord.interfaces import DriverSettings
from sensord.sim import kernels
from sensord.sim.emitters import FOREVER, Burst, Emitter
from sensord.sim.impairments import Impairments, Receiver
from sensord.sim.propagation import draw_echoes, draw_paths
from sensord.sim.sequences import filtered, noise_between, tone
from sensord.sim.transmitter import Transmitter

CHUNK = 1 << 15
"""IQ is made in runs of this length whatever is asked for, so how it is read changes no bit."""

_RECEIVER, _SCHEDULE, _SIGNAL = range(3)


class Scene(DriverSettings, frozen=True, kw_only=True):
    """An array, what is on the air, and the receiver. The seed settles everything random."""

    antennas: int = 1
    sample_rate_hz: float = 1e6
    center_hz: float = 0.0
    array: Array = "linear"
    emitters: tuple[Emitter, ...] = ()
    receiver: Receiver = Receiver()
    seed: int = 0
    scanned: bool = False
    """The receiver retunes, so emitters may lie at any offset from ``center_hz``."""

    def __post_init__(self) -> None:
        if not 1 <= self.antennas <= MAX_ANTENNAS:
            raise ValueError(f"antennas is {self.antennas}; give 1 to {MAX_ANTENNAS}")
        if not 0 < self.sample_rate_hz < np.inf:
            raise ValueError(f"sample_rate_hz is {self.sample_rate_hz:g}; give a positive rate")
        if self.seed < 0:
            raise ValueError(f"seed is {self.seed}; give 0 or more")
        if not isinstance(self.array, str) and len(self.array) != self.antennas:
            raise ValueError(f"array has {len(self.array)} positions; set antennas to match")
        extents = [
            (emitter.offset_hz + hop_hz, self.bandwidth_hz(emitter))
            for emitter in self.emitters
            for hop_hz in emitter.hops_hz or [0]
            if not self.scanned
        ]
        for offset_hz, width_hz in extents + [(s.offset_hz, 0) for s in self.receiver.spurs]:
            if not abs(offset_hz) + width_hz / 2 <= self.sample_rate_hz / 2 * (1 + 1e-9):
                raise ValueError(
                    f"a signal {width_hz:.0f} Hz wide at offset_hz {offset_hz:.0f} leaves the band "
                    f"of {self.sample_rate_hz:.0f} Hz; lower its offset_hz or bandwidth_hz"
                )

    @property
    def info(self) -> StreamInfo:
        return StreamInfo(
            self.antennas,
            self.sample_rate_hz,
            self.center_hz,
            live=False,
            simulated=True,
            hardware="simulated array",
        )

    def bandwidth_hz(self, emitter: Emitter) -> float:
        """With its drift."""
        width_hz = emitter.bandwidth_hz or self.sample_rate_hz
        return (0 if emitter.waveform == "carrier" else width_hz) + 2 * emitter.drift_hz

    def bursts(self, total_samples: int) -> list[Burst]:
        """Every burst within the first ``total_samples``, in order of their starts."""
        bursts = [
            replace(burst, end_sample=min(burst.end_sample, total_samples))
            for index in range(len(self.emitters))
            for burst in itertools.takewhile(
                lambda burst: burst.start_sample < total_samples, _schedule(self, index)
            )
        ]
        return sorted(bursts, key=lambda burst: burst.start_sample)


def _schedule(scene: Scene, index: int) -> Iterator[Burst]:
    return scene.emitters[index].schedule(np.random.default_rng([scene.seed, _SCHEDULE, index]))


class _Transmission:
    """One emitter's bursts as the antennas see them."""

    def __init__(self, scene: Scene, index: int) -> None:
        emitter, rate = scene.emitters[index], scene.sample_rate_hz
        self._emitter, self._bursts, self._rate = emitter, _schedule(scene, index), rate
        self._rng = np.random.default_rng([scene.seed, _SIGNAL, index])
        self._key = kernels.new_key(self._rng)
        self._transmitter = Transmitter(emitter, rate, self._key)
        self._positions = antenna_positions(scene.array, scene.antennas)
        self._shift, self._extent = 0.0, scene.bandwidth_hz(emitter) / rate
        power = 10 ** (emitter.snr_db / 10) * (emitter.noise_bandwidth_hz or rate) / rate
        self._amplitude = np.float32(power**0.5)
        spread, width = emitter.delay_spread_samples, self._transmitter.width
        self._echoes = draw_echoes(spread, width, self._rng) if spread else None
        self._next_burst()

    def tune(self, shift: float) -> None:
        """The receiver is so far from the scene's centre, in cycles per sample."""
        self._shift = shift

    def add_to(self, samples: Samples, first: int) -> None:
        end = first + samples.shape[1]
        while self._burst.start_sample < end:
            start, stop = max(first, self._burst.start_sample), min(end, self._burst.end_sample)
            offset = self._burst.offset_hz / self._rate - self._shift
            if start < stop and (signal := self._baseband(start, stop - start, offset)) is not None:
                for gains, shift in self._paths:
                    frequency = offset + shift
                    moved = signal * tone(start, len(signal), frequency) if frequency else signal
                    kernels.add_weighted(self._amplitude * gains, moved, samples, start - first)
            if self._burst.end_sample > end:
                return
            self._next_burst()

    def _next_burst(self) -> None:
        self._burst = next(self._bursts, Burst(self._emitter, FOREVER, FOREVER, 0.0, 0.0))
        self._paths = draw_paths(
            self._positions,
            self._burst.direction_deg,
            self._emitter.fading,
            self._emitter.doppler_hz / self._rate,
            self._rng,
        )

    def _baseband(self, first: int, count: int, offset: float) -> Samples | None:
        """None if the band holds nothing of it."""
        size = count if self._echoes is None else count + len(self._echoes) - 1
        half = self._extent / 2
        low, high = max(-half, -0.5 - offset), min(half, 0.5 - offset)
        if abs(offset) + half <= 0.5 + 1e-9:
            signal = self._transmitter.modulated(self._burst, first, size)
        elif low < high:  # its own waveform would alias
            signal = noise_between(self._key, first, size, low, high)
            signal *= np.float32(self._extent**-0.5)
        else:
            return None
        if self._echoes is not None:
            signal = filtered(signal, self._echoes)
        self._transmitter.key(signal, self._burst, first)
        return signal


class Air:
    """A scene's emitters alone, with no noise and no receiver."""

    def __init__(self, scene: Scene) -> None:
        self._antennas = scene.antennas
        self._transmissions = [_Transmission(scene, i) for i in range(len(scene.emitters))]

    def tune(self, shift: float) -> None:
        for transmission in self._transmissions:
            transmission.tune(shift)

    def signal(self, first: int, count: int) -> Samples:
        """Return ``(antenna, count)``, scaled for a noise power of 1. Time only moves forward."""
        samples = np.zeros((self._antennas, count), np.complex64)
        for transmission in self._transmissions:
            transmission.add_to(samples, first)
        return samples


class Simulator:
    """The IQ of a scene, from sample 0 on."""

    def __init__(self, scene: Scene) -> None:
        self.position = 0
        self._air = Air(scene)
        rng = np.random.default_rng([scene.seed, _RECEIVER])
        positions = antenna_positions(scene.array, scene.antennas)
        self._impairments = Impairments(scene.receiver, positions, scene.sample_rate_hz, rng)
        self._unread = np.empty((scene.antennas, 0), np.complex64)
        self._scene = scene
        if scene.scanned:
            self.tune(scene.center_hz)

    def tune(self, center_hz: float, skipped: int = 0) -> None:
        """Go on at this centre, so many samples later. The receiver's faults come along."""
        self._air.tune((center_hz - self._scene.center_hz) / self._scene.sample_rate_hz)
        self._unread, self.position = self._unread[:, :0], self.position + skipped

    def read(self, count: int) -> Samples:
        """Return the next ``count`` samples, as ``(antenna, count)``."""
        pieces = []
        end = self.position + count
        while self.position < end:
            if not self._unread.size:
                self._unread = self._air.signal(self.position, CHUNK)
                self._impairments.receive(self._unread, self.position)
            size = end - self.position
            pieces.append(self._unread[:, :size])
            self._unread = self._unread[:, size:]
            self.position += pieces[-1].shape[1]
        if len(pieces) == 1:
            return np.ascontiguousarray(pieces[0])
        return np.hstack([self._unread[:, :0], *pieces])

    def blocks(self, total_samples: int, block_samples: int = CHUNK) -> Iterator[IQBlock]:
        """Yield blocks until sample ``total_samples`` is reached."""
        while (first := self.position) < total_samples:
            yield IQBlock(self.read(min(block_samples, total_samples - first)), first)


def warm_cache(scene: Scene) -> None:
    """Load the kernels of the receiver, and of each emitter, wherever and whenever it is on."""
    always_on = (
        structs.replace(
            emitter, offset_hz=0.0, hops_hz=(), start_sample=0, traffic=None, bursts=None
        )
        for emitter in scene.emitters
    )
    Simulator(structs.replace(scene, emitters=tuple(always_on))).read(1)
