"""A radio behind a stand-in SoapySDR module, which Debian's libSoapySDR loads."""

import time
from collections import deque

from tests.support.daemon import free_port
from tests.support.radios.base import CENTER_HZ, Server, StandIn
from tests.support.radios.native import shared_library

TIMEOUT, STREAM_ERROR, CORRUPTION, OVERFLOW, NOT_SUPPORTED = -1, -2, -3, -4, -5
HAS_TIME = 4
CLOCK_NS = 1_234_567_890_123
"""The radio's clock before its stream starts."""


class SoapyRadio(StandIn):
    """A module that does as it is told and reads back the truth. With a clock it stamps samples."""

    driver = "soapy"
    module_key = hardware = "Stand-in"
    stages = ("LNA", "VGA")
    frequency_parts = ("RF",)
    sums_parts = True
    option_keys = ("biastee", "notch")

    def __init__(self, antennas=2, has_clock=True):
        module = shared_library(
            "soapy_module.cpp", "c++", "SoapySDR/Device.hpp", "libsoapysdr-dev", "-lSoapySDR"
        )
        super().__init__()
        self.antennas, self.port = antennas, free_port()
        self.settings = {
            "device": f"driver=standin,port={self.port}",
            "module": module,
            "antennas": antennas,
            "center_hz": CENTER_HZ,
            "sample_rate_hz": self.rate_hz,
        }
        self.ranges = {
            "rate": [(250e3, 250e3), (1e6, 20e6)],
            "bandwidth": [(200e3, 28e6)],
            "center": [(1e6, 6e9)],
            "ppm": [(-100, 100)],
            "LNA": [(0, 40)],
            "VGA": [(0, 62)],
        }
        self.steps = {"rate": 250e3, "center": 7, "LNA": 8, "VGA": 2}
        facts = {"receivers": antennas, "has_clock": int(has_clock), "mtu": 1020}
        self.receivers = [facts | {"agc": 1, "LNA": 16, "VGA": 16} for _ in range(antennas)]
        self.options, self.calls, self.failures = {}, [], {}
        self.stamp = (lambda time_ns: time_ns) if has_clock else None
        self.locks = lambda center_hz: True
        self.streaming = False
        self._losses = deque()

    def plug_in(self):
        self.server = Server(self.port, self._serve)

    def unplug(self):
        self.server.stop()

    def lose(self, samples, code=OVERFLOW, queued=0):
        """Lose samples after ``queued`` more. The next read gives ``code``, unless that is None."""
        self._losses.append((samples, code, queued))

    def _serve(self, connection):
        with connection.makefile() as lines:
            for name, *words in map(str.split, lines):
                self.calls.append(name)
                if name == "read":
                    *reply, data = self._read(int(words[0]), int(words[1]) / 1e6)
                else:
                    reply, data = self.failures.get(name) or self._answer(name, *words), b""
                connection.sendall(" ".join(map(str, reply)).encode() + b"\n" + data)

    def _set(self, values, quantity, value):
        step = self.steps.get(quantity)
        if quantity == "rate":
            nearest = (min(max(value, low), high) for low, high in self.ranges["rate"])
            value = min(nearest, key=lambda hz: abs(hz - value))
        if not (quantity in self.stages and values["agc"]):
            values[quantity] = value // step * step if step else value

    def _spread(self, values, total_db):
        """Return whether the module has its own way to share a gain among its stages."""
        return False

    def _answer(self, *words):
        facts = {
            "module": [self.module_key],
            "hardware": [self.hardware],
            "stages": self.stages,
            "parts": self.frequency_parts,
            "sums_parts": [int(self.sums_parts)],
            "options": self.option_keys,
            "inputs": ["LNAH", "LNAW"],
            "time": [CLOCK_NS],
        }
        match words:
            case (name,) if name in facts:
                return facts[name]
            case "spread", receiver, total_db:
                return [int(self._spread(self.receivers[int(receiver)], float(total_db)))]
            case "ranges", quantity:
                return [end for span in self.ranges[quantity] for end in span]
            case "get", quantity, receiver:
                return [self.receivers[int(receiver)][quantity]]
            case "set", quantity, receiver, value:
                self._set(self.receivers[int(receiver)], quantity, float(value))
            case "locked", receiver:
                return [str(self.locks(self.receivers[int(receiver)]["center"])).lower()]
            case "input", receiver, name:
                self.receivers[int(receiver)]["input"] = name
            case "option", key, value:
                self.options[key] = value
            case "setup", form, count:
                self._streamed = int(count)
                return [0] if form == "CF32" else ["!unknown format"]
            case ("deactivate",):
                self.streaming = False
            case "activate", flags, time_ns:
                return self._activate(int(flags) & HAS_TIME, int(time_ns))
        return [0]

    def _activate(self, timed, time_ns):
        has_clock = self.receivers[0]["has_clock"]
        if timed and not has_clock:
            return [NOT_SUPPORTED]
        if has_clock and self._streamed > 1 and not (timed and time_ns > CLOCK_NS):
            return ["!several receivers must start at a time to come"]
        self._start_ns = time_ns if timed else CLOCK_NS
        self._start_s = time.monotonic() + (self._start_ns - CLOCK_NS) / 1e9
        self._next, self._hole, self.streaming = 0, None, True
        return [0]

    @property
    def _queued(self):
        """The samples in whole transfers that wait to be read."""
        transfer = self.receivers[0]["mtu"]
        made = round((time.monotonic() - self._start_s) * self.rate_hz)
        return max(0, made - self._next) // transfer * transfer

    def _read(self, most, timeout_s):
        """Return the count or a code, the flags, the time and the samples."""
        if self.state == "garbled":
            return STREAM_ERROR, 0, 0, b""
        if not most:
            return 0, 0, 0, b""
        if self.state == "stalled":
            time.sleep(timeout_s)
            self._start_s = time.monotonic() - self._next / self.rate_hz
            return TIMEOUT, 0, 0, b""
        if self._losses:
            samples, code, queued = self._losses.popleft()
            self._hole = self._next + queued, samples
            time.sleep((queued + samples) / self.rate_hz)
            if code:
                return code, 0, 0, b""
        if self._hole and self._next >= self._hole[0]:
            self._next, self._hole = self._next + self._hole[1], None

        first, count = self._next, min(most, self.receivers[0]["mtu"])
        taken_s = self._start_s + (first + count) / self.rate_hz
        wait_s = taken_s - time.monotonic()
        time.sleep(min(max(wait_s, 0), timeout_s))
        if wait_s > timeout_s:
            return TIMEOUT, 0, 0, b""
        self._next += count
        tuned_hz = self.late.of(round(self.receivers[0]["center"], -2), taken_s)
        data = self.air.hear(self._streamed, first, count, tuned_hz).tobytes()
        if not self.stamp:
            return count, 0, 0, data
        return count, HAS_TIME, self.stamp(self._start_ns + first * 10**9 // self.rate_hz), data
