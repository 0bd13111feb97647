"""One answer for every page that asks at about the same time."""

import math
import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar

Value = TypeVar("Value")


class Shared(Generic[Value]):
    """A value is kept for ``keep_s``, or longer if it would take over ``max_load`` of a core."""

    def __init__(self, make: Callable[[], Value], keep_s: float, max_load: float = 1.0) -> None:
        self._make, self._keep_s, self._max_load = make, keep_s, max_load
        self._lock = threading.Lock()
        self._due_s = -math.inf

    def get(self) -> Value:
        with self._lock:
            if (now_s := time.monotonic()) >= self._due_s:
                began_s = time.thread_time()
                self._value = self._make()
                cpu_s = time.thread_time() - began_s
                self._due_s = now_s + max(self._keep_s, cpu_s / self._max_load)
            return self._value
