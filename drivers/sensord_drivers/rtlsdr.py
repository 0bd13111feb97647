"""An RTL-SDR dongle on USB, through pyrtlsdr's asynchronous reads."""

import math
import queue
import threading
import time
from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Any

from msgspec import Meta

from sensord.errors import InputError, SourceError, TuneError
from sensord.frames import IQBlock, Tuning
from sensord.interfaces import Driver, Retuning
from sensord_drivers import rtl
from sensord_drivers.checks import import_vendor
from sensord_drivers.transfers import TransferQueue

QUEUE_S = 1.0
CANCEL_TIMEOUT_S = 2.0

_INSTALL = 'Run pip install ".[rtlsdr]" in the source folder of sensord'
_SAMPLES_STEP = 8192
_FIXED_IF_GAIN = 10_008
"""The IF mode for step 8 of that amplifier, 16.3 dB, where Osmocom's library holds it."""
_UNLOCKED = 1
_KRAKEN_SERIALS = {"1000", "1001", "1002", "1003", "1004"}
_OPEN_ADVICE = {
    -3: "Install the udev rules, and add the user to the group plugdev",
    -6: "Another program has it, or the kernel's TV driver: blacklist dvb_usb_rtl28xxu, and run "
    "modprobe --remove rtl2832_sdr dvb_usb_rtl28xxu",
}


class RtlSdrSettings(rtl.DongleSettings, frozen=True, kw_only=True):
    serial: Annotated[str, Meta(min_length=1)] | None = None
    index: Annotated[int, Meta(ge=0, le=255)] | None = None
    buffer_samples: Annotated[int, Meta(ge=_SAMPLES_STEP, le=262144)] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.serial is not None and self.index is not None:
            raise ValueError("serial and index both choose the dongle; give only one")
        if (self.buffer_samples or 0) % _SAMPLES_STEP:  # librtlsdr may quietly use another size.
            raise ValueError(
                f"buffer_samples is {self.buffer_samples}; use a multiple of {_SAMPLES_STEP}"
            )


