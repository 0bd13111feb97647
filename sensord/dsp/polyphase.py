"""A critically sampled polyphase filter bank, for channels that abut on a grid of the band.

Input is dealt out to K branches. Each is mixed down by the grid's offset and filtered, and a DFT
across the branches separates the channels. This is done a tile of time at once, with time along
the vectors' lanes, so the transform needs no shuffles whatever its size. Tiles lie at fixed places
in the stream, so the result is the same to the bit however the input is cut.
"""

from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sensord.dsp.bank import Bank
from sensord.dsp.covariance import aligned_zeros
from sensord.dsp.filters import SPAN, prototype
from sensord.dsp.jit import inline, step
from sensord.dsp.simd import LANES, Vector, interleave, load, prefetch, splat, store, unzip
from sensord.frames import Channel, Floats, Samples, StreamInfo

Indices = NDArray[np.int64]
Words = NDArray[np.uint64]
"""Complex samples as single words, for moving them."""
Row = tuple[Vector, Vector, Vector, Vector]

_TILE = 2 * LANES
"""Channel samples. It divides the usual windows, so that no decision waits for a tile to fill."""
_ROW = 4 * LANES
"""One tile of one signal: the real parts at even and at odd times, then the imaginary parts.
Keeping even and odd times apart lets the filter use each load twice."""
_PAST = 16
_LINE = _PAST + LANES
"""One vector of a row, after its own past: half of `SPAN`, in whole vectors."""

_MAX_BRANCHES = 2048
_MAX_TERMS = 48
"""The sum of the radices beyond which fast convolution is cheaper."""
_GRID_TOLERANCE = 1e-6


class _Design(NamedTuple):
    mixer: Samples
    """The grid's offset over one tile."""
    turn: complex
    """Its advance from one tile to the next."""
    taps: Floats
    radices: Indices
    butterflies: Indices
    """How many each pass of the DFT has."""
    targets: Indices
    """For each pass and butterfly, the rows that its sum and its difference go to, or -1."""
    sources: Indices
    """For each pass, butterfly and term, where that term's row of the pass before begins."""
    weights: Samples
    """For each pass, butterfly and term."""


