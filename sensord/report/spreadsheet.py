"""A report's CSV files. Each is open with ``newline=""``, and what is not known is left empty."""

import csv
import math
from collections.abc import Iterable
from datetime import tzinfo
from functools import lru_cache
from typing import TextIO

import numpy as np

from sensord.history.reader.grid import EVENTS, OBSERVED, OCCUPIED
from sensord.history.reader.transmissions import StoredTransmission
from sensord.report.figures import Report
from sensord.report.times import local

HEADER = (
    *("start", "end", "scope", "channel", "center_hz", "bandwidth_hz", "observed_s", "occupied_s"),
    *("observed_percent", "occupancy_percent", "events", "mean_event_s", "longest_event_s"),
)


def write_intervals(report: Report, file: TextIO) -> None:
    """In each interval, a row for each channel and one for the band."""
    labels = [("channel", _text(c.name), c.center_hz, c.bandwidth_hz) for c in report.channels]
    writer = csv.writer(file)
    writer.writerow(HEADER)
    for part in report.intervals.one_by_one():
        span = [local(edge, report.zone).isoformat() for edge in part.edges_s]
        columns = [part.sums[OBSERVED], part.sums[OCCUPIED], 100 * part.observed]
        columns += [100 * part.occupancy, part.sums[EVENTS]]
        columns += [part.mean_event_s, part.longest_event_s]
        rows = np.concatenate(columns).T.round(6).tolist()
        writer.writerows(
            (*span, *label, *["" if math.isnan(value) else f"{value:.15g}" for value in row])
            for label, row in zip([*labels, ("band", "", "", "")], rows, strict=True)
        )


def write_transmissions(
    rows: Iterable[StoredTransmission], zone: tzinfo | None, file: TextIO
) -> None:
    @lru_cache(1)
    def second(time_s: int) -> tuple[str, str]:
        text = local(time_s, zone).isoformat()
        return text[:19], text[19:]

    writer = csv.writer(file)
    writer.writerow(("start", "type", *StoredTransmission._fields[1:]))
    for row in rows:
        time_s, micros = divmod(row.start_ns // 1000, 1_000_000)
        clock, offset = second(time_s)
        start = f"{clock}.{micros:06}{offset}"
        kind, levels = "signal" if row.channel is None else "event", row[5:8]
        place = start, kind, row.duration_s, _text(row.channel), row.center_hz, row.bandwidth_hz
        decibels = [None if db is None else round(db, 1) + 0.0 for db in levels]
        writer.writerow((*place, *decibels, *row[8:-1], _text(row.clip)))


@lru_cache(8192)
def _text(name: str | None) -> str | None:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{name}" if name and name.lstrip().startswith(("=", "+", "-", "@")) else name
