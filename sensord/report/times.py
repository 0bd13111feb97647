"""Times and lengths of time as people type and read them, and intervals on the wall clock.

A ``zone`` of None is the machine's own.
"""

import re
from datetime import UTC, datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo

from sensord.history.reader.spans import Span

_UNITS = {"s": 1, "sec": 1, "second": 1, "m": 60, "min": 60, "minute": 60, "h": 3600, "hr": 3600}
_UNITS |= {"hour": 3600, "d": 86400, "day": 86400, "w": 604800, "week": 604800}
_LONGEST_S = 100 * 365 * 86400


def parse_length(text: str) -> int:
    """Read ``15m``, ``1.5 h`` or ``7 days`` as whole seconds."""
    match = re.fullmatch(
        r"(\d{1,12}(?:\.\d+)?) *([a-z]+?)(?:(?<=[a-z]{2})s)?", text.strip().lower()
    )
    if not match or match[2] not in _UNITS:
        raise ValueError(f"{text!r} is not a length of time: write it like 30s, 15m, 1h or 7d")
    seconds = round(float(match[1]) * _UNITS[match[2]], 6)
    if not (1 <= seconds <= _LONGEST_S and seconds.is_integer()):
        raise ValueError(f"{text!r} must be a whole number of seconds, from 1 s to 100 years")
    return int(seconds)


def parse_zone(text: str) -> tzinfo:
    if text.upper() == "UTC":
        return UTC
    try:
        return ZoneInfo(text)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"{text!r} is not a time zone: write UTC, or like Europe/Paris") from None


def parse_time(text: str, zone: tzinfo | None) -> float:
    """Read an ISO 8601 date or time, which is in ``zone`` unless it has an offset."""
    try:
        moment = datetime.fromisoformat(text.strip().upper())
    except ValueError:
        raise ValueError(
            f"{text!r} is not a time: write it like 2026-03-01, '2026-03-01 14:30' "
            "or 2026-03-01T14:30Z"
        ) from None
    if not 1900 <= moment.year <= 2200:
        raise ValueError(f"{text!r} is outside the years 1900 to 2200")
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=zone)
        if moment.timestamp() != moment.replace(fold=1).timestamp():
            raise ValueError(
                f"{text!r} is skipped or repeated when the clocks change: add its offset, "
                "as in 2026-10-25T02:30+02:00"
            )
    return moment.timestamp()


def local(time_s: float, zone: tzinfo | None) -> datetime:
    return datetime.fromtimestamp(time_s, UTC).astimezone(zone)


def format_length(seconds: float) -> str:
    """Write ``12 ms``, ``15 min`` or ``6.5 d``, to three figures."""
    units = [("d", 86400, 2), ("h", 3600, 1), ("min", 60, 1), ("s", 1, 0.9995), ("ms", 1e-3, 1)]
    name, size, _ = next((u for u in units if seconds >= u[1] * u[2]), ("µs", 1e-6, 0))
    value = seconds / size
    return f"{value:.0f} {name}" if value >= 100 else f"{value:.3g} {name}"


def interval_edges(spans: list[Span], interval_s: int, zone: tzinfo | None) -> list[float]:
    """Return the bounds of the intervals that the spans touch, cut to the first and last time.

    Intervals count from the first day's midnight by the wall clock, so that days stay days when
    the clocks change. The time between two spans becomes a single interval.
    """
    first, last = spans[0][0], spans[-1][1]
    step = timedelta(seconds=interval_s)
    midnight = datetime.fromtimestamp(first, zone).replace(
        hour=0, minute=0, second=0, microsecond=0
    )
    edges = {first, last}
    for start, end in spans:
        # An hour and a step earlier, since the wall clock may pass these times twice.
        wall = datetime.fromtimestamp(start - 3600, zone)
        wall = midnight + (wall - midnight) // step * step - step
        while (time_s := wall.timestamp()) < end + interval_s:
            repeat_s = max(time_s, wall.replace(fold=1).timestamp())
            edges.update(
                t for t in (time_s, repeat_s) if -interval_s < t - start and t < end + interval_s
            )
            wall += step
    return sorted(edge for edge in edges if first <= edge <= last)
