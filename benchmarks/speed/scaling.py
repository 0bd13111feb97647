"""Ten times the samples or the channels: time and memory."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.speed.timing import Effort, Table
from benchmarks.speed.workload import Workload, detect

_CHANNELS = {(4, 40): 1.5, (16, 160): 1.8, (48, 480): 2.1}
"""The most that a sample may cost in the larger plan, over the smaller: a quarter to spare."""
_MOST_TIME = 4.0
"""Under 10, as the time to open a file and survey it does not grow."""
_MEMORY_NOISE = 1.02
"""Two runs on one file differ in their peak memory by up to this factor."""


def run(effort: Effort) -> bool:
    workload = Workload(antennas=5)
    table = Table("Scaling, on 5 antennas", "Figure", "Small", "Ten times", "Ratio", "Target")

    def compare(name: str, small: float, large: float, target: float) -> None:
        table.row(name, small, large, large / small, table.at_most(large / small, target))

    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{size}.sigmf-meta") for size in ("short", "long")]
        samples = workload.length(effort.file_mb / 10)
        workload.write(paths[0], samples)
        workload.write(paths[1], 10 * samples)
        detect(paths[0])  # a run that has to compile takes more memory
        runs = [[detect(path) for path in paths] for _ in range(effort.rounds)]
    cpu_ms, peak_mb = np.median([[(1e3 * r.cpu_s, r.peak_mb) for r in two] for two in runs], 0).T
    size = f"`detect` on {samples / 1e6:.1f} MS"
    compare(f"{size}, CPU ms", *cpu_ms, _MOST_TIME)
    compare(f"{size}, peak MB", *peak_mb, _MEMORY_NOISE)

    for (few, many), most in _CHANNELS.items():
        rate = effort.race({str(count): workload.pipeline(count, effort) for count in (few, many)})
        compare(f"{few} channels, CPU ns per sample", *(1e9 / r for r in rate.values()), most)
    return table.passed
