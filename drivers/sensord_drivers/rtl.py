"""Facts about RTL2832U dongles, for the drivers that reach one by USB or by TCP."""

from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from sensord.dsp.convert import deinterleave
from sensord.errors import InputError, TuneError
from sensord.frames import Samples, StreamInfo
from sensord.interfaces import DriverSettings
from sensord.units import format_hz
from sensord_drivers.checks import check_hz

R82XX_GAINS = (
    0, 9, 14, 27, 37, 77, 87, 125, 144, 157, 166, 197, 207, 229, 254,
    280, 297, 328, 338, 364, 372, 386, 402, 421, 434, 439, 445, 480, 496,
)  # fmt: skip
"""The steps of the R820T and R828D tuners, in tenths of a dB."""

R820T, R828D = 5, 6
"""librtlsdr's numbers for these tuners."""

_TUNERS = {
    1: ("E4000", 52e6, 2200e6),
    2: ("FC0012", 22e6, 948.6e6),
    3: ("FC0013", 22e6, 1100e6),
    4: ("FC2580", 146e6, 924e6),
    R820T: ("R820T", 24e6, 1766e6),
    R828D: ("R828D", 500e3, 1766e6),  # Below 24 MHz only with the up-converter of a Blog V4.
}
_UNKNOWN_TUNER = "unknown tuner", 0.0, np.inf


class DongleSettings(DriverSettings, frozen=True, kw_only=True):
    center_hz: float
    sample_rate_hz: float = 2.4e6
    gain_db: Annotated[float, Meta(ge=-10, le=50)] = 29.7
    ppm: Annotated[int, Meta(ge=-488, le=488)] = 0
    bias_tee: bool = False

    def __post_init__(self) -> None:
        check_hz("center_hz", self.center_hz, 500e3, 2200e6)
        rate = self.sample_rate_hz
        if not (225_001 <= rate <= 300_000 or 900_001 <= rate <= 3_200_000):
            raise ValueError(
                f"sample_rate_hz is {format_hz(rate)}; a dongle runs above 225 kHz up to 300 kHz, "
                "or above 900 kHz up to 3.2 MHz"
            )


def describe(settings: DongleSettings) -> StreamInfo:
    """Where a gain between two steps ends up depends on the tuner, so it is left unstated."""
    is_step = nearest_gain(settings.gain_db) / 10 == settings.gain_db
    return StreamInfo(
        antennas=1,
        sample_rate_hz=float(round(settings.sample_rate_hz)),
        center_hz=float(round(settings.center_hz)),
        gain_db=settings.gain_db if is_step else None,
        hardware="RTL-SDR",
    )


def check_tuner(tuner_type: int, center_hz: float) -> str:
    """Return the tuner's name. Sent out of its range, it may stream noise and report nothing."""
    name, low, high = _TUNERS.get(tuner_type, _UNKNOWN_TUNER)
    if not low <= center_hz <= high:
        raise InputError(
            f"center_hz is {format_hz(center_hz)}, but this dongle's {name} tuner covers "
            f"{format_hz(low)} to {format_hz(high)}"
        )
    return name


def check_retune(tuner_type: int, center_hz: float) -> None:
    name, low, high = _TUNERS.get(tuner_type, _UNKNOWN_TUNER)
    if not low <= center_hz <= high:
        raise TuneError(f"the {name} tuner covers {format_hz(low)} to {format_hz(high)}")


def nearest_gain(gain_db: float, steps: Sequence[int] = R82XX_GAINS) -> int:
    """Return the step nearest to ``gain_db``. Steps are in tenths of a dB."""
    return min(steps, key=lambda step: abs(step - 10 * gain_db))


def to_samples(raw: Any) -> Samples:
    """Convert a buffer of unsigned I and Q bytes. The pipeline takes out the DC offset."""
    return deinterleave(np.frombuffer(raw, np.uint8), 1, full_scale=127.5, zero=127.5)
