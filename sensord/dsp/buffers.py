"""Memory for large blocks, used again once nothing refers to it.

The C library gives a large allocation back to the system when it is freed. Having the next one
mapped and zeroed costs more than filling it.
"""

import weakref
from collections import deque

import numpy as np
from numpy.typing import NDArray

_LEAST_BYTES = 1 << 24
_spare: deque[NDArray[np.uint8]] = deque(maxlen=1)


def empty_bytes(size: int) -> NDArray[np.uint8]:
    """As ``np.empty``. Any thread may ask."""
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
