"""Bearings and arrays in words."""

from sensord.bearings import AntennaArray
from sensord.frames import Bearing
from sensord.units import format_width

_REASONS = {
    "poor_fit": "poor fit",
    "weak": "too weak",
    "too_few_antennas": "too few antennas",
    "uncalibrated": "not calibrated",
    "ambiguous": "ambiguous",
}
_LISTED_CANDIDATES = 4


def format_bearing(bearing: Bearing) -> str:
    """Such as ``41.3° ± 0.2°``, ``41° or 139°`` or ``poor fit``."""
    if bearing.deg is not None:
        return f"{round(bearing.deg, 1) % 360:.1f}° ± {max(bearing.error_deg or 0, 0.1):.1f}°"
    if 1 < len(bearing.candidates_deg) <= _LISTED_CANDIDATES:
        return " or ".join(f"{round(deg) % 360}°" for deg in bearing.candidates_deg)
    return _REASONS[bearing.reason or "weak"]


def describe_ambiguity(array: AntennaArray, band_hz: tuple[float, float]) -> list[str]:
    """Where the array is unambiguous, and what that means for this band."""
    if (clear := array.unambiguous_hz()) is None:
        return ["ambiguous at every frequency: some bearings will be only candidates"]
    span = "from {} to {}".format(*map(format_width, clear))
    lines = [f"unambiguous {span}"]
    if array.is_line and not array.front_only:
        lines = [f"ambiguous between front and back, as any line is; otherwise unambiguous {span}"]
    if band_hz[0] < clear[0]:
        lines.append("too small for this band, so errors will be large: spread the antennas")
    if band_hz[1] > clear[1]:
        lines.append("too wide for this band, so some bearings will be only candidates")
    return lines
