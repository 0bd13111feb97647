"""The table of results: a CSV file that grows a row at a time, so that a run can resume."""

import csv
from dataclasses import dataclass
from pathlib import Path

import msgspec

from sensord.errors import InputError
from sensord.files import replacing
from sensord_models.paper.plan import Case, Design

FILE_NAME = "results.csv"


@dataclass(frozen=True)
class CaseResult:
    """One case's scores on the validation rows. ``epochs`` is the plan's, before any ablation."""

    antennas: int
    snr_db: float
    method: str
    accuracy: float
    detection: float
    false_alarm: float
    paper_accuracy: float | None
    window: int
    epochs: int
    seed: int
    cpu_s: float

    @property
    def case(self) -> Case:
        return Case(self.antennas, self.snr_db, self.method)


COLUMNS = list(CaseResult.__dataclass_fields__)


class ResultsFile(dict[Case, CaseResult]):
    """The results in a folder, which is new, empty, or that of a run with the same settings."""

    def __init__(self, folder: Path, plan: Design) -> None:
        self.path = folder / FILE_NAME
        try:
            folder.mkdir(parents=True, exist_ok=True)
            if not self.path.exists():
                if any(folder.iterdir()):
                    raise InputError(f"{folder} holds other files: name a new or empty folder")
                self.path.write_text(",".join(COLUMNS) + "\n", encoding="utf-8")
            rows = self._read()
        except OSError as error:
            raise InputError(
                f"cannot keep results in {folder}: {error.strerror}; name another folder"
            ) from error
        for row in rows:
            for setting in ("window", "epochs", "seed"):
                if (theirs := getattr(row, setting)) != (ours := getattr(plan, setting)):
                    raise InputError(
                        f"{self.path} was measured with {setting} {theirs}, not {ours}: "
                        "name another folder"
                    )
            self[row.case] = row

    def add(self, result: CaseResult) -> None:
        """Keep a result, on disk at once."""
        so_far = self.path.read_bytes().decode()
        with replacing(self.path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
            file.write(so_far.removesuffix("\n") + "\n")  # an editor may have dropped the last one
            csv.writer(file, lineterminator="\n").writerow(getattr(result, c) for c in COLUMNS)
        self[result.case] = result

    def _read(self) -> list[CaseResult]:
        with self.path.open(encoding="utf-8-sig", newline="") as file:
            reader = csv.DictReader(file)
            try:
                if reader.fieldnames != COLUMNS:
                    raise ValueError(f"expected the columns {','.join(COLUMNS)}")
                return [
                    msgspec.convert({c: row[c] or None for c in COLUMNS}, CaseResult, strict=False)
                    for row in reader
                ]
            except (ValueError, csv.Error) as error:
                raise InputError(
                    f"{self.path}, line {reader.line_num}: {error}; "
                    "correct the file, or name another folder"
                ) from error
