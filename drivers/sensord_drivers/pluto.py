"""ADALM-Pluto, AD9361 boards and the FMComms5, through pyadi-iio.

The fast path and the overflow register need private names of pyadi-iio, hence its exact pin.
"""

import errno
import math
import re
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from sensord.dsp.convert import deinterleave
from sensord.errors import InputError, SensordError, SourceError, TuneError
from sensord.frames import IQBlock, Samples, StreamInfo, Tuning
from sensord.interfaces import Driver, DriverSettings, Retuning
from sensord.units import format_hz
from sensord_drivers.backlog import Backlog
from sensord_drivers.checks import check_hz, import_vendor

LINK_TIMEOUT_S = 3.0
OVERFLOW_POLL_S = 1.0

_FULL_SCALE = 2048
_MAX_BUFFER_S = 0.5
_SYNTHESISER_ERROR = 5e-6
_KERNEL_BYTES = 16 << 20
_STATUS_REGISTER, _UNDERFLOW, _OVERFLOW = 0x80000088, 2, 4
_RECEIVERS = ("chan0", "chan1", "chip_b_chan0", "chip_b_chan1")
_INSTALL = 'Run apt install libiio0, and pip install ".[pluto]" in the source folder of sensord'
_TWO_RECEIVERS = (
    "A Pluto has its second receiver switched off. To switch it on, log in to the Pluto and run "
    "fw_setenv attr_name compatible; fw_setenv attr_val ad9361; fw_setenv compatible ad9361; "
    "fw_setenv mode 2r2t; reboot"
)


class PlutoSettings(DriverSettings, frozen=True, kw_only=True):
    uri: str
    antennas: Annotated[int, Meta(ge=1, le=4)] = 1
    center_hz: float
    sample_rate_hz: float = 2.4e6
    bandwidth_hz: float | None = None
    gain_db: Annotated[float, Meta(ge=-10, le=73)] = 40.0
    buffer_samples: Annotated[int, Meta(ge=1024, le=1 << 20, multiple_of=8)] | None = None

    def __post_init__(self) -> None:
        # With no host, libiio would search the network.
        if not re.fullmatch(r"ip:[\w\[][\w.:%\[\]-]*|usb:[\d.]*|local:", self.uri, re.ASCII):
            raise ValueError(
                f'uri is {self.uri!r}; use "ip:HOST" (a Pluto is "ip:192.168.2.1"), '
                '"usb:" or "local:"'
            )
        check_hz("center_hz", self.center_hz, 70e6, 6e9)
        check_hz("sample_rate_hz", self.sample_rate_hz, 521e3, 61.44e6)
        if self.bandwidth_hz is not None:
            check_hz("bandwidth_hz", self.bandwidth_hz, 200e3, 56e6)
        most = int(_MAX_BUFFER_S * self.sample_rate_hz)
        if (self.buffer_samples or 0) > most:
            raise ValueError(
                f"buffer_samples is {self.buffer_samples}, and the radio would time out while "
                f"filling it; use at most {most} at this sample rate"
            )


def describe(settings: PlutoSettings) -> StreamInfo:
    return StreamInfo(
        antennas=settings.antennas,
        sample_rate_hz=float(round(settings.sample_rate_hz)),
        center_hz=float(round(settings.center_hz)),
        gain_db=float(round(settings.gain_db)),  # The chip has steps of 1 dB.
        hardware="AD936x",
    )


