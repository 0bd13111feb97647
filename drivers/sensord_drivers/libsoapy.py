"""The receiving half of SoapySDR's C interface, through ctypes.

SoapySDR's own Python binding is not on PyPI, and a distribution's is built for the system's Python
alone. The C library loads from any virtual environment.
"""

import ctypes
import functools
from collections.abc import Callable
from ctypes import (
    POINTER,
    byref,
    c_bool,
    c_char_p,
    c_double,
    c_int,
    c_long,
    c_longlong,
    c_size_t,
    c_void_p,
)
from pathlib import Path
from typing import Any, NamedTuple

from sensord.errors import InputError, SourceError
from sensord.frames import Samples

LIBRARIES = ("libSoapySDR.so.0.8", "libSoapySDR.so.0.8-3")
"""The release, and then a build of the source since. The calls used here are the same in both."""
TIMEOUT, CORRUPTION, OVERFLOW = -1, -3, -4

_RX = 1
_HAS_TIME = 4


class SoapyError(Exception):
    """What a module threw, or the name of the code that it returned."""


class SoapyRange(ctypes.Structure):
    _fields_ = (("low", c_double), ("high", c_double), ("step", c_double))


class _ArgInfo(ctypes.Structure):
    _fields_ = (
        *((text, c_char_p) for text in ("key", "value", "name", "description", "units")),
        ("type", c_int),
        ("range", SoapyRange),
        ("numOptions", c_size_t),
        ("options", c_void_p),
        ("optionNames", c_void_p),
    )


class _Kwargs(ctypes.Structure):
    _fields_ = (("size", c_size_t), ("keys", POINTER(c_char_p)), ("values", POINTER(c_char_p)))


def keyword(key: str, value: str) -> Any:
    """The ``args`` of a call, with one entry."""
    return byref(_Kwargs(1, (c_char_p * 1)(key.encode()), (c_char_p * 1)(value.encode())))


class StreamRead(NamedTuple):
    """What one read gave."""

    result: int
    """The number of samples, or TIMEOUT, CORRUPTION or OVERFLOW."""
    time_ns: int | None
    """Of the first sample, on the radio's clock."""


