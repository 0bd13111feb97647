import numpy as np
import pytest

from sensord.config.settings import HistoryConfig
from sensord.frames import Channel
from sensord.history import pruning
from sensord.history.run import SECOND_NS
from sensord.report.figures import read_report
from tests.support.daemon import wait_until
from tests.support.history import (
    MIDNIGHT_S,
    ORIGIN_NS,
    RATE,
    feed,
    heard,
    open_sink,
    query,
    quiet,
    totals,
    write_minutes,
)


def test_retention_keeps_the_latest_time_across_runs(tmp_path):
    path = tmp_path / "roof.sqlite"
    for run in range(3):
        with open_sink(path, retention_days=900 / 86400) as sink:
            feed(sink, range(600), ORIGIN_NS + run * 600 * SECOND_NS)
    assert totals(path) == (900, 225, 900)
    assert query(path, "SELECT count(*), min(start_ns) FROM events") == [
        (900, ORIGIN_NS + 900 * SECOND_NS)
    ]
    report = read_report(path)
    assert (report.edges_s[0], report.total.observed[0, 0]) == (MIDNIGHT_S + 900, 1)


def test_by_default_nothing_within_the_retention_goes_however_large_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(pruning, "size_bytes", lambda db: 10**12)
    path = tmp_path / "roof.sqlite"
    with open_sink(path, max_size_mb=HistoryConfig().max_size_mb) as sink:
        feed(sink, range(600))
    assert totals(path) == (600, 150, 600)
    assert query(path, "SELECT count(*) FROM events") == [(600,)]


def test_the_cap_takes_the_oldest_events_and_leaves_the_totals(tmp_path, caplog):
    path = tmp_path / "roof.sqlite"
    with open_sink(path, max_size_mb=0.4) as sink:
        feed(sink, range(12_000))
    assert path.stat().st_size <= 400_000
    assert totals(path) == (12_000, 3000, 12_000)
    ((count, first_ns),) = query(path, "SELECT count(*), min(start_ns) FROM events")
    assert 2000 < count < 12_000
    assert first_ns == ORIGIN_NS + (12_000 - count) * SECOND_NS
    assert sink.capped == {"events": 12_000 - count, "signals": 0, "occupancy": 0}
    assert f"the oldest {12_000 - count} events, 0 signals and 0 rows of totals" in caplog.text


def test_with_no_events_left_the_cap_takes_the_oldest_minutes_whole(tmp_path):
    path, minutes = tmp_path / "roof.sqlite", np.full((3000, 7), 60)
    channels = tuple(Channel(f"ch{n}", 1e6 + n, 1.0) for n in range(7))
    write_minutes(path, minutes, minutes / 2, channels=channels)
    with open_sink(path, max_size_mb=0.4) as sink:
        wait_until(lambda: 0 < sink.size_bytes <= 400_000)
    assert path.stat().st_size <= 400_000
    report = read_report(path)
    assert report.edges_s[-1] == MIDNIGHT_S + 3000 * 60
    assert 1000 * 60 < report.total.length_s[0] < 3000 * 60
    assert (report.total.observed == 1).all() and (report.total.occupancy == 0.5).all()
    assert sink.capped["occupancy"] == 7 * (3000 - report.total.length_s[0] / 60)


def busy_air(sink, seconds):
    """A line that is always on, and a burst in each quarter of a second that fills a fifth."""
    sink.write(quiet(0, signals=[heard(0, center_hz=1e6 + 300, steady_line=True)]))
    for index in range(1, seconds):
        starts = range(index * RATE, (index + 1) * RATE, 250)
        sink.write(quiet(index, signals=[heard(at, at + 50) for at in starts], omitted_signals=1))


def test_retention_covers_every_table_and_spares_a_signal_that_is_still_on(tmp_path):
    path = tmp_path / "roof.sqlite"
    with open_sink(path) as sink:
        feed(sink, range(60), ORIGIN_NS - 99 * SECOND_NS)
    with open_sink(path, retention_days=120 / 86400) as sink:
        busy_air(sink, 300)
    for table in ("signals", "signal_runs", "run_channels", "packed_slots", "tuning_slots"):
        assert query(path, f"SELECT DISTINCT run FROM {table}") == [(2,)]
    assert query(path, "SELECT * FROM slot_events") == query(path, "SELECT * FROM events") == []
    found = read_report(path).heard.found
    assert [(e.count, e.duty_cycle) for e in found.emitters] == [(480, pytest.approx(0.2)), (1, 1)]
    assert found.omitted_signals == 120


def test_the_cap_takes_the_oldest_signals_and_leaves_duty_cycles_right(tmp_path):
    path = tmp_path / "roof.sqlite"
    with open_sink(path, max_size_mb=0.4) as sink:
        busy_air(sink, 3000)
    ((kept,),) = query(path, "SELECT count(*) FROM signals")
    assert path.stat().st_size <= 400_000 and totals(path)[0] == 3000
    assert kept + sink.capped["signals"] == 4 * 2999 + 1
    left = read_report(path).heard
    assert [e.duty_cycle for e in left.found.emitters] == pytest.approx([0.2, 1])
    assert left.found.emitters[0].count == 4 * (MIDNIGHT_S + 3000 - left.search.since_s) > 1000
