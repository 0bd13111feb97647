"""The folder of clips, which may hold the user's own files too."""

import hashlib
import json
import shutil
import stat
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, BinaryIO

import msgspec

from sensord.errors import InputError
from sensord.files import is_read_only, reserve_bytes
from sensord.recording.metadata import DATA, META, Metadata
from sensord.recording.writer import metadata_text

_MOST_METADATA_BYTES = 1 << 22
_TOGETHER_S = 5.0
"""A clip's two files are written within this time of each other."""

Document = dict[str, Any]


def description_of(name: str) -> str:
    """The mark of a clip. Under any other name, the file is the user's."""
    return f"Clip {name}"


def sealed_description(name: str, document: Document, data_bytes: int) -> str:
    """The mark of a finished clip. It has a hash of the other metadata, so that an edit shows."""
    rest = document | {"global": document["global"] | {"core:description": None}}
    digest = hashlib.sha256(json.dumps([rest, data_bytes], sort_keys=True).encode())
    return f"{description_of(name)}, checksum {digest.hexdigest()[:16]}"


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            path.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=path).close()
        except OSError as error:
            raise InputError(
                f"cannot keep clips in {path}: {error.strerror}: choose another folder"
            ) from None

    def pair(self, name: str) -> tuple[Path, Path]:
        return self.path / f"{name}{META}", self.path / f"{name}{DATA}"

    def names(self) -> set[str]:
        """Those that are taken, whoever wrote the files."""
        return {file.stem for file in self.path.glob("*.sigmf-*")}

    def clips(self) -> tuple[dict[str, int], set[str]]:
        """The size in bytes of each that is as it was written, oldest first; and the edited."""
        found, edited = [], set()
        for name in self.names():
            if self.is_untouched(name):
                with suppress(FileNotFoundError):
                    found.append((self.pair(name)[0].stat().st_mtime_ns, name, self.size_of(name)))
            elif self._read(name):
                edited.add(name)
        return {name: size for _, name, size in sorted(found)}, edited

    def size_of(self, name: str) -> int:
        return sum(file.lstat().st_size for file in self.pair(name) if file.is_file())

    def spare_bytes(self) -> int:
        """What the disk can give to clips, which is negative if they should give some back.

        The history stops at its reserve, so as much again is left for it to grow into.
        Some file systems state no size.
        """
        disk = shutil.disk_usage(self.path)
        return disk.free - 2 * reserve_bytes(disk.total) if disk.total else sys.maxsize

    def open(self, name: str, file_name: str) -> BinaryIO | None:
        """One of the clip's two files."""
        with suppress(OSError):
            if (path := self.path / file_name) in self.pair(name) and self._read(name):
                return path.open("rb")
        return None

    def remove(self, name: str) -> int:
        """Return the bytes freed. An edited clip, or whatever has taken its place, is left."""
        if not self.is_untouched(name):
            return 0
        size = self.size_of(name)
        for file in reversed(self.pair(name)):
            file.unlink(missing_ok=True)
        return size

    def is_untouched(self, name: str) -> bool:
        """Whether it is a clip, and has been neither edited nor made read-only."""
        if not (read := self._read(name)):
            return False
        (text, document), (meta, data) = read, self.pair(name)
        try:
            if is_read_only(meta) or is_read_only(data):
                return False
            samples = data.stat()
            later_s = meta.stat().st_mtime - samples.st_mtime
            if (mark := document["global"]["core:description"]) != description_of(name):
                sealed = sealed_description(name, document, samples.st_size)
                return bool(mark == sealed) and later_s >= 0  # the metadata is written last
            # With no checksum, it is from version 0.2.0 or was cut off by a crash.
            metadata = msgspec.json.decode(text, type=Metadata)
        except (OSError, msgspec.MsgspecError):
            return False
        as_written = text == metadata_text(metadata) and len(metadata.annotations) <= 1
        return as_written and abs(later_s) < _TOGETHER_S

    def _read(self, name: str) -> tuple[bytes, Document] | None:
        """The metadata, if it bears the mark of the clip of this name."""
        meta, data = self.pair(name)
        try:
            if data.is_symlink() or not stat.S_ISREG(meta.lstat().st_mode):
                return None
            with meta.open("rb") as file:
                document = json.loads(text := file.read(_MOST_METADATA_BYTES))
            top = document["global"]
            mark = top["core:recorder"], str(top["core:description"]).partition(",")[0]
        except (OSError, ValueError, KeyError, TypeError, RecursionError):
            return None
        return (text, document) if mark == ("sensord", description_of(name)) else None
