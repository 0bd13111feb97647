"""The publisher's connections, watched so that none can use up memory or file handles.

libzmq counts a queue in messages, whatever their size. With no handle left to accept a connection,
it spins on TCP and aborts on ``ipc://``. Its monitor gives each connection's handle, and shutting
that down frees the queue. The subscriber then reconnects by itself.
"""

import contextlib
import errno
import logging
import math
import os
import resource
import select
import socket
import threading
import time
from dataclasses import dataclass

import zmq
from zmq.utils.monitor import parse_monitor_message

log = logging.getLogger(__name__)

MAX_SUBSCRIBERS = 1000
STATUS_QUEUE_BYTES = 16_000_000
"""Of statuses for one subscriber. With 512 channels, each takes about 90 kB."""
HANDLES = 8192
"""Enough for those subscribers, and for a burst of as many more as the monitor's queue holds."""

_TICK_S = 0.25
_SHORTAGE_S = 1.0
_EVENTS = zmq.EVENT_ACCEPTED | zmq.EVENT_DISCONNECTED | zmq.EVENT_ACCEPT_FAILED


def raise_handle_limit() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, HANDLES)), hard))


@dataclass
class _Connection:
    caught_up_bytes: int
    """`SubscriberWatch.status_bytes` when its queue was last known to be empty."""
    had_room: bool = True


class SubscriberWatch:
    """Make it before the socket binds. At the end, close it, then the socket, then the context."""

    def __init__(self, publisher: zmq.SyncSocket) -> None:
        self.status_bytes = 0
        """All that have been published. The publisher adds to it."""
        self._monitor = publisher.get_monitor_socket(_EVENTS)
        self._connections: dict[int, _Connection] = {}
        self._short_s, self._shortage = -math.inf, ""
        self._warned = self._closing = False
        self._thread = threading.Thread(target=self._work, name="subscribers", daemon=True)
        self._thread.start()

    @property
    def shortage(self) -> str:
        """Why connections are being refused, or nothing."""
        return self._shortage if time.monotonic() - self._short_s < _SHORTAGE_S else ""

    def close(self) -> None:
        """The monitor is left on, for the context's end to stop.

        libzmq holds a lock while it waits for room for an event. ``Socket.monitor(None)`` waits for
        that lock and keeps the GIL, so the thread could never make the room.
        """
        self._closing = True
        self._thread.join()
        self._monitor.close()

    def _work(self) -> None:
        due_s = 0.0
        while not self._closing:
            failures = 0
            if self._monitor.poll(round(_TICK_S * 1e3)):
                failures = self._take_events()
            if time.monotonic() >= due_s:
                due_s = time.monotonic() + _TICK_S
                self._probe_handles()
                self._bound_queues()
            if failures:
                time.sleep(_TICK_S)  # libzmq waits once the monitor's queue is full

    def _take_events(self) -> int:
        """Return how many were failures to accept. It stops at a queue's worth of those."""
        failures = 0
        while failures < 1000 and self._monitor.poll(0):
            notice = parse_monitor_message(self._monitor.recv_multipart())
            event, value = notice["event"], notice["value"]
            if event == zmq.EVENT_ACCEPTED:
                self._admit(value)
            elif event == zmq.EVENT_DISCONNECTED:
                self._connections.pop(value, None)
            elif value in (errno.EMFILE, errno.ENFILE):
                failures += 1
        return failures

    def _admit(self, handle: int) -> None:
        self._connections[handle] = _Connection(self.status_bytes)
        if len(self._connections) > MAX_SUBSCRIBERS:
            self._refuse(f"{MAX_SUBSCRIBERS} subscribers are connected")
        elif not self._in_reserve(handle):
            return
        self._cut_off(handle)

    def _in_reserve(self, handle: int) -> bool:
        """A new handle is the lowest free one, so its number tells how many are in use."""
        limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        if short := handle >= limit * 3 // 4:
            self._refuse(f"most of the {limit} file handles are in use")
        return short

    def _probe_handles(self) -> None:
        try:
            os.close(handle := os.open(os.devnull, os.O_RDONLY))
        except OSError as error:
            self._refuse(f"no file handle is left ({error.strerror})")
        else:
            self._in_reserve(handle)

    def _refuse(self, reason: str) -> None:
        self._short_s = time.monotonic()
        self._shortage = (
            f"{reason}, so new subscribers are refused: look for a client that leaves its "
            "connections open, or raise the limit (ulimit -n, or LimitNOFILE= under systemd)"
        )

    def _bound_queues(self) -> None:
        """libzmq keeps the kernel's buffer full for as long as it has a queue behind it."""
        poller, published = select.poll(), self.status_bytes
        for handle in self._connections:
            poller.register(handle, select.POLLOUT)
        roomy = {handle for handle, _ in poller.poll(0)}
        for handle, connection in list(self._connections.items()):
            if handle in roomy and connection.had_room:  # once may be just before a refill
                connection.caught_up_bytes = published
            connection.had_room = handle in roomy
            if handle not in roomy and published - connection.caught_up_bytes > STATUS_QUEUE_BYTES:
                self._cut_off(handle)
                if not self._warned:
                    self._warned = True
                    log.warning("a subscriber fell too far behind, and was disconnected")

    def _cut_off(self, handle: int) -> None:
        del self._connections[handle]
        with contextlib.suppress(OSError):
            connection = socket.socket(fileno=handle)
            try:
                connection.shutdown(socket.SHUT_RDWR)
            finally:
                connection.detach()  # libzmq closes it
