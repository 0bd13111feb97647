"""Users keep their histories for years: what version 1 wrote must always open whole."""

import itertools
import multiprocessing
import os
import shutil
import signal
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from datetime import UTC
from pathlib import Path

import pytest

from sensord.history import schema
from sensord.history.run import Run
from sensord.history.store import Store
from sensord.report.figures import read_report
from tests.support.daemon import wait_until
from tests.support.history import MIDNIGHT_S, RADIO, feed, open_sink, query, totals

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
    assert report.runs[0].settings["gain_db"] == 28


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


def documented(path):
    """The names of the columns, and the rows, of version 1's tables."""
    with closing(sqlite3.connect(path)) as db:
        names = "runs", "channels", "occupancy", "events"
        cursors = [db.execute(f"SELECT * FROM {name}") for name in names]
        return [(cursor.description, cursor.fetchall()) for cursor in cursors]


def upgrade(path):
    Store(path, Run.describe("roof", "rtlsdr", RADIO, {}, 60)).close()


def test_an_upgrade_changes_no_query_and_leaves_the_old_rows_where_they_lie(old):
    with closing(sqlite3.connect(old)) as db, db:
        db.executemany("INSERT INTO events VALUES (1, ?, 2, 5, 1.5, 0)", zip(range(50_000)))
    rows, before = documented(old), old.read_bytes()
    upgrade(old)
    assert documented(old) == rows and query(old, "PRAGMA user_version") == [(3,)]
    after = old.read_bytes()
    assert after[4096 : len(before)] == before[4096:] and len(after) < len(before) + 100_000


def test_the_shell_reads_old_and_new_rows_through_the_released_names(old):
    shell = shutil.which("sqlite3") or pytest.skip("needs Debian's package sqlite3")
    subprocess.run([shell, old, "CREATE VIEW mine AS SELECT count(*) FROM events"], check=True)
    with open_sink(old) as sink:
        feed(sink, range(120, 122))
    script = (
        "SELECT * FROM mine; SELECT * FROM occupancy WHERE start_s > 1772409600;"
        "SELECT datetime(start_ns / 1e9, 'unixepoch'), name, duration_us / 1e6, snr_db"
        " FROM events JOIN channels ON channel = id ORDER BY start_ns DESC LIMIT 1"
    )
    assert subprocess.check_output([shell, "-readonly", old, script], text=True).splitlines() == [
        "5",
        "1|1772409660|1|30000000|6000000|1|6000000|6000000",
        "1|1772409660|2|30000000|9000000|0|0|0",
        "2|1772409720|1|2000000|500000|2|500000|250000",
        "2|1772409720|2|2000000|0|0|0|0",
        "2026-03-02 00:02:01|low|0.25|9.5",
    ]


def die_in_the_upgrade(path, statements):
    def count(_):
        nonlocal statements
        if not (statements := statements - 1):
            os.kill(os.getpid(), signal.SIGKILL)

    db = sqlite3.connect(path, isolation_level=None)
    db.executescript("PRAGMA journal_mode = WAL; PRAGMA cache_size = 1")  # so that pages spill
    db.set_trace_callback(count)
    schema.upgrade(db, 1)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_an_upgrade_that_is_killed_at_any_statement_leaves_version_1(old):
    rows, context = documented(old), multiprocessing.get_context("fork")
    for statements in itertools.count(1):
        child = context.Process(target=die_in_the_upgrade, args=(old, statements))
        child.start()
        child.join()
        assert documented(old) == rows and read_report(old).total.sums[0, 0, 0] == 90
        if not child.exitcode:
            break
        assert query(old, "PRAGMA user_version") == [(1,)]
    assert statements > 20 and query(old, "PRAGMA user_version") == [(3,)]


def test_an_upgrade_on_a_full_disk_waits_for_room_and_loses_nothing(old, monkeypatch):
    rows, pages, real = documented(old), [15], schema.upgrade

    def limited(db, version):
        db.execute(f"PRAGMA max_page_count = {pages[0]}")
        real(db, version)

    monkeypatch.setattr(schema, "upgrade", limited)
    with open_sink(old) as sink:
        feed(sink, range(120, 140))
        wait_until(lambda: sink.failures["disk_full"] > 1)
        assert documented(old) == rows and query(old, "PRAGMA user_version") == [(1,)]
        pages[0] = 10**6
    assert totals(old) == (110, 41, 23)


def test_a_report_of_version_1_changes_nothing_and_needs_no_write_access(old):
    user = os.geteuid()
    with tempfile.TemporaryDirectory() as name:
        copy = Path(shutil.copy(old, name))
        assert read_report(copy).heard is None
        copy.chmod(0o444)
        copy.parent.chmod(0o555)
        os.seteuid(user or 65534)
        try:
            assert read_report(copy).total.sums[0, 0, 0] == 90
        finally:
            os.seteuid(user)
        assert copy.read_bytes() == old.read_bytes() and [*copy.parent.iterdir()] == [copy]


def test_retention_takes_version_1s_rows_first(old):
    with open_sink(old, retention_days=120 / 86400) as sink:
        feed(sink, range(120, 180))
    assert query(old, "SELECT DISTINCT run, start_s % 3600 FROM occupancy") == [(1, 60), (2, 120)]
    assert query(old, "SELECT run, count(*) FROM events GROUP BY 1") == [(1, 1), (2, 60)]
    assert read_report(old).edges_s[0] == MIDNIGHT_S + 60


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


def test_version_2_is_reported_as_it_is_and_then_upgraded_with_all_its_rows(tmp_path):
    path, new = tmp_path / "two.sqlite", tmp_path / "new.sqlite"
    for each in path, new:
        with open_sink(each) as sink:
            feed(sink, range(60))
    with closing(sqlite3.connect(path)) as db:
        db.executescript("DROP TABLE floor_rises; DROP TABLE fingerprints; PRAGMA user_version = 2")
    rows, before = documented(path), path.read_bytes()
    assert read_report(path).total.sums[0, 0, 0] == 60 and path.read_bytes() == before
    upgrade(path)
    tables = "SELECT sql FROM sqlite_master ORDER BY name"
    assert documented(path) == rows and query(path, tables) == query(new, tables)
    assert query(path, "PRAGMA user_version") == [(3,)]
