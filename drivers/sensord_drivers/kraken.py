"""KrakenSDR, as a client of the IQ and control ports of its Heimdall server."""

import itertools
import math
import struct
import threading
import time
from contextlib import closing, suppress
from typing import Annotated

from msgspec import Meta

from sensord.errors import InputError, SourceError
from sensord.frames import IQBlock, Samples, StreamInfo
from sensord.interfaces import Driver, DriverSettings
from sensord.units import format_hz
from sensord_drivers.checks import Port, check_host, check_hz
from sensord_drivers.heimdall import DATA, HEADER_BYTES, DaqTuning, Header, Timeline
from sensord_drivers.rtl import nearest_gain
from sensord_drivers.tcp import Link

FRAME_TIMEOUT_S = 4.0
COMMAND_TIMEOUT_S = 8.0
CONFIRM_TIMEOUT_S = 15.0
DRAIN_TIMEOUT_S = 2.0
CALIBRATION_WAIT_S = 3.0
"""Opening cannot be interrupted, so it must end while a stopping daemon still waits for it."""

_LEFTOVER_FRAMES = 2
_COMMAND_BYTES = 128


class KrakenSettings(DriverSettings, frozen=True, kw_only=True):
    host: str = "127.0.0.1"
    port: Port = 5000
    control_port: Port = 5001
    center_hz: float
    gain_db: Annotated[float, Meta(ge=0, le=50)] = 28.0
    sample_rate_hz: float | None = None
    antennas: Annotated[int, Meta(ge=1, le=31)] | None = None
    """Only Heimdall's own configuration sets these two. Where they are given, they must agree."""

    def __post_init__(self) -> None:
        check_host(self.host)
        check_hz("center_hz", self.center_hz, 24e6, 1766e6)  # Heimdall checks nothing.
        if self.sample_rate_hz is not None:
            check_hz("sample_rate_hz", self.sample_rate_hz, 1, 3.2e6)


def describe(settings: KrakenSettings) -> StreamInfo:
    """What the settings leave open is taken to be Heimdall's default."""
    gains = (nearest_gain(settings.gain_db),) * (settings.antennas or 5)
    return DaqTuning(
        round(settings.center_hz), round(settings.sample_rate_hz or 2.4e6), gains
    ).info()


class Kraken:
    def __init__(self, settings: KrakenSettings) -> None:
        self._frames = _FramePort(settings.host, settings.port)
        try:
            first = self._first_data_frame()
            found = first.tuning
            _check_agreement(settings, found)
            gains = (nearest_gain(settings.gain_db),) * len(found.gains)
            wanted = DaqTuning(round(settings.center_hz), found.sample_rate_hz, gains)
            if wanted != found:
                _retune(settings, found, wanted)
        except BaseException:
            self.close()
            raise
        self.info = wanted.info()
        self._timeline = Timeline(wanted)
        self._timeline.count(first)
        self._mistuned_since = math.inf

    def _first_data_frame(self) -> Header:
        """Wait for a fresh data frame, since other frames have a rate and gains of their own."""
        give_up = time.monotonic() + CALIBRATION_WAIT_S
        for count in itertools.count(1):
            frame = self._frames.next(time.monotonic() + FRAME_TIMEOUT_S)
            if frame is None:
                raise SourceError(
                    f"{self._frames.name} sends nothing. It serves one client at a time: "
                    "stop any other, such as the DoA application"
                )
            header = frame[0]
            if count <= _LEFTOVER_FRAMES:
                continue
            if header.frame_type == DATA and not header.noise_source:
                return header
            if time.monotonic() > give_up:
                break
        raise SourceError(f"{self._frames.name} is still calibrating; see its log if this lasts")

    def read(self, timeout_s: float) -> IQBlock | None:
        frame = self._frames.next(time.monotonic() + timeout_s)
        if frame is None:
            return None
        block = self._timeline.place(*frame)
        # Heimdall acknowledges even a command that it ignores, so only the headers confirm one.
        if not block.note:
            self._mistuned_since = math.inf
        elif not frame[0].fault:
            self._mistuned_since = min(self._mistuned_since, time.monotonic())
            if time.monotonic() - self._mistuned_since > CONFIRM_TIMEOUT_S:
                raise SourceError(f"{block.note}. Is another program using its control port?")
        return block

    def close(self) -> None:
        self._frames.close()


