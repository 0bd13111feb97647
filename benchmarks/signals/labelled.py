"""The scoreboard on what owes nothing to our simulator: TorchSig's scenes, and real recordings."""

import json
import os
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from benchmarks import recordings
from benchmarks.detection.bench import Bench, Figure
from benchmarks.detection.field import FOLDER as FIELD
from benchmarks.signals import scenes, scoring
from benchmarks.signals.scenes import Patch
from benchmarks.signals.scoring import Box, Tally
from sensord.frames import IQBlock, StreamInfo
from sensord.recording import Reader, open_recording
from sensord.signals.finder import GAP_S

TORCHSIG = os.environ.get("SENSORD_TORCHSIG")
"""A folder of scenes with their `truth.json`, and the same without receiver faults in `plain`."""

_BY_CENTRE = {"nfm_2m.cu8", "ft8_light_3k.cf32", "nbiot_v16.sigmf-data"}
"""Their boxes have nominal widths."""
_LEAST_FILES_RIGHT = 12 / 14


@dataclass(frozen=True)
class TorchSig:
    name: str
    folder: Path
    target: float

    def __call__(self, bench: Bench) -> list[Figure]:
        truth = json.loads((self.folder / "truth.json").read_text(encoding="utf-8"))
        rate_hz, tallies = truth["about"]["sample_rate_hz"], []
        for file, labels in truth["scenes"].items():
            boxes = [
                Box(
                    Patch.between(*label["box90"], rate_hz),
                    Patch.between(*label["box"], rate_hz).bandwidth_hz,
                )
                for label in labels
            ]
            block = IQBlock(np.load(self.folder / file)[np.newaxis], 0)
            found = scenes.signals_in([block], StreamInfo(1, rate_hz, 0.0), bench.model)
            tallies.append(scoring.score(boxes, scenes.as_patches(found)))
        return scoring.recall_and_precision(self.name, tallies, self.target)


def joined(patches: list[Patch], gap_samples: float) -> list[Patch]:
    """Those of one band with no longer a silence between them are one transmission."""
    whole: list[Patch] = []
    for patch in sorted(patches, key=lambda patch: patch.start):
        for n, earlier in enumerate(whole):
            alike = earlier.overlap(replace(patch, start=earlier.start, end=earlier.end)) > 0.5
            if alike and patch.start - earlier.end <= gap_samples:
                whole[n] = replace(earlier, end=max(earlier.end, patch.end))
                break
        else:
            whole.append(patch)
    return whole


def _recording(entry: recordings.Entry, bench: Bench) -> Tally:
    """A steady line outside the boxes is allowed. A file with no boxes holds nothing else."""
    rate_hz = entry["sample_rate_hz"]
    reader = Reader(open_recording(FIELD / entry["file"], sample_rate_hz=rate_hz))
    signals = scenes.signals_in(reader, reader.info, bench.model)
    patches = joined([Patch.between(*box) for box in entry["boxes"]], GAP_S * rate_hz)
    boxes = [Box(patch, 2 * patch.bandwidth_hz, entry["file"] in _BY_CENTRE) for patch in patches]
    found = [
        replace(p, center_hz=p.center_hz - reader.info.center_hz)
        for p in scenes.as_patches(signals)
    ]
    counted = [
        patch
        for signal, patch in zip(signals, found, strict=True)
        if not signal.steady_line or any(box.holds(patch) for box in boxes)
    ]
    return scoring.score(boxes, counted, complete=entry["complete"] or not boxes)


def field(bench: Bench) -> list[Figure]:
    tallies = {entry["file"]: _recording(entry, bench) for entry in recordings.read_manifest(FIELD)}
    figures = [
        Figure(f"{file}: wrong", tally["signals"], "signals", detail=scoring.outcomes(tally))
        for file, tally in tallies.items()
        if not scoring.is_right(tally)
    ]
    return [
        scoring.scenes_right("Recordings right", [*tallies.values()], _LEAST_FILES_RIGHT),
        *figures,
    ]


GENERATED = [
    TorchSig(name, Path(TORCHSIG) / folder, target)
    for name, folder, target in (("TorchSig", "", 0.85), ("Without receiver faults", "plain", 0.95))
    if TORCHSIG
]