class PolyphaseBank(Bank):
    """Channels ``1/K`` of the band wide, whose centres are whole widths apart."""

    _position: int
    """Input samples since the start of the first tile that gives output."""
    _phasor: complex

    def __init__(self, info: StreamInfo, channels: tuple[Channel, ...]) -> None:
        branches = round(info.sample_rate_hz / channels[0].bandwidth_hz)
        super().__init__(info, channels, float(branches), SPAN)
        shift = branches * self.centers[0] % 1
        bins = np.rint(branches * self.centers - shift).astype(np.int64)
        taps = prototype((np.arange(SPAN * branches) + 0.5) / branches - SPAN / 2)
        times = np.r_[0:_TILE:2, 1:_TILE:2] - (1 - SPAN) % _TILE
        self._design = _Design(
            np.exp(-2j * np.pi * shift * times).astype(np.complex64),
            complex(np.exp(-2j * np.pi * shift * _TILE)),
            np.ascontiguousarray((taps / taps.sum()).reshape(SPAN, branches).T, np.float32),
            *_factor_dft(branches, bins, shift),
        )
        self._dealt = aligned_zeros(info.antennas, branches * _ROW).view(np.uint64)
        self._lines = aligned_zeros(info.antennas, branches * 4 * _LINE)
        self._rows = aligned_zeros(2, max(branches, len(channels)) * _ROW)
        self._out = aligned_zeros(0)
        self.reset()

    @staticmethod
    def suits(info: StreamInfo, channels: tuple[Channel, ...]) -> bool:
        """Whether these channels, all of one width, lie on a grid that this bank can serve."""
        ratio = info.sample_rate_hz / channels[0].bandwidth_hz
        branches = round(ratio)
        steps = np.array([c.center_hz - channels[0].center_hz for c in channels])
        steps *= branches / info.sample_rate_hz
        return bool(
            2 <= branches <= _MAX_BRANCHES
            and abs(ratio / branches - 1) < _GRID_TOLERANCE
            and sum(_radices(branches)) <= _MAX_TERMS
            and abs(steps - np.rint(steps)).max() < _GRID_TOLERANCE
        )

    def process(self, samples: Samples) -> Samples:
        if len(samples) != self._antennas or samples.dtype != np.complex64:
            raise ValueError(f"expected complex64 of {self._antennas} antennas")
        tile_samples = self._dealt.shape[1]
        end = self._position + samples.shape[1]
        tiles = max(0, end) // tile_samples - max(0, self._position) // tile_samples
        size = len(self.channels) * self._antennas * tiles * _ROW
        if self._out.size < size:
            self._out = aligned_zeros(size)
        out = self._out[:size].reshape(len(self.channels), self._antennas, tiles * _ROW)
        self._phasor = _channelize(
            np.ascontiguousarray(samples).view(np.uint64),
            self._position,
            self._phasor,
            *self._design,
            self._dealt,
            self._lines,
            self._rows,
            out,
        )
        self._position = end
        return out.view(np.complex64)

    def outputs_after(self, inputs: int) -> int:
        return max(0, inputs // len(self._design.taps) - (SPAN - 1)) // _TILE * _TILE

    def flush(self) -> Samples:
        tile_samples = self._dealt.shape[1]
        count = max(0, self._position) % tile_samples * _TILE // tile_samples
        padding = np.zeros((self._antennas, tile_samples), np.complex64)
        return np.ascontiguousarray(self.process(padding)[:, :, :count])

    def reset(self) -> None:
        # The first samples only fill the filter: their tiles give no output.
        self._position = -(SPAN - 1) * len(self._design.taps)
        self._phasor = 1 + 0j


def _radices(size: int) -> list[int]:
    """The prime factors of ``size``, with pairs of twos as fours."""
    radices = []
    for radix in (4, *range(2, size + 1)):
        while size % radix == 0:
            radices.append(radix)
            size //= radix
    return radices


def _factor_dft(
    size: int, bins: Indices, shift: float
) -> tuple[Indices, Indices, Indices, Indices, Samples]:
    """Factor the DFT at ``bins + shift`` into passes whose rows each sum a few weighted rows.

    This is decimation in time. A row ``(first, bin)`` is the transform of every ``stride``-th
    branch from ``first``. Only rows that a wanted bin needs are listed, so a few channels cost
    less than all. Returns the last five fields of `_Design`.
    """
    rows, stride, passes = [(0, int(b) % size) for b in bins], 1, []
    for radix in _radices(size):
        length = size // stride
        made, targets = _pair(rows, length if radix % 2 else length // 2)
        needs = [(at + stride * q, b % (length // radix)) for at, b in made for q in range(radix)]
        rows, stride = sorted(set(needs)), stride * radix
        place = {row: index * _ROW for index, row in enumerate(rows)}
        turns = np.outer([b + shift for _, b in made], np.arange(radix)).ravel() / length
        passes.append((radix, len(made), targets, [place[row] for row in needs], turns))
    radices, counts, *lists = zip(*passes[::-1], strict=True)
    all_targets, sources, all_turns = map(np.concatenate, lists)
    weights = np.exp(-2j * np.pi * all_turns).astype(np.complex64)
    return np.array(radices), np.array(counts), all_targets, sources, weights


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


@step
def _channelize(
    samples: Words,
    position: int,
    phasor: complex,
    mixer: Samples,
    turn: complex,
    taps: Floats,
    radices: Indices,
    counts: Indices,
    targets: Indices,
    sources: Indices,
    weights: Samples,
    dealt: Words,
    lines: Floats,
    rows: Floats,
    out: Floats,
) -> complex:
    """Return the mixer's phasor for the tile that is left unfinished."""
    tile_samples, first_phasor = dealt.shape[1], phasor
    for antenna in range(len(samples)):
        done, written, phasor = 0, 0, first_phasor
        while done < samples.shape[1]:
            filled = (position + done) % tile_samples
            count = min(tile_samples - filled, samples.shape[1] - done)
            _deal(samples[antenna, done : done + count], filled, dealt[antenna])
            done += count
            if filled + count < tile_samples:
                break
            _mix(dealt[antenna].view(np.float32), mixer, np.complex64(phasor), lines[antenna])
            phasor *= turn
            if position + done > 0:
                _filter(lines[antenna], taps, rows[0], samples[antenna, done:])
                _transform(rows, radices, counts, targets, sources, weights, out, antenna, written)
                written += _ROW
    return phasor


@inline
def _deal(samples: Words, filled: int, dealt: Words) -> None:
    """Sample ``n`` of the tile goes to branch ``n % K``."""
    branches = dealt.size // _TILE
    if samples.size == dealt.size:
        for branch in range(branches):
            for t in range(_TILE):
                dealt[_place(branch, t)] = samples[np.uint64(t * branches + branch)]
        return
    t, branch = divmod(filled, branches)
    for sample in samples:
        dealt[_place(branch, t)] = sample
        t, branch = (t, branch + 1) if branch + 1 < branches else (t + 1, 0)


@inline
def _place(branch: int, t: int) -> np.uint64:
    """An unsigned index spares the check for a negative one."""
    return np.uint64(branch * _TILE + t % 2 * LANES + t // 2)


@inline
def _mix(dealt: Floats, mixer: Samples, phasor: np.complex64, lines: Floats) -> None:
    """Append each branch's new samples to its four lines."""
    tone = mixer.view(np.float32)
    for odd in range(2):
        cos, sin = _times(_load_pairs(tone, odd * _TILE), splat(phasor.real), splat(phasor.imag))
        for branch in range(dealt.size // _ROW):
            real, imag = _times(_load_pairs(dealt, branch * _ROW + odd * _TILE), cos, sin)
            _append(lines, (4 * branch + odd) * _LINE, real)
            _append(lines, (4 * branch + odd + 2) * _LINE, imag)


@inline
def _append(lines: Floats, at: int, vector: Vector) -> None:
    for t in range(0, _PAST, LANES):
        store(lines, at + t, load(lines, at + t + LANES))
    store(lines, at + _PAST, vector)


@inline
def _load_pairs(values: Floats, start: int) -> tuple[Vector, Vector]:
    real, imag = unzip(load(values, start), load(values, start + LANES))
    return real, imag


@inline
def _times(value: tuple[Vector, Vector], real: Vector, imag: Vector) -> tuple[Vector, Vector]:
    return value[0] * real - value[1] * imag, value[0] * imag + value[1] * real


@inline
def _filter(lines: Floats, taps: Floats, rows: Floats, coming: Words) -> None:
    """Meanwhile the next tile is fetched, as dealing it out reads in an order that hides it."""
    for branch in range(len(taps)):
        for line in range(0, _TILE, 8):
            prefetch(coming, branch * _TILE + line)
        a = b = c = d = splat(0)
        real, imag = _delayed(lines, branch, SPAN - 1)
        for p in range(SPAN):
            tap = splat(taps[branch, p])
            a, c = a + tap * real, c + tap * imag
            real, imag = _delayed(lines, branch, SPAN - 2 - p)
            b, d = b + tap * real, d + tap * imag
        _store_row(rows, branch * _ROW, a, b, c, d)


@inline
def _delayed(lines: Floats, branch: int, delay: int) -> tuple[Vector, Vector]:
    """The branch, so many samples before the tile's even times."""
    at = (4 * branch + delay % 2) * _LINE + _PAST + -delay // 2
    return load(lines, at), load(lines, at + 2 * _LINE)


@inline
def _store_row(rows: Floats, at: int, a: Vector, b: Vector, c: Vector, d: Vector) -> None:
    store(rows, at, a)
    store(rows, at + LANES, b)
    store(rows, at + 2 * LANES, c)
    store(rows, at + 3 * LANES, d)


@inline
def load_row(rows: Floats, at: int) -> Row:
    middle = at + _TILE
    return load(rows, at), load(rows, at + LANES), load(rows, middle), load(rows, middle + LANES)


@inline
def _transform(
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
                    _store_row(after, row * _ROW, a, b, c, d)
                else:
                    _store_samples(out[np.uint64(row), antenna], written, a, b, c, d)
            term, butterfly = term + radix, butterfly + 1


@inline
def add_rows(x: Row, gain: Vector, y: Row) -> Row:
    return x[0] + gain * y[0], x[1] + gain * y[1], x[2] + gain * y[2], x[3] + gain * y[3]


@inline
def _store_samples(out: Floats, at: int, a: Vector, b: Vector, c: Vector, d: Vector) -> None:
    """A row in order of time, with I and Q in turn. No processor foresees so many streams."""
    for line in range(_ROW, 2 * _ROW, 16):
        prefetch(out, at + line)
    real, imag = interleave(a, b), interleave(c, d)
    early, late = interleave(real[0], imag[0]), interleave(real[1], imag[1])
    _store_row(out, at, early[0], early[1], late[0], late[1])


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
