"""The cells that stand out enough to be worth a detector's time.

Cells are 2, 4, ... 1024 bins wide and 1, 2, ... 16 rows long, and overlap by half or more. With n
independent samples on each of M antennas, a mean excess e and coherences c, a cell has

    power      t = e √(n M)
    coherence  λ = t / M + √(2 n Σ |c|² (M - 1) / M)

where λ bounds the rise of its top eigenvalue (Wolkowicz and Styan). Each is turned into standard
normal deviates. How much more they scatter on this receiver is learnt for each size of cell.
"""

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sensord.dsp.spectrogram import Box, independent_samples
from sensord.dsp.spectrum import BINS
from sensord.frames import Floats, Mask, Reals
from sensord.jit import inline, noalloc_kernel, vector_kernel

LENGTHS = (1, 2, 4, 8, 16)
WIDTHS = tuple(2 << n for n in range(10))
FEWEST_COHERENT_SAMPLES = 100

_SIGMAS = np.array([5.1, 5.0])
"""For power and for coherence: well short of what the detector takes for a signal."""
_BEST = 6
"""If none of so many is a signal, no lesser one is."""
_LONGEST_HOP = 64
"""In bins. What a wide cell misses of a signal raises the level instead, so it must fit well."""
_SHAPE_ERROR = 0.005
"""Of the floor, however long it is learnt."""
_SKEW = 1.13
"""The taper correlates a cell's values, which are so much more skewed than a gamma variate."""
_CLIP = np.float32(3)
_SCATTER_CELLS = 100.0, 5000.0
"""The weight of theory at first, and the memory."""
_SLACK = 1.25
"""The mean square that a skewed or a briefly measured statistic may have by chance."""


class Cell(NamedTuple):
    box: Box
    """In the rows that were screened."""
    sigmas: float
    """t or λ, which is highest for the cell that fits a signal best."""
    samples: float
    """So many independent ones would scatter as this cell's coherences do."""
    power_sigmas: float
    """t as a normal deviate."""


class Screen:
    """For rows that are each the mean of ``stride`` rows of the spectrogram."""

    def __init__(self, stride: int, lengths: tuple[int, ...], antennas: int) -> None:
        self._antennas = antennas
        self._lengths = np.array(lengths)
        samples = [[independent_samples(stride * r, w) for w in WIDTHS] for r in lengths]
        self._samples = 1 / (1 / np.array(samples) + _SHAPE_ERROR**2)
        self._scatter = np.ones((len(lengths), len(WIDTHS), 2, 2))
        self._scatter[..., 1] = _SCATTER_CELLS[0]

    def scan(
        self, planes: Floats, first: int, end: int, reference: Mask, learn: bool
    ) -> list[Cell]:
        """The best few cells that end with a row from ``first`` to ``end``, each of another size.

        ``planes`` is a ring, indexed by the row's number modulo its length. With one plane, it is
        the mean power of the antennas. ``reference`` has the bins that the level was taken from.
        """
        best = np.zeros((len(self._lengths), len(WIDTHS), 5))
        sizes = self._lengths, self._samples, _scales_for(reference.tobytes())
        if not _scan(planes, first, end, self._antennas, *sizes, self._scatter, learn, best):
            return []
        cells = []
        for size in np.argsort(-best[..., 0], axis=None)[:_BEST].tolist():
            at = divmod(size, len(WIDTHS))
            sigmas, last, low, samples, power = best[at].tolist()
            if not sigmas:
                break
            rows, bins = int(self._lengths[at[0]]), WIDTHS[at[1]]
            box = Box(int(last) - rows, int(last), int(low), int(low) + bins)
            cells.append(Cell(box, sigmas, samples, power))
        return cells


@noalloc_kernel
def normal_deviate(sigmas: float, samples: float) -> float:
    """Of a mean power that is so many standard deviations high, after Wilson and Hilferty."""
    root = math.sqrt(samples) / _SKEW
    return float(3 * root * (np.cbrt(max(1 + sigmas / root, 0.0)) - 1) + 1 / (3 * root))


@functools.lru_cache(4)
def _scales_for(reference: bytes) -> Floats:
    return _scales(np.frombuffer(reference, np.bool_))


