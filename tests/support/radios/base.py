"""What the stand-in radios share: the signal in the air, their faults, and a TCP server."""

import socket
import threading
import time
from collections import deque
from contextlib import suppress

import numpy as np

from sensord.sim import Simulator

CENTER_HZ = 433_920_000
NOISE_RMS = 0.05
DC = 0.02 - 0.03j


class Air:
    """Noise that never repeats, a DC offset, and a tone for the last fifth of every second."""

    CHUNK = 4096

    def __init__(self, rate_hz):
        self.rate_hz = rate_hz
        self.burst_hz = CENTER_HZ + 0.36 * rate_hz
        self.burst_start = 4 * rate_hz // 5

    def hear(self, antennas, start, count, tuned_hz=CENTER_HZ):
        """The samples ``(antenna, count)`` from index ``start``; the same at every call."""
        chunks = range(start // self.CHUNK, (start + count - 1) // self.CHUNK + 1)
        noise = np.hstack(
            [np.random.default_rng(k).standard_normal((antennas, 2 * self.CHUNK)) for k in chunks]
        ).view(complex)[:, start % self.CHUNK :][:, :count]
        samples = noise * (NOISE_RMS / np.sqrt(2)) + DC
        cycles = (self.burst_hz - tuned_hz) / self.rate_hz
        if abs(cycles) < 0.5:
            n = np.arange(start, start + count)
            on = n % self.rate_hz >= self.burst_start
            phase = 2 * np.pi * cycles * n[on] + np.arange(antennas)[:, None]
            samples[:, on] += NOISE_RMS * np.exp(1j * phase)
        return samples.astype(np.complex64)


class Band:
    """A simulated band in place of `Air`. Its samples must be asked for in order."""

    def __init__(self, scene):
        self._simulator, self._tuned_hz, self._end = Simulator(scene), None, 0
        self._simulator.read(1)  # It compiles.

    def hear(self, antennas, start, count, tuned_hz):
        """An index that starts afresh, as that of a new stream does, goes on from the last."""
        if (tuned_hz, start) != (self._tuned_hz, self._end):
            self._simulator.tune(tuned_hz, max(start - self._end, 0))
        self._tuned_hz, self._end = tuned_hz, start + count
        return self._simulator.read(count)[:antennas]


class Marked:
    """Air that tells where it was heard: its mean is the tuning's offset, at 0.1 to the MHz."""

    def hear(self, antennas, start, count, tuned_hz):
        noise = np.random.default_rng(start).standard_normal((antennas, 2 * count), np.float32)
        return 0.02 * noise.view(np.complex64) + np.float32((tuned_hz - CENTER_HZ) / 1e7)

    @staticmethod
    def heard_at(samples):
        """For each run of 128 samples, to about 20 kHz."""
        runs = samples[0, : samples.shape[1] // 128 * 128].real.reshape(-1, 128)
        return CENTER_HZ + 1e7 * runs.mean(axis=1)


class Late:
    """A setting that takes effect ``delay_s`` after it changes, by the converter's clock.

    By the wall's, a stand-in that catches up after a stall would be later than any radio.
    """

    def __init__(self, delay_s=0.0):
        self.delay_s, self._changes = delay_s, deque()

    def of(self, value, now_s):
        changes = self._changes
        if not changes or changes[-1][1] != value:
            changes.append((now_s + self.delay_s, value))
        while len(changes) > 1 and changes[1][0] <= now_s:
            changes.popleft()
        return changes[0][1]


def interleave(samples):
    """I and Q of each antenna, then the next sample."""
    return np.ascontiguousarray(samples.T).view(np.float32).ravel()


class StandIn:
    """A radio, less its client library. It is absent until ``become`` says otherwise."""

    driver: str
    antennas = 1
    rate_hz = 250_000
    step = 0.0
    """One count of its converter, as a share of full scale."""
    origin = 0
    """The index in the air of the present connection's sample 0."""

    def __init__(self):
        self.air = Air(self.rate_hz)
        self.state = "absent"
        self.env = {}
        self.late = Late()
        """The tuning, as the samples have it."""

    def become(self, state):
        """Be "working", "absent", "stalled" (connected but silent) or "garbled"."""
        before, self.state = self.state, state
        if state == "absent" and before != "absent":
            self.unplug()
        elif state != "absent" and before == "absent":
            self.plug_in()
        return self

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.become("absent")


class Pace:
    """Holds a stream to its sample rate. Time spent stalled is not made up."""

    def __init__(self, rate_hz):
        self.rate_hz, self.due = rate_hz, time.monotonic()

    def wait(self, samples):
        self.due = max(self.due, time.monotonic() - 1) + samples / self.rate_hz
        time.sleep(max(0, self.due - time.monotonic()))


class Server:
    """Runs ``serve(connection)`` for each loopback client, in a thread of its own or in turn."""

    def __init__(self, port, serve, one_at_a_time=False):
        self.connections = set()
        self._serve, self._in_turn = serve, one_at_a_time
        self._listener = socket.create_server(("127.0.0.1", port))
        self._thread = threading.Thread(target=self._accept, daemon=True)
        self._thread.start()

    def _accept(self):
        with suppress(OSError), self._listener:
            while True:
                connection, _ = self._listener.accept()
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self.connections.add(connection)
                if self._in_turn:
                    self._run(connection)
                else:
                    threading.Thread(target=self._run, args=[connection], daemon=True).start()

    def _run(self, connection):
        with suppress(OSError), connection:
            self._serve(connection)
        self.connections.discard(connection)

    def stop(self):
        for each in [self._listener, *self.connections.copy()]:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
        if threading.current_thread() is not self._thread:
            self._thread.join(10)


def babble(connection):
    """Be some other service on the radio's port."""
    rng = np.random.default_rng(0)
    while True:
        connection.sendall(rng.bytes(1001))
        time.sleep(0.02)


def has_left(connection, wait_s=0.0):
    """Whether the client has closed its end, which takes nothing from the connection."""
    time.sleep(wait_s)
    with suppress(BlockingIOError):
        return not connection.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT)
    return False


class Program(StandIn):
    """A stand-in behind a real program. When garbled, some other service has its port."""

    def become(self, state):
        if self.state == "garbled":
            self._babbler.stop()
            self.state = "absent"
        if state != "garbled":
            return super().become(state)
        super().become("absent")
        self.state, self._babbler = state, Server(self.port, babble)
        return self


def tcp_states(port):
    """The kernel's states of the local sockets on ``port``: "0A" listens, "01" is connected."""
    with open("/proc/net/tcp") as table:  # noqa: PTH123
        rows = [line.split() for line in table]
    return {row[3] for row in rows if row[1].endswith(f":{port:04X}")}