_CHANNEL = (c_void_p, c_int, c_size_t)
_LENGTH = POINTER(c_size_t)
_DEVICE_CALLS: dict[str, tuple[Any, ...]] = {  # The result, then the arguments.
    "lastStatus": (c_int,),
    "lastError": (c_char_p,),
    "makeStrArgs": (c_void_p, c_char_p),
    "unmake": (c_int, c_void_p),
    "getDriverKey": (c_void_p, c_void_p),
    "getHardwareKey": (c_void_p, c_void_p),
    "getNumChannels": (c_size_t, c_void_p, c_int),
    "getSettingInfo": (POINTER(_ArgInfo), c_void_p, _LENGTH),
    "writeSetting": (c_int, c_void_p, c_char_p, c_char_p),
    "hasHardwareTime": (c_bool, c_void_p, c_char_p),
    "getHardwareTime": (c_longlong, c_void_p, c_char_p),
    "listAntennas": (POINTER(c_char_p), *_CHANNEL, _LENGTH),
    "setAntenna": (c_int, *_CHANNEL, c_char_p),
    "getSampleRateRange": (POINTER(SoapyRange), *_CHANNEL, _LENGTH),
    "setSampleRate": (c_int, *_CHANNEL, c_double),
    "getSampleRate": (c_double, *_CHANNEL),
    "getBandwidthRange": (POINTER(SoapyRange), *_CHANNEL, _LENGTH),
    "setBandwidth": (c_int, *_CHANNEL, c_double),
    "hasFrequencyCorrection": (c_bool, *_CHANNEL),
    "setFrequencyCorrection": (c_int, *_CHANNEL, c_double),
    "getFrequencyRange": (POINTER(SoapyRange), *_CHANNEL, _LENGTH),
    "setFrequency": (c_int, *_CHANNEL, c_double, c_void_p),
    "getFrequency": (c_double, *_CHANNEL),
    "listFrequencies": (POINTER(c_char_p), *_CHANNEL, _LENGTH),
    "getFrequencyComponent": (c_double, *_CHANNEL, c_char_p),
    "hasGainMode": (c_bool, *_CHANNEL),
    "setGainMode": (c_int, *_CHANNEL, c_bool),
    "getGainRange": (SoapyRange, *_CHANNEL),
    "setGain": (c_int, *_CHANNEL, c_double),
    "getGain": (c_double, *_CHANNEL),
    "listGains": (POINTER(c_char_p), *_CHANNEL, _LENGTH),
    "getGainElementRange": (SoapyRange, *_CHANNEL, c_char_p),
    "setGainElement": (c_int, *_CHANNEL, c_char_p, c_double),
    "getGainElement": (c_double, *_CHANNEL, c_char_p),
    "listChannelSensors": (POINTER(c_char_p), *_CHANNEL, _LENGTH),
    "readChannelSensor": (c_void_p, *_CHANNEL, c_char_p),
    "setupStream": (c_void_p, c_void_p, c_int, c_char_p, _LENGTH, c_size_t, c_void_p),
    "getStreamMTU": (c_size_t, c_void_p, c_void_p),
    "activateStream": (c_int, c_void_p, c_void_p, c_int, c_longlong, c_size_t),
    "readStream": (c_int, c_void_p, c_void_p, c_void_p, c_size_t, c_void_p, c_void_p, c_long),
    "deactivateStream": (c_int, c_void_p, c_void_p, c_int, c_longlong),
    "closeStream": (c_int, c_void_p, c_void_p),
}
_OTHER_CALLS: dict[str, tuple[Any, ...]] = {
    "SoapySDR_loadModule": (c_void_p, c_char_p),
    "SoapySDR_errToStr": (c_char_p, c_int),
    "SoapySDR_free": (None, c_void_p),
    "SoapySDRArgInfoList_clear": (None, c_void_p, c_size_t),
    "SoapySDRStrings_clear": (None, c_void_p, c_size_t),
}


@functools.cache
def _load(names: tuple[str, ...]) -> ctypes.CDLL:
    calls = {f"SoapySDRDevice_{call}": types for call, types in _DEVICE_CALLS.items()}
    errors = []
    for name in names:
        try:
            library = ctypes.CDLL(name)
            for call, (result, *arguments) in (calls | _OTHER_CALLS).items():
                function = getattr(library, call)
                function.restype, function.argtypes = result, arguments
        except (OSError, AttributeError) as error:
            errors.append(error)
        else:
            return library
    raise SourceError(
        f"cannot load the SoapySDR library ({errors[0]}). Install version 0.8 and the radio's "
        "module, as in apt install --no-install-recommends soapysdr-module-hackrf"
    )


