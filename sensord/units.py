"""Frequencies, positions, levels and durations as people type and read them."""

import math
import re

LEAST_TUNING_HZ = 1e3
"""A lower rate or centre is far more likely a number of megahertz."""

_EXPONENTS = {"": 0, "k": 3, "m": 6, "g": 9}
_FREQUENCY = re.compile(
    r"(?P<number>(?P<digits>[+-]?(?:\d+\.?\d*|\.\d+))(?:e(?P<exponent>[+-]?\d{1,3}))?)\s*"
    r"(?P<unit>(?P<prefix>[kmg]?)(?:hz|s/s|sps)?)",
    re.IGNORECASE,
)
_LEAST_RATIO = 2e-3
"""Of a range's ends. A smaller bare end, as in ``900:1.2G`` or ``100530:100.55M``, is unclear."""

# Word processors and maps put curly quotes and primes for the marks of minutes and seconds.
_MINUTE, _SECOND = "['\u2019\u2032]", "(?:[\"\u201d\u2033]|['\u2019\u2032]{2})"
_DEGREES = re.compile(
    r"([NSEW]?)\s*([+-]?)(\d{1,3}(?:\.\d+)?)"
    r"(?:[°º:\s]+(\d\d?(?:\.\d+)?)"
    rf"(?:(?:{_MINUTE}\s*|[:\s]+)(\d\d?(?:\.\d+)?){_SECOND}?|{_MINUTE})?|\s*[°º])?\s*([NSEW]?)"
)


def parse_hz(text: str) -> float:
    """Read ``433.92M``, ``12.5 kHz``, ``2.4 MS/s`` or ``1e6``. Case is ignored: ``m`` is mega."""
    if "," in text:
        raise ValueError(f"{text!r} has a comma, which is ambiguous: write it like 433.92M")
    match = _FREQUENCY.fullmatch(text.strip())
    if not match:
        raise ValueError(f"{text!r} is not a frequency: write it like 433.92M, 12.5 kHz or 1e6")
    digits, exponent, prefix = match.group("digits", "exponent", "prefix")
    # Scaling in the text rounds once, so that "433.92M" and 433.92e6 are the same number.
    hz = float(f"{digits}e{int(exponent or 0) + _EXPONENTS[prefix.lower()]}")
    if not math.isfinite(hz):
        raise ValueError(f"{text!r} is too large to be a frequency")
    return hz


def parse_hz_range(text: str) -> tuple[float, float]:
    """Read ``LOW:HIGH``, such as ``433.9M:433.95M`` or ``118:137M``.

    A unit that is written once serves both ends if that leaves them in order, unless they are
    nearer in size with the bare end in hertz, as in ``433.9M:434000000``.
    """
    ends = text.split(":")
    if len(ends) != 2:
        raise ValueError(f"{text!r} is not a frequency range: write it like 433.9M:433.95M")
    readings = [(parse_hz(ends[0]), parse_hz(ends[1]))]
    parts = [match for end in ends if (match := _FREQUENCY.fullmatch(end.strip()))]
    if one_unit := sum(bool(part["unit"]) for part in parts) == 1:
        prefix = "".join(part["prefix"] for part in parts)
        low, high = (parse_hz(part["number"] + prefix) for part in parts)
        readings.insert(0, (low, high))
    if not (ordered := [(low, high) for low, high in readings if low <= high]):
        low, high = readings[0]
        raise ValueError(
            f"{text!r} runs from {format_hz(low)} down to {format_hz(high)}: swap them, to put "
            "the lower edge first"
        )
    low, high = chosen = max(ordered, key=_ratio)
    if one_unit and chosen != readings[0] and 0 < _ratio(chosen) < _LEAST_RATIO:
        raise ValueError(
            f"{text!r} would run from {format_hz(low)} to {format_hz(high)}: give each end its "
            "unit, and put the lower first, like 900M:1.2G"
        )
    return chosen


def _ratio(ends: tuple[float, float]) -> float:
    smaller, larger = sorted(map(abs, ends))
    return smaller and smaller / larger


def parse_degrees(text: str, hemispheres: str) -> float:
    """Read ``53°21'N``, ``N 53 21 30.5`` or ``-6.26``. ``hemispheres`` is ``NS`` or ``EW``."""
    advice = f"write it like 53.35 or 53°21'{hemispheres[0]}"
    match = _DEGREES.fullmatch(text.strip().upper().replace("\N{MINUS SIGN}", "-"))
    if not match:
        raise ValueError(f"{text!r} is not in degrees: {advice}")
    before, sign, *numbers, after = match.groups()
    if (letter := before + after) and (sign or letter not in list(hemispheres)):
        raise ValueError(f"{text!r} must have one of {', '.join(hemispheres)} or a sign: {advice}")
    parts = [float(number) for number in numbers if number]
    if any(part >= 60 for part in parts[1:]) or any(part % 1 for part in parts[:-1]):
        raise ValueError(
            f"{text!r} must have minutes and seconds under 60, and decimals only at its end"
        )
    degrees = round(sum(part / 60**place for place, part in enumerate(parts)), 9)
    return -degrees if sign == "-" or letter == hemispheres[1] else degrees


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
