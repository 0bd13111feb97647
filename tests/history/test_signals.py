import re
from pathlib import Path

import pytest

from sensord.history.run import SECOND_NS
from sensord.report.figures import read_report
from tests.support.daemon import wait_until
from tests.support.history import (
    MIDNIGHT_S,
    ORIGIN_NS,
    RATE,
    feed,
    found,
    heard,
    open_sink,
    query,
    quiet,
    totals,
)

SIGNALS = (
    f"SELECT (start_ns - {ORIGIN_NS}) / 1e9, duration_us / 1e6, center_hz, bandwidth_hz, snr_db,"
    " level_dbfs, steady_line, cut_short FROM signals ORDER BY run, start_ns, number"
)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "roof.sqlite"


def emitters(path, **span):
    return read_report(path, **span).heard.found.emitters


def test_signals_that_start_together_are_each_stored(path):
    ends = [
        heard(100, 350, snr_db=12.5, level_dbfs=-41.25),
        heard(100, 900, 1e6 + 200, 2.0, steady_line=True, ended_by="pause"),
    ]
    with open_sink(path) as sink:
        sink.write(found(signals=[heard(100), *ends]))
    assert query(path, SIGNALS) == [
        (0.1, 0.25, 1e6, 50, 12.5, -41.25, 0, 0),
        (0.1, 0.8, 1e6 + 200, 2, None, None, 1, 1),
    ]


def test_an_open_signal_is_committed_as_it_grows_and_its_end_replaces_it(path):
    with open_sink(path) as sink:
        sink.write(quiet(0, signals=[heard(500, id="a")]))
        sink.write(quiet(1, 599, signals=[heard(500, id="a", level_dbfs=-50.0)]))
        wait_until(lambda: totals(path)[0] == 600)
        assert query(path, SIGNALS) == [(0.5, 599.5, 1e6, 50, None, -50, 0, 1)]
        (late,) = emitters(path, start_s=MIDNIGHT_S + 300, end_s=MIDNIGHT_S + 420)
        assert (late.duty_cycle, late.first_s, late.length_s) == pytest.approx(
            (1, MIDNIGHT_S + 300, 120), abs=1e-6
        )
        sink.write(found(signals=[heard(450, 599_450, 1e6 + 5, 40.0, id="a", level_dbfs=-49.0)]))
    assert query(path, SIGNALS) == [(0.45, 599, 1e6 + 5, 40, None, -49, 0, 0)]


def test_a_signal_that_is_on_through_a_step_of_the_clock_is_in_both_runs(path):
    later_ns = ORIGIN_NS + 86400 * SECOND_NS
    with open_sink(path) as sink:
        sink.write(quiet(0, 60, signals=[heard(0)]))
        sink.write(quiet(60, 120, origin_ns=later_ns, signals=[heard(0, 150 * RATE)]))
    assert [row[:2] for row in query(path, SIGNALS)] == [(0, 60), (86460, 90)]
    assert emitters(path, start_s=MIDNIGHT_S + 86400)[0].duty_cycle == pytest.approx(0.75)


@pytest.mark.parametrize("step_s", [-30, 3600])
@pytest.mark.parametrize("stored_while_open", [False, True])
def test_a_step_of_the_clock_just_after_a_burst_leaves_its_length(path, step_s, stored_while_open):
    """Its end is reported 360 ms late, and the step comes in between."""
    stepped_ns = ORIGIN_NS + step_s * SECOND_NS
    with open_sink(path, flush_s=0.005 if stored_while_open else 60) as sink:
        sink.write(quiet(0, signals=[heard(580, id="a")]))
        sink.write(quiet(1, origin_ns=stepped_ns))
        if stored_while_open:
            wait_until(lambda: totals(path)[0] == 2)
        sink.write(found(origin_ns=stepped_ns, signals=[heard(575, 635, id="a", snr_db=9.0)]))
    assert query(path, SIGNALS) == [(0.575, 0.06, 1e6, 50, 9, None, 0, 0)]


def test_a_duty_cycle_leaves_out_the_runs_that_sought_no_signals(path):
    with open_sink(path) as sink:
        feed(sink, range(60))
    for start_s, signals in ((60, [heard(60 * RATE, 90 * RATE)]), (120, [])):
        with open_sink(path, settings={"signals": True}) as sink:
            sink.write(quiet(start_s, 60, signals=signals, omitted_signals=4))
    assert read_report(path, end_s=MIDNIGHT_S + 60).heard is None
    assert emitters(path)[0].duty_cycle == 0.25
    assert read_report(path).heard.found.omitted_signals == 8


def test_the_manuals_queries_run_and_its_lookups_use_their_indexes(path):
    with open_sink(path) as sink:
        feed(sink, range(3))
    manual = (Path(__file__).parents[2] / "docs/history.md").read_text()
    queries = "".join(re.findall(r"```sql\n(.*?)```", manual, re.S)).split(";")[:-1]
    assert query(path, queries[0])
    plans = str([query(path, f"EXPLAIN QUERY PLAN {sql}") for sql in queries])
    assert "events_by_channel" in plans and "signals_by_center" in plans
