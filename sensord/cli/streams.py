"""Standard output and error, for a process that must outlive whatever happens to them."""

import atexit
import contextlib
import io
import os
import sys
import threading

MAX_WAITING_BYTES = 1 << 20
_DRAIN_S = 1.0


def open_closed_streams() -> None:
    """Otherwise the next file to be opened would take a stream's number, and what is printed."""
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            null = os.open(os.devnull, os.O_RDWR)
            if null != number:
                os.dup2(null, number)
                os.close(null)
            setattr(sys, name, open(number, "w" if number else "r", closefd=False))  # noqa: SIM115


def write_utf_8() -> None:
    """Whatever the locale, which may lack a degree sign. A file's name keeps its own bytes."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")


def unblock() -> "Unblocked":
    """From here on, no print or log waits for a paused terminal or a full pipe. Return stdout."""
    output = Unblocked(1, sys.stdout.encoding)
    sys.stdout, sys.stderr = output, Unblocked(2, sys.stderr.encoding)
    return output


class Unblocked(io.TextIOBase):
    """Text that a thread writes out. What does not fit in memory meanwhile is dropped and counted.

    The thread holds no lock while it waits, so the interpreter can exit without it.
    """

    def __init__(self, descriptor: int, encoding: str) -> None:
        self._descriptor, self._encoding = descriptor, encoding
        self._changed = threading.Condition()
        self._waiting = bytearray()
        self._dropped_lines = 0
        threading.Thread(target=self._work, name=f"stream {descriptor}", daemon=True).start()
        atexit.register(self._drain)

    @property
    def encoding(self) -> str:  # type: ignore[override]
        return self._encoding

    @property
    def behind(self) -> bool:
        return bool(self._waiting)

    def fileno(self) -> int:
        return self._descriptor

    def isatty(self) -> bool:
        return os.isatty(self._descriptor)

    def write(self, text: str) -> int:
        with self._changed:
            if self._dropped_lines or len(self._waiting) > MAX_WAITING_BYTES:
                self._dropped_lines += text.count("\n")
            else:
                self._waiting += text.encode(self._encoding, "backslashreplace")
                self._changed.notify_all()
        return len(text)

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting)
                data = bytes(self._waiting)
            written = len(data)
            with contextlib.suppress(OSError):  # nobody is left to tell
                written = os.write(self._descriptor, data)
            with self._changed:
                del self._waiting[:written]
                if self._dropped_lines and not self._waiting:
                    lines, self._dropped_lines = self._dropped_lines, 0
                    self.write(f"{lines} lines were dropped while this output was not read\n")
                self._changed.notify_all()

    def _drain(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._waiting, _DRAIN_S)
