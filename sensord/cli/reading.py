"""What the commands that read recordings share."""

import os
from pathlib import Path
from typing import Annotated

import typer

from sensord.errors import InputError

Format = Annotated[
    str | None,
    typer.Option("--format", metavar="NAME", help="If the name hides it: cu8, cs8, cs16, cf32..."),
]
Antennas = Annotated[
    int | None,
    typer.Option("--antennas", metavar="M", help="Interleaved in a raw file. Default: 1."),
]


def refuse_without_file(**given: object) -> None:
    for key, value in given.items():
        if value is not None:
            flag = key.removesuffix("_hz").replace("_", "-")
            raise InputError(f"--{flag} applies only to a recording: name one, or leave it out")


def label(file: Path) -> str:
    """The file's name as valid text, which a name from another system need not be."""
    return os.fsencode(file.name).decode(errors="replace")
