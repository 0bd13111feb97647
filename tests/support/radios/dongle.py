"""An RTL-SDR dongle behind a stand-in libusb, for pyrtlsdr's librtlsdr and for Debian's rtl_tcp."""

import ctypes
import importlib.util
import itertools
import os
import select
import shutil
import socket
import struct
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest

from tests.support.daemon import free_port, wait_until
from tests.support.radios.base import (
    CENTER_HZ,
    Pace,
    Program,
    Server,
    StandIn,
    has_left,
    interleave,
    tcp_states,
)
from tests.support.radios.native import shared_library
from tests.support.radios.rtl2832u import Chips

ACCESS, NO_DEVICE, BUSY = -3, -4, -6
MODELS = {
    "R820T": ("Realtek", "RTL2838UHIDIR", "R820T"),
    "Blog V4": ("RTLSDRBlog", "Blog V4", "R828D"),
}
SLICE = 2048
"""A register that changes takes effect within this many samples."""


class Dongle(StandIn):
    """One device for each of ``serials``. They share ``chips``, as only one is ever claimed."""

    driver = "rtlsdr"
    step = 1 / 127.5

    def __init__(self, model="R820T", serials=(1,)):
        super().__init__()
        library = shared_library("libusb.c", "cc", "libusb-1.0/libusb.h", "libusb-1.0-0-dev")
        self.env = {"LD_PRELOAD": library, "DONGLE_PORT": str(free_port())}
        self.settings = {"center_hz": CENTER_HZ, "sample_rate_hz": self.rate_hz}
        *self._names, tuner = MODELS[model]
        self.chips, self.serials = Chips(tuner), list(serials)
        self.requests = []
        """Each one's name, and the index of its device."""
        self.failures = {}
        self.kernel_driver = False
        self.memory_bytes = 16 << 20
        """What the kernel has left for USB transfers."""
        self.control_s = 0.0
        """How long a control transfer takes."""
        self.made = self.lost = 0
        """Samples of the present stream, and those among them that no transfer was waiting for."""
        self.bias_tee_was_on = False
        self._bus = Server(int(self.env["DONGLE_PORT"]), self._serve)

    def load(self):
        """Put this dongle under pyrtlsdr in this process. Global symbols come before libusb's."""
        if not importlib.util.find_spec("pyrtlsdrlib"):
            pytest.skip("needs the rtlsdr extra")
        os.putenv("DONGLE_PORT", self.env["DONGLE_PORT"])
        ctypes.CDLL(self.env["LD_PRELOAD"], ctypes.RTLD_GLOBAL)
        return self

    def plug_in(self):
        pass

    def unplug(self):
        pass

    def __exit__(self, *_):
        self.state = "absent"
        self._bus.stop()

    def _serve(self, connection):
        device, stream = None, None
        with connection.makefile() as lines:
            for name, *words in map(str.split, lines):
                numbers = [int(word) for word in words]
                if name == "submit":
                    stream = stream or _Stream(self, connection)
                    reply = stream.fill(*numbers)
                else:
                    device = numbers[0] if name == "open" else device
                    self.requests.append((name, device))
                    reply = self.failures.get(name) or self._answer(name, device, numbers)
                result, data = (reply, b"") if isinstance(reply, int) else (len(reply), reply)
                connection.sendall(struct.pack("i", result) + data)

    def _answer(self, name, device, numbers):
        if self.state == "absent":
            return 0 if name == "count" else NO_DEVICE
        match name:
            case "count":
                return len(self.serials)
            case "memory":
                return self.memory_bytes
            case "string":
                return [*self._names, str(self.serials[device])][numbers[0] - 1].encode()
            case "has_kernel_driver":
                return int(self.kernel_driver)
            case "detach" | "attach":
                self.kernel_driver = name == "attach"
            case "claim" if self.kernel_driver:
                return BUSY
            case "read" | "write":
                if self.control_s:
                    time.sleep(self.control_s)
                self.bias_tee_was_on |= self.chips.bias_tee
                return getattr(self.chips, name)(*numbers)
        return 0


