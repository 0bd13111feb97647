"""Where a file keeps its samples, and what it says about them, whatever its format."""

import logging
import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from io import BufferedIOBase
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sensord.dsp.convert import deinterleave
from sensord.errors import InputError
from sensord.frames import MAX_ANTENNAS, Samples

log = logging.getLogger(__name__)

Opener = Callable[[], AbstractContextManager[BufferedIOBase]]

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
UNSTATED = "not stated"


@dataclass(frozen=True)
class Encoding:
    """How I and Q are each stored: ``kind`` is f, i or u, as in NumPy."""

    kind: str
    size: int
    byte_order: str = "<"
    bits: int | None = None
    """Of an integer that fills only the low end of its ``size`` bytes."""

    @classmethod
    def parse(cls, datatype: str) -> "Encoding":
        """Read a SigMF datatype, such as ``ci16_le``."""
        match = re.fullmatch(r"([cr])(f32|f64|[iu](?:8|16|32))(?:_([lb])e)?", datatype.lower())
        if not match:
            raise InputError(f"the datatype {datatype[:40]!r} is not SigMF's: use one like ci16_le")
        if match[1] == "r":
            raise InputError(f"it holds real samples ({datatype}): convert them to complex IQ")
        return cls(match[2][0], int(match[2][1:]) // 8, ">" if match[3] == "b" else "<")

    def decode(self, data: NDArray[np.uint8], antennas: int) -> Samples:
        """Interleaved bytes to a new ``(antenna, sample)`` array with a full scale of 1."""
        values: NDArray[Any]
        if self.size == 3:
            values = np.pad(data.reshape(-1, 3), ((0, 0), (1, 0))).view("<i4").ravel()
        else:
            values = data.view(f"{self.byte_order}{self.kind}{self.size}")
        values = values.astype(values.dtype.newbyteorder("="), copy=False)
        half = 2.0 ** ((self.bits or 8 * values.itemsize) - 1)
        if self.kind != "u":
            return deinterleave(values, antennas, 1.0 if self.kind == "f" else half)
        if self.size == 4:  # float32 would round small values away before the offset is removed
            return deinterleave(values - (half - 0.5), antennas, half - 0.5)
        return deinterleave(values, antennas, half - 0.5, half - 0.5)


@dataclass(frozen=True)
class Segment:
    """Consecutive samples. ``first_sample`` counts the gaps before it, as a live stream would."""

    byte_offset: int
    first_sample: int
    count: int
    center_hz: float | None = None
    chunk_samples: int | None = None
    """If the samples are stored in equal chunks, with ``skip_bytes`` between one and the next."""
    skip_bytes: int = 0
    gain_db: float | None = None
    """Where it is not that of the whole recording."""

    @property
    def end_sample(self) -> int:
        return self.first_sample + self.count


@dataclass(frozen=True)
class Annotation:
    """A labelled stretch, on the same sample axis as the blocks. The end is exclusive."""

    start_sample: int
    end_sample: int
    label: str = ""
    low_hz: float | None = None
    high_hz: float | None = None
    comment: str = ""
    is_detection: bool = False
    """Whether ``sensord detect`` wrote it, and nobody has changed it since."""


@dataclass(frozen=True)
class Recording:
    """A provenance is a phrase to print after its value, such as "from the name" or "as given"."""

    path: Path
    open_data: Opener
    encoding: Encoding
    antennas: int
    segments: tuple[Segment, ...]
    sample_rate_hz: float | None = None
    center_hz: float | None = None
    """The frequency to analyse. Segments tuned elsewhere are set aside."""
    scanned: bool = False
    """Every segment is read instead, each at its own tuning."""
    start_time_ns: int | None = None
    hardware: str = ""
    gain_db: float | None = None
    simulated: bool = False
    annotations: tuple[Annotation, ...] = ()
    planar: bool = False
    """One antenna's samples are stored after another's, in one segment, and not interleaved."""
    rate_provenance: str = UNSTATED
    center_provenance: str = UNSTATED
    start_provenance: str = UNSTATED
    pair: tuple[Path, ...] = ()
    """The metadata and the samples, if they are two files."""

    @property
    def files(self) -> tuple[Path, ...]:
        return self.pair or (self.path,)


def epoch_ns(moment: datetime) -> int:
    """Raises ValueError for a year that a 64-bit count of nanoseconds cannot hold."""
    if not 1970 <= moment.year < 2260:
        raise ValueError(f"the year {moment.year} is out of range")
    return (moment - EPOCH) // timedelta(microseconds=1) * 1000


def check_antennas(antennas: int) -> None:
    if not 1 <= antennas <= MAX_ANTENNAS:
        raise InputError(f"it has {antennas} antennas: sensord takes 1 to {MAX_ANTENNAS}")


def count_samples(path: Path, size_bytes: int, encoding: Encoding, antennas: int) -> int:
    """How many whole samples ``size_bytes`` hold, with a warning if the last one is cut off."""
    check_antennas(antennas)
    count, extra = divmod(max(size_bytes, 0), 2 * encoding.size * antennas)
    if not count:
        raise InputError("it holds no samples: check that the recording or the copy finished")
    if extra:
        log.warning("%s: the last sample is cut off, so it is dropped", path)
    return count
