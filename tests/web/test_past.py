"""The page's questions to a history, with no browser."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from sensord.frames import Bearing, Channel
from sensord.history.reader import snapshot
from sensord.messages import SiteStatus
from sensord.web.past import answers, emitters
from tests.support.findings import event
from tests.support.history import (
    CHANNELS,
    MIDNIGHT_S,
    RADIO,
    RATE,
    feed,
    heard,
    open_sink,
    query,
    quiet,
    write_minutes,
)
from tests.web.stage import Stage

LOW = {"name": "low", "center_hz": CHANNELS[0].center_hz, "bandwidth_hz": 100}
EMITTER = {"center_hz": 1e6, "bandwidth_hz": 50}
SEEKING = {"settings": {"signals": True}}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "history.sqlite"


def pages(stage, chosen):
    answer = stage.ask("/past.json", **chosen)
    yield answer["transmissions"]
    while before_s := answer["more_before_s"]:
        answer = stage.ask("/past.json", **chosen, before_s=before_s)
        yield answer["transmissions"]


def test_a_channels_day_is_its_last_24_hours_with_the_outage_unobserved(path):
    occupied = np.random.default_rng(0).integers(0, 60, (36 * 60, 2))
    observed = np.full_like(occupied, 60)
    observed[1800:1860] = occupied[1800:1860] = 0
    write_minutes(path, observed[:1800], occupied[:1800])
    write_minutes(path, observed[1860:], occupied[1860:], start_s=MIDNIGHT_S + 1860 * 60)
    day = Stage([], path).ask("/past.json", **LOW)["day"]
    assert (day["low_s"], day["step_s"]) == (MIDNIGHT_S + 12 * 3600, 900)
    for name, minutes in ("observed_s", observed), ("occupied_s", occupied):
        assert day[name] == minutes[720:, 0].reshape(96, 15).sum(axis=1).tolist()


def test_every_event_is_reached_once_page_by_page(path):
    with open_sink(path) as sink:
        feed(sink, range(120))
    found = list(pages(Stage([], path), LOW))
    assert [len(page) for page in found] == [50, 50, 20]
    starts = [each["start_s"] - MIDNIGHT_S for page in found for each in page]
    assert starts == list(range(119, -1, -1))


def test_an_event_has_its_level_bearing_and_clip_if_that_is_still_there(path):
    ends = [
        replace(event(CHANNELS[0], 0, 100, 9), level_dbfs=-40, clip="gone"),
        replace(event(CHANNELS[0], 200, 300), bearing=Bearing(12.5, 0.5), clip="kept"),
        replace(event(CHANNELS[0], 400, 500), bearing=Bearing(None, None, "ambiguous", (10, 170))),
    ]
    with open_sink(path) as sink:
        sink.write(quiet(0, events=ends, full_scale_dbm=-10))
    third, second, first = Stage([], path, {"kept"}).ask("/past.json", **LOW)["transmissions"]
    assert (first["level_dbm"], first["no_file"]) == (-50, True)
    assert (second["bearing_deg"], second["clip"], "no_file" in second) == (12.5, "kept", False)
    assert third["bearing_candidates_deg"] == [10, 170]


def test_two_channels_of_one_name_are_counted_apart(path):
    moved = Channel("low", 1e6, 100.0)
    write_minutes(path, [[60, 60]], [[6, 0]])
    write_minutes(path, [[60]], [[30]], start_s=MIDNIGHT_S + 60, channels=(moved,))
    answer = Stage([], path).ask("/past.json", **LOW | {"center_hz": 1e6})
    assert sum(answer["day"]["occupied_s"]) == 30
    assert answer["namesakes"] == [list(LOW.values())]


def test_what_the_first_release_stored_is_shown(path):
    shutil.copy(Path(__file__).parents[1] / "released/0.1.0/roof.sqlite", path)
    with open_sink(path, replace(RADIO, simulated=True), sensor="roof"):
        pass  # which upgrades it, as the daemon does
    ((*channel, events, occupied_us),) = query(
        path,
        "SELECT name, center_hz, bandwidth_hz, sum(events), sum(occupied_us)"
        " FROM occupancy JOIN channels ON channel = id GROUP BY id ORDER BY 4 DESC LIMIT 1",
    )
    stage, chosen = Stage([], path), dict(zip(LOW, channel, strict=True))
    assert sum(map(len, pages(stage, chosen))) == events > 0
    occupied_s = sum(stage.ask("/past.json", **chosen)["day"]["occupied_s"])
    assert occupied_s == pytest.approx(occupied_us / 1e6)


def test_an_emitters_time_on_the_air_is_split_between_intervals(path):
    """Against a mask of every second. One signal is long enough to need the other index."""
    spans_s, on_air = [(10, 20), (50, 70), (100, 290), (400, 401)], np.zeros(600)
    own = [heard(RATE * start, RATE * end, level_dbfs=-40) for start, end in spans_s]
    others = [heard(0, 9 * RATE, 1e6 + 100), heard(1, 9 * RATE, bandwidth_hz=400)]
    with open_sink(path, **SEEKING) as sink:
        sink.write(quiet(0, 600, signals=own + others, full_scale_dbm=-10))
    for start, end in spans_s:
        on_air[start:end] = 1
    stage = Stage([], path, site=SiteStatus(full_scale_dbm=-10))
    answer = stage.ask("/past.json", **EMITTER)
    assert answer["day"]["occupied_s"][-10:] == pytest.approx(on_air.reshape(10, 60).sum(axis=1))
    assert answer["day"]["observed_s"][-11:] == [0] + [60] * 10
    assert [each["duration_s"] for each in answer["transmissions"]] == [1, 190, 20, 10]
    busiest, *rest = stage.ask("/emitters.json")["emitters"]
    assert (busiest["count"], busiest["level_db"], len(rest)) == (4, -50, 2)
    assert busiest["duty_cycle"] == pytest.approx(on_air.mean())


def test_the_list_of_emitters_goes_back_a_bounded_number_of_signals(path, monkeypatch):
    monkeypatch.setattr(emitters, "MAX_SIGNALS", 89)
    bursts = [heard(RATE * second, RATE * second + RATE // 10) for second in range(240)]
    with open_sink(path, **SEEKING) as sink:
        sink.write(quiet(0, 240, signals=[*bursts, heard(0, 240 * RATE, 1e6 + 300)]))
    stage = Stage([], path)
    answer = stage.ask("/emitters.json")
    assert answer["since_s"] == MIDNIGHT_S + 150
    duties = {each["count"]: each["duty_cycle"] for each in answer["emitters"]}
    assert duties == pytest.approx({90: 0.1, 1: 1})
    assert sum(map(len, pages(stage, EMITTER))) == 240


def test_an_emitters_earlier_days_are_reached_across_an_outage(path):
    for day in 0, 9:
        with open_sink(path, **SEEKING) as sink:
            start = day * 86400
            sink.write(quiet(start, 2, signals=[heard(start * RATE, (start + 1) * RATE)]))
    assert [len(page) for page in pages(Stage([], path), EMITTER)] == [1, 1]


def test_a_question_that_takes_too_long_is_given_up(path, monkeypatch):
    write_minutes(path, [[60, 60]], [[6, 0]])
    monkeypatch.setattr(answers, "MAX_CPU_S", 0)
    monkeypatch.setattr(snapshot, "_CHECK_STEPS", 10)
    assert "too large" in Stage([], path).ask("/past.json", **LOW)["notice"]


@pytest.mark.parametrize("content", [None, b"", b"not a database" * 100])
def test_a_history_that_cannot_be_read_is_named_and_left_as_it_is(path, content):
    if content is not None:
        path.write_bytes(content)
    stage = Stage([], path)
    for answer in stage.ask("/past.json", **LOW), stage.ask("/emitters.json"):
        assert "cannot be read" in answer["notice"]
    assert [file.read_bytes() for file in path.parent.iterdir()] == [content] * path.exists()
