"""A history's sums as dense arrays, a block at a time, with those of the band worked out."""

import math
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from sensord.channels.occupancy import ratio
from sensord.frames import Channel
from sensord.history import packing
from sensord.history.packing import Doubles, Integers
from sensord.history.reader.excerpt import Excerpt, StoredPlan, StoredRun
from sensord.history.reader.spans import Span, merge, overlap_weights

_BLOCK_CELLS = 50_000
BRIEF_WINDOWS = 2
"""A burst that is shorter than a window may still touch two."""

# The fields of a block. Times are in microseconds. All add up over slots, but for LONGEST.
OBSERVED, OCCUPIED, EVENTS, EVENT_TIME, LONGEST = range(5)
CLIPPED, FLOOR_SUM, FLOOR_TIME = range(5, 8)
"""The time that the receiver clipped; the floor in decibels times the time that it was known."""
LEVEL_SUM, LEVELS, VISITS = range(8, 11)
RUNNING = 11
"""The time that the sensor was at work with this channel in its plan, heard or not."""
WINDOW_TIME, BRIEF_EVENTS, FALSE_ALARMS, WHILE_CLIPPED = range(12, 16)
"""A window for each event; events of `BRIEF_WINDOWS` or less; the idle time that ``false_alarm``
allows to be called occupied; and the most occupied time that can have had clipping in it."""
FIELDS = 16
_ONCE = [OBSERVED, OCCUPIED, CLIPPED, FLOOR_SUM, FLOOR_TIME, RUNNING, FALSE_ALARMS, WHILE_CLIPPED]
"""Where runs overlap, these are averaged. All of their events count."""

_IN_BLOCK = "run = :run AND start_s >= :low AND start_s < :high"


class _Layout(NamedTuple):
    """By position in a plan."""

    column: Integers
    offset_db: Doubles
    window_us: Doubles


