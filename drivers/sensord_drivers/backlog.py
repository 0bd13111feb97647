"""How far behind a radio its reader is, for radios that stamp no time on their samples."""

import time

_CLOCK_TOLERANCE = 1e-3
"""Far more than a crystal is off, so that a slow one is never taken for a growing queue."""


class Backlog:
    """Samples that the radio must have made by now and that have not arrived."""

    def __init__(self, sample_rate_hz: float) -> None:
        self._rate_hz = sample_rate_hz
        self._samples = 0.0
        self._updated_s = time.monotonic()

    def update(self, arrived: int) -> int:
        """Count ``arrived`` samples as read, and return how many are still owed."""
        now_s = time.monotonic()
        self._samples, self._updated_s = max(0.0, self._owed_at(now_s) - arrived), now_s
        return round(self._samples)

    @property
    def owed(self) -> int:
        """At this moment. Any thread may ask."""
        return round(self._owed_at(time.monotonic()))

    def _owed_at(self, now_s: float) -> float:
        since_s = now_s - self._updated_s
        return self._samples + since_s * self._rate_hz * (1 - _CLOCK_TOLERANCE)
