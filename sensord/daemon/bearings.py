"""The latest bearing in each channel and at each signal's frequency, for the status."""

from msgspec.structs import replace

from sensord.frames import Findings, Transmission
from sensord.messages import BearingStatus

KEPT_S = 60.0
MOST = 128


class RecentBearings:
    def __init__(self, *, events: bool = True) -> None:
        self._events = events
        self._latest: dict[str, tuple[float, BearingStatus]] = {}
        """With when each came, the oldest first."""

    def add(self, findings: Findings, now_s: float) -> None:
        ended = [report for report in (*findings.events, *findings.signals) if report.bearing]
        over = {report.id for report in ended}
        for report in (*ended, *(each for each in findings.ongoing if each.id not in over)):
            if self._events or not report.channel:
                key = self._key(report)
                self._latest.pop(key, None)
                self._latest[key] = now_s, BearingStatus.of(findings, report, report.id not in over)
        while len(self._latest) > MOST:
            del self._latest[next(iter(self._latest))]

    def listed(self, now_s: float, healthy: bool) -> tuple[BearingStatus, ...]:
        """In order of frequency. An unhealthy sensor knows of nothing on the air."""
        recent = [
            replace(each, age_s=round(now_s - at_s, 1), on_air=each.on_air and healthy)
            for at_s, each in self._latest.values()
            if now_s - at_s < KEPT_S
        ]
        return tuple(sorted(recent, key=lambda each: each.center_hz))

    def _key(self, report: Transmission) -> str:
        """A signal takes the place of its own update, or else of one that has ended in its band."""
        if report.channel:
            return f"channel {report.channel.name}"
        key = report.id
        for other_key, (_, other) in self._latest.items():
            if other.channel is None and other.id == report.id:
                return other_key
            near = abs(other.center_hz - report.center_hz) <= report.bandwidth_hz / 2 + 1e3
            if near and other.channel is None and not other.on_air:
                key = other_key
        return key
