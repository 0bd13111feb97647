"""Training streams from simulated IQ, taken through the daemon's own pipeline.

These hold what drawn covariances cannot: a receiver's faults as conditioning leaves them, channels
that share a level, and signals that are on from the first sample.
"""

import math
from collections.abc import Mapping

import numpy as np
from msgspec.structs import replace

from sensord.config.plans import equal_channels, plan_channels
from sensord.dsp.channelizer import make_banks
from sensord.dsp.frontend import FrontEnd
from sensord.dsp.geometry import antenna_positions
from sensord.frames import Channel, Floats, join_batches
from sensord.pipeline import Pipeline
from sensord.sim import Air, Emitter, Hump, NoiseStep, Receiver, Scene, Simulator, Spur, Traffic
from sensord_models.training.scenes import STRONG, Stream, choose, label, log_uniform
from sensord_models.training.tap import Tap

_CHANNELS = {1: 45, 2: 4, 4: 17, 8: 20, 16: 14}
_ANTENNAS = {1: 52, 2: 20, 3: 5, 5: 23}
_WINDOWS = {64: 8, 256: 62, 1024: 30}
_BLOCK_SAMPLES = 1 << 17
_STEP_DBFS = -42.14
"""One step of an 8-bit converter."""
_HEARD, _UNHEARD = 1.8, 0.3
"""Deflections: a window between these is neither occupied nor idle."""


def air_streams(rng: np.random.Generator, count: int) -> list[Stream]:
    """Draw a scene, and return ``count`` windows of each of its channels."""
    channels, antennas, window = (choose(rng, n) for n in (_CHANNELS, _ANTENNAS, _WINDOWS))
    window = min(window, 256) if channels * antennas > 8 else window  # it would take too long
    span = channels * window
    positions = antenna_positions(choose(rng, {"linear": 1, "circular": 1}), antennas)
    scene = Scene(
        antennas=antennas,
        sample_rate_hz=choose(rng, {250e3: 1, 1e6: 1, 2.4e6: 2}),
        array=tuple(map(tuple, (positions * rng.uniform(0.6, 1)).tolist())),
        receiver=_receiver(rng, antennas, span, count),
        seed=int(rng.integers(1 << 32)),
    )
    scene = replace(scene, emitters=_emitters(rng, scene, channels, window))
    plan = plan_channels(scene.info, [equal_channels(channels)], window=window)

    tap, total = Tap(), (count + 1) * span + 32 * channels
    pipeline = Pipeline(scene.info, plan, tap)
    findings = [*map(pipeline.push, Simulator(scene).blocks(total, _BLOCK_SAMPLES))]
    (batch,) = join_batches(b for part in (*findings, pipeline.pause()) for b in part.decisions)
    features, fit = tap.take(batch.score[:count])
    deflection = _snr(scene, plan, total)[:count] * antennas * math.sqrt(window)
    streams = []
    for own, own_fit, moved in zip(features.swapaxes(0, 1), fit.T, deflection.T, strict=True):
        on = moved > _HEARD
        # A signal that the background took for noise must not teach that noise is a signal.
        seen = on.any() and np.mean(np.maximum(own_fit["power"], own_fit["band_power"])[on]) > 0.9
        judged = (moved < _UNHEARD) | (on & seen) | (moved > STRONG)
        unsteady = antennas * channels == 1 and scene.receiver.hop_db > 0
        streams.append(label(own, own_fit, on, moved > STRONG, judged, unsteady))
    return streams


def _snr(scene: Scene, plan: tuple[Channel, ...], total: int) -> Floats:
    """``(window, channel)``: the emitters alone through the same filter bank, over the noise."""
    alone = replace(scene, antennas=1, array="linear")
    (bank,) = make_banks(alone.info, plan)
    air, front = Air(alone), FrontEnd(bank, 1)
    firsts = range(0, total, _BLOCK_SAMPLES)
    power = np.concatenate([front.measure(air.signal(n, _BLOCK_SAMPLES)).matrices for n in firsts])
    return np.asarray(power[..., 0, 0].real * len(plan) / _noise(scene.receiver), np.float32)


def _noise(receiver: Receiver) -> float:
    """Roughly all of it, over the receiver's own."""
    ambient = 0 if receiver.ambient_db is None else 10 ** (receiver.ambient_db / 10)
    rounding = 10 ** ((_STEP_DBFS - receiver.noise_dbfs) / 10) / 6 * bool(receiver.bits)
    return float(10 ** (receiver.hop_db / 20) + ambient + rounding)


