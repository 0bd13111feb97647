"""What finding signals costs: the load, the memory over time, and a flood."""

import gc
import time
import tracemalloc
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import msgspec

from benchmarks.detection.bench import Bench, Figure, count
from benchmarks.signals import scenes
from benchmarks.signals.scenes import RATE_HZ
from sensord.config.settings import SignalsConfig
from sensord.frames import Findings
from sensord.sensor import Sensor
from sensord.sim import Emitter, Scene, Simulator, Traffic

_LOAD = {1: 0.10, 5: 0.35}
_BLOCK = 1 << 16


def _bursty(offset: float, width: float, on_s: float, off_s: float, **settings: object) -> Emitter:
    traffic = Traffic(on_samples=round(on_s * RATE_HZ), off_samples=round(off_s * RATE_HZ))
    emitter = scenes.burst("qpsk-rrc", offset, width, 15, 0, 1)
    return msgspec.structs.replace(emitter, **{"bursts": None, "traffic": traffic} | settings)


def busy_band(antennas: int, bench: Bench) -> Scene:
    """A carrier, a station that is always on, and three that send some ten bursts a second."""
    emitters = [
        Emitter(waveform="carrier", offset_hz=0.41 * RATE_HZ, snr_db=0),
        _bursty(-0.35, 0.08, 1, 1, waveform="fm", traffic=None),
        _bursty(-0.2, 0.005, 0.5, 0.5, waveform="fsk"),
        _bursty(0.08, 0.02, 0.03, 0.2, waveform="ook"),
        _bursty(0.25, 0.1, 0.01, 0.2, waveform="ofdm"),
    ]
    return scenes.scene_of(antennas, emitters, bench.seed)


def _run(
    scene: Scene, seconds: float, bench: Bench, signals: bool = True
) -> Iterator[tuple[Findings, float]]:
    """Each block's findings, and the CPU time that the whole sensor took over it."""
    sensor = Sensor(replace(scene.info, live=False), signals=signals, model=bench.model)
    sensor.compile()
    for block in Simulator(scene).blocks(round(seconds * RATE_HZ), _BLOCK):
        started = time.process_time()
        yield sensor.push(block), time.process_time() - started


def load(antennas: int, bench: Bench) -> list[Figure]:
    """With conditioning and one channel for the whole band."""
    seconds, figures = max(30 * bench.size, 2), []
    quiet = scenes.scene_of(antennas, [], bench.seed)
    for name, scene in (("A quiet band", quiet), ("A busy band", busy_band(antennas, bench))):
        findings, cpu_s = zip(*_run(scene, seconds, bench), strict=True)
        detail = f"{sum(len(part.signals) for part in findings) / 2 / seconds:.0f} signals a second"
        without = sum(cpu_s for _, cpu_s in _run(scene, seconds, bench, signals=False)) / seconds
        detail += f"; {without:.1%} without them"
        name, share = f"{name}, {count(antennas)}: of one core", sum(cpu_s) / seconds
        figures.append(Figure(name, share, "%", "at most", _LOAD[antennas], detail))
    return figures


def memory(bench: Bench) -> list[Figure]:
    """What Python and NumPy hold, from the end of the first quarter to the end."""
    seconds, held = max(120 * bench.size, 8), []
    tracemalloc.start()
    for index, _ in enumerate(_run(busy_band(1, bench), seconds, bench)):
        if (index + 1) % int(seconds * RATE_HZ / _BLOCK / 4) == 0:
            gc.collect()
            held.append(tracemalloc.get_traced_memory()[0] / 1e6)
    tracemalloc.stop()
    name = f"Growth of memory over {0.75 * seconds:.0f} s of a busy band"
    return [Figure(name, held[-1] - held[0], "MB", "at most", 1, f"{held[-1]:.0f} MB held")]


def flood(bench: Bench) -> list[Figure]:
    """Forty transmitters, each with a burst every 40 ms."""
    seconds, limit = max(10 * bench.size, 2), SignalsConfig().max_per_s
    traffic = Traffic(law="periodic", on_samples=24_000, off_samples=72_000)
    emitters = [
        _bursty(
            0.0235 * (n - 19.5), 0.006, 1, 1, traffic=traffic, start_sample=10**5 + n**5 % 10**5
        )
        for n in range(40)
    ]
    scene = scenes.scene_of(1, emitters, bench.seed)
    findings, cpu_s = zip(*_run(scene, seconds, bench), strict=True)
    starts = sum(signal.kind == "start" for part in findings for signal in part.signals)
    omitted = sum(part.omitted_signals for part in findings)
    sent = len(scene.bursts(round((seconds - 0.03) * RATE_HZ)))
    error, detail = abs((starts + omitted) / sent - 1), f"{omitted:,} left out, of {sent:,} sent"
    return [
        Figure("A flood: reported", starts, "signals", "at most", limit * (seconds + 2)),
        Figure("A flood: reported and counted, off by", error, "%", "at most", 0.05, detail),
        Figure("A flood: of one core", sum(cpu_s) / seconds, "%"),
    ]


CASES = [partial(load, 1), partial(load, 5), memory, flood]
