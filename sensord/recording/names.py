"""What a file's name says of its sample rate, its centre frequency and its start time."""

import logging
import re
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from sensord.errors import InputError
from sensord.recording.layout import epoch_ns
from sensord.units import format_hz, parse_hz

log = logging.getLogger(__name__)

GQRX = re.compile(r"gqrx_\d{8}_\d{6}_(?P<center>\d+)_(?P<rate>\d+)_fc", re.IGNORECASE)
SATDUMP = re.compile(r"_(?P<rate>\d+)SPS_(?P<center>\d+)Hz")

# Universal Radio Hacker writes "_" for the decimal point, and may add the bandwidth in Hz.
_URH_NUMBER = r"\d{1,4}(?:_\d{1,3})?[KMG]?"
_URH = re.compile(rf"(?:^|-)(?P<center>{_URH_NUMBER})Hz-(?P<rate>{_URH_NUMBER})Sps(?![^\W_])")
_TUNINGS = {
    "Gqrx": GQRX,
    "SatDump": SATDUMP,
    "Universal Radio Hacker": _URH,
    "KiwiSDR": re.compile(r"(?<!\d)\d{8}T\d{6}Z_(?P<center>\d+)_(?:.*_)?iq\.wav"),
    "SDR#": re.compile(r"SDRSharp_\d{8}_\d{6}Z?_(?P<center>\d+k?)Hz"),
    "HDSDR": re.compile(r"HDSDR_\d{8}_\d{6}Z?_(?P<center>\d+k)Hz"),
    "SDR++": re.compile(r"baseband_(?P<center>\d+)Hz_\d\d-\d\d-\d\d_"),
}

_NUMBER = r"(?<![^\W_])(?<!\d[.,])\d[\d.,]*"
# A lower-case "m" alone is metres or minutes.
_CENTER = re.compile(rf"{_NUMBER}(?:M|(?i:[kMG]?Hz))(?![^\W_])")
_RATE = re.compile(rf"{_NUMBER}(?i:k|[kMG]?sps)(?![^\W_])")
_LOOSE_DIGITS = re.compile(r"(?<![^\W_])(?<!\d[.,])([1-9]\d{0,3})[_-]\Z")

_SDRANGEL_TIME = r"(\d{4}-\d\d-\d\dT\d\d_\d\d_\d\d_\d{3})(?!\d)"
_SATDUMP_TIME = r"\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d"
_TIMES = (
    # The pattern, how to read its group, and whether that is UTC.
    (r"(?<!\d)(\d{8}_\d{6})Z", "%Y%m%d_%H%M%S", True),  # SDR# and HDSDR
    (r"(?<!\d)(\d{8}T\d{6})Z", "%Y%m%dT%H%M%S", True),  # KiwiSDR
    (r"(?i)gqrx_(\d{8}_\d{6})_", "%Y%m%d_%H%M%S", True),
    (_SDRANGEL_TIME, "%Y-%m-%dT%H_%M_%S_%f", True),
    (rf"({_SATDUMP_TIME}-\d{{3}})_\d+SPS_", "%Y-%m-%d_%H-%M-%S-%f", True),
    # Some releases of SatDump put the Unix time where the milliseconds belong.
    (rf"({_SATDUMP_TIME})(?:-[\d.]+)?_\d+SPS_", "%Y-%m-%d_%H-%M-%S", True),
    (r"(?:SDRSharp|HDSDR)_(\d{8}_\d{6})_", "%Y%m%d_%H%M%S", False),
    (r"\dHz_(\d\d-\d\d-\d\d_\d\d-\d\d-\d{4})(?!\d)", "%H-%M-%S_%d-%m-%Y", False),  # SDR++
)


class Named(NamedTuple):
    hz: float
    provenance: str


class NamedTime(NamedTuple):
    time_ns: int
    utc: bool
    """If not, the name gives no zone, and this computer's was used."""


def rate_from_name(path: Path) -> Named | None:
    """By a recorder's pattern, or as rtl_433 has it: ``250k``, or sps, ksps or Msps."""
    return by_recorder(path, "rate") or _only(_RATE, path, "--sample-rate (sample_rate_hz)")


def center_from_name(path: Path, rate_hz: float) -> Named | None:
    """By a recorder's pattern, or as rtl_433 has it: ``433.92M``, or Hz, kHz, MHz or GHz.

    People write sample rates in MHz too, so outside a pattern ``rate_hz`` is no centre.
    """
    return by_recorder(path, "center") or _only(_CENTER, path, "--center (center_hz)", rate_hz)


def by_recorder(path: Path, field: str) -> Named | None:
    """The "center" or the "rate", if a known recorder's pattern has a place for it."""
    for recorder, pattern in _TUNINGS.items():
        if field in pattern.groupindex and (match := pattern.search(path.name)):
            return Named(parse_hz(match[field].replace("_", ".")), f"from the {recorder} name")
    return None


def start_from_name(path: Path) -> NamedTime | None:
    for pattern, layout, utc in _TIMES:
        if match := re.search(pattern, path.name):
            try:
                moment = datetime.strptime(match[1], layout)
                moment = moment.replace(tzinfo=UTC) if utc else moment.astimezone()
                return NamedTime(epoch_ns(moment), utc)
            except (ValueError, OverflowError):
                log.warning("%s: %s in its name is not a date and time", path, match[1])
    return None


def _only(
    pattern: re.Pattern[str], path: Path, setting: str, but_hz: float | None = None
) -> Named | None:
    try:
        matches = {parse_hz(match[0]): match for match in pattern.finditer(path.name)}
    except ValueError as error:
        raise InputError(f"in its name, {error}, or give {setting}") from None
    found = [(hz, match) for hz, match in matches.items() if hz != but_hz]
    if len(found) > 1:
        words = " and ".join(match[0] for _, match in found)
        raise InputError(f"its name has both {words}: give {setting}")
    if not found:
        return None
    hz, match = found[0]
    whole = _LOOSE_DIGITS.search(path.name[: match.start()])
    if whole and re.fullmatch(r"\d{1,3}\D+", match[0]):
        log.warning(
            "%s: %s in its name is read as %s; if it means %s, give %s",
            *(path, whole[0] + match[0], format_hz(hz), f"{whole[1]}.{match[0]}", setting),
        )
    return Named(hz, f"from {match[0]} in the name")
