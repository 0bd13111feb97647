"""Any radio that GNU Radio supports, through a ZMQ PUB Sink of complex samples."""

import re
import struct
from typing import Annotated

import numpy as np
import zmq
from msgspec import Meta
from zmq.utils.monitor import recv_monitor_message

from sensord.dsp.convert import deinterleave
from sensord.errors import InputError, SourceError
from sensord.frames import MAX_ANTENNAS, IQBlock, Samples, StreamInfo
from sensord.interfaces import Driver, DriverSettings
from sensord_drivers.checks import check_hz

CONNECT_TIMEOUT_S = 2.0
GATHER_S = 0.002
MAX_MESSAGE_BYTES = 16 << 20

_MAX_GAPS_IN_A_ROW = 8
_TAG_MAGIC = b"\xf0\x5f\x01"
_TAG_HEADER = struct.Struct("<3xQQ")


class GnuRadioSettings(DriverSettings, frozen=True, kw_only=True):
    endpoint: str
    antennas: Annotated[int, Meta(ge=1, le=MAX_ANTENNAS)] = 1
    center_hz: float = 0.0
    sample_rate_hz: float

    def __post_init__(self) -> None:
        if not re.fullmatch(r"tcp://[^*\s]+:\d+|ipc://\S+", self.endpoint):
            raise ValueError(
                f'endpoint is {self.endpoint!r}; give the sink\'s address as "tcp://HOST:PORT" '
                'or "ipc://PATH"'
            )
        check_hz("center_hz", self.center_hz, 0, 1e12)
        check_hz("sample_rate_hz", self.sample_rate_hz, 1e3, 1e10)


def describe(settings: GnuRadioSettings) -> StreamInfo:
    return StreamInfo(
        settings.antennas, settings.sample_rate_hz, settings.center_hz, hardware="GNU Radio"
    )


