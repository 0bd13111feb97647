"""A complex array as `numpy.save` writes it. Only the header is parsed, and nothing unpickled."""

import logging
import math
from io import BytesIO
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.lib import format as npy_format

from sensord.errors import InputError
from sensord.frames import MAX_ANTENNAS
from sensord.recording.contents import Contents
from sensord.recording.layout import Encoding, Recording, Segment, count_samples

log = logging.getLogger(__name__)


def has_header(head: bytes) -> bool:
    return head.startswith(npy_format.MAGIC_PREFIX)


def read_npy(contents: Contents, antennas: int | None) -> Recording:
    shape, fortran_order, dtype, offset = _read_header(contents.head)
    if dtype.kind != "c" or dtype.itemsize > 16:
        raise InputError(
            f"its array holds {dtype.name}: save I + 1j * Q as complex64 or complex128"
        )
    # The axes in the order that they are stored, the slowest first.
    axes = [length for length in (shape[::-1] if fortran_order else shape) if length != 1]
    if len(axes) > 1 and 0 not in axes:
        _check_antennas(shape, axes, antennas)
    antennas = antennas if antennas and len(axes) == 2 else 1
    planar = antennas > 1 and axes[1] != antennas

    stated, present = math.prod(shape) * dtype.itemsize, contents.size - offset
    if present < stated and planar:
        raise InputError("it ends before its last antenna does: check that the copy finished")
    if present < stated:
        log.warning(
            "%s: the file ends before its header says; reading what is there", contents.path
        )
    if present > stated:
        log.warning(
            "%s: the %d bytes after its array are not read; join several arrays before saving",
            *(contents.path, present - stated),
        )
    encoding = Encoding("f", dtype.itemsize // 2, dtype.str[0])
    count = count_samples(contents.path, min(stated, present), encoding, antennas)
    segments = (Segment(offset, 0, count),)
    return Recording(contents.path, contents.open, encoding, antennas, segments, planar=planar)


def _read_header(head: bytes) -> tuple[tuple[int, ...], bool, np.dtype[Any], int]:
    file = BytesIO(head)
    try:
        if npy_format.read_magic(file) == (1, 0):
            shape, fortran_order, dtype = npy_format.read_array_header_1_0(file)
        else:
            shape, fortran_order, dtype = npy_format.read_array_header_2_0(file)
        if min(shape, default=0) >= 0:
            return shape, fortran_order, dtype, file.tell()
    except (ValueError, TypeError, SyntaxError, TokenError, RecursionError, MemoryError):
        pass  # NumPy hands the text to Python's parser, and passes on whatever that raises.
    raise InputError("its NumPy header is damaged: save it again, or for bare IQ give --format")


def _check_antennas(shape: tuple[int, ...], axes: list[int], antennas: int | None) -> None:
    """Rows may be antennas, or one antenna's buffers in turn, and only the user knows which."""
    if len(axes) > 2 or min(axes) > MAX_ANTENNAS:
        raise InputError(
            f"its array has the shape {shape}: save one row, or one for each of up to "
            f"{MAX_ANTENNAS} antennas"
        )
    if antennas not in axes:
        raise InputError(
            f"its array has the shape {shape}: give --antennas {min(axes)} if those are antennas "
            "(antennas in a configuration), or else save it as one row"
        )
