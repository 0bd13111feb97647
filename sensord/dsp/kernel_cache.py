"""Numba's cache files, made safe against a power cut and a full disk."""

import functools
import logging
import pickle
import zlib
from typing import Any

from numba.core.caching import IndexDataCacheFile

log = logging.getLogger(__name__)


class CheckedCacheFile(IndexDataCacheFile):  # type: ignore[misc]
    """The cache of one kernel. Whatever cannot be trusted is a miss, and is compiled again.

    Numba does not sync what it writes. Machine code with a hole in it still unpickles, so it has
    a checksum. An index can reach the disk before its data file, and then points to an older
    kernel, so the data file also says which kernel it holds.
    """

    def save(self, key: Any, data: Any) -> None:
        content = self._dump((self._version, self._source_stamp, key, data))
        try:
            super().save(key, (zlib.crc32(content), content))
        except OSError as error:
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
