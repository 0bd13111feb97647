"""Options that several commands share.

Each option defaults to None, which leaves the configuration's value in force.
"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from sensord.config.file import load_config
from sensord.config.options import override
from sensord.config.plans import PRESETS
from sensord.config.settings import Config
from sensord.errors import InputError
from sensord.frames import MAX_CHANNELS
from sensord.plugins import DEFAULT_DETECTOR, detector_names
from sensord.units import LEAST_TUNING_HZ, format_hz, parse_hz

DETECTORS = f"One of {', '.join(detector_names())}"

MAX_DURATION_S = 1e7
_MOST_HZ = 1e12


def _frequency_option(flag: str, help: str) -> Any:
    """An option in hertz that also takes ``433.92M`` or ``"12.5 kHz"``."""
    return typer.Option(flag, parser=_frequency, metavar="HZ", help=help)


def _frequency(text: str | float) -> float:
    try:
        hz = parse_hz(str(text))
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None
    if 0 < abs(hz) < LEAST_TUNING_HZ:
        raise typer.BadParameter(f"{format_hz(hz)} is too low: add a unit, like {hz:g}M or {hz:g}k")
    if abs(hz) > _MOST_HZ:
        raise typer.BadParameter(f"{hz:g} Hz is too high: give at most {format_hz(_MOST_HZ)}")
    return hz


def _option(flag: str, metavar: str, help: str, **limits: Any) -> Any:
    return typer.Option(flag, metavar=metavar, help=help, show_default=False, **limits)


def signals_option(default: str) -> Any:
    help = f"Find transmissions anywhere in the band. {default}"
    return typer.Option("--signals/--no-signals", help=help, show_default=False)


ConfigFile = Annotated[Path | None, _option("--config", "FILE", "Take settings from this file.")]
SampleRate = Annotated[float | None, _frequency_option("--sample-rate", "Such as 2.4M.")]
Center = Annotated[float | None, _frequency_option("--center", "Tuned frequency, such as 433.92M.")]
Channels = Annotated[
    int | None,
    _option("--channels", "K", "Split the band into K equal channels.", min=1, max=MAX_CHANNELS),
]
Raster = Annotated[
    str | None, _option("--raster", "FIRST:SPACING:COUNT", "Channels, such as 433.1M:25k:40.")
]
Preset = Annotated[str | None, _option("--preset", "NAME", f"Channels: {', '.join(PRESETS)}.")]
DetectorName = Annotated[
    str | None, _option("--detector", "NAME", f"{DETECTORS}. Default: {DEFAULT_DETECTOR}.")
]
FalseAlarm = Annotated[
    float | None,
    _option("--false-alarm", "P", "Most idle windows to call occupied. Default: 0.001."),
]
Window = Annotated[
    int | None, _option("--window", "N", "Samples of a channel per decision. Default: 1024.")
]
Hop = Annotated[
    int | None, _option("--hop", "N", "Samples between decisions. Default: the window.")
]
Average = Annotated[
    int | None, _option("--average", "N", "Windows that a classical detector averages.")
]
Model = Annotated[Path | None, _option("--model", "FILE", "A model from `sensord train`.")]
Calibration = Annotated[
    Path | None, _option("--calibration", "FILE", "A background from `sensord calibrate`.")
]
MinSnr = Annotated[float | None, _option("--min-snr", "DB", "Call weaker signals idle.")]
MinLevelDbfs = Annotated[
    float | None, _option("--min-level-dbfs", "DBFS", "Likewise by level, such as -60.")
]
MinLevelDbm = Annotated[
    float | None, _option("--min-level-dbm", "DBM", "Likewise in dBm. It needs the full scale.")
]
FullScale = Annotated[
    float | None, _option("--full-scale-dbm", "DBM", "What 0 dBFS is at the antenna socket.")
]
ChannelsOut = Annotated[
    Path | None, _option("--channels-out", "FILE", "Write the emitters as [[channels]].")
]
Ignore = Annotated[
    list[str] | None,
    _option("--ignore", "LOW:HIGH", "Leave out a range, such as 433.90M:433.91M. Repeatable."),
]


def check_duration(duration_s: float | None) -> None:
    if duration_s is not None and not 0 < duration_s <= MAX_DURATION_S:
        raise InputError(f"--duration is {duration_s:g}: give seconds, up to {MAX_DURATION_S:.0f}")


def configure(path: Path | None, **given: Any) -> Config:
    """Load a configuration and put options over it, under the names that `override` has."""
    return override(load_config(path), spell=flag, **given)


def flag(key: str) -> str:
    return f"--{key.removesuffix('_db').replace('_', '-')}"


def with_scene_channels(config: Config) -> Config:
    """Where no channels or no array are set, the default simulated scene brings its own."""
    if config.driver != "sim":
        return config
    from sensord_drivers import sim

    assert isinstance(config.source, sim.DRIVER.settings)
    channels = config.channels or tuple(sim.default_channels(config.source))
    array = config.array or (None if config.scan else sim.default_array(config.source))
    return replace(config, channels=channels, array=array)
