"""The publisher and the subscriber API, over real sockets."""

import contextlib
import itertools
import json
import stat
from dataclasses import replace

import pytest
import zmq

from sensord import curve, frames
from sensord.client import Subscriber
from sensord.errors import InputError, SensordError
from sensord.messages import ChannelStatus, Decision, SourceStatus, Status, encode
from sensord.sinks import sockets
from sensord.sinks.composer import Composer
from sensord.sinks.zmq import Publisher
from tests.support.daemon import free_port, wait_until
from tests.support.findings import batch, event, findings, signal
from tests.support.memory import resident_mb


class Sensor:
    def __init__(self, *keys):
        self.endpoint = f"tcp://127.0.0.1:{free_port()}"
        self.publisher = Publisher("roof", self.endpoint, *keys)

    def send(self, windows=1, names=("a", "b")):
        self.publisher.write(findings([batch([1] * windows * len(names), names)]))

    def join(self, subscriber, names=("a", "b")):
        """Return what the subscriber gets first, once its subscription has taken effect."""
        return wait_until(lambda: self.send(names=names) or subscriber.receive(0.05))

    def monitor(self, events):
        """A socket has one monitor, so this takes the place of the publisher's own."""
        self.publisher.subscribers.close()
        self.publisher._socket.disable_monitor()
        return self.publisher._socket.get_monitor_socket(events, "inproc://test")

    def close(self):
        self.publisher.close()


@pytest.fixture
def sensor():
    with contextlib.closing(Sensor()) as sensor:
        yield sensor


def test_a_plain_subscriber_gets_a_topic_and_json(sensor):
    with zmq.Context() as context, context.socket(zmq.SUB) as socket:
        socket.subscribe("decision/b/")
        socket.connect(sensor.endpoint)
        wait_until(lambda: sensor.send() or socket.poll(50))
        topic, body = socket.recv_multipart()
    assert (topic, json.loads(body)["channel"]) == (b"decision/b/", "b")


def test_a_subscriber_gets_only_its_channels_and_kinds(sensor):
    names = ("a/b", "a", "ab")
    with Subscriber(sensor.endpoint, kinds="decision", channels="a") as subscriber:
        first = sensor.join(subscriber, names)
        sensor.publisher.write(findings([], [event(frames.Channel("a", 1e8, 1e4), 0)]))
        sensor.send(50, names)
        received = [subscriber.receive(60) for _ in range(50)]
    assert [(d.channel, d.seq) for d in received] == [("a", first.seq + n) for n in range(1, 51)]
    assert subscriber.lost == 0


def test_only_a_subscriber_that_asks_for_signals_gets_them(sensor):
    with (
        Subscriber(sensor.endpoint) as released,
        Subscriber(sensor.endpoint, kinds=["signal", "decision"], channels="b") as asking,
    ):
        sensor.join(asking)
        sensor.join(released)
        sensor.publisher.write(replace(findings(), signals=[signal(10), signal(10, 20)]))
        sensor.publisher.write(findings([], [event(frames.Channel("a", 1e8, 1e4), 0)]))
        others = (message for message in asking if not isinstance(message, Decision))
        assert [(s.kind, s.seq) for s in itertools.islice(others, 2)] == [("start", 0), ("end", 1)]
        assert next(m for m in released if not isinstance(m, Decision)).channel == "a"


def test_decisions_that_nobody_wants_are_never_composed(sensor, monkeypatch):
    with Subscriber(sensor.endpoint) as subscriber:
        sensor.join(subscriber)
    composed = []
    monkeypatch.setattr(Composer, "decisions", lambda *_: composed.append(1) or [])
    wait_until(lambda: composed.clear() or sensor.send() or not composed)


def test_a_stalled_subscriber_loses_messages_and_can_tell(sensor):
    with Subscriber(sensor.endpoint, channels="a") as subscriber:
        first = sensor.join(subscriber)
        sent = 5 * sockets.QUEUE_LIMIT
        sensor.send(sent, ["a"])
        received, seq = 0, first.seq
        while seq < first.seq + sent:
            if decision := subscriber.receive(0.05):
                received, seq = received + 1, decision.seq
            else:
                sensor.send()
    assert sockets.QUEUE_LIMIT / 2 <= received < sent
    assert received + subscriber.lost == seq - first.seq


def test_a_subscriber_that_stays_stalled_is_cut_off(monkeypatch):
    monkeypatch.setattr(sockets, "STALLED_MS", 500)
    with contextlib.closing(Sensor()) as sensor, Subscriber(sensor.endpoint) as subscriber:
        sensor.join(subscriber)
        with sensor.monitor(zmq.EVENT_DISCONNECTED) as monitor:
            sensor.send(sockets.QUEUE_LIMIT)
            assert monitor.poll(60_000)


