"""Simulated bursts over a range of SNRs, in a scene or on top of recorded noise."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import msgspec

from sensord.config.plans import window_samples
from sensord.config.settings import Config
from sensord.errors import InputError
from sensord.frames import Channel, StreamInfo
from sensord.sim import Emitter, Scene, Traffic
from sensord.sim.waveforms import Waveform
from sensord_models.evaluation import material
from sensord_models.evaluation.material import Material

MAX_WINDOWS = 2_000_000
"""Over all channels. Each detector's decisions at one SNR are held in memory."""
_LEAD_IN_WINDOWS = 500

Sweep = Callable[[float], list[Material]]
"""The IQ to score, with bursts of the given SNR."""


@dataclass(frozen=True)
class Bursts:
    """Traffic that is counted in windows of the slowest channel."""

    settings: Config
    mean_windows: int
    waveform: Waveform

    def channels(self, info: StreamInfo) -> tuple[Channel, ...]:
        return self.settings.plan(info)

    def window_samples(self, info: StreamInfo) -> int:
        spans = (window_samples(c, info) for c in self.channels(info))
        return round(max(spans))

    def emitter(self, info: StreamInfo, snr_db: float, quiet_samples: int) -> Emitter:
        slot = self.window_samples(info)
        mean = self.mean_windows * slot
        return Emitter(
            snr_db=snr_db,
            waveform=self.waveform,
            start_sample=min(quiet_samples // slot, _LEAD_IN_WINDOWS) * slot,
            traffic=Traffic(on_samples=mean, off_samples=mean, slot_samples=slot),
        )


def over_noise(files: dict[Path, Material], bursts: Bursts, seed: int) -> Sweep:
    """The first quarter of a short recording is left quiet."""
    levels = {}
    for path, noise in files.items():
        try:
            levels[path] = material.noise_rms(noise)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    def sweep(snr_db: float) -> list[Material]:
        materials = []
        for n, (path, noise) in enumerate(files.items()):
            emitter = bursts.emitter(noise.info, snr_db, (noise.info.total_samples or 0) // 4)
            materials.append(material.add_bursts(noise, [emitter], seed + n, levels[path]))
        return materials

    return sweep


def simulated(
    scene: Scene, bursts: Bursts, windows: int, as_it_is: bool
) -> tuple[list[Material], Sweep | None]:
    """The scene ``as_it_is``, with no sweep; or else its noise alone, and a sweep over that."""
    if windows * (channels := len(bursts.channels(scene.info))) > MAX_WINDOWS:
        raise InputError(f"--windows {windows}: give at most {MAX_WINDOWS // channels}")
    total = (_LEAD_IN_WINDOWS + windows) * bursts.window_samples(scene.info)

    def with_emitters(*emitters: Emitter) -> list[Material]:
        return [material.from_scene(msgspec.structs.replace(scene, emitters=emitters), total)]

    if as_it_is:
        return with_emitters(*scene.emitters), None
    return with_emitters(), lambda snr_db: with_emitters(bursts.emitter(scene.info, snr_db, total))
