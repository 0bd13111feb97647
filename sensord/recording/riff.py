"""Walking the chunks of a WAV file, whose sizes cannot all be trusted.

A recorder that is killed leaves the size of its samples at zero or at some earlier value, and one
that passes 4 GiB lets it wrap. So the size counts only if a chunk or the file's end comes next.
"""

import logging
import re
import struct
from collections.abc import Iterator
from io import BufferedIOBase
from typing import NamedTuple

from sensord.errors import InputError
from sensord.recording.contents import Contents

log = logging.getLogger(__name__)

_HEADER = struct.Struct("<4sI")
_FIRST_CHUNK = 12
_WRAP = 1 << 32
_MAX_BODY_BYTES = 1 << 16
_MAX_OTHER_CHUNKS = 256
_ID3V1_BYTES = 128
_WANTED = (b"fmt ", b"ds64", b"auxi", b"kiwi")
_KNOWN = (*_WANTED, b"data", b"LIST", b"id3 ", b"ID3 ", b"RIFF", b"RF64")
_NAME = re.compile(rb"[\w ]{4}")


class Chunk(NamedTuple):
    name: bytes
    offset: int
    size: int
    """Of the body, as far as the file holds it."""
    body: bytes = b""
    """The start of it, and only for the chunks that describe the samples."""


def walk(contents: Contents) -> Iterator[Chunk]:
    """Every chunk in turn. The file is read forwards, so that it may be compressed."""
    path, end = contents.path, contents.size
    position, others, data_chunks, long_size = _FIRST_CHUNK, 0, 0, None
    with contents.open() as file:
        header = _header_at(file, position)
        while header:
            (name, size), offset = header, position + _HEADER.size
            others += name not in (b"data", b"kiwi")
            if others > _MAX_OTHER_CHUNKS:
                raise InputError(
                    f"its WAV header is damaged, or has over {_MAX_OTHER_CHUNKS} chunks of tags: "
                    "export it again"
                )
            if name in (b"RIFF", b"RF64"):
                raise InputError("it is several WAV files joined end to end: give one at a time")
            body = file.read(min(size, _MAX_BODY_BYTES)) if name in _WANTED else b""
            if name == b"ds64":
                (long_size,) = struct.unpack_from("<Q", body, 8)
            first_data = name == b"data" and not data_chunks
            data_chunks += name == b"data"
            if first_data and long_size is not None:
                size = long_size
            if name == b"data" and size > end - offset:
                log.warning("%s: the file ends before its header says; reading what is there", path)
            size = min(size, end - offset)
            position = offset + size + size % 2
            header = _header_at(file, position)
            follows = _tags_or_chunk(file, header, position, end)
            if first_data and not follows:
                size, header = _true_size(file, offset, size, end)
                position, follows = offset + size, True
                if long_size is not None or size < _WRAP:
                    log.warning(
                        "%s: the samples go on past the size in its header; reading all", path
                    )
            yield Chunk(name, offset, size, body)
            if data_chunks and not follows:
                log.warning("%s: its last %d bytes are damaged, and not read", path, end - position)
                return
            if data_chunks and header and _is_tag(header[0], end - position):
                return


def _header_at(file: BufferedIOBase, position: int) -> tuple[bytes, int] | None:
    file.seek(position)
    data = file.read(_HEADER.size)
    return _HEADER.unpack(data) if len(data) == _HEADER.size else None


def _is_tag(name: bytes, remaining: int) -> bool:
    """Music players append ID3 tags with no chunk around them."""
    version_1 = name.startswith(b"TAG") and remaining == _ID3V1_BYTES
    return version_1 or name in (b"ID3\2", b"ID3\3", b"ID3\4")


def _tags_or_chunk(
    file: BufferedIOBase, header: tuple[bytes, int] | None, position: int, end: int
) -> bool:
    """Whether what comes at ``position`` is anything but samples, which can spell a name too."""
    if header is None or header[0] in _KNOWN or _is_tag(header[0], end - position):
        return True
    name, size = header
    after = position + _HEADER.size + size
    if not _NAME.fullmatch(name) or after > end:
        return False
    following = _header_at(file, after + size % 2)
    file.seek(position + _HEADER.size)
    if following is None or following[0] in _KNOWN:
        return True
    return bool(_NAME.fullmatch(following[0])) and following[1] < end - after


def _true_size(
    file: BufferedIOBase, offset: int, size: int, end: int
) -> tuple[int, tuple[bytes, int] | None]:
    """The size of samples that go on past ``size``, and the header of the chunk after them."""
    unwrapped = size + (end - offset - size) // _WRAP * _WRAP
    if unwrapped > size:
        header = _header_at(file, offset + unwrapped)
        if header and header[0] in _KNOWN:
            return unwrapped, header
    return end - offset, None
