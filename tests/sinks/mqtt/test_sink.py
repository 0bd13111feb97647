"""The sink, given made-up findings, against a real Mosquitto."""

import contextlib
import json
import signal
from dataclasses import replace

import jinja2
import pytest

from sensord.config.mqtt import MqttConfig
from sensord.frames import Channel
from sensord.messages import ChannelStatus, SignalStatus, SourceStatus, Status
from sensord.sinks import vitals
from sensord.sinks.mqtt.outbox import MAX_EVENTS
from sensord.sinks.mqtt.sink import MqttSink
from tests.support.broker import PASSWORD, Broker, make_certificate
from tests.support.daemon import wait_until
from tests.support.findings import batch, event, findings
from tests.support.findings import signal as found_signal

A = Channel("a", 1e8, 1e4)
AVAILABILITY, STATE = "sensord/roof/availability", "sensord/roof/state/a"
OCCUPANCY, EVENT = "sensord/roof/occupancy/a", "sensord/roof/event/a"


def status(state="idle", names="a", **totals):
    channels = [ChannelStatus(name, 1e8, 1e4, state, **totals) for name in names]
    source = SourceStatus("sim", "streaming")
    return Status(1, "roof", 0, 0, state != "unknown", "", source, channels=channels)


def open_sink(broker, **changes):
    return contextlib.closing(MqttSink("roof", MqttConfig(**broker.settings | changes)))


@pytest.fixture(autouse=True)
def never_stale(monkeypatch):
    monkeypatch.setattr(vitals, "STALE_S", 1e9)


@pytest.fixture
def broker(tmp_path):
    with Broker(tmp_path) as broker:
        yield broker


def test_a_channel_is_idle_only_after_a_whole_period_with_no_event_and_nothing_unknown(broker):
    with open_sink(broker) as sink, broker.listener() as listener:

        def becomes(state, *steps):
            before = len(listener.all(STATE))
            for step in steps:
                (sink.status if isinstance(step, Status) else sink.write)(step)
            wait_until(lambda: listener.all(STATE)[before:] == [state])

        becomes("unknown", status())
        becomes("idle", status(), findings([batch([1, 2, 1], "a")]), status("occupied"))
        becomes("occupied", findings(events=[event(A, 10), event(A, 10, 20)]), status())
        becomes("idle", status())
        becomes("unknown", findings([batch([1, 0, 1], "a")]), status())
        becomes("occupied", findings(events=[event(A, 30)]), status(), status(), status())
        becomes("unknown", findings(events=[replace(event(A, 30, 40), ended_by="pause")]))
        becomes("idle", status(), status())
        becomes("unknown", status("unknown"), status())
        wait_until(lambda: len(listener.all(EVENT)) == 4)
    assert [json.loads(text)["seq"] for text in listener.all(EVENT)] == [0, 1, 2, 3]


def test_occupancy_is_of_the_time_observed_and_null_if_there_was_none(broker):
    with open_sink(broker, occupancy_period_s=0) as sink, broker.listener() as listener:
        for latest, expected in [
            (status(observed_s=10, occupied_s=10), "null"),
            (status(observed_s=14, occupied_s=11), "0.25"),
            (status(observed_s=15, occupied_s=11), "0.0"),
            (status("unknown", observed_s=15, occupied_s=11), "null"),
        ]:
            sink.status(latest)
            wait_until(lambda expected=expected: listener.latest(OCCUPANCY) == expected)


def test_a_part_of_a_period_gives_no_figure(broker):
    with open_sink(broker, occupancy_period_s=3600) as sink:
        for observed_s in range(3):
            sink.status(status(observed_s=observed_s, occupied_s=observed_s))
    assert broker.retained()[OCCUPANCY] == "null"


def test_an_earlier_runs_channels_are_removed_and_other_sensors_are_left_alone(broker):
    with broker.listener() as listener:
        others = ["sensord/mast/state/b", "homeassistant/sensor/sensord_mast/b/config"]
        for topic in others:
            listener.publish(topic, "kept", retain=True)
        with open_sink(broker) as sink:
            sink.status(status(names="ab"))
        wait_until(lambda: listener.latest(AVAILABILITY) == "offline")
        assert len(broker.retained()) == 2 + 9
        with open_sink(broker, discovery=False) as sink:
            sink.status(status())
            wait_until(lambda: sum(not text for _, text in listener.heard) >= 6)
    assert set(broker.retained()) == {*others, AVAILABILITY, STATE, OCCUPANCY}


