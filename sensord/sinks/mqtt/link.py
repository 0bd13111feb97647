"""The connection to the broker, on a thread of its own. It is the only user of paho-mqtt."""

import logging
import math
import ssl
import threading
import time
from collections.abc import Sequence
from contextlib import suppress

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from sensord.config.mqtt import MqttConfig
from sensord.errors import InputError
from sensord.sinks.mqtt.access import read_password, tls_context
from sensord.sinks.mqtt.outbox import Letter, Outbox
from sensord.sinks.mqtt.topics import Topics
from sensord.sinks.vitals import stall

log = logging.getLogger(__name__)

KEEPALIVE_S = 15
"""The broker sends the last will after one and a half times this of silence."""
FIRST_RETRY_S, LAST_RETRY_S = 0.25, 8.0
FLUSH_S = 3.0
_IN_FLIGHT = 20
_POLL_S = 0.05
_LOGIN_CODES = (134, 135)
"""A bad user name or password; not authorised."""


class BrokerLink:
    """Empties ``outbox`` at QoS 1. ``problem`` says why it cannot, and is empty while all is well.

    ``filters`` match the retained topics that are this sensor's alone.
    """

    def __init__(
        self, settings: MqttConfig, topics: Topics, filters: Sequence[str], outbox: Outbox
    ) -> None:
        self.connected, self.problem, self.published = False, "", 0
        self._settings, self._topics, self._filters = settings, topics, filters
        self._outbox = outbox
        self._unconfirmed: dict[int, Letter] = {}
        self._refusal = ""
        self._fed_s = time.monotonic()
        self._closing = threading.Event()
        self._deadline_s = math.inf
        self._thread = threading.Thread(target=self._work, name="mqtt", daemon=True)
        self._thread.start()

    def feed(self) -> None:
        """Unless fed, the sensor goes offline, so that a hung daemon's states are not believed."""
        self._fed_s = time.monotonic()

    def close(self) -> None:
        """Send what is left, if the broker takes it soon."""
        self._deadline_s = time.monotonic() + FLUSH_S
        self._closing.set()
        self._thread.join(FLUSH_S + 2 * _POLL_S)
        in_flight = sum(not letter.retain for letter in self._unconfirmed.copy().values())
        if lost := self._outbox.dropped + self._outbox.queued + in_flight:
            cause = self.problem or "the MQTT broker was too slow, or away for too long"
            log.warning("%d event messages were not delivered: %s", lost, cause)

    def _work(self) -> None:
        retry_s, last = FIRST_RETRY_S, False
        while not last:
            began_s = time.monotonic()
            cause = self._attempt()
            self.connected = False
            self._outbox.restart(self._unconfirmed.values())
            self._unconfirmed = {}
            if cause:
                self.problem = f"no link to the MQTT broker at {self._settings.address}: {cause}"
            if time.monotonic() - began_s > LAST_RETRY_S:
                retry_s = FIRST_RETRY_S
            last = self._closing.is_set()
            self._closing.wait(retry_s)  # closing cuts it short, for one more attempt
            retry_s = min(2 * retry_s, LAST_RETRY_S)

    def _attempt(self) -> str:
        """Return why the connection failed or ended, or nothing if it was closed on purpose."""
        client = Client(CallbackAPIVersion.VERSION2, self._topics.node, reconnect_on_failure=False)
        self._refusal = ""
        try:
            self._connect(client)
            return self._serve(client)
        except InputError as error:
            return str(error)
        except ssl.SSLCertVerificationError as error:
            reason = error.verify_message.rstrip(".")
            return f"its certificate is refused ({reason}): check mqtt.ca_file and mqtt.host"
        except (ssl.SSLError, ConnectionResetError):
            return "the TLS handshake failed: check that this port has TLS"
        except Exception as error:  # paho lets through whatever a peer's garbage causes
            cause = getattr(error, "strerror", None) or error
            return f"{cause}: check mqtt.host and mqtt.port, and that the broker runs"
        finally:
            if connection := client.socket():
                with suppress(OSError):
                    connection.close()  # with no goodbye, so the broker sends the last will

    def _connect(self, client: Client) -> None:
        """The files are read each time, so that a renewed password or authority is taken up."""
        settings = self._settings
        client.username_pw_set(settings.username, read_password(settings.password_file))
        if context := tls_context(settings):
            client.tls_set_context(context)
        client.will_set(self._topics.availability, b"offline", qos=1, retain=True)
        client.max_inflight_messages = _IN_FLIGHT
        client.on_connect = lambda _client, _data, _flags, code, _props: self._greeted(code)
        client.on_publish = lambda _client, _data, number, _code, _props: self._confirmed(number)
        client.on_message = lambda _client, _data, message: self._heard(message)
        client.connect(settings.host, settings.broker_port, KEEPALIVE_S)

    def _serve(self, client: Client) -> str:
        subscribed = leaving = False
        while time.monotonic() < self._deadline_s:
            if client.loop(_POLL_S):
                return self._why_closed()
            if not self.connected:
                continue
            if self._outbox.has_plan and not leaving:
                if not subscribed:
                    subscribed = True
                    client.subscribe([(pattern, 0) for pattern in self._filters])
                availability = b"offline" if stall(self._fed_s) else b"online"
                self._outbox.retain(self._topics.availability, availability)
            closing = self._closing.is_set()  # read first: after it, nothing more is posted
            while len(self._unconfirmed) < _IN_FLIGHT and (letter := self._outbox.take()):
                self._send(client, letter)
            if closing and not self._unconfirmed:
                if leaving:
                    client.disconnect()
                    break
                leaving = True
                self._send(client, Letter(self._topics.availability, b"offline", True))
        return ""

    def _send(self, client: Client, letter: Letter) -> None:
        sent = client.publish(letter.topic, letter.payload, qos=1, retain=letter.retain)
        self._unconfirmed[sent.mid] = letter

    def _why_closed(self) -> str:
        if self.connected:
            return (
                "the connection was lost. If that recurs, check the broker's log, and that no "
                "other sensor has this name"
            )
        return self._refusal or "it did not answer as a broker: check mqtt.port and mqtt.tls"

    def _greeted(self, code: ReasonCode) -> None:
        if code.is_failure:
            advice = ": check mqtt.username and mqtt.password_file" * (code.value in _LOGIN_CODES)
            self._refusal = f"it refused the connection ({code}){advice}"
            return
        if not self.published:
            log.info("mqtt: publishing under %s/ at %s", self._topics.base, self._settings.address)
        self.connected, self.problem = True, ""

    def _confirmed(self, number: int) -> None:
        self.published += self._unconfirmed.pop(number, None) is not None

    def _heard(self, message: MQTTMessage) -> None:
        if message.retain and message.payload:
            self._outbox.clear_if_stale(message.topic)
