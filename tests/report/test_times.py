from datetime import UTC
from zoneinfo import ZoneInfo

import pytest

from sensord.report.times import format_length, parse_length, parse_time
from tests.support.history import MIDNIGHT_S

PARIS = ZoneInfo("Europe/Paris")


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("30s", 30), ("15m", 900), (" 15 Mins ", 900), ("1.5 h", 5400), ("7 days", 604800)],
)
def test_lengths(text, seconds):
    assert parse_length(text) == seconds


@pytest.mark.parametrize(
    "text", ["", "15", "15ms", "1,5h", "-1h", "0m", "0.5s", "9999w", "1 month"]
)
def test_an_ambiguous_or_impossible_length_is_refused(text):
    with pytest.raises(ValueError, match=repr(text)):
        parse_length(text)


@pytest.mark.parametrize(
    ("text", "zone"),
    [("2026-03-02", UTC), ("2026-03-02 01:00", PARIS), (" 2026-03-02t00:00z", PARIS)],
)
def test_times(text, zone):
    assert parse_time(text, zone) == MIDNIGHT_S


@pytest.mark.parametrize(
    "text", ["02/03/2026", "0001-01-01", "2026-10-25 02:30", "2026-03-29 02:30"]
)
def test_an_ambiguous_or_impossible_time_is_refused(text):
    with pytest.raises(ValueError, match=text):
        parse_time(text, PARIS)


def test_lengths_are_written_to_three_figures():
    written = [format_length(s) for s in (4e-4, 0.0123, 0.9999, 900, 86400, 561_600)]
    assert written == ["400 µs", "12.3 ms", "1 s", "15 min", "24 h", "6.5 d"]
