"""Subscribe to a sensor.

>>> with Subscriber("tcp://127.0.0.1:5556", kinds=["event"]) as sensor:  # doctest: +SKIP
...     for event in sensor:
...         print(event.channel, event.kind)
"""

import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal, Self, get_args

import msgspec
import zmq

from sensord import curve, messages
from sensord.errors import InputError, SensordError
from sensord.messages import Decision, Event, Message, Signal, Status
from sensord.names import normalised_name

__all__ = ["Decision", "Event", "Message", "Signal", "Status", "Subscriber"]

Kind = Literal["decision", "event", "status", "signal"]
KINDS: tuple[Kind, ...] = get_args(Kind)
DEFAULT_KINDS: tuple[Kind, ...] = ("decision", "event", "status")
"""A program that names no kinds may take whatever is not a status to have a channel."""

_LONGEST_MS = 2**31 - 1
_NOW = int(zmq.NOBLOCK)


class _Unknown(msgspec.Struct):
    """What any later type of message has in common with today's."""

    type: str
    version: int


class Subscriber:
    """Typed messages from one sensor. It connects, and reconnects, in the background.

    Parameters
    ----------
    kinds, channels
        What to receive; by default all but ``signal``, on every channel. The sensor filters, so
        the rest costs nothing.
    server_key, secret_key
        For a sensor with CURVE on: its ``.key`` file, and this subscriber's ``.key_secret``.
    """

    def __init__(
        self,
        endpoint: str = messages.DEFAULT_ENDPOINT,
        *,
        kinds: Iterable[Kind] = DEFAULT_KINDS,
        channels: Iterable[str] | None = None,
        server_key: Path | str | None = None,
        secret_key: Path | str | None = None,
    ) -> None:
        self.endpoint = endpoint
        self.lost = 0
        """Messages that were missed, going by the jumps in ``seq``."""
        self._expected: dict[bytes, int] = {}
        self._timeout_s: float | None = None
        topics = _topics(_listed(kinds), None if channels is None else _listed(channels))
        if (server_key is None) != (secret_key is None):
            raise InputError("CURVE needs both the sensor's public key and your own secret key")
        keys = None
        if server_key is not None and secret_key is not None:
            keys = curve.public_key(Path(server_key)), *curve.key_pair(Path(secret_key))

        socket: zmq.SyncSocket = zmq.Context.instance().socket(zmq.SUB)
        self._socket = socket
        if keys:
            socket.curve_serverkey, socket.curve_publickey, socket.curve_secretkey = keys
        socket.linger, socket.ipv6 = 0, "[" in endpoint
        # A sensor that lost power sends no FIN; only a probe shows that the link must be remade.
        socket.tcp_keepalive, socket.tcp_keepalive_idle, socket.tcp_keepalive_intvl = 1, 10, 2
        for topic in topics:
            socket.subscribe(topic)
        try:
            socket.connect(endpoint)
        except zmq.ZMQError:
            self.close()
            raise InputError(
                f"{endpoint!r} is not an endpoint: write it like {messages.DEFAULT_ENDPOINT}"
            ) from None

    def receive(self, timeout_s: float | None = None) -> Message | None:
        """Return the next message, or None if none comes in time.

        A sensor sends its status every second, so a longer silence means that it is gone. A type
        of message that this release does not know is skipped.
        """
        began_s, left_s = time.monotonic(), timeout_s
        while (topic := self._next_topic(left_s)) is not None:
            message = self._decode()
            if not isinstance(message, _Unknown):
                self.lost += max(0, message.seq - self._expected.get(topic, message.seq))
                self._expected[topic] = message.seq + 1
                return message
            if timeout_s and (left_s := began_s + timeout_s - time.monotonic()) < 0:
                break
        return None

    def __iter__(self) -> Iterator[Message]:
        return iter(self.receive, None)

    def close(self) -> None:
        self._socket.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _next_topic(self, timeout_s: float | None) -> bytes | None:
        """A read that waits wakes sooner than a poll and then a read."""
        if timeout_s != self._timeout_s:
            wait_ms = -1 if timeout_s is None else min(max(0.0, timeout_s * 1e3), _LONGEST_MS)
            self._socket.rcvtimeo, self._timeout_s = round(wait_ms), timeout_s
        try:
            return self._socket.recv()
        except zmq.Again:
            return None

    def _decode(self) -> Message | _Unknown:
        """Take the part that follows a topic."""
        try:
            message = _parse(self._socket.recv(_NOW))
            if message.version != messages.VERSION:
                raise msgspec.DecodeError(f"it has version {message.version}")
        except (msgspec.DecodeError, zmq.Again) as error:
            raise SensordError(
                f"{self.endpoint} sent no sensord message of version {messages.VERSION} ({error}): "
                "check the endpoint, and install the same sensord on both hosts"
            ) from None
        return message


def _parse(body: bytes) -> Message | _Unknown:
    try:
        message: Message = messages.decode(body)
    except msgspec.ValidationError:
        unknown = msgspec.json.decode(body, type=_Unknown)
        if unknown.type in KINDS:
            raise
        return unknown
    return message


def _listed(names: Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _topics(kinds: list[str], channels: list[str] | None) -> list[bytes]:
    topics = []
    for kind in kinds:
        if kind not in KINDS:
            raise InputError(f"there are no {kind!r} messages: choose from {', '.join(KINDS)}")
        if kind in ("signal", "status") or channels is None:
            topics.append(f"{kind}/".encode())
        else:
            names = {*map(normalised_name, channels), *channels}  # 0.1.0 publishes them as written
            topics += [messages.topic(kind, name) for name in sorted(names)]
    return topics
