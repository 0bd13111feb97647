"""What the page must know of the time before it was opened, noted on the processing thread."""

import itertools
import time
from collections import deque
from typing import NamedTuple

from sensord.frames import Findings, IQBlock
from sensord.interfaces import Sink
from sensord.messages import ProblemKind, Status
from sensord.web.heard import Listed

MAX_ENTRIES = 4096
WATERFALL_S = 30.0

_FITFUL: tuple[ProblemKind, ...] = ("overload", "source_loss", "repeated")
"""The status has these for a few seconds each time that they strike."""

ChannelKey = tuple[str | None, float, float]
"""Name, centre and width. After a reload, a name alone may mean another channel."""


class Entry(NamedTuple):
    """The start or the end of a transmission."""

    serial: int
    start_serial: int
    """The same in both of its entries."""
    began_s: float
    """By the monotonic clock, which a replay's own dates do not follow."""
    heard: Listed


class Journal(Sink):
    """Readers take no lock. They copy a container in one call, which no other thread can split."""

    def __init__(self) -> None:
        self.started_s = time.time()
        self.counted_s: float | None = None
        """When the channels' totals began to count: UTC, as is ``started_s``."""
        self.last_event: dict[ChannelKey, Listed] = {}
        self.clipped_s: dict[int, float] = {}
        """When each antenna last clipped at the present gain, by the monotonic clock."""
        self.struck: dict[str, tuple[float, str]] = {}
        """Likewise for each fitful problem, with its text."""
        self._entries: deque[Entry] = deque(maxlen=MAX_ENTRIES)
        self._on_air: dict[str, Entry] = {}
        # From the time, so that a page cannot take a restarted daemon's numbers for those it has.
        self._serials = itertools.count(time.time_ns() // 1000)
        self._end_sample, self._observed_s = 0, 0.0
        self._gain_db: float | None = None

    def samples(self, block: IQBlock) -> None:
        self._end_sample = block.end_sample

    def write(self, findings: Findings) -> None:
        for report in (*findings.events, *findings.signals):
            age_s = (self._end_sample - report.start_sample) / report.tuning.sample_rate_hz
            serial, start = next(self._serials), self._on_air.pop(report.id, None)
            heard = Listed.of(findings, report)
            entry = Entry(
                serial, start.serial if start else serial, time.monotonic() - age_s, heard
            )
            if report.kind == "start":
                self._on_air[report.id] = entry
            elif report.channel:
                self.last_event[heard.channel, heard.center_hz, heard.bandwidth_hz] = heard
            self._entries.append(entry)

    def status(self, status: Status) -> None:
        now_s = time.monotonic()
        if status.source.gain_db != self._gain_db:
            self._gain_db, self.clipped_s = status.source.gain_db, {}
        self.clipped_s |= {n: now_s for n, each in enumerate(status.antennas) if each.clipping}
        self.struck |= {k: (now_s, status.problems[k]) for k in _FITFUL if k in status.problems}
        observed_s = sum(channel.observed_s for channel in status.channels)
        if not 0 < self._observed_s <= observed_s:  # a new plan starts its totals again
            self.counted_s = status.time_ns / 1e9 if observed_s else None
        self._observed_s = observed_s

    def ended(self) -> list[Listed]:
        """The newest first."""
        entries = reversed(self._entries.copy())
        return [entry.heard for entry in entries if entry.heard.duration_s is not None]

    def on_air(self) -> list[Entry]:
        return list(self._on_air.copy().values())

    def since(self, serial: int, now_s: float) -> tuple[int, bool, list[Entry]]:
        """The newest serial, whether the entries join on to ``serial``, and the entries.

        If they cannot join on, they are all that the waterfall shows.
        """
        entries = list(self._entries.copy())
        if not entries:
            return 0, False, []
        first, last = entries[0].serial, entries[-1].serial
        if first <= serial <= last:
            return last, True, entries[serial - first + 1 :]
        shown = [
            entry
            for entry in {entry.start_serial: entry for entry in entries}.values()
            if (length_s := entry.heard.duration_s) is None
            or entry.began_s + length_s > now_s - WATERFALL_S
        ]
        return last, False, shown + [entry for entry in self.on_air() if entry.serial < first]
