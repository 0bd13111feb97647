"""The history of a real daemon, read by ``sensord report`` from outside."""

import csv
import json
import os
import resource
import signal
import sqlite3
import time
from contextlib import closing

import pytest

from sensord.cli.main import main
from sensord.history.sink import default_path
from sensord.messages import Event, Status
from sensord.sim import Emitter
from tests.support.command import exit_status
from tests.support.daemon import DEADLINE_S, running, wait_until
from tests.support.history import MIDNIGHT_S, query, totals
from tests.support.scenes import samples_of
from tests.support.steered import steered

CONFIG = """
name = "roof"
[source]
driver = "sim"
antennas = 1
sample_rate_hz = 50e3
emitters = []
"""
EXPLICIT = CONFIG + '[history]\npath = "roof.sqlite"\n'


def stored_s(path):
    return totals(path, "band")[0]


def observed_s(daemon):
    return daemon.metric("sensord_observed_seconds_total")


def failures(daemon, cause):
    return daemon.metric("sensord_history_failures_total", cause=cause)


def assert_still_detecting(daemon):
    before_s = observed_s(daemon)
    wait_until(lambda: observed_s(daemon) > before_s)
    assert daemon.get("/healthz")[0] == 200


def stop(daemon):
    """Return the time observed, by the daemon's last word."""
    daemon.process.send_signal(signal.SIGTERM)
    last = daemon.wait_for(lambda m: isinstance(m, Status) and m.source.state == "stopped")
    assert daemon.process.wait(60) == 0
    return last.channels[0].observed_s


def test_by_default_a_kill_loses_under_ten_seconds_and_a_restart_adds_to_the_rest(tmp_path):
    path, lags_s = default_path("roof", "simulated"), []
    with steered(tmp_path, CONFIG) as daemon:

        def watched_for_long_enough():
            now_s = observed_s(daemon)
            lags_s.append(now_s - stored_s(path))
            time.sleep(0.2)
            return now_s > 11

        wait_until(watched_for_long_enough)
        last_s = observed_s(daemon)
        daemon.stop(signal.SIGKILL)
    kept_s = stored_s(path)
    assert max(*lags_s, last_s - kept_s) < 10
    assert query(path, "PRAGMA integrity_check") == [("ok",)]

    with steered(tmp_path, CONFIG) as daemon:
        with pytest.raises(SystemExit, match="0"):
            main(["report", str(path), "--csv", str(tmp_path / "live.csv")])
        assert_still_detecting(daemon)
        added_s = stop(daemon)
    rows = csv.DictReader((tmp_path / "live.csv").read_text().splitlines())
    assert sum(float(row["observed_s"]) for row in rows if row["channel"]) >= kept_s - 1e-3
    assert stored_s(path) == pytest.approx(kept_s + added_s, abs=1e-3)
    assert not default_path("roof").exists()


def test_faults_of_disk_database_and_clock_are_shown_and_survived(tmp_path):
    path = tmp_path / "roof.sqlite"
    with steered(tmp_path, EXPLICIT) as daemon:
        wait_until(lambda: "storing in" in daemon.log)
        with closing(sqlite3.connect(path, timeout=60, isolation_level=None)) as other:
            other.execute("BEGIN EXCLUSIVE")
            daemon.steer(clock_s=3600)
            wait_until(lambda: failures(daemon, "locked") and failures(daemon, "clock_step"))
            wait_until(lambda: daemon.metric("sensord_problem", kind="history"))
            assert_still_detecting(daemon)
            # From here on the kernel refuses the daemon's writes, but for its short log.
            unlimited = resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE)
            resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (20_000, unlimited[1]))
        wait_until(lambda: failures(daemon, "io"))
        assert_still_detecting(daemon)
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, unlimited)
        wait_until(lambda: "storing again" in daemon.log)

        daemon.steer(clock_s=3598)
        wait_until(lambda: failures(daemon, "clock_step") == 2)
        assert_still_detecting(daemon)
        all_s = stop(daemon)
    for words in ("database is locked", "I/O error", "stepped by +3600.0 s", "stepped by -2.0 s"):
        assert words in daemon.log
    assert stored_s(path) == pytest.approx(all_s, abs=1e-3)


def test_a_damaged_database_is_left_alone_and_detection_goes_on(tmp_path):
    path, rubbish = tmp_path / "roof.sqlite", b"SQLite format 3\0" + bytes(range(256)) * 40
    path.write_bytes(rubbish)
    with running(tmp_path, EXPLICIT) as daemon:
        daemon.wait_for(lambda m: isinstance(m, Status) and m.healthy and "history" in m.problems)
        assert failures(daemon, "refused")
    assert "is damaged" in daemon.log and "Traceback" not in daemon.log
    assert path.read_bytes() == rubbish


def test_stopping_with_results_that_cannot_be_stored_says_so_and_fails(tmp_path):
    with running(tmp_path, EXPLICIT) as daemon:
        wait_until(lambda: stored_s(tmp_path / "roof.sqlite"))
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (20_000, 20_000))
        assert_still_detecting(daemon)
        assert daemon.stop() == 1
    last = daemon.log.splitlines()[-1]
    assert last.startswith("sensord: results were lost") and "roof.sqlite" in last


REPLAY = '[source]\ndriver = "file"\npath = "a_1000k.cf32"\n[history]\npath = "run.sqlite"'
SMALL_MEMORY = """
from sensord.history import ledger
ledger.CAPACITY_BYTES = 12_000
import sensord.__main__
"""


def test_a_replay_waits_for_the_writer_and_has_the_times_of_detect(tmp_path, capsys):
    bursts = tuple((start, start + 5000) for start in range(400_000, 4_000_000, 20_000))
    file = tmp_path / "a_1000k.cf32"
    samples_of(1, 4000, Emitter(snr_db=10, bursts=bursts)).tofile(file)
    os.utime(file, (MIDNIGHT_S, MIDNIGHT_S))
    database, reference = tmp_path / "run.sqlite", tmp_path / "detect.sqlite"
    assert exit_status("detect", file, "--history", reference, "--output", "events") == 0
    printed = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    expected = query(reference, "SELECT start_ns, duration_us FROM events")
    assert len(expected) >= len(bursts) and expected[-1][0] < MIDNIGHT_S * 1e9

    for _ in range(2):
        with running(tmp_path, REPLAY, program=("-c", SMALL_MEMORY)) as daemon:
            daemon.wait_for(lambda m: isinstance(m, Status) and m.source.state == "stopped")
            assert daemon.process.wait(60) == 0
        assert query(database, "SELECT start_ns, duration_us FROM events") == expected
        assert totals(database, "band") == pytest.approx(totals(reference, "band"), abs=1e-4)
        for table in "count(*) FROM spectra", "min(clipped_us = 0) FROM tuning_slots":
            assert (
                query(database, f"SELECT {table}") == query(reference, f"SELECT {table}") == [(1,)]
            )
        published = [message.time_ns for message in daemon.seen if isinstance(message, Event)]
        assert published[-1] == printed[-1]["time_ns"]
        assert daemon.log.count("rate 1 MHz from 1000k in the name") == 1
    assert "never count twice" in daemon.log


def test_a_replay_into_a_history_that_is_refused_ends_and_fails(tmp_path):
    samples_of(1, 4000).tofile(tmp_path / "a_1000k.cf32")
    (tmp_path / "run.sqlite").write_text("Notes from the roof.")
    with running(tmp_path, REPLAY, program=("-c", SMALL_MEMORY)) as daemon:
        assert daemon.process.wait(DEADLINE_S) == 1
    assert "results were lost" in daemon.log
