"""Messages out on ZeroMQ. Sending never waits: a subscriber that falls behind loses messages."""

from itertools import compress, cycle

import zmq
import zmq.backend

from sensord import curve, messages
from sensord.config.settings import ZmqConfig
from sensord.errors import InputError
from sensord.frames import ChannelGroup, DecisionBatch, Findings, StreamInfo
from sensord.interfaces import Sink
from sensord.messages import Status
from sensord.sinks import sockets
from sensord.sinks.composer import Composer
from sensord.sinks.subscribers import SubscriberWatch

_MORE = int(zmq.SNDMORE)
_send = zmq.backend.Socket.send
"""Skips the checks that ``zmq.Socket.send`` makes in Python."""


def load_keys(settings: ZmqConfig) -> tuple[tuple[bytes, bytes] | None, frozenset[bytes]]:
    """The sensor's own CURVE pair, if it has one, and the subscribers' public keys."""
    pair = curve.key_pair(settings.secret_key) if settings.secret_key else None
    return pair, curve.public_keys(settings.allowed_keys)


class _AllowList:
    def __init__(self, keys: frozenset[bytes]) -> None:
        self._keys = keys

    def callback(self, domain: str, key: bytes) -> bool:
        return key in self._keys


class Publisher(Sink):
    """An XPUB socket, which shows the subscriptions, so that unwanted decisions cost nothing.

    With ``key_pair``, traffic is encrypted and only the ``allowed`` public keys can connect.
    """

    def __init__(
        self,
        sensor: str,
        endpoint: str,
        key_pair: tuple[bytes, bytes] | None = None,
        allowed: frozenset[bytes] = frozenset(),
    ) -> None:
        self._composer = Composer(sensor)
        self._subscriptions: set[bytes] = set()
        self._wanted: dict[ChannelGroup, tuple[list[bool], list[bytes]]] = {}
        self._authenticator = None
        self._context = zmq.Context()
        self._socket = out = sockets.publishing_socket(self._context, endpoint)
        if key_pair:
            from zmq.auth.thread import ThreadAuthenticator

            self._authenticator = ThreadAuthenticator(self._context)
            self._authenticator.start()
            self._authenticator.configure_curve_callback("sensord", _AllowList(allowed))
            out.curve_publickey, out.curve_secretkey = key_pair
            out.curve_server, out.zap_domain = True, b"sensord"
        self.subscribers = SubscriberWatch(out)
        try:
            sockets.bind(out, endpoint, "zmq")
        except InputError:
            self.close()
            raise

    def begin(self, info: StreamInfo) -> None:
        self._wanted.clear()  # it may bring new groups

    def write(self, findings: Findings) -> None:
        self._poll_subscriptions()
        for batch in findings.decisions:
            self._send_decisions(findings, batch)
        if findings.events:
            for event in self._composer.events(findings):
                topic = messages.topic("event", event.channel)
                self._socket.send_multipart([topic, messages.encode(event)])
        if findings.signals:
            for signal in self._composer.signals(findings):
                self._socket.send_multipart([messages.SIGNAL_TOPIC, messages.encode(signal)])

    def status(self, status: Status) -> None:
        body = messages.encode(status)
        self.subscribers.status_bytes += len(body)
        self._socket.send_multipart([messages.STATUS_TOPIC, body])

    def close(self) -> None:
        self.subscribers.close()
        self._socket.close()
        if self._authenticator:
            self._authenticator.stop()
        self._context.term()

    def _send_decisions(self, findings: Findings, batch: DecisionBatch) -> None:
        wanted, topics = self._audience(batch.group)
        if not topics:
            self._composer.skip(batch)
            return
        decisions = compress(self._composer.decisions(findings, batch), cycle(wanted))
        out = self._socket
        for body, topic in zip(map(messages.encode, decisions), cycle(topics)):
            _send(out, topic, _MORE)
            _send(out, body)

    def _poll_subscriptions(self) -> None:
        """Take note of who came and went."""
        for joined, prefix in sockets.subscription_changes(self._socket):
            if joined:
                self._subscriptions.add(prefix)
            else:
                self._subscriptions.discard(prefix)
            self._wanted.clear()

    def _audience(self, group: ChannelGroup) -> tuple[list[bool], list[bytes]]:
        """Which of these channels have a subscriber, and the topics of those that do."""
        if group not in self._wanted:
            prefixes = tuple(self._subscriptions)
            topics = [messages.topic("decision", channel.name) for channel in group.channels]
            wanted = [topic.startswith(prefixes) for topic in topics]
            self._wanted[group] = wanted, list(compress(topics, wanted))
        return self._wanted[group]
