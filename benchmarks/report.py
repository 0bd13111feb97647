"""Time and memory of `sensord report` on 64 channels, and the history's cost to the daemon.

Each report is a fresh process that prints the table and writes the CSV and the HTML.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from sensord.analysis.occupancy import compile_kernel
from sensord.frames import Channel, ChannelGroup, DecisionBatch, Findings, State, StreamInfo
from sensord.outputs.history.ledger import SECOND_NS, Ledger, Page, Run, Tally
from sensord.outputs.history.store import Store

START_S = 1_772_409_600
INFO = StreamInfo(antennas=5, sample_rate_hz=2.4e6, center_hz=433.92e6, simulated=True)
GROUP = ChannelGroup.of(
    [Channel(f"ch{k:02}", 432.72e6 + (k + 0.5) * 37.5e3, 37.5e3) for k in range(64)]
)

# A child inherits its parent's peak memory, so a small process stands in between.
LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)
"""


def new_run() -> Run:
    return Run.describe("benchmark", "sim", INFO, {"detector": "cm-lstm", "false_alarm": 1e-3}, 60)


def fill(path: Path, days: int) -> None:
    """Traffic with a daily rhythm, a restart each day, and an event for each channel and minute."""
    rng = np.random.default_rng(0)
    load, peak = rng.beta(0.4, 1.5, 64), rng.normal(14, 2.5, 64)
    minute = np.full(64, 60 * INFO.sample_rate_hz)
    store = Store(path, new_run())
    for day in range(days):
        run, tallies = new_run(), []
        for index in range(2, 1440):
            rhythm = np.exp(2 * (np.cos((index / 60 - peak) * np.pi / 12) - 1))
            share = np.minimum(load * rhythm * rng.gamma(2, 0.5, 64) + 5e-4, 1)
            start_ns = (START_S + 86400 * day + 60 * index) * SECOND_NS
            end_ns = start_ns + 60 * SECOND_NS
            tallies.append(Tally(run, GROUP, start_ns, end_ns, np.array([minute, minute * share])))
        store.write(Page(tallies, []))
    with store.transaction() as db:
        db.execute(
            "UPDATE occupancy SET events = 1"
            ", event_us = occupied_us, longest_event_us = occupied_us"
        )
        db.execute(
            "INSERT INTO events"
            " SELECT run, start_s * 1000000000, channel, event_us, 10.5, 0 FROM occupancy"
        )
    store.close()


def measure(database: Path) -> tuple[float, float, float]:
    """Return wall seconds, CPU seconds and the peak resident megabytes."""
    command = [sys.executable, "-m", "sensord", "report", str(database)]
    command += ["--csv", f"{database}.csv", "--html", f"{database}.html"]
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
            [DecisionBatch(plan, e - 1024, e, new, state, values, values, certain)],
            origin_ns=START_S * SECOND_NS,
        )
        for e in ends
    ]
    compile_kernel()
    ledger = Ledger(replace(new_run(), info=replace(INFO, sample_rate_hz=61.44e6)))
    started = time.process_time()
    for findings in batches:
        ledger.add(findings)
    return (time.process_time() - started) / len(batches) * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="compare a week with a day, not four")
    other = 1 if parser.parse_args().quick else 28
    with tempfile.TemporaryDirectory() as folder:
        results = {}
        for days in (7, other):
            fill(Path(folder, f"{days}.sqlite"), days)
            results[days] = measure(Path(folder, f"{days}.sqlite"))
    wall_s, cpu_s, peak_mb = results[7]
    few, many = sorted(results)
    growth = f"{many} days over {few}"
    rows = [
        ("A week of 64 channels, wall s", wall_s, 5),
        ("A week of 64 channels, CPU s", cpu_s, 5),
        ("A week of 64 channels, peak MB", peak_mb, 300),
        (f"CPU time, {growth}", results[many][1] / results[few][1], many / few),
        (f"Peak memory, {growth}", results[many][2] / results[few][2], many / few),
    ]
    print(f"{'Figure':44}{'Measured':>10}{'At most':>10}")
    for name, value, target in rows:
        print(f"{name:44}{value:10.2f}{target:10g}  {'PASS' if value <= target else 'MISS'}")
    for frames, channels in ((4, 1), (256, 1), (4, 64), (4, 512)):
        name = f"Counting {frames} windows of {channels} channels, µs"
        print(f"{name:44}{counting_cost(frames, channels):10.2f}")
    sys.exit(any(value > target for _, value, target in rows))


if __name__ == "__main__":
    main()
