"""The folder of clips, which may hold the user's own files too."""

import json
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO

from sensord.errors import InputError
from sensord.recording.metadata import DATA, META

_MOST_METADATA_BYTES = 1 << 16


def description_of(name: str) -> str:
    """The mark of a clip. Under any other name, the file is the user's."""
    return f"Clip {name}"


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            path.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=path).close()
        except OSError as error:
            raise InputError(
                f"cannot keep clips in {path}: {error.strerror}: choose another folder"
            ) from None

    def pair(self, name: str) -> tuple[Path, Path]:
        return self.path / f"{name}{META}", self.path / f"{name}{DATA}"

    def names(self) -> set[str]:
        """Those that are taken, whoever wrote the files."""
        return {file.stem for file in self.path.glob("*.sigmf-*")}

    def clips(self) -> dict[str, int]:
        """Each one's size in bytes, the oldest first."""
        return {name: size for _, name, size in sorted(self._found())}

    def size_of(self, name: str) -> int:
        return sum(file.lstat().st_size for file in self.pair(name) if file.is_file())

    def open(self, name: str, file_name: str) -> BinaryIO | None:
        """One of the clip's two files."""
        with suppress(OSError):
            if (path := self.path / file_name) in self.pair(name) and self._is_clip(name):
                return path.open("rb")
        return None

    def remove(self, name: str) -> None:
        """Whatever has taken the clip's place is left."""
        if self._is_clip(name):
            for file in reversed(self.pair(name)):
                file.unlink(missing_ok=True)

    def _found(self) -> Iterator[tuple[int, str, int]]:
        for name in filter(self._is_clip, self.names()):
            try:
                yield self.pair(name)[0].stat().st_mtime_ns, name, self.size_of(name)
            except FileNotFoundError:
                continue

    def _is_clip(self, name: str) -> bool:
        meta, data = self.pair(name)
        try:
            if data.is_symlink() or not stat.S_ISREG(meta.lstat().st_mode):
                return False
            with meta.open("rb") as file:
                top = json.loads(file.read(_MOST_METADATA_BYTES))["global"]
            mark = top["core:recorder"], top["core:description"]
        except (OSError, ValueError, KeyError, TypeError, RecursionError):
            return False
        return mark == ("sensord", description_of(name))
