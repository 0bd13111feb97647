"""Rolling covariance: blocks of any size in, one frame per hop out."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sensord.dsp.covariance import Workspace, measure_window
from sensord.frames import BANDS, LAGS, CovarianceFrames, Floats, Samples
from sensord.jit import noalloc_kernel


class CovarianceRing:
    """Holds the samples of unfinished windows, and measures each window as it completes.

    Every window is summed afresh from its own samples. So no error accumulates, a NaN spoils only
    the windows that hold it, and the frames are the same to the bit however the input is cut.
    Windows that lie within one block are read in place.

    Parameters
    ----------
    dc_cycles
        For each channel, where the receiver's DC offset lies in cycles per sample; NaN for nowhere.
    """

    def __init__(self, antennas: int, window: int, hop: int, dc_cycles: ArrayLike) -> None:
        if window <= LAGS:
            raise ValueError(f"the window must be longer than {LAGS} samples, not {window}")
        if not 0 < hop <= window:
            raise ValueError(f"hop must be from 1 to the window of {window}, not {hop}")
        cycles = np.asarray(dc_cycles, float)
        self._window, self._hop = window, hop
        self._ring = np.zeros((len(cycles), antennas, 2 * window), np.complex64).view(np.float32)
        self._held = 0
        self._work = tuple(Workspace.allocate(antennas))  # Numba is slow to take a named tuple
        lengths = np.where(np.isnan(cycles), 0, np.where(cycles == 0, 1, window))
        tones = [
            np.exp(2j * np.pi * f * np.arange(n)) for f, n in zip(cycles, lengths, strict=True)
        ]
        self._tones = np.concatenate(tones).astype(np.complex64).view(np.float32)
        self._tone_edges = 2 * np.cumsum([0, *lengths])

    def reset(self) -> None:
        self._held = 0

    def push(self, samples: Samples) -> CovarianceFrames:
        """Take ``(channel, antenna, sample)`` and return the windows that it completes."""
        channels, antennas, _ = self._ring.shape
        if samples.shape[:-1] != (channels, antennas) or samples.dtype != np.complex64:
            raise ValueError(
                f"expected complex64 of shape ({channels}, {antennas}, n), "
                f"not {samples.dtype} of shape {samples.shape}"
            )
        count = max(0, (self._held + samples.shape[2] - self._window) // self._hop + 1)
        matrices = np.empty((count, channels, antennas, antennas), np.complex64)
        bands = np.empty((count, channels, BANDS), np.float32)
        self._held = _push(
            np.ascontiguousarray(samples).view(np.float32),
            self._ring,
            self._held,
            self._hop,
            self._tones,
            self._tone_edges,
            self._work,
            matrices,
            bands,
        )
        return CovarianceFrames(matrices, bands)


@noalloc_kernel
def _push(
    samples: Floats,
    ring: Floats,
    held: int,
    hop: int,
    tones: Floats,
    tone_edges: NDArray[np.int64],
    arrays: tuple[Any, ...],
    matrices: Samples,
    bands: Floats,
) -> int:
    """Return how many samples the ring now holds, from the start of the next window.

    The rows of ``samples``, ``ring`` and ``tones`` hold I and Q in turn.
    """
    window, size, used = ring.shape[2] // 4, samples.shape[2] // 2, len(matrices) * hop
    work = Workspace(*arrays)
    for channel in range(len(ring)):
        old, new = ring[channel], samples[channel]
        dc = tones[tone_edges[channel] : tone_edges[channel + 1]]
        if held:  # complete the windows that began in an earlier block
            _move(new, 0, min(size, (held - 1) // hop * hop + window - held), old, held)
        for frame in range(len(matrices)):
            start = frame * hop
            source, start = (old, start) if start < held else (new, start - held)
            matrix = matrices[frame, channel]
            measure_window(source, start, window, dc, work, matrix, bands[frame, channel])
        if used >= held:
            _move(new, used - held, held + size - used, old, 0)
        elif used:
            _move(old, used, held + size - used, old, 0)
    return int(held + size - used)


@noalloc_kernel
def _move(source: Floats, start: int, count: int, target: Floats, to: int) -> None:
    for antenna in range(len(source)):
        row, out = source[antenna, 2 * start :], target[antenna, 2 * to :]
        for n in range(2 * count):
            out[n] = row[n]
