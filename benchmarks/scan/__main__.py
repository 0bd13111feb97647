"""Measure scanning inside the daemon, against its targets. Exits 1 on a miss."""

from benchmarks.detection.running import Parts, main
from benchmarks.scan import band, endurance, intervals, openings, radios

PARTS: Parts = {
    1: ("30 emitters in 20 MHz, with images and spurs", band.CASES),
    2: ("The interval of the occupancy", intervals.CASES),
    3: ("The share of the samples that is judged, with the default dwell", radios.CASES),
    4: ("What a burst needs at the start of a visit, over one in its middle", openings.CASES),
    5: ("24 MHz to 1.7 GHz with signals, and an unplugged radio", endurance.CASES),
}

if __name__ == "__main__":
    main(__package__, __doc__, PARTS)
