"""Time and memory of `sensord report`, a history's size, and its cost to the daemon.

Each report is a fresh process that prints the table and writes the CSV and the HTML.
"""

import argparse
import itertools
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from sensord.config.plans import PRESETS
from sensord.dsp.spectrum import BINS
from sensord.frames import (
    Channel,
    ChannelGroup,
    DecisionBatch,
    Findings,
    IQBlock,
    Sought,
    State,
    StreamInfo,
    Tuning,
)
from sensord.outputs.history import pruning, schema, tables
from sensord.outputs.history.ledger import Ledger
from sensord.outputs.history.meter import Reading
from sensord.outputs.history.page import EventRow, Page, Reception, SignalRow, Tally
from sensord.outputs.history.run import SECOND_NS, Run
from sensord.outputs.history.spectra import Spectra
from sensord.outputs.history.store import Store
from sensord.outputs.history.visits import compile_kernels
from sensord.scanning.stream import ScanInfo

START_S = 1_772_409_600
INFO = StreamInfo(antennas=5, sample_rate_hz=2.4e6, center_hz=433.92e6, simulated=True)
RECEPTION = Reception(INFO.tuning)
ENDS = (0, -1), (-1, 1)
"""The first channel's lower edge, and the last one's upper."""
MINUTE = 60 * INFO.sample_rate_hz

