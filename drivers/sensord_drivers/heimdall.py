"""The frames of Heimdall, the KrakenSDR's acquisition server, and ``.iqf`` files of them.

A frame is a 1024-byte header, then complex64 samples, one antenna after another.
"""

import logging
import struct
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from io import BufferedReader
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sensord.dsp.buffers import empty_bytes
from sensord.errors import EndOfStream, InputError
from sensord.frames import IQBlock, Samples, StreamInfo
from sensord.interfaces import Source
from sensord.units import format_hz

log = logging.getLogger(__name__)

HEADER_BYTES = 1024
MAX_ANTENNAS = 32
MAX_PAYLOAD_BYTES = 1 << 29
DATA, DUMMY, RAMP, CALIBRATION, TRIGGER_WAIT = range(5)

_SYNC_WORD = 0x2BF7B95A
_VERSION = 7
_HOT_MAGNITUDE, _HOT_SHARE = 0.9, 5e-4
"""Noise that clips 0.01% of its bytes has 0.2% of its samples over this magnitude. The rest is
room for Heimdall's correction of each antenna's gain."""
_HOT_FRAMES = 3
_FIELDS = struct.Struct("<II20xI8xQQQI4xQII12xII128sII4xI768xI")


class DaqTuning(NamedTuple):
    """What must stay the same for frames to belong to one stream."""

    center_hz: int
    sample_rate_hz: int
    gains: tuple[int, ...]
    """One for each antenna, in tenths of a dB."""

    def __str__(self) -> str:
        gains = "/".join(f"{gain / 10:g}" for gain in dict.fromkeys(self.gains))
        return f"{format_hz(self.center_hz)} with gain {gains} dB"

    def info(self, total_samples: int | None = None, start_ns: int | None = None) -> StreamInfo:
        """Describe a file of ``total_samples``, or else a live stream."""
        return StreamInfo(
            antennas=len(self.gains),
            sample_rate_hz=float(self.sample_rate_hz),
            center_hz=float(self.center_hz),
            live=total_samples is None,
            total_samples=total_samples,
            start_time_ns=start_ns,
            gain_db=max(self.gains) / 10,
            hardware="KrakenSDR",
        )


@dataclass(frozen=True)
class Header:
    frame_type: int
    tuning: DaqTuning
    length: int
    """Samples for each antenna."""
    end_time_ms: int
    block_index: int
    """Counts the server's acquisition blocks, which all last equally long."""
    frame_index: int
    synchronised: bool
    noise_source: bool
    overdriven: tuple[int, ...]
    """The antennas on which at least one byte reached full scale."""
    decimated: bool

    @classmethod
    def parse(cls, raw: bytes | bytearray) -> "Header":
        """Raise ValueError unless this is a header whose payload is safe to allocate."""
        (
            sync_word, frame_type, antennas, center_hz, adc_rate_hz, rate_hz, length, time_ms,
            block_index, frame_index, bits, overdrive, gains, delay_synced, phase_synced,
            noise_source, version,
        ) = _FIELDS.unpack(raw)  # fmt: skip
        if sync_word != _SYNC_WORD:
            raise ValueError("it does not begin with Heimdall's sync word")
        if version != _VERSION:
            raise ValueError(f"its header has version {version}, and sensord reads {_VERSION}")
        if not 1 <= antennas <= MAX_ANTENNAS or antennas * length * 8 > MAX_PAYLOAD_BYTES:
            raise ValueError(f"it claims an absurd size, {antennas} antennas of {length} samples")
        if length and bits != 32:
            raise ValueError(f"its samples have {bits} bits, not 32")
        if frame_type == DATA and not (length and rate_hz):
            raise ValueError("it is a data frame with no samples or no sample rate")
        tuning = DaqTuning(center_hz, rate_hz, struct.unpack_from(f"<{antennas}I", gains))
        return cls(
            frame_type,
            tuning,
            length,
            time_ms,
            block_index,
            frame_index,
            synchronised=delay_synced == phase_synced == 1,
            noise_source=noise_source != 0,
            overdriven=tuple(m for m in range(antennas) if overdrive >> m & 1),
            decimated=rate_hz < adc_rate_hz,
        )

    @property
    def payload_bytes(self) -> int:
        return 8 * len(self.tuning.gains) * self.length

    @property
    def duration_s(self) -> float:
        return self.length / self.tuning.sample_rate_hz if self.frame_type == DATA else 0.0

    def allocate(self) -> Samples:
        shape = len(self.tuning.gains), self.length
        return empty_bytes(self.payload_bytes).view(np.complex64).reshape(shape)

    @property
    def fault(self) -> str:
        """Why the samples say nothing about the air, or nothing if they do."""
        # The flags alone will not do: calibration frames can carry them all, and their noise,
        # being common to every antenna, looks like a strong signal.
        if self.frame_type == CALIBRATION or self.noise_source:
            return "Heimdall is calibrating"
        if self.frame_type != DATA:
            return "Heimdall is changing its settings"
        return "" if self.synchronised else "Heimdall has not synchronised the antennas"


