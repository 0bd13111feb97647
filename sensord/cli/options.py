"""Options that several commands share, and how they override a configuration.

Each option defaults to None, which leaves the configuration's value in force.
"""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer

from sensord.config.file import load_config
from sensord.config.plans import PRESETS, ChannelSpec, equal_channels
from sensord.config.settings import Config, DetectorConfig
from sensord.errors import InputError
from sensord.frames import MAX_CHANNELS, StreamInfo
from sensord.units import format_hz, parse_hz, parse_hz_range

log = logging.getLogger(__name__)

_LEAST_HZ, _MOST_HZ = 1e3, 1e12
"""A lower rate or centre is far more likely a number of megahertz."""


def _frequency_option(flag: str, help: str) -> Any:
    """An option in hertz that also takes ``433.92M`` or ``"12.5 kHz"``."""
    return typer.Option(flag, parser=_frequency, metavar="HZ", help=help)


def _frequency(text: str | float) -> float:
    try:
        hz = parse_hz(str(text))
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None
    if 0 < abs(hz) < _LEAST_HZ:
        raise typer.BadParameter(f"{format_hz(hz)} is too low: add a unit, like {hz:g}M or {hz:g}k")
    if abs(hz) > _MOST_HZ:
        raise typer.BadParameter(f"{hz:g} Hz is too high: give at most {format_hz(_MOST_HZ)}")
    return hz


def _option(flag: str, metavar: str, help: str, **limits: Any) -> Any:
    return typer.Option(flag, metavar=metavar, help=help, show_default=False, **limits)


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
DetectorName = Annotated[str | None, _option("--detector", "NAME", "Default: cm-lstm.")]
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
Ignore = Annotated[
    list[str] | None,
    _option("--ignore", "LOW:HIGH", "Leave out a range, such as 433.90M:433.91M. Repeatable."),
]


def configure(
    path: Path | None,
    *,
    channels: int | None = None,
    raster: str | None = None,
    preset: str | None = None,
    ignore: list[str] | None = None,
    **detector: Any,
) -> Config:
    """Load a configuration and put options over it. ``detector`` takes the keys of that table."""
    config = load_config(path)
    given: dict[str, Any] = {key: value for key, value in detector.items() if value is not None}
    given["ignore"] = config.detector.ignore + tuple(map(_range, ignore or ()))
    try:
        settings = DetectorConfig(**(msgspec.structs.asdict(config.detector) | given))
    except ValueError as error:
        key, _, problem = str(error).partition(" ")
        option = f"--{key.removesuffix('_db').replace('_', '-')} {problem.removeprefix('= ')}"
        raise InputError(option if key in given else str(error)) from None
    specs = _plan(channels, raster, preset) or config.channels
    return replace(config, detector=settings, channels=specs)


def with_scene_channels(config: Config) -> Config:
    """Where no channels are set, the default simulated scene brings its own."""
    if config.channels or config.driver != "sim":
        return config
    from sensord_drivers import sim

    assert isinstance(config.source, sim.DRIVER.settings)
    return replace(config, channels=tuple(sim.default_channels(config.source)))


def warn_of_stray_ranges(config: Config, info: StreamInfo, hint: str = "") -> None:
    for low, high in config.detector.ignore:
        if max(low - info.center_hz, info.center_hz - high) > info.sample_rate_hz / 2:
            span = f"{format_hz(low)} to {format_hz(high)}"
            log.warning("the ignored range %s is outside the band%s", span, hint)


def _plan(count: int | None, raster: str | None, preset: str | None) -> tuple[ChannelSpec, ...]:
    """The channels that the options ask for, together."""
    specs = [] if count is None else [equal_channels(count)]
    for flag, text, parse in (("--raster", raster, _raster), ("--preset", preset, _preset)):
        try:
            specs += [] if text is None else [parse(text)]
        except ValueError as error:
            raise InputError(f"{flag} {text}: {error}") from None
    return tuple(specs)


def _raster(text: str) -> ChannelSpec:
    parts = text.split(":")
    if len(parts) != 3 or not parts[2].strip().isdecimal():
        raise ValueError("give FIRST:SPACING:COUNT, like 433.1M:25k:40")
    first, spacing = map(parse_hz, parts[:2])
    return ChannelSpec(name="r", first_center_hz=first, spacing_hz=spacing, count=int(parts[2]))


def _preset(text: str) -> ChannelSpec:
    return ChannelSpec(preset=text)


def _range(text: str) -> tuple[float, float]:
    try:
        return parse_hz_range(text)
    except ValueError as error:
        raise InputError(f"--ignore: {error}") from None
