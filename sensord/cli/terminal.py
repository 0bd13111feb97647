"""Telling the SIGHUP of a terminal that closes from one that asks for a reload."""

import os
import select
import threading
import time

HANG_UP_S = 2.0
"""The kernel and the shell send theirs at once. A process that outlives this was disowned."""


class Terminal:
    """Whichever of the standard streams are a terminal when this is made."""

    def __init__(self) -> None:
        self._descriptors = [descriptor for descriptor in range(3) if os.isatty(descriptor)]
        if self._descriptors:
            threading.Thread(target=self._forget_once_closed, name="terminal", daemon=True).start()

    @property
    def just_closed(self) -> bool:
        return not all(map(os.isatty, self._descriptors))

    def _forget_once_closed(self) -> None:
        poller = select.poll()
        for descriptor in self._descriptors:
            poller.register(descriptor, select.POLLHUP)
        poller.poll()
        time.sleep(HANG_UP_S)
        self._descriptors = []
