"""What the commands that read recordings share."""

import logging
import os
from pathlib import Path
from typing import Annotated, Any

import typer

from sensord.config.settings import Config
from sensord.errors import InputError
from sensord.interfaces import Source
from sensord.recording import Recording, describe_provenance, open_recording
from sensord_drivers import replay

log = logging.getLogger(__name__)

Format = Annotated[
    str | None,
    typer.Option(
        "--format",
        metavar="NAME",
        help="If the name hides it: cu8, cs8, cu16, cs16, cs32, cf32, cf64, wav, sdriq, npy, iqf.",
    ),
]
Antennas = Annotated[
    int | None,
    typer.Option("--antennas", metavar="M", help="Interleaved in a raw file. Default: 1."),
]


def open_and_log(path: Path, **given: Any) -> Recording:
    """`open_recording`, and a line on where the rate, the centre and the start came from."""
    recording = open_recording(path, **given)
    log.info("%s: %s", label(path), describe_provenance(recording))
    return recording


def source_files(source: Source, settings: Config) -> tuple[Path, ...]:
    """What the configured source reads, if it is a recording."""
    if isinstance(settings.source, replay.ReplaySettings):
        return replay.files_of(source, settings.source.path)
    return ()


def refuse_without_file(**given: object) -> None:
    for key, value in given.items():
        if value is not None:
            flag = key.removesuffix("_hz").replace("_", "-")
            raise InputError(f"--{flag} applies only to a recording: name one, or leave it out")


def label(file: Path) -> str:
    """The file's name as valid text, which a name from another system need not be."""
    return os.fsencode(file.name).decode(errors="replace")
