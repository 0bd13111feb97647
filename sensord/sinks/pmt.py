"""Changes of state, events and signals as PMT, for GNU Radio's ZMQ SUB Message Source.

That block parses every frame as one value, so there are no topics. A value is a type byte and
big-endian data. A dictionary is a chain of links, each holding a pair of key and value.
"""

import math
import struct
from collections.abc import Mapping
from functools import lru_cache

import msgspec
import numpy as np
import zmq

from sensord.errors import InputError
from sensord.frames import MAX_CHANNELS, DecisionBatch, Findings, State, StreamInfo
from sensord.interfaces import Sink
from sensord.messages import Message, Status
from sensord.sinks import sockets
from sensord.sinks.composer import Composer
from sensord.sinks.subscribers import SubscriberWatch

_TRUE, _FALSE, _SYMBOL, _DOUBLE, _NIL, _PAIR, _VECTOR, _LINK, _INT64 = 0, 1, 2, 4, 6, 7, 8, 9, 13
_HEARTBEAT = ("version", "sensor", "seq", "time_ns", "healthy")
_UNSENT = len(State)

Value = bool | int | float | str | tuple[float, ...] | None


def serialise(fields: Mapping[str, Value]) -> bytes:
    """Text becomes a symbol. None and NaN, which are null in JSON, become nil."""
    link = bytes([_LINK, _PAIR])
    return b"".join(link + _symbol(key) + _value(v) for key, v in fields.items()) + bytes([_NIL])


def _value(value: Value) -> bytes:
    if isinstance(value, str):
        return _symbol(value)
    if isinstance(value, tuple):
        return struct.pack(">BI", _VECTOR, len(value)) + b"".join(map(_value, value))
    if isinstance(value, bool):
        return bytes([_TRUE if value else _FALSE])
    if isinstance(value, int):
        return struct.pack(">Bq", _INT64, value)
    if value is None or not math.isfinite(value):
        return bytes([_NIL])
    return struct.pack(">Bd", _DOUBLE, value)


@lru_cache(2 * MAX_CHANNELS)
def _symbol(text: str) -> bytes:
    data = text.encode()
    return struct.pack(">BH", _SYMBOL, len(data)) + data


class PmtPublisher(Sink):
    """Sends the first decision of each new state, and each channel's next when a client joins."""

    def __init__(self, sensor: str, endpoint: str) -> None:
        self._composer = Composer(sensor)
        self._sent = np.full(MAX_CHANNELS, _UNSENT, np.uint8)
        """The last state of each row of the plan."""
        self._subscriptions: set[bytes] = set()
        self._context = zmq.Context()
        self._socket = sockets.publishing_socket(self._context, endpoint)
        self._socket.xpub_verbose = True  # or a second client's subscription would pass unseen
        self.subscribers = SubscriberWatch(self._socket)
        try:
            sockets.bind(self._socket, endpoint, "pmt")
        except InputError:
            self.close()
            raise

    def configure(self, settings: Mapping[str, object]) -> None:
        self._sent.fill(_UNSENT)  # the rows may be another plan's

    def begin(self, info: StreamInfo) -> None:
        self._sent.fill(_UNSENT)

    def write(self, findings: Findings) -> None:
        for joined, prefix in sockets.subscription_changes(self._socket):
            if joined:
                self._subscriptions.add(prefix)
                self._sent.fill(_UNSENT)
            else:
                self._subscriptions.discard(prefix)
        if self._subscriptions:
            for batch in findings.decisions:
                if len(batch.state):
                    self._send_changes(findings, batch)
        for event in self._composer.events(findings):
            self._send(event)
        for signal in self._composer.signals(findings):
            self._send(signal)

    def status(self, status: Status) -> None:
        """So that a flowgraph can tell a state that lasts from a sensor that has gone."""
        fields = {key: getattr(status, key) for key in _HEARTBEAT}
        self._socket.send(serialise({"type": "status", **fields}))

    def close(self) -> None:
        self.subscribers.close()
        self._socket.close()
        self._context.term()

    def _send_changes(self, findings: Findings, batch: DecisionBatch) -> None:
        rows, state = batch.group.rows, batch.state
        changed = state != np.concatenate([self._sent[np.newaxis, rows], state[:-1]])
        self._sent[rows] = state[-1]
        for frame, column in zip(*changed.nonzero(), strict=True):
            self._send(self._composer.decision(findings, batch, frame, column))

    def _send(self, message: Message) -> None:
        self._socket.send(serialise(msgspec.to_builtins(message)))