def _check_agreement(settings: KrakenSettings, found: DaqTuning) -> None:
    if settings.sample_rate_hz and round(settings.sample_rate_hz) != found.sample_rate_hz:
        raise InputError(
            f"sample_rate_hz is {format_hz(settings.sample_rate_hz)}, but Heimdall sends "
            f"{format_hz(found.sample_rate_hz)}. Leave it out, or change sample_rate and "
            "decimation_ratio in daq_chain_config.ini"
        )
    if settings.antennas and settings.antennas != len(found.gains):
        raise InputError(
            f"antennas is {settings.antennas}, but Heimdall sends {len(found.gains)}. "
            "Leave it out, or change num_ch in daq_chain_config.ini"
        )


def _retune(settings: KrakenSettings, found: DaqTuning, wanted: DaqTuning) -> None:
    """Send only what differs, since every FREQ costs seconds of calibration."""
    commands = [b"INIT"]
    if wanted.center_hz != found.center_hz:
        commands.append(struct.pack("<4sQ", b"FREQ", wanted.center_hz))
    if wanted.gains != found.gains:
        commands.append(struct.pack(f"<4s{len(wanted.gains)}I", b"GAIN", *wanted.gains))
    advice = "Check control_port, and stop any other program that uses it"
    link = Link("Heimdall's control port", settings.host, settings.control_port, advice)
    with closing(link):
        for command in commands:
            link.send(command.ljust(_COMMAND_BYTES, b"\0"))
            reply = bytearray(_COMMAND_BYTES)
            if not link.fill(reply, time.monotonic() + COMMAND_TIMEOUT_S) or reply[:4] != b"FNSD":
                raise SourceError(f"{link.name} did not accept {command[:4].decode()}. {advice}")
        link.send(b"EXIT".ljust(_COMMAND_BYTES, b"\0"))


_lingering: dict[str, threading.Thread] = {}


class _FramePort:
    """The IQ port, which answers each request with one frame.

    The server hangs up on two requests at once, and dies if the client leaves with one open.
    """

    def __init__(self, host: str, port: int) -> None:
        advice = (
            "Start Heimdall, or restart it if its IQ server has died. The port stays closed "
            "unless daq_chain_config.ini has out_data_iface_type = eth"
        )
        self._link = Link("Heimdall", host, port, advice)
        self.name = self._link.name
        self._request = b"streaming"
        self._requested = self._garbled = self._closed = False
        self._raw_header = bytearray(HEADER_BYTES)
        self._frame: tuple[Header, Samples] | None = None

    def next(self, deadline: float) -> tuple[Header, Samples] | None:
        """Return the next frame, or None if it is not whole by the monotonic ``deadline``."""
        if not self._requested:
            self._requested = True
            self._link.send(self._request)
            self._request = b"IQDownload"
        if self._frame is None:
            if not self._link.fill(self._raw_header, deadline):
                return None
            try:
                header = Header.parse(self._raw_header)
            except ValueError as error:
                self._garbled = True
                raise SourceError(f"{self.name} sent a bad frame: {error}") from None
            self._frame = header, header.allocate()
        samples = self._frame[1]
        if samples.size and not self._link.fill(samples.data.cast("B"), deadline):
            return None
        frame, self._frame, self._requested = self._frame, None, False
        return frame

    def close(self) -> None:
        """Take the frame that is on its way, in the background if the server has stalled."""
        if self._closed:
            return
        self._closed = True
        earlier = _lingering.get(self.name)
        if earlier and earlier.is_alive():
            # A real server is still busy with that connection, and has not looked at this one.
            self._leave(time.monotonic() + DRAIN_TIMEOUT_S)
            return
        leaving = threading.Thread(
            target=self._leave, args=[math.inf], name="kraken-drain", daemon=True
        )
        _lingering[self.name] = leaving
        leaving.start()
        leaving.join(DRAIN_TIMEOUT_S)

    def _leave(self, deadline: float) -> None:
        with closing(self._link), suppress(SourceError):
            while self._requested and not self._garbled and time.monotonic() < deadline:
                self.next(min(deadline, time.monotonic() + 1))
            if self._garbled:  # The frame's size is unknown, so take all that comes promptly.
                scrap, deadline = bytearray(1 << 16), time.monotonic() + DRAIN_TIMEOUT_S
                while (now := time.monotonic()) < deadline and self._link.fill(scrap, now + 0.2):
                    pass
            self._link.send(b"q")


DRIVER = Driver(KrakenSettings, Kraken, describe)