class GnuRadio:
    def __init__(self, settings: GnuRadioSettings) -> None:
        self.info = describe(settings)
        self._name = f"the flowgraph at {settings.endpoint}"
        self._next_sample = self._gaps_in_a_row = 0
        self._after_gap: IQBlock | None = None
        self._tagged: bool | None = None
        self._first_item: int | None = None
        _compile(settings)  # later, it would overflow the queue

        self._context = zmq.Context()
        self._socket = self._context.socket(zmq.SUB)
        self._socket.ipv6 = "[" in settings.endpoint
        self._socket.maxmsgsize = MAX_MESSAGE_BYTES
        self._socket.rcvhwm = 256
        self._socket.subscribe(b"")
        # ZeroMQ would reconnect by itself, and join the two streams as if nothing were missing.
        self._socket.reconnect_ivl = -1
        self._monitor = self._socket.get_monitor_socket(
            zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED | zmq.EVENT_CLOSED
        )
        self._poller = zmq.Poller()
        self._poller.register(self._socket, zmq.POLLIN)
        self._poller.register(self._monitor, zmq.POLLIN)
        try:
            self._connect(settings.endpoint)
        except BaseException:
            self.close()
            raise

    def _connect(self, endpoint: str) -> None:
        try:
            self._socket.connect(endpoint)
        except zmq.ZMQError as error:
            raise InputError(f"endpoint {endpoint!r} cannot be used: {error.strerror}") from None
        if not (
            self._monitor.poll(round(1000 * CONNECT_TIMEOUT_S))
            and recv_monitor_message(self._monitor)["event"] == zmq.EVENT_HANDSHAKE_SUCCEEDED
        ):
            raise SourceError(
                f"cannot connect to {self._name}. Start it, with a ZMQ PUB Sink bound there"
            )

    def read(self, timeout_s: float) -> IQBlock | None:
        """Join messages up to ``GATHER_S``: a fast flowgraph sends thousands of them a second."""
        block, self._after_gap = self._after_gap or self._receive(timeout_s), None
        if block is None:
            return None
        parts, end = [block.samples], block.end_sample
        enough = block.first_sample + GATHER_S * self.info.sample_rate_hz
        while end < enough and (more := self._receive(GATHER_S)):
            if more.first_sample > end:
                self._after_gap = more
                break
            parts.append(more.samples)
            end = more.end_sample
        return IQBlock(np.concatenate(parts, axis=1), block.first_sample)

    def _receive(self, timeout_s: float) -> IQBlock | None:
        ready = dict(self._poller.poll(round(1000 * timeout_s)))
        if not ready:
            return None
        if self._socket not in ready:
            raise SourceError(
                f"{self._name} has stopped, or sent a message of over {MAX_MESSAGE_BYTES >> 20} MiB"
            )
        message = self._socket.recv_multipart(copy=False)[-1].buffer  # A key may come before it.
        if self._tagged is None:
            self._tagged = message[:3] == _TAG_MAGIC
        first = self._next_sample
        if self._tagged:
            first, message = self._strip_tags(message)
        antennas = self.info.antennas
        # ZeroMQ drops messages in runs. A gap after each one means that its items are too small.
        self._gaps_in_a_row = self._gaps_in_a_row + 1 if first > self._next_sample else 0
        if (
            len(message) % (8 * antennas)
            or first < self._next_sample
            or self._gaps_in_a_row >= _MAX_GAPS_IN_A_ROW
        ):
            raise SourceError(
                f"the messages of {self._name} do not fit antennas = {antennas}. Give its sink "
                "the type complex, and the number of antennas as its vector length"
            )
        if not message:
            return None
        block = IQBlock(_to_samples(message, antennas), first)
        self._next_sample = block.end_sample
        return block

    def _strip_tags(self, message: memoryview) -> tuple[int, memoryview]:
        """Return the index of the message's first sample, and its samples."""
        try:
            if message[:3] != _TAG_MAGIC:
                raise ValueError
            item, tags = _TAG_HEADER.unpack_from(message)
            offset = _TAG_HEADER.size
            for _ in range(tags):  # Each is an index, then a key, a value and a source.
                offset = skip_pmts(message, offset + 8, 3)
            if self._first_item is None:
                self._first_item = item
            if item - self._first_item > 86400 * self.info.sample_rate_hz + self._next_sample:
                raise ValueError
        except (ValueError, LookupError, struct.error):
            raise SourceError(f"{self._name} sent a message with broken tags") from None
        return item - self._first_item, message[offset:]

    def close(self) -> None:
        self._context.destroy(linger=0)


_SYMBOL, _PAIR, _VECTOR, _DICT, _UNIFORM_VECTOR, _TUPLE = 2, 7, 8, 9, 10, 12
_SCALAR_BYTES = {0: 0, 1: 0, 3: 4, 4: 8, 5: 16, 6: 0, 11: 8, 13: 8}
_ELEMENT_BYTES = (1, 1, 2, 2, 4, 4, 8, 8, 4, 8, 8, 16)


def skip_pmts(data: memoryview, offset: int, count: int) -> int:
    """Return where ``count`` of GNU Radio's serialised values end. They state no overall size."""
    while count:
        kind = data[offset]
        offset, count = offset + 1, count - 1
        if kind == _SYMBOL:
            offset += 2 + struct.unpack_from(">H", data, offset)[0]
        elif kind in (_PAIR, _DICT):
            count += 2
        elif kind in (_VECTOR, _TUPLE):
            count += struct.unpack_from(">I", data, offset)[0]
            offset += 4
        elif kind == _UNIFORM_VECTOR:
            element, length, padding = struct.unpack_from(">BIB", data, offset)
            offset += 6 + padding + length * _ELEMENT_BYTES[element]
        else:
            offset += _SCALAR_BYTES[kind]
    if offset > len(data):
        raise ValueError("the value is cut off")
    return offset


def _to_samples(message: memoryview, antennas: int) -> Samples:
    raw = np.require(np.frombuffer(message, "<f4"), requirements=["ALIGNED", "WRITEABLE"])
    return deinterleave(raw, antennas, 1.0)


def _compile(settings: GnuRadioSettings) -> None:
    _to_samples(memoryview(b""), settings.antennas)


DRIVER = Driver(GnuRadioSettings, GnuRadio, describe, compile=_compile)
