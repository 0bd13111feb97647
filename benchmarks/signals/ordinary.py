"""Ordinary air from the simulator: one hard kind of scene at a time, and crowds of all kinds."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.random import Generator

from benchmarks.detection.bench import Bench, Figure
from benchmarks.signals import scenes, scoring
from benchmarks.signals.scenes import RATE_HZ, Patch
from benchmarks.signals.scoring import Box, Tally
from sensord.sim import TEST_RECEIVER, Emitter, Scene, Traffic
from sensord.sim.speech import SPOKEN
from sensord.sim.waveforms import Waveform

_RATES_HZ = 48e3, 250e3, 1e6, RATE_HZ
_QUIET_SAMPLES, _QUIET_S = 40_000, 0.12
"""Before the first burst and after the last: longer than the survey, at any rate."""
_DATA: tuple[Waveform, ...] = (
    *("qpsk-rrc", "bpsk-rrc", "16qam-rrc", "ofdm", "fsk", "fsk-wide", "gfsk", "4fsk", "chirp"),
    "ook",
)
_RECEIVER = replace(TEST_RECEIVER, noise_dbfs=-65, image_db=-35)


class Draft(NamedTuple):
    """Bursts count from the end of the quiet, and what is always on lasts for ``duration_s``."""

    rate_hz: float
    duration_s: float
    emitters: list[Emitter]
    faults: dict[str, float] | None = None


def _emitter(
    waveform: Waveform, offset_hz: float, width_hz: float, snr_db: float, **rest: Any
) -> Emitter:
    band = {"offset_hz": offset_hz, "bandwidth_hz": width_hz, "noise_bandwidth_hz": width_hz}
    return Emitter(waveform=waveform, snr_db=snr_db, **band, **rest)


def _place(rng: Generator, rate_hz: float, width_hz: float) -> float:
    """Clear of DC, so that its image lies beside it."""
    return rng.choice([-1, 1]) * rng.uniform(width_hz / 2, 0.46 * rate_hz - width_hz / 2)


def _periodic(rate_hz: float, on_s: float, off_s: float) -> Traffic:
    on, off = round(on_s * rate_hz), round(off_s * rate_hz)
    return Traffic(on_samples=on, off_samples=off, law="periodic", slot_samples=1)


def call(waveform: Waveform, duration_s: float, rng: Generator) -> Draft:
    """At 10 to 55 dB in its channel. Half of those in FM have CTCSS, and a third a calling tone."""
    width_hz = SPOKEN[waveform].channel_hz
    rate_hz = rng.choice([rate for rate in _RATES_HZ if rate > 3 * width_hz])
    emitter = _emitter(waveform, _place(rng, rate_hz, width_hz), width_hz, rng.uniform(10, 55))
    if waveform == "fm-speech" and rng.random() < 1 / 2:
        emitter = replace(emitter, ctcss_hz=rng.uniform(67, 254))
    if waveform in ("fm-speech", "am-speech") and rng.random() < 1 / 3:
        emitter = replace(emitter, tone_hz=1750, lead_samples=round(rate_hz / 2))
    return Draft(rate_hz, duration_s, [emitter])


def raster(
    waveform: Waveform, spacing_hz: float, count: int, unequal_db: float, rng: Generator
) -> Draft:
    center_hz, least_db = _place(rng, RATE_HZ, 2 * count * spacing_hz), rng.uniform(10, 20)
    emitters = [
        _emitter(waveform, center_hz + n * spacing_hz, spacing_hz, least_db + excess_db)
        for n, excess_db in enumerate(rng.uniform(0, unequal_db, count))
    ]
    return Draft(RATE_HZ, 1.5, emitters)


def slots(rng: Generator) -> Draft:
    """As DMR: 27.5 ms of every 60 for each user."""
    rate_hz, snr_db = rng.choice(_RATES_HZ), rng.uniform(10, 25)
    traffic = _periodic(rate_hz, 0.0275, 0.0325)
    first = _emitter("4fsk", _place(rng, rate_hz, 12.5e3), 12.5e3, snr_db, traffic=traffic)
    later = {"snr_db": snr_db + rng.uniform(10, 25), "start_sample": round(0.03 * rate_hz)}
    return Draft(rate_hz, 0.3, [first, replace(first, **later)])


def unlike(rng: Generator) -> Draft:
    """On one centre, and one four to ten times as wide as the other."""
    width_hz = rng.uniform(100e3, 400e3)
    center_hz, spans = _place(rng, RATE_HZ, width_hz), [(0, 48_000), (60_000, 108_000)]
    widths_hz = rng.permutation([width_hz, width_hz / rng.uniform(4, 10)])
    emitters = [
        _emitter(waveform, center_hz, width_hz, rng.uniform(10, 30), bursts=(span,))
        for waveform, width_hz, span in zip(("gfsk", "qpsk-rrc"), widths_hz, spans, strict=True)
    ]
    return Draft(RATE_HZ, 0.045, emitters)


def packets(rng: Generator) -> Draft:
    on_s, place_hz = rng.uniform(0.1, 0.4), _place(rng, 48e3, 10e3)
    traffic = _periodic(48e3, on_s, 0.03)
    emitter = _emitter("gfsk", place_hz, 10e3, rng.uniform(10, 35), traffic=traffic)
    return Draft(48e3, 4 * (on_s + 0.03) - 0.01, [emitter])


def wide_fsk(rng: Generator) -> Draft:
    width_hz = rng.uniform(50e3, 400e3)
    return Draft(RATE_HZ, 0.1, [_emitter("fsk-wide", _place(rng, RATE_HZ, width_hz), width_hz, -3)])


def drifting(rng: Generator) -> Draft:
    """One whole swing: a second up across five widths, and a second down."""
    rate_hz = rng.choice(_RATES_HZ[1:])
    width_hz, snr_db = rate_hz * rng.uniform(0.004, 0.03), rng.uniform(5, 30)
    drift = {"drift_hz": 2.5 * width_hz, "drift_samples": round(2 * rate_hz)}
    place_hz = _place(rng, rate_hz, 6 * width_hz)
    return Draft(rate_hz, 2, [_emitter("gfsk", place_hz, width_hz, snr_db, **drift)])


def products(rng: Generator) -> Draft:
    """Two strong signals. In half the scenes a real one, 10 dB over a product, lies on that."""
    width_hz, spacing_hz, snr_db = 25e3, rng.uniform(100e3, 200e3), rng.uniform(45, 55)
    center_hz = _place(rng, RATE_HZ, 3.2 * spacing_hz + 2 * width_hz)
    places = [(-0.5, snr_db), (0.5, snr_db), (1.5, snr_db - 25)][: rng.integers(2, 4)]
    emitters = [_emitter("gfsk", center_hz + n * spacing_hz, width_hz, db) for n, db in places]
    intercept_db = snr_db + 10 * math.log10(width_hz / RATE_HZ) + 35 / 2
    return Draft(RATE_HZ, 0.2, emitters, {"intercept_db": intercept_db})


def hopper(rng: Generator) -> Draft:
    """It sends for 10 to 30 ms on one of 20 channels, and rests for 15."""
    width_hz, on_s = rng.uniform(20e3, 60e3), rng.uniform(0.01, 0.03)
    hops = {
        "hops_hz": tuple(np.arange(-9.5, 10) * 100e3),
        "traffic": _periodic(RATE_HZ, on_s, 0.015),
    }
    return Draft(RATE_HZ, 10 * (on_s + 0.015), [_emitter("gfsk", 0, width_hz, 20, **hops)])


def _with_faults(emitter: Emitter, rate_hz: float, length: int, rng: Generator) -> Emitter:
    """Each fault of a transmitter, with a chance of a third."""
    faults = {
        "ramp_samples": 0,
        "lead_samples": round(length * rng.uniform(0.01, 0.05)),
        "phase_noise_db": rng.uniform(-45, -25),
        "spur_hz": rng.uniform(0.01, 0.1) * rate_hz,
    }
    return replace(emitter, **{name: v for name, v in faults.items() if rng.random() < 1 / 3})


def faulty(rng: Generator) -> Draft:
    width_hz = rng.uniform(20e3, 200e3)
    place_hz = _place(rng, RATE_HZ, width_hz)
    emitter = _emitter(str(rng.choice(_DATA)), place_hz, width_hz, rng.uniform(30, 55))
    emitter = _with_faults(emitter, RATE_HZ, 120_000, rng)
    return Draft(RATE_HZ, 0.05, [emitter], {"skew_samples": rng.uniform(0, 0.03)})


def crowd(rng: Generator) -> Draft:
    """Three to ten transmitters of any kind at 3 to 45 dB, each in its own share of the band."""
    rate_hz, count, emitters = rng.choice(_RATES_HZ[1:]), int(rng.integers(3, 11)), []
    share_hz, samples = 0.9 * rate_hz / count, 1_000_000
    for center_hz in (np.arange(count) - (count - 1) / 2) * share_hz:
        waveform = str(rng.choice([*_DATA, *["fm-speech", "am-speech"] * 2]))
        width_hz, traffic, length = share_hz * 30 ** -rng.random(), None, samples
        if waveform in SPOKEN:
            width_hz = SPOKEN[waveform].channel_hz
        elif rng.random() < 2 / 3:
            length = round(rng.uniform(300, 3000) * rate_hz / width_hz)
            traffic = _periodic(rate_hz, length / rate_hz, rng.uniform(0.03, 0.3))
        offset_hz = center_hz + rng.uniform(-0.5, 0.5) * (share_hz - width_hz)
        emitter = _emitter(waveform, offset_hz, width_hz, rng.uniform(3, 45), traffic=traffic)
        if rng.random() < 1 / 4:
            emitter = replace(emitter, fading="rician", doppler_hz=rng.uniform(0, 10))
        emitter = replace(emitter, start_sample=int(rng.integers(samples // 2)))
        emitters.append(_with_faults(emitter, rate_hz, length, rng))
    faults = {"skew_samples": rng.uniform(0, 0.02), "intercept_db": rng.uniform(50, 70)}
    return Draft(rate_hz, samples / rate_hz, emitters, faults)


def staged(draft: Draft, seed: int, antennas: int = 1) -> tuple[Scene, int]:
    """The scene and its length. Every emitter keeps one direction, and stops before the end."""
    rng, quiet = np.random.default_rng(seed), _QUIET_SAMPLES + round(_QUIET_S * draft.rate_hz)
    length, emitters = round(draft.duration_s * draft.rate_hz), []
    for emitter in draft.emitters:
        bursts = []
        for start, end in emitter.spans(rng):
            if start >= length or (bursts and end > length):
                break
            bursts.append((start, min(end, length)))
        fixed = {"traffic": None, "bursts": tuple(bursts), "direction_deg": rng.uniform(-90, 90)}
        emitters.append(replace(emitter, start_sample=quiet, **fixed))
    scene = scenes.scene_of(antennas, [], seed, replace(_RECEIVER, **draft.faults or {}))
    return replace(
        scene, sample_rate_hz=draft.rate_hz, emitters=tuple(emitters)
    ), length + 2 * quiet


def boxes(scene: Scene, total: int) -> list[Box]:
    found = []
    for burst in scene.bursts(total):
        emitter, nominal_hz = burst.emitter, scene.bandwidth_hz(burst.emitter)
        by_centre = emitter.waveform in SPOKEN or emitter.drift_hz > 0
        width_hz = nominal_hz * (1 if by_centre else scenes.occupied_share(emitter.waveform))
        patch = Patch(burst.start_sample, burst.end_sample, burst.offset_hz, width_hz)
        found.append(Box(patch, 2 * nominal_hz, by_centre))
    return found


@dataclass(frozen=True)
class Kind:
    name: str
    draw: Callable[[Generator], Draft]
    target: float | None = 0.95
    count: int = 40
    antennas: int = 1

    def trial(self, bench: Bench, index: int) -> tuple[Scene, int]:
        rng = np.random.default_rng([bench.seed, index, *self.name.encode()])
        return staged(self.draw(rng), int(rng.integers(1 << 32)), self.antennas)

    def tallies(self, bench: Bench) -> list[Tally]:
        trials = (self.trial(bench, n) for n in range(max(bench.windows(self.count), 1)))
        return [scoring.score(boxes(*t), scenes.found_in(*t, bench.model)) for t in trials]

    def __call__(self, bench: Bench) -> list[Figure]:
        return [scoring.scenes_right(self.name, self.tallies(bench), self.target)]


class Crowds(Kind):
    def __call__(self, bench: Bench) -> list[Figure]:
        return scoring.recall_and_precision(self.name, self.tallies(bench), self.target)


KINDS = [
    Kind("An FM call", partial(call, "fm-speech", 3), 0.98),
    Kind("An AM call", partial(call, "am-speech", 3), 0.98),
    Kind("A talk station", partial(call, "fm-broadcast", 3), 0.98, 20),
    Kind("An SSB call", partial(call, "ssb-speech", 7), None, 20),
    Kind("Four 4-FSK, 12.5 kHz apart, up to 20 dB unequal", partial(raster, "4fsk", 12.5e3, 4, 20)),
    Kind("Two GFSK, 10 kHz apart, likewise", partial(raster, "gfsk", 10e3, 2, 20)),
    Kind("Three AM, 8.33 kHz apart, up to 30 dB", partial(raster, "am-speech", 25e3 / 3, 3, 30)),
    Kind("Two users of alternate slots, 10 dB or more apart", slots),
    Kind("Unlike bursts, 5 ms apart", unlike),
    Kind("Packets 30 ms apart, at 48 kS/s", packets),
    Kind("Wide FSK at -3 dB", wide_fsk),
    Kind("A drift of five widths in a second", drifting),
    Kind("Third-order products at -35 dB", products),
    Kind("A hopper", hopper, None),
    Kind("A strong burst with a transmitter's faults", faulty, None),
]
CROWDS = [
    Crowds("Crowds, 1 antenna", crowd, None),
    Crowds("Crowds, 5 antennas", crowd, None, 20, 5),
]
