"""Model files: named arrays and the settings that they hold for, in safetensors."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from sensord.tensorfile import read_tensors, write_tensors

FORMAT_VERSION = 1
DEFAULT_MODEL = Path(__file__).parent / "pretrained" / "cm-lstm.safetensors"


@dataclass(frozen=True)
class ModelFile:
    """``metadata["kind"]`` says which network the arrays belong to."""

    arrays: dict[str, NDArray[Any]]
    metadata: dict[str, str]

    @classmethod
    def load(cls, path: Path) -> "ModelFile":
        return cls(*read_tensors(path, "model", FORMAT_VERSION))

    def save(self, path: Path) -> None:
        write_tensors(path, "model", FORMAT_VERSION, self.arrays, self.metadata)