def _receiver(rng: np.random.Generator, antennas: int, span: int, count: int) -> Receiver:
    """``span`` is the samples in a window."""
    dip = int(rng.integers(count) * span), int(log_uniform(rng, 4, 1000) * span), rng.uniform(2, 9)
    clicks = {"impulse_samples": int(rng.integers(1, 7)), "impulse_db": rng.uniform(15, 35)}
    dongle = {"impulse_samples": int(rng.integers(8, 26)), "impulse_db": rng.uniform(5, 13)}
    hops = {"hop_db": rng.uniform(0.5, 3), "hop_samples": int(span * log_uniform(rng, 0.3, 10))}
    faults: list[tuple[float, Mapping[str, object]]] = [
        (0.15, clicks | {"impulses_per_sample": log_uniform(rng, 1e-5, 3e-4)}),
        (0.2, hops),
        (0.2, hops | dongle | {"impulses_per_sample": log_uniform(rng, 1e-3, 5e-3)}),
        (0.3, {"image_db": rng.uniform(-45, -25)}),
        (0.1, {"passband": rng.uniform(0.4, 0.95)}),
        (0.15, {"hump_db": rng.uniform(0, 12), "hump_width": log_uniform(rng, 0.01, 0.3)}),
        (0.1, {"humps": (Hump(offset=rng.uniform(-0.4, 0.4), height_db=rng.uniform(1, 3)),)}),
        (0.2, {"spurs": (Spur(offset_hz=rng.uniform(-1e5, 1e5), level_db=rng.uniform(-30, -18)),)}),
        (0.1, {"bits": 8, "noise_dbfs": _STEP_DBFS + rng.uniform(-12, 3)}),
        (0.3 * (antennas > 1), {"ambient_db": rng.uniform(-5, 10)}),
        (
            0.4 * (antennas > 1),
            {
                "gain_step_db": rng.uniform(0.3, 4),
                "gain_step_samples": int(span * log_uniform(rng, 10, 200)),
            },
        ),
        (
            0.15,
            {
                "noise_steps": (
                    NoiseStep(sample=dip[0], change_db=-dip[2]),
                    NoiseStep(sample=dip[0] + dip[1], change_db=dip[2]),
                )
            },
        ),
    ]
    usual = Receiver(
        noise_dbfs=-55,
        gain_spread_db=rng.uniform(0, 3),
        dc_db=rng.uniform(-20, 0),
        coherence=rng.uniform(0, 0.08),
        colour=(1, *rng.uniform(-0.12, 0.12, 3).tolist()),
        drift_db=rng.uniform(0, 1.2),
    )
    chosen = {k: v for chance, fault in faults if rng.random() < chance for k, v in fault.items()}
    return replace(usual, **chosen)


def _emitters(
    rng: np.random.Generator, scene: Scene, channels: int, window: int
) -> tuple[Emitter, ...]:
    """Some in their channels, or one across the band."""
    rate, span = scene.sample_rate_hz, channels * window
    unit_db = 10 * math.log10(_noise(scene.receiver) / scene.antennas / math.sqrt(window))
    noise_db = 10 * math.log10(_noise(scene.receiver))
    whole = rng.random() < (0.55 if channels == 1 else 0.25)
    busy = [0] if whole else np.flatnonzero(rng.random(channels) < rng.uniform(0.3, 0.8)).tolist()
    width_hz, emitters = rate if whole else rate / channels, []
    for index in busy:
        fill = 1.0 if whole else rng.uniform(0.1, 0.9) if rng.random() < 0.4 else 0.95
        middle = index + 0.5 + rng.uniform(-0.5, 0.5) * (1 - fill)
        emitter = Emitter(
            waveform="qpsk" if whole else choose(rng, {"noise": 5, "qpsk-rrc": 2, "carrier": 1}),
            offset_hz=0 if whole else middle * width_hz - rate / 2,
            bandwidth_hz=fill * width_hz,
            noise_bandwidth_hz=width_hz,
        )
        # One antenna cannot tell a faint signal that fills the band from a floor that hops.
        hidden = whole and scene.antennas == 1 and scene.receiver.hop_db > 0
        kinds = {"faint": 55 * (not hidden), "mixed": 15, "pulses": 8, "always": 22}
        kind = choose(rng, kinds)
        if kind == "always":
            end = int(span * log_uniform(rng, 30, 5000))
            snr_db = noise_db + rng.uniform(-5, 8) + (rng.random() < 0.3) * rng.uniform(0, 30)
            if whole and channels > 1 and window > 64 and rng.random() < 0.5:
                cell = {"waveform": "cell", "delay_spread_samples": log_uniform(rng, 1, 20)}
                emitter = replace(emitter, bandwidth_hz=rate * rng.uniform(0.5, 0.9), **cell)
            emitters.append(replace(emitter, snr_db=snr_db, bursts=((0, end),)))
            continue
        on = log_uniform(rng, *{"faint": (8, 80), "mixed": (1, 300), "pulses": (0.1, 1)}[kind])
        off = max(on, 5) * log_uniform(rng, 0.7, 6)
        deflection = log_uniform(rng, *((2.2, 6) if kind == "faint" else (6, 600)))
        snr_db = unit_db + 10 * math.log10(deflection * scene.antennas**0.12 / min(on, 1))
        slot = span if on > 1 and rng.random() < 0.5 else max(int(on * span / 8), 1)
        clear_db = noise_db + scene.receiver.hop_db + rng.uniform(-6, 1)
        emitter = replace(
            emitter,
            snr_db=max(snr_db, clear_db) if hidden else snr_db,
            start_sample=int(log_uniform(rng, 2, 300)) * span * (rng.random() > 0.25),
            traffic=Traffic(
                on_samples=int(on * span), off_samples=int(off * span), slot_samples=slot
            ),
        )
        emitters.append(emitter)
    return tuple(emitters)
