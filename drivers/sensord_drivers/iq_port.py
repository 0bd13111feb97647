"""A client of Heimdall's IQ port that leaves without killing the server."""

import atexit
import math
import threading
import time
from contextlib import closing, suppress

from sensord.errors import SourceError
from sensord.frames import Samples
from sensord_drivers.heimdall import HEADER_BYTES, Header
from sensord_drivers.tcp import Link

DRAIN_TIMEOUT_S = 2.0

_lingering: dict[str, threading.Thread] = {}
_connected: set["IqPort"] = set()
_exiting = threading.Event()


class IqPort:
    """The IQ port, which answers each request with one frame.

    The server hangs up on two requests at once, and dies if the client leaves with one open.
    """

    def __init__(self, host: str, port: int) -> None:
        advice = (
            "Start Heimdall, or restart it if its IQ server has died. The port stays closed "
            "unless daq_chain_config.ini has out_data_iface_type = eth"
        )
        self._link = Link("Heimdall", host, port, advice)
        self.name = self._link.name
        self._request = b"streaming"
        self._requested = self._garbled = self._closed = False
        self._raw_header = bytearray(HEADER_BYTES)
        self._frame: tuple[Header, Samples] | None = None
        self.frame_s = 0.0
        """How long a data frame lasts, once one has come."""
        self.left = threading.Event()
        _connected.add(self)

    def next(self, deadline: float) -> tuple[Header, Samples] | None:
        """Return the next frame, or None if it is not whole by the monotonic ``deadline``."""
        if not self._requested:
            if _exiting.is_set():
                raise SourceError(f"left {self.name}, as the program is ending")
            self._requested = True
            self._link.send(self._request)
            self._request = b"IQDownload"
        if self._frame is None:
            if not self._link.fill(self._raw_header, deadline):
                return None
            try:
                header = Header.parse(self._raw_header)
            except ValueError as error:
                self._garbled = True
                raise SourceError(f"{self.name} sent a bad frame: {error}") from None
            self._frame = header, header.allocate()
            self.frame_s = header.duration_s or self.frame_s
        samples = self._frame[1]
        if samples.size and not self._link.fill(samples.data.cast("B"), deadline):
            return None
        frame, self._frame, self._requested = self._frame, None, False
        return frame

    def close(self) -> None:
        """Take the frame that is on its way, in the background if the server has stalled."""
        if self._closed:
            return
        self._closed = True
        earlier = _lingering.get(self.name)
        if earlier and earlier.is_alive():
            # A real server is still busy with that connection, and has not looked at this one.
            self._leave(time.monotonic() + DRAIN_TIMEOUT_S)
            return
        leaving = threading.Thread(
            target=self._leave, args=[math.inf], name="kraken-drain", daemon=True
        )
        _lingering[self.name] = leaving
        leaving.start()
        leaving.join(DRAIN_TIMEOUT_S)

    def _leave(self, deadline: float) -> None:
        with closing(self._link), suppress(SourceError):
            while self._requested and not self._garbled and time.monotonic() < deadline:
                self.next(min(deadline, time.monotonic() + 1))
            if self._garbled:  # The frame's size is unknown, so take all that comes promptly.
                scrap, deadline = bytearray(1 << 16), time.monotonic() + DRAIN_TIMEOUT_S
                while (now := time.monotonic()) < deadline and self._link.fill(scrap, now + 0.2):
                    pass
            self._link.send(b"q")
        _connected.discard(self)
        self.left.set()


@atexit.register
def _wait_for_requested_frames() -> None:
    """A long frame outlasts the time that a stopping daemon gives to opening and to closing."""
    _exiting.set()
    for port in _connected.copy():
        port.left.wait(port.frame_s)
