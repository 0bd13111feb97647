"""Samples in many ``data`` chunks, as a KiwiSDR's recorder writes them, each after a GPS time."""

import struct
from dataclasses import replace

from sensord.errors import InputError
from sensord.recording.layout import Segment

MAX_SEGMENTS = 100_000

_STAMP = struct.Struct("<BxII")
"""The age of the GPS fix, and the second of the GPS week and the nanosecond of the first sample."""
_NO_FIX = 254
_WEEK_S = 7 * 86_400
_STALE_CHUNKS = 2
"""A receiver starts a stream with the time that its previous one left behind."""


class GpsStamps:
    """Joins chunks into segments. Even chunks share one, so memory does not grow with the file."""

    def __init__(self, stride: int, rate_hz: float) -> None:
        self.segments: list[Segment] = []
        self._stride, self._rate_hz = stride, rate_hz
        self._chunks = self._last_count = self._last_end = 0
        self._last_time_s: float | None = None

    def add(self, offset: int, count: int, stamp: bytes) -> None:
        """Append the ``count`` samples at ``offset``. ``stamp`` is their ``kiwi`` chunk, if any."""
        lost, skip = self._lost_before(stamp), offset - self._last_end
        self._chunks += 1
        self._last_count, self._last_end = count, offset + count * self._stride
        if not self.segments:
            self.segments.append(Segment(offset, 0, count))
            return
        last = self.segments[-1]
        chunk = last.chunk_samples or last.count
        evenly_spaced = last.chunk_samples is None or skip == last.skip_bytes
        if not lost and evenly_spaced and count <= chunk and last.count % chunk == 0:
            total = last.count + count
            self.segments[-1] = replace(last, count=total, chunk_samples=chunk, skip_bytes=skip)
        elif len(self.segments) < MAX_SEGMENTS:
            self.segments.append(Segment(offset, last.end_sample + lost, count))
        else:
            raise InputError(
                f"its samples lie in over {MAX_SEGMENTS} uneven pieces: record shorter files"
            )

    def _lost_before(self, stamp: bytes) -> int:
        before_s, self._last_time_s = self._last_time_s, None
        if len(stamp) < _STAMP.size or self._chunks < _STALE_CHUNKS:
            return 0
        fix_age, second, nanosecond = _STAMP.unpack_from(stamp)
        if fix_age >= _NO_FIX or not (second or nanosecond):
            return 0
        self._last_time_s = second + nanosecond / 1e9
        if before_s is None:
            return 0
        elapsed_s: float = (self._last_time_s - before_s + _WEEK_S / 2) % _WEEK_S - _WEEK_S / 2
        lost = round(elapsed_s * self._rate_hz) - self._last_count
        return lost if lost > self._last_count / 2 else 0
