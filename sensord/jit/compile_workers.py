"""The process that `compiling` starts. It takes a recipe, and forks for each of its warmers.

It ends them all if one fails, or once its standard input closes: its caller has gone.
"""

import contextlib
import gc
import multiprocessing
import os
import pickle
import re
import sys
from collections.abc import Iterator, Sequence
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from pathlib import Path

import numba
from numba.core import event

from sensord.jit.compiling import COMPILED, PLANNED, WARMED, CacheWarmer, is_kernel
from sensord.jit.kernel_cache import KernelCache

WORKER_BYTES = 200_000_000
"""What the largest warmer adds to the memory in use."""


class _Reporter(event.Listener):  # type: ignore[misc]
    def __init__(self) -> None:
        self._pipe = os.dup(1)
        os.dup2(2, 1)  # a plug-in may print

    def send(self, news: bytes) -> None:
        os.write(self._pipe, news)

    def on_start(self, _: event.Event) -> None:
        if KernelCache.failing:  # the caller could not load the result
            os._exit(1)

    def on_end(self, compiled: event.Event) -> None:
        self.send(COMPILED * is_kernel(compiled))


def main() -> None:
    reporter = _Reporter()
    cache_warmers: Sequence[CacheWarmer] = pickle.load(sys.stdin.buffer)()
    reporter.send(PLANNED * len(cache_warmers))
    numba.njit(lambda: None)()  # imports the compiler, once for all
    event.register("numba:compile", reporter)
    gc.freeze()
    gc.set_threshold(50_000)  # at the default, collections take a tenth of the time
    fork, most = multiprocessing.get_context("fork"), count_workers()
    waiting = [fork.Process(target=warmer, daemon=True) for warmer in cache_warmers]
    running: dict[object, BaseProcess] = {}
    while waiting or running:
        while waiting and len(running) < most:
            (worker := waiting.pop(0)).start()
            running[worker.sentinel] = worker
        for ready in wait([0, *(worker.sentinel for worker in running.values())]):
            if ready not in running:
                return
            (ended := running.pop(ready)).join()
            if ended.exitcode:
                return
            reporter.send(WARMED)


def count_workers(root: Path = Path("/")) -> int:
    """One for each core, as far as the memory goes."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return max(1, min([cores, *(room // WORKER_BYTES for room in _spare_bytes(root))]))


def _spare_bytes(root: Path) -> Iterator[int]:
    """On the host, and under each limit of a unit or a container. Cached files make way."""
    with contextlib.suppress(OSError):
        yield from (1024 * int(kb) for kb in _find(root / "proc/meminfo", r"MemAvailable: *(\d+)"))
        for name in _find(root / "proc/self/cgroup", "0::/(.*)"):
            for group in (Path(name), *Path(name).parents):
                folder = root / "sys/fs/cgroup" / group
                for file in filter(Path.exists, (folder / "memory.max", folder / "memory.high")):
                    used = sum(map(int, _find(folder / "memory.stat", r"(?:anon|shmem) (\d+)")))
                    yield from (int(limit) - used for limit in _find(file, r"(\d+)"))


def _find(file: Path, pattern: str) -> list[str]:
    return re.findall(f"^{pattern}", file.read_text(), re.MULTILINE)


if __name__ == "__main__":
    main()
