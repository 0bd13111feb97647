"""A rise of the noise is taken back, against a count of single samples."""

from contextlib import closing
from dataclasses import replace
from datetime import UTC

import numpy as np
import pytest

from sensord.frames import State
from sensord.history.ledger import Ledger
from sensord.history.recording import RecordingHistory
from sensord.history.run import SECOND_NS, Run
from sensord.history.store import Store
from sensord.report.cautions import find_cautions
from sensord.report.figures import read_report
from sensord.report.page import render_html
from tests.support.history import (
    MIDNIGHT_S,
    ORIGIN_NS,
    RADIO,
    RATE,
    open_sink,
    query,
    write_minutes,
)
from tests.support.rises import END, LEFT, PLAN, START, states, stream


@pytest.fixture
def path(tmp_path):
    return tmp_path / "roof.sqlite"


def store(path, findings, flush_every, resolution_s=60):
    ledger = Ledger(Run.describe("roof", "rtlsdr", RADIO, {"signals": True}, resolution_s))
    with closing(Store(path, ledger.run)) as database:
        database.db.execute("PRAGMA synchronous = OFF")
        for count, each in enumerate(findings, 1):
            ledger.add(each)
            if count % flush_every == 0:
                database.write(ledger.take())
        database.write(ledger.take())


def assert_taken_back(path, slot_s):
    state, slots = states(void=True), np.arange(0, 80, slot_s)
    for column, channel in enumerate(PLAN):
        own = f"JOIN channels ON channel = id WHERE name = '{channel.name}'"
        expected = []
        for first in RATE * slots:
            part = state[first : first + RATE * slot_s, column]
            lengths = [b - a for a, b in LEFT[channel.name] if first <= a < first + RATE * slot_s]
            counts = np.sum(part != State.UNKNOWN), np.sum(part == State.OCCUPIED)
            expected.append((*counts, len(lengths), sum(lengths), max(lengths, default=0)))
        fields = (
            "observed_us / 1e3, occupied_us / 1e3, events, event_us / 1e3, longest_event_us / 1e3"
        )
        assert query(path, f"SELECT {fields} FROM occupancy {own} ORDER BY start_s") == expected
        fields = f"(start_ns - {ORIGIN_NS}) / 1e6 AS at, duration_us / 1e3, cut_short"
        assert query(path, f"SELECT {fields} FROM events {own} ORDER BY at") == [
            (start, end - start, end == START) for start, end in LEFT[channel.name]
        ]
    assert query(path, "SELECT duration_us FROM signals") == [(8_000_000,)]
    assert read_report(path).total.level_db[0, 1] == pytest.approx(-55)


@pytest.mark.parametrize("slot_s", [1, 60])
@pytest.mark.parametrize("flush_every", [1, 10, 1000])
def test_the_time_is_unknown_and_its_traffic_gone_whenever_it_was_stored(path, flush_every, slot_s):
    store(path, stream(), flush_every, slot_s)
    assert_taken_back(path, slot_s)


def test_a_rise_may_come_after_the_ends_of_its_events(path):
    findings = list(stream())
    (at,) = (at for at, each in enumerate(findings) if each.floor_rises)
    findings[at + 2].floor_rises = [findings[at].floor_rises.pop(0)]
    store(path, findings, 1)
    assert_taken_back(path, 60)


def test_a_recording_takes_it_back_once_however_often_it_is_given(path):
    for _ in range(2):
        with RecordingHistory(path, "a.cf32", replace(RADIO, live=False), {}) as history:
            for findings in stream():
                history.write(findings)
    assert_taken_back(path, 1)
    assert len(query(path, "SELECT * FROM floor_rises")) == 2


def test_a_step_of_the_clock_within_the_rise_leaves_none_of_it(path):
    findings = list(stream())
    for each in findings[150:]:
        each.origin_ns += 3600 * SECOND_NS
    store(path, findings, 10)
    state, total = states(void=True), read_report(path).total
    assert total.sums[1, 0, :3] * RATE == pytest.approx((state == State.OCCUPIED).sum(axis=0))
    assert total.sums[2, 0, :3].tolist() == [3, 1, 1]
    assert query(path, "SELECT sum(duration_us) FROM signals") == [(8_000_000,)]


def test_the_report_of_a_week_names_the_rise(path):
    with open_sink(path) as sink:
        for findings in stream():
            sink.write(findings)
    minutes = np.full((7 * 1440, 3), 60)
    write_minutes(path, minutes, 0 * minutes, start_s=MIDNIGHT_S + 120, channels=PLAN)
    report = read_report(path, zone=UTC)
    assert [rise.span for rise in report.rises] == [
        pytest.approx((MIDNIGHT_S + START / RATE, MIDNIGHT_S + END / RATE), abs=1e-5)
    ]
    caution = {c.title: c for c in find_cautions(report)}["Rises in the noise"]
    assert "rose by 10 dB in a and b" in caution.text and "00:00:55" in caution.text
    assert caution.columns == {0, 1} and caution.text in render_html(report)
    assert not read_report(path, start_s=MIDNIGHT_S + 120).rises


def test_retention_removes_a_rise_with_its_time(path):
    with open_sink(path, retention_days=5 / 86400, resolution_s=1) as sink:
        for findings in stream():
            sink.write(findings)
    assert query(path, "SELECT count(*) FROM floor_rises") == [(0,)]
