"""Writing a file so that it is whole, or else as it was."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sensord.errors import InputError

STDIN = Path("-")


def is_stream(path: Path) -> bool:
    """Whether it is a device, a pipe or a name for an open file, such as /dev/stdout."""
    folder = path.parent.resolve()
    if folder == Path("/dev") or folder.is_relative_to("/proc"):
        return True
    return path.exists() and not path.is_file()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write, with the same extension, which then takes the place of ``path``.

    A link is followed, and permissions are kept. Raises InputError if the writing fails.
    """
    try:
        if is_stream(path):
            yield path
            return
        target = path.resolve()
        draft = target.with_name(f".sensord-{secrets.token_hex(6)}{path.suffix[:16]}")
        try:
            with draft.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                yield draft
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}: choose another place") from None
