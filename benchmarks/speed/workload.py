"""The samples that sensord is timed on, and the two ways in which it is given them."""

import itertools
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from benchmarks.speed.timing import Effort, Trial
from sensord.frames import IQBlock
from sensord.recording import Writer
from sensord.sensor import Sensor
from sensord.sim import TEST_RECEIVER, Emitter, Scene, Simulator, Traffic

SAMPLE_RATE_HZ = 2.4e6
BLOCK = 1 << 16
_LOOP_BLOCKS = 64


class Detection(NamedTuple):
    """What `sensord detect` took once it had started."""

    cpu_s: float
    wall_s: float
    peak_mb: float
    findings: frozenset[str]


class Workload:
    """A loop of bursty traffic through a receiver with the usual faults, too long for the cache."""

    def __init__(self, antennas: int) -> None:
        emitters = (
            Emitter(snr_db=-3, traffic=Traffic(off_samples=60 * 1024), start_sample=3 * BLOCK),
            Emitter(
                snr_db=-10,
                offset_hz=380e3,
                bandwidth_hz=100e3,
                traffic=Traffic(on_samples=2 * BLOCK, off_samples=8 * BLOCK),
                start_sample=8 * BLOCK,
            ),
        )
        receiver = msgspec.structs.replace(TEST_RECEIVER, drift_db=0)  # a loop would make it jump
        self.scene = Scene(
            antennas=antennas, sample_rate_hz=SAMPLE_RATE_HZ, emitters=emitters, receiver=receiver
        )
        simulator = Simulator(self.scene)
        self.loop = [simulator.read(BLOCK) for _ in range(_LOOP_BLOCKS)]

    def blocks(self) -> Iterator[IQBlock]:
        return map(IQBlock, itertools.cycle(self.loop), itertools.count(0, BLOCK))

    def pipeline(self, channels: int, effort: Effort) -> Trial:
        """Samples per CPU second from blocks in memory to decisions and events."""
        sensor, blocks = Sensor(self.scene.info, channels=channels), self.blocks()
        judged = False
        while not judged:  # warm-up is cheaper than deciding, so it is left out
            judged = any(batch.state.all() for batch in sensor.push(next(blocks)).decisions)
        return effort.rate(lambda: sensor.push(next(blocks)), BLOCK)

    def length(self, megabytes: float) -> int:
        """The samples, in whole blocks, that make a cf32 recording of about this size."""
        return BLOCK * round(megabytes * 1e6 / self.loop[0].nbytes)

    def write(self, path: Path, samples: int) -> None:
        with Writer(path, self.scene.info, overwrite=True) as writer:
            for block in itertools.islice(self.blocks(), samples // BLOCK):
                writer.write(block)


def describe(antennas: int, channels: int) -> str:
    return f"{antennas} antennas, {'whole band' if channels == 1 else f'{channels} channels'}"


def detect(path: Path, *options: str, cores: Sequence[int] = ()) -> Detection:
    """It lists events, unless the options say otherwise, and runs on these ``cores`` or on all."""
    command = ["taskset", "--cpu-list", ",".join(map(str, cores))] if cores else []
    command += [sys.executable, "-m", "benchmarks.speed.second_run", "detect", str(path)]
    with tempfile.TemporaryFile("w+") as out:  # reading a pipe would take from those cores
        command += ["--output", "events", *options]
        run = subprocess.run(command, stdout=out, stderr=subprocess.PIPE, text=True, check=False)
        if run.returncode:
            raise SystemExit(run.stderr)
        out.seek(0)
        *found, figures = out
    if not found:
        raise SystemExit(f"sensord detect found nothing in {path}")
    return Detection(*json.loads(figures), frozenset(found))
