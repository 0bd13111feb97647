"""The command line of a benchmark that is made of numbered parts."""

import argparse
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks import recordings
from benchmarks.detection.bench import Bench, Figure

Case = Callable[[Bench], list[Figure]]
Parts = Mapping[int, tuple[str, Sequence[Case]]]

QUICK_SIZE = 0.1
HAVE_RECORDINGS = (recordings.FOLDER / "manifest.json").exists()


def _timed(case: Case, bench: Bench) -> tuple[list[Figure], float]:
    started = time.process_time()
    return case(bench), time.process_time() - started


def main(package: str | None, description: str | None, parts: Parts) -> None:
    parser = argparse.ArgumentParser(f"python -m {package}", description=description)
    parser.add_argument(
        "--only", type=int, choices=parts, action="append", help="run this part; repeatable"
    )
    parser.add_argument(
        "--quick", action="store_true", help="a tenth of the length, so chance can cause a miss"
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
            number: [pool.submit(_timed, case, bench) for case in parts[number][1]]
            for number in sorted(set(options.only or parts))
        }
        for number, results in jobs.items():
            print(f"\n{number}. {parts[number][0]}")
            for result in results:
                figures, cpu_s = result.result()
                print(*figures, sep="\n", flush=True)
                misses += sum(not figure.holds for figure in figures)
                total_s += cpu_s
    print(f"\n{misses} missed, in {total_s:.0f} CPU seconds")
    sys.exit(bool(misses))
