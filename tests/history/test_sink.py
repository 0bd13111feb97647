import hashlib
import itertools
import json
import multiprocessing
import random
import shutil
import sqlite3
import time
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import pytest

from sensord.history import ledger, store
from sensord.history.run import SECOND_NS
from sensord.history.sink import default_path
from sensord.history.visits import compile_kernels
from sensord.report.figures import read_report
from tests.support.daemon import wait_until
from tests.support.findings import event
from tests.support.history import (
    CHANNELS,
    ORIGIN_NS,
    RADIO,
    RATE,
    batch,
    feed,
    found,
    heard,
    open_sink,
    query,
    totals,
)

SIMULATED = replace(RADIO, simulated=True)


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "BUSY_TIMEOUT_S", 0.02)
    return tmp_path / "roof.sqlite"


def wait_for_seconds(path, seconds):
    wait_until(lambda: totals(path)[0] == seconds)


def test_time_events_and_settings_are_stored_in_one_plain_file(path):
    model = path.with_name("model")
    model.write_bytes(b"weights")
    with open_sink(path, settings={"false_alarm": 1e-4, "model": model}) as sink:
        feed(sink, range(90))
    assert totals(path) == (90, 22.5, 90)
    assert totals(path, "high") == (90, 0, 0)
    assert query(path, "SELECT DISTINCT duration_us, snr_db, cut_short FROM events") == [
        (250_000, 9.5, 0)
    ]
    ((settings,),) = query(path, "SELECT settings FROM runs")
    digest = hashlib.sha256(b"weights").hexdigest()[:16]
    expected = {"gain_db": 30, "false_alarm": 1e-4, "model": str(model), "model_sha256": digest}
    assert expected.items() <= json.loads(settings).items()
    assert sorted(path.parent.iterdir()) == [model, path]


def test_an_event_that_spans_many_flushes_counts_once(path):
    with open_sink(path) as sink:
        for index in range(3):
            events = [] if index else [event(CHANNELS[0], 0)]
            sink.write(found([batch(index * RATE, [RATE], [[2, 1]])], events))
            wait_for_seconds(path, index + 1)
        assert query(path, "SELECT duration_us, cut_short FROM events") == [(3_000_000, 1)]
        sink.write(found([], [event(CHANNELS[0], 0, 2900, 1.0)]))
    assert query(path, "SELECT duration_us, cut_short FROM events") == [(2_900_000, 0)]
    assert query(path, "SELECT sum(events), sum(event_us) FROM occupancy") == [(1, 2_900_000)]


def write_for_ever(path, origin_ns, started):
    started.set()
    with open_sink(path, flush_s=0.001) as sink:
        sink.write(found(origin_ns=origin_ns, signals=[heard(0)]))
        for index in itertools.count():
            feed(sink, [index], origin_ns)
            time.sleep(0.0005)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_writer_killed_at_any_moment_leaves_whole_seconds_that_the_next_adds_to(tmp_path):
    compile_kernels()
    context, rng = multiprocessing.get_context("fork"), random.Random(0)
    for trial in range(8):
        path = tmp_path / f"{trial}.sqlite"
        for life in range(3):
            started, origin_ns = context.Event(), ORIGIN_NS + life * 86400 * SECOND_NS
            writer = context.Process(target=write_for_ever, args=(path, origin_ns, started))
            writer.start()
            started.wait(60)
            time.sleep(10 ** rng.uniform(-2.7, -1))  # from before the file exists to well after
            writer.kill()
            writer.join()
        with open_sink(path) as sink:
            feed(sink, range(5), ORIGIN_NS + 3 * 86400 * SECOND_NS)
        assert not sink.problem
        assert query(path, "PRAGMA integrity_check") == [("ok",)]
        ((seconds,),) = query(path, "SELECT sum(end_ns - start_ns) / 1e9 FROM runs")
        assert totals(path) == (seconds, seconds / 4, seconds)
        assert query(path, "SELECT count(*) FROM events") == [(seconds,)]
        assert query(path, "SELECT total(duration_us) / 1e6 FROM signals") == [(seconds - 5,)]


