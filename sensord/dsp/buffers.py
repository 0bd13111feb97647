"""The memory of blocks: kept where it is about to be used again, and otherwise given back."""

import ctypes
import weakref
from collections import deque

import numpy as np
from numpy.typing import NDArray

_LEAST_BYTES = 1 << 24
_spare: deque[NDArray[np.uint8]] = deque(maxlen=1)
_LIBC, _M_ARENA_MAX = ctypes.CDLL(None), -8
_IS_GLIBC = hasattr(_LIBC, "malloc_trim")


def empty_bytes(size: int) -> NDArray[np.uint8]:
    """As ``np.empty``, but a large array's memory is used again once nothing refers to it.

    The C library would unmap it, and having the next one mapped and zeroed costs more than
    filling it. Any thread may ask.
    """
    if size < _LEAST_BYTES:
        return np.empty(size, np.uint8)
    try:
        memory = _spare.pop()
    except IndexError:
        memory = np.empty(size, np.uint8)
    if memory.size != size:
        memory = np.empty(size, np.uint8)
    # Views refer to the first array over a foreign buffer, so that one outlives them all.
    lent = np.frombuffer(memory.data, np.uint8)
    weakref.finalize(lent, _spare.append, memory)
    return lent


def share_one_heap() -> None:
    """Call it before any thread starts.

    glibc would give each its own, which `return_free_memory` cannot empty, and every connection to
    a radio has a new thread.
    """
    if _IS_GLIBC:
        _LIBC.mallopt(_M_ARENA_MAX, 1)


def return_free_memory() -> None:
    if _IS_GLIBC:
        _LIBC.malloc_trim(0)
