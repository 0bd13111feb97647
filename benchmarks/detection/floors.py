"""Floors of every shape, and what stands on them: channels and signals must give one answer.

Each case draws its scenes at random, and counts those in which both are right.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
from msgspec.structs import replace

from benchmarks.detection.bench import Bench, Figure
from benchmarks.detection.listening import Heard, hear
from benchmarks.signals.scenes import Patch, as_patches
from sensord.frames import State
from sensord.sim import (
    TEST_RECEIVER,
    Emitter,
    Hump,
    NoiseStep,
    Scene,
    Simulator,
    Traffic,
)
from sensord.sim.shaping import humps_db
from sensord.sim.waveforms import Waveform

CHANNELS = 16
_RATES_HZ = 48e3, 250e3, 2.4e6, 10e6
_SAMPLES = 700_000
_STEP_DBFS = -42.14
"""One step of an 8-bit converter."""

Trial = Callable[[Bench, np.random.Generator], list[str]]
"""Makes one scene, and returns what was wrong in it."""


def _listen(
    bench: Bench, rng: np.random.Generator, rate_hz: float, *emitters: Emitter, **faults: object
) -> Heard:
    samples = faults.pop("samples", _SAMPLES)
    # The test receiver drifts by the sample: no faster in seconds than it does at 2.4 MS/s.
    swing = round(TEST_RECEIVER.drift_samples * max(rate_hz / 2.4e6, 1))
    usual = {"noise_dbfs": -50, "drift_samples": swing}
    scene = Scene(
        sample_rate_hz=rate_hz,
        emitters=emitters,
        receiver=replace(TEST_RECEIVER, **usual | faults),
        seed=int(rng.integers(1 << 32)),
    )
    blocks = Simulator(scene).blocks(samples, 1 << 17)
    return hear(bench, scene.info, blocks, channels=CHANNELS, signals=True)


def _burst(rate_hz: float, offset: float, width: float, snr_db: float, *span: int) -> Emitter:
    band = {"offset_hz": offset * rate_hz, "bandwidth_hz": width * rate_hz}
    return Emitter(
        waveform="qpsk-rrc",
        snr_db=snr_db,
        noise_bandwidth_hz=width * rate_hz,
        bursts=(span,),
        **band,
    )


def covered(heard: Heard, center_hz: float, width_hz: float, margin: float) -> np.ndarray:
    """The channels within this band, widened by ``margin`` channels at each side."""
    return np.array(
        [
            abs(channel.center_hz - center_hz) + (0.5 - margin) * channel.bandwidth_hz
            <= width_hz / 2
            for channel in heard.batch.channels
        ]
    )


def _faults(heard: Heard, *emitters: Emitter, reach: float = 1.5) -> list[str]:
    """Each emitter must be one signal, with no other. Channels beyond its reach are idle."""
    faults, found, batch = [], as_patches(heard.signals), heard.batch
    free = np.ones(batch.state.shape, bool)
    for emitter in emitters:
        start, end = emitter.bursts[0] if emitter.bursts else (0, int(batch.end_sample[-1]))
        true = Patch(start, end, emitter.offset_hz, 0.7 * emitter.bandwidth_hz)
        if not any(true.overlap(patch) > 0.5 for patch in found):
            faults.append("missed")
        during = (batch.end_sample > start - 256) & (batch.start_sample < end + 256)
        free[np.ix_(during, covered(heard, emitter.offset_hz, emitter.bandwidth_hz, reach))] = False
    faults += ["extra signal"] * (len(found) > len(emitters))
    wrong = (free & (batch.state != State.IDLE)).sum(axis=0)
    return faults + ["not idle"] * bool((wrong > 1 + 0.02 * free.sum(axis=0)).any())


def cell(
    bench: Bench, rng: np.random.Generator, *, tdd: bool = False, waveform: Waveform = "cell"
) -> list[str]:
    """At 1 to 6 dB, with echoes of 50 ns to 1 µs."""
    rate_hz = 19.2e6
    width_hz = rng.choice([4.5e6, 9e6, 13.5e6, 18e6])
    frame = Traffic(on_samples=57_600, off_samples=38_400, law="periodic", slot_samples=192)
    emitter = Emitter(
        waveform=waveform,
        snr_db=rng.uniform(1, 6),
        offset_hz=rng.uniform(-0.4, 0.4) * (rate_hz - width_hz),
        bandwidth_hz=width_hz,
        noise_bandwidth_hz=width_hz,
        delay_spread_samples=20 ** rng.random(),
        traffic=frame if tdd else None,
    )
    heard = _listen(bench, rng, rate_hz, emitter, samples=1_536_000)
    batch, faults = heard.batch, []
    if len(heard.signals) != 1 or heard.signals[0].duration_s < 0.075:
        faults.append("not one signal")
    sending = (batch.start_sample % 96_000 + 16_384 <= 57_600) | (not tdd)
    occupied = np.mean(batch.state[sending] == State.OCCUPIED, axis=0)
    for signal in heard.signals:
        inside = occupied[covered(heard, signal.center_hz, signal.bandwidth_hz, 0)]
        faults += ["idle inside"] * bool((inside < 0.9).any())
    beside = heard.share(State.IDLE)[~covered(heard, emitter.offset_hz, width_hz, 1.5)]
    return faults + ["not idle beside"] * bool((beside < 0.95).any())


def humps(bench: Bench, rng: np.random.Generator) -> list[str]:
    """One or two of up to 10 dB in all, with a burst of 0 dB on top of the first."""
    count, rate_hz = int(rng.integers(1, 3)), rng.choice(_RATES_HZ)
    shape = [
        Hump(offset=rng.uniform(-0.45, 0.45), width=rng.uniform(0.18, 0.4), height_db=height)
        for height in rng.uniform(2, 10, count).tolist()
    ]
    excess = max(humps_db(shape, np.linspace(-0.5, 0.5, 101)).max() / 10, 1)
    shape = [replace(hump, height_db=hump.height_db / excess) for hump in shape]
    (floor_db,) = humps_db(shape, np.array([shape[0].offset]))
    burst = _burst(rate_hz, shape[0].offset, 0.04, floor_db + 1.3, 350_000, 550_000)
    return _faults(_listen(bench, rng, rate_hz, burst, humps=tuple(shape)), burst)


def passband(bench: Bench, rng: np.random.Generator) -> list[str]:
    """It holds DC, anywhere, and stands 25 to 90 dB over its stopband. Two bursts lie in it."""
    width, rate_hz = rng.uniform(0.34, 0.8), rng.choice(_RATES_HZ)
    offset = rng.uniform(-1, 1) * min(width / 2 - 0.04, 0.5 - width / 2)
    bursts = [
        _burst(rate_hz, offset + rng.uniform(-0.08, 0.08), 0.15, rng.uniform(3, 15), n, n + 60_000)
        for n in (300_000, 550_000)
    ]
    filtered = {"passband_offset": offset, "stopband_db": rng.uniform(-90, -25), "dc_db": None}
    return _faults(_listen(bench, rng, rate_hz, *bursts, passband=width, **filtered), *bursts)


def recovery(bench: Bench, rng: np.random.Generator) -> list[str]:
    """An AGC comes back by 10 to 25 dB after a burst that is on from the start, or comes later."""
    rate_hz, start = rng.choice([48e3, 250e3]), int(rng.choice([0, 100_000]))
    burst = _burst(rate_hz, rng.uniform(-0.3, 0.3), 0.15, rng.uniform(23, 38), start, 250_000)
    agc = {"agc_db": 5, "agc_db_per_s": 10 * 30 ** rng.random(), "dc_db": None}
    return _faults(_listen(bench, rng, rate_hz, burst, **agc), burst)


def tilt(bench: Bench, rng: np.random.Generator) -> list[str]:
    """All at once, by up to 1 dB from edge to edge. Only the signals are judged."""
    tilted = {"tilt_db": rng.uniform(-1, 1), "tilt_sample": int(rng.integers(300_000, 900_000))}
    heard = _listen(bench, rng, rng.choice(_RATES_HZ), samples=2_000_000, **tilted)
    return ["extra signal"] * bool(heard.signals)


def starved(bench: Bench, rng: np.random.Generator) -> list[str]:
    """8 bits, of whose quiet samples 97 to 99.95% are 0. Channels are judged between bursts."""
    rate_hz, noise_db = rng.choice(_RATES_HZ), rng.uniform(-14.3, -10.5)
    burst = _burst(rate_hz, rng.uniform(-0.3, 0.3), 0.2, rng.uniform(30, 45), 300_000, 400_000)
    faults = {"bits": 8, "noise_dbfs": _STEP_DBFS + noise_db, "dc_db": None, "drift_db": 0}
    return _faults(_listen(bench, rng, rate_hz, burst, **faults), burst, reach=CHANNELS)


def harmonics(bench: Bench, rng: np.random.Generator) -> list[str]:
    """The same with narrow FM or FSK of 2 to 8 steps, whose rounding has nothing to dither it."""
    rate_hz, noise_db, width = rng.choice(_RATES_HZ), rng.uniform(-14.3, -10.5), 0.004
    snr_db = rng.uniform(6, 18) - noise_db - 10 * np.log10(width)
    burst = _burst(rate_hz, rng.uniform(-0.3, 0.3), width, snr_db, 300_000, 500_000)
    burst = replace(burst, waveform=str(rng.choice(["fm", "fsk"])))
    faults = {"bits": 8, "noise_dbfs": _STEP_DBFS + noise_db, "dc_db": None, "drift_db": 0}
    return ["not one signal"] * (len(_listen(bench, rng, rate_hz, burst, **faults).signals) != 1)


def station(bench: Bench, rng: np.random.Generator) -> list[str]:
    """FM that is always on, whose spectrum peaks 0 to 5 dB over the noise."""
    rate_hz, width = rng.choice(_RATES_HZ), rng.uniform(0.02, 0.1)
    place = rng.choice([-1, 1]) * rng.uniform(0.06, 0.4), width, rng.uniform(-3.8, 1.2)
    emitter = replace(_burst(rate_hz, *place, 0, 1), waveform="fm", bursts=None)
    heard = _listen(bench, rng, rate_hz, emitter, samples=1_000_000)
    throughout = [signal.end_sample - signal.start_sample > 950_000 for signal in heard.signals]
    return ["not one signal throughout"] * (throughout != [True])


def rise(bench: Bench, rng: np.random.Generator) -> list[str]:
    """By 5 to 14 dB for 20 s. All that was reported of it must be taken back."""
    rate_hz, rise_db, start = 100e3, rng.uniform(5, 14), int(rng.integers(100_000, 300_000))
    steps = (
        NoiseStep(sample=start, change_db=rise_db),
        NoiseStep(sample=start + 2_000_000, change_db=-rise_db),
    )
    heard = _listen(bench, rng, rate_hz, noise_steps=steps, samples=start + 2_300_000)
    batch, left = heard.batch, heard.batch.state == State.OCCUPIED
    for void in heard.rises:
        during = (batch.end_sample > void.start_sample) & (batch.start_sample < void.end_sample)
        left[np.ix_(during, [channel in void.channels for channel in batch.channels])] = False
    voided = {name for void in heard.rises for name in void.signal_ids}
    return (
        ["left occupied"] * bool(left.sum(axis=0).max() > 1)
        + ["left a signal"] * any(signal.id not in voided for signal in heard.signals)
        + ["wrong height"] * any(abs(void.rise_db - rise_db) > 1.5 for void in heard.rises)
    )


@dataclass(frozen=True)
class Drawn:
    name: str
    trial: Trial
    scenes: int = 60
    bound: Literal["at least"] | None = "at least"

    def __call__(self, bench: Bench) -> list[Figure]:
        count = max(bench.windows(self.scenes), 3)
        results = [self.trial(bench, np.random.default_rng([bench.seed, n])) for n in range(count)]
        wrong = [f"{n}: {', '.join(faults)}" for n, faults in enumerate(results) if faults]
        share, detail = 1 - len(wrong) / count, "; ".join([f"of {count}", *wrong[:8]])
        return [Figure(f"{self.name}: scenes right", share, "%", self.bound, 0.95, detail)]


CASES = [
    Drawn("A lightly loaded FDD cell", cell),
    Drawn("A lightly loaded TDD cell", partial(cell, tdd=True)),
    Drawn("Humps, with a burst of 0 dB", humps),
    Drawn("A passband off centre", passband),
    Drawn("A gain that recovers", recovery),
    Drawn("A floor that tilts", tilt),
    Drawn("8 bits at very low gain", starved),
    Drawn("A steady envelope at such a gain", harmonics),
    Drawn("A weak station, always on", station),
    Drawn("Noise that rises for 20 s", rise, 20),
]
LIMITS = [Drawn("An FDD cell with some data", partial(cell, waveform="cell-data"), bound=None)]
"""Scenes that sensord is known to get wrong. They are measured, and have no target."""