def test_a_locked_database_delays_results_and_loses_none(path, caplog):
    with open_sink(path) as sink:
        feed(sink, range(10))
        wait_for_seconds(path, 10)
        with closing(sqlite3.connect(path, timeout=60, isolation_level=None)) as other:
            other.execute("BEGIN EXCLUSIVE")
            feed(sink, range(10, 20))
            wait_until(lambda: sink.failures["locked"] > 2)
            feed(sink, range(20, 30))
            assert "locked" in sink.problem
        wait_until(lambda: not sink.problem)
    assert totals(path) == (30, 7.5, 30)
    assert caplog.text.count("database is locked") == 1


def test_a_full_disk_delays_results_and_loses_none(path, monkeypatch, caplog):
    """SQLite's page limit gives the very error that a full disk does, in mid-transaction."""
    pages, write = [1], store.Store.write

    def limited(self, page):
        self.db.execute(f"PRAGMA max_page_count = {pages[0]}")
        return write(self, page)

    monkeypatch.setattr(store.Store, "write", limited)
    with open_sink(path) as sink:
        feed(sink, range(2000))
        wait_until(lambda: sink.failures["disk_full"] > 2)
        assert "full" in sink.problem
        pages[0] = 10**6
        wait_until(lambda: not sink.problem)
    assert totals(path) == (2000, 500, 2000)
    assert caplog.text.count("disk is full") == 1


def test_writing_stops_before_the_disk_is_full_and_loses_nothing(path, monkeypatch):
    disk = SimpleNamespace(total=10**10, free=10**8)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: disk)
    with open_sink(path) as sink:
        feed(sink, range(10))
        wait_until(lambda: sink.failures["disk_full"] > 2)
        assert "nearly full" in sink.problem and totals(path)[0] == 0
        disk.free = 10**9
        wait_for_seconds(path, 10)
        disk.free = 10**8
        wait_until(lambda: sink.problem)
        feed(sink, range(10, 20))
    sink.check_stored()
    assert totals(path) == (20, 5, 20)


def test_new_settings_start_a_run_that_jitter_does_not_push_into_the_last(path):
    with open_sink(path) as sink:
        feed(sink, range(10))
        sink.configure({"false_alarm": 0.01})
        sink.begin(RADIO)
        feed(sink, range(10, 20), ORIGIN_NS - 3_000_000)
    assert totals(path) == (20, 5, 20)
    assert query(path, "SELECT settings ->> 'false_alarm' FROM runs") == [(0.001,), (0.01,)]


def test_what_cannot_wait_in_memory_is_reported_and_counts_as_not_observed(path, monkeypatch):
    monkeypatch.setattr(ledger, "CAPACITY_BYTES", 10_000)
    path.mkdir()
    with open_sink(path) as sink:
        feed(sink, range(100))
        wait_until(lambda: "being lost" in sink.problem)
        assert sink.failures["overflow"] and sink.failures["io"]
        path.rmdir()
        wait_until(lambda: not sink.problem)
        feed(sink, [100])
    observed, occupied, _ = totals(path)
    assert 1 < observed < 20 and occupied == observed / 4


def test_after_a_step_back_all_is_stored_and_no_second_is_reported_twice(path):
    with open_sink(path, resolution_s=1) as sink:
        feed(sink, range(100))
        feed(sink, range(100, 200), ORIGIN_NS - 50 * SECOND_NS)
    assert totals(path) == (200, 50, 200) and not sink.problem
    report = read_report(path, interval_s=1)
    assert report.intervals.sums[0].max() == 1
    assert report.total.sums[:3, 0, 0] == pytest.approx([150, 37.5, 200])