class RtlSdr:
    def __init__(self, settings: RtlSdrSettings) -> None:
        library = import_vendor("rtlsdr", _INSTALL)
        _compile(settings)  # later, it would overflow the queue
        self._dongle = _open(library.RtlSdr, settings)
        # pyrtlsdr frees the device when a call fails, even while another thread is using it.
        self._free, self._dongle.close = self._dongle.close, lambda: None
        self._freeing = threading.Lock()
        self._freed, self._library = False, library.librtlsdr
        try:
            self._configure(settings)
        except BaseException:
            self._release()
            raise

        rate_hz = self.info.sample_rate_hz
        size = settings.buffer_samples or _SAMPLES_STEP * math.ceil(rate_hz / 1e6)
        self._buffers: queue.SimpleQueue[tuple[int, bytes] | str] = queue.SimpleQueue()
        self._capacity = max(2, QUEUE_S * rate_hz / size)
        self._transfers = TransferQueue(rate_hz, size)
        self._dongle.DEFAULT_ASYNC_BUF_NUMBER = self._transfers.length
        self._unusable = self._fresh_from = 0
        self._thread = threading.Thread(
            target=self._stream, args=[2 * size], name="rtlsdr", daemon=True
        )
        self._thread.start()

    def _configure(self, settings: RtlSdrSettings) -> None:
        dongle = self._dongle
        try:
            self._tuner_type = dongle.get_tuner_type()
            tuner = rtl.check_tuner(self._tuner_type, settings.center_hz)
            dongle.sample_rate = round(settings.sample_rate_hz)
            if settings.ppm:  # Setting the present value, 0 on a fresh device, is an error.
                dongle.freq_correction = settings.ppm
            dongle.center_freq = round(settings.center_hz)
            dongle.set_agc_mode(False)
            gain_db = self._set_gain(settings.gain_db)
            dongle.set_bias_tee(settings.bias_tee)
            self.info = replace(
                rtl.describe(settings), gain_db=gain_db, hardware=f"RTL-SDR ({tuner})"
            )
        except OSError as error:
            raise SourceError(f"cannot set up the RTL-SDR: {error}") from None

    def _set_gain(self, asked_db: float) -> float:
        """Return the step taken. The library cannot be asked: for a Blog V4 it always answers 0."""
        dongle, self._asked_db = self._dongle, math.nan
        dongle.gain = gain_db = rtl.nearest_gain(asked_db, dongle.gain_values) / 10
        if self._tuner_type in (rtl.R820T, rtl.R828D):  # "Manual" leaves an R820T's IF automatic.
            result = self._library.rtlsdr_set_tuner_if_mode(dongle.dev_p, _FIXED_IF_GAIN)
            if result < 0:
                raise OSError(f"error {result} while fixing the gain of its IF amplifier")
        self._asked_db = asked_db
        return gain_db

    def tune(self, tuning: Tuning) -> None:
        """The stream runs on and nothing marks the change, so the clock tells what predates it."""
        rtl.check_retune(self._tuner_type, tuning.center_hz)
        with self._freeing:
            if self._freed:
                return  # The next read says why.
            try:
                self._dongle.center_freq = round(tuning.center_hz)
                if tuning.gain_db is not None and tuning.gain_db != self._asked_db:
                    self._set_gain(tuning.gain_db)
            except OSError as error:
                raise TuneError(str(error)) from None
            # Osmocom's library lacks this call, and reports success whatever the PLL does.
            is_locked = getattr(self._library, "rtlsdr_is_tuner_PLL_locked", None)
            if is_locked and is_locked(self._dongle.dev_p) == _UNLOCKED:
                raise TuneError("the tuner's PLL has not locked")
        self._fresh_from = self._transfers.next_fresh()

    def _stream(self, buffer_bytes: int) -> None:
        cause = "its stream ended"  # An unplugged dongle need not report an error.
        try:
            self._dongle.read_bytes_async(self._receive, buffer_bytes)
        except OSError as error:
            cause = str(error)
        finally:
            self._release()
            advice = "Check its cable and power"
            # A stream that ends at once: the library hides that the kernel refused its transfers.
            if 2 * self._transfers.end_sample <= buffer_bytes:
                advice += ". With many radios on one host, raise usbcore.usbfs_memory_mb"
            self._buffers.put(f"lost the RTL-SDR: {cause}. {advice}")

    def _receive(self, buffer: Any, _context: object) -> None:
        first = self._transfers.place(len(buffer) // 2)
        if first == 0:  # The dongle's own memory holds samples from before it was tuned.
            self._unusable = self._transfers.end_sample
        elif first is not None and self._buffers.qsize() < self._capacity:
            self._buffers.put((first, bytes(buffer)))  # A copy, as the library reuses its buffer.

    def read(self, timeout_s: float) -> IQBlock | None:
        try:
            item = self._buffers.get(timeout=timeout_s)
        except queue.Empty:
            return None
        if isinstance(item, str):
            self._buffers.put(item)
            raise SourceError(item)
        first, raw = item
        if not raw:
            return None
        if len(raw) % 2:
            raise SourceError("the RTL-SDR sent half a sample, so I and Q cannot be told apart")
        if first < self._fresh_from:
            self._unusable += len(raw) // 2
            return None
        unusable, self._unusable = self._unusable, 0
        return IQBlock(rtl.to_samples(raw), first, unusable)

    def close(self) -> None:
        """A thread that is stuck in the library is left to free the device when it returns."""
        deadline = time.monotonic() + CANCEL_TIMEOUT_S
        while self._thread.is_alive() and time.monotonic() < deadline:
            # Cancelling fails until streaming has begun, hence the repeats.
            if self._freeing.acquire(timeout=0.05):
                with suppress(OSError):
                    if not self._freed:
                        self._dongle.cancel_read_async()
                self._freeing.release()
            self._thread.join(0.05)

    def _release(self) -> None:
        with self._freeing:
            self._freed = True
            with suppress(OSError):
                self._dongle.set_bias_tee(False)  # It would stay on until the power is cut.
            self._free()


def _open(dongle_class: Any, settings: RtlSdrSettings) -> Any:
    try:
        serials = dongle_class.get_device_serial_addresses()
    except OSError:  # Some dongle may not be opened. It need not be ours.
        serials = None
    index = settings.index or 0
    if settings.serial is not None:
        try:
            index = dongle_class.get_device_index_by_serial(settings.serial)
        except OSError:  # pyrtlsdr words an unknown serial as "Access denied".
            raise SourceError(
                f"no RTL-SDR has the serial {settings.serial!r}. {_attached(serials)}"
            ) from None
    if serials is not None:
        if index >= len(serials):
            raise SourceError(f"no RTL-SDR has the index {index}. {_attached(serials)}")
        if settings.bias_tee and serials[index] == "1000" and _KRAKEN_SERIALS.issubset(serials):
            raise InputError(
                "bias_tee is true, but on a KrakenSDR's first receiver that switches on the noise "
                'source. Set it to false, or use driver = "kraken"'
            )
    try:
        return dongle_class(index)
    except OSError as error:
        advice = _OPEN_ADVICE.get(error.errno or 0, "Check its cable and power")
        raise SourceError(f"cannot open the RTL-SDR: {error}. {advice}") from None


def _attached(serials: list[str] | None) -> str:
    if serials is None:
        return f"Some dongles could not be asked. {_OPEN_ADVICE[-3]}"
    return f"The serials attached are {serials}" if serials else "None is plugged in"


def _compile(_: RtlSdrSettings) -> None:
    rtl.to_samples(b"")


DRIVER = Driver(
    RtlSdrSettings, RtlSdr, rtl.describe, lambda _: Retuning(0.05, 0.03), compile=_compile
)