class Timeline:
    """Gives frames their sample indices, counted from the first data frame.

    Time comes from the server's counters, as its clock may step. Frames of other types last
    one acquisition block whatever their length, and the data frames show how long that is.
    """

    def __init__(self, tuning: DaqTuning) -> None:
        self.tuning = tuning
        self.end_sample = 0
        """Where the last usable frame ended."""
        self._last: Header | None = None
        self._last_end = 0
        self._frames_seen = 0
        self._lost = 0
        self._run_samples = self._run_blocks = 0
        self._flagged_frames: dict[int, int] = {}

    def place(self, header: Header, samples: Samples) -> IQBlock:
        """Return the frame as a block, which is empty and says why if the frame is unusable."""
        self.count(header)
        fault = header.fault
        if not fault and header.tuning != self.tuning:
            fault = f"Heimdall is at {header.tuning}, not {self.tuning}"
        if fault:
            return self.pause(fault)
        first = self._last_end - header.length
        lost = self._lost if self.end_sample else 0  # Nothing is of use while the radio tunes.
        unusable = first - self.end_sample - lost
        self.end_sample, self._lost = self._last_end, 0
        return IQBlock(samples, first, unusable, clipping=self._clipping(header, samples))

    def pause(self, reason: str) -> IQBlock:
        """A sign of life with no samples."""
        nothing = np.empty((len(self.tuning.gains), 0), np.complex64)
        return IQBlock(nothing, self.end_sample, note=reason)

    def _clipping(self, header: Header, samples: Samples) -> tuple[int, ...]:
        """One byte in a million raises a flag, so it needs support.

        Heimdall rotates each antenna's phase, which hides clipping in I and Q but not in the
        magnitude. Decimation may filter out the cause altogether: then only a lasting flag tells.
        """
        self._flagged_frames = {m: self._flagged_frames.get(m, 0) + 1 for m in header.overdriven}
        return tuple(
            m
            for m, frames in self._flagged_frames.items()
            if (header.decimated and frames >= _HOT_FRAMES)
            or np.count_nonzero(abs(samples[m]) > _HOT_MAGNITUDE)
            > max(1, _HOT_SHARE * header.length)
        )

    def count(self, header: Header) -> None:
        """Let a frame's time pass."""
        self._frames_seen += 1
        if header.frame_type != DATA:
            return
        gap = 0
        if self._last:
            frames = header.frame_index - self._last.frame_index
            blocks = header.block_index - self._last.block_index
            if frames < self._frames_seen or blocks < 0:  # The server started again.
                gap = header.length
            elif frames == 1:
                self._run_samples += header.length
                self._run_blocks += blocks
            else:
                span = frames * header.length
                if self._run_blocks:
                    span = round(blocks * self._run_samples / self._run_blocks)
                gap = max(1, span - header.length)
                self._lost += min(gap, (frames - self._frames_seen) * header.length)
        self._last, self._frames_seen = header, 0
        self._last_end += gap + header.length


def open_frames(path: Path, center_hz: float | None = None) -> Source:
    """Open an ``.iqf`` file. One that holds several tunings is read at only one of them.

    That is the longest, or the longest at ``center_hz``. The rest of the time is unknown.
    """
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    try:
        return _FrameFile(path, file, center_hz)
    except BaseException:
        file.close()
        raise


class _FrameFile:
    def __init__(self, path: Path, file: BufferedReader, center_hz: float | None) -> None:
        self._path, self._file = path, file
        self._size = path.stat().st_size
        tuning = self._choose_tuning(center_hz)
        if self._whole_bytes < self._size:
            log.warning("%s: the last frame is cut off, and is left out", path)

        survey, nothing = Timeline(tuning), np.empty((MAX_ANTENNAS, 0), np.complex64)
        start_ns = None
        for header in self._headers():
            if not survey.place(header, nothing).note and start_ns is None:
                elapsed_ns = survey.end_sample * 10**9 // tuning.sample_rate_hz
                start_ns = header.end_time_ms * 10**6 - elapsed_ns
        self.info = tuning.info(survey.end_sample, start_ns)
        self._timeline = Timeline(tuning)
        self._remaining = self._headers()

    def _headers(self) -> Iterator[Header]:
        """Yield each whole frame's header, with the file at the start of its payload."""
        self._whole_bytes = 0
        while (offset := self._whole_bytes) + HEADER_BYTES <= self._size:
            self._file.seek(offset)
            try:
                header = Header.parse(self._file.read(HEADER_BYTES))
            except (ValueError, struct.error) as error:
                raise InputError(
                    f"{self._path}: the frame at byte {offset} cannot be read: {error}. "
                    "An .iqf file holds whole frames as Heimdall's IQ server sends them"
                ) from None
            if offset + HEADER_BYTES + header.payload_bytes > self._size:
                return
            self._whole_bytes += HEADER_BYTES + header.payload_bytes
            yield header

    def _choose_tuning(self, center_hz: float | None) -> DaqTuning:
        lengths: Counter[DaqTuning] = Counter()
        for header in self._headers():
            if not header.fault:
                lengths[header.tuning] += header.length
        if not lengths:
            raise InputError(
                f"{self._path} holds no whole, synchronised data frame. "
                "Record again once Heimdall has finished calibrating"
            )
        tunings = [tuning for tuning, _ in lengths.most_common()]
        wanted = [t for t in tunings if center_hz is None or t.center_hz == round(center_hz)]
        held = " and at ".join(map(str, tunings[:8]))
        if not wanted:
            raise InputError(
                f"{self._path} has no frames at {format_hz(center_hz or 0)}, only at {held}. "
                "Give one of these frequencies, or none"
            )
        if len(tunings) > 1:
            log.warning(
                "%s was recorded at %s. Only %s is analysed and the rest is unknown; "
                "--center chooses another frequency",
                self._path, held, wanted[0],
            )  # fmt: skip
        return wanted[0]

    def read(self, timeout_s: float) -> IQBlock:
        for header in self._remaining:
            samples = header.allocate()
            if self._file.readinto(samples.data) < samples.nbytes:
                raise InputError(f"{self._path} shrank while it was being read")
            block = self._timeline.place(header, samples)
            if not block.note:
                return block
        raise EndOfStream

    def close(self) -> None:
        self._file.close()
