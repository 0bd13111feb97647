"""Turns one run's part of a page into rows, inside the store's transaction."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from itertools import groupby

import numpy as np

from sensord.frames import Bearing, Channel, ChannelGroup, Sought
from sensord.history.fingerprint import Fingerprint
from sensord.history.packing import Integers, Slot
from sensord.history.page import (
    FLOOR_SAMPLES,
    FLOOR_SUM,
    VISITS,
    EventRow,
    Reception,
    RiseRow,
    SignalRow,
    Tally,
    TransmissionRow,
)
from sensord.history.run import SECOND_NS, Run
from sensord.history.spectra import SpectrumRow
from sensord.history.tables import BEARING_AND_CLIP_COLUMNS

_NO_BEARING = Bearing()


class RunWriter:
    """``run_id`` is the run's row, and ``channel_id`` finds or makes a channel's."""

    def __init__(
        self, db: sqlite3.Connection, run: Run, run_id: int, channel_id: Callable[[Channel], int]
    ) -> None:
        self._db, self._run, self._id, self._channel_id = db, run, run_id, channel_id
        query = "SELECT channel, position FROM run_channels WHERE run = ?"
        self._positions: dict[int, int] = dict(db.execute(query, (run_id,)))
        self._tuning_id, self._places = cache(self._find_tuning), cache(self._find_places)

    def add_tallies(self, tallies: list[Tally], latest: Slot | None) -> Slot | None:
        """Take the slot that was saved last, and return the one that is now."""
        slots: dict[int, dict[ChannelGroup, list[Tally]]] = defaultdict(lambda: defaultdict(list))
        for tally in tallies:
            slots[self._run.slot_s(tally.start_ns)][tally.group].append(tally)
            self._places(
                tally.group, tally.reception.full_scale_dbm
            )  # a slot has room for them all
        micros_each = 1e6 / self._run.info.sample_rate_hz
        for start_s, groups in sorted(slots.items()):
            slot = Slot(self._db, self._id, start_s, len(self._positions))
            slot.follow(latest)
            tunings: dict[Reception, list[tuple[int, int]]] = defaultdict(list)
            for group, parts in groups.items():
                micros = np.rint(np.sum([part.sums for part in parts], axis=0) * micros_each)
                conditions = parts[0].conditions
                weights = np.where(conditions[FLOOR_SAMPLES], conditions[FLOOR_SAMPLES], np.nan)
                counts = micros.astype(np.int64), conditions[VISITS].astype(np.int64)
                places = self._places(group, parts[0].reception.full_scale_dbm)
                slot.add(places, *counts, conditions[FLOOR_SUM] / weights)
                for part in parts:
                    tunings[part.reception].append((part.tuning_samples, part.tuning_visits))
            slot.save()
            latest = slot
            for reception, heard in tunings.items():
                samples, visits = map(sum, zip(*heard, strict=True))
                self.add_to_tuning(reception, start_s, round(samples * micros_each), visits)
        return latest

    def withdraw_tallies(self, tallies: list[Tally]) -> None:
        for start_s, parts in groupby(tallies, lambda tally: self._run.slot_s(tally.start_ns)):
            lost = [(self._places(t.group, t.reception.full_scale_dbm), t.sums) for t in parts]
            slot = Slot(self._db, self._id, start_s, len(self._positions))
            for places, sums in lost:
                micros = np.rint(sums * 1e6 / self._run.info.sample_rate_hz)
                slot.withdraw(places, micros.astype(np.int64))
            slot.save()

    def add_rises(self, rises: list[RiseRow]) -> None:
        for _, start_ns, end_ns, rise_db, channels in rises:
            ids = json.dumps([*map(self._channel_id, channels)], separators=(",", ":"))
            row = self._id, start_ns, (end_ns - start_ns) // 1000, float(rise_db), ids
            self._db.execute("INSERT INTO floor_rises VALUES (?, ?, ?, ?, ?)", row)

    def set_fingerprint(self, fingerprint: Fingerprint) -> None:
        row = self._id, fingerprint.head, *fingerprint
        self._db.execute("INSERT OR REPLACE INTO fingerprints VALUES (?, ?, ?, ?, ?)", row)

    def add_to_tuning(
        self,
        reception: Reception,
        start_s: int,
        observed_us: int = 0,
        visits: int = 0,
        omitted_signals: int = 0,
    ) -> None:
        self._db.execute(
            "INSERT INTO tuning_slots VALUES (?, ?, ?, ?, ?, ?, NULL)"
            " ON CONFLICT (run, start_s, tuning) DO UPDATE"
            " SET observed_us = observed_us + excluded.observed_us,"
            " visits = visits + excluded.visits,"
            " omitted_signals = omitted_signals + excluded.omitted_signals",
            (self._id, start_s, self._tuning_id(reception), observed_us, visits, omitted_signals),
        )

    def add_clipping(self, reception: Reception, time_ns: int, samples: int) -> None:
        slot = self._id, self._run.slot_s(time_ns), self._tuning_id(reception)
        self._db.execute(
            "INSERT INTO tuning_slots VALUES (?, ?, ?, 0, 0, 0, ?)"
            " ON CONFLICT (run, start_s, tuning) DO UPDATE"
            " SET clipped_us = ifnull(clipped_us, 0) + excluded.clipped_us",
            (*slot, round(samples * 1e6 / self._run.info.sample_rate_hz)),
        )

    def add_spectra(self, spectra: Iterable[SpectrumRow]) -> None:
        self._db.executemany(
            "INSERT OR REPLACE INTO spectra VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (
                (
                    *(self._id, row.start_s, *row.band, row.length_s, row.observed_us),
                    *(row.full_scale_dbm, *row.blobs()),
                )
                for row in spectra
            ),
        )

    def add_events(self, events: Iterable[EventRow]) -> None:
        """Each event also goes into the totals of the slot where it began, which outlive it."""
        for withdrawn, rows in groupby(events, lambda event: event.withdrawn):
            self._write_events(rows, withdrawn)

    def _write_events(self, events: Iterable[EventRow], withdrawn: bool) -> None:
        rows, totals, shortened = [], [], []
        for event in events:
            duration, level = event.duration_us, event.level_dbfs
            key = self._id, event.start_ns, self._channel_id(event.channel)
            measured = duration, event.snr_db, event.cut_short, level
            rows.append(
                (*key, *measured, self._tuning_id(event.reception), *_bearing_and_clip(event))
            )
            position = self._position(event.channel, event.reception.full_scale_dbm)
            slot = self._id, self._run.slot_s(event.start_ns), position
            if withdrawn:
                before, added = duration, (-1, -duration, 0)
            else:
                before = event.counted_us or 0
                added = event.counted_us is None, duration - before, duration
            sign = -1 if withdrawn else 1
            levels = sign * (level is not None), sign * round(10 * (level or 0))
            totals.append((*slot, *added, *levels))
            if withdrawn or duration < before:
                shortened.append((*slot, before, key[2], self._run.resolution_s))
        if withdrawn:
            query = "DELETE FROM event_details WHERE run = ? AND start_ns = ? AND channel = ?"
            self._db.executemany(query, [row[:3] for row in rows])
        else:
            self._db.executemany(
                "INSERT OR REPLACE INTO event_details (run, start_ns, channel, duration_us, snr_db,"
                f" cut_short, level_dbfs, tuning, {BEARING_AND_CLIP_COLUMNS})"
                " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                rows,
            )
        self._db.executemany(
            "INSERT INTO slot_events SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8 WHERE EXISTS"
            " (SELECT 1 FROM packed_slots WHERE run = ?1 AND start_s = ?2"
            " AND first_position <= ?3 AND first_position + positions > ?3)"
            " ON CONFLICT (run, start_s, position) DO UPDATE"
            " SET events = events + ?4, event_us = event_us + ?5,"
            " longest_event_us = max(longest_event_us, ?6),"
            " levels = levels + ?7, level_tenths = level_tenths + ?8",
            totals,
        )
        # An open event counts up to the present, and may turn out to have ended some time before.
        self._db.executemany(
            "UPDATE slot_events SET longest_event_us ="
            " (SELECT ifnull(max(duration_us), 0) FROM event_details"
            f" WHERE run = ?1 AND channel = ?5 AND start_ns >= ?2 * {SECOND_NS}"
            f" AND start_ns < (?2 + ?6) * {SECOND_NS})"
            " WHERE run = ?1 AND start_s = ?2 AND position = ?3 AND longest_event_us = ?4",
            shortened,
        )
        self._db.executemany(
            "DELETE FROM slot_events WHERE run = ? AND start_s = ? AND position = ? AND events < 1",
            [row[:3] for row in shortened],
        )

    def add_signals(self, signals: list[SignalRow]) -> None:
        if signals or self._run.seeks_signals:
            self._db.execute("INSERT OR IGNORE INTO signal_runs VALUES (?, NULL)", (self._id,))
        for withdrawn, rows in groupby(signals, lambda signal: signal.withdrawn):
            if withdrawn:
                query = "DELETE FROM signals WHERE run = ? AND start_ns = ? AND number = ?"
                self._db.executemany(query, [(self._id, s.start_ns, s.number) for s in rows])
            else:
                self._write_signals(rows)

    def _write_signals(self, signals: Iterable[SignalRow]) -> None:
        self._db.executemany(
            "INSERT OR REPLACE INTO signals (run, start_ns, number, duration_us, center_hz,"
            " bandwidth_hz, snr_db, level_dbfs, steady_line, cut_short, tuning, away_us,"
            f" {BEARING_AND_CLIP_COLUMNS})"
            " VALUES (?, ?, ?, ?, round(?), round(?), ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (
                (
                    *(self._id, s.start_ns, s.number, s.duration_us, s.center_hz, s.bandwidth_hz),
                    *(s.snr_db, s.level_dbfs, s.steady_line, s.cut_short),
                    *(self._tuning_id(s.reception), round(s.away_share * s.duration_us)),
                    *_bearing_and_clip(s),
                )
                for s in signals
            ),
        )

    def _find_places(self, group: ChannelGroup, full_scale_dbm: float | None) -> Integers:
        return np.array([self._position(channel, full_scale_dbm) for channel in group.channels])

    def _position(self, channel: Channel, full_scale_dbm: float | None) -> int:
        number = self._channel_id(channel)
        if number not in self._positions:
            position = self._positions[number] = len(self._positions)
            self._db.execute(
                "INSERT INTO run_channels VALUES (?, ?, ?, ?, ?, ?)",
                (self._id, position, number, channel.window, channel.hop, full_scale_dbm),
            )
        return self._positions[number]

    def _find_tuning(self, reception: Reception) -> int:
        center, rate = reception.tuning.center_hz, reception.tuning.sample_rate_hz
        band = reception.sought or Sought(*reception.tuning.band_hz)
        values = center, rate, reception.tuning.gain_db, reception.full_scale_dbm, *band
        found = self._db.execute(
            "SELECT id FROM tunings WHERE center_hz = ?"
            " AND (sample_rate_hz, gain_db, full_scale_dbm, low_hz, high_hz, hole_low_hz,"
            " hole_high_hz) IS (?, ?, ?, ?, ?, ?, ?)",
            values,
        ).fetchone()
        insert = "INSERT INTO tunings VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)"
        return int(found[0] if found else self._db.execute(insert, values).lastrowid or 0)


def _bearing_and_clip(row: TransmissionRow) -> tuple[object, ...]:
    bearing = row.bearing or _NO_BEARING
    candidates = json.dumps(bearing.candidates_deg) if bearing.candidates_deg else None
    return bearing.deg, bearing.error_deg, bearing.reason, candidates, row.clip
