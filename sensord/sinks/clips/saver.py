"""The thread that writes clips. No other touches the disk once it has started."""

import queue
import threading
import time
from contextlib import suppress

from sensord.errors import SensordError
from sensord.sinks.clips.clip import Clip
from sensord.sinks.clips.folder import Folder

RECOUNT_S = 10.0
"""The disk is looked at so often, and a full folder too, for room that the user has made."""


class Saver:
    """Each clip that is put into ``todo`` comes out of ``done``, with why it failed or with "".

    Attributes
    ----------
    stored
        The size of each clip in the folder that is as it was written, the oldest first.
    edited
        The clips that the user has changed. They are never removed, and count towards no limit.
    disk_bytes
        The most that the disk lets the stored clips come to.
    unfitted_bytes
        The size of the latest clip if there was no room for it, and else 0. The sink sets it.
    """

    def __init__(self, folder: Folder, max_bytes: float, replace_oldest: bool) -> None:
        self.folder, self._max_bytes, self._replace_oldest = folder, max_bytes, replace_oldest
        self.taken, (self.stored, self.edited) = folder.names(), folder.clips()
        self.stored_bytes, self.unfitted_bytes = sum(self.stored.values()), 0
        self._make_room(0)  # for a history that is about to be opened
        self.todo: queue.SimpleQueue[Clip | None] = queue.SimpleQueue()
        self.done: queue.SimpleQueue[tuple[Clip, str]] = queue.SimpleQueue()
        self.thread = threading.Thread(target=self._run, name="clips", daemon=True)
        self.thread.start()

    def fits(self, size: int) -> bool:
        """Whether room is there for so many more bytes, or can be made."""
        kept = 0 if self._replace_oldest else self.stored_bytes
        return kept + size <= min(self._max_bytes, self.disk_bytes)

    def _run(self) -> None:
        due_s = time.monotonic() + RECOUNT_S
        while True:
            with suppress(queue.Empty):
                if (clip := self.todo.get(timeout=max(due_s - time.monotonic(), 0))) is None:
                    return
                self.done.put((clip, self._save(clip)))
            if time.monotonic() >= due_s:
                with suppress(OSError):
                    self._recount()
                due_s = time.monotonic() + RECOUNT_S

    def _save(self, clip: Clip) -> str:
        meta, data = self.folder.pair(clip.name)
        ours = False
        try:
            self.folder.path.mkdir(parents=True, exist_ok=True)
            if not self._make_room(clip.size_bytes):
                return f"the disk of {self.folder.path} is nearly full"
            ours = not any(file.exists() or file.is_symlink() for file in (meta, data))
            if not ours:
                return f"{meta} exists"
            clip.write(meta)
            self.stored[clip.name] = size = self.folder.size_of(clip.name)
            self.stored_bytes += size
        except (OSError, SensordError, MemoryError) as error:
            for file in (meta, data) if ours else ():
                with suppress(OSError):
                    file.unlink()
            return str(error).split(". ")[0] or "there is too little memory"
        return ""

    def _make_room(self, size: int) -> bool:
        """Return whether there is room now. Nothing is removed if that could not be enough.

        The disk is asked only once, as some file systems take a while to show what was freed.
        """
        self._measure_disk()
        while self.fits(size) and self.stored_bytes + size > min(self._max_bytes, self.disk_bytes):
            freed = self.folder.remove(oldest := next(iter(self.stored)))
            self.disk_bytes -= self.stored[oldest] - freed
            self._forget(oldest)
        return self.fits(size)

    def _forget(self, name: str) -> None:
        if self.folder.size_of(name):
            self.edited.add(name)
        else:
            self.taken.discard(name)
        self.stored_bytes -= self.stored.pop(name)

    def _measure_disk(self) -> None:
        self.disk_bytes: int = self.stored_bytes + self.folder.spare_bytes()

    def _recount(self) -> None:
        if self.unfitted_bytes:
            self.folder.path.mkdir(parents=True, exist_ok=True)
            for name in [name for name in self.stored if not self.folder.size_of(name)]:
                self._forget(name)
        self._make_room(0)  # for the history, which grows whether or not clips come
