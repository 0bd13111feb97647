"""An AD936x radio, as the IIO daemon shows it to libiio over TCP."""

import ctypes.util
import importlib.util
import time

import numpy as np
import pytest

from tests.support.daemon import free_port
from tests.support.radios.base import (
    CENTER_HZ,
    Pace,
    Server,
    StandIn,
    has_left,
    interleave,
)

STATUS_REGISTER = 0x80000088
EINVAL, ENOENT, ETIMEDOUT = -22, -2, -110
SCAN_MASKS = {0x03, 0x0C, 0x30, 0xC0, 0x0F, 0xF0, 0x33, 0xCC, 0x3C, 0xC3, 0xFF}
"""The sets of whole receivers that the kernel driver streams."""
ELEMENTS = {
    "context": ["name"],
    "device": ["id", "name"],
    "channel": ["id", "type"],
    "attribute": ["name"],
    "debug-attribute": ["name"],
    "scan-element": ["index", "format"],
}
DTD = "<!DOCTYPE context [{}]>".format(
    "".join(
        f"<!ELEMENT {tag} ANY>" + "".join(f"<!ATTLIST {tag} {key} CDATA #REQUIRED>" for key in keys)
        for tag, keys in ELEMENTS.items()
    )
)


def _phy(receivers):
    """Attributes by (direction, channel, name), as they are when the radio has just started."""
    attributes = {
        ("", "", "filter_fir_config"): "",
        ("", "", "tx_path_rates"): "BBPLL:983040000 DAC:245760000 T2:122880000 T1:61440000 "
        "TF:30720000 TXSAMP:30720000",
        ("", "", "ensm_mode"): "fdd",
        ("", "", "multichip_sync"): "0",
        ("INPUT", "out", "voltage_filter_fir_en"): "0",
        ("OUTPUT", "altvoltage0", "frequency"): "2400000000",
        ("OUTPUT", "voltage0", "sampling_frequency"): "30720000",
    }
    for k in range(receivers):
        attributes |= {
            ("INPUT", f"voltage{k}", "hardwaregain"): "71.000000 dB",
            ("INPUT", f"voltage{k}", "gain_control_mode"): "slow_attack",
            ("INPUT", f"voltage{k}", "rf_bandwidth"): "18000000",
            ("INPUT", f"voltage{k}", "sampling_frequency"): "30720000",
        }
    return attributes


