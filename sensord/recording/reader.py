"""Streaming the samples of a recording, whatever its format."""

from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, suppress
from functools import partial
from io import BufferedIOBase

import numpy as np

from sensord.errors import EndOfStream
from sensord.frames import IQBlock, StreamInfo, Tuning
from sensord.recording.containers import READ_ERRORS, unreadable
from sensord.recording.layout import Recording, Segment
from sensord.scan.tuning.stream import ScanInfo, TunedBlock

_BLOCK_SAMPLES = 1 << 18
_BLOCK_VALUES = 1 << 19
"""Over all antennas. Shorter blocks pay more fixed costs, and longer ones fall out of the cache."""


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
        if recording.scanned:
            tunings = filter(None, map(self._tuning, recording.segments))
            self.info = ScanInfo.over(self.info, tuple(dict.fromkeys(tunings)))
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
            raise unreadable(self.recording.path, error) from None

    def close(self) -> None:
        self._blocks.close()

    def _tuning(self, segment: Segment) -> Tuning | None:
        """None for one that is set aside."""
        center_hz, recording = segment.center_hz, self.recording
        if center_hz is None or not (recording.scanned or center_hz == recording.center_hz):
            return None
        gain_db = recording.gain_db if segment.gain_db is None else segment.gain_db
        return Tuning(center_hz, self.info.sample_rate_hz, gain_db)

    def _stream(self, block_samples: int) -> Generator[IQBlock, None, None]:
        recording, antennas = self.recording, self.recording.antennas
        planes = antennas if recording.planar else 1
        interleaved = antennas // planes
        stride = 2 * recording.encoding.size * interleaved
        buffer = np.empty(block_samples * stride * planes, np.uint8)
        set_aside, position, earlier = 0, 0, None
        with ExitStack() as stack:
            # Each plane has its own stream, as a compressed one can only be read forwards.
            files = [stack.enter_context(recording.open_data()) for _ in range(planes)]
            for segment in recording.segments:
                if not (tuning := self._tuning(segment)):
                    set_aside += segment.count
                    continue
                if recording.scanned and tuning != earlier:  # retuning is no loss
                    set_aside = segment.first_sample - position
                position, earlier = segment.end_sample, tuning
                block = partial(TunedBlock, tuning=tuning) if recording.scanned else IQBlock
                for start in range(0, segment.count, block_samples):
                    data = buffer[: min(block_samples, segment.count - start) * stride * planes]
                    for plane, row in enumerate(data.reshape(planes, -1)):
                        first = plane * segment.count + start
                        _fill(row.data, files[plane], segment, first, stride)
                    samples = recording.encoding.decode(data, interleaved).reshape(antennas, -1)
                    yield block(samples, segment.first_sample + start, set_aside)
                    set_aside = 0
        if set_aside:
            nothing = np.empty((antennas, 0), np.complex64)
            yield IQBlock(nothing, segment.end_sample, set_aside, "tuned to another frequency")


def _fill(out: memoryview, file: BufferedIOBase, segment: Segment, first: int, stride: int) -> None:
    """Copy, because touching a mapped file that has shrunk, or whose disk fails, raises SIGBUS."""
    chunk_samples = segment.chunk_samples or segment.count
    while out:
        chunk, within = divmod(first, chunk_samples)
        size = min(len(out), (chunk_samples - within) * stride)
        file.seek(segment.byte_offset + first * stride + chunk * segment.skip_bytes)
        if file.readinto(out[:size]) != size:
            raise EOFError("it became shorter while it was read")
        out, first = out[size:], first + size // stride
