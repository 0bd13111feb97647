"""The scoreboard: what became of each true transmission, and which signals belong to none.

A signal matches a box if they overlap by half (intersection over union). Of the boxes that hold
it, it is a part of the one that it overlaps best. Each box then has one outcome:

matched      One signal matches it, and it has no other part.
fragmented   It has several parts.
merged       A signal covers half of it, and half of another box.
missed       Anything else: nothing was found there, or one signal of the wrong size.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from benchmarks.detection.bench import Figure
from benchmarks.signals.scenes import Patch

OUTCOMES = "matched", "fragmented", "merged", "missed", "false"

Tally = Counter[str]
"""By outcome, and of ``boxes``, ``signals`` and ``hits``: the boxes that some signal matches."""


@dataclass(frozen=True)
class Box:
    """``reach_hz`` is the width within which its skirts lie, if that is more than its own.

    Speech has little but its carrier between the 5% and 95% points, so it is judged ``by_centre``:
    a signal that is centred within the box need only overlap it in time.
    """

    patch: Patch
    reach_hz: float = 0.0
    by_centre: bool = False

    def overlap(self, signal: Patch) -> float:
        true = self.patch
        if self.by_centre and abs(signal.center_hz - true.center_hz) <= true.bandwidth_hz / 2:
            signal = replace(signal, center_hz=true.center_hz, bandwidth_hz=true.bandwidth_hz)
        return true.overlap(signal)

    def holds(self, signal: Patch) -> bool:
        reach = replace(self.patch, bandwidth_hz=max(self.patch.bandwidth_hz, self.reach_hz))
        return reach.shared(signal) > signal.area / 2 or self.overlap(signal) > 0.5

    def is_under(self, signal: Patch) -> bool:
        return self.patch.shared(signal) > self.patch.area / 2 or self.overlap(signal) > 0.5


def score(boxes: Sequence[Box], signals: Sequence[Patch], *, complete: bool = True) -> Tally:
    """Where the boxes are not ``complete``, a signal outside them is not counted."""
    parts: list[list[Patch]] = [[] for _ in boxes]
    joining, tally = [], Counter(boxes=len(boxes))
    for signal in signals:
        owners = [n for n, box in enumerate(boxes) if box.holds(signal)]
        if owners:
            parts[max(owners, key=lambda n: boxes[n].overlap(signal))].append(signal)
        covered = sum(box.is_under(signal) for box in boxes)
        if covered > 1:
            joining.append(signal)
        tally["false"] += complete and not (owners or covered)
        tally["signals"] += bool(complete or owners or covered)
    for box, own in zip(boxes, parts, strict=True):
        hit = any(box.overlap(signal) > 0.5 for signal in own)
        tally["hits"] += hit
        if len(own) > 1:
            tally["fragmented"] += 1
        elif hit:
            tally["matched"] += 1
        else:
            tally["merged" if any(map(box.is_under, joining)) else "missed"] += 1
    return tally


def is_right(tally: Tally) -> bool:
    return tally["matched"] == tally["boxes"] == tally["signals"]


def outcomes(tally: Tally) -> str:
    return ", ".join(f"{tally[name]} {name}" for name in OUTCOMES if tally[name])


def scenes_right(name: str, tallies: Sequence[Tally], target: float | None) -> Figure:
    share = sum(map(is_right, tallies)) / len(tallies)
    detail = f"of {len(tallies)}: {outcomes(sum(tallies, Counter()))}"
    return Figure(name, share, "%", "at least" if target else None, target or 0, detail)


def recall_and_precision(name: str, tallies: Iterable[Tally], target: float | None) -> list[Figure]:
    total = sum(tallies, Counter())
    goal = "%", "at least" if target else None, target or 0
    return [
        Figure(f"{name}: recall", total["hits"] / total["boxes"], *goal, outcomes(total)),
        Figure(f"{name}: precision", total["hits"] / max(total["signals"], 1), *goal),
    ]
