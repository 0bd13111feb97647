import numpy as np

from sensord.config.settings import HistoryConfig
from sensord.frames import Channel
from sensord.outputs.history import pruning
from sensord.outputs.history.ledger import SECOND_NS
from sensord.report.figures import read_report
from tests.support.daemon import wait_until
from tests.support.history import (
    MIDNIGHT_S,
    ORIGIN_NS,
    feed,
    open_sink,
    query,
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
    with open_sink(path, max_size_mb=0.2) as sink:
        feed(sink, range(12_000))
    assert path.stat().st_size <= 200_000
    assert totals(path) == (12_000, 3000, 12_000)
    ((count, first_ns),) = query(path, "SELECT count(*), min(start_ns) FROM events")
    assert 2000 < count < 12_000
    assert first_ns == ORIGIN_NS + (12_000 - count) * SECOND_NS
    assert sink.capped == {"events": 12_000 - count, "occupancy": 0}
    assert f"the oldest {12_000 - count} events and 0 rows of totals" in caplog.text


def test_with_no_events_left_the_cap_takes_the_oldest_minutes_whole(tmp_path):
    path, minutes = tmp_path / "roof.sqlite", np.full((3000, 7), 60)
    channels = tuple(Channel(f"ch{n}", 1e6 + n, 1.0) for n in range(7))
    write_minutes(path, minutes, minutes / 2, channels=channels)
    with open_sink(path, max_size_mb=0.3) as sink:
        wait_until(lambda: 0 < sink.size_bytes <= 300_000)
    assert path.stat().st_size <= 300_000
    report = read_report(path)
    assert report.edges_s[-1] == MIDNIGHT_S + 3000 * 60
    assert 1000 * 60 < report.total.length_s[0] < 3000 * 60
    assert (report.total.observed == 1).all() and (report.total.occupancy == 0.5).all()
    assert sink.capped["occupancy"] == 7 * (3000 - report.total.length_s[0] / 60)
