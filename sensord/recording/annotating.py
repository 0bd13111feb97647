"""Adding detections to SigMF metadata, and changing nothing else in it.

inspectrum and IQEngine draw a box from an annotation's start, count and two edges, placed by the
file's own frequency and rate. Both look for the samples only in ``NAME.sigmf-data``.
"""

import filecmp
import json
import logging
import math
import os
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate
from pathlib import Path
from typing import Any

import msgspec

from sensord.errors import InputError
from sensord.files import refuse_read_only, replacing
from sensord.recording.describing import describe
from sensord.recording.layout import Annotation, Encoding, Recording
from sensord.recording.metadata import (
    DATA,
    GENERATOR,
    META,
    VERSION,
    Metadata,
    Note,
    parse_metadata,
)
from sensord.recording.sigmf import MAX_METADATA_BYTES
from sensord.recording.writer import pair_paths

log = logging.getLogger(__name__)

Document = dict[str, Any]


class AnnotatedFile:
    """The metadata that a recording's detections go to. Raises InputError if they cannot.

    A file that describes these samples is added to. Any other is replaced only with ``overwrite``,
    and samples never are. A new one starts from the recording's own metadata.
    """

    def __init__(self, recording: Recording, path: Path, overwrite: bool) -> None:
        self.path = path if path.suffix.lower() == META else pair_paths(path, overwrite=True)[0]
        self._recording, self._overwrite = recording, overwrite
        self._own = bool(recording.pair) and self.path.resolve() == recording.pair[0].resolve()
        self._samples = recording.files[-1]
        self._firsts = [segment.first_sample for segment in recording.segments]
        self._starts = [0, *accumulate(segment.count for segment in recording.segments)]
        """Of the segments, in stored samples, which skip the gaps."""
        refuse_read_only(self.path)
        self._load()

    @property
    def new_files(self) -> tuple[Path, ...]:
        """What will be written, unless that is the recording's own metadata."""
        return () if self._own else (self.path,)

    def write(self, annotations: Iterable[Annotation]) -> None:
        """An earlier run's detections give way, except those edited since or of another tuning."""
        document, metadata = self._load()  # again, as it may have been edited meanwhile
        notes = [
            (note, fields)
            for note, fields in zip(metadata.annotations, document["annotations"], strict=True)
            if not self._is_outdated(note, fields, metadata.origin)
        ]
        notes.sort(key=lambda pair: pair[0].sample_start)
        document["annotations"] = [fields for _, fields in notes]
        self._warn_if_invalid(document)
        edited = {_box(note) for note, _ in notes if note.generator == GENERATOR}
        new = [note for note in self._place(annotations, metadata) if _box(note) not in edited]
        notes += [(note, msgspec.to_builtins(note)) for note in new]
        notes.sort(key=lambda pair: pair[0].sample_start)
        document["annotations"] = [fields for _, fields in notes]
        # Half of a surrogate pair has no UTF-8, and Python's escape for it is also JSON's.
        text = json.dumps(document, indent=2, ensure_ascii=False).encode(errors="backslashreplace")
        if len(text) >= MAX_METADATA_BYTES:
            raise InputError(
                f"{self.path} is left as it was, as it would be over {MAX_METADATA_BYTES >> 20} "
                "MiB: give --min-snr to leave out weak signals"
            )
        with replacing(self.path) as draft:
            draft.write_bytes(text + b"\n")
        log.info("%s: signals annotated: %d", self.path, len(new))
        if not self._own:
            self._link_samples(metadata)

    def _load(self) -> tuple[Document, Metadata]:
        recording = self._recording
        if recording.pair:
            document, metadata = _read(recording.pair[0])
        else:
            metadata = describe(recording)
            document = _completed(msgspec.to_builtins(metadata))
        if self._own:
            return document, metadata
        if self.path.is_file() and self.path.stat().st_size:
            if present := self._present(metadata):
                return present
            if not self._overwrite:
                raise InputError(
                    f"{self.path} exists, and does not describe these samples: "
                    "choose another name, or add --overwrite"
                )
        data = self._data_path(metadata)
        if os.path.lexists(data) and not self._holds_samples(data):
            raise InputError(f"{data} holds other samples: choose another name or folder")
        return document, metadata

    def _present(self, expected: Metadata) -> tuple[Document, Metadata] | None:
        """What the file holds, if it describes this recording."""
        try:
            document, metadata = _read(self.path)
            if _layout(metadata) != _layout(expected):
                return None
        except InputError:
            return None
        data = self._data_path(metadata)
        if os.path.lexists(data):
            same = self._holds_samples(data)
        else:
            same = (metadata.global_, metadata.captures) == (expected.global_, expected.captures)
        return (document, metadata) if same else None

    def _data_path(self, metadata: Metadata) -> Path:
        dataset = metadata.global_.dataset
        return self.path.parent / Path(dataset).name if dataset else self.path.with_suffix(DATA)

    def _holds_samples(self, data: Path) -> bool:
        try:
            return data.samefile(self._samples) or filecmp.cmp(data, self._samples, shallow=False)
        except OSError:
            return False

    def _link_samples(self, metadata: Metadata) -> None:
        """A hard link where there can be one, which outlasts a move or the original's removal."""
        data, samples = self._data_path(metadata), self._samples.resolve()
        if metadata.global_.dataset:
            log.info(
                "%s names its samples as core:dataset, which inspectrum and IQEngine do not "
                "follow: for them, convert the recording with `sensord record`",
                self.path,
            )
        if data.exists():
            return
        for link in (data.hardlink_to, data.symlink_to):
            try:
                link(samples)
            except OSError:
                continue
            return log.info("%s is a link to %s", data, self._samples)
        log.warning("no link can be made there: copy %s to %s", self._samples, data)

    def _is_outdated(self, note: Note, fields: Document, origin: int) -> bool:
        if not note.is_detection or fields.keys() - Note.__struct_encode_fields__:
            return False
        index = bisect_right(self._starts, note.sample_start - origin) - 1
        recording, segments = self._recording, self._recording.segments
        return 0 <= index < len(segments) and (
            recording.scanned or segments[index].center_hz == recording.center_hz
        )

    def _place(self, annotations: Iterable[Annotation], metadata: Metadata) -> Iterator[Note]:
        """On the file's axes, which differ from the analysis's after --center or --sample-rate."""
        center_hz, rate_hz = self._recording.center_hz, self._recording.sample_rate_hz
        assert center_hz is not None and rate_hz
        tunings = [c.frequency for c in metadata.captures if c.frequency is not None]
        stated_hz = min(tunings, key=lambda hz: abs(hz - center_hz), default=0.0)
        scale = (metadata.global_.sample_rate or rate_hz) / rate_hz
        if (stated_hz, metadata.global_.sample_rate) != (center_hz, rate_hz):
            log.warning(
                "%s does not state the frequency and rate that were analysed, so the boxes follow "
                "what it states",
                self.path,
            )
        origin = metadata.origin
        for box in annotations:
            assert box.low_hz is not None and box.high_hz is not None
            start, end = self._stored(box.start_sample), self._stored(box.end_sample)
            low, high = (stated_hz + (hz - center_hz) * scale for hz in (box.low_hz, box.high_hz))
            if start < end:
                edges = math.floor(low), math.floor(high) + 1
                yield Note(origin + start, end - start, box.label, *edges, box.comment).signed()

    def _stored(self, sample: int) -> int:
        index = max(bisect_right(self._firsts, sample) - 1, 0)
        within = max(sample - self._firsts[index], 0)
        return min(self._starts[index] + within, self._starts[index + 1])

    def _warn_if_invalid(self, document: Document) -> None:
        from jsonschema import ValidationError
        from sigmf.validate import validate

        try:
            validate(document)
        except ValidationError as error:
            log.warning(
                "%s keeps a mistake of the recording's metadata, which a validator will refuse: "
                "%.200s, at %s",
                *(self.path, error.message, error.json_path),
            )


def _read(path: Path) -> tuple[Document, Metadata]:
    try:
        with path.open("rb") as file:
            text = file.read(MAX_METADATA_BYTES)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    metadata = parse_metadata(path, text)
    document = _completed(json.loads(text))
    captures = sorted(
        zip(metadata.captures, document["captures"], strict=True),
        key=lambda pair: pair[0].sample_start,
    )
    document["captures"] = [fields for _, fields in captures]
    return document, metadata


def _completed(document: Document) -> Document:
    """With what the schema requires, and sensord's reader does without."""
    document["global"].setdefault("core:version", VERSION)
    return document | {key: document.get(key) or [] for key in ("captures", "annotations")}


def _layout(metadata: Metadata) -> object:
    """What decides where a sample lies in the file."""
    top = metadata.global_
    headers = {(c.sample_start, c.header_bytes) for c in metadata.captures if c.header_bytes}
    return Encoding.parse(top.datatype), top.num_channels, headers


def _box(note: Note) -> object:
    return note.sample_start, note.sample_count, note.freq_lower_edge, note.freq_upper_edge
