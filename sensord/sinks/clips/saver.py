"""The thread that writes clips. No other touches the disk once it has started."""

import queue
import threading
from contextlib import suppress

from sensord.errors import SensordError
from sensord.sinks.clips.clip import Clip
from sensord.sinks.clips.folder import Folder

RECOUNT_S = 10.0
"""While the folder is full, it is looked at so often for room that the user has made."""


class Saver:
    """Each clip that is put into ``todo`` comes out of ``done``, with why it failed or with "".

    Attributes
    ----------
    stored
        The size of each clip in the folder, the oldest first.
    full
        Set by whoever finds no room, and cleared once there is more.
    """

    def __init__(self, folder: Folder, max_bytes: float, replace_oldest: bool) -> None:
        self.folder, self._max_bytes, self._replace_oldest = folder, max_bytes, replace_oldest
        self.taken, self.stored, self.full = folder.names(), folder.clips(), False
        self.stored_bytes = sum(self.stored.values())
        self.todo: queue.SimpleQueue[Clip | None] = queue.SimpleQueue()
        self.done: queue.SimpleQueue[tuple[Clip, str]] = queue.SimpleQueue()
        self.thread = threading.Thread(target=self._run, name="clips", daemon=True)
        self.thread.start()

    def _run(self) -> None:
        while True:
            try:
                clip = self.todo.get(timeout=RECOUNT_S)
            except queue.Empty:
                with suppress(OSError):
                    self._recount()
                continue
            if clip is None:
                return
            self.done.put((clip, self._save(clip)))

    def _save(self, clip: Clip) -> str:
        meta, data = self.folder.pair(clip.name)
        ours = False
        try:
            self._make_room(clip.size_bytes)
            self.folder.path.mkdir(parents=True, exist_ok=True)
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

    def _make_room(self, size: int) -> None:
        while self._replace_oldest and self.stored and self.stored_bytes + size > self._max_bytes:
            self.folder.remove(oldest := next(iter(self.stored)))
            self.stored_bytes -= self.stored.pop(oldest)
            self.taken.discard(oldest)

    def _recount(self) -> None:
        if self.full:
            sizes = {name: self.folder.size_of(name) for name in self.stored}
            before, self.stored = self.stored_bytes, {n: size for n, size in sizes.items() if size}
            self.stored_bytes = sum(sizes.values())
            self.full = self.stored_bytes >= before
