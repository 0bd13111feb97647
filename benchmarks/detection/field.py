"""Real receivers whose floors are not flat or not steady, from the recordings' folder `field`."""

from dataclasses import dataclass

import numpy as np

from benchmarks import recordings
from benchmarks.detection import air
from benchmarks.detection.bench import Bench, Figure
from benchmarks.detection.floors import covered
from benchmarks.detection.listening import hear
from benchmarks.signals.scenes import Patch, as_patches
from sensord.frames import State
from sensord.recording import Reader, open_recording

FOLDER = recordings.FOLDER / "field"


@dataclass(frozen=True)
class Boxes:
    """Each labelled box is one signal, and there is no other."""

    file: str
    idle_between: bool = False

    def __call__(self, bench: Bench) -> list[Figure]:
        (entry,) = (e for e in recordings.read_manifest(FOLDER) if e["file"] == self.file)
        reader = Reader(open_recording(FOLDER / self.file, sample_rate_hz=entry["sample_rate_hz"]))
        heard = hear(bench, reader.info, reader, signals=True)
        boxes = [Patch.between(*box) for box in entry["boxes"]]
        found, batch = as_patches(heard.signals), heard.batch
        matched = sum(any(box.overlap(patch) > 0.5 for patch in found) for box in boxes)
        figures = [
            Figure(f"{self.file}: boxes found", matched, "signals", "at least", len(boxes)),
            Figure(f"{self.file}: others", len(found) - matched, "signals", "at most", 0),
        ]
        if self.idle_between:
            apart = [
                (batch.end_sample < box.start) | (batch.start_sample > box.end) for box in boxes
            ]
            idle = np.mean(batch.state[np.all(apart, axis=0)] == State.IDLE)
            figures.append(Figure(f"{self.file}: idle between", idle, "%", "at least", 0.9))
        return figures


def inside_cells(bench: Bench) -> list[Figure]:
    """How much more of the time a channel inside a cell's signal is idle than its busiest one."""
    figures = []
    for cell in air.CELLS:
        reader = Reader(open_recording(air.FOLDER / cell.file))
        heard = hear(bench, reader.info, reader, channels=16, signals=True)
        widest = max(heard.signals, key=lambda signal: signal.bandwidth_hz)
        idle = heard.share(State.IDLE)[covered(heard, widest.center_hz, widest.bandwidth_hz, 0)]
        name = f"{cell.file}: idle inside its signal"
        figures.append(Figure(name, float(np.ptp(idle)), "%", "at most", 0.1))
    return figures


CASES = [
    inside_cells,
    Boxes("aero_burst_4k.cf32", idle_between=True),
    Boxes("hfdl_kiwi.wav"),
    Boxes("qzss_l6.cs8"),
    Boxes("rccar.complex16s", idle_between=True),
    Boxes("fm_hackrf.cs8"),
]
