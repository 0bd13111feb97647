"""Faint bursts: the finder beside a planned channel, a spectrogram and an FFT peak test.

A burst is found if anything that is reported touches it. SNRs are in the burst's own bandwidth, and
a tone's in the whole band.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial

import msgspec
import numpy as np
from scipy import optimize, stats

from benchmarks.detection.bench import Bench, Figure, count
from benchmarks.detection.listening import hear
from benchmarks.signals import peers, scenes
from benchmarks.signals.scenes import QUIET_SAMPLES, RATE_HZ, Patch
from sensord.frames import IQBlock
from sensord.sim import Emitter, Receiver, Scene, Simulator

WIDTHS = (0.002, 0.008, 0.03, 0.125, 0.5)
TONE_SAMPLES = (4096, 65_536)

_PRODUCT = 4096
"""Time times bandwidth: four windows of a planned channel."""
_BURSTS = 240
_LANES = 20
_PLANNED_WIDTH = 0.125
"""What a channel needs does not depend on its width, and a wide one has learnt its noise sooner."""
_SETTLED_WINDOWS = 500

Find = Callable[[Scene, int], list[Patch]]


@dataclass(frozen=True)
class Trial:
    """Bursts of one shape, with SNRs spread evenly over a range. Narrow ones lie side by side."""

    antennas: int
    width: float
    samples: int
    snrs_db: tuple[float, float]
    quiet_samples: int = QUIET_SAMPLES
    moves: bool = True
    """False keeps them all in one channel."""

    def scene(self, bench: Bench, lanes: int) -> tuple[Scene, int]:
        rng = np.random.default_rng([bench.seed, self.antennas, self.samples])
        snrs_db = rng.permutation(np.linspace(*self.snrs_db, max(bench.windows(_BURSTS), 40)))
        period, emitters = max(2 * self.samples, self.samples + 150_000), []
        for index, snr_db in enumerate(snrs_db.tolist()):
            slot, lane = divmod(index, lanes)
            lone = rng.uniform(-0.5, 0.5) if self.moves else 0.4
            place = (lane + rng.uniform(0.4, 0.6)) / lanes - 0.5 if lanes > 1 else lone
            start = self.quiet_samples + slot * period + int(rng.integers(self.samples // 4))
            emitters.append(
                Emitter(
                    waveform="ofdm" if self.width else "carrier",
                    offset_hz=0.9 * place * (1 - self.width) * RATE_HZ,
                    bandwidth_hz=self.width * RATE_HZ or None,
                    noise_bandwidth_hz=self.width * RATE_HZ or None,
                    snr_db=snr_db,
                    bursts=((start, start + self.samples),),
                )
            )
        scene = scenes.scene_of(self.antennas, emitters, int(rng.integers(1 << 31)))
        return scene, scenes.end_of(emitters) + period // 2

    def needed_db(self, bench: Bench, find: Find) -> float:
        lanes = int(np.clip(0.16 / max(self.width, 1e-9), 1, _LANES)) // 2 * 2 * self.moves or 1
        scene, total = self.scene(bench, lanes)
        found, bins_hz = find(scene, total), 2 * RATE_HZ / 512
        hits = [
            any(replace(true, bandwidth_hz=true.bandwidth_hz or bins_hz).overlap(p) for p in found)
            for true in scenes.truth(scene, total)
        ]
        return _ninety_percent([each.emitter.snr_db for each in scene.bursts(total)], hits)


def _ninety_percent(snrs_db: list[float], hits: list[bool]) -> float:
    """Of the likeliest probit curve, with 1% of stray outcomes."""

    def cost(curve: np.ndarray) -> float:
        sigmas = (np.array(snrs_db) - curve[0]) / np.exp(curve[1]) * np.where(hits, 1, -1)
        return -float(np.log(0.01 + 0.98 * stats.norm.cdf(sigmas)).sum())

    start = np.quantile(snrs_db, 1 - np.mean(hits)), 0.0
    middle, log_spread = optimize.minimize(cost, start, method="Nelder-Mead").x
    return float(middle + stats.norm.ppf(0.9) * np.exp(log_spread))


def _finder(bench: Bench) -> Find:
    return partial(scenes.found_in, model=bench.model)


def _planned(bench: Bench, scene: Scene, total: int) -> list[Patch]:
    first = scene.emitters[0]
    channel = {"center_hz": first.offset_hz, "bandwidth_hz": first.bandwidth_hz}
    heard = hear(bench, scene.info, Simulator(scene).blocks(total), channels=[channel])
    return scenes.as_patches(heard.events)


def _peer(peer: Callable[[Iterable[IQBlock], float], list[Patch]]) -> Find:
    def find(scene: Scene, total: int) -> list[Patch]:
        ideal = msgspec.structs.replace(scene, receiver=Receiver(noise_dbfs=0))
        return peer(Simulator(ideal).blocks(total), 1.0)

    return find


def bursts(antennas: int, bench: Bench, widths: tuple[float, ...] = WIDTHS) -> list[Figure]:
    def trial(width: float, middle_db: float) -> Trial:
        middle_db -= 6 * np.log10(antennas)
        return Trial(antennas, width, round(_PRODUCT / width), (middle_db - 5, middle_db + 5))

    settled = round(_SETTLED_WINDOWS * 1024 / _PLANNED_WIDTH)
    reference = replace(trial(_PLANNED_WIDTH, -10), quiet_samples=settled, moves=False)
    planned_db = reference.needed_db(bench, partial(_planned, bench))
    figures, gains_db = [Figure(f"A planned channel, {count(antennas)}", planned_db, "dB")], []
    for width in widths:
        ours_db = trial(width, -9).needed_db(bench, _finder(bench))
        peer_db = trial(width, -2).needed_db(bench, _peer(peers.spectrogram))
        gains_db.append(peer_db - ours_db)
        name = f"{width:.1%} of the band, {count(antennas)}: more than the channel"
        detail = f"{ours_db:.1f} dB; the spectrogram needs {peer_db:.1f}"
        figures.append(Figure(name, ours_db - planned_db, "dB", "at most", 3, detail))
    name = f"All widths, {count(antennas)}: less than the spectrogram"
    return [*figures, Figure(name, float(np.mean(gains_db)), "dB", "at least", 3)]


def tones(antennas: int, bench: Bench) -> list[Figure]:
    figures = []
    for samples in TONE_SAMPLES:
        middle_db = -18 - 5 * np.log10(samples / 4096) - 6 * np.log10(antennas)
        trial = Trial(antennas, 0, samples, (middle_db - 7, middle_db + 9))
        ours_db = trial.needed_db(bench, _finder(bench))
        peer_db = trial.needed_db(bench, _peer(peers.fft_peak))
        name = f"Tones of {samples:,} samples, {count(antennas)}: more than an FFT peak test"
        detail = f"{ours_db:.1f} dB against {peer_db:.1f}"
        figures.append(Figure(name, ours_db - peer_db, "dB", "at most", 0, detail))
    return figures


CASES = [partial(case, antennas) for case in (bursts, tones) for antennas in (1, 5)]
