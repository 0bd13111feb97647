"""SDRangel's ``.sdriq``: a header of 32 bytes, and then integers, I and Q interleaved."""

import struct
import zlib

from sensord.errors import InputError
from sensord.recording.contents import Contents
from sensord.recording.layout import Encoding, Recording, Segment, count_samples

_HEADER = struct.Struct("<IQQI4xI")
"""The rate, the centre, the start, the bits of a sample, and a CRC-32 of all that."""
_ENCODINGS = {16: Encoding("i", 2), 24: Encoding("i", 4, bits=24)}
_PROVENANCE = "from the SDRangel header"
_YEAR_2260_S = 9_151_488_000


def has_header(head: bytes) -> bool:
    if len(head) < _HEADER.size:
        return False
    *_, bits, checksum = _HEADER.unpack_from(head)
    return bits in _ENCODINGS and checksum == zlib.crc32(head[: _HEADER.size - 4])


def read_sdriq(contents: Contents) -> Recording:
    if not has_header(contents.head):
        raise InputError(
            "its SDRangel header is damaged, or has no checksum: repair it with SDRangel's "
            "rescuesdriq, or for bare IQ give --format"
        )
    rate, center, stamp, bits, _ = _HEADER.unpack_from(contents.head)
    encoding = _ENCODINGS[bits]
    count = count_samples(contents.path, contents.size - _HEADER.size, encoding, 1)
    # Older versions count seconds and newer ones milliseconds. The two overlap only in 1970.
    start_ms = stamp * 1000 if stamp < _YEAR_2260_S else stamp
    return Recording(
        contents.path,
        contents.open,
        encoding,
        1,
        (Segment(_HEADER.size, 0, count, float(center) or None),),
        float(rate) or None,
        start_time_ns=start_ms * 10**6 if 0 < start_ms < _YEAR_2260_S * 1000 else None,
        rate_provenance=_PROVENANCE,
        center_provenance=_PROVENANCE,
        start_provenance=_PROVENANCE,
    )
