"""WAV with I on the left and Q on the right.

Only the headers are parsed. General WAV readers load the whole file, stop at the first ``data``
chunk, or believe the wrong sizes that recorders leave behind.
"""

import logging
import re
import struct
from dataclasses import replace

from sensord.errors import InputError
from sensord.recording.auxi import Auxi, parse_auxi
from sensord.recording.contents import Contents
from sensord.recording.kiwi import GpsStamps
from sensord.recording.layout import Encoding, Recording, count_samples
from sensord.recording.riff import walk

log = logging.getLogger(__name__)

_PCM, _FLOAT, _EXTENSIBLE = 1, 3, 0xFFFE
_ENCODINGS = {
    (_PCM, 8): Encoding("u", 1),
    **{(_PCM, bits): Encoding("i", bits // 8) for bits in (16, 24, 32)},
    **{(_FLOAT, bits): Encoding("f", bits // 8) for bits in (32, 64)},
}
_AUDIO_NAME = re.compile(r"Hz_AF\.wav|^audio_\d+Hz_|^gqrx_\d{8}_\d{6}_\d+\.wav")


def has_header(head: bytes) -> bool:
    return head.startswith((b"RIFF", b"RF64", b"BW64")) and head.startswith(b"WAVE", 8)


def read_wav(contents: Contents) -> Recording:
    if not has_header(contents.head):
        raise InputError("its WAV header is damaged: for bare IQ, give --format")
    try:
        recording = _read_chunks(contents)
    except (struct.error, KeyError):
        raise InputError("its WAV header is damaged: copy or export it again") from None
    if _AUDIO_NAME.search(contents.name):
        log.warning("%s is named as demodulated audio: record baseband for IQ", contents.path)
    return recording


def _read_chunks(contents: Contents) -> Recording:
    bodies: dict[bytes, bytes] = {}
    timeline = None
    for chunk in walk(contents):
        if chunk.name != b"data":
            bodies[chunk.name] = chunk.body
            continue
        if timeline is None:
            encoding, rate = _parse_format(bodies[b"fmt "])
            timeline = GpsStamps(2 * encoding.size, rate)
        if chunk.size >= 2 * encoding.size:
            count = count_samples(contents.path, chunk.size, encoding, 1)
            timeline.add(chunk.offset, count, bodies.pop(b"kiwi", b""))
    if timeline is None:
        raise KeyError("data")
    if not timeline.segments:
        raise InputError("it holds no samples: check that the recording or the copy finished")
    auxi = parse_auxi(contents.path, bodies[b"auxi"]) if b"auxi" in bodies else Auxi()
    return Recording(
        contents.path,
        contents.open,
        encoding,
        1,
        tuple(replace(segment, center_hz=auxi.center_hz) for segment in timeline.segments),
        float(rate) or None,
        start_time_ns=auxi.start_time_ns,
        rate_provenance="from the WAV header",
        center_provenance=auxi.center_provenance,
        start_provenance=auxi.start_provenance,
    )


def _parse_format(body: bytes) -> tuple[Encoding, int]:
    tag, channels, rate, _, _, bits = struct.unpack_from("<HHIIHH", body)
    if tag == _EXTENSIBLE:
        (tag,) = struct.unpack_from("<H", body, 24)
    if channels != 2:
        raise InputError(f"IQ needs a WAV with 2 channels, I and Q, and this has {channels}")
    if (tag, bits) not in _ENCODINGS:
        raise InputError("its samples are compressed: save the WAV as PCM or as floats")
    return _ENCODINGS[tag, bits], rate
