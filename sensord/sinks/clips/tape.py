"""The latest blocks of a stream, kept by reference, and stretches that are cut from them."""

from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

from sensord.frames import Samples, Tuning

TAPE_BYTES = 128 << 20
"""A transmission is reported well within this, unless its windows are very long."""
_MOST_BLOCKS = 1 << 16


class Piece(NamedTuple):
    samples: Samples
    start: int
    tuning: Tuning

    @property
    def end(self) -> int:
        return self.start + int(self.samples.shape[1])


@dataclass(eq=False)
class Cut:
    """Samples in a row at one tuning. A gap or a retune ends it before its ``limit``."""

    start: int
    limit: int
    tuning: Tuning
    pieces: list[Piece] = field(default_factory=list)
    broken: bool = False

    @property
    def end(self) -> int:
        return min(self.pieces[-1].end, self.limit)

    @property
    def complete(self) -> bool:
        return self.broken or self.end == self.limit

    @property
    def reach(self) -> int:
        """Where it has ended, or else where it will."""
        return self.end if self.complete else self.limit

    @property
    def held(self) -> tuple[int, int]:
        """The samples that it keeps in memory, or may come to. A block is kept whole."""
        return self.pieces[0].start, self.pieces[-1].end if self.complete else self.limit

    def add(self, piece: Piece) -> None:
        if not self.complete:
            self.broken = not _follows(self.pieces[-1], piece)
            self.pieces += [] if self.broken else [piece]

    def shorten(self, limit: int) -> None:
        self.limit = min(self.limit, limit)
        while self.pieces[-1].start >= self.limit:
            self.pieces.pop()

    def joined(self, other: "Cut") -> "Cut":
        """The samples of both, which must overlap."""
        pieces = {piece.start: piece for piece in (*self.pieces, *other.pieces)}
        span = min(self.start, other.start), max(self.reach, other.reach)
        return Cut(*span, self.tuning, [pieces[start] for start in sorted(pieces)])

    def parts(self) -> list[Samples]:
        return [s[:, max(self.start - at, 0) : self.limit - at] for s, at, _ in self.pieces]


class Tape:
    def __init__(self, more_bytes: int = 0) -> None:
        self._pieces: deque[Piece] = deque()
        self._room = TAPE_BYTES + more_bytes

    def add(self, piece: Piece) -> None:
        pieces = self._pieces
        while pieces and (self._room < 0 or len(pieces) >= _MOST_BLOCKS):
            self._room += pieces.popleft().samples.nbytes
        pieces.append(piece)
        self._room -= piece.samples.nbytes

    def holds(self, sample: int) -> bool:
        return bool(self._pieces) and self._pieces[0].start <= sample

    def cut(self, sample: int, before: int, length: int) -> Cut | None:
        """Up to ``length`` samples, from up to ``before`` this one. None if that has gone."""
        later: list[Piece] = []
        for piece in reversed(self._pieces):
            reached = later and later[-1].start <= sample
            if reached and (piece.end <= sample - before or not _follows(piece, later[-1])):
                break
            later.append(piece)
        if not later or later[-1].start > sample:
            return None
        first = later.pop()
        start = max(first.start, sample - before)
        stretch = Cut(start, start + length, first.tuning, [first])
        for piece in reversed(later):
            stretch.add(piece)
        return stretch if stretch.end > sample else None


def _follows(earlier: Piece, later: Piece) -> bool:
    return earlier.end == later.start and earlier.tuning == later.tuning
