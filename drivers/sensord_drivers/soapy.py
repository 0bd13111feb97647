"""HackRF, Airspy, SDRplay, LimeSDR, bladeRF, USRP and any other radio with a SoapySDR module."""

import math
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from sensord.errors import InputError, SourceError, TuneError
from sensord.frames import MAX_ANTENNAS, IQBlock, StreamInfo, Tuning
from sensord.interfaces import Driver, DriverSettings
from sensord.units import format_hz
from sensord_drivers.checks import check_hz
from sensord_drivers.libsoapy import Device, SoapyError
from sensord_drivers.soapy_stream import SoapyStream

_SYNTHESISER_TOLERANCE = 5e-6
"""A miss by this share is no worse than a crystal's own error."""
_LOCK_TIMEOUT_S = 0.1


class SoapySettings(DriverSettings, frozen=True, kw_only=True):
    device: str
    module: Path | None = None
    antennas: Annotated[int, Meta(ge=1, le=MAX_ANTENNAS)] = 1
    input: str | None = None
    center_hz: float
    sample_rate_hz: float
    bandwidth_hz: float | None = None
    gain_db: float | None = None
    gains_db: dict[str, float] | None = None
    ppm: Annotated[float, Meta(ge=-1000, le=1000)] = 0.0
    options: dict[str, str | bool | int | float] | None = None

    def __post_init__(self) -> None:
        # With no driver, SoapySDR would let every module search, some of them on the network.
        if not re.search(r"(^|,)\s*driver\s*=\s*\w", self.device) or "\0" in self.device:
            raise ValueError(
                f"device is {self.device!r}; name SoapySDR's driver, "
                'as in "driver=hackrf" or "driver=uhd,serial=31C9237"'
            )
        check_hz("center_hz", self.center_hz, 1, 100e9)
        check_hz("sample_rate_hz", self.sample_rate_hz, 1e3, 1e9)
        if self.bandwidth_hz is not None:
            check_hz("bandwidth_hz", self.bandwidth_hz, 1e3, 1e9)


def describe(settings: SoapySettings) -> StreamInfo:
    """Only the radio knows its steps of gain, so that is left unstated."""
    return StreamInfo(
        settings.antennas, settings.sample_rate_hz, settings.center_hz, hardware="SoapySDR"
    )


class Soapy:
    def __init__(self, settings: SoapySettings) -> None:
        self._name = f"the SoapySDR device {settings.device!r}"
        try:
            self._device = Device(settings.device, settings.module)
        except SoapyError as error:
            advice = "Check its cable and its udev rules, and stop any other program that uses it"
            if str(error) == "SoapySDR::Device::make() no match":
                advice = "No module has that driver's name: check the spelling, or install it"
            raise SourceError(f"cannot open {self._name}: {error}. {advice}") from None
        with self._closing_on_failure("cannot set up"):
            self.info = _configure(self._device, settings)
            self._stream = SoapyStream(self._device, self.info)
        self._closed, self._settings, self._gain_db = False, settings, self.info.gain_db

    def read(self, timeout_s: float) -> IQBlock | None:
        self._check_open()
        with self._closing_on_failure("lost"):
            return self._stream.read(timeout_s)

    def tune(self, tuning: Tuning) -> None:
        """If the module throws because the radio is gone, the next read shows that."""
        self._check_open()
        settings, present_db, self._gain_db = self._settings, self._gain_db, None
        try:
            for number in range(self.info.antennas):
                receiver = _Receiver(self._device, number)
                receiver.tune(tuning.center_hz)
                if tuning.gain_db not in (None, present_db):
                    usual = tuning.gain_db == self.info.gain_db
                    stages_db = settings.gains_db if usual else None
                    receiver.set_gains(tuning.gain_db, stages_db or {})
                receiver.await_lock()
        except (InputError, SoapyError) as error:
            raise TuneError(str(error).partition(". Set ")[0]) from None
        self._gain_db = tuning.gain_db
        self._stream.pass_over_queued()

    def _check_open(self) -> None:
        if self._closed:  # The library would follow a null pointer.
            raise SourceError(f"{self._name} is closed")

    def close(self) -> None:
        self._closed = True
        self._device.close()

    @contextmanager
    def _closing_on_failure(self, what: str) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self.close()
            if not isinstance(error, SoapyError):
                raise
            raise SourceError(
                f"{what} {self._name}: {error}. Check its cable, its power and its settings"
            ) from None