def test_a_hung_daemon_goes_offline_until_it_moves_again(broker, monkeypatch):
    with open_sink(broker) as sink, broker.listener() as listener:
        sink.status(status())
        for stale_s, expected in [(1e9, "online"), (-1, "offline"), (1e9, "online")]:
            monkeypatch.setattr(vitals, "STALE_S", stale_s)
            wait_until(lambda expected=expected: listener.latest(AVAILABILITY) == expected)


def test_a_frozen_broker_holds_nothing_up_and_each_message_is_delivered_or_counted(broker):
    total = MAX_EVENTS + 500
    with open_sink(broker) as sink, broker.listener() as listener:
        wait_until(lambda: sink.link.connected)
        broker.process.send_signal(signal.SIGSTOP)
        sink.write(findings(events=[event(A, start) for start in range(total)]))
        assert not sink.behind and sink.outbox.queued <= MAX_EVENTS and sink.outbox.dropped > 400
        sink.status(status(names=""))
        assert "events are dropped" in sink.problem
        broker.process.send_signal(signal.SIGCONT)
        wait_until(lambda: listener.heard and f'"seq":{total - 1},' in listener.heard[-1][1])
        sink.status(status(names=""))
        assert not sink.problem
    assert len(set(listener.all(EVENT))) + sink.outbox.dropped == total


def test_what_an_absent_broker_never_got_is_logged_on_closing(broker, caplog):
    broker.stop()
    with open_sink(broker) as sink:
        sink.write(findings(events=[event(A, 10), event(A, 10, 20)]))
    assert "2 event messages were not delivered" in caplog.text and "refused" in caplog.text


def test_each_failure_to_get_in_is_explained_and_a_new_password_is_taken_up(broker, tmp_path):
    with open_sink(broker, tls=True) as sink:
        assert "check that this port has TLS" in wait_until(lambda: sink.link.problem)
    (folder := tmp_path / "secure").mkdir()
    with Broker(folder, secure=True) as secure:
        for changes, advice in [
            ({"ca_file": make_certificate(folder, "other")}, "its certificate is refused"),
            ({"ca_file": None, "tls": True}, "its certificate is refused"),
            ({"host": "localhost"}, "Hostname mismatch"),
            ({"ca_file": None}, "check mqtt.port and mqtt.tls"),
        ]:
            with open_sink(secure, **changes) as sink:
                assert advice in wait_until(lambda sink=sink: sink.link.problem)

        secure.settings["password_file"].write_text("hunter2")
        with open_sink(secure) as sink:
            problem = wait_until(lambda: sink.link.problem)
            assert "check mqtt.username" in problem and "hunter2" not in problem
            secure.settings["password_file"].write_text(PASSWORD, encoding="utf-8")
            wait_until(lambda: sink.link.connected and not sink.link.problem)


def test_signals_and_their_counts_are_there_only_while_they_are_sought(broker):
    counts, seeking = "sensord/roof/signal_counts", status()
    seeking.signals = SignalStatus(count=7, open=2, omitted=1)

    def retained():
        return {topic: text for topic, text in broker.retained().items() if "signal" in topic}

    with open_sink(broker) as sink, broker.listener() as listener:
        sink.status(seeking)
        sink.write(replace(findings(), signals=[found_signal(10), found_signal(10, 20)]))
        wait_until(lambda: len(listener.all("sensord/roof/signal")) == 2)
        assert json.loads(listener.latest("sensord/roof/signal"))["end_sample"] == 20
        entities = retained()
        state = entities.pop(counts)
        assert json.loads(state) == {"count": 7, "open": 2, "omitted": 1}
        shown = {
            entity["name"]: jinja2.Template(entity["value_template"]).render(
                value=state, value_json=json.loads(state)
            )
            for entity in map(json.loads, entities.values())
        }
        assert shown == {"Signals": "7", "Signals on the air": "2"}
        seeking.signals = SignalStatus(count=7, open=None, omitted=1)
        sink.status(seeking)
        wait_until(lambda: json.loads(listener.latest(counts))["open"] is None)
        sink.status(status())
        wait_until(lambda: not retained())