class Grid:
    """Gives blocks of whole minutes, as ``(FIELDS, slot, column)``.

    There is a column for each of ``channels``, which rise in frequency, and then one for the band.
    Levels are in dBm if ``in_dbm``, and otherwise in dBFS.
    """

    def __init__(self, excerpt: Excerpt, in_dbm: bool) -> None:
        self._excerpt, self._in_dbm = excerpt, in_dbm
        self._scanned = any(run.scanned for run in excerpt.runs)
        plans = dict.fromkeys(run.plan for run in excerpt.runs)
        latest = {n: c for plan in plans for n, c in zip(plan.ids, plan.channels, strict=True)}
        self.ids = sorted(latest, key=lambda number: _order(latest[number]))
        self.channels = [latest[number] for number in self.ids]
        self.running: list[Span] = []
        """When any channel was being observed, to the slot, over the blocks so far."""
        self.overlap_s = 0.0
        """How much time was averaged away in those blocks, as several runs had it."""
        self._column = np.zeros(max(self.ids, default=0) + 1, np.int64)
        self._column[self.ids] = np.arange(len(self.ids))
        bands = np.reshape([_order(channel)[:2] for channel in self.channels], (-1, 2))
        self._center_hz, self._bandwidth_hz = bands.T
        self._layout = lru_cache(2)(self._lay_out)

    def blocks(self) -> Iterator[tuple[int, Doubles]]:
        """Each with the time of its first slot."""
        excerpt = self._excerpt
        block_s = 60 * max(1, _BLOCK_CELLS * excerpt.slot_s // 60 // (len(self.ids) + 1))
        for start, end in merge([run.span for run in excerpt.runs], gap_s=3720):
            first, last = int(start // 60) * 60, math.ceil(end / 60) * 60
            for start_s in range(first, last, block_s):
                yield start_s, self._block(start_s, min(start_s + block_s, last))

    def _block(self, start_s: int, end_s: int) -> Doubles:
        slot_s = self._excerpt.slot_s
        block = np.zeros((FIELDS, (end_s - start_s) // slot_s, len(self.ids) + 1))
        spans = []
        for run in self._excerpt.runs:
            low = max(start_s, int(run.span[0] // slot_s) * slot_s)
            high = min(end_s, math.ceil(run.span[1] / slot_s) * slot_s)
            if low < high:
                part = block[:, (low - start_s) // slot_s : (high - start_s) // slot_s]
                join(part, self._read(run, low, high))
                spans.append(run.span)
        if len(spans) > 1:
            edges_s, running_s = np.arange(start_s, end_s + 1.0, slot_s), block[RUNNING].T / 1e6
            weights = overlap_weights(running_s, spans, edges_s)
            self.overlap_s += (running_s * (1 - weights))[:-1].max(axis=0, initial=0).sum()
            block[_ONCE] *= weights.T

        channels, band = block[..., :-1], block[..., -1]
        band[[OBSERVED, LONGEST]] = channels[[OBSERVED, LONGEST]].max(axis=2, initial=0)
        band[[EVENTS, EVENT_TIME]] = channels[[EVENTS, EVENT_TIME]].sum(axis=2)
        observed, occupied = channels[:EVENTS] @ self._bandwidth_hz
        if self._scanned:  # its channels are heard in turn, so the band has their mean
            planned_hz = (channels[RUNNING] > 0) @ self._bandwidth_hz
            band[OBSERVED] = np.nan_to_num(ratio(observed, planned_hz))
        band[OCCUPIED] = band[OBSERVED] * np.nan_to_num(ratio(occupied, observed))
        return block

    def _read(self, run: StoredRun, low: int, high: int) -> Doubles:
        """One run's part of a block."""
        slot_s, layout = self._excerpt.slot_s, self._layout(run.plan)
        where = {"run": run.id, "low": low, "high": high}
        part = np.zeros((FIELDS, (high - low) // slot_s, len(self.ids) + 1))
        stored = self._packed(layout, where) if run.plan.has_windows else self._unpacked(where)
        for start_s, columns, fields in stored:
            cells = (start_s - low) // slot_s * part.shape[2] + columns
            for field, values in fields.items():
                combine = np.maximum if field == LONGEST else np.add
                combine.at(part[field].reshape(-1), cells, values.astype(np.float64))

        edges = np.arange(low, high + 1, slot_s).clip(*run.span)
        heard = part[OBSERVED].any(axis=1)
        part[RUNNING][:, [*layout.column, -1]] = (1e6 * np.diff(edges) * heard)[:, np.newaxis]
        changes = np.flatnonzero(np.diff(heard, prepend=False, append=False))
        self.running += map(tuple, edges[changes].reshape(-1, 2).tolist())

        window_us = np.zeros(part.shape[2])
        window_us[layout.column] = layout.window_us
        part[WINDOW_TIME] = part[EVENTS] * window_us
        brief = part[EVENT_TIME] <= (BRIEF_WINDOWS + 0.05) * part[WINDOW_TIME]
        part[BRIEF_EVENTS] = part[EVENTS] * brief
        part[FALSE_ALARMS] = (part[OBSERVED] - part[OCCUPIED]) * run.settings.get("false_alarm", 0)
        self._add_clipping(part, where)
        return part

    def _unpacked(
        self, where: dict[str, int]
    ) -> Iterator[tuple[Integers, Integers, dict[int, Integers]]]:
        """The rows of version 1: their slots, columns and fields."""
        fields = "start_s, channel, observed_us, occupied_us, events, event_us, longest_event_us"
        start_s, channel, *sums = self._integers(fields, "occupancy_v1", where)
        yield start_s, self._column[channel], dict(enumerate(sums))

    def _packed(
        self, layout: _Layout, where: dict[str, int]
    ) -> Iterator[tuple[Integers, Integers, dict[int, Integers | Doubles]]]:
        query = f"SELECT {packing.COLUMNS} FROM packed_slots WHERE {_IN_BLOCK}"
        if not (rows := self._excerpt.db.execute(query, where).fetchall()):
            return
        cells = packing.unpack(rows)
        floor_db = cells.floor_dbfs + layout.offset_db[cells.position]
        floor_us = cells.observed_us * np.isfinite(floor_db)
        fields: dict[int, Integers | Doubles] = {
            **{OBSERVED: cells.observed_us, OCCUPIED: cells.occupied_us, VISITS: cells.visits},
            **{FLOOR_SUM: np.nan_to_num(floor_db) * floor_us, FLOOR_TIME: floor_us},
        }
        yield cells.start_s, layout.column[cells.position], fields

        names = "start_s, position, levels, level_tenths, events, event_us, longest_event_us"
        start_s, position, levels, tenths, *sums = self._integers(names, "slot_events", where)
        level_sum = tenths / 10 + levels * layout.offset_db[position]
        fields = {LEVEL_SUM: np.nan_to_num(level_sum), LEVELS: levels * np.isfinite(level_sum)}
        yield start_s, layout.column[position], fields | dict(enumerate(sums, EVENTS))

    def _add_clipping(self, part: Doubles, where: dict[str, int]) -> None:
        """It counts in each channel that the tuning answers for."""
        query = (
            "SELECT start_s, low_hz, high_hz, clipped_us FROM tuning_slots CROSS JOIN tunings"
            f" ON tuning = id WHERE {_IN_BLOCK} AND clipped_us"
        )
        for start_s, low_hz, high_hz, clipped_us in self._excerpt.db.execute(query, where):
            reach_hz = (high_hz - low_hz + self._bandwidth_hz) / 2
            inside = abs(self._center_hz - (low_hz + high_hz) / 2) < reach_hz
            slot = (start_s - where["low"]) // self._excerpt.slot_s
            part[CLIPPED, slot] += clipped_us * np.append(inside, True)
        np.minimum(part[CLIPPED], part[OCCUPIED], out=part[WHILE_CLIPPED])

    def _integers(self, fields: str, table: str, where: dict[str, int]) -> Integers:
        cursor = self._excerpt.db.execute(f"SELECT {fields} FROM {table} WHERE {_IN_BLOCK}", where)
        values = np.fromiter(chain.from_iterable(cursor), np.int64)
        return values.reshape(-1, len(cursor.description)).T

    def _lay_out(self, plan: StoredPlan) -> _Layout:
        offset_db = np.where(self._in_dbm, np.array(plan.full_scale_dbm, np.float64), 0)
        window_us = 1e6 * np.array([channel.window_s for channel in plan.channels])
        return _Layout(self._column[[*plan.ids]], offset_db, window_us)


def _order(channel: Channel) -> tuple[float, float, str]:
    return channel.center_hz, channel.bandwidth_hz, channel.name


def join(sums: Doubles, more: Doubles) -> None:
    """Add ``more`` to ``sums``, field by field."""
    longest = np.maximum(sums[LONGEST], more[LONGEST])
    sums += more
    sums[LONGEST] = longest