class Ad936x(StandIn):
    driver = "pluto"
    rate_hz = 600_000
    step = 1 / 2048

    def __init__(self, receivers=2, antennas=None):
        if not importlib.util.find_spec("adi"):
            pytest.skip("needs the pluto extra")
        if not ctypes.util.find_library("iio"):
            pytest.skip("needs Debian's libiio0")
        super().__init__()
        self.antennas, self.port = antennas or receivers, free_port()
        self.settings = {
            "uri": f"ip:127.0.0.1:{self.port}",
            "antennas": self.antennas,
            "center_hz": CENTER_HZ,
            "sample_rate_hz": self.rate_hz,
        }
        self.adc = "cf-ad9361-A" if receivers == 4 else "cf-ad9361-lpc"
        self.devices = {
            "ad9361-phy": _phy(min(receivers, 2)),
            self.adc: {
                ("INPUT", f"voltage{k}", "sampling_frequency"): "30720000"
                for k in range(2 * receivers)
            },
            "cf-ad9361-dds-core-lpc": {},
        }
        if receivers == 4:
            self.devices |= {"ad9361-phy-B": _phy(2), "cf-ad9361-B": {}, "cf-ad9361-dds-core-B": {}}
        self.registers = {("ad9361-phy", 6): 0x07, ("ad9361-phy", 7): 0x50}
        self.registers[self.adc, STATUS_REGISTER] = 4
        self.log = []
        self.times_out = False
        self._skip = self._address = 0

    def plug_in(self):
        self.server = Server(self.port, self._serve)

    def unplug(self):
        self.server.stop()

    def overflow(self, samples):
        self._skip = samples

    def _xml(self):
        xml = ""
        for number, (name, attributes) in enumerate(self.devices.items()):
            xml += f'<device id="iio:device{number}" name="{name}">'
            for direction, channel in dict.fromkeys(key[:2] for key in attributes):
                tags = "".join(
                    f'<attribute name="{key[2]}"/>'
                    for key in attributes
                    if key[:2] == (direction, channel)
                )
                if name == self.adc:
                    tags += f'<scan-element index="{channel[-1]}" format="le:S12/16&gt;&gt;0"/>'
                if channel:
                    tags = f'<channel id="{channel}" type="{direction.lower()}">{tags}</channel>'
                xml += tags
            xml += '<debug-attribute name="direct_reg_access"/></device>'
        return f'<?xml version="1.0" encoding="utf-8"?>{DTD}<context name="network">{xml}</context>'

    def _serve(self, connection):
        with connection.makefile("rb") as requests:
            for line in requests:
                words = line.decode().split()
                while self.state == "stalled":
                    if has_left(connection, 0.05):
                        return
                if words == ["EXIT"]:
                    return
                if words:
                    reply = self._answer(words, requests)
                    reply = b"%d\n" % reply if isinstance(reply, int) else reply
                    connection.sendall(b"\xa5junk\n" if self.state == "garbled" else reply)

    def _answer(self, words, requests):
        match words:
            case ["PRINT"]:
                xml = self._xml().encode()
                return b"%d\n%s\n" % (len(xml), xml)
            case ["VERSION"]:
                return b"0.24.v0.24  \n"
            case ["READ", device, *where]:
                value = self._read(self._name(device), where)
                return ENOENT if value is None else f"{len(value) + 1}\n{value}\0\n".encode()
            case ["WRITE", device, *where, size]:
                value = requests.read(int(size)).rstrip(b"\0").decode()
                return int(size) if self._write(self._name(device), where, value) else EINVAL
            case ["OPEN", _, _, mask] if int(mask, 16) in SCAN_MASKS:
                self._mask, self._next, self._pace = mask, 0, Pace(self.rate_hz)
                self._tuned_hz = int(
                    self._read("ad9361-phy", ["OUTPUT", "altvoltage0", "frequency"])
                )
            case ["READBUF", _, size]:
                return ETIMEDOUT if self.times_out else self._buffer(int(size))
            case ["TIMEOUT" | "SET" | "CLOSE", *_]:
                pass
            case _:
                return EINVAL
        self.log.append(tuple(words))
        return 0

    def _name(self, device_id):
        return list(self.devices)[int(device_id.removeprefix("iio:device"))]

    def _read(self, device, where):
        if where[0] == "DEBUG":
            return hex(self.registers.get((device, self._address), 0))
        return self.devices[device].get(("", "", *where)[-3:])

    def _write(self, device, where, value):
        name = where[-1]
        if name == "direct_reg_access":
            self._address, *bits = (int(word, 0) for word in value.split())
            if not bits:
                return True
            key = device, self._address
            cleared = self.registers.get(key, 0) & ~bits[0]
            self.registers[key] = cleared if self._address == STATUS_REGISTER else bits[0]
        elif name == "frequency":
            if not 325e6 <= int(value) <= 3.8e9:
                return False
            value = str(int(value) - 2)  # The synthesiser's step.
        elif name == "hardwaregain":
            if not -3 <= float(value) <= 71:
                return False
            value = f"{int(float(value)):.6f} dB"
        if where[0] != "DEBUG":
            self.devices[device][("", "", *where)[-3:]] = value
        self.log.append((device, *where, value))
        return True

    def _buffer(self, size):
        """Samples as tuned when the buffer was made, like those that a real radio has queued."""
        antennas = int(self._mask, 16).bit_count() // 2
        count = size // (4 * antennas)
        if skip := self._skip:
            time.sleep(skip / self.rate_hz)
            self._next, self._skip, self._pace = self._next + skip, 0, Pace(self.rate_hz)
            self.registers[self.adc, STATUS_REGISTER] |= 4
        self._pace.wait(count)
        samples = self.air.hear(antennas, self._next, count, self._tuned_hz + 2)
        self._next += count
        counts = np.round(interleave(samples) * 2048).astype("<i2")
        return f"{size}\n{self._mask}\n".encode() + counts.tobytes()