class Device:
    """An open radio with at most one stream. Calls go by SoapySDR's names, and raise SoapyError."""

    def __init__(self, arguments: str, module: Path | None) -> None:
        """With a ``module``, SoapySDR loads no other."""
        self._library = _load(LIBRARIES)
        self._stream: int | None = None
        if module is not None:
            problem = self._take_text(self._library.SoapySDR_loadModule(bytes(module)))
            if problem and not problem.endswith("already loaded"):
                raise InputError(
                    f"module is {str(module)!r}, which SoapySDR cannot load ({problem}). "
                    "Give the path of a module for SoapySDR 0.8, or leave it out"
                )
        self._handle: int | None = self._call("makeStrArgs", arguments)

    def _call(self, name: str, *arguments: Any) -> Any:
        function: Callable[..., Any] = getattr(self._library, f"SoapySDRDevice_{name}")
        result = function(*(a.encode() if isinstance(a, str) else a for a in arguments))
        if self._library.SoapySDRDevice_lastStatus():
            raise SoapyError(self._library.SoapySDRDevice_lastError().decode(errors="replace"))
        return result

    def _take_text(self, address: int) -> str:
        text = ctypes.string_at(address).decode(errors="replace")
        self._library.SoapySDR_free(address)
        return text

    def _check(self, code: int) -> None:
        if code < 0:
            raise SoapyError(self._library.SoapySDR_errToStr(code).decode())

    @property
    def module_key(self) -> str:
        return self._take_text(self._call("getDriverKey", self._handle))

    @property
    def hardware(self) -> str:
        return self._take_text(self._call("getHardwareKey", self._handle))

    @property
    def receivers(self) -> int:
        return int(self._call("getNumChannels", self._handle, _RX))

    @property
    def option_keys(self) -> list[str]:
        length = c_size_t()
        array = self._call("getSettingInfo", self._handle, byref(length))
        keys = [each.key.decode(errors="replace") for each in array[: length.value]]
        self._library.SoapySDRArgInfoList_clear(array, length)
        return keys

    def write_option(self, key: str, value: str) -> None:
        self._call("writeSetting", self._handle, key, value)

    def ask(self, name: str, receiver: int, *arguments: Any) -> Any:
        """Make a call that concerns one receiver."""
        return self._call(name, self._handle, _RX, receiver, *arguments)

    def names(self, name: str, receiver: int) -> list[str]:
        length = c_size_t()
        array = self.ask(name, receiver, byref(length))
        names = [text.decode(errors="replace") for text in array[: length.value]]
        self._library.SoapySDRStrings_clear(byref(array), length)
        return names

    def sensor(self, name: str, receiver: int) -> str | None:
        """None if the receiver has no such sensor."""
        if name not in self.names("listChannelSensors", receiver):
            return None
        return self._take_text(self.ask("readChannelSensor", receiver, name))

    def ranges(self, name: str, receiver: int) -> list[tuple[float, float]]:
        length = c_size_t()
        array = self.ask(name, receiver, byref(length))
        ranges = [(each.low, each.high) for each in array[: length.value]]
        self._library.SoapySDR_free(array)
        return ranges

    def open_stream(self, receivers: int) -> int:
        """Prepare one stream of the first ``receivers``, and return its samples per transfer."""
        numbers = (c_size_t * receivers)(*range(receivers))
        self._stream = self._call(
            "setupStream", self._handle, _RX, "CF32", numbers, receivers, None
        )
        return int(self._call("getStreamMTU", self._handle, self._stream))

    @property
    def has_clock(self) -> bool:
        return bool(self._call("hasHardwareTime", self._handle, ""))

    def start(self, delay_s: float | None = None) -> None:
        """Start the stream at once, or after a delay on the radio's clock."""
        flags = time_ns = 0
        if delay_s is not None:
            flags = _HAS_TIME
            time_ns = self._call("getHardwareTime", self._handle, "") + round(1e9 * delay_s)
        self._check(self._call("activateStream", self._handle, self._stream, flags, time_ns, 0))

    def read(self, out: Samples, timeout_s: float) -> StreamRead:
        """Fill the start of ``out``, ``(receiver, sample)``, each of whose rows is contiguous."""
        rows = (c_void_p * len(out))(*(row.ctypes.data for row in out))
        flags, time_ns = c_int(), c_longlong()
        result = self._call(
            "readStream", self._handle, self._stream, rows, out.shape[1],
            byref(flags), byref(time_ns), round(1e6 * timeout_s),
        )  # fmt: skip
        if result not in (TIMEOUT, CORRUPTION, OVERFLOW):
            self._check(result)
        return StreamRead(result, time_ns.value if flags.value & _HAS_TIME else None)

    def close(self) -> None:
        """Every step is taken whatever the last one gave, since the radio may be gone."""
        handle, stream, self._handle, self._stream = self._handle, self._stream, None, None
        if stream:
            self._library.SoapySDRDevice_deactivateStream(handle, stream, 0, 0)
            self._library.SoapySDRDevice_closeStream(handle, stream)
        if handle:
            self._library.SoapySDRDevice_unmake(handle)
