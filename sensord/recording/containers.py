"""Finding the metadata and the samples of a SigMF recording, in a folder or in an archive."""

import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path
from typing import cast

from sensord.errors import InputError
from sensord.recording.metadata import DATA, META

ARCHIVES = (".sigmf", ".sigmf.gz", ".sigmf.xz", ".sigmf.zip")
READ_ERRORS = (OSError, EOFError, tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)


def unreadable(path: Path, error: Exception) -> InputError:
    """Explain one of `READ_ERRORS`."""
    cause = getattr(error, "strerror", None) or f"it is damaged ({error})"
    return InputError(f"{path}: cannot be read: {cause}")


class Container:
    """The folder that holds a pair of files, or an archive, which is never unpacked to disk."""

    def __init__(self, path: Path) -> None:
        self._path, name = path, path.name.lower()
        self._kind = "zip" if name.endswith(".zip") else "tar" if name.endswith(ARCHIVES) else ""
        if self._kind == "zip":
            with zipfile.ZipFile(path) as zipped:
                self._sizes = {member.filename: member.file_size for member in zipped.infolist()}
        elif self._kind == "tar":
            if not tarfile.is_tarfile(path):
                raise InputError("it is not a tar archive: for bare IQ, give --format")
            with tarfile.open(path) as tar:
                self._members = {member.name: member for member in tar if member.isfile()}
            self._sizes = {name: member.size for name, member in self._members.items()}

    def metadata_name(self) -> str:
        if not self._kind:
            given = self._path.suffix.lower() == META
            return self._path.name if given else self._find(self._path.stem + META)
        # macOS adds a hidden twin of each file to the archives that it makes.
        names = [n for n in self._sizes if n.lower().endswith(META) and Path(n).name[:2] != "._"]
        if len(names) != 1:
            raise InputError(
                f"it holds {len(names)} recordings: unpack it and give one {META} file"
            )
        return names[0]

    def data_name(self, metadata_name: str, dataset: str | None) -> str:
        if dataset and Path(dataset).name != dataset:
            raise InputError(f"core:dataset is {dataset!r}: name a file beside the metadata")
        folder, slash, name = metadata_name.rpartition("/")
        return self._find(folder + slash + (dataset or name[: -len(META)] + DATA))

    def _find(self, name: str) -> str:
        stem, dot, suffix = name.rpartition(".")
        for spelling in (name, stem + dot + suffix.upper()):
            if spelling in self._sizes if self._kind else (self._path.parent / spelling).is_file():
                return spelling
        raise InputError(f"{name!r} is missing: keep a recording's metadata and samples together")

    def on_disk(self, *names: str) -> tuple[Path, ...]:
        """The paths of these members, or nothing if they are in an archive."""
        return () if self._kind else tuple(self._path.parent / name for name in names)

    def size(self, name: str) -> int:
        return self._sizes[name] if self._kind else (self._path.parent / name).stat().st_size

    @contextmanager
    def open(self, name: str) -> Iterator[BufferedIOBase]:
        if self._kind == "zip":
            with zipfile.ZipFile(self._path) as zipped:
                try:
                    stream = zipped.open(name)
                except RuntimeError as error:  # a password, or a compression that Python lacks
                    raise zipfile.BadZipFile(error) from None
                with stream:
                    yield cast(BufferedIOBase, stream)
        elif self._kind == "tar":
            with tarfile.open(self._path) as tar:
                yield cast(BufferedIOBase, tar.extractfile(self._members[name]))
        else:
            with (self._path.parent / name).open("rb") as file:
                yield file
