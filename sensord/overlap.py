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
from typing import Any

_THREADS = 2
_IN_HAND = 3


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def overlapped(
    items: Iterable[Any], *stages: Callable[[Any], Any]
) -> Generator[tuple[Any, Any], None, None]:
    """Each item and its last stage's result, and then the first error if there is one.

    Drawing an item is a stage too. Once this is closed, its threads have ended.
    """
    source = iter(items)

    def carry(
        before: list[threading.Event], passed: list[threading.Event]
    ) -> tuple[Any, Any] | None:
        try:
            before[0].wait()
            for item in source:
                result = item
                for at, stage in enumerate(stages):
                    passed[at].set()
                    before[at + 1].wait()
                    result = stage(result)
                return item, result
            return None
        finally:
            for gate in passed:
                gate.set()

    gates = [threading.Event() for _ in range(len(stages) + 1)]
    for gate in gates:
        gate.set()
    pending: deque[Future[tuple[Any, Any] | None]] = deque()
    with ThreadPoolExecutor(_THREADS, "overlap") as threads:
        while True:
            while len(pending) < _IN_HAND:
                before, gates = gates, [threading.Event() for _ in gates]
                pending.append(threads.submit(carry, before, gates))
            if (done := pending.popleft().result()) is None:
                return
            yield done