# A child inherits its parent's peak memory, so a small process stands in between.
LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)
"""


def new_run() -> Run:
    return Run.describe("benchmark", "sim", INFO, {"detector": "cm-lstm", "false_alarm": 1e-3}, 60)


def raster(channels: int) -> ChannelGroup:
    width = INFO.sample_rate_hz / channels
    centers = 432.72e6 + (np.arange(channels) + 0.5) * width
    return ChannelGroup.of(
        [Channel(f"ch{k:02}", hz, width) for k, hz in enumerate(centers.tolist())]
    )


def tally(run: Run, group: ChannelGroup, start_ns: int, share, rng, length_s: int = 60) -> Tally:
    """Floors differ by 1 dB from channel to channel."""
    observed = np.full(len(share), length_s * INFO.sample_rate_hz)
    conditions = np.array([0 * observed, observed, observed * rng.normal(-70, 1, len(share))])
    span, sums = (start_ns, start_ns + length_s * SECOND_NS), np.array([observed, observed * share])
    return Tally(run, RECEPTION, group, *span, sums, conditions, int(observed[0]))


def signals(run: Run, start_ns: int, count: int, rng) -> list[SignalRow]:
    """A minute of bursts from 200 emitters."""
    centers = 432.72e6 + 12e3 * (rng.integers(200, size=count) + 0.5) + rng.normal(0, 400, count)
    widths, snrs = 8e3 * rng.lognormal(0, 0.1, count), rng.uniform(0, 30, count)
    starts = start_ns + np.sort(rng.integers(59 * SECOND_NS, size=count))
    rows = zip(starts.tolist(), snrs.tolist(), centers.tolist(), widths.tolist(), strict=True)
    return [
        SignalRow(
            *(run, RECEPTION, 0, at_ns, 20_000, snr, snr - 70, False),
            **{"number": number, "center_hz": center, "bandwidth_hz": width},
        )
        for number, (at_ns, snr, center, width) in enumerate(rows)
    ]


def fill(path: Path, days: int, channels: int, busy: int = 0, signals_a_minute: int = 0) -> int:
    """Return the bytes in use. There is a restart each day.

    The ``busy`` channels have traffic with a daily rhythm, and an event each minute. All have the
    false alarms of the default window and rate.
    """
    rng, group = np.random.default_rng(0), raster(channels)
    chosen = np.linspace(0, channels - 1, busy).astype(int)
    load, peak = rng.beta(0.4, 1.5, busy), rng.normal(14, 2.5, busy)
    windows = MINUTE / channels / 1024
    with closing(Store(path, new_run())) as store:
        for day in range(days):
            run, page = new_run(), Page()
            for minute in range(2, 1440):
                start_ns = (START_S + 86400 * day + 60 * minute) * SECOND_NS
                rhythm = np.exp(2 * (np.cos((minute / 60 - peak) * np.pi / 12) - 1))
                share = rng.poisson(1e-3 * windows, channels) / windows
                share[chosen] = np.minimum(load * rhythm * rng.gamma(2, 0.5, busy) + 5e-4, 1)
                page.tallies.append(tally(run, group, start_ns, share, rng))
                for row in chosen.tolist():
                    event = run, RECEPTION, 0, start_ns, int(60e6 * share[row]), 10.5, -59.5, False
                    page.events.append(EventRow(*event, channel=group.channels[row]))
                page.signals += signals(run, start_ns, signals_a_minute, rng)
                if minute % 60 == 59:
                    store.write(page)
                    page = Page()
        return pruning.size_bytes(store.db)


def fill_scan(path: Path, days: int) -> int:
    """The 8.33 kHz airband in 11 steps, with a restart each day. Return the bytes in use.

    One channel in 20 has traffic with a daily rhythm, and an event and a signal each minute. One
    step clips now and then, and each has its spectra.
    """
    rng, rate_hz = np.random.default_rng(0), INFO.sample_rate_hz
    plan = [Channel(*band, 256, 256) for band in PRESETS["airband-8.33"]]
    steps = []
    for rows in np.array_split(np.arange(len(plan)), 11):
        group = ChannelGroup.of([plan[row] for row in rows], plan)
        band = Sought(*(plan[rows[at]].center_hz + side * 25e3 / 6 for at, side in ENDS))
        tunings = [Tuning(sum(band[:2]) / 2 + shift, rate_hz) for shift in (-24e3, 24e3)]
        steps.append((group, [Reception(tuning, -30.0, band) for tuning in tunings]))
    info = ScanInfo.over(INFO, tuple(r.tuning for _, both in steps for r in both))
    busy = np.isin(np.arange(len(plan)), rng.choice(len(plan), len(plan) // 20, replace=False))
    load, peak = rng.beta(0.6, 2, len(plan)) * busy, rng.normal(14, 2.5, len(plan))
    settings = {"detector": "cm-lstm", "false_alarm": 1e-3, "signals": True}
    visits, heard, numbers = 9, 9 * 0.6 * rate_hz, itertools.count()
    with closing(Store(path, new_run())) as store:
        for day in range(days):
            run, page, spectra = (
                Run.describe("benchmark", "sim", info, settings, 60),
                Page(),
                Spectra(),
            )
            for minute in range(2, 1440):
                at_ns = (START_S + 86400 * day + 60 * minute) * SECOND_NS
                rhythm = np.exp(2 * (np.cos((minute / 60 - peak) * np.pi / 12) - 1))
                share = load * rhythm * rng.gamma(2, 0.5, len(plan)) + 0.02 * busy
                share = np.minimum(share + rng.poisson(0.175, len(plan)) / 175, 1)
                for step, (group, receptions) in enumerate(steps):
                    reception, own = receptions[minute % 2], share[group.rows]
                    ones = np.ones(len(own))
                    sums = heard * np.array([ones, own])
                    floors = heard * rng.normal(-55, 0.2, len(own))
                    whole = (
                        sums,
                        np.array([visits * ones, heard * ones, floors]),
                        int(heard),
                        visits,
                    )
                    span = at_ns, at_ns + 60 * SECOND_NS
                    page.tallies.append(Tally(run, reception, group, *span, *whole))
                    clips = step == 3 and rng.random() < 0.02
                    page.clipped[run, reception, at_ns // SECOND_NS] = int(clips * 0.3 * rate_hz)
                    on_air = [
                        c for c, row in zip(group.channels, group.rows, strict=True) if busy[row]
                    ]
                    for channel, part in zip(on_air, own[busy[group.rows]].tolist(), strict=True):
                        start_ns = at_ns + int(rng.integers(50 * SECOND_NS))
                        row = run, reception, 0, start_ns, int(5.4e6 * part), 15.5, -39.5, False
                        band = {
                            "center_hz": channel.center_hz + rng.normal(0, 200),
                            "bandwidth_hz": 5e3,
                        }
                        page.events.append(EventRow(*row, channel=channel))
                        page.signals.append(SignalRow(*row, number=next(numbers), **band))
                    if minute % 15 == 14:
                        reading = look_at(reception.tuning, on_air, rng)
                        row = spectra.add(run, at_ns, reading, reception.sought, -30.0)
                        page.spectra[run, row.start_s, row.band] = row
                if minute % 60 == 59:
                    store.write(page)
                    page = Page()
        return pruning.size_bytes(store.db)


def look_at(tuning: Tuning, on_air: list[Channel], rng) -> Reading:
    powers = rng.gamma(8, 1e-6 / 8, (8, BINS)).astype(np.float32)
    places = [(c.center_hz - tuning.band_hz[0]) / tuning.sample_rate_hz * BINS for c in on_air]
    powers[:2, np.rint(places).astype(int)] *= 50
    return Reading(tuning, 0, 0, powers)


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
    print(f"{'Figure':44}{'Measured':>10}{'At most':>10}")
    for name, value, most in rows:
        verdict = "" if most is None else f"{most:10g}  {'PASS' if value <= most else 'MISS'}"
        print(f"{name:44}{value:10.2f}{verdict}")
    sys.exit(any(most is not None and value > most for _, value, most in rows))


if __name__ == "__main__":
    main()
