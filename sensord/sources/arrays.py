"""A caller's array as IQ: checked, and converted a block at a time, which bounds memory."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sensord.errors import InputError
from sensord.frames import MAX_ANTENNAS, IQBlock

_BLOCK_SAMPLES = 1 << 17

ComplexArray = NDArray[np.complexfloating[Any, Any]]


def as_iq(iq: ArrayLike) -> ComplexArray:
    """Return ``(antenna, sample)``, in whatever precision and memory order it came."""
    try:
        array = np.asanyarray(iq)
    except (ValueError, TypeError) as error:
        raise InputError(f"the samples are not an array of numbers: {error}") from None
    if array.ndim not in (1, 2):
        shape = f"shape {array.shape}" if array.ndim else f"type {type(iq).__name__}"
        raise InputError(f"the samples have {shape}: give (sample,) or (antenna, sample)")
    if array.size and array.dtype.kind != "c":
        raise InputError(
            f"the samples are {array.dtype}, and IQ is complex: give I + 1j * Q, which for "
            "interleaved values is x[0::2] + 1j * x[1::2]. For a real signal, give "
            "scipy.signal.hilbert(x)"
        )
    rows = np.atleast_2d(np.asarray(np.ma.filled(array, np.nan)))
    if len(rows) > MAX_ANTENNAS >= rows.shape[1]:
        raise InputError(
            f"the samples have shape {rows.shape}, which looks like (sample, antenna): "
            "give (antenna, sample), which is iq.T"
        )
    return rows


def array_blocks(iq: ComplexArray, first_sample: int = 0) -> Iterator[IQBlock]:
    """At least one block. A value too large for ``complex64`` becomes infinite, and so unknown."""
    for first in range(0, max(iq.shape[1], 1), _BLOCK_SAMPLES):
        with np.errstate(over="ignore"):
            # Numba would compile every kernel again for an array that is read-only or unaligned.
            samples = np.require(
                iq[:, first : first + _BLOCK_SAMPLES], np.complex64, ("C", "W", "A")
            )
        yield IQBlock(samples, first_sample + first)
