"""Options over a configuration: those of the command line, and the keywords of the Python API."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import msgspec

from sensord.config.plans import ChannelSpec, equal_channels
from sensord.config.settings import Config, DetectorConfig
from sensord.errors import InputError
from sensord.frames import StreamInfo
from sensord.units import format_hz, parse_hz, parse_hz_range

log = logging.getLogger(__name__)


def override(
    config: Config,
    *,
    spell: Callable[[str], str] = "{} =".format,
    channels: int | tuple[ChannelSpec, ...] | None = None,
    raster: str | None = None,
    preset: str | None = None,
    ignore: Sequence[str | tuple[float, float]] | None = None,
    **detector: Any,
) -> Config:
    """An option that is None leaves the configuration's value in force.

    ``detector`` takes the keys of that table. ``spell`` gives a key as the user wrote it.
    """
    given: dict[str, Any] = {key: value for key, value in detector.items() if value is not None}
    try:
        ranges = [parse_hz_range(r) if isinstance(r, str) else r for r in ignore or ()]
    except ValueError as error:
        raise InputError(f"{spell('ignore')}: {error}") from None
    settings = msgspec.structs.asdict(config.detector) | given
    settings["ignore"] += tuple(ranges)
    try:
        table = DetectorConfig(**settings)
    except ValueError as error:
        key, _, problem = str(error).partition(" = ")
        raise InputError(f"{spell(key)} {problem}" if key in given else str(error)) from None

    specs = list(channels) if isinstance(channels, tuple) else []
    plans: list[tuple[str, Any, Callable[[Any], ChannelSpec]]] = [
        ("channels", channels if isinstance(channels, int) else None, equal_channels),
        ("raster", raster, _raster),
        ("preset", preset, _preset),
    ]
    for key, value, parse in plans:
        try:
            specs += [] if value is None else [parse(value)]
        except ValueError as error:
            raise InputError(f"{spell(key)} {value}: {error}") from None
    return replace(config, detector=table, channels=tuple(specs) or config.channels)


def warn_of_stray_ranges(config: Config, info: StreamInfo, hint: str = "") -> None:
    for low, high in config.detector.ignore:
        if max(low - info.center_hz, info.center_hz - high) > info.sample_rate_hz / 2:
            span = f"{format_hz(low)} to {format_hz(high)}"
            log.warning("the ignored range %s is outside the band%s", span, hint)


def _raster(text: str) -> ChannelSpec:
    parts = text.split(":")
    if len(parts) != 3 or not parts[2].strip().isdecimal():
        raise ValueError("give FIRST:SPACING:COUNT, like 433.1M:25k:40")
    first, spacing = map(parse_hz, parts[:2])
    return ChannelSpec(name="r", first_center_hz=first, spacing_hz=spacing, count=int(parts[2]))


def _preset(text: str) -> ChannelSpec:
    return ChannelSpec(preset=text)
