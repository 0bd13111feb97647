"""Readiness, status and the watchdog, as ``sd_notify(3)`` defines them. Idle without systemd."""

import contextlib
import math
import os
import socket
import time

from sensord.interfaces import Sink
from sensord.messages import Status

KERNEL_PATIENCE_S = 180
"""For the next kernel. The largest takes about a second on a desktop."""


class Notifier(Sink):
    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._period_s = int(os.environ.get("WATCHDOG_USEC") or 0) / 4e6 or math.inf
        self._fed_s = 0.0
        self._status = ""
        self._kernels: int | None = None

    def ready(self) -> None:
        self._send("READY=1")

    def stopping(self) -> None:
        self._send("STOPPING=1")

    def status(self, status: Status) -> None:
        if status.compiling and status.compiling.kernels_done != self._kernels:
            self._kernels = status.compiling.kernels_done
            self._send(f"EXTEND_TIMEOUT_USEC={KERNEL_PATIENCE_S * 1_000_000}")
        kinds = (kind.replace("_", " ") for kind in status.problems)
        text = "; ".join([status.summary, *kinds])
        if text != self._status:
            self._status = text
            self._send("STATUS=" + " ".join(text.split()))

    def feed_watchdog(self) -> None:
        now = time.monotonic()
        if now - self._fed_s >= self._period_s:
            self._fed_s = now
            self._send("WATCHDOG=1")

    def _send(self, line: str) -> None:
        if self._address:
            with (
                contextlib.suppress(OSError),
                socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as s,
            ):
                s.sendto(line.encode(errors="replace"), socket.MSG_DONTWAIT, self._address)
