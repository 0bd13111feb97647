"""Numba's cache files, made safe against a power cut and a full disk."""

import functools
import logging
import pickle
import zlib
from collections.abc import Callable
from typing import Any, ClassVar

from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys

from sensord.jit.compiling import fill_cache

log = logging.getLogger(__name__)


class KernelCache(FunctionCache):  # type: ignore[misc]
    """What was kept under another ``stamp`` is out of date."""

    wanted: ClassVar[list[str]] = []
    """Each kernel that this process has looked for, once for each set of argument types."""

    def __init__(self, function: Callable[..., Any], stamp: bytes) -> None:
        super().__init__(function)
        self._cache_file = CheckedCacheFile(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Machine code needs only the runtime. Numba would import its whole compiler, of 20 MB."""
        rtsys.initialize(target_context)
        self.wanted.append(f"{self._py_func.__module__}.{self._py_func.__name__}")
        found = self._load_overload(sig, target_context)
        if found is None and fill_cache():
            found = self._load_overload(sig, target_context)
        if found:
            found.library._shared_module = None  # only a callee is linked into another kernel
        return found


class CheckedCacheFile(IndexDataCacheFile):  # type: ignore[misc]
    """The cache of one kernel. Whatever cannot be trusted is a miss, and is compiled again.

    Numba does not sync what it writes. Machine code with a hole in it still unpickles, so it has
    a checksum. An index can reach the disk before its data file, and then points to an older
    kernel, so the data file also says which kernel it holds.
    """

    failing = False
    """This process could not save a kernel."""

    def save(self, key: Any, data: Any) -> None:
        content = self._dump((self._version, self._source_stamp, key, data))
        try:
            super().save(key, (zlib.crc32(content), content))
        except OSError as error:
            CheckedCacheFile.failing = True
            _warn_once(f"compiled kernels cannot be kept ({error.strerror}), so starts stay slow")

    def load(self, key: Any) -> Any:
        try:
            if (stored := super().load(key)) is None:
                return None
            checksum, content = stored
            if checksum == zlib.crc32(content):
                *identity, data = pickle.loads(content)
                return data if identity == [self._version, self._source_stamp, key] else None
        except Exception:  # a broken pickle can raise anything
            log.debug("cannot load from %s", self._index_path, exc_info=True)
        self._note_damage()
        return None

    def _load_index(self) -> Any:
        try:
            return super()._load_index()
        except Exception:
            self._note_damage()
            return {}

    def _note_damage(self) -> None:
        _warn_once(f"a file in {self._cache_path} is damaged, so its kernel is compiled again")


@functools.cache
def _warn_once(text: str) -> None:
    log.warning("%s", text)
