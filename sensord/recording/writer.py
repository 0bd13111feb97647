"""Writing a stream of blocks as a SigMF pair."""

import itertools
import logging
import os
import time
from bisect import bisect_right
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from sensord.errors import InputError, SensordError
from sensord.files import inherit_access, refuse_read_only
from sensord.frames import IQBlock, StreamInfo, Tuning
from sensord.recording.layout import Annotation
from sensord.recording.metadata import (
    DATA,
    META,
    VERSION,
    Capture,
    Global,
    Metadata,
    Note,
    format_time_ns,
)
from sensord.scan.tuning.stream import ScanInfo, TunedBlock

log = logging.getLogger(__name__)

Format = Literal["cf32", "cs16"]

_SAVE_EVERY_S = 1.0


class Writer:
    """A context manager. A gap or a retune starts a capture. The pair is valid from the start.

    ``path`` names the pair, with or without an extension. If one of that name exists, the new one
    is ``NAME.partial`` until it is closed, and stays so after a failure.
    """

    def __init__(
        self,
        path: Path,
        info: StreamInfo,
        *,
        format: Format = "cf32",
        description: str | None = None,
        overwrite: bool = False,
    ) -> None:
        self._final = pair_paths(path, overwrite)
        for file in self._final:
            refuse_read_only(file)
        self.meta_path, self.data_path = _first_free_pair(self._final)
        self._failed = False
        self.samples = self.lost_samples = self.clipped_values = 0
        self._info, self._format, self._tuning = info, format, info.tuning
        own_fields = info.simulated or info.gain_db is not None or isinstance(info, ScanInfo)
        extension = {"name": "sensord", "version": "1.0.0", "optional": True}
        self.metadata = Metadata(
            Global(
                datatype="cf32_le" if format == "cf32" else "ci16_le",
                version=VERSION,
                num_channels=info.antennas,
                sample_rate=float(info.sample_rate_hz),
                hw=info.hardware or None,
                description=description,
                recorder="sensord",
                extensions=[extension] if own_fields else None,
                gain_db=None if info.gain_db is None else float(info.gain_db),
                simulated=info.simulated,
            )
        )
        self._origin_ns, self._origin_sample, self._next_sample = info.start_time_ns, 0, -1
        self._saved_captures, self._save_after = 0, 0.0
        self._partial = self.data_path.with_name(f".{self.data_path.name}.{time.time_ns()}")
        try:
            self._file = self._partial.open("xb", buffering=0)
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}: choose another") from None

    def __enter__(self) -> "Writer":
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self._failed |= failure is not None
        self.close()

    def write(self, block: IQBlock, received_ns: int | None = None) -> None:
        """Append a block. ``received_ns`` is the UTC time of its end, if it came from a radio."""
        if not block.samples.size or self._file.closed:
            return
        tuning = block.tuning if isinstance(block, TunedBlock) else self._info.tuning
        if (block.first_sample, tuning) != (self._next_sample, self._tuning):
            self._start_capture(block, tuning, received_ns)
        values = np.ascontiguousarray(block.samples.T).view(np.float32).ravel()
        data = (values if self._format == "cf32" else self._to_int16(values)).data.cast("B")
        stride = len(data) // block.samples.shape[1]
        try:
            while data:
                data = data[self._file.write(data) :]
        except OSError as error:
            self._failed = True
            with self._file:  # closed, so that no later block lands after the hole
                self._file.truncate(self.samples * stride)
            raise SensordError(
                f"cannot write {self.data_path}: {error.strerror}. "
                f"The first {self.samples} samples are kept"
            ) from None
        self.samples += block.samples.shape[1]
        self._next_sample = block.end_sample
        if (
            self._saved_captures < len(self.metadata.captures)
            and time.monotonic() > self._save_after
        ):
            self._save()

    def annotate(self, annotations: Iterable[Annotation]) -> None:
        """Label what has been written. The indices are those of the blocks."""
        captures = self.metadata.captures
        firsts = [self._origin_sample + (capture.global_index or 0) for capture in captures]
        stops = [capture.sample_start for capture in captures[1:]] + [self.samples]

        def stored(sample: int) -> int:
            if (index := bisect_right(firsts, sample) - 1) < 0:
                return 0
            return min(captures[index].sample_start + sample - firsts[index], stops[index])

        for note in annotations:
            start, end = stored(note.start_sample), stored(note.end_sample)
            if start < end:
                details = note.label or None, note.low_hz, note.high_hz, note.comment or None
                self.metadata.annotations.append(Note(start, end - start, *details))
        self.metadata.annotations.sort(key=lambda note: note.sample_start)

    def close(self) -> None:
        self._file.close()
        if self.samples:
            captures = self.metadata.captures
            captures[:] = [capture for capture in captures if capture.sample_start < self.samples]
            self._save()
            if (self.meta_path, self.data_path) != self._final:
                self._replace_earlier()
        self._partial.unlink(missing_ok=True)

    def _replace_earlier(self) -> None:
        meta, data = self._final
        if self._failed:
            log.warning("%s is left as it was. The new samples are in %s", meta, self.meta_path)
            return
        try:
            for path, earlier in (self.data_path, data), (self.meta_path, meta):
                if earlier.exists():
                    inherit_access(path, earlier)
                with path.open("rb") as file:
                    os.fsync(file.fileno())
            self.data_path = self.data_path.replace(data)
            self.meta_path = self.meta_path.replace(meta)
        except OSError as error:
            raise SensordError(
                f"cannot replace {meta}: {error.strerror}. The new samples are in {self.data_path}"
            ) from None

    def _start_capture(self, block: IQBlock, tuning: Tuning, received_ns: int | None) -> None:
        captures, ns_per_sample = self.metadata.captures, 1e9 / self._info.sample_rate_hz
        if captures:
            self.lost_samples += (block.first_sample - self._next_sample) * (tuning == self._tuning)
        else:
            self._origin_sample = block.first_sample
            if received_ns is not None:
                self._origin_ns = received_ns - round(block.end_sample * ns_per_sample)
        index = block.first_sample - self._origin_sample
        capture = Capture(self.samples, index, frequency=float(tuning.center_hz))
        if tuning.gain_db != self._info.gain_db:
            capture.gain_db = tuning.gain_db
        self._tuning = tuning
        if self._origin_ns is not None:
            since_ns = round(block.first_sample * ns_per_sample)
            capture.datetime = format_time_ns(self._origin_ns + since_ns)
        captures.append(capture)

    def _to_int16(self, values: NDArray[np.float32]) -> NDArray[np.int16]:
        scaled = np.rint(values * 32768)
        self.clipped_values += int(np.count_nonzero(abs(scaled) > 32768))
        return np.asarray(np.clip(np.nan_to_num(scaled), -32768, 32767), np.int16)

    def _save(self) -> None:
        text = metadata_text(self.metadata)
        try:
            if not self._saved_captures:
                pair_paths(self.data_path, overwrite=False)
                self._partial.replace(self.data_path)
            self._saved_captures = len(self.metadata.captures)
            self._partial.write_bytes(text)
            self._partial.replace(self.meta_path)
        except OSError as error:
            self._partial.unlink(missing_ok=True)
            raise SensordError(f"cannot write {self.meta_path}: {error.strerror}") from None
        self._save_after = time.monotonic() + _SAVE_EVERY_S


def metadata_text(metadata: Metadata) -> bytes:
    return msgspec.json.format(msgspec.json.encode(metadata)) + b"\n"


def pair_paths(path: Path, overwrite: bool) -> tuple[Path, Path]:
    """The metadata and the data file that ``path`` names, if they may be written."""
    if path.is_dir():
        raise InputError(f"{path} is a folder: name the recording, such as {path / 'capture'}")
    base = path.with_suffix("") if path.suffix.lower() in (META, DATA, ".sigmf") else path
    pair = Path(f"{base}{META}"), Path(f"{base}{DATA}")
    for file in pair:
        if file.exists() and not overwrite:
            raise InputError(f"{file} exists: choose another name, or add --overwrite")
    return pair


def _first_free_pair(pair: tuple[Path, Path]) -> tuple[Path, Path]:
    """``pair`` itself, or else ``NAME.partial``, ``NAME.partial2`` and so on."""
    base, numbers = pair[0].with_suffix(""), itertools.chain([""], itertools.count(2))
    while any(file.exists() for file in pair):
        name = f"{base}.partial{next(numbers)}"
        pair = Path(name + META), Path(name + DATA)
    return pair
