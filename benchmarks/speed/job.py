"""The whole job, from a driver's samples to decisions and events, beside GNU Radio."""

import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.speed.timing import Effort, Table, Trial
from benchmarks.speed.workload import BLOCK, SAMPLE_RATE_HZ, Workload, describe, detect
from sensord.dsp.channelizer.filters import SPAN, prototype

TARGETS = {(2, 1): 3, (5, 1): 8, (2, 16): 8, (5, 16): 15}
"""Times GNU Radio's rate, by antennas and channels."""
REAL_TIME_TARGET = 5

_SYSTEM_PYTHON = "/usr/bin/python3"


def run(effort: Effort) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        rates = {case: _race(*case, Path(folder, "loop.sigmf-meta"), effort) for case in TARGETS}

    table = Table(
        "Whole job, in MS/s per antenna",
        *("Work", "Read only", "GNU Radio", "Pipeline", "Ratio", "`detect`", "Ratio", "Target"),
    )
    for case, rate in rates.items():
        ours, peer = (rate["pipeline"], rate["detect"]), rate["peer"]
        table.row(
            *(describe(*case), rate["read"] / 1e6, peer / 1e6),
            *(cell for own in ours for cell in (own / 1e6, own / peer)),
            table.at_least(min(ours) / peer, TARGETS[case]),
        )
    real_time = Table("Real time", "Work", "Times real time", "Target")
    speed = rates[5, 1]["detect"] / SAMPLE_RATE_HZ
    real_time.row(
        "`detect`, 5 antennas at 2.4 MS/s", speed, real_time.at_least(speed, REAL_TIME_TARGET)
    )
    return table.passed and real_time.passed


def _race(antennas: int, channels: int, path: Path, effort: Effort) -> dict[str, float]:
    workload = Workload(antennas)
    samples, blocks = workload.length(effort.file_mb), workload.blocks()
    workload.write(path, samples)
    return effort.race(
        {
            "read": effort.rate(lambda: next(blocks).samples.view(np.uint64).max(), BLOCK),
            "peer": _flowgraph(antennas, channels, effort),
            "pipeline": workload.pipeline(channels, effort),
            "detect": lambda: samples / detect(path, "--channels", str(channels)).cpu_s,
        }
    )


def _flowgraph(antennas: int, channels: int, effort: Effort) -> Trial:
    """GNU Radio gets sensord's own channel filter, which is shorter than its default."""
    taps = prototype((np.arange(SPAN * channels) + 0.5) / channels - SPAN / 2)
    arguments = {
        "antennas": antennas,
        "channels": channels,
        "taps": (taps / taps.sum()).tolist(),
        "samples": round(effort.seconds * 1e8 / antennas),
    }
    command = [_SYSTEM_PYTHON, "-I", str(Path(__file__).with_name("flowgraph.py"))]

    def trial() -> float:
        done = subprocess.run(command, input=json.dumps(arguments), capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(f"{done.stderr}The flowgraph failed. It needs: apt install gnuradio")
        return float(done.stdout.split()[-1])

    return trial
