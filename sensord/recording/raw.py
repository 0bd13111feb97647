"""Bare interleaved IQ, and the names of its formats."""

import logging
import re
from dataclasses import replace
from pathlib import Path

from sensord.errors import InputError
from sensord.recording.contents import Contents
from sensord.recording.floats import check_floats
from sensord.recording.layout import Encoding, Recording, Segment, count_samples
from sensord.recording.names import GQRX, SATDUMP

log = logging.getLogger(__name__)

_ALIASES = {
    "cu8": "cu8 complex16u",
    "ci8": "cs8 sc8 s8 complex16s",
    "cu16": "cu16 complex32u",
    "ci16": "cs16 sc16 s16 complex32s",
    "ci32": "cs32 sc32",
    "cf32": "cf32 fc32 f32 cfile complex",
    "cf64": "cf64 fc64",
}
FORMATS = {
    name: Encoding.parse(datatype)
    for datatype, names in _ALIASES.items()
    for name in (datatype, *names.split())
}

_SATDUMP_FORMATS = "s8", "s16", "f32"
"""Other programs give these extensions to real samples, such as audio."""

# Inside a name, "complex" and "cfile" are mere words, and "S8" is a signal's strength.
_CODES = "|".join(name for name in FORMATS if not (name.isalpha() or name in _SATDUMP_FORMATS))
_INSIDE = re.compile(rf"(?<![^\W_])({_CODES})(?:_?([lb])e)?(?![^\W_])")
_RTL_433 = re.compile(r"g(?:file)?\d{3,}[._]")
ADVICE = "give --format as cu8, cs8, cs16 or cf32 (format in a configuration)"


def read_raw(contents: Contents, format: str | None, antennas: int) -> Recording:
    encoding = parse_format(format) if format else _encoding_from_name(contents)
    segments = (Segment(0, 0, count_samples(contents.path, contents.size, encoding, antennas)),)
    recording = Recording(contents.path, contents.open, encoding, antennas, segments)
    check_floats(recording, ADVICE)
    return recording


def parse_format(format: str) -> Encoding:
    if format not in FORMATS:
        raise InputError(
            f"{format!r} is not a format that sensord knows: {ADVICE}, or use SigMF or WAV"
        )
    return FORMATS[format]


def is_rtl_433(name: str) -> bool:
    """Whether it is named as rtl_433 numbers the signals that it saves."""
    return bool(_RTL_433.match(name.lower()))


def _encoding_from_name(contents: Contents) -> Encoding:
    name = contents.name.lower()
    extension = Path(name).suffix[1:]
    if extension in FORMATS and extension not in _SATDUMP_FORMATS:
        return FORMATS[extension]
    inside = {
        replace(FORMATS[match[1]], byte_order=">" if match[2] == "b" else "<"): match[0]
        for match in _INSIDE.finditer(name)
    }
    if len(inside) > 1:
        raise InputError(f"its name has both {' and '.join(inside.values())}: {ADVICE}")
    if inside:
        return next(iter(inside))
    if GQRX.search(name):
        return FORMATS["cf32"]
    if extension == "data":
        if not is_rtl_433(name):
            log.warning(
                "%s: .data is read as cu8, which rtl_433 wrote; for another format, give --format",
                contents.path,
            )
        return FORMATS["cu8"]
    if extension in _SATDUMP_FORMATS and not SATDUMP.search(contents.name):
        log.warning(
            "%s: .%s is read as I and Q in turn, as SatDump writes it; audio must be made IQ first",
            *(contents.path, extension),
        )
    if not extension:
        raise InputError(f"it has no extension: {ADVICE}, or use SigMF or WAV")
    return parse_format(extension)
