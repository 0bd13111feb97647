"""Measure the default detector on the test receiver, against its targets. Exits 1 on a miss."""

from benchmarks.detection import (
    air,
    always_on,
    bursts,
    comparison,
    false_alarms,
    faults,
    field,
    floors,
    real,
    steady,
)
from benchmarks.detection.running import HAVE_RECORDINGS, Parts, main

PARTS: Parts = {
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
    10: (
        "One answer from channels and signals, on floors of every shape",
        floors.CASES + floors.LIMITS + field.CASES * HAVE_RECORDINGS,
    ),
}

if __name__ == "__main__":
    main(__package__, __doc__, PARTS)
