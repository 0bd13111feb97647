"""Writing a file so that it is whole, or else as it was, and the room to leave on its disk."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sensord.errors import InputError

STDIN = Path("-")


def reserve_bytes(disk_bytes: int) -> int:
    """What the history leaves free for the rest of the system, on a disk of this size."""
    return min(200_000_000, disk_bytes // 20)


def is_stream(path: Path) -> bool:
    """Whether it is a device, a pipe or a name for an open file, such as /dev/stdout."""
    folder = path.parent.resolve()
    if folder == Path("/dev") or folder.is_relative_to("/proc"):
        return True
    return path.exists() and not path.is_file()


def is_read_only(path: Path) -> bool:
    """A file that nobody has permission to write counts as that for root too."""
    return path.is_file() and not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK))


def refuse_read_only(path: Path) -> None:
    """Renaming over a file needs no permission from the file itself, so that is checked here."""
    if is_read_only(path):
        raise InputError(f"cannot write {path}: it is read-only: choose another name")


def inherit_access(draft: Path, earlier: Path) -> bool:
    """Give ``draft`` the owner, group and permissions of ``earlier``, as far as this user may.

    Return whether it has that owner and group.
    """
    old = earlier.stat()
    for owner in -1, old.st_uid:
        with suppress(OSError):
            os.chown(draft, owner, old.st_gid)
    shutil.copymode(earlier, draft)
    new = draft.stat()
    return (new.st_uid, new.st_gid) == (old.st_uid, old.st_gid)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write, with the same extension, which then takes the place of ``path``.

    A link is followed, and the owner and permissions are kept. Only root can give a file away, so
    another user's is written over once the draft is whole. Raises InputError if the writing fails.
    """
    try:
        if is_stream(path):
            yield path
            return
        refuse_read_only(path)
        target = path.resolve()
        draft = target.with_name(f".sensord-{secrets.token_hex(6)}{path.suffix[:16]}")
        try:
            with draft.open("xb") as file:
                same_owner = not target.exists() or inherit_access(draft, target)
                yield draft
                os.fsync(file.fileno())
            if same_owner:
                draft.replace(target)
            else:
                _write_over(target, draft)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}: choose another place") from None


def _write_over(target: Path, draft: Path) -> None:
    """The draft is removed first, so that the disk has room for as much again."""
    content = draft.read_bytes()
    draft.unlink()
    with target.open("r+b") as file:
        file.write(content)
        file.truncate()
        os.fsync(file.fileno())
