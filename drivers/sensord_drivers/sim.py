"""The simulated array as a source."""

import itertools
import time
from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta, structs

from sensord.config.array import ArrayConfig
from sensord.config.plans import ChannelSpec
from sensord.dsp.geometry import SPEED_OF_LIGHT, Array, antenna_positions
from sensord.errors import EndOfStream
from sensord.frames import IQBlock, StreamInfo, Tuning
from sensord.interfaces import Driver, DriverSettings, Retuning
from sensord.sim import RECEIVERS, Emitter, Receiver, Scene, Simulator, Spur, Traffic
from sensord.sim.scene import warm_cache
from sensord.sim.waveforms import Waveform

# The default scene scales with the sample rate. Its times are in samples: 2.4 million a second.
_CHANNEL_SHARE = 1 / 16
_QUIET_SAMPLES = 600_000
_DEFAULT_TRAFFIC: dict[str, tuple[float, Waveform, float, Traffic]] = {
    # name: place in channel widths from the centre, waveform, SNR in the channel, traffic
    "voice": (-4.5, "fm", 12, Traffic(on_samples=4_000_000, off_samples=5_000_000)),
    "data": (
        -1.5,
        "ofdm",
        6,
        Traffic(on_samples=400_000, off_samples=800_000, slot_samples=50_000),
    ),
    "beacon": (2.5, "fsk", 3, Traffic(on_samples=240_000, off_samples=2_160_000, law="periodic")),
    "faint": (5.5, "qpsk-rrc", -8, Traffic(on_samples=2_000_000, off_samples=4_000_000)),
}
_BAND_EMITTERS = 12
_BAND_TRAFFIC: list[tuple[Waveform, float, Traffic | None]] = [
    # waveform, bandwidth as a share of the sample rate, traffic
    ("fm", 0.005, Traffic(on_samples=6_000_000, off_samples=9_000_000)),
    ("qpsk-rrc", 0.04, None),
    ("fsk", 0.02, Traffic(on_samples=100_000, off_samples=500_000)),
    ("carrier", 0.005, None),
    ("ofdm", 0.1, Traffic(on_samples=200_000, off_samples=400_000)),
    ("fm", 0.005, None),
]
_RETUNE_S = 0.005
_DEFAULT_DIRECTIONS_DEG = {"voice": 40, "data": 125, "beacon": 200, "faint": 310}


class SimSettings(DriverSettings, frozen=True, kw_only=True):
    antennas: int = 5
    sample_rate_hz: float = 2.4e6
    center_hz: float = 433.92e6
    array: Array = "circular"
    emitters: tuple[Emitter, ...] | None = None
    """Left out, four channels with different traffic. An empty list gives noise alone."""
    receiver: Receiver | Literal["ideal", "test"] = "test"
    seed: int = 0
    paced: bool = True
    """Deliver samples in real time, as a radio does, or else as fast as they are taken."""
    duration_s: Annotated[float, Meta(gt=0, le=1e9)] | None = None
    block_samples: Annotated[int, Meta(ge=1, le=1 << 20)] = 16384
    band_hz: tuple[float, float] | None = None
    """What a scan covers. With it, emitters may lie anywhere, and the default ones fill it."""

    def __post_init__(self) -> None:
        self.scene()

    def scene(self) -> Scene:
        receiver = RECEIVERS[self.receiver] if isinstance(self.receiver, str) else self.receiver
        if self.band_hz and self.receiver == "test":
            spurs = (Spur(offset_hz=0.17 * self.sample_rate_hz, level_db=-6),)
            receiver = structs.replace(receiver, passband=0.9, image_db=-35, spurs=spurs)
        return Scene(
            antennas=self.antennas,
            sample_rate_hz=self.sample_rate_hz,
            center_hz=self.center_hz,
            array=self.array,
            emitters=self._default_emitters() if self.emitters is None else self.emitters,
            receiver=receiver,
            seed=self.seed,
            scanned=self.band_hz is not None,
        )

    def _band_emitters(self, low_hz: float, high_hz: float) -> tuple[Emitter, ...]:
        """One somewhere in each equal part of the band, on a raster of 25 kHz."""
        rng, rate = np.random.default_rng(self.seed), self.sample_rate_hz
        count = int(np.clip((high_hz - low_hz) / (0.15 * rate), 1, _BAND_EMITTERS))
        places = (np.arange(count) + rng.uniform(0.4, 0.6, count)) / count
        centers_hz = 25e3 * np.rint((low_hz + (high_hz - low_hz) * places) / 25e3)
        return tuple(
            Emitter(
                waveform=waveform,
                snr_db=round(rng.uniform(8, 25)),
                noise_bandwidth_hz=share * rate,
                offset_hz=center_hz - self.center_hz,
                bandwidth_hz=share * rate,
                traffic=traffic,
            )
            for center_hz, (waveform, share, traffic) in zip(
                centers_hz.tolist(), itertools.cycle(_BAND_TRAFFIC)
            )
        )

    def _default_emitters(self) -> tuple[Emitter, ...]:
        if self.band_hz:
            return self._band_emitters(*self.band_hz)
        width_hz = self.sample_rate_hz * _CHANNEL_SHARE
        return tuple(
            Emitter(
                name=name,
                waveform=waveform,
                snr_db=snr_db,
                noise_bandwidth_hz=width_hz,
                offset_hz=place * width_hz,
                bandwidth_hz=0.6 * width_hz,
                start_sample=_QUIET_SAMPLES + order * _QUIET_SAMPLES // 4,
                direction_deg=_DEFAULT_DIRECTIONS_DEG[name],
                traffic=traffic,
            )
            for order, (name, (place, waveform, snr_db, traffic)) in enumerate(
                _DEFAULT_TRAFFIC.items()
            )
        )


