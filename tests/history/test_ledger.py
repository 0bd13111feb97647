from collections import Counter
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sensord.frames import State
from sensord.history import ledger as module
from sensord.history.ledger import Ledger
from sensord.history.run import SECOND_NS, Run
from sensord.history.store import Store
from tests.support.findings import event
from tests.support.history import (
    CHANNELS,
    ORIGIN_NS,
    RADIO,
    RATE,
    batch,
    found,
    query,
    quiet,
    second,
)

FRAMES = st.tuples(st.integers(1, 2500), st.lists(st.integers(0, 2), min_size=2, max_size=2))


def new_ledger(info=RADIO):
    return Ledger(Run.describe("roof", "rtlsdr", info, {}, 60))


@given(st.lists(st.lists(FRAMES, min_size=1, max_size=6), max_size=6), st.integers(0, 999))
def test_each_second_gets_what_a_count_of_single_samples_gives_it(batches, origin_ms):
    ledger, position, expected = new_ledger(), 0, Counter()
    for frames in batches:
        lengths, states = zip(*frames, strict=True)
        ledger.add(found([batch(position, lengths, states)], [], ORIGIN_NS + origin_ms * 10**6))
        for length, row in frames:
            for sample in range(position, position + length):
                for channel, state in enumerate(row):
                    place = (origin_ms + sample) // RATE, channel
                    expected["observed", *place] += state != State.UNKNOWN
                    expected["occupied", *place] += state == State.OCCUPIED
            position += length

    counted = Counter()
    for tally in ledger.take().tallies:
        for kind, sums in zip(("observed", "occupied"), tally.sums, strict=True):
            for channel, samples in enumerate(sums):
                counted[kind, (tally.start_ns - ORIGIN_NS) // SECOND_NS, channel] += samples
    assert +counted == +expected


def test_a_gap_of_a_year_is_not_observed_and_takes_no_room():
    ledger, year = new_ledger(), 365 * 86400 * RATE
    ledger.add(found([batch(0, [500, year, 500], [[1, 2], [0, 0], [2, 1]])]))
    tallies = ledger.take().tallies
    assert len(tallies) <= 3
    assert sum(tally.sums[0] for tally in tallies).tolist() == [1000, 1000]


def test_banks_with_their_own_timing_are_counted_apart():
    ledger = new_ledger()
    banks = [batch(0, [400], [[2]], CHANNELS[:1]), batch(0, [100, 100], [[1], [2]], CHANNELS[1:])]
    ledger.add(found(banks))
    counted = {t.group.channels[0].name: tuple(t.sums.flat) for t in ledger.take().tallies}
    assert counted == {"low": (400, 400), "high": (200, 100)}


def test_a_slow_crystal_is_followed_without_a_new_run():
    ledger = new_ledger()
    for index in range(20_000):
        ledger.add(second(index, ORIGIN_NS + index * 100_000))  # 100 parts in a million
    tallies = ledger.take().tallies
    assert len({tally.run for tally in tallies}) == 1
    assert (tallies[-1].end_ns - ORIGIN_NS) / SECOND_NS == pytest.approx(20_002, abs=0.001)
    assert sum(tally.sums[0][0] for tally in tallies) == 20_000 * RATE


def test_only_another_stream_starts_another_run():
    ledger = new_ledger()
    for index, info in enumerate([RADIO, RADIO, replace(RADIO, gain_db=40.0)]):
        ledger.begin(new_ledger(info).run)
        ledger.add(second(index))
    first, reconnected, louder = (tally.run for tally in ledger.take().tallies)
    assert first is reconnected is not louder


def test_a_decision_that_spans_no_samples_leaves_the_run_alone():
    ledger = new_ledger()
    ledger.add(second(0))
    ledger.add(found([batch(RATE, [0], [[0, 0]])], [], ORIGIN_NS + 60 * SECOND_NS))
    ledger.add(second(1))
    first, then = ledger.take().tallies
    assert first.run is then.run


def test_an_open_event_is_handed_over_as_far_as_it_has_come():
    ledger, start = new_ledger(), event(CHANNELS[0], 100)
    ledger.add(found([batch(0, [600], [[2, 1]])], [start]))
    (so_far,) = ledger.take().events
    assert (so_far.duration_us, so_far.cut_short, so_far.counted_us) == (500_000, True, None)
    assert not ledger.take().events

    ledger.add(found([], [event(CHANNELS[0], 100, 900, 3.0)]))
    (whole,) = ledger.take().events
    assert (whole.duration_us, whole.cut_short, whole.counted_us) == (800_000, False, 500_000)


def test_memory_is_bounded_while_nothing_is_taken(monkeypatch):
    monkeypatch.setattr(module, "CAPACITY_BYTES", 10_000)
    ledger = new_ledger()
    for index in range(1000):
        ledger.add(second(index))
    assert ledger.full
    page = ledger.take()
    assert len(page.tallies) + len(page.events) < 30
    assert not ledger.full


def test_a_batch_of_the_wrong_shape_never_reaches_the_kernel():
    wrong = replace(batch(0, [10, 10], [[1, 1], [1, 1]]), state=np.ones((2, 1), np.uint8))
    with pytest.raises(ValueError, match="shape"):
        new_ledger().add(found([wrong]))


@pytest.mark.parametrize(("end", "longest_us"), [(1100, 250_000), (1700, 700_000)])
def test_an_event_that_was_stored_while_open_counts_only_to_its_end(tmp_path, end, longest_us):
    ledger, path = new_ledger(), tmp_path / "history.db"
    ledger.add(second(0))
    with closing(Store(path, ledger.run)) as store:
        for index, ended in (1, None), (2, end):
            ledger.add(quiet(index, events=[event(CHANNELS[0], 1000, ended)]))
            store.write(ledger.take())
    stored = query(path, "SELECT events, longest_event_us FROM occupancy WHERE events")
    assert stored == [(2, longest_us)]
