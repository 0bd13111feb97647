"""The files that a command is asked to write. Each is checked before the work, not after it."""

import os
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryFile
from typing import Annotated

import typer

from sensord.errors import InputError
from sensord.files import is_stream
from sensord.tensorfile import is_tensor_file

Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace output files that exist.")]


def check_new_file(path: Path, overwrite: bool) -> None:
    """An empty file, as `mktemp` makes, or a device such as /dev/stdout, has nothing to lose."""
    if path.is_dir():
        raise InputError(f"cannot write {path}: it is a folder: give the name of a file")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")
    if _has_content(path) and not overwrite:
        raise InputError(f"{path} exists: choose another name, or add --overwrite")
    try:
        if path.is_file():
            path.open("ab").close()
        if not is_stream(path):
            TemporaryFile(dir=path.resolve().parent).close()
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}: choose another place") from None


def check_new_tensor_file(path: Path, what: str, overwrite: bool) -> None:
    """With the output's name forgotten, the first argument is a recording or a configuration."""
    if Path(f"{path}.sigmf-meta").exists() or (_has_content(path) and not is_tensor_file(path)):
        raise InputError(
            f"{path} exists and is not a {what}: the first argument names the {what} to write"
        )
    check_new_file(path, overwrite)


def check_apart(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Refuse an output that is an input or another output, under any name."""
    taken = {_identity(path): f"the input {path}" for path in inputs if path}
    for path in outputs:
        if path is None or (path.exists() and not path.is_file()):
            continue
        if role := taken.get(_identity(path)):
            raise InputError(f"cannot write {path}: it is {role}: name another file")
        taken[_identity(path)] = f"also the output {path}"


def _identity(path: Path) -> object:
    if not path.exists():
        return os.path.realpath(path)
    status = path.stat()
    return status.st_dev, status.st_ino


def _has_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0
