"""Time and memory of `sensord report`, a history's size, and its cost to the daemon.

Each report is a fresh process that prints the table and writes the CSV and the HTML.
"""

import argparse
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.report import intervals
from benchmarks.report.histories import INFO, START_S, fill, fill_scan, new_run, raster, tally
from sensord.frames import (
    Channel,
    ChannelGroup,
    DecisionBatch,
    Findings,
    IQBlock,
    State,
)
from sensord.history import pruning, schema, tables
from sensord.history.ledger import Ledger
from sensord.history.page import Page
from sensord.history.run import SECOND_NS
from sensord.history.store import Store
from sensord.history.visits import compile_kernels

# A child inherits its parent's peak memory, so a small process stands in between.
LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)
"""


def upgrade_cost(path: Path, rows: int) -> tuple[float, float, float]:
    """For a file of version 1: its megabytes, the upgrade's milliseconds, and kilobytes added."""
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.executescript(
            f"{tables.VERSION_1} WITH RECURSIVE n (k) AS (SELECT 0 UNION ALL SELECT k + 1 FROM n"
            f" LIMIT {rows}) INSERT INTO occupancy SELECT 1, {START_S} + k / 512 * 60, k % 512,"
            " 60000000, 50000, 0, 0, 0 FROM n; PRAGMA journal_mode = WAL"
        )
        before, started = pruning.size_bytes(db), time.perf_counter()
        schema.upgrade(db, 1)
        elapsed_s = time.perf_counter() - started
        return before / 1e6, 1e3 * elapsed_s, (pruning.size_bytes(db) - before) / 1e3


def flush_cost(path: Path, channels: int) -> float:
    """CPU milliseconds that the writer takes to store 4 s."""
    rng, group, run = np.random.default_rng(0), raster(channels), new_run()
    starts_ns = [(START_S + 4 * index) * SECOND_NS for index in range(61)]
    first, *pages = (
        Page([tally(run, group, at_ns, rng.random(channels), rng, 4)]) for at_ns in starts_ns
    )
    with closing(Store(path, run)) as store:
        store.write(first)
        started = time.process_time()
        for page in pages:
            store.write(page)
        return (time.process_time() - started) / len(pages) * 1e3


def measure(database: Path, *more: str) -> tuple[float, float, float]:
    """Return wall seconds, CPU seconds and the peak resident megabytes."""
    command = [sys.executable, "-m", "sensord", "report", str(database)]
    command += ["--csv", f"{database}.csv", "--html", f"{database}.html", "--overwrite", *more]
    started = time.perf_counter()
    usage = subprocess.check_output([sys.executable, "-c", LAUNCHER, *command])
    cpu_s, peak_mb = map(float, usage.split())
    return time.perf_counter() - started, cpu_s, peak_mb


def counting_cost(frames: int, channels: int) -> float:
    """CPU microseconds that one batch costs the processing thread."""
    state = np.random.default_rng(0).integers(State.IDLE, 3, (frames, channels), np.uint8)
    values, new, certain = state.astype(np.float32), np.full(frames, 1024), state > 1
    plan = ChannelGroup.of([Channel(f"ch{k}", k * 4e3, 4e3) for k in range(channels)])
    ends = 1024 * np.arange(1, 5000 * frames + 1).reshape(-1, frames)
    batches = [
        Findings(
            INFO.tuning,
            [DecisionBatch(plan, e - 1024, e, new, state, values, values, certain, values)],
            origin_ns=START_S * SECOND_NS,
        )
        for e in ends
    ]
    compile_kernels()
    ledger = Ledger(replace(new_run(), info=replace(INFO, sample_rate_hz=61.44e6)))
    started = time.process_time()
    for findings in batches:
        ledger.add(findings)
    return (time.process_time() - started) / len(batches) * 1e6


