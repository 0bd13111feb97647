"""Time sensord beside its peers, and print Markdown tables. Exits with 1 if a target is missed."""

import argparse
import sys
from importlib import import_module

from threadpoolctl import threadpool_limits

from benchmarks import first_start, live
from benchmarks.speed.timing import FULL, QUICK

DAEMONS = {"live": live, "start": first_start}
PARTS = "job", "cores", "kernel", "network", "scaling", *DAEMONS


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="parts to run")
    parser.add_argument("--quick", action="store_true", help="one short round: rough figures")
    arguments = parser.parse_args()
    passed = True
    for name in arguments.only:
        if name in DAEMONS:
            passed &= not DAEMONS[name].main(["--quick"] if arguments.quick else [])
            continue
        part = import_module(f"benchmarks.speed.{name}")
        with threadpool_limits(1):  # idle BLAS threads spin, which would count against the peers
            passed &= part.run(QUICK if arguments.quick else FULL)
    sys.exit(not passed)


if __name__ == "__main__":
    main()