@vector_kernel
def _scales(reference: Mask) -> Floats:
    """A level from F bins scales the variance of w bins that share u by 1 + (w - 2u) / F."""
    totals, scales = np.zeros(BINS + 1, np.float32), np.empty((len(WIDTHS), BINS), np.float32)
    for f in range(BINS):
        totals[f + 1] = totals[f] + reference[f]
    for index in range(len(scales)):
        width, share = 2 << index, np.float32(1 / max(totals[-1], 1))
        hop = min(width // 2, _LONGEST_HOP)
        for n in range((BINS - width) // hop + 1):
            excess = np.float32(width) - 2 * (totals[n * hop + width] - totals[n * hop])
            scales[index, n] = 1 / np.sqrt(max(1 + excess * share, np.float32(0.5)))
    return scales


@vector_kernel
def _scan(
    planes: Floats,
    first: int,
    end: int,
    antennas: int,
    lengths: NDArray[np.int64],
    samples: Reals,
    scales: Floats,
    scatter: Reals,
    learn: bool,
    best: Reals,
) -> bool:
    order = planes.shape[1]
    sums = np.empty((2, 1 + order * (order - 1), BINS), np.float32)
    values = np.empty((2, BINS), np.float32)
    for size, rows in enumerate(lengths):
        for last in range(max(first + 1, rows), end + 1):
            if last % max(rows // 2, 1) and last != end:
                continue
            _sum_rows(planes, last - rows, last, sums[0])
            for index in range(len(scales)):
                width, halves, at = 2 << index, sums[index % 2], (size, index)
                hop = min(width // 2, _LONGEST_HOP)
                count, lag, gain = (BINS - width) // hop + 1, width // 2 // hop, 1 / (rows * width)
                kinds = _statistics(
                    halves, count, lag, gain, samples[at], antennas, scales[index], values
                )
                _keep_best(
                    values, kinds, count, samples[at], antennas, scatter[at], last, hop, best[at]
                )
                for kind in range(kinds * (learn and (rows > 2 or last % 4 == 0))):
                    _learn_scatter(values[kind, :count], scatter[size, index, kind])
                _pair(halves, count, lag, hop < _LONGEST_HOP, sums[1 - index % 2])
    return bool(best.any())


@noalloc_kernel
def _sum_rows(planes: Floats, start: int, end: int, out: Floats) -> None:
    """The mean diagonal first, and then the planes off the diagonal."""
    out[:] = 0
    for row in range(start, end):
        matrix, index = planes[row % len(planes)], 0
        for i in range(len(matrix)):
            for j in range(len(matrix)):
                index += i != j
                plane, total = matrix[i, j], out[index * (i != j)]
                share = np.float32(1 / len(matrix) if i == j else 1)
                for f in range(BINS):
                    total[f] += share * plane[f]


@inline
def _pair(halves: Floats, count: int, lag: int, thin: bool, out: Floats) -> None:
    """The sums of these cells, or of every other, which are the halves of the next."""
    for plane in range(len(halves)):
        source, target = halves[plane], out[plane]
        for n in range((count + 1) // 2 if thin else 0):
            target[n] = source[2 * n] + source[2 * n + 1]
        for n in range(0 if thin else count):
            target[n] = source[n] + source[n + lag]


@inline
def _statistics(
    halves: Floats,
    count: int,
    lag: int,
    gain: float,
    samples: float,
    antennas: int,
    scales: Floats,
    out: Floats,
) -> int:
    """Write t, and λ if there is one, for each pair of halves. Return how many of the two."""
    power, coherence, lower, upper = out[0], out[1], halves[0], halves[0, lag:]
    factor = np.float32(gain * math.sqrt(samples * antennas))
    for n in range(count):
        power[n] = factor * scales[n] * (lower[n] + upper[n])
    if len(halves) == 1 or samples < FEWEST_COHERENT_SAMPLES:
        return 1
    coherence[:count] = 0
    for index in range(1, len(halves)):
        lower, upper = halves[index], halves[index, lag:]
        for n in range(count):
            coherence[n] += (lower[n] + upper[n]) * (lower[n] + upper[n])
    share = (antennas - 1) / antennas
    deviation = math.sqrt(1 / antennas + share / 2)
    mean = np.float32(math.sqrt((antennas * (antennas - 1) - 0.5) * share) / deviation)
    a = np.float32(1 / (math.sqrt(antennas) * deviation))
    b = np.float32(gain * math.sqrt(2 * samples * share) / deviation)
    for n in range(count):
        coherence[n] = a * power[n] + b * np.sqrt(coherence[n]) - mean
    return 2


@inline
def _keep_best(
    values: Floats,
    kinds: int,
    count: int,
    samples: float,
    antennas: int,
    scatter: Reals,
    last: int,
    hop: int,
    best: Reals,
) -> None:
    for kind in range(kinds):
        row, over = values[kind], np.int32(0)
        limit = np.float32(_SIGMAS[kind] * _unsteadiness(scatter[kind]))
        if kind == 0:  # `normal_deviate`, inverted
            root = math.sqrt(samples * antennas) / _SKEW
            limit = np.float32(root * ((1 + (limit - 1 / (3 * root)) / (3 * root)) ** 3 - 1))
        for n in range(count):
            over += np.int32(row[n] > limit)
        if over:
            at = row[:count].argmax()
            power = normal_deviate(values[0, at], samples * antennas) / _unsteadiness(scatter[0])
            sigmas = row[at] / _unsteadiness(scatter[kind])
            if sigmas > best[0]:
                best[0], best[1], best[2], best[4] = sigmas, last, at * hop, power
                best[3] = samples / _unsteadiness(scatter[1]) ** 2


@inline
def _unsteadiness(scatter: Reals) -> float:
    return math.sqrt(max(scatter[0] / _SLACK, 1.0))


@inline
def _learn_scatter(values: Floats, scatter: Reals) -> None:
    """Twice the mean square of what is positive. What signals explain is negative."""
    squares, clip = np.float32(0), _CLIP * np.float32(_unsteadiness(scatter))
    for n in range(len(values)):
        value = values[n] * np.float32(0 < values[n] < clip)
        squares += value * value
    scatter[1] = min(scatter[1] + len(values), _SCATTER_CELLS[1])
    scatter[0] += (2 * squares - len(values) * scatter[0]) / scatter[1]
