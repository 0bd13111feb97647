"""The rows, and the tracks that share them. Where two overlap, the denser has the bins."""

from collections import deque
from typing import Generic, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from sensord.dsp.spectrogram import Box
from sensord.dsp.spectrum import BINS
from sensord.frames import Floats, Mask, Reals
from sensord.jit import kernel
from sensord.signals.cells import extent
from sensord.signals.cells.rows import Rows, along

PAD_BINS = 2
"""As far as the taper spreads a line."""
LINE_BINS = 3.5
"""A line's occupied band in these bins is under this."""
FADE = 300.0
"""A strong signal is off once it is so much weaker, and puts less than that beyond its pad."""

_REMEMBERED = 64


class Patch(Protocol):
    snr: float
    off: float
    beam: Floats
    own_splatter: Floats

    @property
    def box(self) -> Box: ...

    @property
    def is_owner(self) -> bool: ...


P = TypeVar("P", bound=Patch)


class Plane(Generic[P]):
    def __init__(self, rows: Rows, gap_rows: int) -> None:
        self.rows, self.gap_rows = rows, gap_rows
        self.tracks: list[P] = []
        self.ended: deque[P] = deque(maxlen=_REMEMBERED)
        """Signals whose faint splatter may yet be found."""
        self.searched = 0
        """Whatever is plain in the rows before this one has a track."""
        self._recent: list[P] = []
        self.update()

    def remove(self, track: P, *, remember: bool = False) -> None:
        self.tracks.remove(track)
        if remember:
            self.ended.append(track)
            self._recent.append(track)
        self.update()

    def update(self) -> None:
        """Call it after tracks have come or grown."""
        self._recent = [track for track in self._recent if track.box.end > self.rows.start]
        owners = [track for track in self.tracks if track.is_owner] + self._recent
        self._index = {track: index for index, track in enumerate(owners)}
        self._boxes = np.array([n for track in owners for n in track.box], np.int64).reshape(-1, 4)
        self._snrs = np.array([track.snr for track in owners], float)

    def extend(self, track: P, end: int) -> None:
        """The same, where only this one's end has moved."""
        if track in self._index:
            self._boxes[self._index[track], 1] = end

    def own(self, track: P, start: int, end: int) -> Mask:
        """``(row, bin)``: where no other track has the plane."""
        _, _, low, high = track.box
        index = self._index.get(track, -1)
        return _own(self._boxes, self._snrs, index, track.snr, start, end, low, high)

    def series(self, track: P, start: int, end: int, less: slice = slice(0)) -> Reals:
        """The mean excess in its bins in each row, whoever's it is. ``less`` counts as empty."""
        _, _, low, high = track.box
        counted = np.ones((end - start, BINS), np.bool_)
        counted[:, less] = False
        given = *self.rows.excesses, track.beam, track.own_splatter, counted
        return np.asarray(counted[0, low:high].mean() * along(*given, start, end, low, high)[0])

    def evidence(self, track: P, start: int, end: int, snr: float, samples: float) -> Reals:
        """The log-likelihood ratio that it is on in each row, with so many samples in one."""
        _, _, low, high = track.box
        given = *self.rows.excesses, track.beam, track.own_splatter, self.own(track, start, end)
        slope, theta = extent.evidence_line(snr, samples, track.off)
        return _weigh(along(*given, start, end, low, high), slope, theta)


@kernel
def _weigh(series: Reals, slope: float, theta: float) -> Reals:
    """Splatter is only roughly known, so what is left under it says little against a signal."""
    ratios = np.empty(series.shape[1])
    for row in range(len(ratios)):
        rise, weight = series[0, row] - theta, series[1, row]
        ratios[row] = slope * rise * (weight if rise > 0 else weight**3)
    return ratios


@kernel
def _own(
    boxes: NDArray[np.int64],
    snrs: Reals,
    index: int,
    snr: float,
    start: int,
    end: int,
    low: int,
    high: int,
) -> Mask:
    own = np.ones((end - start, BINS), np.bool_)
    for other in range(len(boxes)):
        if other == index:
            continue
        first, last = max(boxes[other, 2] - PAD_BINS, 0), min(boxes[other, 3] + PAD_BINS, BINS)
        for row in range(max(boxes[other, 0] - start, 0), min(boxes[other, 1], end) - start):
            own[row, first : min(last, low)] = False
            own[row, max(first, high) : last] = False
            if snrs[other] > FADE * snr:
                own[row, first:last] = False
            elif snrs[other] > snr:
                own[row, boxes[other, 2] : boxes[other, 3]] = False
    return own
