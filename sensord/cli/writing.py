"""What the commands that write recordings share."""

import shutil
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer
from rich.console import Console
from rich.filesize import decimal
from rich.progress import Progress

from sensord.errors import InputError
from sensord.frames import StreamInfo
from sensord.recording import Writer
from sensord.scan.tuning.stream import ScanInfo
from sensord.sim import Scene
from sensord.units import format_hz
from sensord_drivers.sim import SimSettings


class Format(StrEnum):
    cf32 = "cf32"
    cs16 = "cs16"


def _not_a_configuration(path: Path) -> Path:
    if path.suffix.lower() == ".toml":
        raise InputError(f"the first argument names the recording: give NAME --config {path}")
    return path


Output = Annotated[
    Path,
    typer.Argument(
        metavar="NAME",
        help="Writes NAME.sigmf-meta and NAME.sigmf-data.",
        callback=_not_a_configuration,
    ),
]
SampleFormat = Annotated[
    Format, typer.Option(case_sensitive=False, help="cs16 is half the size, and clips at 1.0.")
]


def changed_scene(settings: SimSettings, changes: dict[str, Any]) -> Scene:
    """A change that is None leaves the setting as it is."""
    given = {key: value for key, value in changes.items() if value is not None}
    try:
        return SimSettings(**msgspec.structs.asdict(settings) | given).scene()
    except ValueError as error:
        raise InputError(str(error)) from None


def open_writer(
    path: Path,
    info: StreamInfo,
    samples: int | None,
    format: Format,
    overwrite: bool,
    description: str | None = None,
) -> Writer:
    """Refuses at once a recording of ``samples`` that the disk cannot hold."""
    size = (samples or 0) * info.antennas * (8 if format is Format.cf32 else 4)
    if path.parent.is_dir() and size > (free := shutil.disk_usage(path.parent).free):
        raise InputError(
            f"{path} would take {decimal(size)}, and {decimal(free)} is free: shorten --duration"
        )
    return Writer(path, info, format=format.value, description=description, overwrite=overwrite)


def progress_bar() -> Progress:
    console = Console(stderr=True)
    return Progress(console=console, transient=True, disable=not console.is_terminal)


def print_summary(writer: Writer, info: StreamInfo, *details: str) -> None:
    place = format_hz(info.center_hz)
    if isinstance(info, ScanInfo):
        place = f"{len(info.tunings):,} tunings around {place}"
    parts = [
        f"{writer.samples / info.sample_rate_hz:.6g} s at {place}",
        f"{info.antennas} antenna{'s' * (info.antennas > 1)}",
        decimal(writer.data_path.stat().st_size),
        *details,
    ]
    if writer.lost_samples:
        parts.append(f"gaps of {writer.lost_samples / info.sample_rate_hz:.6g} s in all")
    if writer.clipped_values:
        parts.append(f"{writer.clipped_values} values clipped (use --format cf32)")
    print(f"Wrote {writer.meta_path}: {', '.join(parts)}")
