"""The keywords of the Python API, checked as strictly as the keys of a file."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta

from sensord.config.array import ArrayConfig
from sensord.config.file import load_config
from sensord.config.options import override
from sensord.config.plans import ChannelSpec
from sensord.config.settings import Config
from sensord.config.tables import read_table
from sensord.errors import InputError
from sensord.frames import StreamInfo

_STREAM = ("sample_rate_hz", "center_hz", "antennas", "start_time_ns", "format")


class Keywords(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """None, as for an option that is left out, leaves the file's or the default value in force."""

    sample_rate_hz: Annotated[float, Meta(ge=1, le=1e12)] | None = None
    center_hz: Annotated[float, Meta(ge=-1e12, le=1e12)] | None = None
    antennas: int | None = None
    start_time_ns: Annotated[int, Meta(ge=0, le=2**62)] | None = None
    format: str | None = None
    config: Path | None = None
    channels: int | tuple[ChannelSpec, ...] | None = None
    raster: str | None = None
    preset: str | None = None
    ignore: tuple[tuple[float, float], ...] | None = None
    detector: str | None = None
    false_alarm: float | None = None
    min_snr_db: float | None = None
    min_level_dbfs: float | None = None
    min_level_dbm: float | None = None
    full_scale_dbm: float | None = None
    signals: bool | None = None
    array: ArrayConfig | None = None
    window: int | None = None
    hop: int | None = None
    average: int | None = None
    model: Path | None = None
    calibration: Path | None = None

    @classmethod
    def read(cls, given: Mapping[str, object]) -> "Keywords":
        """Raises InputError for an unknown keyword, or a value of the wrong type."""
        table = {key: _as_builtin(value, key) for key, value in given.items() if value is not None}
        match table.get("ignore"):
            case str() | [int() | float(), int() | float()] as one_range:
                table["ignore"] = [one_range]
        return read_table(table, cls)

    def settings(self, base: Config | None = None) -> Config:
        """These over ``base``, or else over the file that ``config`` names."""
        options = msgspec.structs.asdict(self)
        for key in (*_STREAM, "config"):
            del options[key]
        options["name"] = options.pop("detector")
        return override(base or load_config(self.config), **options)

    def stream(self) -> StreamInfo:
        """What they say of samples in memory, which cannot speak for themselves."""
        if self.sample_rate_hz is None:
            raise InputError("an array does not state its rate: give sample_rate_hz, such as 2.4e6")
        if self.format is not None:
            raise InputError("format applies only to a recording: leave it out")
        return StreamInfo(
            1 if self.antennas is None else self.antennas,
            self.sample_rate_hz,
            self.center_hz or 0.0,
            live=False,
            start_time_ns=self.start_time_ns,
        )


def _as_builtin(value: object, key: str) -> Any:
    """The value in the types that TOML has."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return {str(name): _as_builtin(item, key) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_builtin(item, key) for item in value]
    if value is None or isinstance(value, str | int | float):
        return value
    raise InputError(f"{key} cannot be of type {type(value).__name__}: see help(sensord.Sensor)")
