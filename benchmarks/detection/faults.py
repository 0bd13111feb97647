"""What a receiver makes, which is not on the air."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from benchmarks.detection.bench import WINDOW, Bench, Figure, count
from benchmarks.detection.listening import RATE_HZ, in_channel, listen, scene_of, span
from sensord.config.plans import ChannelSpec, plan_channels
from sensord.dsp.geometry import antenna_positions
from sensord.frames import State
from sensord.noise.calibration import Calibration
from sensord.sim import Emitter, NoiseStep, Simulator, Traffic

_STEP_DBFS = -42.14
"""One step of an 8-bit converter."""


@dataclass(frozen=True)
class Fault:
    """Nothing is on the air, with the whole band as one channel and with 16."""

    name: str
    faults: dict[str, Any]
    antennas: int = 1
    seconds: float = 3
    least_idle: float = 0.995

    def __call__(self, bench: Bench) -> list[Figure]:
        scene = scene_of(bench, antennas=self.antennas, **self.faults)
        seconds = max(self.seconds * bench.size, 1)
        return [
            figure
            for k in (1, 16)
            for figure in listen(bench, scene, seconds, channels=k).stays_idle(
                f"{self.name}, {count(self.antennas)}, {k} ch", self.least_idle
            )
        ]

    def __str__(self) -> str:
        return f"{self.name}, {count(self.antennas)}"


@dataclass(frozen=True)
class Dip:
    seconds: float
    start_s: float = 0.5

    def __call__(self, bench: Bench) -> list[Figure]:
        ((start, end),) = span(self.start_s, self.start_s + self.seconds)
        steps = NoiseStep(sample=start, change_db=-6), NoiseStep(sample=end, change_db=6)
        scene, name = scene_of(bench, noise_steps=steps), f"A dip of 6 dB for {self.seconds:.2g} s"
        seconds = end / RATE_HZ + 2
        heard = {k: listen(bench, scene, seconds, channels=k) for k in (1, 16)}
        return [f for k in heard for f in heard[k].stays_idle(f"{name}, {k} ch", 0.99)]


@dataclass(frozen=True)
class Rise:
    """By 6 dB: after half a second, or over a calibration."""

    channels: int
    calibrated: bool = False

    def __call__(self, bench: Bench) -> list[Figure]:
        start_s, quiet = 0.5 * (not self.calibrated), scene_of(bench)
        step = NoiseStep(sample=round(start_s * RATE_HZ), change_db=6)
        options: dict[str, Any] = {"channels": self.channels}
        with tempfile.TemporaryDirectory() as folder:
            if self.calibrated:
                options["calibration"] = path = Path(folder, "terminated")
                plan = plan_channels(quiet.info, [ChannelSpec(count=self.channels)])
                blocks = Simulator(replace(quiet, seed=quiet.seed + 1)).blocks(1 << 22)
                Calibration.measure(quiet.info, plan, blocks).save(path)
            heard = listen(bench, scene_of(bench, noise_steps=(step,)), 12, **options)
        name = f"Noise up 6 dB{' from a calibration' * self.calibrated}, {self.channels} ch"
        idle = heard.share(State.IDLE, start_s + 10).min()
        cut = np.mean([event.cut_short for event in heard.events])
        error_db = abs(heard.sensor.pipeline.floor_rise_db - 6)
        return [
            Figure(f"{name}: idle after 10 s", idle, "%", "at least", 0.995),
            Figure(f"{name}: events cut short", cut, "%", "at least", 1),
            Figure(f"{name}: rise off by", error_db, "dB", "at most", 2, "with ±1 dB of drift"),
        ]


@dataclass(frozen=True)
class Image:
    """Of a signal at +45 dB in its channel, which comes on at ``start_s``."""

    waveform: str
    start_s: float

    def __call__(self, bench: Bench) -> list[Figure]:
        strong = in_channel(12, 45, 0.6, waveform=self.waveform, bursts=span(self.start_s, 2))
        strong = replace(strong, ramp_samples=4096)
        real = in_channel(3, 0, bursts=span(1, 1.4))
        scene = scene_of(bench, strong, real, image_db=-30, noise_dbfs=-50)
        heard = listen(bench, scene, 1.4, channels=16)
        name = f"The image of {self.waveform} from {self.start_s:g} s"
        idle, found = heard.share(State.IDLE, 0, 1)[3], heard.share(State.OCCUPIED, 1)[3]
        return [
            Figure(f"{name}: idle", idle, "%", "at least", 0.99),
            Figure(f"{name}: a signal there found", found, "%", "at least", 0.99),
        ]


@dataclass(frozen=True)
class Clipping:
    overdrive_db: float

    def __call__(self, bench: Bench) -> list[Figure]:
        end_s = 0.5 + 3 * max(bench.size, 0.3)
        settings = {"offset_hz": 0.2213 * RATE_HZ, "bursts": span(0.5, end_s)}
        carrier = Emitter(waveform="carrier", snr_db=30 + self.overdrive_db, **settings)
        heard = listen(bench, scene_of(bench, carrier, bits=8), end_s + 1, channels=16)
        name, after_s = f"A carrier {self.overdrive_db:g} dB over full scale", end_s + 1e-4
        occupied, idle = heard.share(State.OCCUPIED, 0.5, end_s), heard.share(State.IDLE, after_s)
        return [
            Figure(f"{name}: found", occupied[11], "%", "at least", 1),
            Figure(f"{name}: others occupied", np.delete(occupied, 11).max(), "%", "at most", 0),
            Figure(f"{name}: idle straight after", idle.min(), "%", "at least", 0.995),
        ]


@dataclass(frozen=True)
class Ambient:
    """Noise from all around five antennas. The bursts are 10 dB under all the noise."""

    layout: str
    spacing: float
    level_db: float

    def __call__(self, bench: Bench) -> list[Figure]:
        positions = 2 * self.spacing * antenna_positions(self.layout, 5)
        traffic = Traffic(on_samples=20 * WINDOW, off_samples=200 * WINDOW, law="periodic")
        snr_db = 10 * np.log10(1 + 10 ** (self.level_db / 10)) - 10
        bursts = Emitter(snr_db=snr_db, start_sample=1100 * WINDOW, traffic=traffic)
        scene = scene_of(bench, bursts, antennas=5, ambient_db=self.level_db)
        scene = replace(scene, array=tuple(map(tuple, positions.tolist())))
        occupied = listen(bench, scene, max(3 * bench.size, 1)).batch.state[:, 0]
        index = np.arange(len(occupied))
        on = (index >= 1100) & (index % 220 < 20)
        name = f"Noise from all around at {self.level_db:+g} dB, {self.layout}, {self.spacing} λ"
        return [
            Figure(f"{name}: idle", np.mean(occupied[~on] == State.IDLE), "%", "at least", 0.99),
            Figure(f"{name}: found", np.mean(occupied[on] == State.OCCUPIED), "%", "at least", 0.9),
        ]


def short_windows(bench: Bench) -> list[Figure]:
    """Runs from a cold start, so that the warm-up counts too."""
    runs, events = max(1, round(8 * bench.size)), 0
    for run in range(runs):
        scene = replace(scene_of(bench), seed=1000 * bench.seed + run)
        events += len(listen(bench, scene, 500_000 * 64 / RATE_HZ, window=64).events)
    name = f"Noise in {runs / 2:g} million windows of 64"
    return [Figure(name, events, "events", "at most", runs // 2)]


def at_the_limit(bench: Bench) -> list[Figure]:
    """Lines and coherence on either side of what a receiver may make, with overlapping windows."""
    carriers = [
        (1, Emitter(waveform="carrier", offset_hz=4e5, snr_db=db))
        for db in np.arange(-10, -6, 0.25)
    ]
    waves = [(5, Emitter(snr_db=db)) for db in np.arange(-8, -5, 0.5)]
    flips = 0
    for antennas, emitter in carriers + waves:
        scene = scene_of(bench, emitter, antennas=antennas)
        state = listen(bench, scene, max(bench.size, 0.3), hop=WINDOW // 4).batch.state[:, 0]
        flips = max(flips, np.count_nonzero(np.diff(state)) / len(state))
    return [
        Figure("Signals at a rule's limit, hop 256: state changes", flips, "%", "at most", 0.002)
    ]


_CLICKS = {"impulses_per_sample": 100 / RATE_HZ, "impulse_db": 30, "impulse_samples": 5}
_GAIN_STEPS = {"gain_step_db": 3, "gain_step_samples": round(0.2 * RATE_HZ)}

CASES = [
    *(Fault("Clicks", _CLICKS | {"noise_dbfs": -40}, antennas) for antennas in (1, 5)),
    *(Fault("Gain steps", _GAIN_STEPS, antennas, least_idle=0.99) for antennas in (2, 5)),
    *(
        Fault(
            f"8 bits, {steps:g} steps", {"bits": 8, "noise_dbfs": _STEP_DBFS + 20 * np.log10(steps)}
        )
        for steps in (0.25, 0.35, 0.5, 0.7, 1, 2)
    ),
    *(Fault(f"Passband of {share:.0%}", {"passband": share}) for share in (0.4, 0.65, 0.9)),
    Fault("Narrow hump", {"hump_db": 15, "hump_width": 0.03}),
    Fault("Broad hump", {"hump_db": 10, "hump_width": 0.25}),
    Fault("Broad hump", {"hump_db": 10, "hump_width": 0.15}, 5),
    Dip(8 * WINDOW / RATE_HZ),
    Dip(0.02, start_s=0.03),
    Dip(1),
    Dip(9.9),
    *(Rise(k, calibrated) for k in (1, 16) for calibrated in (False, True)),
    *(Image(w, start_s) for w in ("carrier", "qpsk-rrc") for start_s in (0, 0.5)),
    *map(Clipping, (2, 6, 20)),
    *(
        Ambient(layout, d, db)
        for layout in ("linear", "circular")
        for d, db in ((0.3, 10), (0.4, 0), (0.5, 10))
    ),
    short_windows,
    at_the_limit,
]
