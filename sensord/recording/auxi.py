"""The ``auxi`` chunk, in which SDR programs note a WAV's centre frequency and start time."""

import logging
import struct
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from sensord.recording import names
from sensord.recording.layout import UNSTATED, epoch_ns

log = logging.getLogger(__name__)

_BINARY = struct.Struct("<HH2x5H16xI")
"""SpectraVue's: the start and the stop as Windows SYSTEMTIMEs, and then the centre in hertz."""
_XML_STARTS = (b"<", b"\xff\xfe<", b"\xef\xbb\xbf<")
_PROVENANCE = "from the WAV's auxi chunk"
_ZONE_STEP_S, _MAX_ZONE_S, _STAMP_SKEW_S = 900, 14 * 3600, 2


class Auxi(NamedTuple):
    center_hz: float | None = None
    start_time_ns: int | None = None
    center_provenance: str = UNSTATED
    start_provenance: str = UNSTATED


def parse_auxi(path: Path, body: bytes) -> Auxi:
    """What cannot be read is left out, with a warning, as the samples are good without it."""
    try:
        # No year from 1970 to 2259 begins with these two bytes, though 2108 begins with "<".
        xml = body.startswith(_XML_STARTS) and not body.startswith(b"<\x08")
        return _from_xml(body) if xml else _from_binary(path, body)
    except (ValueError, LookupError, OverflowError, OSError, struct.error, ElementTree.ParseError):
        log.warning("%s: its auxi chunk is damaged, so its frequency and time are not used", path)
        return Auxi()


def _from_xml(body: bytes) -> Auxi:
    """SDR Console's. It is parsed only as far as needed, because zeros pad it."""
    parser: ElementTree.XMLPullParser[ElementTree.Element] = ElementTree.XMLPullParser(["start"])
    parser.feed(body)
    for event in parser.read_events():
        element = event[-1]
        if isinstance(element, ElementTree.Element) and "RadioCenterFreq" in element.attrib:
            fields, start = element.attrib, None
            if seconds := int(fields.get("UTCSeconds") or 0):
                start = epoch_ns(datetime.fromtimestamp(seconds, UTC))
            elif text := fields.get("CurrentTimeUTC"):
                start = epoch_ns(datetime.strptime(text, "%d-%m-%Y %H:%M:%S").replace(tzinfo=UTC))
            return Auxi(float(fields["RadioCenterFreq"]) or None, start, _PROVENANCE, _PROVENANCE)
    raise KeyError("RadioCenterFreq")


def _from_binary(path: Path, body: bytes) -> Auxi:
    year, month, day, hour, minute, second, millisecond, center = _BINARY.unpack_from(body)
    start = None
    if year:
        moment = datetime(year, month, day, hour, minute, second, 1000 * millisecond, UTC)
        start = epoch_ns(moment)
    return Auxi(
        None if _has_wrapped(path, center) else float(center) or None,
        None if start is None or _is_local(path, start) else start,
        _PROVENANCE,
        f"{_PROVENANCE}, taken as UTC",
    )


def _has_wrapped(path: Path, center_hz: int) -> bool:
    """Whether the name has the same frequency, before 32 bits cut it down from over 4.29 GHz."""
    named = names.by_recorder(path, "center")
    return named is not None and named.hz >= 1 << 32 and abs(named.hz % (1 << 32) - center_hz) < 1e3


def _is_local(path: Path, start_ns: int) -> bool:
    """Whether a UTC time in the name is a time zone away. SDRangel's chunk is in local time."""
    named = names.start_from_name(path)
    if not named or not named.utc:
        return False
    apart_s = abs(start_ns - named.time_ns) / 1e9
    zone_s = round(apart_s / _ZONE_STEP_S) * _ZONE_STEP_S
    return 0 < zone_s <= _MAX_ZONE_S and abs(apart_s - zone_s) <= _STAMP_SKEW_S
