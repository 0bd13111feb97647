"""What waits for the broker, between the processing thread and the link's. No I/O."""

import threading
from collections import deque
from collections.abc import Iterable, Mapping
from typing import NamedTuple

MAX_EVENTS = 10_000
"""About 4 MB."""


class Letter(NamedTuple):
    topic: str
    payload: bytes
    retain: bool


class Outbox:
    """Events queue, and the oldest give way. Of a retained topic, only the latest value waits."""

    def __init__(self, max_events: int = MAX_EVENTS) -> None:
        self.dropped = 0
        self._max_events = max_events
        self._lock = threading.Lock()
        self._events: deque[Letter] = deque()
        self._retained: dict[str, bytes] = {}
        self._due: dict[str, None] = {}
        """An ordered set of topics. One that is not in ``_retained`` is to be cleared."""

    @property
    def queued(self) -> int:
        return len(self._events)

    @property
    def has_plan(self) -> bool:
        return bool(self._retained)

    def post(self, topic: str, payload: bytes) -> None:
        with self._lock:
            self._events.append(Letter(topic, payload, False))
            self._trim()

    def retain(self, topic: str, payload: bytes) -> None:
        with self._lock:
            if self._retained.get(topic) != payload:
                self._retained[topic], self._due[topic] = payload, None

    def retain_only(self, payloads: Mapping[str, bytes]) -> None:
        """Every other retained topic is cleared, and these follow in their order."""
        with self._lock:
            gone = [topic for topic in (*self._due, *self._retained) if topic not in payloads]
            self._retained, self._due = dict(payloads), dict.fromkeys([*gone, *payloads])

    def clear_if_stale(self, topic: str) -> None:
        """The broker holds a value for this topic, perhaps from an earlier run's plan."""
        with self._lock:
            if topic not in self._retained:
                self._due[topic] = None

    def take(self) -> Letter | None:
        with self._lock:
            if self._due:
                del self._due[topic := next(iter(self._due))]
                return Letter(topic, self._retained.get(topic, b""), True)
            return self._events.popleft() if self._events else None

    def restart(self, unconfirmed: Iterable[Letter]) -> None:
        """The connection has ended. The broker may have lost these, and all that it retained."""
        letters = list(unconfirmed)
        with self._lock:
            self._events.extendleft(letter for letter in reversed(letters) if not letter.retain)
            self._trim()
            waiting = (*(letter.topic for letter in letters if letter.retain), *self._due)
            gone = [topic for topic in waiting if topic not in self._retained]
            self._due = dict.fromkeys([*gone, *self._retained])

    def _trim(self) -> None:
        while len(self._events) > self._max_events:
            self._events.popleft()
            self.dropped += 1
