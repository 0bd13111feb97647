"""Running one stage of a recording's analysis ahead of the next, on another core."""

import os
from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")

_DEPTH = 2
"""Items in hand. More would even out the stages' pace, but would not stay in the cache."""


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def ahead(items: Iterable[Item]) -> Generator[Item, None, None]:
    """The same items, and then the same error if there is one, drawn by a thread of their own.

    Once this is closed, that thread has ended.
    """
    boxed = ([item] for item in items)
    with ThreadPoolExecutor(1, "ahead") as thread:
        pending = deque(thread.submit(next, boxed, []) for _ in range(_DEPTH))
        while box := pending.popleft().result():
            pending.append(thread.submit(next, boxed, []))
            yield box.pop()
