"""One answer for every page that asks at about the same time."""

import math
import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar

Value = TypeVar("Value")

MAX_LOAD = 0.02
"""What is costly to make is kept for longer, so that it takes at most this share of a core."""


class Shared(Generic[Value]):
    def __init__(self, make: Callable[[], Value], keep_s: float) -> None:
        self._make, self._keep_s = make, keep_s
        self._lock = threading.Lock()
        self._due_s = -math.inf

    def get(self) -> Value:
        with self._lock:
            if (now_s := time.monotonic()) >= self._due_s:
                began_s = time.thread_time()
                self._value = self._make()
                self._due_s = now_s + max(self._keep_s, (time.thread_time() - began_s) / MAX_LOAD)
            return self._value