def listening_cost(antennas: int, rate_hz: float) -> float:
    """The share of a core that clipping and spectra cost the processing thread, in percent."""
    info, size = replace(INFO, antennas=antennas, sample_rate_hz=rate_hz), 1 << 16
    noise = np.random.default_rng(0).normal(0, 0.02, (antennas, 2 * size)).astype(np.float32)
    ledger, samples = Ledger(replace(new_run(), info=info)), noise.view(np.complex64)
    ledger.add(Findings(info.tuning, [DecisionBatch.unknown(raster(1), 0, size)]))
    ledger.listen(IQBlock(samples, 0))
    started = time.process_time()
    for first in range(size, int(20 * rate_hz), size):
        ledger.listen(IQBlock(samples, first))
    return 100 * (time.process_time() - started) / 20


def scan_rows(path: Path, days: int) -> list[tuple[str, float, float | None]]:
    megabytes = fill_scan(path, days) / 1e6
    _, cpu_s, peak_mb = measure(path)
    _, all_cpu_s, all_peak_mb = measure(path, "--events", f"{path}.events.csv")
    return [
        (f"{days} days of 2,280 channels, CPU s", cpu_s, 60),
        ("Peak MB", peak_mb, 500),
        ("With --events, CPU s", all_cpu_s, 60),
        ("Peak MB", all_peak_mb, 500),
        ("That history, MB", megabytes, None),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a day in place of the long cases")
    quick = parser.parse_args().quick
    other, days = (1, 1) if quick else (28, 7)
    rows: list[tuple[str, float, float | None]] = []
    with tempfile.TemporaryDirectory() as folder:

        def report(name: str, *contents: int) -> tuple[float, float, float, float]:
            size = fill(Path(folder, name), *contents)
            return *measure(Path(folder, name)), size

        results = {count: report(f"{count} days", count, 64, 64) for count in (7, other)}
        wall_s, cpu_s, peak_mb, busy_bytes = results[7]
        few, many = sorted(results)
        growth = f"{many} days over {few}"
        rows += [
            ("A week of 64 channels, wall s", wall_s, 5),
            ("A week of 64 channels, CPU s", cpu_s, 5),
            ("A week of 64 channels, peak MB", peak_mb, 300),
            (f"CPU time, {growth}", results[many][1] / results[few][1], many / few),
            (f"Peak memory, {growth}", results[many][2] / results[few][2], many / few),
        ]
        rows += scan_rows(Path(folder, "scan"), days)
        count = days * 1438 * 200
        _, cpu_s, peak_mb, size = report("signals", days, 1, 0, 200)
        rows += [(f"{count:,} signals, CPU s", cpu_s, None), ("Peak MB", peak_mb, None)]
        rows.append(("Bytes for a signal", size / count, None))
        quiet = {n: fill(Path(folder, f"quiet {n}"), 1, n) / n / 1438 for n in (64, 512, 4096)}
        rows += [(f"Bytes for a quiet slot, of {n} channels", quiet[n], None) for n in quiet]
        rows.append(("Bytes for an event", busy_bytes / (7 * 1438 * 64) - quiet[64], None))
        megabytes, upgrade_ms, added = upgrade_cost(Path(folder, "old"), days * 2_000_000)
        rows += [(f"Upgrading {megabytes:.0f} MB, ms", upgrade_ms, None), ("kB added", added, None)]
        rows.append(
            ("Storing 4 s of 4,096 channels, ms", flush_cost(Path(folder, "f"), 4096), None)
        )
    for frames, channels in ((4, 1), (256, 1), (4, 64), (4, 512)):
        name = f"Counting {frames} windows of {channels} channels, µs"
        rows.append((name, counting_cost(frames, channels), None))
    for antennas, rate_hz in ((1, 2.4e6), (5, 2.4e6), (1, 61.44e6)):
        name = f"Metering {antennas} x {rate_hz / 1e6:g} MS/s, % of a core"
        rows.append((name, listening_cost(antennas, rate_hz), None))
    rows += intervals.rows(quick)
    print(f"{'Figure':44}{'Measured':>10}{'At most':>10}")
    for name, value, most in rows:
        verdict = "" if most is None else f"{most:10g}  {'PASS' if value <= most else 'MISS'}"
        print(f"{name:44}{value:10.2f}{verdict}")
    sys.exit(any(most is not None and value > most for _, value, most in rows))


if __name__ == "__main__":
    main()
