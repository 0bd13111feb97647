"""The container of models and calibrations: safetensors, with a format name and a version."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from sensord.errors import InputError
from sensord.files import replacing

Arrays = dict[str, NDArray[Any]]


def write_tensors(
    path: Path, what: str, version: int, arrays: Arrays, metadata: dict[str, str]
) -> None:
    header = metadata | {"format": f"sensord {what}", "format_version": str(version)}
    content = save({name: np.ascontiguousarray(array) for name, array in arrays.items()}, header)
    with replacing(path) as draft:
        draft.write_bytes(content)


def is_tensor_file(path: Path) -> bool:
    """Even a damaged one: a JSON header follows its 8 bytes of length."""
    with path.open("rb") as file:
        return file.read(10)[4:] == b'\0\0\0\0{"'


def read_tensors(path: Path, what: str, version: int) -> tuple[Arrays, dict[str, str]]:
    """Return the arrays and metadata of a ``what``, or raise InputError with the reason."""
    if not path.is_file():
        raise InputError(f"the {what} {path} does not exist: check the path")
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            if metadata.get("format") != f"sensord {what}":
                found = metadata.get("format", "file from another program")
                raise InputError(f"{path} is a {found}, not a sensord {what}")
            if metadata.get("format_version") != str(version):
                raise InputError(
                    f"{path} has format version {metadata.get('format_version')}, and this "
                    f"sensord reads version {version}: upgrade sensord, or make the {what} again"
                )
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (OSError, SafetensorError) as error:
        raise InputError(f"{path} is not a readable sensord {what}: {error}") from error
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise InputError(f"{path} holds values that are not finite: make the {what} again")
    return arrays, metadata
