"""Measure the default detector on the test receiver, against its targets. Exits 1 on a miss."""

import argparse
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks import recordings
from benchmarks.detection import (
    air,
    always_on,
    bursts,
    comparison,
    false_alarms,
    faults,
    real,
    steady,
)
from benchmarks.detection.bench import Bench, Figure

Case = Callable[[Bench], list[Figure]]

QUICK_SIZE = 0.1
HAVE_RECORDINGS = (recordings.FOLDER / "manifest.json").exists()

PARTS: dict[int, tuple[str, list[Case]]] = {
    1: ("False alarms: windows not idle, on noise alone", false_alarms.CASES),
    2: ("Sensitivity, with false alarms set to 1%", bursts.WEAK),
    3: (
        "At equal false alarms: 90% found, 1% wrong between bursts",
        comparison.CASES + real.NOISE * HAVE_RECORDINGS,
    ),
    4: ("Bursts at 0 dB", bursts.STRONG),
    5: ("Steady signals and noise steps", steady.CASES),
    6: ("With a calibration", [steady.calibrated]),
    7: ("Real recordings", [real.labelled, *real.CHANNELS, *air.CASES] * HAVE_RECORDINGS),
    8: ("Signals that are always on, long or early", always_on.CASES),
    9: ("What a receiver makes", faults.CASES),
}


def _timed(case: Case, bench: Bench) -> tuple[list[Figure], float]:
    started = time.process_time()
    return case(bench), time.process_time() - started


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.detection", description=__doc__)
    parser.add_argument(
        "--only", type=int, choices=PARTS, action="append", help="run this part; repeatable"
    )
    parser.add_argument(
        "--quick", action="store_true", help="a tenth of the windows, so chance can cause a miss"
    )
    parser.add_argument("--jobs", type=int, default=2, help="processes (default: 2)")
    parser.add_argument("--seed", type=int, default=Bench.seed, help="of every scene")
    parser.add_argument("--model", type=Path, help="a model from `sensord train`")
    options = parser.parse_args()
    bench = Bench(QUICK_SIZE if options.quick else 1.0, options.seed, options.model)
    if not HAVE_RECORDINGS:
        print("Real recordings are skipped: set SENSORD_RECORDINGS to their folder.")

    misses, total_s = 0, 0.0
    with ProcessPoolExecutor(options.jobs) as pool:
        jobs = {
            number: [pool.submit(_timed, case, bench) for case in PARTS[number][1]]
            for number in sorted(set(options.only or PARTS))
        }
        for number, results in jobs.items():
            print(f"\n{number}. {PARTS[number][0]}")
            for result in results:
                figures, cpu_s = result.result()
                print(*figures, sep="\n", flush=True)
                misses += sum(not figure.holds for figure in figures)
                total_s += cpu_s
    print(f"\n{misses} missed, in {total_s:.0f} CPU seconds")
    sys.exit(bool(misses))


if __name__ == "__main__":
    main()
