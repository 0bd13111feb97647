"""Filling the kernel cache on every core, with no list of kernels.

A *warmer* calls some kernels as a real stream would, and does not depend on any other
warmer. A *recipe* makes a list of them, and can be pickled. Numba compiles one kernel at a time
in a process, and never gives back the memory. So at the first kernel that the cache lacks, the
recipe goes to another process, which forks for each warmer. The caller waits, and then loads
what they have saved. Whatever they have not, for any reason, it compiles itself.

Numba tells of a kernel that its cache lacks only by an event, as it starts to compile it. The
listener here raises `CacheMiss` at that event, which hands the decision back to the caller.
"""

import contextlib
import logging
import mmap
import os
import pickle
import selectors
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numba
from numba.core import event

log = logging.getLogger(__name__)

CacheWarmer = Callable[[], object]
Recipe = Callable[[], Sequence[CacheWarmer]]

PLANNED, WARMED, COMPILED = b"p", b"r", b"k"
"""What the workers write: a byte for each warmer, at first and when done, and each kernel."""

_REPORT_S = 0.25
_COMPILER_BYTES = 100_000_000


@dataclass
class Progress:
    cache_warmers: int = 0
    """0 until it is known."""
    warmed: int = 0
    kernels: int = 0


class _Job:
    def __init__(self, recipe: Recipe, report: Callable[[Progress], None]) -> None:
        self.recipe, self.report, self.progress = recipe, report, Progress()
        self.tried = False
        self.group: int | None = None
        """The workers' process group."""

    def run(self) -> None:
        self.tried = True
        self.report(self.progress)
        search_path = os.pathsep.join(map(str, sys.path))
        variables = {"PYTHONPATH": search_path, "NUMBA_CACHE_DIR": numba.config.CACHE_DIR}
        with subprocess.Popen(
            [sys.executable, "-P", "-m", "sensord.jit.compile_workers"],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # the caller meets any error again, and reports it
            env=os.environ | variables | {"OPENBLAS_NUM_THREADS": "1"},
            process_group=0,
        ) as workers:
            assert workers.stdin and workers.stdout
            self.group = workers.pid
            try:
                pickle.dump(self.recipe, workers.stdin)
                self._follow(workers.stdout.fileno())
            finally:
                self.kill()

    def _follow(self, pipe: int) -> None:
        with selectors.DefaultSelector() as selector:
            selector.register(pipe, selectors.EVENT_READ)
            while True:
                if selector.select(_REPORT_S):
                    if not (news := os.read(pipe, 4096)):
                        return
                    self.progress.cache_warmers += news.count(PLANNED)
                    self.progress.warmed += news.count(WARMED)
                    self.progress.kernels += news.count(COMPILED)
                self.report(self.progress)

    def kill(self) -> None:
        group, self.group = self.group, None
        if group:
            with contextlib.suppress(OSError):
                os.killpg(group, signal.SIGKILL)


_jobs: list[_Job] = []
"""The first is in charge: its recipe covers those of any inside it."""


@contextlib.contextmanager
def on_all_cores(
    recipe: Recipe, report: Callable[[Progress], None] = lambda progress: None
) -> Iterator[None]:
    """Within this, a kernel that the cache lacks has all those of ``recipe`` compiled.

    ``report`` is called all the while, on the thread that waits. With a full cache it never is.
    """
    _jobs.append(job := _Job(recipe, report))
    try:
        yield
    finally:
        _jobs.remove(job)
        job.kill()  # after Ctrl-C, another thread may still be waiting for them


def fill_cache() -> None:
    """The cache lacks a kernel. Have the workers compile the recipe, unless they have tried."""
    # In a frozen or an embedding program, the executable is that program.
    if not _jobs or _jobs[0].tried or "python" not in Path(sys.executable or "").name.lower():
        return
    _LISTENER.announce()
    try:
        _jobs[0].run()
    except Exception:  # pickling can raise anything
        log.debug("cannot compile in other processes", exc_info=True)


def kill_workers() -> None:
    """Safe in a signal handler, and for the cache, whose checksums show an unfinished save."""
    for job in _jobs:
        job.kill()


class CacheMiss(Exception):
    """A guarded kernel was called, and the cache lacks it. Nothing has been compiled or run."""


guarded: set[Any] = set()
"""The dispatchers that may compile only within `compiling_here`."""

_may_compile = ContextVar("may_compile", default=False)


@contextlib.contextmanager
def compiling_here() -> Iterator[None]:
    token = _may_compile.set(True)
    try:
        yield
    finally:
        _may_compile.reset(token)


def _is_refused(compiled: event.Event) -> bool:
    return compiled.data["dispatcher"] in guarded and not _may_compile.get()


class _Listener(event.Listener):  # type: ignore[misc]
    """Follows what this process compiles. A kernel that is loaded from the cache is no event."""

    announced = False

    def announce(self) -> None:
        if not self.announced:
            self.announced = True
            log.info("compiling kernels, which can take a minute. Later runs reuse them")

    def on_start(self, compiled: event.Event) -> None:
        if _is_refused(compiled):
            raise CacheMiss
        # Under a memory cap this raises OSError, where LLVM would abort.
        mmap.mmap(-1, _COMPILER_BYTES, mmap.MAP_PRIVATE).close()
        self.announce()

    def on_end(self, compiled: event.Event) -> None:
        if _jobs and not _is_refused(compiled):
            job = _jobs[0]
            job.progress.kernels += is_kernel(compiled)
            job.report(job.progress)


def is_kernel(compiled: event.Event) -> bool:
    """Numba also compiles parts of its own library."""
    module = compiled.data["dispatcher"].py_func.__module__
    return not module.startswith("numba.") and not _is_refused(compiled)


_LISTENER = _Listener()
event.register("numba:compile", _LISTENER)