def test_a_suspended_ipc_subscriber_holds_a_bounded_queue_and_others_lose_nothing(
    tmp_path, monkeypatch
):
    monkeypatch.setattr("sensord.sinks.subscribers._TICK_S", 0.005)
    endpoint = f"ipc://{tmp_path}/s"
    channels = [ChannelStatus(f"ch{n}", 1e8, 1e4, "idle") for n in range(512)]
    with (
        contextlib.closing(Publisher("roof", endpoint)) as sensor,
        Subscriber(endpoint, kinds="status") as steady,
        zmq.Context() as context,
        context.socket(zmq.SUB) as suspended,
    ):
        numbers = itertools.count()

        def send():
            source = SourceStatus("sim", "streaming")
            sensor.status(Status(1, "roof", next(numbers), 0, True, "", source, channels=channels))

        suspended.rcvhwm, suspended.linger = 1, 0
        suspended.subscribe("")
        suspended.connect(endpoint)
        wait_until(lambda: send() or (suspended.poll(0) and steady.receive(0.05)))
        before_mb, watch = resident_mb(), sensor.subscribers

        def seen_caught_up():
            connections = list(watch._connections.values())
            return any(each.caught_up_bytes == watch.status_bytes for each in connections)

        for _ in range(24):
            for _ in range(100):  # of 80 kB
                send()
                assert steady.receive(60)
            wait_until(seen_caught_up)  # a daemon leaves a second between two statuses
        assert resident_mb() - before_mb < 100
        assert steady.lost == 0


def test_a_problem_from_a_later_release_is_passed_on(sensor):
    status = Status(1, "roof", 0, 0, True, "", SourceStatus("sim", "lost"), problems={"ice": "!"})
    with Subscriber(sensor.endpoint, kinds="status") as subscriber:
        assert (
            wait_until(lambda: sensor.publisher.status(status) or subscriber.receive(0.05))
            == status
        )


def test_a_port_in_use_is_refused(sensor):
    with pytest.raises(InputError, match=r"zmq\.bind: cannot bind .* Address already in use"):
        Publisher("roof", sensor.endpoint)


def test_an_ipc_path_never_replaces_a_file_or_a_live_sensor(tmp_path):
    (tmp_path / "notes").write_text("keep")
    with pytest.raises(InputError, match="a file of that name exists"):
        Publisher("roof", f"ipc://{tmp_path}/notes")
    assert (tmp_path / "notes").read_text() == "keep"
    endpoint = f"ipc://{tmp_path}/s"
    with contextlib.closing(Publisher("roof", endpoint)), pytest.raises(InputError, match="in use"):
        Publisher("roof", endpoint)
    Publisher("roof", endpoint).close()


def test_a_type_from_a_later_release_is_skipped():
    news = [b"event/a/", b'{"type": "news", "version": 1, "seq": 0, "text": "hello"}']
    (start,) = Composer("roof").events(findings([], [event(frames.Channel("a", 1e8, 1e4), 0)]))
    with zmq.Context() as context, context.socket(zmq.XPUB) as socket:
        endpoint = f"tcp://127.0.0.1:{socket.bind_to_random_port('tcp://127.0.0.1')}"
        with Subscriber(endpoint, kinds="event") as subscriber:
            assert socket.poll(60_000)
            for parts in (news, news, [b"event/a/", encode(start)], news):
                socket.send_multipart(parts)
            assert subscriber.receive(60) == start
            assert subscriber.receive(0.2) is None
            assert subscriber.lost == 0


@pytest.mark.parametrize(
    "parts",
    [
        [b"status/"],
        [b"status/", b"\xff"],
        [b"status/", b'{"type": "news", "version": 2}'],
        [b"status/", b'{"type": "status", "version": 1}'],
    ],
)
def test_a_stranger_is_named_as_one(parts):
    with zmq.Context() as context, context.socket(zmq.XPUB) as socket:
        endpoint = f"tcp://127.0.0.1:{socket.bind_to_random_port('tcp://127.0.0.1')}"
        with Subscriber(endpoint, kinds="status") as subscriber:
            assert socket.poll(60_000)
            socket.send_multipart(parts)
            with pytest.raises(SensordError, match="no sensord message of version 1"):
                subscriber.receive(60)


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"endpoint": "nonsense"}, "is not an endpoint"),
        ({"kinds": ["events"]}, "choose from decision, event, status"),
        ({"server_key": "a.key"}, "needs both"),
        ({"server_key": "a.key", "secret_key": "b.key_secret"}, "cannot read the key a.key"),
        ({"server_key": __file__, "secret_key": __file__}, "is not a CURVE key file"),
    ],
)
def test_a_subscribers_mistake_is_explained(options, advice):
    with pytest.raises(InputError, match=advice):
        Subscriber(**options)


def test_with_curve_only_an_allowed_key_receives(tmp_path):
    own, friend, stranger = (curve.create_keys(tmp_path / name, name) for name in "abc")
    allowed = curve.public_keys([friend[0].parent])
    with (
        contextlib.closing(Sensor(curve.key_pair(own[1]), allowed)) as sensor,
        sensor.monitor(zmq.EVENT_HANDSHAKE_FAILED_AUTH) as refusals,
        Subscriber(sensor.endpoint) as keyless,
        Subscriber(sensor.endpoint, server_key=own[0], secret_key=stranger[1]) as unlisted,
        Subscriber(sensor.endpoint, server_key=own[0], secret_key=friend[1]) as listed,
    ):
        assert refusals.poll(60_000)
        assert sensor.join(listed).sensor == "roof"
        for _ in range(20):
            sensor.join(listed)
            assert keyless.receive(0.01) is unlisted.receive(0.01) is None


def test_a_secret_key_is_private_and_never_replaced(tmp_path):
    public, secret = curve.create_keys(tmp_path, "roof")
    pair = curve.key_pair(secret)
    assert stat.S_IMODE(secret.stat().st_mode) == 0o600
    assert pair[1] not in public.read_bytes()
    with pytest.raises(InputError, match="exists"):
        curve.create_keys(tmp_path, "roof")
    with pytest.raises(InputError, match="holds no secret key"):
        curve.key_pair(public)
    assert curve.key_pair(secret) == pair