class _Stream:
    """The converter runs whether or not a transfer waits. It stands still only in a stall."""

    def __init__(self, dongle, connection):
        self._dongle, self._connection = dongle, connection
        self._clock_s = time.monotonic()
        dongle.made = dongle.lost = 0

    def fill(self, size, submitted_ns):
        dongle, chips = self._dongle, self._dongle.chips
        if dongle.made and (late_s := submitted_ns / 1e9 - self._clock_s) > 0:
            missed = round(late_s * chips.rate_hz)
            dongle.made, dongle.lost = dongle.made + missed, dongle.lost + missed
            self._clock_s += late_s
        raw = b""
        while len(raw) < size:
            while dongle.state == "stalled" and not has_left(self._connection, 0.01):
                self._clock_s = time.monotonic()
            if dongle.state == "absent" or has_left(self._connection):
                return NO_DEVICE
            raw += self._convert(min(SLICE, (size - len(raw)) // 2))
        return raw[1:] if dongle.state == "garbled" else raw

    def _convert(self, count):
        dongle, chips = self._dongle, self._dongle.chips
        if chips.counting:
            values = 2 * dongle.made + np.arange(2 * count)
        else:
            tuned_hz = dongle.late.of(chips.center_hz, self._clock_s)
            values = _to_bytes(dongle.air.hear(1, dongle.made, count, tuned_hz))
        dongle.made += count
        self._clock_s += count / chips.rate_hz
        time.sleep(max(0, self._clock_s - time.monotonic()))
        return values.astype(np.uint8).tobytes()


class ServerWithoutTestMode(StandIn):
    """An rtl_tcp server for another make of radio. It has no test mode, and obeys 100 ms late."""

    driver = "rtl_tcp"
    step = Dongle.step

    def __init__(self, rate_hz=StandIn.rate_hz):
        self.rate_hz, self.port = rate_hz, free_port()
        super().__init__()
        self.late.delay_s, self.center_hz = 0.1, CENTER_HZ
        self.settings = {"host": "127.0.0.1", "port": self.port, "sample_rate_hz": rate_hz}

    def plug_in(self):
        self._server = Server(self.port, self._serve, one_at_a_time=True)

    def unplug(self):
        self._server.stop()

    def _serve(self, connection):
        connection.sendall(struct.pack(">4sII", b"RTL0", 5, 29))
        pace, count = Pace(self.rate_hz), self.rate_hz // 100
        for first in itertools.count(0, count):
            while select.select([connection], [], [], 0)[0]:
                if not (command := connection.recv(5, socket.MSG_WAITALL)):
                    return
                code, value = struct.unpack(">BI", command)
                self.center_hz = value if code == 1 else self.center_hz
            samples = self.air.hear(1, first, count, self.late.of(self.center_hz, pace.due))
            pace.wait(count)
            connection.sendall(_to_bytes(samples).tobytes())


def _to_bytes(samples):
    return np.round(interleave(samples) * 127.5 + 127.5).clip(0, 255).astype(np.uint8)


class RtlTcp(Program):
    """The real rtl_tcp, serving a Dongle on loopback."""

    driver = "rtl_tcp"
    step = Dongle.step

    def __init__(self, model="R820T"):
        if not shutil.which("rtl_tcp"):
            pytest.skip("needs rtl_tcp, from Debian's rtl-sdr")
        super().__init__()
        self.dongle, self.port = Dongle(model), free_port()
        self.settings = self.dongle.settings | {"host": "127.0.0.1", "port": self.port}
        self._folder = tempfile.TemporaryDirectory()
        self.log = Path(self._folder.name, "rtl_tcp.log")

    def become(self, state):
        self.dongle.become("stalled" if state == "stalled" else "working")
        return super().become(state)

    def plug_in(self):
        self.dongle.control_s = 0.0
        with self.log.open("w") as log:
            self._process = subprocess.Popen(
                ["rtl_tcp", "-a", "127.0.0.1", "-p", str(self.port)],
                env=os.environ | self.dongle.env,
                stdout=subprocess.DEVNULL,
                stderr=log,
            )
        wait_until(lambda: "0A" in tcp_states(self.port))
        self.dongle.control_s = 250e-6

    def is_free(self):
        """A client's two threads can outlive it by 5 s, and no other is greeted until they end."""
        return len(list(Path(f"/proc/{self._process.pid}/task").iterdir())) == 1

    def unplug(self):
        self._process.kill()
        self._process.wait()

    def __exit__(self, *_):
        super().__exit__()
        self.dongle.__exit__()
        self._folder.cleanup()
