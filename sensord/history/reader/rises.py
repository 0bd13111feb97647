"""The times when the noise rose, and was at first taken for traffic."""

import json
from functools import cache
from typing import NamedTuple

from sensord.history.reader.snapshot import RUNS, Snapshot, bounds
from sensord.history.reader.spans import Span

_ROWS = f"""
SELECT max(start_ns / 1e9, :low_s) AS from_s,
    min(start_ns / 1e9 + duration_us / 1e6, :high_s) AS to_s, rise_db, channels
FROM floor_rises WHERE run IN ({RUNS}) AND to_s > from_s ORDER BY 1
"""


class StoredRise(NamedTuple):
    span: Span
    """The time that was taken back."""
    rise_db: float
    channel_ids: frozenset[int]
    """There are none if only signals were taken back."""


def read_rises(db: Snapshot, span: Span) -> list[StoredRise]:
    """In order of time. Each filter bank has its own row, so rows that overlap are one rise."""
    rises: list[StoredRise] = []
    ids_of = cache(lambda text: frozenset(json.loads(text)))
    for start_s, end_s, rise_db, channels in db.execute(_ROWS, bounds(span)):
        ids = ids_of(channels)
        if rises and start_s <= rises[-1].span[1]:
            (start_s, last_s), last_db, last_ids = rises.pop()
            end_s, rise_db, ids = max(end_s, last_s), max(rise_db, last_db), ids | last_ids
        rises.append(StoredRise((start_s, end_s), rise_db, ids))
    return rises
