"""The real daemon and a real Mosquitto."""

import json
import signal
import time

from sensord import messages
from sensord.messages import Event, Status
from tests.support.broker import PASSWORD, Broker
from tests.support.daemon import DEADLINE_S, running, wait_until
from tests.support.scenes import BEACON

BASE = "sensord/tök%2F %231"
AVAILABILITY = f"{BASE}/availability"


def config(table, *channels):
    plan = "[[channels]]\nname = '{}'\ncenter_hz = '433.92M'\nbandwidth_hz = '100k'\n"
    text = f"name = 'tök/ #1'\n[history]\npath = 'h.sqlite'\n{BEACON}{table}"
    text += "occupancy_period_s = 1\n"
    return text + "".join(map(plan.format, channels))


def entities(broker):
    retained = broker.retained().items()
    return {json.loads(text)["name"] for topic, text in retained if "/binary_sensor/" in topic}


def test_home_assistant_can_follow_a_secured_sensor_through_a_reload_and_a_stop(tmp_path):
    with (
        Broker(tmp_path, secure=True) as broker,
        broker.listener() as listener,
        running(tmp_path, config(broker.table, "a/+", "a_+"), kinds=["event", "status"]) as daemon,
    ):
        end = daemon.wait_for(
            lambda m: isinstance(m, Event) and m.kind == "end" and "/" in m.channel
        )
        wait_until(lambda: messages.encode(end).decode() in listener.all(f"{BASE}/event/a%2F%2B"))
        topic = "homeassistant/{}/sensord_t_C3_B6k_2F_20_231/a_2F_2B/config".format
        binary, share = (json.loads(listener.latest(topic(k))) for k in ("binary_sensor", "sensor"))
        assert (binary["name"], binary["device"]["name"]) == ("a/+", "tök/ #1")
        wait_until(lambda: listener.latest(binary["availability_topic"]) == "online")
        wait_until(lambda: {"occupied", "idle"} <= set(listener.all(binary["state_topic"])))
        figures = wait_until(lambda: set(listener.all(share["state_topic"])) - {"null"})
        assert all(0 <= float(figure) <= 1 for figure in figures)

        daemon.write_config(tmp_path, config(broker.table + "discovery = false\n", "a_+", "#東 b"))
        daemon.process.send_signal(signal.SIGHUP)
        wait_until(lambda: entities(broker) == {"a_+", "#東 b"})
        wait_until(lambda: listener.latest(f"{BASE}/state/%23東 b") == "idle")
        assert "restart sensord for the changes to mqtt\n" in daemon.log
        shown = [daemon.get(path)[1] for path in ("/status.json", "/metrics", "/live.json")]
        assert daemon.stop() == 0
        retained = broker.retained()
    assert retained[AVAILABILITY] == "offline" and binary["state_topic"] not in retained
    assert {text for topic, text in retained.items() if "/state/" in topic} == {"unknown"}
    stored = b"".join(path.read_bytes() for path in tmp_path.glob("h.sqlite*"))
    assert stored and PASSWORD[:8].encode() not in stored
    assert PASSWORD[:8] not in "".join([*shown, daemon.log, daemon.output])
    assert "not delivered" not in daemon.log


def test_a_broker_that_hangs_and_restarts_gets_everything_and_sends_the_last_will(tmp_path):
    with Broker(tmp_path) as broker, running(tmp_path, config(broker.table, "a")) as daemon:
        wait_until(lambda: broker.retained().get(AVAILABILITY) == "online", DEADLINE_S)
        broker.process.send_signal(signal.SIGSTOP)
        frozen_ns = time.time_ns()
        unconfirmed = daemon.wait_for(lambda m: isinstance(m, Event) and m.time_ns > frozen_ns)
        broker.stop()
        status = daemon.wait_for(lambda m: isinstance(m, Status) and "mqtt" in m.problems)
        assert f"127.0.0.1:{broker.port}" in status.problems["mqtt"]
        missed = daemon.wait_for(lambda m: isinstance(m, Event))
        assert daemon.metric("sensord_mqtt_connected") == 0
        assert daemon.metric("sensord_mqtt_queued_messages") > 0

        daemon.process.send_signal(signal.SIGSTOP)  # so that the listener is there first
        with broker.start().listener() as listener:
            daemon.process.send_signal(signal.SIGCONT)
            wait_until(lambda: messages.encode(missed).decode() in listener.all(f"{BASE}/event/a"))
            assert messages.encode(unconfirmed).decode() in listener.all(f"{BASE}/event/a")
            wait_until(lambda: listener.latest(AVAILABILITY) == "online")
            order = [topic for topic, _ in listener.heard]
            assert order.index(f"{BASE}/state/a") < order.index(AVAILABILITY)
            assert entities(broker) == {"a"}
            assert daemon.metric("sensord_mqtt_dropped_total") == 0
            assert daemon.log.count("no link to the MQTT broker") == 1

            daemon.stop(signal.SIGKILL)
            wait_until(lambda: listener.latest(AVAILABILITY) == "offline")
