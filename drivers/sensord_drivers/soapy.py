"""HackRF, Airspy, SDRplay, LimeSDR, bladeRF, USRP and any other radio with a SoapySDR module."""

import functools
import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from sensord.errors import InputError, SourceError, TuneError
from sensord.frames import MAX_ANTENNAS, IQBlock, StreamInfo, Tuning
from sensord.interfaces import Driver, DriverSettings
from sensord_drivers.checks import check_hz
from sensord_drivers.libsoapy import Device, SoapyError
from sensord_drivers.soapy_modules import QUIRKS, Quirks
from sensord_drivers.soapy_receiver import SoapyInput
from sensord_drivers.soapy_stream import SoapyStream

log = logging.getLogger(__name__)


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
            self._start(self._device, settings)
        self._closed, self._gain_db = False, self.info.gain_db

    def _start(self, device: Device, settings: SoapySettings) -> None:
        quirks = QUIRKS.get(device.module_key, Quirks())
        self._receivers = _configure(device, settings, quirks)
        first, hardware = self._receivers[0], f"{device.hardware} (SoapySDR)"
        self.info = replace(describe(settings), gain_db=first.gain_db, hardware=hardware)
        self._usual_gains = settings.gain_db, settings.gains_db or {}
        """The total that was read back might be spread differently, if it were set."""
        if settings.gain_db is None:
            self._usual_gains = self.info.gain_db, first.stages_db
        self._stream = SoapyStream(device, self.info, false_stamps=quirks.false_stamps)
        if settings.gains_db:  # SoapyHackRF switches its amplifier by name only while it streams.
            for receiver in self._receivers:
                receiver.set_gains(settings.gain_db, settings.gains_db)

    def read(self, timeout_s: float) -> IQBlock | None:
        self._check_open()
        with self._closing_on_failure("lost"):
            return self._stream.read(timeout_s)

    def tune(self, tuning: Tuning) -> None:
        """If the module throws because the radio is gone, the next read shows that."""
        self._check_open()
        present_db, self._gain_db = self._gain_db, None
        try:
            for receiver in self._receivers:
                receiver.tune(tuning.center_hz)
                if tuning.gain_db not in (None, present_db):
                    usual = tuning.gain_db == self.info.gain_db
                    receiver.set_gains(*(self._usual_gains if usual else (tuning.gain_db, {})))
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


def _write_options(device: Device, options: Mapping[str, str | bool | int | float]) -> None:
    """Some modules obey keys that they do not list, so those are written too."""
    for key, value in options.items():
        if key not in (listed := device.option_keys):
            _warn_of_option(key, device.hardware, ", ".join(listed) or "none")
        device.write_option(key, str(value).lower() if isinstance(value, bool) else str(value))


@functools.cache
def _warn_of_option(key: str, hardware: str, listed: str) -> None:
    """Once, however often the radio is opened."""
    log.warning(
        "options.%s may do nothing, as the %s does not list it. It lists %s", key, hardware, listed
    )


def _configure(device: Device, settings: SoapySettings, quirks: Quirks) -> list[SoapyInput]:
    _write_options(device, settings.options or {})
    if settings.antennas > (most := device.receivers):
        raise InputError(
            f"antennas is {settings.antennas}, but the {device.hardware} has {most}. "
            f"Set antennas = {most}"
        )
    receivers = [SoapyInput(device, number, quirks) for number in range(settings.antennas)]
    for receiver in receivers:
        if settings.input is not None:
            receiver.set_input(settings.input)
        receiver.set_rate(settings.sample_rate_hz)
        if settings.bandwidth_hz is not None:
            receiver.set_bandwidth(settings.bandwidth_hz)
        if settings.ppm:
            receiver.set_correction(settings.ppm)
    for receiver in receivers:  # The range of gains may depend on the frequency.
        receiver.tune(settings.center_hz)
        initial_db = quirks.initial_db if settings.gain_db is None else {}
        receiver.set_gains(settings.gain_db, {**initial_db, **(settings.gains_db or {})})
    return receivers


DRIVER = Driver(SoapySettings, Soapy, describe)