def _configure(device: Device, settings: SoapySettings) -> StreamInfo:
    for key, value in (settings.options or {}).items():
        device.write_option(key, str(value).lower() if isinstance(value, bool) else str(value))
    if settings.antennas > (most := device.receivers):
        raise InputError(
            f"antennas is {settings.antennas}, but the {device.hardware} has {most}. "
            f"Set antennas = {most}"
        )
    receivers = [_Receiver(device, number) for number in range(settings.antennas)]
    for receiver in receivers:
        receiver.prepare(settings)
    for receiver in receivers:  # The range of gains may depend on the frequency.
        receiver.tune(settings.center_hz)
        receiver.set_gains(settings.gain_db, settings.gains_db or {})
    return replace(
        describe(settings),
        gain_db=round(device.ask("getGain", 0), 2),
        hardware=f"{device.hardware} (SoapySDR)",
    )


class _Receiver:
    """Modules clamp or ignore what they cannot do, so values are checked here, and read back."""

    def __init__(self, device: Device, number: int) -> None:
        self._device, self._number = device, number

    def prepare(self, settings: SoapySettings) -> None:
        device, number = self._device, self._number
        if settings.input is not None:
            self._check_name("input", settings.input, "listAntennas")
            device.ask("setAntenna", number, settings.input)
        self._set_hz("sample_rate_hz", "SampleRate", settings.sample_rate_hz)
        if settings.bandwidth_hz is not None:
            widths = device.ranges("getBandwidthRange", number)
            self._check_range("bandwidth_hz", settings.bandwidth_hz, widths, format_hz)
            device.ask("setBandwidth", number, settings.bandwidth_hz)
        if settings.ppm:
            if not device.ask("hasFrequencyCorrection", number):
                raise InputError(
                    f"ppm is {settings.ppm:g}, but the {device.hardware} cannot correct its "
                    "crystal. Leave it out"
                )
            device.ask("setFrequencyCorrection", number, settings.ppm)

    def tune(self, center_hz: float) -> None:
        self._set_hz("center_hz", "Frequency", center_hz, None)

    def await_lock(self) -> None:
        deadline = time.monotonic() + _LOCK_TIMEOUT_S
        while self._device.sensor("lo_locked", self._number) == "false":
            if time.monotonic() > deadline:
                raise TuneError("the radio's PLL has not locked")
            time.sleep(0.001)

    def set_gains(self, total_db: float | None, stages_db: dict[str, float]) -> None:
        device, number, in_db = self._device, self._number, "{:g} dB".format
        if device.ask("hasGainMode", number):
            device.ask("setGainMode", number, False)
        if total_db is not None:
            span = device.ask("getGainRange", number)
            self._check_range("gain_db", total_db, [(span.low, span.high)], in_db)
            device.ask("setGain", number, total_db)
        for stage, gain_db in stages_db.items():
            self._check_name("a key of gains_db", stage, "listGains")
            span = device.ask("getGainElementRange", number, stage)
            self._check_range(f"gains_db.{stage}", gain_db, [(span.low, span.high)], in_db)
            device.ask("setGainElement", number, stage, gain_db)

    def _set_hz(self, setting: str, quantity: str, value: float, *more: None) -> None:
        """The channels were planned for ``value``, so no other will do."""
        device, number = self._device, self._number
        self._check_range(setting, value, device.ranges(f"get{quantity}Range", number), format_hz)
        device.ask(f"set{quantity}", number, value, *more)
        found = device.ask(f"get{quantity}", number)
        if not math.isclose(found, value, rel_tol=_SYNTHESISER_TOLERANCE, abs_tol=1):
            raise InputError(
                f"{setting} is {format_hz(value)}, but the {device.hardware} settles on "
                f"{format_hz(found)}. Set {setting} = {found:.0f}, or try another"
            )

    def _check_name(self, setting: str, name: str, listing: str) -> None:
        if name not in (names := self._device.names(listing, self._number)):
            raise InputError(
                f"{setting} is {name!r}, which the {self._device.hardware} lacks. "
                + (f"Use one of {', '.join(names)}" if names else "Leave it out")
            )

    def _check_range(
        self,
        setting: str,
        value: float,
        ranges: list[tuple[float, float]],
        show: Callable[[float], str],
    ) -> None:
        """A module that states no range is left to judge for itself."""
        if ranges and not any(low <= value <= high for low, high in ranges):
            choices = (show(a) if a == b else f"{show(a)} to {show(b)}" for a, b in ranges)
            raise InputError(
                f"{setting} is {show(value)}, but the {self._device.hardware} takes "
                + ", ".join(choices)
            )


DRIVER = Driver(SoapySettings, Soapy, describe)
