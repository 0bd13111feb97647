"""Opening a recording of any format, and streaming its samples."""

import logging
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from io import BufferedIOBase
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sensord.errors import EndOfStream, InputError
from sensord.frames import IQBlock, StreamInfo
from sensord.recording import raw
from sensord.recording.containers import ARCHIVES, READ_ERRORS
from sensord.recording.layout import Recording
from sensord.recording.metadata import DATA, META
from sensord.recording.sigmf import read_sigmf
from sensord.recording.wav import read_wav
from sensord.units import format_hz

log = logging.getLogger(__name__)

_BLOCK_SAMPLES = 1 << 17
_BLOCK_VALUES = 1 << 20
"""Over all antennas. Shorter blocks pay more fixed costs, and longer ones fall out of the cache."""
_MAX_HZ = 1e12


def open_recording(
    path: Path,
    *,
    sample_rate_hz: float | None = None,
    center_hz: float | None = None,
    format: str | None = None,
    antennas: int | None = None,
) -> Recording:
    """Read what a file says about itself. The arguments take precedence. Raises InputError."""
    try:
        if not path.exists() and (meta := Path(f"{path}{META}")).exists():
            path = meta
        size = path.stat().st_size
        if not path.is_file():
            raise InputError("it is not a regular file: give the path of one recording")
        if not size:
            raise InputError("it is empty: check that the recording or the copy finished")
        format = format.lower().removeprefix(".") if format else None
        if format and path.name.lower().endswith(META):
            raise InputError("SigMF metadata states the format itself: drop --format")
        if not format and path.name.lower().endswith((META, DATA, *ARCHIVES)):
            recording = read_sigmf(path, sample_rate_hz)
        elif (format := format or raw.format_from_name(path)) == "wav":
            recording = read_wav(path)
        elif format == "iqf":
            raise InputError(
                "it holds KrakenSDR frames: turn them into SigMF with `sensord record`, from a "
                'configuration with driver = "file"'
            )
        else:
            recording = raw.read_raw(path, format, 1 if antennas is None else antennas)
        if antennas not in (None, recording.antennas):
            raise InputError(
                f"it has {recording.antennas} antennas, not {antennas}: drop --antennas"
            )
        return _tune(recording, sample_rate_hz, center_hz)
    except FileNotFoundError:
        raise InputError(f"{path}: no such file: check the path") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except READ_ERRORS as error:
        raise _unreadable(path, error) from None


def _unreadable(path: Path, error: Exception) -> InputError:
    cause = getattr(error, "strerror", None) or f"it is damaged ({error})"
    return InputError(f"{path}: cannot be read: {cause}")


def _tune(recording: Recording, rate: float | None, center: float | None) -> Recording:
    """Settle the rate and the frequency: as asked, else as stored, else as the file is named."""
    if rate is None:
        stored = recording.sample_rate_hz
        rate = raw.rate_from_name(recording.path) if stored is None else stored
    if rate is None:
        raise InputError(
            "it does not state its sample rate: give --sample-rate, such as --sample-rate 2.4M "
            "(sample_rate_hz in a configuration)"
        )
    if not 1 <= rate <= _MAX_HZ:
        raise InputError(f"a sample rate of {rate:g} Hz cannot be right: give --sample-rate")

    segments = recording.segments
    tunings = list(dict.fromkeys(s.center_hz for s in segments if s.center_hz is not None))
    if center is None:
        center = tunings[0] if tunings else raw.center_from_name(recording.path) or 0.0
    if not abs(center) <= _MAX_HZ:
        raise InputError(f"a centre frequency of {center:g} Hz cannot be right: give --center")
    if len(tunings) > 1:
        listed = ", ".join(map(format_hz, tunings[:8])) + (" and more" if tunings[8:] else "")
        nearest = tunings[np.argmin(abs(np.array(tunings) - center))]
        if abs(nearest - center) > 1:
            raise InputError(f"it is tuned in turn to {listed}: give one of those as --center")
        center = nearest
        log.warning(
            "%s is tuned in turn to %s. Only %s is read, and the rest is unknown time; "
            "--center picks another",
            *(recording.path, listed, format_hz(center)),
        )
    else:
        segments = tuple(replace(segment, center_hz=center) for segment in segments)
    return replace(recording, sample_rate_hz=rate, center_hz=center, segments=segments)


class Reader:
    """The blocks of a recording from `open_recording`: a source, and an iterable."""

    def __init__(self, recording: Recording, block_samples: int | None = None) -> None:
        assert recording.sample_rate_hz and recording.center_hz is not None
        self.recording = recording
        self.info = StreamInfo(
            recording.antennas,
            recording.sample_rate_hz,
            recording.center_hz,
            live=False,
            simulated=recording.simulated,
            total_samples=recording.segments[-1].end_sample,
            start_time_ns=recording.start_time_ns,
            gain_db=recording.gain_db,
            hardware=recording.hardware,
        )
        usual = min(_BLOCK_SAMPLES, _BLOCK_VALUES >> (recording.antennas - 1).bit_length())
        self._blocks = self._stream(block_samples or usual)

    def __iter__(self) -> Iterator[IQBlock]:
        with suppress(EndOfStream), closing(self):
            while True:
                yield self.read()

    def read(self, timeout_s: float = 0.0) -> IQBlock:
        try:
            return next(self._blocks)
        except StopIteration:
            raise EndOfStream from None
        except READ_ERRORS as error:
            raise _unreadable(self.recording.path, error) from None

    def close(self) -> None:
        self._blocks.close()

    def _stream(self, block_samples: int) -> Generator[IQBlock, None, None]:
        recording, antennas = self.recording, self.recording.antennas
        stride = 2 * recording.encoding.size * antennas
        set_aside = 0
        buffer = np.empty(block_samples * stride, np.uint8)
        with recording.open_data() as file:
            for segment in recording.segments:
                if segment.center_hz != recording.center_hz:
                    set_aside += segment.count
                    continue
                for first in range(segment.first_sample, segment.end_sample, block_samples):
                    offset = segment.byte_offset + (first - segment.first_sample) * stride
                    size = min(block_samples, segment.end_sample - first) * stride
                    data = _fill(buffer[:size], file, offset)
                    yield IQBlock(recording.encoding.decode(data, antennas), first, set_aside)
                    set_aside = 0
        if set_aside:
            nothing = np.empty((antennas, 0), np.complex64)
            yield IQBlock(nothing, segment.end_sample, set_aside, "tuned to another frequency")


def _fill(data: NDArray[np.uint8], file: BufferedIOBase, offset: int) -> NDArray[np.uint8]:
    """Copy, because touching a mapped file that has shrunk, or whose disk fails, raises SIGBUS."""
    file.seek(offset)
    if file.readinto(data.data) != data.size:
        raise EOFError("it became shorter while it was read")
    return data
