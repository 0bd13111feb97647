"""A critically sampled polyphase filter bank, for channels that abut on a grid of the band.

Input is dealt out to K branches. Each is mixed down by the grid's offset and filtered, and a DFT
across the branches separates the channels. This is done a tile of time at once. Tiles lie at fixed
places in the stream, so the result is the same to the bit however the input is cut.
"""

import numpy as np
from numpy.typing import NDArray

from sensord.dsp.channelizer.bank import Bank
from sensord.dsp.channelizer.branch_dft import (
    ROW,
    TILE,
    Indices,
    factor_dft,
    radices_of,
    store_row,
    transform,
)
from sensord.dsp.channelizer.filters import SPAN, prototype
from sensord.dsp.covariance import aligned_zeros
from sensord.frames import Channel, Floats, Samples, StreamInfo
from sensord.jit import inline, noalloc_kernel
from sensord.jit.simd import LANES, Vector, load, prefetch, splat, store, unzip

Words = NDArray[np.uint64]
"""Complex samples as single words, for moving them."""

_PAST = 16
_LINE = _PAST + LANES
"""One vector of a row, after its own past: half of `SPAN`, in whole vectors."""

_MAX_BRANCHES = 2048
_MAX_TERMS = 48
"""The sum of the radices beyond which fast convolution is cheaper."""
_GRID_TOLERANCE = 1e-6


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
        times = np.r_[0:TILE:2, 1:TILE:2] - (1 - SPAN) % TILE
        self._mixer = np.exp(-2j * np.pi * shift * times).astype(np.complex64)
        """The grid's offset over one tile."""
        self._turn = complex(np.exp(-2j * np.pi * shift * TILE))
        """Its advance from one tile to the next."""
        self._taps = np.ascontiguousarray((taps / taps.sum()).reshape(SPAN, branches).T, np.float32)
        self._dft = factor_dft(branches, bins, shift)
        self._dealt = aligned_zeros(info.antennas, branches * ROW).view(np.uint64)
        self._lines = aligned_zeros(info.antennas, branches * 4 * _LINE)
        self._rows = aligned_zeros(2, max(branches, len(channels)) * ROW)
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
            and sum(radices_of(branches)) <= _MAX_TERMS
            and abs(steps - np.rint(steps)).max() < _GRID_TOLERANCE
        )

    def process(self, samples: Samples) -> Samples:
        if len(samples) != self._antennas or samples.dtype != np.complex64:
            raise ValueError(f"expected complex64 of {self._antennas} antennas")
        tile_samples = self._dealt.shape[1]
        end = self._position + samples.shape[1]
        tiles = max(0, end) // tile_samples - max(0, self._position) // tile_samples
        size = len(self.channels) * self._antennas * tiles * ROW
        if self._out.size < size:
            self._out = aligned_zeros(size)
        out = self._out[:size].reshape(len(self.channels), self._antennas, tiles * ROW)
        self._phasor = _channelize(
            np.ascontiguousarray(samples).view(np.uint64),
            self._position,
            self._phasor,
            self._mixer,
            self._turn,
            self._taps,
            *self._dft,
            self._dealt,
            self._lines,
            self._rows,
            out,
        )
        self._position = end
        return out.view(np.complex64)

    def outputs_after(self, inputs: int) -> int:
        return max(0, inputs // len(self._taps) - (SPAN - 1)) // TILE * TILE

    def flush(self) -> Samples:
        tile_samples = self._dealt.shape[1]
        count = max(0, self._position) % tile_samples * TILE // tile_samples
        padding = np.zeros((self._antennas, tile_samples), np.complex64)
        return np.ascontiguousarray(self.process(padding)[:, :, :count])

    def reset(self) -> None:
        # The first samples only fill the filter: their tiles give no output.
        self._position = -(SPAN - 1) * len(self._taps)
        self._phasor = 1 + 0j


@noalloc_kernel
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
                transform(rows, radices, counts, targets, sources, weights, out, antenna, written)
                written += ROW
    return phasor


@inline
def _deal(samples: Words, filled: int, dealt: Words) -> None:
    """Sample ``n`` of the tile goes to branch ``n % K``."""
    branches = dealt.size // TILE
    if samples.size == dealt.size:
        for branch in range(branches):
            for t in range(TILE):
                dealt[_place(branch, t)] = samples[np.uint64(t * branches + branch)]
        return
    t, branch = divmod(filled, branches)
    for sample in samples:
        dealt[_place(branch, t)] = sample
        t, branch = (t, branch + 1) if branch + 1 < branches else (t + 1, 0)


@inline
def _place(branch: int, t: int) -> np.uint64:
    """An unsigned index spares the check for a negative one."""
    return np.uint64(branch * TILE + t % 2 * LANES + t // 2)


@inline
def _mix(dealt: Floats, mixer: Samples, phasor: np.complex64, lines: Floats) -> None:
    """Append each branch's new samples to its four lines."""
    tone = mixer.view(np.float32)
    for odd in range(2):
        cos, sin = _times(_load_pairs(tone, odd * TILE), splat(phasor.real), splat(phasor.imag))
        for branch in range(dealt.size // ROW):
            real, imag = _times(_load_pairs(dealt, branch * ROW + odd * TILE), cos, sin)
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
        for line in range(0, TILE, 8):
            prefetch(coming, branch * TILE + line)
        a = b = c = d = splat(0)
        real, imag = _delayed(lines, branch, SPAN - 1)
        for p in range(SPAN):
            tap = splat(taps[branch, p])
            a, c = a + tap * real, c + tap * imag
            real, imag = _delayed(lines, branch, SPAN - 2 - p)
            b, d = b + tap * real, d + tap * imag
        store_row(rows, branch * ROW, a, b, c, d)


@inline
def _delayed(lines: Floats, branch: int, delay: int) -> tuple[Vector, Vector]:
    """The branch, so many samples before the tile's even times."""
    at = (4 * branch + delay % 2) * _LINE + _PAST + -delay // 2
    return load(lines, at), load(lines, at + 2 * _LINE)
