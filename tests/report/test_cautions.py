import numpy as np
import pytest

from sensord.report.cautions import find_cautions
from sensord.report.figures import read_report
from tests.support.findings import event
from tests.support.history import (
    CHANNELS,
    MIDNIGHT_S,
    RATE,
    batch,
    found,
    open_sink,
    write_minutes,
)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "h.sqlite"


def cautions(path):
    return {caution.title: caution for caution in find_cautions(read_report(path))}


def write_floors(path, floors_dbfs, first_minute=0, **settings):
    with open_sink(path, settings=settings) as sink:
        for minute, floor in enumerate(floors_dbfs, first_minute):
            sink.write(found([batch(60 * RATE * minute, [60 * RATE], [[1, 1]], floor_dbfs=floor)]))


def test_a_floor_that_rises_in_one_channel_is_named_with_its_time(path):
    write_floors(path, [[-60, -60]] * 5 + [[-59, -52]] * 3 + [[-60, -60]] * 2)
    (caution,) = cautions(path).values()
    assert "In high the noise floor stood up to 8 dB" in caution.text and "3 min" in caution.text
    assert caution.columns == {1}


def test_a_higher_gain_is_no_raised_floor(path):
    write_floors(path, [-60] * 5, gain_db=20)
    write_floors(path, [-50] * 5, first_minute=5, gain_db=30)
    assert not cautions(path)


@pytest.mark.parametrize(("windows", "warned"), [(1, True), (2, True), (3, False)])
def test_bursts_of_a_window_or_two_are_named(path, windows, warned):
    length = round(windows * CHANNELS[0].window_s * RATE)
    events = [event(CHANNELS[0], 60 * RATE * at, 60 * RATE * at + length) for at in range(4)]
    with open_sink(path) as sink:
        sink.write(found([batch(0, [60 * RATE] * 4, [[1, 1]] * 4)], events))
    texts = [caution.text for caution in cautions(path).values()]
    assert ["in low last only a window or two, of 10.2 s" in text for text in texts] == [
        True
    ] * warned


def test_an_outage_within_a_run_and_lost_samples_are_both_gaps(path):
    observed = np.full((60, 2), 54)
    observed[20:30] = 0
    write_minutes(path, observed, 0 * observed)
    assert read_report(path).gaps == [(MIDNIGHT_S + 1200, MIDNIGHT_S + 1800)]
    text = cautions(path)["Gaps"].text
    assert "Nothing is known of 15 min, 25.00%" in text and "5 min could not be judged" in text


def test_a_scans_time_away_is_no_gap(path):
    write_minutes(path, np.full((60, 2), 5), np.zeros((60, 2)), tunings=22)
    assert "Gaps" not in cautions(path)
