"""Items through a row of stages on two cores, where each stage must take them in order.

A thread takes one item through all of the stages, and the other follows with the next. Only the
stages' state then moves between the cores' caches. A thread for each stage would move the items,
which for samples costs as much as the second core gives.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import pairwise
from typing import Any

_ASKED = 3
"""Items that the second thread may take before the caller's next has gone through."""


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def overlapped(
    items: Iterable[Any], *stages: Callable[[Any], Any]
) -> Generator[tuple[Any, Any], None, None]:
    """Each item and its last stage's result, and then the first error if there is one.

    Drawing an item is a stage too. The caller's thread is one of the two, and once this is closed
    the other has ended.
    """
    source, locks = iter(items), [threading.RLock() for _ in range(len(stages) + 1)]
    done: deque[tuple[Any, Any]] = deque()

    def carry() -> None:
        """It takes each lock before it leaves the last, so no item overtakes another."""
        try:
            locks[0].acquire()
            item = result = _attempt(next, source)
            for (left, entered), stage in zip(pairwise(locks), stages, strict=True):
                entered.acquire()
                left.release()
                result = result if isinstance(result, Exception) else _attempt(stage, result)
            done.append((item, result))
        finally:
            for lock in locks:  # after Ctrl-C, only a lock itself knows whether it is ours
                with suppress(RuntimeError):
                    lock.release()

    asked: list[Future[None]] = []
    with ThreadPoolExecutor(1, "overlap") as second:
        while True:
            asked = [future for future in asked if not future.done()]
            asked += [second.submit(carry) for _ in range(_ASKED - len(asked))]
            carry()
            while done:
                item, result = done.popleft()
                if isinstance(item, StopIteration):
                    return
                if isinstance(result, Exception):
                    raise result
                yield item, result


def _attempt(stage: Callable[[Any], Any], given: Any) -> Any:
    try:
        return stage(given)
    except Exception as error:
        return error
