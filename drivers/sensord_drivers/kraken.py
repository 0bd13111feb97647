"""KrakenSDR, as a client of the IQ and control ports of its Heimdall server."""

import itertools
import math
import struct
import time
from contextlib import closing
from typing import Annotated

from msgspec import Meta

from sensord.errors import InputError, SourceError, TuneError
from sensord.frames import IQBlock, StreamInfo, Tuning
from sensord.interfaces import Driver, DriverSettings, Retuning
from sensord.units import format_hz
from sensord_drivers.checks import Port, check_host, check_hz
from sensord_drivers.heimdall import DATA, DaqTuning, Header, Timeline
from sensord_drivers.iq_port import IqPort
from sensord_drivers.rtl import nearest_gain
from sensord_drivers.tcp import Link

FRAME_TIMEOUT_S = 12.0
COMMAND_TIMEOUT_S = 8.0
CONFIRM_TIMEOUT_S = 15.0
CALIBRATION_WAIT_S = 3.0
SIGN_OF_LIFE_S = 4.5
"""Just under the silence after which a radio counts as lost."""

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
        self._frames = IqPort(settings.host, settings.port)
        try:
            first = self._first_data_frame()
            found = first.tuning
            _check_agreement(settings, found)
            gains = (nearest_gain(settings.gain_db),) * len(found.gains)
            wanted = DaqTuning(round(settings.center_hz), found.sample_rate_hz, gains)
            _retune(settings, found, wanted, COMMAND_TIMEOUT_S + self._frames.frame_s)
        except BaseException:
            self.close()
            raise
        self.info, self._settings, self._scanning = wanted.info(), settings, False
        self._timeline = Timeline(wanted)
        self._timeline.count(first)
        self._mistuned_since = math.inf
        self._suspect_frames = _LEFTOVER_FRAMES + 1
        self._frame_at_s = self._block_at_s = time.monotonic()

    def _first_data_frame(self) -> Header:
        """Wait for a fresh data frame, since other frames have a rate and gains of their own."""
        give_up = math.inf
        for count in itertools.count(1):
            frame = self._frames.next(time.monotonic() + FRAME_TIMEOUT_S)
            if frame is None:
                raise SourceError(self._explain_silence(served=count > 1))
            header = frame[0]
            if count <= _LEFTOVER_FRAMES:
                give_up = time.monotonic() + CALIBRATION_WAIT_S
                continue
            if header.frame_type == DATA and not header.noise_source:
                return header
            if time.monotonic() > give_up:
                break
        raise SourceError(f"{self._frames.name} is still calibrating; see its log if this lasts")

    def _explain_silence(self, served: bool) -> str:
        too_long = f"a frame lasts over {FRAME_TIMEOUT_S:g} s: lower cpi_size or decimation_ratio"
        if served:
            return f"{self._frames.name} stopped sending. It has stalled, or {too_long}"
        return (
            f"{self._frames.name} sends nothing. It serves one client at a time: stop any other, "
            f"such as the DoA application. If there is none, it has stalled, or {too_long}"
        )

    def tune(self, tuning: Tuning) -> None:
        """Each frame's header says where it was taken, so `read` sets the old ones aside."""
        found, self._scanning = self._timeline.tuning, True
        gains = found.gains
        if tuning.gain_db is not None:
            gains = (nearest_gain(tuning.gain_db),) * len(gains)
        wanted = DaqTuning(round(tuning.center_hz), found.sample_rate_hz, gains)
        _retune(self._settings, found, wanted, COMMAND_TIMEOUT_S + self._frames.frame_s)
        self._timeline.tuning, self._mistuned_since = wanted, math.inf

    def read(self, timeout_s: float) -> IQBlock | None:
        frame = self._frames.next(time.monotonic() + timeout_s)
        now_s = time.monotonic()
        if frame is None:
            overdue = now_s - self._frame_at_s > 2 * self._frames.frame_s
            if overdue or now_s - self._block_at_s < SIGN_OF_LIFE_S:
                return None
            self._block_at_s = now_s
            return self._timeline.pause("Heimdall is filling a long frame")
        self._frame_at_s = self._block_at_s = now_s
        # Frames that were held or begun before GAIN may have had automatic gain, which no header
        # shows. The dummy frames that follow GAIN end the doubt, unless they were dropped.
        if self._suspect_frames and frame[0].frame_type == DATA:
            self._suspect_frames -= 1
            self._timeline.count(frame[0])
            return self._timeline.pause("Heimdall is changing its settings")
        self._suspect_frames = 0
        block = self._timeline.place(*frame)
        # Heimdall acknowledges even a command that it ignores, so only the headers confirm one.
        if not block.note:
            self._mistuned_since = math.inf
        elif not frame[0].fault:
            self._mistuned_since = min(self._mistuned_since, time.monotonic())
            if time.monotonic() - self._mistuned_since > CONFIRM_TIMEOUT_S:
                problem = f"{block.note}. Is another program using its control port?"
                if not self._scanning:
                    raise SourceError(problem)
                self._timeline.tuning = frame[0].tuning  # so that the next tune starts from there
                raise TuneError(problem)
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


def _retune(
    settings: KrakenSettings, found: DaqTuning, wanted: DaqTuning, timeout_s: float
) -> None:
    """Each command waits for a frame, and FREQ costs seconds of calibration.

    GAIN always goes, as nothing else ends automatic gain. It goes first, because a calibration
    ends by restoring the gain mode with which it began.
    """
    commands = [struct.pack(f"<4s{len(wanted.gains)}I", b"GAIN", *wanted.gains)]
    if wanted.center_hz != found.center_hz:
        commands.append(struct.pack("<4sQ", b"FREQ", wanted.center_hz))
    advice = "Check control_port, and stop any other program that uses it"
    link = Link("Heimdall's control port", settings.host, settings.control_port, advice)
    with closing(link):
        for command in commands:
            link.send(command.ljust(_COMMAND_BYTES, b"\0"))
            reply = bytearray(_COMMAND_BYTES)
            if not link.fill(reply, time.monotonic() + timeout_s) or reply[:4] != b"FNSD":
                raise SourceError(f"{link.name} did not accept {command[:4].decode()}. {advice}")
        link.send(b"EXIT".ljust(_COMMAND_BYTES, b"\0"))


DRIVER = Driver(KrakenSettings, Kraken, describe, lambda _: Retuning(4.5, 0.0, 30.0))
