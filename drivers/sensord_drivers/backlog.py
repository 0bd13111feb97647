"""How far behind a radio its reader is, for radios that stamp no time on their samples."""

import math
import time
from dataclasses import dataclass

_CLOCK_TOLERANCE = 1e-3
"""Far more than a crystal is off, so that a slow one is never taken for a growing queue."""
_LOOKS = 3
_STEADY = 1.25
"""A backlog that has grown by more than this factor while it was watched may be a queue."""


@dataclass
class _Watch:
    """A backlog that may prove to be a loss."""

    since_s: float
    first: float
    lowest: float
    looks: int = 0


class Backlog:
    """Samples that the radio must have made by now and that have not arrived.

    They are either queued or lost. The lost ones never arrive, so they must be written off, or else
    every retune would wait for them.
    """

    def __init__(self, sample_rate_hz: float) -> None:
        self._rate_hz = sample_rate_hz
        self._samples = 0.0
        self._updated_s = time.monotonic()
        self._watch: _Watch | None = None

    def update(self, arrived: int) -> int:
        """Count ``arrived`` samples as read, and return how many are still owed."""
        now_s = time.monotonic()
        self._samples, self._updated_s = max(0.0, self._owed_at(now_s) - arrived), now_s
        if self._watch:
            self._watch.lowest = min(self._watch.lowest, self._samples)
        return round(self._samples)

    def write_off_beyond(self, queued_s: float) -> int:
        """Given that the queue lasts at most ``queued_s``, write off the rest and return it."""
        lost = max(0, math.floor(self._samples - queued_s * self._rate_hz))
        self._samples -= lost
        return lost

    def write_off_standing(self, least: int, span_s: float) -> int:
        """Write off and return a backlog of ``least`` or more that has stood for ``span_s``.

        A queue shrinks when its reader is faster than the radio, and grows when it is slower. Only
        a loss stays as it is. Call this at most once between two updates.
        """
        owed, watch = self._samples, self._watch
        if owed < least:
            self._watch = None
        elif watch is None or watch.lowest < watch.first - least / 2:
            self._watch = _Watch(self._updated_s, owed, owed, looks=1)
        else:
            watch.looks += 1
            if watch.looks >= _LOOKS and self._updated_s - watch.since_s >= span_s:
                self._watch = None
                if owed <= _STEADY * watch.lowest:
                    lost = math.floor(watch.lowest)
                    self._samples -= lost
                    return lost
        return 0

    @property
    def owed(self) -> int:
        """At this moment. Any thread may ask."""
        return round(self._owed_at(time.monotonic()))

    def _owed_at(self, now_s: float) -> float:
        since_s = now_s - self._updated_s
        return self._samples + since_s * self._rate_hz * (1 - _CLOCK_TOLERANCE)
