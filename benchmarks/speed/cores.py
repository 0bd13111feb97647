"""`sensord detect` on a large file: the wall time with one core, and with two."""

import os
import statistics
import tempfile
from pathlib import Path

from benchmarks.speed.timing import Effort, Table
from benchmarks.speed.workload import Workload, describe, detect

TARGET = 1.6
_LARGER = 8
"""Times the usual file. The search for signals is slow enough without."""


def run(effort: Effort) -> bool:
    table = Table(
        "`detect` on two cores, in seconds of wall time",
        *("Work", "File, MB", "One core", "Two cores", "Ratio", "Target", "Findings"),
    )
    cores = sorted(os.sched_getaffinity(0))[:2]
    if len(cores) < 2:
        raise SystemExit("this part needs two cores")

    def race(name: str, path: Path, *options: str) -> None:
        runs = [
            [detect(path, *options, cores=cores[:count]) for count in (1, 2)]
            for _ in range(effort.rounds)
        ]
        one, two = (statistics.median(run.wall_s for run in own) for own in zip(*runs, strict=True))
        same = len({run.findings for pair in runs for run in pair}) == 1
        table.passed &= same
        table.row(
            *(name, path.with_suffix(".sigmf-data").stat().st_size / 1e6, one, two, one / two),
            *(table.at_least(one / two, TARGET), "the same" if same else "DIFFER"),
        )

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "loop.sigmf-meta")
        for antennas in 2, 5:
            workload = Workload(antennas)
            workload.write(path, workload.length(_LARGER * effort.file_mb))
            for channels in 1, 16:
                race(describe(antennas, channels), path, "--channels", str(channels))
        workload.write(path, workload.length(effort.file_mb))
        race(f"{antennas} antennas, signals", path, "--output", "signals")
    return table.passed
