"""The simulated array as a source."""

import time
from dataclasses import replace
from typing import Annotated, Literal

from msgspec import Meta

from sensord.config.plans import ChannelSpec
from sensord.dsp.geometry import Array
from sensord.errors import EndOfStream
from sensord.frames import IQBlock, StreamInfo
from sensord.interfaces import Driver, DriverSettings
from sensord.sim import RECEIVERS, Emitter, Receiver, Scene, Simulator, Traffic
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

    def __post_init__(self) -> None:
        self.scene()

    def scene(self) -> Scene:
        return Scene(
            antennas=self.antennas,
            sample_rate_hz=self.sample_rate_hz,
            center_hz=self.center_hz,
            array=self.array,
            emitters=self._default_emitters() if self.emitters is None else self.emitters,
            receiver=RECEIVERS[self.receiver] if isinstance(self.receiver, str) else self.receiver,
            seed=self.seed,
        )

    def _default_emitters(self) -> tuple[Emitter, ...]:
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
                traffic=traffic,
            )
            for order, (name, (place, waveform, snr_db, traffic)) in enumerate(
                _DEFAULT_TRAFFIC.items()
            )
        )


def default_channels(settings: SimSettings) -> list[ChannelSpec]:
    """The channels of the default scene. A scene with emitters of its own has none."""
    if settings.emitters is not None:
        return []
    return [
        ChannelSpec(
            name=emitter.name,
            center_hz=settings.center_hz + emitter.offset_hz,
            bandwidth_hz=emitter.noise_bandwidth_hz,
        )
        for emitter in settings.scene().emitters
    ]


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

    def read(self, timeout_s: float) -> IQBlock | None:
        first, count = self._simulator.position, self._block_samples
        if self.info.total_samples is not None:
            count = min(count, self.info.total_samples - first)
        if not count:
            raise EndOfStream
        if self.info.live and self._started is not None:
            wait_s = self._started + first / self.info.sample_rate_hz - time.monotonic()
            time.sleep(max(0, min(wait_s, timeout_s)))
            if wait_s > timeout_s:
                return None
        block = IQBlock(self._simulator.read(count), first)
        if self._started is None:  # only now, as the first block may have compiled the kernels
            self._started = time.monotonic()
        return block

    def close(self) -> None:
        pass


DRIVER = Driver(SimSettings, SimSource, describe)
