"""Messages out on ZeroMQ. Sending never waits: a subscriber that falls behind loses messages."""

import socket
from collections.abc import Iterable, Sequence
from itertools import compress, cycle
from pathlib import Path

import zmq
import zmq.backend

from sensord import messages
from sensord.errors import InputError
from sensord.frames import Channel, DecisionBatch
from sensord.messages import Composer, Event, Status

QUEUE_LIMIT = 30_000
"""Messages held for one subscriber: half a second at an AD9361's full rate, about 12 MB."""
STALLED_MS = 60_000
"""A TCP subscriber that takes nothing for this long is cut off, and reconnects when it wakes.
A status grows with the channels, so a queue full of them could otherwise take gigabytes."""

_MORE = int(zmq.SNDMORE)
_send = zmq.backend.Socket.send
"""Skips the checks that ``zmq.Socket.send`` makes in Python."""


class _AllowList:
    def __init__(self, keys: frozenset[bytes]) -> None:
        self._keys = keys

    def callback(self, domain: str, key: bytes) -> bool:
        return key in self._keys


class Publisher:
    """An XPUB socket, which shows the subscriptions, so that unwanted decisions cost nothing.

    With ``key_pair``, traffic is encrypted and only the ``allowed`` public keys can connect.
    """

    def __init__(
        self,
        endpoint: str,
        key_pair: tuple[bytes, bytes] | None = None,
        allowed: frozenset[bytes] = frozenset(),
    ) -> None:
        self._subscriptions: set[bytes] = set()
        self._wanted: dict[str, tuple[list[bool], list[bytes]]] = {}
        self._authenticator = None
        self._context = zmq.Context()
        self._socket = out = self._context.socket(zmq.XPUB)
        out.sndhwm, out.linger, out.ipv6 = QUEUE_LIMIT, 1000, "[" in endpoint
        out.maxmsgsize = 4096
        out.tcp_keepalive, out.tcp_keepalive_idle, out.tcp_keepalive_intvl = 1, 60, 10
        out.tcp_maxrt = STALLED_MS
        if key_pair:
            from zmq.auth.thread import ThreadAuthenticator

            self._authenticator = ThreadAuthenticator(self._context)
            self._authenticator.start()
            self._authenticator.configure_curve_callback("sensord", _AllowList(allowed))
            out.curve_publickey, out.curve_secretkey = key_pair
            out.curve_server, out.zap_domain = True, b"sensord"
        try:
            _refuse_taken_path(endpoint)
            out.bind(endpoint.replace("tcp://localhost:", "tcp://127.0.0.1:"))
        except (zmq.ZMQError, OSError) as error:
            self.close()
            cause = str(error.strerror).partition(" (addr=")[0]
            raise InputError(
                f"zmq.bind: cannot bind {endpoint}: {cause}. "
                "Stop the program that has it, or set another endpoint under [zmq]"
            ) from None

    def send_decisions(self, composer: Composer, batch: DecisionBatch, origin_ns: int) -> None:
        wanted, topics = self._audience(batch.channels)
        if not topics:
            composer.skip(batch)
            return
        decisions = compress(composer.decisions(batch, origin_ns), cycle(wanted))
        out = self._socket
        for body, topic in zip(map(messages.encode, decisions), cycle(topics)):
            _send(out, topic, _MORE)
            _send(out, body)

    def send_events(self, events: Iterable[Event]) -> None:
        for event in events:
            topic = messages.topic("event", event.channel)
            self._socket.send_multipart([topic, messages.encode(event)])

    def send_status(self, status: Status) -> None:
        self._socket.send_multipart([messages.STATUS_TOPIC, messages.encode(status)])

    def poll_subscriptions(self) -> None:
        """Take note of who came and went. Call this before sending."""
        while self._socket.get(zmq.EVENTS) & 1:  # type: ignore[operator]
            notice = self._socket.recv()
            if notice.startswith(b"\x01"):
                self._subscriptions.add(notice[1:])
            elif notice.startswith(b"\x00"):
                self._subscriptions.discard(notice[1:])
            self._wanted.clear()

    def forget_channels(self) -> None:
        """The channel plan has changed."""
        self._wanted.clear()

    def close(self) -> None:
        self._socket.close()
        if self._authenticator:
            self._authenticator.stop()
        self._context.term()

    def _audience(self, channels: Sequence[Channel]) -> tuple[list[bool], list[bytes]]:
        """Which of these channels have a subscriber, and the topics of those that do."""
        key = f"{len(channels)} from {channels[0].name}"
        if key not in self._wanted:
            prefixes = tuple(self._subscriptions)
            topics = [messages.topic("decision", channel.name) for channel in channels]
            wanted = [topic.startswith(prefixes) for topic in topics]
            self._wanted[key] = wanted, list(compress(topics, wanted))
        return self._wanted[key]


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