def test_a_step_forward_is_time_not_observed(path):
    with open_sink(path) as sink:
        feed(sink, range(60))
        feed(sink, range(60, 120), ORIGIN_NS + 480 * SECOND_NS)
    assert totals(path) == (120, 30, 120)
    assert read_report(path).total.observed[0, 0] == pytest.approx(0.2)


def test_a_date_far_ahead_neither_expires_the_past_nor_blocks_the_present(path):
    with open_sink(path, retention_days=1) as sink:
        feed(sink, range(60))
        feed(sink, range(60, 120), ORIGIN_NS + 20 * 365 * 86400 * SECOND_NS)
        feed(sink, range(120, 180))
    assert totals(path)[0] == 180
    assert read_report(path).total.sums[0, 0, 0] == 180


def run_sql(sql):
    def change(path):
        with closing(sqlite3.connect(path)) as db:
            db.executescript(sql)

    return change


def scribble(path):
    data = path.read_bytes()
    path.write_bytes(data[:-8192] + b"\xff" * 8192)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (scribble, {}, "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:10_000]), {}, "damaged"),
        (lambda path: path.write_text("Notes from the roof.\n" * 50), {}, "not a history"),
        (lambda path: path.write_text("x"), {}, "not a history"),
        (run_sql("PRAGMA user_version = 4"), {}, "upgrade sensord"),
        (run_sql("PRAGMA application_id = 0"), {}, "another program"),
        (run_sql("DROP TABLE signals"), {}, "damaged"),
        (run_sql(""), {"info": SIMULATED, "driver": "sim"}, "never mixed"),
        (run_sql(""), {"driver": "file"}, "never mixed"),
        (run_sql(""), {"sensor": "mast"}, "the sensor 'roof'"),
    ],
)
def test_a_file_that_is_not_ours_to_write_keeps_every_byte(path, caplog, change, options, message):
    with open_sink(path) as sink:
        feed(sink, range(500))
    change(path)
    before = path.read_bytes()
    with open_sink(path, **options) as sink:
        feed(sink, range(500, 510))
        wait_until(lambda: sink.problem)
    assert message in sink.problem and message in caplog.text and sink.failures["refused"]
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_a_second_writer_is_refused(path):
    with open_sink(path) as first:
        feed(first, range(10))
        wait_for_seconds(path, 10)
        with open_sink(path) as second:
            feed(second, range(10, 20))
        assert "another sensord" in second.problem
    assert totals(path)[0] == 10


def test_a_file_that_is_moved_away_keeps_its_part_and_a_new_one_starts(path):
    archive = path.with_name("archive.sqlite")
    with open_sink(path) as sink:
        feed(sink, range(10))
        wait_for_seconds(path, 10)
        path.rename(archive)
        wait_until(path.exists)
        feed(sink, range(10, 15))
    assert (totals(archive)[0], totals(path)[0]) == (10, 5)


def test_by_default_simulations_and_replays_have_files_of_their_own():
    kinds = {"radio": (RADIO, "rtlsdr"), "simulated": (SIMULATED, "sim")}
    kinds["recording"] = RADIO, "file"
    for seconds, (kind, (info, driver)) in enumerate(kinds.items(), 1):
        with open_sink(None, info, driver=driver) as sink:
            feed(sink, range(seconds))
        assert totals(default_path("roof", kind))[0] == seconds


def test_no_name_leaves_the_state_directory_or_takes_the_file_of_another(tmp_path, monkeypatch):
    monkeypatch.setenv("STATE_DIRECTORY", f"{tmp_path}:/second")
    names = ["roof", "../roof", "/roof", "%2Froof", "roof.simulated", "..", "屋" * 100, "屋" * 99]
    paths = [default_path(name, kind) for name in names for kind in ("radio", "simulated")]
    assert len(set(paths)) == len(paths)
    for path in paths:
        assert path.resolve().parent == tmp_path
        path.with_name(f"{path.name}-journal").touch()
