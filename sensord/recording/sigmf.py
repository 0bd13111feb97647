"""SigMF captures and annotations, placed on one sample axis that keeps the gaps."""

import logging
import re
from bisect import bisect_right
from functools import partial
from pathlib import Path

from sensord.errors import InputError
from sensord.names import normalised_name
from sensord.recording.containers import Container
from sensord.recording.floats import check_floats
from sensord.recording.layout import Annotation, Encoding, Recording, Segment, count_samples
from sensord.recording.metadata import Capture, Note, parse_metadata, parse_time_ns
from sensord.units import LEAST_TUNING_HZ

log = logging.getLogger(__name__)

MAX_METADATA_BYTES = 64 << 20
_CLOCK_JITTER_S = 1e-3
_PROVENANCE = "from the SigMF metadata"


def read_sigmf(path: Path, sample_rate_hz: float | None) -> Recording:
    container = Container(path)
    name = container.metadata_name()
    if container.size(name) > MAX_METADATA_BYTES:
        raise InputError(
            f"its metadata is over {MAX_METADATA_BYTES >> 20} MiB: remove some annotations"
        )
    with container.open(name) as file:
        metadata = parse_metadata(path, file.read())
    top = metadata.global_
    if top.metadata_only:
        raise InputError("it is metadata only (core:metadata_only): get the samples too")
    data = container.data_name(name, top.dataset)
    encoding, rate = Encoding.parse(top.datatype), sample_rate_hz or top.sample_rate

    for hz in {top.sample_rate, *(capture.frequency for capture in metadata.captures)}:
        if hz and abs(hz) < LEAST_TUNING_HZ and hz != 1:  # 1 stands for a rate that is unknown
            log.warning("%s: %g in its metadata is read as hertz, and not as megahertz", path, hz)
            break

    captures = sorted(metadata.captures, key=lambda capture: capture.sample_start)
    origin = metadata.origin
    if not captures or captures[0].sample_start > origin:
        captures.insert(0, Capture(origin, frequency=captures[0].frequency if captures else None))
    starts = [capture.sample_start - origin for capture in captures]

    # A capture that the file stops short of takes its header with it.
    stride, end = 2 * encoding.size * top.num_channels, container.size(data) - top.trailing_bytes
    offsets: list[int] = []
    headers = 0
    for capture, start in zip(captures, starts, strict=True):
        headers += capture.header_bytes
        if offsets and headers + (start + 1) * stride > end:
            end = min(end, headers - capture.header_bytes + start * stride)
            log.warning("%s: the samples end before the last capture starts", path)
            break
        offsets.append(headers + start * stride)
    del captures[len(offsets) :], starts[len(offsets) :]
    total = starts[-1] + count_samples(path, end - offsets[-1], encoding, top.num_channels)

    firsts = _stream_indices(captures, starts, rate)
    segments, frequency = [], None
    for capture, offset, first, start, stop in zip(
        captures, offsets, firsts, starts, [*starts[1:], total], strict=True
    ):
        frequency = frequency if capture.frequency is None else capture.frequency
        segments.append(Segment(offset, first, stop - start, frequency, gain_db=capture.gain_db))

    stamped = [(c.datetime, first) for c, first in zip(captures, firsts, strict=True) if c.datetime]
    recording = Recording(
        path,
        partial(container.open, data),
        encoding,
        top.num_channels,
        tuple(segment for segment in segments if segment.count),
        rate,
        start_time_ns=(
            parse_time_ns(stamped[0][0]) - round(stamped[0][1] / rate * 1e9)
            if stamped and rate
            else None
        ),
        hardware=_one_line(top.hw),
        gain_db=top.gain_db,
        simulated=top.simulated,
        annotations=tuple(
            _place(note, note.sample_start - origin, starts, segments)
            for note in sorted(metadata.annotations, key=lambda note: note.sample_start)
            if 0 <= note.sample_start - origin < total
        ),
        rate_provenance=_PROVENANCE,
        center_provenance=_PROVENANCE,
        start_provenance=_PROVENANCE,
        pair=container.on_disk(name, data),
    )
    check_floats(recording, "correct core:datatype")
    return recording


def _stream_indices(captures: list[Capture], starts: list[int], rate: float | None) -> list[int]:
    """Where each capture begins once the samples lost before it are counted."""
    firsts = [0]
    for index in range(1, len(captures)):
        before, capture = captures[index - 1], captures[index]
        stored = elapsed = starts[index] - starts[index - 1]
        if capture.global_index is not None:
            since = before.sample_start if before.global_index is None else before.global_index
            elapsed = capture.global_index - since
            if elapsed < stored:  # a counter that restarted: something is missing, if not how much
                elapsed = stored + 1
        elif before.datetime and capture.datetime and rate:
            seconds = (parse_time_ns(capture.datetime) - parse_time_ns(before.datetime)) / 1e9
            precision = _CLOCK_JITTER_S if "." in before.datetime + capture.datetime else 1.0
            if seconds > stored / rate + precision:
                elapsed = round(seconds * rate)
        firsts.append(firsts[-1] + elapsed)
    if firsts[-1] > 1 << 60:
        raise InputError("its captures lie impossibly far apart: correct core:global_index")
    return firsts


def _place(note: Note, start: int, starts: list[int], segments: list[Segment]) -> Annotation:
    def on_stream(stored: int) -> int:
        index = bisect_right(starts, stored) - 1
        return segments[index].first_sample + min(stored - starts[index], segments[index].count - 1)

    if note.sample_count is None:
        end = segments[bisect_right(starts, start) - 1].end_sample
    else:
        end = (
            on_stream(start + note.sample_count - 1) + 1 if note.sample_count else on_stream(start)
        )
    edges = note.freq_lower_edge, note.freq_upper_edge
    label = _one_line(note.label)
    return Annotation(on_stream(start), end, label, *edges, note.comment or "", note.is_detection)


def _one_line(text: str | None) -> str:
    """Without the colour codes and the padding that text from other programs may have."""
    printable = re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", re.sub(r"\x1b\[[\d;]*m", "", text or ""))
    return " ".join(normalised_name(printable).split())
