"""Detection on labelled recordings from real receivers, through `sensord detect`.

FOLDER holds the recordings and a `manifest.json` with their `quiet` and `occupied` sample ranges.
The first window of each quiet range is left out.
"""

import argparse
import contextlib
import io
import json
import os
import sys
from collections.abc import Iterable
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sensord import messages
from sensord.cli.main import main as sensord

FOLDER = Path(os.environ.get("SENSORD_RECORDINGS", "../shared/recordings"))
MOST_NOT_IDLE = 0.02
LEAST_FOUND = 0.95
PLANS = {"whole band": (), "4 channels": ("--channels", "4", "--window", "256")}

Entry = dict[str, Any]


@dataclass(frozen=True)
class Score:
    quiet: int = 0
    """Windows in the quiet ranges, each channel's counted."""
    not_idle: int = 0
    bursts: int = 0
    found: int = 0

    @classmethod
    def pool(cls, scores: Iterable["Score"]) -> "Score":
        return cls(*map(sum, zip(*map(astuple, scores), strict=True)))

    def __str__(self) -> str:
        return f"{self.not_idle:6}/{self.quiet:<6}{self.found:5}/{self.bursts:<5}"


def read_manifest(folder: Path) -> list[Entry]:
    return json.loads((folder / "manifest.json").read_text(encoding="utf-8"))


def detect(folder: Path, entry: Entry, output: str, *options: str) -> list[Any]:
    rate = [] if entry["sample_rate"] else ["--sample-rate", "1e6"]
    command = ["detect", str(folder / entry["file"]), "--false-alarm", "0.01", *rate, *options]
    printed, logged = io.BytesIO(), io.StringIO()
    with contextlib.redirect_stdout(io.TextIOWrapper(printed)), contextlib.redirect_stderr(logged):
        try:
            sensord([*command, "--output", output])
        except SystemExit as exit:
            if exit.code:
                raise SystemExit(logged.getvalue()) from None
        return [messages.decode(line) for line in printed.getvalue().splitlines()]


def score(folder: Path, entry: Entry, *options: str) -> Score:
    """A burst is found if a window that it touches is occupied, in any channel."""
    decisions = detect(folder, entry, "decisions", *options)
    start, end = np.array([(d.start_sample, d.end_sample) for d in decisions]).T
    state = np.array([d.state for d in decisions])
    window = np.max(end - start)
    quiet = np.zeros(len(state), bool)
    for first, stop in entry["quiet"]:
        quiet |= (start >= first + window) & (end <= stop)
    occupied = state == "occupied"
    found = [np.any(occupied & (start < stop) & (end > first)) for first, stop in entry["occupied"]]
    return Score(int(quiet.sum()), int(np.sum(state[quiet] != "idle")), len(found), int(sum(found)))


def packets_in_events(folder: Path, entry: Entry) -> list[bool]:
    """For each packet that rtl_433 decodes, whether an event holds its start."""
    ends = [event for event in detect(folder, entry, "events") if event.kind == "end"]
    return [
        any(event.start_sample <= sample < event.end_sample for event in ends)
        for sample in entry["rtl_433_packet_starts"]
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=FOLDER, metavar="FOLDER")
    parser.add_argument("--quick", action="store_true", help="leave out the figures of each file")
    arguments = parser.parse_args()
    folder = arguments.folder
    if not (folder / "manifest.json").exists():
        parser.error(f"{folder} has no manifest.json: name the folder of the recordings")
    manifest = read_manifest(folder)
    scores = {name: [score(folder, e, *plan) for e in manifest] for name, plan in PLANS.items()}
    if not arguments.quick:
        print(" " * 32 + "".join(f"{name:^24}" for name in PLANS))
        print(f"{'Recording':32}" + f"{'Not idle':^13}{'Found':^11}" * len(PLANS))
        for entry, *row in zip(manifest, *scores.values(), strict=True):
            print(f"{entry['file']:32}" + "".join(map(str, row)))
        print()

    rows = []
    for name in PLANS:
        total = Score.pool(scores[name])
        wrong, found = total.not_idle / total.quiet, total.found / total.bursts
        figure = f"{name}: {total.not_idle} of {total.quiet} quiet windows not idle"
        rows.append((figure, wrong, f"at most {MOST_NOT_IDLE:.0%}", wrong <= MOST_NOT_IDLE))
        figure = f"{name}: {total.found} of {total.bursts} bursts found"
        rows.append((figure, found, f"at least {LEAST_FOUND:.0%}", found >= LEAST_FOUND))
    decoded = [entry for entry in manifest if "rtl_433_packet_starts" in entry]
    if held := [held for entry in decoded for held in packets_in_events(folder, entry)]:
        figure = f"{sum(held)} of {len(held)} rtl_433 packets start in an event"
        rows.append((figure, sum(held) / len(held), "all", all(held)))
    for figure, share, target, passed in rows:
        print(f"{figure:54}{share:8.2%}  {target:14}{'PASS' if passed else 'MISS'}")
    sys.exit(not all(passed for *_, passed in rows))


if __name__ == "__main__":
    main()
