"""The DFT across a polyphase bank's branches, on rows that each hold a tile of time.

    Y[b] = Σ x[k] exp(-2πj k (b + shift) / K)

Time lies along the vectors' lanes, so it needs no shuffles whatever its size.
"""

from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sensord.frames import Floats, Samples
from sensord.jit import inline
from sensord.jit.simd import LANES, Vector, interleave, load, prefetch, splat, store

Indices = NDArray[np.int64]
Row = tuple[Vector, Vector, Vector, Vector]

TILE = 2 * LANES
"""Channel samples. It divides the usual windows, so that no decision waits for a tile to fill."""
ROW = 4 * LANES
"""One tile of one signal: the real parts at even and at odd times, then the imaginary parts.
Keeping even and odd times apart lets the filter use each load twice."""


class Dft(NamedTuple):
    radices: Indices
    butterflies: Indices
    """How many each pass of the DFT has."""
    targets: Indices
    """For each pass and butterfly, the rows that its sum and its difference go to, or -1."""
    sources: Indices
    """For each pass, butterfly and term, where that term's row of the pass before begins."""
    weights: Samples
    """For each pass, butterfly and term."""


def radices_of(size: int) -> list[int]:
    """The prime factors of ``size``, with pairs of twos as fours."""
    radices = []
    for radix in (4, *range(2, size + 1)):
        while size % radix == 0:
            radices.append(radix)
            size //= radix
    return radices


def factor_dft(size: int, bins: Indices, shift: float) -> Dft:
    """Factor the DFT at ``bins + shift`` into passes whose rows each sum a few weighted rows.

    This is decimation in time. A row ``(first, bin)`` is the transform of every ``stride``-th
    branch from ``first``. Only rows that a wanted bin needs are listed, so a few channels cost
    less than all.
    """
    rows, stride, passes = [(0, int(b) % size) for b in bins], 1, []
    for radix in radices_of(size):
        length = size // stride
        made, targets = _pair(rows, length if radix % 2 else length // 2)
        needs = [(at + stride * q, b % (length // radix)) for at, b in made for q in range(radix)]
        rows, stride = sorted(set(needs)), stride * radix
        place = {row: index * ROW for index, row in enumerate(rows)}
        turns = np.outer([b + shift for _, b in made], np.arange(radix)).ravel() / length
        passes.append((radix, len(made), targets, [place[row] for row in needs], turns))
    radices, counts, *lists = zip(*passes[::-1], strict=True)
    all_targets, sources, all_turns = map(np.concatenate, lists)
    weights = np.exp(-2j * np.pi * all_turns).astype(np.complex64)
    return Dft(np.array(radices), np.array(counts), all_targets, sources, weights)


def _pair(rows: list[tuple[int, int]], apart: int) -> tuple[list[tuple[int, int]], list[list[int]]]:
    """Bins that are half a transform apart differ only in the sign of their odd terms.

    Returns the lower row of each such pair, and the places in ``rows`` of both.
    """
    targets: dict[tuple[int, int, int], list[int]] = defaultdict(lambda: [-1, -1])
    copies: Counter[tuple[int, int]] = Counter()  # two channels may have one centre
    for index, (first, b) in enumerate(rows):
        targets[first, b % apart, copies[first, b]][b // apart] = index
        copies[first, b] += 1
    return [key[:2] for key in targets], list(targets.values())


@inline
def store_row(rows: Floats, at: int, a: Vector, b: Vector, c: Vector, d: Vector) -> None:
    store(rows, at, a)
    store(rows, at + LANES, b)
    store(rows, at + 2 * LANES, c)
    store(rows, at + 3 * LANES, d)


@inline
def load_row(rows: Floats, at: int) -> Row:
    middle = at + TILE
    return load(rows, at), load(rows, at + LANES), load(rows, middle), load(rows, middle + LANES)


@inline
def transform(
    rows: Floats,
    radices: Indices,
    counts: Indices,
    targets: Indices,
    sources: Indices,
    weights: Samples,
    out: Floats,
    antenna: int,
    written: int,
) -> None:
    """The passes go to and fro between the two halves of ``rows``, and the last into ``out``."""
    term = butterfly = 0
    for p in range(len(radices)):
        before, after, radix = rows[p % 2], rows[1 - p % 2], radices[p]
        for _ in range(counts[p]):
            even = load_row(before, sources[np.uint64(term)])  # its weight is 1
            odd = splat(0), splat(0), splat(0), splat(0)
            for q in range(term + 1, term + radix, 2):
                odd = _add_term(odd, before, sources, weights, q)
                if q + 1 < term + radix:
                    even = _add_term(even, before, sources, weights, q + 1)
            for half in range(2):
                row = targets[np.uint64(butterfly), half]
                if row < 0:
                    continue
                a, b, c, d = add_rows(even, splat(1 - 2 * half), odd)
                if p + 1 < len(radices):
                    store_row(after, row * ROW, a, b, c, d)
                else:
                    _store_samples(out[np.uint64(row), antenna], written, a, b, c, d)
            term, butterfly = term + radix, butterfly + 1


@inline
def add_rows(x: Row, gain: Vector, y: Row) -> Row:
    return x[0] + gain * y[0], x[1] + gain * y[1], x[2] + gain * y[2], x[3] + gain * y[3]


@inline
def _store_samples(out: Floats, at: int, a: Vector, b: Vector, c: Vector, d: Vector) -> None:
    """A row in order of time, with I and Q in turn. No processor foresees so many streams."""
    for line in range(ROW, 2 * ROW, 16):
        prefetch(out, at + line)
    real, imag = interleave(a, b), interleave(c, d)
    early, late = interleave(real[0], imag[0]), interleave(real[1], imag[1])
    store_row(out, at, early[0], early[1], late[0], late[1])


@inline
def _add_term(sums: Row, rows: Floats, sources: Indices, weights: Samples, term: int) -> Row:
    weight = weights[np.uint64(term)]
    real, imag = splat(weight.real), splat(weight.imag)
    (a, b, c, d), (e, f, g, h) = sums, load_row(rows, sources[np.uint64(term)])
    return (
        a + e * real - g * imag,
        b + f * real - h * imag,
        c + e * imag + g * real,
        d + f * imag + h * real,
    )
