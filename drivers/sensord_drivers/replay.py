"""A recording as a source, read as fast as its blocks are taken."""

from contextlib import closing
from pathlib import Path

import msgspec

from sensord.config.settings import Config
from sensord.frames import StreamInfo
from sensord.interfaces import Driver, DriverSettings, Source
from sensord.recording import Reader, open_recording


class ReplaySettings(DriverSettings, frozen=True, kw_only=True):
    """What is left out is taken from the file's metadata, or else from its name."""

    path: Path
    sample_rate_hz: float | None = None
    center_hz: float | None = None
    format: str | None = None
    """For a file whose extension does not say: cu8, cs8, cs16, cf32, wav or iqf."""
    antennas: int | None = None
    """How many are interleaved in a raw file."""


def open_file(settings: ReplaySettings) -> Source:
    path = Path(settings.path)
    if (settings.format or path.suffix).lower().removeprefix(".") == "iqf":
        from sensord_drivers.heimdall import open_frames

        return open_frames(path, settings.center_hz)
    return Reader(
        open_recording(
            path,
            sample_rate_hz=settings.sample_rate_hz,
            center_hz=settings.center_hz,
            format=settings.format,
            antennas=settings.antennas,
        )
    )


def open_named(file: Path, config: Config, **given: object) -> Source:
    """The settings that are not None go over the ``[source]`` table, if that names this file."""
    base = ReplaySettings(path=file)
    if isinstance(config.source, ReplaySettings) and config.source.path.resolve() == file.resolve():
        base = config.source
    changes = {key: value for key, value in given.items() if value is not None}
    return open_file(msgspec.structs.replace(base, **changes))


def describe(settings: ReplaySettings) -> StreamInfo:
    with closing(open_file(settings)) as source:
        return source.info


DRIVER = Driver(ReplaySettings, open_file, describe)
