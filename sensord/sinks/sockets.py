"""What the ZeroMQ outputs share: a publishing socket with bounded queues, and its binding."""

import socket
from collections.abc import Iterator
from pathlib import Path

import zmq

from sensord.errors import InputError

QUEUE_LIMIT = 30_000
"""Messages held for one subscriber: half a second at an AD9361's full rate, about 12 MB."""
STALLED_MS = 60_000
"""A TCP subscriber that takes nothing for this long is cut off, and reconnects when it wakes."""


def publishing_socket(context: zmq.SyncContext, endpoint: str) -> zmq.SyncSocket:
    """An XPUB socket, which shows its subscriptions. It is not bound yet."""
    out = context.socket(zmq.XPUB)
    out.sndhwm, out.linger, out.ipv6 = QUEUE_LIMIT, 1000, "[" in endpoint
    out.maxmsgsize = 4096
    out.tcp_keepalive, out.tcp_keepalive_idle, out.tcp_keepalive_intvl = 1, 60, 10
    out.tcp_maxrt = STALLED_MS
    return out


def subscription_changes(out: zmq.SyncSocket) -> Iterator[tuple[bool, bytes]]:
    """Since the last call: whether each was made or ended, and its prefix."""
    while out.get(zmq.EVENTS) & 1:  # type: ignore[operator]
        notice = out.recv()
        if notice.startswith((b"\x00", b"\x01")):
            yield bool(notice[0]), notice[1:]


def bind(out: zmq.SyncSocket, endpoint: str, table: str) -> None:
    """Raises InputError, which names the configuration's ``table``."""
    try:
        _refuse_taken_path(endpoint)
        out.bind(endpoint.replace("tcp://localhost:", "tcp://127.0.0.1:"))
    except (zmq.ZMQError, OSError) as error:
        cause = str(error.strerror).partition(" (addr=")[0]
        raise InputError(
            f"{table}.bind: cannot bind {endpoint}: {cause}. "
            f"Stop the program that has it, or set another endpoint under [{table}]"
        ) from None


def _refuse_taken_path(endpoint: str) -> None:
    """libzmq deletes whatever is at an ipc path, be it a live socket or a document."""
    if not endpoint.startswith("ipc://"):
        return
    path = Path(endpoint.removeprefix("ipc://"))
    if path.is_socket():
        with socket.socket(socket.AF_UNIX) as probe:
            probe.setblocking(False)
            try:
                probe.connect(str(path))
            except ConnectionRefusedError:
                return
        raise OSError(0, "Address already in use")
    if path.exists():
        raise OSError(0, "a file of that name exists")
