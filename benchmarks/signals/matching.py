"""Bursts from 0 to 40 dB: whether each is one signal, and how well that is measured."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks.detection.bench import Bench, Figure, count
from benchmarks.signals import scenes
from benchmarks.signals.scenes import MODULATED, QUIET_SAMPLES, RATE_HZ, Patch
from sensord.sim import Emitter, Scene
from sensord.sim.waveforms import Waveform

_OVERLAP = 0.5
_TARGET = 0.95
_MEASURED_FROM_DB = 10
_LONGEST_SAMPLES = 1_200_000
_AT_ONCE = 4

Draw = Callable[[np.random.Generator, int], list[Emitter]]


def _draw_shape(rng: np.random.Generator) -> tuple[float, float, float]:
    """Width, SNR, and time times bandwidth. The limits of each come up one time in five."""
    width, snr_db, product = (rng.uniform(-0.125, 1.125) for _ in range(3))
    width = 0.002 * 250 ** np.clip(width, 0, 1)
    product = min(2000 * 10 ** np.clip(product, 0, 1), max(width * _LONGEST_SAMPLES, 2000))
    return float(width), float(40 * np.clip(snr_db, 0, 1)), float(product)


def alone(waveform: Waveform, rng: np.random.Generator, index: int) -> list[Emitter]:
    """Four bursts, one after the other."""
    emitters, start = [], int(rng.integers(QUIET_SAMPLES))
    for _ in range(4):
        width, snr_db, product = _draw_shape(rng)
        offset = rng.uniform(-0.48, 0.48) * (1 - width)
        emitters.append(scenes.burst(waveform, offset, width, snr_db, start, product))
        start = scenes.end_of(emitters) + int(rng.integers(60_000, 120_000))
    return emitters


def together(rng: np.random.Generator, index: int) -> list[Emitter]:
    """Four bursts side by side, all on at one moment. In every other scene they start together."""
    while True:
        shapes = [_draw_shape(rng) for _ in range(_AT_ONCE)]
        slots = np.array([1.5 * width + 0.01 for width, _, _ in shapes])
        if (spare := 0.96 - slots.sum()) > 0:
            break
    offsets = np.cumsum(slots + spare * rng.dirichlet(np.ones(_AT_ONCE + 1))[1:]) - slots / 2 - 0.48
    leads = [index % 2 * int(rng.uniform() * product / width) for width, _, product in shapes]
    moment = max(leads) + int(rng.integers(QUIET_SAMPLES))
    return [
        scenes.burst(
            MODULATED[rng.integers(len(MODULATED))], offset, width, snr_db, moment - lead, product
        )
        for offset, lead, (width, snr_db, product) in zip(
            offsets.tolist(), leads, shapes, strict=True
        )
    ]


def draw_scene(draw: Draw, antennas: int, seed: int, index: int) -> tuple[Scene, int]:
    """With its length."""
    rng = np.random.default_rng([seed, antennas, index, *str(getattr(draw, "args", "")).encode()])
    emitters = draw(rng, index)
    scene = scenes.scene_of(antennas, emitters, int(rng.integers(1 << 31)))
    return scene, max(scenes.end_of(emitters) + 100_000, QUIET_SAMPLES)


def match(true: Patch, found: list[Patch]) -> Patch | None:
    matches = [patch for patch in found if patch.overlap(true) >= _OVERLAP]
    return matches[0] if len(matches) == 1 else None


def is_measured(true: Patch, found: Patch | None) -> tuple[bool, bool, bool]:
    """Its centre, its width and its level."""
    if found is None:
        return False, False, False
    return (
        abs(found.center_hz - true.center_hz) <= true.bandwidth_hz / 10,
        abs(found.bandwidth_hz / true.bandwidth_hz - 1) <= 1 / 4,
        abs(found.level_dbfs - true.level_dbfs) <= 1,
    )


def bursts(name: str, draw: Draw, antennas: int, size: int, bench: Bench) -> list[Figure]:
    matched, measured, signals = [], [], 0
    for index in range(max(bench.windows(size), 1)):
        scene, total = draw_scene(draw, antennas, bench.seed, index)
        found = scenes.found_in(scene, total, bench.model)
        signals += len(found)
        for true, each in zip(scenes.truth(scene, total), scene.bursts(total), strict=True):
            matched.append(partner := match(true, found))
            if each.emitter.snr_db >= _MEASURED_FROM_DB:
                measured.append(is_measured(true, partner))
    hits, name = sum(patch is not None for patch in matched), f"{name}, {count(antennas)}"
    shares = np.mean(measured, axis=0)
    parts = "centre {:.1%}, width {:.1%}, level {:.1%}".format(*shares)
    return [
        Figure(
            f"{name}: bursts matched",
            hits / len(matched),
            "%",
            "at least",
            _TARGET,
            f"of {len(matched)}",
        ),
        Figure(f"{name}: signals that match", hits / max(signals, 1), "%", "at least", _TARGET),
        Figure(
            f"{name}: measured, from +10 dB",
            np.all(measured, axis=1).mean(),
            "%",
            "at least",
            _TARGET,
            parts,
        ),
    ]


def carriers(antennas: int, bench: Bench) -> list[Figure]:
    """From -15 to +30 dB of the whole band's noise, with no ramp. Every other one is always on."""
    rng, right, worst_hz = np.random.default_rng([bench.seed, antennas]), [], 0.0
    for index in range(max(bench.windows(30), 2)):
        always, start = index % 2 == 0, int(rng.integers(QUIET_SAMPLES, 2 * QUIET_SAMPLES))
        emitter = Emitter(
            waveform="carrier",
            offset_hz=rng.uniform(-0.48, 0.48) * RATE_HZ,
            snr_db=rng.uniform(-5 if always else -15, 30),
            bursts=None if always else ((start, start + int(rng.integers(40_000, 200_000))),),
        )
        scene = scenes.scene_of(antennas, [emitter], int(rng.integers(1 << 31)))
        blocks = scenes.Simulator(scene).blocks(3 * QUIET_SAMPLES)
        found = scenes.signals_in(blocks, scene.info, bench.model)
        errors_hz = [abs(signal.center_hz - emitter.offset_hz) for signal in found]
        right.append(len(found) == 1 and errors_hz[0] < RATE_HZ / 10_000 and found[0].steady_line)
        worst_hz = max(worst_hz, min(errors_hz, default=math.inf))
    name = f"Carriers, {count(antennas)}: one steady line, at its frequency"
    return [
        Figure(name, float(np.mean(right)), "%", "at least", _TARGET, f"within {worst_hz:.0f} Hz")
    ]


CASES = [
    case
    for antennas in (1, 5)
    for case in (
        *(partial(bursts, kind, partial(alone, kind), antennas, 25) for kind in MODULATED),
        partial(bursts, "Four at once", together, antennas, 100),
        partial(carriers, antennas),
    )
]
