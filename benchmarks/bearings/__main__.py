"""Measure bearings and clips through the product, against their targets. Exits 1 on a miss."""

from benchmarks.bearings import accuracy, clips, cost, interference
from benchmarks.detection.running import HAVE_RECORDINGS, Parts, main

PARTS: Parts = {
    1: ("Accuracy on five antennas in a circle", accuracy.CASES),
    2: ("Several transmitters, reflections and errors of phase", interference.CASES),
    3: ("Cost", [cost.kraken, cost.in_daemon]),
    4: ("Clips", clips.CASES + [clips.tyre_sensors] * HAVE_RECORDINGS),
}

if __name__ == "__main__":
    main(__package__, __doc__, PARTS)
