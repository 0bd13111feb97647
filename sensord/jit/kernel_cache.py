"""A folder for each kernel's cache, which makes Numba's files safe to trust.

Numba notices a change only to the kernel's own file. After an upgrade it would run a cached copy
of an old helper or constant from another file, on arrays that are sized for the new one. So the
folder is named after a fingerprint of the sources::

    ROOT/sensord.dsp.ring-<hash of the file's path>/<fingerprint>/<kernel>/

Numba does not sync what it writes, and machine code with a hole in it still unpickles. So the
folder holds a checksum of Numba's files. Two processes that saved a kernel at once could each
overwrite the file that the other's index names. So the checksum's file is also a lock.
"""

import ast
import contextlib
import errno
import fcntl
import functools
import hashlib
import logging
import os
import shutil
import sys
import threading
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numba

from sensord.errors import InputError

log = logging.getLogger(__name__)

_NUMBA_CONFIG = threading.Lock()


class KernelCache:
    """Made as a kernel's module is imported, so that the fingerprint is of the code in memory."""

    failing = False
    """This process could not save a kernel."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self._source = function, Path(function.__code__.co_filename).absolute()
        # Numba starts its index afresh when either of these changes, but leaves the old files.
        stamp = f"{numba.__version__} {int(self._source.stat().st_mtime)}"
        self._fingerprint = _short_hash(_hash_sources(function.__module__) + stamp.encode())
        self._folder: Path | None = None

    def open(self, **options: object) -> Any:
        """Return the function as `numba.njit` does, cached in the first folder that takes it."""
        name, errors = self._function.__module__, []
        for root in self._roots():
            module = root / f"{name}-{_short_hash(bytes(self._source))}"
            try:
                return self._open_in(module / self._fingerprint, options)
            except OSError as error:
                errors.append(error)
        self._folder = None
        if full := [error for error in errors if error.errno in (errno.ENOSPC, errno.EDQUOT)]:
            self.note_failure(full[0])
            return numba.njit(**options)(self._function)
        raise InputError(
            "there is nowhere to keep compiled kernels: set NUMBA_CACHE_DIR to a folder that "
            "this user can write to"
        ) from errors[0]

    def _roots(self) -> Iterator[Path]:
        """In Numba's own order."""
        with _NUMBA_CONFIG:
            chosen = numba.config.CACHE_DIR
        if chosen:
            yield Path(chosen).absolute()
        yield self._source.with_name("__pycache__")
        home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
        if Path(home).is_absolute():  # a user may have no home
            yield Path(home, "sensord")

    def _open_in(self, current: Path, options: dict[str, object]) -> Any:
        self._folder = folder = current / self._function.__qualname__
        folder.mkdir(parents=True, exist_ok=True)
        for stale in set(current.parent.iterdir()) - {current}:
            shutil.rmtree(stale, ignore_errors=True)
        with self._checked(folder), _NUMBA_CONFIG:
            chosen, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
            try:
                with contextlib.suppress(RuntimeError):  # Numba could write nowhere
                    dispatcher = numba.njit(cache=True, **options)(self._function)
                    # Without room for a folder of its own, it turns to one with no fingerprint.
                    if any(map(Path.is_dir, folder.iterdir())):
                        return dispatcher
            finally:
                numba.config.CACHE_DIR = chosen
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        """Within this, Numba may save the kernel. Other processes wait, and then load it."""
        with contextlib.ExitStack() as stack:
            try:
                if self._folder:
                    self._folder.mkdir(parents=True, exist_ok=True)  # it may have been cleared
                    stack.enter_context(self._checked(self._folder))
            except OSError as error:
                self.note_failure(error)
            yield

    @contextlib.contextmanager
    def _checked(self, folder: Path) -> Iterator[None]:
        """Lock the folder, and empty it unless its files are as the last holder left them."""
        with (folder / "checksum").open("a+b", buffering=0) as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            file.seek(0)
            if (stored := file.read()) != _checksum(folder):
                _warn_once(f"a file in {folder} is damaged, so its kernel is compiled again")
                for path in _numba_files(folder):
                    path.unlink()
            try:
                yield
            finally:
                try:
                    if (checksum := _checksum(folder)) != stored:
                        file.truncate(0)
                        file.write(checksum)
                except OSError as error:
                    self.note_failure(error)
                fcntl.flock(file, fcntl.LOCK_UN)  # closing is not enough after a fork

    @staticmethod
    def note_failure(error: OSError) -> None:
        KernelCache.failing = True
        _warn_once(f"compiled kernels cannot be kept ({error.strerror}), so starts stay slow")


def _numba_files(folder: Path) -> list[Path]:
    """The indices, ``.nbi``, and the machine code, ``.nbc``."""
    return sorted(folder.rglob("*.nb[ic]"))


def _checksum(folder: Path) -> bytes:
    lines = (f"{zlib.crc32(path.read_bytes()):08x} {path.name}\n" for path in _numba_files(folder))
    return "".join(lines).encode()


@functools.cache
def _hash_sources(module: str) -> bytes:
    """A hash of a module's source, and of all that it imports from sensord's packages."""
    source = Path(str(sys.modules[module].__file__)).read_bytes()
    digest = hashlib.sha256(source)
    for node in ast.parse(source).body:
        if isinstance(node, ast.ImportFrom) and str(node.module).startswith("sensord"):
            for alias in node.names:
                child = f"{node.module}.{alias.name}"
                digest.update(_hash_sources(child if child in sys.modules else str(node.module)))
    return digest.digest()


def _short_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


@functools.cache
def _warn_once(text: str) -> None:
    log.warning("%s", text)
