"""Events that noise alone starts, at the default settings, on a receiver with the usual faults.

Each case is several runs from a cold start, so the warm-up is counted as well as the long haul.
"""

import argparse
import sys

from sensord.frames import State
from sensord.sensor import Sensor
from sensord.sim import TEST_RECEIVER, Scene, Simulator

MOST_PER_MILLION = 1.0
CASES = ((1, 1), (2, 1), (5, 1), (1, 16))
"""Antennas and channels."""
_RUN_WINDOWS = 100_000


def count(antennas: int, channels: int, seed: int, windows: int) -> tuple[int, int, int]:
    """Return the windows judged, those called occupied, and the events."""
    scene = Scene(antennas=antennas, receiver=TEST_RECEIVER, seed=seed)
    sensor = Sensor(scene.info, channels=channels)
    judged = occupied = events = 0
    for block in Simulator(scene).blocks(windows * sensor.settings.detector.window):
        findings = sensor.push(block)
        events += sum(event.kind == "start" for event in findings.events)
        for batch in findings.decisions:
            judged += int((batch.state != State.UNKNOWN).sum())
            occupied += int((batch.state == State.OCCUPIED).sum())
    return judged, occupied, events


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one run for each case")
    parser.add_argument("--runs", type=int, default=10, help=f"of {_RUN_WINDOWS:,} windows each")
    parser.add_argument("--seed", type=int, default=7000)
    arguments = parser.parse_args()
    seeds = range(arguments.seed, arguments.seed + (1 if arguments.quick else arguments.runs))
    print(f"{'Antennas':>8}{'Channels':>10}{'Windows':>12}{'Occupied':>10}{'Events':>8}")
    all_windows = all_events = 0
    for antennas, channels in CASES:
        runs = [count(antennas, channels, seed, _RUN_WINDOWS) for seed in seeds]
        judged, occupied, events = map(sum, zip(*runs, strict=True))
        share = occupied / judged
        print(f"{antennas:8}{channels:10}{judged:12,}{share:10.3%}{events:8}", flush=True)
        all_windows, all_events = all_windows + judged, all_events + events
    rate = all_events / all_windows * 1e6
    passed = rate <= MOST_PER_MILLION
    verdict = "PASS" if passed else "MISS"
    print(f"{rate:.2f} false events per million windows, at most {MOST_PER_MILLION:g}: {verdict}")
    sys.exit(not passed)


if __name__ == "__main__":
    main()
