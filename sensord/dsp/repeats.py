"""Samples that a radio delivers twice. Noise never repeats exactly, so a match is a fault."""

from collections import deque

import numpy as np
from numpy.typing import NDArray

from sensord.dsp.levels import CLIP_LEVEL
from sensord.frames import Samples
from sensord.jit import inline, noalloc_kernel

MAX_PERIOD = 1 << 16

_PROBES = 64
_MATCH = 1024
"""The latest samples, which are looked for among the earlier ones."""
_MIN_CHANGES = 32
"""With fewer in a match, a converter that is barely driven or saturated could give it by chance."""
_SPAN = MAX_PERIOD + _MATCH
_SEARCH_EVERY = 4096
"""Samples. It bounds the cost where blocks are short."""
_STRIDE = 256
_HASHED, _HASH_BITS = 4, 15
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


class RepeatGuard:
    """Notices a block that equals one of the last ``depth``, and any period up to ``MAX_PERIOD``.

    A stalled USB or DMA ring hands out the same few buffers in turn. A network link or a flowgraph
    then cuts them anew, so that no two blocks are alike. Periods are sought on one live antenna.
    """

    def __init__(self, depth: int = 32) -> None:
        self._recent: deque[bytes] = deque(maxlen=depth)
        self._past = np.zeros(2 * _SPAN, np.complex64)
        self._filled = self._unsearched = self._antenna = 0
        self._hashes = np.empty(1 << _HASH_BITS, np.bool_)

    def compile(self) -> None:
        _ends_as_before(self._past[:_MATCH].view(np.uint64), self._hashes)

    def is_repeat(self, samples: Samples) -> bool:
        if not samples.size:
            return False
        periodic = self._is_periodic(samples)
        return self._is_recent(samples) or periodic

    def _is_recent(self, samples: Samples) -> bool:
        stride = samples.shape[1] // _PROBES
        if not stride:
            return False
        probes = samples[:, : stride * _PROBES : stride]
        fingerprint = probes.tobytes()
        if fingerprint not in self._recent:
            self._recent.append(fingerprint)
            return False
        return _count_changes(probes) > _PROBES // 2

    def _is_periodic(self, samples: Samples) -> bool:
        row = samples[self._antenna % len(samples), -_SPAN:]
        if self._filled + len(row) > len(self._past):
            kept = _SPAN - len(row)
            self._past[:kept] = self._past[self._filled - kept : self._filled]
            self._filled = kept
        self._past[self._filled : self._filled + len(row)] = row
        self._filled += len(row)
        self._unsearched += len(row)
        if self._unsearched < _SEARCH_EVERY or self._filled <= _MATCH:
            return False

        past = self._past[max(0, self._filled - _SPAN) : self._filled]
        if _ends_as_before(past.view(np.uint64), self._hashes):
            if _count_changes(past[-_MATCH:]) >= _MIN_CHANGES:
                return True
            self._antenna, self._filled = self._antenna + 1, 0  # this one may be dead
        self._unsearched = 0
        return False


def _count_changes(samples: Samples) -> int:
    """Samples that differ from the one before, less those at full scale in both I and Q."""
    later = samples[..., 1:]
    unsaturated = np.minimum(abs(later.real), abs(later.imag)) < CLIP_LEVEL
    return int(np.count_nonzero(unsaturated & (later != samples[..., :-1])))


@noalloc_kernel
def _ends_as_before(words: NDArray[np.uint64], hashes: NDArray[np.bool_]) -> bool:
    """Whether the last ``_MATCH`` words also occur earlier.

    An earlier copy has a multiple of ``_STRIDE`` among its first ``_STRIDE`` places. So only those
    multiples are looked up, in a table of what the last words have in their first places.
    """
    last = words.size - _MATCH
    hashes[:] = False
    for n in range(last, last + _STRIDE):
        hashes[_hash(words, n)] = True
    for anchor in range(0, last + _STRIDE - 1, _STRIDE):
        if hashes[_hash(words, anchor)]:
            for start in range(max(0, anchor - _STRIDE + 1), min(anchor + 1, last)):
                n = 0
                while n < _MATCH and words[start + n] == words[last + n]:
                    n += 1
                if n == _MATCH:
                    return True
    return False


@inline
def _hash(words: NDArray[np.uint64], at: int) -> np.uint64:
    """Of several words, as a quiet converter has few values."""
    value = np.uint64(0)
    for n in range(at, at + _HASHED):
        value = (value ^ value >> np.uint64(32) ^ words[np.uint64(n)]) * _GOLDEN
    return value >> np.uint64(64 - _HASH_BITS)
