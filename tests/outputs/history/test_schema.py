"""Users keep their histories for years: what version 1 wrote must always open whole."""

import os
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from datetime import UTC
from pathlib import Path

import pytest

from sensord.outputs.history import schema
from sensord.report.figures import read_report
from tests.support.daemon import wait_until
from tests.support.history import MIDNIGHT_S, feed, open_sink, query, totals

# Frozen. A change to the tables needs a new version and a migration, never an edit here.
VERSION_1 = """
PRAGMA application_id = 1936618340;
PRAGMA user_version = 1;
CREATE TABLE runs (
    id INTEGER PRIMARY KEY,
    token TEXT NOT NULL UNIQUE,
    sensor TEXT NOT NULL,
    kind TEXT NOT NULL,
    start_ns INTEGER NOT NULL,
    end_ns INTEGER NOT NULL,
    resolution_s INTEGER NOT NULL,
    center_hz REAL NOT NULL,
    sample_rate_hz REAL NOT NULL,
    settings TEXT NOT NULL
);
CREATE INDEX runs_by_end ON runs (end_ns);
CREATE TABLE channels (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    center_hz REAL NOT NULL,
    bandwidth_hz REAL NOT NULL,
    UNIQUE (name, center_hz, bandwidth_hz)
);
CREATE TABLE occupancy (
    run INTEGER NOT NULL REFERENCES runs,
    start_s INTEGER NOT NULL,
    channel INTEGER NOT NULL REFERENCES channels,
    observed_us INTEGER NOT NULL,
    occupied_us INTEGER NOT NULL,
    events INTEGER NOT NULL DEFAULT 0,
    event_us INTEGER NOT NULL DEFAULT 0,
    longest_event_us INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (run, start_s, channel)
) WITHOUT ROWID;
CREATE TABLE events (
    run INTEGER NOT NULL REFERENCES runs,
    start_ns INTEGER NOT NULL,
    channel INTEGER NOT NULL REFERENCES channels,
    duration_us INTEGER NOT NULL,
    snr_db REAL,
    cut_short INTEGER NOT NULL,
    PRIMARY KEY (run, start_ns, channel)
) WITHOUT ROWID;
INSERT INTO runs VALUES (1, 'a1', 'roof', 'radio', 1772409600000000000, 1772409720000000000,
    60, 1e6, 1000.0, '{"driver": "rtlsdr", "gain_db": 28.0, "false_alarm": 0.001}');
INSERT INTO channels VALUES (1, 'low', 999800.0, 100.0), (2, 'high', 1000200.0, 300.0);
INSERT INTO occupancy VALUES
    (1, 1772409600, 1, 60000000, 30000000, 2, 30000000, 20000000),
    (1, 1772409600, 2, 60000000, 0, 0, 0, 0),
    (1, 1772409660, 1, 30000000, 6000000, 1, 6000000, 6000000),
    (1, 1772409660, 2, 30000000, 9000000, 0, 0, 0);
INSERT INTO events VALUES
    (1, 1772409601000000000, 1, 10000000, 12.5, 0),
    (1, 1772409620000000000, 1, 20000000, NULL, 0),
    (1, 1772409684000000000, 1, 6000000, 3.0, 1);
"""


@pytest.fixture
def old(tmp_path):
    with closing(sqlite3.connect(tmp_path / "old.sqlite")) as db:
        db.executescript(VERSION_1)
    return tmp_path / "old.sqlite"


def test_version_1_is_reported_whole(old):
    report = read_report(old, zone=UTC)
    assert (report.sensors, [c.name for c in report.channels]) == (["roof"], ["low", "high"])
    assert report.edges_s.tolist() == [MIDNIGHT_S, MIDNIGHT_S + 120]
    assert report.total.occupancy[0] == pytest.approx([0.4, 0.1, 0.175])
    assert report.total.observed[0] == pytest.approx([0.75] * 3)
    assert (report.total.mean_event_s[0, 0], report.total.longest_event_s[0, 0]) == (12, 20)
    assert report.periods[0].settings["gain_db"] == 28


def test_version_1_is_added_to_and_keeps_its_rows(old):
    events = query(old, "SELECT * FROM events")
    with open_sink(old) as sink:
        feed(sink, range(120, 140))
    assert totals(old) == (110, 41, 23)
    assert query(old, "SELECT * FROM events WHERE run = 1") == events


def test_an_opened_history_has_the_tables_of_a_new_one(old):
    new = old.with_name("new.sqlite")
    for path in (old, new):
        with open_sink(path) as sink:
            feed(sink, [200])
        assert query(path, "PRAGMA user_version") == [(schema.SCHEMA_VERSION,)]
    tables = "SELECT sql FROM sqlite_master ORDER BY name"
    assert query(old, tables) == query(new, tables)


@pytest.mark.parametrize("how", ["backup", "with its log"])
def test_a_copy_of_a_live_history_is_read_in_a_folder_that_cannot_be_written(tmp_path, how):
    path, user = tmp_path / "roof.sqlite", os.geteuid()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with open_sink(path, flush_s=0.5) as sink:
            feed(sink, range(120))
            wait_until(lambda: totals(path)[0] == 120)
            if how == "backup":
                copy = sqlite3.connect(folder / path.name)
                with closing(sqlite3.connect(path)) as db, closing(copy):
                    db.backup(copy)
            else:
                subprocess.run(["cp", path, f"{path}-wal", folder], check=True)
        folder.chmod(0o555)
        os.seteuid(user or 65534)  # root may write anywhere
        try:
            report = read_report(folder / path.name)
        finally:
            os.seteuid(user)
    assert report.total.sums[0, 0, 0] == 120
