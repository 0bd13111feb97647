"""What `detect` prints and returns once a rise has been taken back."""

import re
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest

from sensord.channels.rises import RECALL_S, RevisableOccupancy
from sensord.config.keywords import Keywords
from sensord.frames import State
from sensord.result import Result
from sensord.sinks.summary import Summary
from tests.support.history import RADIO, RATE, batch
from tests.support.rises import LEFT, PLAN, SECONDS, WINDOW, states, stream

STATE = states(void=True)
OBSERVED, OCCUPIED = (STATE != State.UNKNOWN).sum(axis=0), (STATE == State.OCCUPIED).sum(axis=0)


@pytest.fixture
def sensor():
    return SimpleNamespace(
        info=RADIO,
        channels=PLAN,
        lines=(),
        locator=None,
        end_sample=SECONDS * RATE,
        settings=Keywords.read({"signals": True}).settings(),
        detector=SimpleNamespace(name="energy", false_alarm=1e-3),
    )


@pytest.mark.parametrize("block", [WINDOW, 400, 7000])
def test_the_sums_are_those_of_the_samples_that_are_left(block):
    occupancy = RevisableOccupancy(len(PLAN), RATE)
    for findings in stream(block):
        occupancy.add(*findings.decisions)
        for rise in findings.floor_rises:
            occupancy.take_back(rise)
    np.testing.assert_array_equal(occupancy.sums(), [OBSERVED, OCCUPIED])


def test_its_memory_stops_growing():
    occupancy, sizes = RevisableOccupancy(len(PLAN), RATE), []
    tracemalloc.start()
    for second in range(round(10 * RECALL_S)):
        occupancy.add(batch(second * RATE, [RATE], [[1, 1, 1]], PLAN))
        sizes.append(tracemalloc.get_traced_memory()[0] * (second % RECALL_S == RECALL_S - 1))
    tracemalloc.stop()
    first, *_, last = filter(None, sizes)
    assert last < 2 * first


def test_a_result_has_unknown_windows_there_and_none_of_its_traffic(sensor):
    result = Result(sensor, [*stream()], list, "")
    np.testing.assert_array_equal(result.state, STATE[::WINDOW])
    assert [*result.occupancy.values()] == pytest.approx(OCCUPIED / OBSERVED)
    for name, spans in LEFT.items():
        assert [(e.start_sample, e.end_sample) for e in result.events if e.channel == name] == spans
    assert [signal.id for signal in result.signals] == ["real"]
    assert [emitter.count for emitter in result.emitters] == [1]


def test_the_summary_leaves_it_out_and_says_so(sensor):
    summary = Summary(sensor)
    for findings in stream():
        summary.write(findings)
    text = summary.text("a.cf32", "", [])
    for (name, spans), observed, occupied in zip(LEFT.items(), OBSERVED, OCCUPIED, strict=True):
        figures = f"{occupied / observed:.2%} +{observed / len(STATE):.0%} +{len(spans)} "
        assert re.search(rf"^ *{name} .*Hz +{figures}", text, re.M)
    assert [emitter.count for emitter in summary.emitters.result().emitters] == [1]
    assert "rose by up to 10 dB, at 55.3500 s" in text
