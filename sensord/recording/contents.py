"""The bytes of a single file, decompressed as they are read if it is compressed."""

import bz2
import gzip
import lzma
import os
from functools import cached_property, partial
from pathlib import Path
from typing import cast

from sensord.errors import InputError
from sensord.recording.layout import Opener

_Magic = bytes | tuple[bytes, ...]

_HEAD_BYTES = 1 << 14
_COMPRESSORS = {
    ".gz": (b"\x1f\x8b\x08", gzip.GzipFile),
    ".xz": (b"\xfd7zXZ\0", lzma.LZMAFile),
    ".bz2": (tuple(b"BZh%d1AY&SY" % level for level in range(1, 10)), bz2.BZ2File),
}


def is_compressed(head: bytes) -> bool:
    return any(head.startswith(cast(_Magic, magic)) for magic, _ in _COMPRESSORS.values())


class Contents:
    """``name`` lacks the compressor's extension, and ``head`` is enough to tell the format by."""

    def __init__(self, path: Path) -> None:
        self.path, suffix = path, path.suffix.lower()
        self.name = path.stem if suffix in _COMPRESSORS else path.name
        self.open: Opener = lambda: path.open("rb")
        self.head = self._read_head()
        for magic, stream in _COMPRESSORS.values():
            if self.head.startswith(cast(_Magic, magic)):
                self.open = partial(stream, path)
                self.head = self._read_head()
                return
        if suffix in _COMPRESSORS:
            raise InputError(
                f"it is not compressed as {suffix} says: if it has been unpacked, rename it "
                f"to {self.name}"
            )

    @cached_property
    def size(self) -> int:
        """This takes a pass over a compressed file: gzip keeps only its last part's, mod 4 GiB."""
        with self.open() as file:
            return file.seek(0, os.SEEK_END)

    def _read_head(self) -> bytes:
        with self.open() as file:
            return file.read(_HEAD_BYTES)
