"""A report as CSV: in each interval, a row for each channel and one for the band."""

import csv
import math
from itertools import pairwise
from typing import TextIO

import numpy as np

from sensord.report.figures import Figures, Report
from sensord.report.grid import EVENTS, OBSERVED, OCCUPIED
from sensord.report.times import local

HEADER = (
    *("start", "end", "scope", "channel", "center_hz", "bandwidth_hz", "observed_s", "occupied_s"),
    *("observed_percent", "occupancy_percent", "events", "mean_event_s", "longest_event_s"),
)


def write_csv(report: Report, file: TextIO) -> None:
    """``file`` is open with ``newline=""``. A figure that is not known is left empty."""
    labels = [("channel", _text(c.name), c.center_hz, c.bandwidth_hz) for c in report.channels]
    edges = (local(edge, report.zone).isoformat() for edge in report.edges_s)
    writer = csv.writer(file)
    writer.writerow(HEADER)
    for index, span in enumerate(pairwise(edges)):
        part = Figures(report.intervals.sums[:, [index]], report.intervals.length_s[[index]])
        columns = [part.sums[OBSERVED], part.sums[OCCUPIED], 100 * part.observed]
        columns += [100 * part.occupancy, part.sums[EVENTS]]
        columns += [part.mean_event_s, part.longest_event_s]
        rows = np.concatenate(columns).T.round(6).tolist()
        writer.writerows(
            (*span, *label, *["" if math.isnan(value) else f"{value:.15g}" for value in row])
            for label, row in zip([*labels, ("band", "", "", "")], rows, strict=True)
        )


def _text(name: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name
