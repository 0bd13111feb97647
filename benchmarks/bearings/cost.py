"""What bearings add to the load of a KrakenSDR with 64 channels."""

import threading
import time
from dataclasses import replace
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.detection.bench import Bench, Figure
from sensord.config.keywords import Keywords
from sensord.daemon.bearings import RecentBearings
from sensord.daemon.engine import TICK_S
from sensord.daemon.service import assemble
from sensord.errors import EndOfStream
from sensord.frames import IQBlock
from sensord.messages import encode
from sensord.sensor import Sensor
from sensord.sim import TEST_RECEIVER, Emitter, Scene, Simulator, Traffic
from sensord.sinks.composer import Composer
from tests.support.daemon import free_port

RATE_HZ, CHANNELS = 2.4e6, 64

_ARRAY = {"layout": "circular", "radius_m": 0.294}
_PAIRS = 5
_BLOCK = 1 << 17


def _scene(busy: int, bench: Bench) -> Scene:
    """Each busy channel has a burst of 0.2 s every half second, on average."""
    width_hz = RATE_HZ / CHANNELS
    emitters = tuple(
        Emitter(
            waveform="qpsk-rrc",
            snr_db=10,
            noise_bandwidth_hz=width_hz,
            offset_hz=(n * CHANNELS // busy + 0.5) * width_hz - RATE_HZ / 2,
            bandwidth_hz=0.6 * width_hz,
            start_sample=600_000,
            traffic=Traffic(on_samples=480_000, off_samples=720_000),
        )
        for n in range(busy)
    )
    place = {"sample_rate_hz": RATE_HZ, "center_hz": 433.92e6, "array": "circular"}
    return Scene(antennas=5, **place, emitters=emitters, receiver=TEST_RECEIVER, seed=bench.seed)


class _Run:
    """A sensor, its messages and the bearings of its status."""

    def __init__(self, scene: Scene, **options: object) -> None:
        self.sensor = Sensor(replace(scene.info, live=False), channels=CHANNELS, **options)
        self.sensor.compile()
        self.cpu_s, self.ends, self._due_s = 0.0, 0, 0.0
        self._composer, self._recent = Composer("bench"), RecentBearings()

    def push(self, block) -> None:
        started, now_s = time.thread_time(), block.end_sample / RATE_HZ
        findings = self.sensor.push(block)
        encode(self._composer.events(findings) + self._composer.signals(findings))
        if self.sensor.locator:
            self._recent.add(findings, now_s)
            if now_s >= self._due_s:
                self._due_s += TICK_S
                encode(self._recent.listed(now_s, True))
        self.cpu_s += time.thread_time() - started
        self.ends += sum(report.kind == "end" for report in findings.events + findings.signals)


def kraken(bench: Bench) -> list[Figure]:
    """The sensors take turns at each block, so that all share the machine's moods.

    Where a sensor's arrays fall in memory moves its load by a tenth, so there are several of each.
    """
    seconds, figures = max(12 * bench.size, 2), []
    for busy, signals in (16, False), (64, False), (16, True):
        scene = _scene(busy, bench)
        runs = [_Run(scene, signals=signals, array=array) for array in (None, _ARRAY) * _PAIRS]
        for index, block in enumerate(Simulator(scene).blocks(round(seconds * RATE_HZ), _BLOCK)):
            for turn in range(len(runs)):
                runs[(index + turn) % len(runs)].push(block)
        without, with_ = (median(run.cpu_s / seconds for run in runs[n::2]) for n in (0, 1))
        detail = f"{without:.1%} to {with_:.1%} of a core, {runs[1].ends / seconds:.0f} bearings/s"
        name = f"{busy} of {CHANNELS} channels busy{', with signals' * signals}: load added"
        figures.append(Figure(name, with_ / without - 1, "%", "at most", 0.1, detail))
    return figures


class _Replay:
    """Blocks that were made beforehand, as a source."""

    def __init__(self, scene: Scene, blocks: list[IQBlock]) -> None:
        self.info, self._blocks = replace(scene.info, live=False), iter(blocks)

    def read(self, timeout_s: float) -> IQBlock:
        if (block := next(self._blocks, None)) is None:
            raise EndOfStream
        return block

    def close(self) -> None:
        pass


def _daemon_cpu_s(scene: Scene, blocks: list[IQBlock], array: dict[str, object] | None) -> float:
    """That of the processing thread, whose share of the time is the status's ``load``."""
    with TemporaryDirectory() as folder:
        (path := Path(folder) / "kraken.toml").write_text(
            f'[zmq]\nbind = "ipc://{folder}/zmq"\n[history]\npath = "history.sqlite"\n'
            f'[http]\nlisten = "127.0.0.1:{free_port()}"\n'
        )
        config = Keywords.read({"config": path, "channels": CHANNELS, "array": array}).settings()
        with assemble(config, lambda: _Replay(scene, blocks)) as engine:
            started = time.thread_time()
            engine.run(threading.Event())
            return time.thread_time() - started


def in_daemon(bench: Bench) -> list[Figure]:
    """With its usual outputs, and no subscriber. Runs with and without bearings alternate."""
    scene, seconds = _scene(CHANNELS, bench), max(8 * bench.size, 2)
    blocks = list(Simulator(scene).blocks(round(seconds * RATE_HZ), _BLOCK))
    runs = [_daemon_cpu_s(scene, blocks, array) for array in (None, _ARRAY) * 3 * _PAIRS]
    without, with_ = (median(runs[n::2]) / seconds for n in (0, 1))
    name = f"{CHANNELS} of {CHANNELS} channels busy, in the daemon: load added"
    detail = f"{without:.1%} to {with_:.1%} of a core"
    added = median(after / before for before, after in zip(runs[::2], runs[1::2], strict=True)) - 1
    return [Figure(name, added, "%", "at most", 0.1, detail)]
