"""Setting one receiver of a SoapySDR device, and finding out what it took."""

import math
import time
from collections.abc import Callable, Mapping

from sensord.errors import InputError, TuneError
from sensord.units import format_hz
from sensord_drivers.libsoapy import Device, SoapyError, keyword
from sensord_drivers.soapy_modules import Quirks

_SYNTHESISER_TOLERANCE = 5e-6
"""A miss by this share is no worse than a crystal's own error."""
_LOCK_TIMEOUT_S = 0.1
_CORRECTION = "CORR"
"""Some modules list the crystal's correction, in ppm, among the parts of the frequency."""
_MOST_CHOICES = 24

Ranges = list[tuple[float, float]]


class SoapyInput:
    """Modules clamp or ignore what they cannot do, so values are checked here, and read back."""

    def __init__(self, device: Device, number: int, quirks: Quirks) -> None:
        self._device, self._number, self._quirks = device, number, quirks

    def set_input(self, name: str) -> None:
        self._check_name("input", name, "listAntennas")
        self._device.ask("setAntenna", self._number, name)

    def set_rate(self, rate_hz: float) -> None:
        """Many modules list only some of their rates, so the list binds only one that echoes."""
        listed = self._rates()
        if _holds(listed, rate_hz):
            self._check_settled("sample_rate_hz", rate_hz, self._try_rate(rate_hz))
        elif self._quirks.rates_hz or not self._makes_unlisted(rate_hz, min(listed)[0]):
            raise self._out_of_range("sample_rate_hz", rate_hz, listed, format_hz)

    def _rates(self) -> Ranges:
        known = self._quirks.rates_hz
        listed = self._device.ranges("getSampleRateRange", self._number)
        return [each for each in listed if not (known and _holds([*known], each[0]))] + [*known]

    def _try_rate(self, rate_hz: float) -> float:
        self._device.ask("setSampleRate", self._number, rate_hz)
        return float(self._device.ask("getSampleRate", self._number))

    def _makes_unlisted(self, rate_hz: float, lowest_hz: float) -> bool:
        """Leave the radio at that rate, if it does."""

        def reads_back(asked_hz: float) -> bool:
            try:
                return _is_near(self._try_rate(asked_hz), asked_hz)
            except SoapyError:
                return False

        if not reads_back(rate_hz):
            return False
        if _holds(self._rates(), rate_hz):  # A B200's list follows its clock, and that the rate.
            return True
        echoes = reads_back(max(lowest_hz / 2, 1e3))
        return not echoes and reads_back(rate_hz)

    def set_bandwidth(self, width_hz: float) -> None:
        widths = self._device.ranges("getBandwidthRange", self._number)
        self._check_range("bandwidth_hz", width_hz, widths, format_hz)
        self._device.ask("setBandwidth", self._number, width_hz)

    def set_correction(self, ppm: float) -> None:
        if not self._device.ask("hasFrequencyCorrection", self._number):
            raise InputError(
                f"ppm is {ppm:g}, but the {self._device.hardware} cannot correct its crystal. "
                "Leave it out"
            )
        self._device.ask("setFrequencyCorrection", self._number, ppm)

    def tune(self, center_hz: float) -> None:
        """SoapySDR would hand the correction the hertz that are left over, and add it to them."""
        device, number = self._device, self._number
        covered = device.ranges("getFrequencyRange", number)
        self._check_range("center_hz", center_hz, covered, format_hz)
        parts = device.names("listFrequencies", number)
        if _CORRECTION in parts:
            device.ask("setFrequency", number, center_hz, keyword(_CORRECTION, "IGNORE"))
            parts.remove(_CORRECTION)
            found_hz = sum(device.ask("getFrequencyComponent", number, part) for part in parts)
        else:
            device.ask("setFrequency", number, center_hz, None)
            found_hz = device.ask("getFrequency", number)
        self._check_settled("center_hz", center_hz, found_hz)

    def await_lock(self) -> None:
        deadline = time.monotonic() + _LOCK_TIMEOUT_S
        while self._device.sensor("lo_locked", self._number) == "false":
            if time.monotonic() > deadline:
                raise TuneError("the radio's PLL has not locked")
            time.sleep(0.001)

    def set_gains(self, total_db: float | None, stages_db: Mapping[str, float]) -> None:
        """A higher total is always more gain. The stages take the module's own values."""
        device, number, in_db = self._device, self._number, "{:g} dB".format
        if device.ask("hasGainMode", number):
            device.ask("setGainMode", number, False)
        if total_db is not None:
            span = device.ask("getGainRange", number)
            self._check_range("gain_db", total_db, [(span.low, span.high)], in_db)
            device.ask("setGain", number, self._mirrored(total_db))
        for stage, gain_db in stages_db.items():
            self._check_name("a key of gains_db", stage, "listGains")
            span = device.ask("getGainElementRange", number, stage)
            self._check_range(f"gains_db.{stage}", gain_db, [(span.low, span.high)], in_db)
            device.ask("setGainElement", number, stage, gain_db)
        for stage, step_db in self._quirks.steps_db.items():  # So that the echo is the truth.
            span = device.ask("getGainElementRange", number, stage)
            gain_db = min(span.high, max(span.low, device.ask("getGainElement", number, stage)))
            device.ask("setGainElement", number, stage, gain_db // step_db * step_db)

    @property
    def stages_db(self) -> dict[str, float]:
        stages = self._device.names("listGains", self._number)
        return {stage: self._device.ask("getGainElement", self._number, stage) for stage in stages}

    @property
    def gain_db(self) -> float:
        total_db = self._mirrored(self._device.ask("getGain", self._number))
        if self._device.hardware in ("R820T", "R828D"):
            total_db = next((db for db in self._quirks.tuner_gains_db if db >= total_db), total_db)
        return round(total_db, 2)

    def _mirrored(self, total_db: float) -> float:
        """A total of reductions as a gain, or the reverse. Any other total stays as it is."""
        if self._quirks.reductions.isdisjoint(self._device.names("listGains", self._number)):
            return total_db
        span = self._device.ask("getGainRange", self._number)
        return float(span.low + span.high - total_db)

    def _check_settled(self, setting: str, value: float, found: float) -> None:
        """The channels were planned for ``value``, so no other will do."""
        if not _is_near(found, value):
            raise InputError(
                f"{setting} is {format_hz(value)}, but the {self._device.hardware} settles on "
                f"{format_hz(found)}. Set {setting} = {found:.0f}, or try another"
            )

    def _check_name(self, setting: str, name: str, listing: str) -> None:
        if name not in (names := self._device.names(listing, self._number)):
            raise InputError(
                f"{setting} is {name!r}, which the {self._device.hardware} lacks. "
                + (f"Use one of {', '.join(names)}" if names else "Leave it out")
            )

    def _check_range(
        self, setting: str, value: float, ranges: Ranges, show: Callable[[float], str]
    ) -> None:
        if not _holds(ranges, value):
            raise self._out_of_range(setting, value, ranges, show)

    def _out_of_range(
        self, setting: str, value: float, ranges: Ranges, show: Callable[[float], str]
    ) -> InputError:
        choices = [show(a) if a == b else f"{show(a)} to {show(b)}" for a, b in ranges]
        if len(choices) > _MOST_CHOICES:
            choices = [f"certain values from {show(min(ranges)[0])} to {show(max(ranges)[1])}"]
        return InputError(
            f"{setting} is {show(value)}, but the {self._device.hardware} takes "
            + ", ".join(choices)
        )


def _is_near(found_hz: float, wanted_hz: float) -> bool:
    return math.isclose(found_hz, wanted_hz, rel_tol=_SYNTHESISER_TOLERANCE, abs_tol=1)


def _holds(ranges: Ranges, value: float) -> bool:
    """A module that states no range is left to judge for itself."""
    return not ranges or any(
        low <= value <= high or math.isclose(value, low) for low, high in ranges
    )
