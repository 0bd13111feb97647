"""Bare IQ from standard input or a FIFO, given out as it comes. The writer waits for the reader."""

import contextlib
import fcntl
import logging
import os
import select
import time
from pathlib import Path

import numpy as np

from sensord.errors import EndOfStream, InputError
from sensord.files import STDIN
from sensord.frames import IQBlock, StreamInfo
from sensord.recording.containers import unreadable
from sensord.recording.floats import FloatCheck
from sensord.recording.layout import Encoding, check_antennas
from sensord.recording.opening import MAGIC_BYTES, is_bare
from sensord.recording.raw import ADVICE, FORMATS
from sensord.recording.settling import settle_tuning
from sensord.units import format_hz

log = logging.getLogger(__name__)

_BLOCK_BYTES = 1 << 20
"""Also what Linux lets any user make a pipe hold: 0.2 s of an RTL-SDR, against 14 ms by default."""
_GATHER_S = 0.01
"""How long a block may wait for more samples, so that small writes do not each cost a block."""


def is_pipe(path: Path) -> bool:
    return path == STDIN or path.is_fifo()


class Pipe:
    """A source. Nothing is opened before the first read, which would release a FIFO's writer."""

    def __init__(
        self,
        path: Path,
        *,
        sample_rate_hz: float | None = None,
        center_hz: float | None = None,
        format: str | None = None,
        antennas: int | None = None,
    ) -> None:
        self.name = "standard input" if path == STDIN else str(path)
        antennas = 1 if antennas is None else antennas
        try:
            if path == STDIN and os.isatty(0):
                raise InputError("it is a terminal: pipe IQ in, as with rtl_sdr - | sensord ...")
            check_antennas(antennas)
            self._encoding = _encoding(format or path.suffix)
            rate, center = settle_tuning(path, sample_rate_hz, center_hz)
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from None
        self.info = StreamInfo(antennas, rate.hz, center.hz, live=False, piped=True)
        place = f"{format_hz(center.hz)} " * bool(center.hz) + center.provenance
        self.provenance = (
            f"rate {format_hz(rate.hz)} {rate.provenance}; centre {place}; "
            "times from the system clock"
        )
        self._path, self._stride = path, 2 * self._encoding.size * antennas
        self._buffer = np.empty(_BLOCK_BYTES, np.uint8)
        self._filled = self._position = 0
        self._descriptor: int | None = None
        self._poller = select.poll()
        self._ended = False
        self._floats = FloatCheck(self._encoding, ADVICE)

    def read(self, timeout_s: float) -> IQBlock | None:
        try:
            self._gather(timeout_s)
        except OSError as error:
            raise unreadable(self._path, error) from None
        if not self._position:
            if self._filled < MAGIC_BYTES and not self._ended:
                return None
            if not is_bare(self._buffer[: self._filled].tobytes()):
                raise InputError(
                    f"{self.name}: it has a header or is compressed, and a pipe must carry bare "
                    "IQ: unpack or convert it, or give it as a file"
                )
        count, extra = divmod(self._filled, self._stride)
        whole = count * self._stride
        try:
            self._floats.add(self._buffer[:whole].data)
            if self._ended:
                self._floats.settle()
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from None
        if not count:
            if self._ended:
                raise self._ending()
            return None
        samples = self._encoding.decode(self._buffer[:whole], self.info.antennas)
        self._buffer[:extra], self._filled = self._buffer[whole : self._filled], extra
        self._position += count
        return IQBlock(samples, self._position - count)

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
        self._descriptor, self._ended = None, True

    def compile(self) -> None:
        self._encoding.decode(np.zeros(self._stride, np.uint8), self.info.antennas)

    def _open(self) -> int:
        self.compile()
        # Without O_NONBLOCK, opening would wait for a writer, and could not be interrupted.
        flags = os.O_RDONLY | os.O_NONBLOCK
        descriptor = os.dup(0) if self._path == STDIN else os.open(self._path, flags)
        with contextlib.suppress(OSError):  # it may be a file or a socket
            fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, _BLOCK_BYTES)
        self._poller.register(descriptor, select.POLLIN)
        return descriptor

    def _gather(self, timeout_s: float) -> None:
        """A FIFO that has had no writer yet is not readable, so no bytes means that one left."""
        deadline_s = time.monotonic() + timeout_s
        while not self._ended and self._filled < _BLOCK_BYTES:
            if self._descriptor is None:
                self._descriptor = self._open()
            if not self._poller.poll(max(0.0, deadline_s - time.monotonic()) * 1e3):
                return
            size = os.readv(self._descriptor, [self._buffer[self._filled :].data])
            self._filled, self._ended = self._filled + size, not size
            deadline_s = min(deadline_s, time.monotonic() + _GATHER_S)

    def _ending(self) -> Exception:
        if not self._position:
            return InputError(f"{self.name}: it ended with no samples: check what writes to it")
        if self._filled:
            self._filled = 0
            log.warning("%s: the last sample is cut off, so it is dropped", self.name)
        return EndOfStream()


def _encoding(format: str) -> Encoding:
    if encoding := FORMATS.get(format.lower().removeprefix(".")):
        return encoding
    raise InputError(
        f"a pipe carries bare IQ: {ADVICE}. rtl_sdr writes cu8, and hackrf_transfer cs8"
    )
