"""Frequencies, levels and durations as people type and read them."""

import math
import re

_EXPONENTS = {"": 0, "k": 3, "m": 6, "g": 9}
_FREQUENCY = re.compile(
    r"([+-]?(?:\d+\.?\d*|\.\d+))(?:e([+-]?\d{1,3}))?\s*([kmg]?)(?:hz|s/s|sps)?", re.IGNORECASE
)


def parse_hz(text: str) -> float:
    """Read ``433.92M``, ``12.5 kHz``, ``2.4 MS/s`` or ``1e6``. Case is ignored: ``m`` is mega."""
    if "," in text:
        raise ValueError(f"{text!r} has a comma, which is ambiguous: write it like 433.92M")
    match = _FREQUENCY.fullmatch(text.strip())
    if not match:
        raise ValueError(f"{text!r} is not a frequency: write it like 433.92M, 12.5 kHz or 1e6")
    digits, exponent, prefix = match.groups()
    # Scaling in the text rounds once, so that "433.92M" and 433.92e6 are the same number.
    hz = float(f"{digits}e{int(exponent or 0) + _EXPONENTS[prefix.lower()]}")
    if not math.isfinite(hz):
        raise ValueError(f"{text!r} is too large to be a frequency")
    return hz


def parse_hz_range(text: str) -> tuple[float, float]:
    """Read ``LOW:HIGH``, such as ``433.9M:433.95M``."""
    ends = text.split(":")
    if len(ends) != 2:
        raise ValueError(f"{text!r} is not a frequency range: write it like 433.9M:433.95M")
    low, high = map(parse_hz, ends)
    if low > high:
        raise ValueError(
            f"{text!r} runs from {format_hz(low)} down to {format_hz(high)}: swap them"
        )
    return low, high


def format_hz(hz: float) -> str:
    """Write ``433.92 MHz``, to a tenth of a hertz. `parse_hz` reads it back."""
    prefix = next((p for p in "GMk" if abs(hz) >= 10 ** _EXPONENTS[p.lower()]), "")
    exponent = _EXPONENTS[prefix.lower()]
    number = f"{hz / 10**exponent:z.{exponent + 1}f}".rstrip("0").rstrip(".")
    return f"{number} {prefix}Hz"


def format_width(hz: float) -> str:
    """A measured width, to three figures."""
    return format_hz(float(f"{hz:.3g}"))


def format_level(level_dbfs: float | None, full_scale_dbm: float | None = None) -> str:
    """In dBm where the full scale is known."""
    if level_dbfs is None:
        return "-"
    if full_scale_dbm is None:
        return f"{level_dbfs:z.1f} dBFS"
    return f"{level_dbfs + full_scale_dbm:z.1f} dBm"


def format_share(share: float) -> str:
    """To three figures."""
    return f"{100 * share:.3g}%"


def format_interval(low: float = math.nan, high: float = math.nan) -> str:
    """Of a share."""
    return "-" if math.isnan(low) else f"{100 * low:.1f} to {100 * high:.1f}%"


def format_seconds(seconds: float) -> str:
    return f"{seconds:,.2f} s" if seconds >= 0.9995 else f"{seconds * 1e3:.3g} ms"