class Pluto:
    """A read waits for its buffer, and fails after ``LINK_TIMEOUT_S``: libiio cannot resume one."""

    def __init__(self, settings: PlutoSettings) -> None:
        self._uri = settings.uri
        self._radio: Any = None
        self._size = settings.buffer_samples or _default_size(settings.sample_rate_hz)
        self._streamed = _count_streamed(settings)
        self._queued = min(max(_KERNEL_BYTES // (4 * self._streamed * self._size), 4), 16)
        _compile(settings)  # later, it would overflow the radio
        with self._closing_on_failure("cannot open"):
            self._radio = _connect(settings)
            self.info = _tune(self._radio, settings)
            self._radio.ctx.set_timeout(round(1000 * LINK_TIMEOUT_S))
            self._radio.rx_enabled_channels = list(range(self._streamed))
            self._radio.rx_buffer_size = self._size
            self._radio._rxadc.set_kernel_buffers_count(self._queued)
            self._start()  # Only now, so that no buffer predates the tuning.
        self._next_sample = self._unusable = self._size
        self._backlog = Backlog(self.info.sample_rate_hz)

    def read(self, timeout_s: float) -> IQBlock:
        with self._closing_on_failure("lost"):
            samples = self._refill()
            if self._has_overflowed(behind=self._backlog.update(self._size)):
                # The radio says neither where among its queued buffers samples are missing, nor
                # how many. So those buffers go too, and the clock measures the gap.
                self._start()
                samples = self._refill()
                self._next_sample += max(self._backlog.update(0), self._size)
                self._backlog = Backlog(self.info.sample_rate_hz)
        block = IQBlock(samples, self._next_sample, self._unusable)
        self._next_sample, self._unusable = block.end_sample, 0
        return block

    def tune(self, tuning: Tuning) -> None:
        """The radio's queued buffers predate the change, so they are made anew."""
        with self._closing_on_failure("lost"):
            refusal = _retune(self._radio, self.info.antennas, tuning)
            if not refusal:
                self._start()
                passed = max(self._backlog.owed, self._size)
                self._next_sample += passed
                self._unusable += passed
                self._backlog = Backlog(self.info.sample_rate_hz)
        if refusal:
            raise TuneError(refusal)

    def _start(self) -> None:
        self._radio.rx_destroy_buffer()
        self._radio.rx()  # It makes new buffers. The receiver is still settling in this one.
        self._radio._rxadc.reg_write(_STATUS_REGISTER, _OVERFLOW | _UNDERFLOW)
        self._polled_s = time.monotonic()

    def _refill(self) -> Samples:
        self._radio._rxbuf.refill()
        raw = self._radio._rxbuf.read()
        if len(raw) != 4 * self._streamed * self._size:
            raise OSError("it sent an incomplete buffer")
        return _to_samples(raw, self._streamed)[: self.info.antennas]

    def _has_overflowed(self, behind: int) -> bool:
        """Asking costs two round trips, so do it seldom unless the radio's queue is filling."""
        now_s = time.monotonic()
        if behind < self._queued * self._size / 2 and now_s - self._polled_s < OVERFLOW_POLL_S:
            return False
        self._polled_s = now_s
        return bool(self._radio._rxadc.reg_read(_STATUS_REGISTER) & _OVERFLOW)

    def close(self) -> None:
        """libiio lets go of the radio only when the last reference to its context is gone."""
        radio, self._radio = self._radio, None
        if radio is not None:
            radio.rx_destroy_buffer()  # It must go before its context.
            vars(radio).clear()  # The radio's own close() keeps the devices, and they the context.

    @contextmanager
    def _closing_on_failure(self, what: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # pyadi-iio raises plain Exception as well as OSError.
            # A traceback would keep libiio's objects alive: the radio would stay claimed, and the
            # garbage collector might free a context before its buffer, which is a crash.
            cause: BaseException | None = error
            while cause:
                traceback.clear_frames(cause.__traceback__)
                cause = cause.__context__
            self.close()
            if isinstance(error, SensordError):
                raise
            raise SourceError(f"{what} the radio at {self._uri}: {_explain(error)}") from None


def _explain(error: BaseException) -> str:
    if not isinstance(error, OSError) and isinstance(error.__context__, OSError):
        error = error.__context__  # Behind pyadi-iio's "No device found".
    advice = {
        errno.EACCES: "Install the udev rules, and add the user to the group plugdev",
        errno.EBUSY: "Stop the other program that is using it",
    }.get(getattr(error, "errno", 0), "Check its cable, its power and the uri")
    return f"{getattr(error, 'strerror', None) or error}. {advice}"


def _connect(settings: PlutoSettings) -> Any:
    """Choose the class by counting receivers, since the wrong one opens and then cannot read."""
    adi, iio = import_vendor("adi", _INSTALL), import_vendor("iio", _INSTALL)
    receivers = _count_receivers(iio.Context(settings.uri))
    if not receivers:
        raise InputError(f"the device at {settings.uri} has no AD936x receiver; check the uri")
    if settings.antennas > receivers:
        fix = f"Set antennas = {receivers}"
        raise InputError(
            f"antennas is {settings.antennas}, but the radio at {settings.uri} has {receivers}. "
            + (_TWO_RECEIVERS if settings.antennas == 2 else fix)
        )
    return {1: adi.Pluto, 2: adi.ad9361, 4: adi.FMComms5}[receivers](uri=settings.uri)


def _count_receivers(context: Any) -> int:
    if context.find_device("cf-ad9361-A"):
        return 4
    adc = context.find_device("cf-ad9361-lpc")
    return 0 if not adc else 2 if adc.find_channel("voltage2") else 1


def _tune(radio: Any, settings: PlutoSettings) -> StreamInfo:
    def assign(attribute: str, value: float, refusal: str) -> None:
        try:
            setattr(radio, attribute, value)
        except OSError as error:
            if error.errno != errno.EINVAL:
                raise
            raise InputError(f"the radio at {settings.uri} refuses {refusal}") from None

    asked = describe(settings)
    rate, center = int(asked.sample_rate_hz), int(asked.center_hz)  # Floats are refused.
    width = round(settings.bandwidth_hz or min(rate, 56e6))
    assign(
        "sample_rate",
        rate,
        f"sample_rate_hz = {format_hz(rate)}; with two receivers, most boards stop at 30.72 MHz",
    )
    for chip in ("", "_chip_b") if settings.antennas > 2 else ("",):
        assign(
            f"rx_lo{chip}",
            center,
            f"center_hz = {format_hz(center)}; a stock Pluto covers 325 MHz to 3.8 GHz",
        )
        assign(f"rx_rf_bandwidth{chip}", width, f"bandwidth_hz = {format_hz(width)}; lower it")
    # The range of gains depends on the frequency, and a gain is ignored unless the mode is manual.
    for receiver in _RECEIVERS[: settings.antennas]:
        setattr(radio, f"gain_control_mode_{receiver}", "manual")
        assign(
            f"rx_hardwaregain_{receiver}",
            round(settings.gain_db),
            f"gain_db = {settings.gain_db:g} at {format_hz(center)}; 0 to 62 fits every band",
        )
    if settings.antennas > 2:
        _synchronise_chips(radio._ctrl, radio._ctrl_b)
    # Another program may have left the FPGA decimating by 8.
    fpga_rate = radio._rxadc.find_channel("voltage0").attrs.get("sampling_frequency")
    if fpga_rate and int(fpga_rate.value) < rate / 2:
        fpga_rate.value = str(radio.sample_rate)

    def settled(found: float, wanted: int) -> float:
        """The synthesisers miss by a few hertz, far less than the crystal does."""
        return float(wanted if math.isclose(found, wanted, rel_tol=_SYNTHESISER_ERROR) else found)

    return replace(
        asked,
        sample_rate_hz=settled(radio.sample_rate, rate),
        center_hz=settled(radio.rx_lo, center),
        gain_db=float(radio.rx_hardwaregain_chan0),
        hardware=radio.ctx.attrs.get("hw_model", asked.hardware),
    )


def _retune(radio: Any, antennas: int, tuning: Tuning) -> str:
    """Return what the radio refuses, if anything. Each band has its own table of gains."""
    refusal = "the radio refuses that frequency; a stock Pluto covers 325 MHz to 3.8 GHz"
    try:
        for chip in ("", "_chip_b") if antennas > 2 else ("",):
            setattr(radio, f"rx_lo{chip}", round(tuning.center_hz))
        if not math.isclose(found := radio.rx_lo, tuning.center_hz, rel_tol=_SYNTHESISER_ERROR):
            return f"the radio is at {format_hz(found)}"
        refusal = "the radio refuses the gain there; 0 to 62 dB fits every band"
        if tuning.gain_db is not None:
            for receiver in _RECEIVERS[:antennas]:
                setattr(radio, f"rx_hardwaregain_{receiver}", round(tuning.gain_db))
    except OSError as error:
        if error.errno != errno.EINVAL:
            raise
        return refusal
    return ""


def _synchronise_chips(first: Any, second: Any) -> None:
    """Align the sample clocks of an FMComms5. pyadi-iio quietly does not, lacking libad9361."""
    for register in (0x6, 0x7):  # The timing of the data interface.
        second.reg_write(register, first.reg_read(register))
    modes = [(chip.attrs["ensm_mode"], chip.attrs["ensm_mode"].value) for chip in (first, second)]
    for mode, _ in modes:
        mode.value = "alert"
    for step in range(6):
        for chip in (second, first):  # The first chip drives the sync line.
            (chip.debug_attrs | chip.attrs)["multichip_sync"].value = str(step)
        time.sleep(0.001)
    for mode, before in modes:
        mode.value = before


def _default_size(sample_rate_hz: float) -> int:
    """The power of two that lasts from 10 to 20 ms."""
    return 1 << math.ceil(math.log2(sample_rate_hz / 100))


def _to_samples(raw: bytearray, antennas: int) -> Samples:
    return deinterleave(np.frombuffer(raw, "<i2"), antennas, _FULL_SCALE)


def _count_streamed(settings: PlutoSettings) -> int:
    """An FMComms5's kernel driver streams one, two or four receivers, and never three."""
    return 4 if settings.antennas == 3 else settings.antennas


def _compile(settings: PlutoSettings) -> None:
    _to_samples(bytearray(), _count_streamed(settings))


DRIVER = Driver(PlutoSettings, Pluto, describe, lambda _: Retuning(0.05, 0.02), compile=_compile)
