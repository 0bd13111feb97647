"""An evaluation's results, as tables and as CSV."""

import csv
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from rich.table import Column, Table
from rich.text import Text

from sensord.files import replacing
from sensord_models.evaluation.measures import ROC_FALSE_ALARMS, Measures, Rate, snr_needed

ByDetector = dict[str, Measures]

_SNRS_IN_A_TABLE = 10
_ENOUGH_FALSE_ALARMS = 10


@dataclass
class Results:
    false_alarm: float
    as_given: ByDetector
    """On the material with nothing added. Before a sweep, that is the noise alone."""
    by_snr: dict[float, ByDetector] = field(default_factory=dict)

    @property
    def detectors(self) -> list[str]:
        return list(self.as_given)

    @property
    def focus_snr_db(self) -> float | None:
        """Where the detectors differ plainly: the best of them finds nearest to 90%."""

        def distance(snr_db: float) -> float:
            best = max(measures.detection.share for measures in self.by_snr[snr_db].values())
            return abs(best - 0.9)

        return min(self.by_snr, key=distance, default=None)

    @property
    def focus(self) -> ByDetector:
        return self.as_given if self.focus_snr_db is None else self.by_snr[self.focus_snr_db]

    def tables(self) -> Iterator[Table]:
        title = f"False alarms{' on noise alone' * bool(self.by_snr)}"
        table = _table(f"{title}, set to {percent(self.false_alarm)}", "Detector")
        _add_columns(table, "Not idle", "95% interval", "Windows")
        for name, measures in self.as_given.items():
            rate = measures.false_alarms
            table.add_row(Text(name), percent(rate.share), _interval(rate), f"{rate.total:,}")
        yield table
        if self.by_snr:
            snrs = list(self.by_snr)
            for first in range(0, len(snrs), _SNRS_IN_A_TABLE):
                yield self._sweep_table(snrs[first : first + _SNRS_IN_A_TABLE])
            yield self._sensitivity_table()
        if any(measures.bursts for measures in self.focus.values()):
            yield self._burst_table()

    def _sweep_table(self, snrs_db: list[float]) -> Table:
        table = _table("Occupied windows found, in %", "SNR in dB")
        _add_columns(table, *(f"{snr_db:g}" for snr_db in snrs_db))
        for name in self.detectors:
            shares = (self.by_snr[snr_db][name].detection.share for snr_db in snrs_db)
            table.add_row(
                Text(name), *(f"{100 * share:.0f}".replace("nan", "-") for share in shares)
            )
        return table

    def _sensitivity_table(self) -> Table:
        table = _table("SNR at which 90% of occupied windows are found", "Detector")
        _add_columns(table, "As set", "At equal false alarms", "Wrong in gaps")
        words = {
            -math.inf: f"under {min(self.by_snr):g} dB",
            math.inf: f"over {max(self.by_snr):g} dB",
        }
        for name in self.detectors:
            sweep = {snr_db: row[name] for snr_db, row in self.by_snr.items()}
            own = snr_needed({snr_db: m.detection.share for snr_db, m in sweep.items()})
            equal = snr_needed({snr_db: m.equal_detection for snr_db, m in sweep.items()})
            wrong = np.fmax.reduce([m.false_alarms.share for m in sweep.values()])
            needed = (words.get(snr_db) or _number(snr_db, " dB") for snr_db in (own, equal))
            table.add_row(Text(name), *needed, f"up to {percent(wrong)}")
        idle = min(measures.false_alarms.total for measures in self.focus.values())
        if idle * self.false_alarm < _ENOUGH_FALSE_ALARMS:
            table.caption = f"Equal false alarms are rough on {idle:,} idle windows."
            table.caption_justify = "left"
        return table

    def _burst_table(self) -> Table:
        at = "" if self.focus_snr_db is None else f" at {self.focus_snr_db:g} dB"
        table = _table(f"Found{at}, with mean delays in windows", "Detector")
        _add_columns(table, "Windows", "95% interval", "Bursts", "Detect", "Release")
        for name, m in self.focus.items():
            table.add_row(
                Text(name),
                percent(m.detection.share),
                _interval(m.detection),
                f"{m.bursts_found}/{m.bursts}",
                _number(m.detect_windows),
                _number(m.release_windows),
            )
        return table

    def write_csv(self, results_path: Path, roc_path: Path) -> None:
        rows, roc = [], []
        for snr_db, by_detector in {math.nan: self.as_given, **self.by_snr}.items():
            for name, m in by_detector.items():
                case = {"detector": name, "snr_db": snr_db}
                rows.append(
                    case
                    | {"false_alarm_setting": self.false_alarm}
                    | _rate_columns("detection", "occupied_windows", m.detection)
                    | _rate_columns("false_alarm", "idle_windows", m.false_alarms)
                    | {
                        "detection_at_equal_false_alarms": m.equal_detection,
                        "bursts": m.bursts,
                        "bursts_found": m.bursts_found,
                        "detect_delay_windows": m.detect_windows,
                        "release_delay_windows": m.release_windows,
                    }
                )
                roc += [
                    case | {"false_alarm": rate, "detection": share}
                    for rate, share in zip(ROC_FALSE_ALARMS, m.roc, strict=True)
                    if not math.isnan(share)
                ]
        _write(results_path, list(rows[0]), rows)
        _write(roc_path, ["detector", "snr_db", "false_alarm", "detection"], roc)


def _rate_columns(name: str, total: str, rate: Rate) -> dict[str, object]:
    return {total: rate.total, name: rate.share, f"{name}_low": rate.low, f"{name}_high": rate.high}


def _write(path: Path, columns: list[str], rows: list[dict[str, object]]) -> None:
    with replacing(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        for row in rows:
            writer.writerow(
                ("" if math.isnan(value) else f"{value:.6g}") if isinstance(value, float) else value
                for value in row.values()
            )


def _table(title: str, first: str) -> Table:
    return Table(
        Column(first, no_wrap=True),
        title=title,
        min_width=len(title),
        title_justify="left",
        title_style="bold",
        box=None,
    )


def _add_columns(table: Table, *headers: str) -> None:
    for header in headers:
        table.add_column(Text(header), justify="right", overflow="fold")


def percent(share: float) -> str:
    return "-" if math.isnan(share) else f"{100 * share:.3g}%"


def _interval(rate: Rate) -> str:
    return f"{100 * rate.low:.3g} to {percent(rate.high)}" if rate.total else "-"


def _number(value: float, unit: str = "") -> str:
    return "-" if math.isnan(value) else f"{value:.1f}{unit}"
