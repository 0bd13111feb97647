from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from sensord.errors import InputError
from sensord.frames import Channel
from sensord.history.reader import grid
from sensord.report.figures import read_report
from tests.support.history import CHANNELS, MIDNIGHT_S, feed, open_sink, write_minutes

WIDTHS = np.array([channel.bandwidth_hz for channel in CHANNELS])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "roof.sqlite"


@pytest.fixture
def day(path, monkeypatch):
    """Seconds observed and occupied by minute, in two runs with three hours between them."""
    monkeypatch.setattr(grid, "_BLOCK_CELLS", 100)  # so that hours straddle the blocks
    rng = np.random.default_rng(1)
    observed = rng.integers(30, 61, (1440, 1)).repeat(2, axis=1)
    observed[600:780] = 0
    occupied = rng.integers(0, observed + 1)
    for first, end in [(0, 600), (780, 1440)]:
        write_minutes(
            path, observed[first:end], occupied[first:end], start_s=MIDNIGHT_S + 60 * first
        )
    return observed, occupied


@pytest.mark.parametrize("minutes", [1, 15, 90, 1440])
def test_intervals_match_a_direct_sum(path, day, minutes):
    observed, occupied = (seconds.reshape(-1, minutes, 2).sum(axis=1) for seconds in day)
    figures = read_report(path, interval_s=60 * minutes, zone=UTC).intervals
    with np.errstate(invalid="ignore"):
        expected = occupied / observed
    np.testing.assert_allclose(figures.occupancy[:, :2], expected)
    np.testing.assert_allclose(figures.occupancy[:, 2], expected @ WIDTHS / WIDTHS.sum())
    np.testing.assert_allclose(figures.observed[:, :2], observed / (60 * minutes))


def test_a_range_widens_to_whole_minutes(path, day):
    report = read_report(path, start_s=MIDNIGHT_S + 30_010, end_s=MIDNIGHT_S + 49_990, zone=UTC)
    observed, occupied = (seconds[500:834].sum(axis=0) for seconds in day)
    assert report.total.length_s[0] == 334 * 60
    np.testing.assert_allclose(report.total.occupancy[0, :2], occupied / observed)


def test_the_busy_hour_is_the_best_of_all_sliding_hours(path, day):
    observed, occupied = (np.c_[s, s @ WIDTHS / WIDTHS.sum()] for s in day)
    for column, hour in enumerate(read_report(path).busy_periods):
        best = max(range(1381), key=lambda start: occupied[start : start + 60, column].sum())
        within = slice(best, best + 60), column
        assert hour.span == (MIDNIGHT_S + 60 * best, MIDNIGHT_S + 60 * best + 3600)
        assert hour.occupancy == pytest.approx(occupied[within].sum() / observed[within].sum())


@pytest.mark.parametrize(("minutes", "length"), [(2, 1), (20, 5), (59, 15), (60, 60)])
def test_a_short_history_has_a_shorter_busiest_period(path, minutes, length):
    observed, occupied = np.full((minutes, 2), 60), np.zeros((minutes, 2))
    occupied[-length:, 0] = 30
    write_minutes(path, observed, occupied)
    busy, idle, _ = read_report(path).busy_periods
    assert busy.span == (MIDNIGHT_S + 60 * (minutes - length), MIDNIGHT_S + 60 * minutes)
    assert (busy.occupancy, idle) == (0.5, None)


def test_an_hour_in_which_the_sensor_hardly_ran_is_not_the_busy_hour(path):
    full = np.full((90, 2), 60)
    write_minutes(path, full, full / 100)
    write_minutes(path, full[:5], full[:5], start_s=MIDNIGHT_S + 4 * 3600)
    assert read_report(path).busy_periods[-1].occupancy == pytest.approx(0.01)


def test_a_year_between_two_visits_is_a_break_in_the_axis(path):
    for start_s in MIDNIGHT_S, MIDNIGHT_S + 365 * 86400:
        write_minutes(path, np.full((60, 2), 60), np.zeros((60, 2)), start_s=start_s)
    report = read_report(path, zone=UTC)
    assert (report.column_s, len(report.time_axis.segments)) == (60, 2)
    assert report.gaps == [(MIDNIGHT_S + 3600, MIDNIGHT_S + 365 * 86400)]


def test_events_count_where_they_began(path):
    with open_sink(path) as sink:
        feed(sink, range(90))
    figures = read_report(path, interval_s=60).intervals
    assert figures.sums[grid.EVENTS].tolist() == [[60, 0, 60], [30, 0, 30]]
    np.testing.assert_equal(figures.mean_event_s[0], [0.25, np.nan, 0.25])


def test_a_channel_added_later_was_not_observed_before(path):
    full, extra = np.full((10, 3), 60), (*CHANNELS, Channel("low", 1e6, 100.0))
    write_minutes(path, full[:, :2], 0 * full[:, :2], false_alarm=1e-3)
    write_minutes(path, full, full, start_s=MIDNIGHT_S + 600, channels=extra, false_alarm=1e-4)
    report = read_report(path)
    assert report.total.observed[0].tolist() == [1, 0.5, 1, 1]
    assert report.total.occupancy[0].tolist() == [0.5, 1, 0.5, 0.5]
    assert report.bounds[:, 1] == pytest.approx([1, 1])
    assert len(read_report(path, end_s=MIDNIGHT_S + 600).channels) == 2


@pytest.mark.parametrize(("date", "hours"), [((2026, 3, 28), 23), ((2025, 10, 25), 25)])
def test_days_stay_days_when_the_clocks_change(path, date, hours):
    paris, minutes = ZoneInfo("Europe/Paris"), np.full(((48 + hours) * 60, 2), 60)
    write_minutes(path, minutes, minutes, start_s=int(datetime(*date, tzinfo=paris).timestamp()))
    days = read_report(path, interval_s=86400, zone=paris).intervals
    assert days.length_s.tolist() == [86400, hours * 3600, 86400]
    quarters = read_report(path, zone=paris).intervals
    assert set(quarters.length_s) == {900} and (quarters.observed == 1).all()


def test_a_huge_grid_is_refused_with_a_way_out(path):
    channels = tuple(Channel(f"ch{n}", 1e6 + n, 1.0) for n in range(512))
    for hour in range(0, 150, 15):
        minute = np.full((1, 512), 60)
        write_minutes(path, minute, minute, start_s=MIDNIGHT_S + 3600 * hour, channels=channels)
    with pytest.raises(InputError, match="longer --interval"):
        read_report(path, interval_s=60)