def default_channels(settings: SimSettings) -> list[ChannelSpec]:
    """The channels of the default scene. A scene with emitters of its own has none."""
    if settings.emitters is not None or settings.band_hz:
        return []
    return [
        ChannelSpec(
            name=emitter.name,
            center_hz=settings.center_hz + emitter.offset_hz,
            bandwidth_hz=emitter.noise_bandwidth_hz,
        )
        for emitter in settings.scene().emitters
    ]


def default_array(settings: SimSettings) -> ArrayConfig | None:
    """Under the default scene, x is east and y north, so that a direction is a compass bearing."""
    if settings.emitters is not None or settings.antennas < 2 or settings.center_hz <= 0:
        return None
    positions = antenna_positions(settings.array, settings.antennas)
    metres = positions * SPEED_OF_LIGHT / settings.center_hz
    if len(np.unique(metres, axis=0)) < len(metres):
        return None
    return ArrayConfig(positions_m=tuple(map(tuple, metres.tolist())))


def describe(settings: SimSettings) -> StreamInfo:
    seconds = settings.duration_s
    total = None if seconds is None else max(1, round(seconds * settings.sample_rate_hz))
    return replace(settings.scene().info, live=settings.paced, total_samples=total)


class SimSource:
    def __init__(self, settings: SimSettings) -> None:
        self.info = describe(settings)
        self._block_samples = settings.block_samples
        if settings.paced:  # at a low rate, a whole block would look like a silent radio
            self._block_samples = min(self._block_samples, 1 + int(settings.sample_rate_hz / 20))
        self._simulator = Simulator(settings.scene())
        self._started: float | None = None
        self._unusable = 0

    def tune(self, tuning: Tuning) -> None:
        """The simulated receiver has one gain."""
        skipped = round(_RETUNE_S * self.info.sample_rate_hz)
        self._simulator.tune(tuning.center_hz, skipped)
        self._unusable += skipped

    def read(self, timeout_s: float) -> IQBlock | None:
        first, count = self._simulator.position, self._block_samples
        if self.info.total_samples is not None:
            count = min(count, self.info.total_samples - first)
        if count <= 0:
            raise EndOfStream
        if self.info.live and self._started is not None:
            wait_s = self._started + first / self.info.sample_rate_hz - time.monotonic()
            time.sleep(max(0, min(wait_s, timeout_s)))
            if wait_s > timeout_s:
                return None
        block, self._unusable = IQBlock(self._simulator.read(count), first, self._unusable), 0
        if self._started is None:  # only now, as the first block may have compiled the kernels
            self._started = time.monotonic()
        return block

    def close(self) -> None:
        pass


def _scan_defaults(low_hz: float, high_hz: float) -> dict[str, Any]:
    return {"antennas": 1, "center_hz": (low_hz + high_hz) / 2, "band_hz": [low_hz, high_hz]}


def _compile(settings: SimSettings) -> None:
    warm_cache(settings.scene())


DRIVER = Driver(
    SimSettings, SimSource, describe, lambda _: Retuning(_RETUNE_S, 0), _scan_defaults, _compile
)
