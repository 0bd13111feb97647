"""Recovery, for every driver: one stream of samples out of any number of connections."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from sensord.dsp.buffers import return_free_memory
from sensord.dsp.repeats import RepeatGuard
from sensord.errors import SourceError
from sensord.frames import StreamInfo
from sensord.interfaces import Source
from sensord.sources.connection import Arrival, Connection

REPEATED = "the radio delivers the same buffer again"
MAX_STUCK_READERS = 8
_TRIM_S = 5.0


@dataclass(frozen=True)
class Patience:
    silence_s: float = 5.0
    open_s: float = 30.0
    first_retry_s: float = 0.25
    last_retry_s: float = 8.0
    """The back-off doubles up to this, and starts afresh after a connection that outlives it."""


class Lost(NamedTuple):
    reason: str


class Feed:
    """Reconnects with back-off, and keeps the sample index rising by the time that has passed.

    A thread that is stuck in a driver cannot be killed. It is left behind, and a new one starts.
    """

    def __init__(self, open_source: Callable[[], Source], patience: Patience) -> None:
        self._open, self._patience = open_source, patience
        self._connection: Connection | None = None
        self._left_behind: list[Connection] = []
        self._info: StreamInfo | None = None
        self._repeats = RepeatGuard()
        self._retry_s = patience.first_retry_s
        self._due_s = 0.0
        """When to connect; once connected, when to give up."""
        self._opened_s = self._last_arrival_s = 0.0
        self._silence = f"the radio has been silent for {patience.silence_s:g} s"
        self._overdue = ""
        """The reason for giving up, should it come to that."""
        self._just_opened = False
        self._offset: int | None = 0
        """From the driver's sample indices to ours; None until a reconnection's first block."""
        self._position: int | None = None
        self._trim_due_s = 0.0

    @property
    def trying(self) -> bool:
        """False once so many threads are stuck in the driver that only a restart can help."""
        return self._connection is not None or len(self._left_behind) < MAX_STUCK_READERS

    def next(self, timeout_s: float) -> StreamInfo | Arrival | Lost | None:
        """Raises what a new connection cannot cure: EndOfStream, InputError, a driver's bug."""
        if (now_s := time.monotonic()) > self._trim_due_s:
            self._trim_due_s = now_s + _TRIM_S
            return_free_memory()
        if self._connection is None:
            self._connect(timeout_s)
            return None
        if self._just_opened and self._info:
            self._just_opened = False
            # A simulator compiles its kernels in its first read.
            wait_s = self._patience.open_s if self._info.simulated else self._patience.silence_s
            self._due_s = time.monotonic() + wait_s
        item = self._connection.get(timeout_s)
        if isinstance(item, StreamInfo):
            self._info, self._opened_s, self._just_opened = item, time.monotonic(), True
            self._overdue = self._silence
            self._repeats.compile()  # while the reader holds off
            return item
        can_retry = self._info is None or self._info.live
        if isinstance(item, Exception):
            if isinstance(item, SourceError) and can_retry:
                return self._give_up(str(item))
            raise item
        if item is None:
            overdue = can_retry and time.monotonic() > self._due_s
            return self._give_up(self._overdue) if overdue else None
        return self._accept(item)

    def reopen(self, open_source: Callable[[], Source] | None) -> None:
        """Leave the source, and at once open this one, or else the same again."""
        self._disconnect()
        self._open = open_source or self._open
        self._due_s, self._retry_s = 0.0, self._patience.first_retry_s

    def close(self, timeout_s: float = 4.0) -> None:
        """Give the driver time to leave politely: a Heimdall server dies otherwise."""
        if self._connection:
            self._connection.cancel()
            self._left_behind.append(self._connection)
            self._connection = None
        if self._left_behind:
            self._left_behind[-1].thread.join(timeout_s)

    def _connect(self, timeout_s: float) -> None:
        self._left_behind = [old for old in self._left_behind if old.thread.is_alive()]
        wait_s = self._due_s - time.monotonic() if self.trying else timeout_s
        if wait_s > 0:
            time.sleep(min(wait_s, timeout_s))
            return
        self._connection = Connection(
            self._open, self._left_behind[-1] if self._left_behind else None
        )
        self._due_s = time.monotonic() + self._patience.open_s
        self._overdue = f"opening the radio has taken over {self._patience.open_s:g} s"

    def _give_up(self, reason: str) -> Lost:
        if self._info and self._last_arrival_s - self._opened_s > self._patience.last_retry_s:
            self._retry_s = self._patience.first_retry_s
        self._due_s = time.monotonic() + self._retry_s
        self._retry_s = min(2 * self._retry_s, self._patience.last_retry_s)
        self._disconnect()
        return Lost(reason)

    def _disconnect(self) -> None:
        self.close(timeout_s=0)
        self._info = None
        self._offset = 0 if self._position is None else None

    def _accept(self, arrival: Arrival) -> Arrival | Lost:
        info, block = self._info, arrival.block
        assert info is not None
        samples, unusable, note = block.samples, block.unusable, block.note
        repeated = info.live and not info.simulated and self._repeats.is_repeat(samples)
        self._overdue = REPEATED if repeated else self._silence
        if not repeated:
            self._due_s = arrival.arrived_s + self._patience.silence_s
        elif arrival.arrived_s > self._due_s:
            return self._give_up(REPEATED)

        position = self._position or 0
        if self._offset is None or block.first_sample + self._offset < position:
            elapsed = round((arrival.arrived_s - self._last_arrival_s) * info.sample_rate_hz)
            gap = max(elapsed - samples.shape[1], arrival.shed + 1)
            self._offset, unusable = position + gap - block.first_sample, gap - arrival.shed
        first = block.first_sample + self._offset
        self._position, self._last_arrival_s = first + samples.shape[1], arrival.arrived_s
        if repeated:
            first, unusable, note = self._position, unusable + samples.shape[1], REPEATED
            samples = samples[:, :0].copy()
        elif (first, unusable) == (block.first_sample, block.unusable):
            return arrival
        block = replace(block, samples=samples, first_sample=first, unusable=unusable, note=note)
        return Arrival(block, arrival.arrived_s, arrival.shed)
