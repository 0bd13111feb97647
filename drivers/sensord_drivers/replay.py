"""A recording or a pipe as a source, read as fast as its blocks are taken."""

import logging
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import msgspec

from sensord.config.settings import Config
from sensord.errors import EndOfStream, SensordError
from sensord.frames import StreamInfo
from sensord.interfaces import Driver, DriverSettings, Source
from sensord.recording import Pipe, Reader, describe_provenance, is_pipe, open_recording

log = logging.getLogger(__name__)


class ReplaySettings(DriverSettings, frozen=True, kw_only=True):
    """What is left out is taken from the file's metadata, or else from its name."""

    path: Path
    """A file, a FIFO, or ``-`` for standard input."""
    sample_rate_hz: float | None = None
    center_hz: float | None = None
    format: str | None = None
    """For a file whose extension does not say, such as cu8, cs16, cf32, wav, sdriq or iqf."""
    antennas: int | None = None
    """How many are interleaved in a raw file."""


def open_file(settings: ReplaySettings) -> Source:
    path = Path(settings.path)
    if is_pipe(path):
        return Pipe(
            path,
            sample_rate_hz=settings.sample_rate_hz,
            center_hz=settings.center_hz,
            format=settings.format,
            antennas=settings.antennas,
        )
    source: Source
    if (settings.format or path.suffix).lower().removeprefix(".") == "iqf":
        from sensord_drivers.heimdall import open_frames

        source = open_frames(path, settings.center_hz)
    else:
        source = Reader(
            open_recording(
                path,
                sample_rate_hz=settings.sample_rate_hz,
                center_hz=settings.center_hz,
                format=settings.format,
                antennas=settings.antennas,
                every_tuning=True,
            )
        )
    source.info = replace(source.info, modified_ns=files_of(source, path)[0].stat().st_mtime_ns)
    return source


def files_of(source: Source, named: Path) -> tuple[Path, ...]:
    """What `open_file` reads under this name: the same files, whichever of a pair was named."""
    return source.recording.files if isinstance(source, Reader) else (named,)


def provenance(source: Source) -> str:
    """Where the rate, the centre and the start of a source from `open_file` came from."""
    if isinstance(source, Reader):
        return describe_provenance(source.recording)
    if isinstance(source, Pipe):
        return source.provenance
    return "rate, centre and start from the frames' headers"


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


def _open_and_log(settings: ReplaySettings) -> Source:
    source = open_file(settings)
    log.info(
        "%s: %s", source.name if isinstance(source, Pipe) else settings.path, provenance(source)
    )
    return source


def _compile(settings: ReplaySettings) -> None:
    """Each format has its own kernel. A fault in the file is left for the real reading to meet."""
    with closing(open_file(settings)) as source, suppress(SensordError, EndOfStream):
        if isinstance(source, Pipe):
            source.compile()
        else:
            source.read(0)


DRIVER = Driver(
    ReplaySettings, _open_and_log, describe, scan_defaults=lambda *_: {}, compile=_compile
)
