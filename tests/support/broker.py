"""Debian's Mosquitto on a free loopback port, and a client that hears all that it carries."""

import contextlib
import getpass
import os
import shutil
import subprocess
import threading

import pytest

from tests.support.daemon import free_port, wait_until
from tests.support.radios.base import tcp_states

MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
USER, PASSWORD = "roof", "tr0ub4dor é&3"


def make_certificate(folder, name):
    """A self-signed one for 127.0.0.1, which is its own authority."""
    key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    subject = f"-subj /CN={name} -addext subjectAltName=IP:127.0.0.1"
    command = f"openssl req -x509 {key} {subject} -keyout {name}.key -out {name}.pem"
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder / f"{name}.pem"


class Broker:
    """It keeps nothing across a restart. If it is ``secure``, it asks for TLS and a login."""

    def __init__(self, folder, secure=False):
        if not MOSQUITTO:
            pytest.skip("needs Debian's mosquitto")
        self._paho = pytest.importorskip("paho.mqtt.client", reason="needs the mqtt extra")
        self.port, self._folder, self._secure = free_port(), folder, secure
        self.settings = {"host": "127.0.0.1", "port": self.port}
        lines = [f"user {getpass.getuser()}", f"listener {self.port} 127.0.0.1"]
        lines += ["max_queued_messages 0", f"allow_anonymous {str(not secure).lower()}"]
        if secure:
            (secret := folder / "password").write_text(f"{PASSWORD}\n", encoding="utf-8")
            authority, users = make_certificate(folder, "broker"), folder / "users"
            self.settings |= {"username": USER, "password_file": secret, "ca_file": authority}
            subprocess.run(["mosquitto_passwd", "-c", "-b", users, USER, PASSWORD], check=True)
            lines += [f"password_file {users}", f"certfile {authority}"]
            lines += [f"keyfile {authority.with_suffix('.key')}"]
        (folder / "mosquitto.conf").write_text("\n".join(lines) + "\n")

    @property
    def table(self):
        return "[mqtt]\n" + "".join(
            f"{key} = {value if key == 'port' else repr(str(value))}\n"
            for key, value in self.settings.items()
        )

    def start(self):
        command = [MOSQUITTO, "-c", self._folder / "mosquitto.conf"]
        self.process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        wait_until(lambda: "0A" in tcp_states(self.port))
        return self

    __enter__ = start

    def stop(self, *_):
        self.process.kill()
        self.process.wait()

    __exit__ = stop

    @contextlib.contextmanager
    def listener(self):
        client = self._paho.Client(self._paho.CallbackAPIVersion.VERSION2)
        listener, ready = Listener(), threading.Event()
        if self._secure:
            client.tls_set(self.settings["ca_file"])
            client.username_pw_set(USER, PASSWORD)
        client.on_connect = lambda *_: client.subscribe("#")
        client.on_subscribe = lambda *_: ready.set()
        client.on_message = lambda _, __, m: listener.heard.append((m.topic, m.payload.decode()))
        client.connect("127.0.0.1", self.port)
        client.loop_start()
        try:
            wait_until(ready.is_set)
            listener.publish = client.publish
            yield listener
        finally:
            client.disconnect()
            client.loop_stop()

    def retained(self):
        """A marker sent after subscribing arrives after all that was retained."""
        with self.listener() as listener:
            listener.publish("marker", "end")
            wait_until(lambda: listener.latest("marker"))
        return {
            topic: text
            for topic, text in dict(listener.heard).items()
            if text and topic != "marker"
        }


class Listener:
    def __init__(self):
        self.heard = []

    def all(self, topic):
        return [text for name, text in self.heard if name == topic]

    def latest(self, topic):
        return next(reversed(self.all(topic)), None)
