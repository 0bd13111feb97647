"""A TCP connection to a radio's server, read in whole records."""

import fcntl
import socket
import sys
import termios
import time

from sensord.errors import SourceError

CONNECT_TIMEOUT_S = 3.0


class Link:
    """Every failure is a SourceError that names the server. ``advice`` follows a refusal."""

    def __init__(self, server: str, host: str, port: int, advice: str) -> None:
        self.name = f"{server} at {host}:{port}"
        self._filled = 0
        try:
            self._socket = socket.create_connection((host, port), CONNECT_TIMEOUT_S)
        except (OSError, UnicodeError) as error:
            raise SourceError(f"cannot connect to {self.name}: {_cause(error)}. {advice}") from None
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        if hasattr(socket, "TCP_KEEPIDLE"):  # Notice a host that lost power in seconds, not hours.
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 5)
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, 2)

    def send(self, data: bytes) -> None:
        try:
            self._socket.settimeout(CONNECT_TIMEOUT_S)
            self._socket.sendall(data)
        except OSError as error:
            raise SourceError(f"lost {self.name}: {_cause(error)}") from None

    @property
    def waiting_bytes(self) -> int:
        """Those that have arrived, and have not been read."""
        return int.from_bytes(fcntl.ioctl(self._socket, termios.FIONREAD, bytes(4)), sys.byteorder)

    def fill(self, record: bytearray | memoryview, deadline: float) -> bool:
        """Receive into ``record`` until it is full, or return False at the monotonic ``deadline``.

        After False, call again with the same record: the bytes so far are kept, so a read that
        stops in the middle of a sample never shifts the stream.
        """
        view = memoryview(record)
        while self._filled < len(view):
            try:
                self._socket.settimeout(max(deadline - time.monotonic(), 0))
                count = self._socket.recv_into(view[self._filled :])
            except OSError as error:
                if isinstance(error, BlockingIOError) or error.errno is None:  # Our own timeout.
                    return False
                raise SourceError(f"lost {self.name}: {_cause(error)}") from None
            if not count:
                raise SourceError(f"{self.name} closed the connection")
            self._filled += count
        self._filled = 0
        return True

    def close(self) -> None:
        self._socket.close()


def _cause(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)
