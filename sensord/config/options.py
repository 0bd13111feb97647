"""Options over a configuration: those of the command line, and the keywords of the Python API."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import msgspec

from sensord.config.array import ArrayConfig
from sensord.config.plans import ChannelSpec, equal_channels
from sensord.config.settings import Config, DetectorConfig, SignalsConfig, SiteConfig
from sensord.errors import InputError
from sensord.frames import StreamInfo
from sensord.scan.tuning.stream import ScanInfo
from sensord.units import format_hz, parse_hz, parse_hz_range

log = logging.getLogger(__name__)

Table = TypeVar("Table", DetectorConfig, SiteConfig)

_LEAST_LEVELS = "min_level_dbfs", "min_level_dbm"


def override(
    config: Config,
    *,
    spell: Callable[[str], str] = "{} =".format,
    channels: int | tuple[ChannelSpec, ...] | None = None,
    raster: str | None = None,
    preset: str | None = None,
    ignore: Sequence[str | tuple[float, float]] | None = None,
    signals: bool | None = None,
    array: ArrayConfig | None = None,
    full_scale_dbm: float | None = None,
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
    if given.keys() & _LEAST_LEVELS:  # in either unit, it takes the place of the file's
        given = dict.fromkeys(_LEAST_LEVELS) | given
    table = _changed(config.detector, given, spell, ignore=(*config.detector.ignore, *ranges))
    if full_scale_dbm is not None:
        site = _changed(config.site, {"full_scale_dbm": full_scale_dbm}, spell)
    else:
        site = config.site
    if array is not None:
        config = replace(config, array=array)
    if signals is not None:
        config = replace(config, signals=(config.signals or SignalsConfig()) if signals else None)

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
    return replace(config, detector=table, site=site, channels=tuple(specs) or config.channels)


def _changed(
    table: Table, given: dict[str, Any], spell: Callable[[str], str], **derived: Any
) -> Table:
    """A complaint about a key that was ``given`` names it as the user wrote it."""
    try:
        return type(table)(**msgspec.structs.asdict(table) | given | derived)
    except ValueError as error:
        key, _, problem = str(error).partition(" = ")
        raise InputError(f"{spell(key)} {problem}" if key in given else str(error)) from None


def warn_of_stray_ranges(config: Config, info: StreamInfo, hint: str = "") -> None:
    """Of each range that lies wholly outside what the stream hears."""
    bands = [t.band_hz for t in (info.tunings if isinstance(info, ScanInfo) else [info.tuning])]
    ranges = {
        "ignored range": config.detector.ignore,
        "clips' range": config.clips.ranges_hz if config.clips else (),
        "scan's range": [span[:2] for span in config.scan.spans()] if config.scan else (),
    }
    for what, spans in ranges.items():
        for low, high in spans:
            if not any(low <= top and bottom <= high for bottom, top in bands):
                span = f"{format_hz(low)} to {format_hz(high)}"
                log.warning("the %s %s is outside the band%s", what, span, hint)


def _raster(text: str) -> ChannelSpec:
    parts = text.split(":")
    if len(parts) != 3 or not parts[2].strip().isdecimal():
        raise ValueError("give FIRST:SPACING:COUNT, like 433.1M:25k:40")
    first, spacing = map(parse_hz, parts[:2])
    return ChannelSpec(name="r", first_center_hz=first, spacing_hz=spacing, count=int(parts[2]))


def _preset(text: str) -> ChannelSpec:
    return ChannelSpec(preset=text)
