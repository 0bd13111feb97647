"""``sensord run`` in a subprocess, on free loopback ports, with a subscriber."""

import atexit
import contextlib
import os
import signal
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from sensord.client import Subscriber

DEADLINE_S = 180
"""Long enough to compile every kernel on a busy machine."""

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def free_port():
    """A bound socket keeps others off the port, yet lets a server with SO_REUSEADDR listen."""
    probe = socket.socket()
    atexit.register(probe.close)
    probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    probe.bind(("127.0.0.1", 0))
    return probe.getsockname()[1]


def wait_until(condition, timeout_s=60):
    """Return the first true value of ``condition()``."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {timeout_s} s: {condition}"
        time.sleep(0.02)
    return value


def descendants(pid):
    parents = {}
    for file in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            parents[int(file.parent.name)] = int(file.read_text().rpartition(")")[2].split()[1])
    family = [pid]
    for member in family:
        family += [child for child, parent in parents.items() if parent == member]
    return family[1:]


def http_get(url):
    try:
        with _DIRECT.open(url, timeout=DEADLINE_S) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        with error:
            return error.code, error.read().decode()


class Client:
    """The outside view of a daemon. It subscribes before the daemon has bound its port."""

    def __init__(self, ports=None, **subscription):
        self.ports = ports or (free_port(), free_port())
        self.endpoint = f"tcp://127.0.0.1:{self.ports[0]}"
        self.url = f"http://127.0.0.1:{self.ports[1]}"
        self.subscriber = Subscriber(self.endpoint, **subscription)
        self.seen = []

    def write_config(self, folder, text, zmq=""):
        path = folder / f"sensor-{self.ports[0]}.toml"
        path.write_text(
            f'{text}\n[zmq]\nbind = "{self.endpoint}"\n{zmq}\n'
            f'[http]\nlisten = "127.0.0.1:{self.ports[1]}"\n',
            encoding="utf-8",
        )
        return path

    def wait_for(self, matches, timeout_s=DEADLINE_S, compiling=False):
        """Return the next message that matches. All that were received are kept in ``seen``.

        Statuses from ``compiling`` are passed over, so that tests do not depend on the cache.
        """
        deadline = time.monotonic() + timeout_s
        while time.monotonic() < deadline:
            alive = self.alive()
            message = self.subscriber.receive(0.5)
            if getattr(message, "compiling", None) and not compiling:
                continue
            if message is not None:
                self.seen.append(message)
                if matches(message):
                    return message
            elif not alive:
                break
        raise AssertionError(f"no such message; the last was {self.seen[-1:]}\n{self.log}")

    def get(self, path):
        """Return (status, text)."""
        return http_get(self.url + path)

    def metric(self, name, **labels):
        """The sum of the series with this name and these labels."""
        values = [
            sample.value
            for family in text_string_to_metric_families(self.get("/metrics")[1])
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        ]
        assert values, f"no series {name} {labels}"
        return sum(values)

    def alive(self):
        return True

    @property
    def log(self):
        return ""


class Daemon(Client):
    def start(self, config, arguments=(), env=None, program=("-m", "sensord")):
        self._log = config.with_suffix(".log")
        self._output = config.with_suffix(".out")
        with self._log.open("w") as log, self._output.open("w") as output:
            self.process = subprocess.Popen(
                [sys.executable, *program, "run", str(config), *arguments],
                stdout=output,
                stderr=log,
                env=os.environ | (env or {}),
            )

    def alive(self):
        return self.process.poll() is None

    @property
    def log(self):
        return self._log.read_text()

    @property
    def output(self):
        return self._output.read_text()

    def stop(self, how=signal.SIGTERM):
        """Return the exit status."""
        self.process.send_signal(how)
        return self.process.wait(60)


@contextlib.contextmanager
def running(
    folder,
    config='[source]\ndriver = "sim"',
    *,
    arguments=(),
    env=None,
    program=("-m", "sensord"),
    zmq="",
    ports=None,
    **subscription,
):
    """``config`` is TOML without [zmq] and [http]; ``zmq`` adds lines to the first of those."""
    daemon = Daemon(ports, **subscription)
    with daemon.subscriber:
        daemon.start(daemon.write_config(folder, config, zmq), arguments, env, program)
        try:
            yield daemon
        finally:
            try:
                daemon.stop()
            finally:
                daemon.process.kill()
                daemon.process.wait()
    assert "loaded late" not in daemon.log, daemon.log
