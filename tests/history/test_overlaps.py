"""Runs that share a time are all stored, and a recording is stored once."""

import os
import sqlite3
from contextlib import closing
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from sensord.frames import IQBlock
from sensord.history.recording import RecordingHistory
from sensord.history.run import SECOND_NS
from sensord.report.cautions import find_cautions
from sensord.report.figures import read_report
from sensord.sim import Emitter
from tests.support.command import exit_status
from tests.support.history import (
    MIDNIGHT_S,
    ORIGIN_NS,
    RADIO,
    RATE,
    heard,
    open_sink,
    query,
    second,
    totals,
    write_minutes,
)
from tests.support.scenes import samples_of
from tests.web.stage import Stage
from tests.web.test_past import EMITTER, LOW, pages

FILE = replace(RADIO, live=False, total_samples=20 * RATE, modified_ns=ORIGIN_NS + 20 * SECOND_NS)
PIPE = replace(RADIO, live=False, piped=True)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "roof.sqlite"


def with_signal(index, origin_ns=ORIGIN_NS):
    return replace(second(index, origin_ns), signals=[heard(index * RATE, index * RATE + 250)])


def noise(seed, seconds=20):
    return (
        np.random.default_rng(seed).normal(0, 0.1, (1, 2 * seconds * RATE)).astype("f4").view("c8")
    )


def add(path, samples, info=FILE, name="a.cf32", origins_ns=(ORIGIN_NS,) * 20, blocks=1):
    with RecordingHistory(path, name, info, {"signals": True}) as history:
        for index in range(samples.shape[1] // RATE):
            edges = np.linspace(index * RATE, (index + 1) * RATE, blocks + 1).astype(int).tolist()
            for first, stop in pairwise(edges):
                history.samples(IQBlock(samples[:, first:stop].copy(), first))
            history.write(with_signal(index, origins_ns[index]))


def signals(path):
    return query(path, "SELECT count(*) FROM signals")[0][0]


def test_a_restart_with_the_clock_behind_stores_all_and_counts_the_time_once(path):
    for origin_ns, seconds in (ORIGIN_NS, 100), (ORIGIN_NS + 85 * SECOND_NS, 17):
        with open_sink(path, settings={"signals": True}) as sink:
            for index in range(seconds):
                sink.write(with_signal(index, origin_ns))
        assert not sink.problem
    report = read_report(path, interval_s=60)
    assert report.total.sums[:3, 0, 0] == pytest.approx([102, 25.5, 117])
    assert report.intervals.sums[0, :, 0] == pytest.approx([60, 42])
    (emitter,) = report.heard.found.emitters
    assert (emitter.count, emitter.duty_cycle) == pytest.approx((117, 0.25))
    assert "overlap by 15 s" in {c.title: c.text for c in find_cautions(report)}["Overlapping runs"]

    stage = Stage([], path)
    for chosen in LOW, EMITTER:
        day = stage.ask("/past.json", **chosen)["day"]
        assert day["observed_s"][-2:] + day["occupied_s"][-2:] == pytest.approx([60, 42, 15, 10.5])


def test_the_page_reaches_every_event_of_runs_that_overlap(path):
    for origin_ns, seconds in (ORIGIN_NS, 100), (ORIGIN_NS + SECOND_NS // 2, 70):
        with open_sink(path) as sink:
            for index in range(seconds):
                sink.write(second(index, origin_ns))
    starts = [each["start_s"] for page in pages(Stage([], path), LOW) for each in page]
    assert len(starts) == len({*starts}) == 170 and starts == sorted(starts, reverse=True)


def test_runs_that_overlap_are_averaged(path):
    for occupied in 6, 30:
        write_minutes(path, [[60, 60]], [[occupied, 0]])
    assert read_report(path).total.sums[:2, 0, 0] == pytest.approx([60, 18])


@pytest.mark.parametrize("info", [FILE, PIPE])
def test_recordings_with_one_date_are_all_stored_and_each_only_once(path, info, caplog):
    alike_at_first = np.hstack([noise(0, 19), noise(1, 1)])
    for samples in noise(0), noise(2), alike_at_first:
        add(path, samples, info)
    assert "already covers" not in caplog.text
    later = replace(info, modified_ns=info.modified_ns and info.modified_ns + 5 * SECOND_NS)
    add(path, noise(2), later, "copy.cf32", [ORIGIN_NS + 5 * SECOND_NS] * 20, blocks=7)
    assert "already covers 20 s" in caplog.text
    assert (totals(path), signals(path)) == ((60, 15, 60), 60)
    assert read_report(path).total.sums[:3, 0, 0] == pytest.approx([20, 5, 60])


def test_the_same_samples_with_another_stated_time_are_another_recording(path):
    for origin_ns in ORIGIN_NS, ORIGIN_NS + 60 * SECOND_NS:
        add(path, noise(0), replace(FILE, start_time_ns=origin_ns), origins_ns=[origin_ns] * 20)
    assert signals(path) == 40


def test_a_recording_that_was_stored_in_part_gets_only_its_rest(path):
    add(path, noise(0)[:, : 7 * RATE])
    add(path, noise(0))
    assert (totals(path), signals(path)) == ((20, 5, 20), 20)


def test_a_pipe_that_stalls_is_no_repeat_of_itself(path, caplog):
    origins_ns = [ORIGIN_NS + index // 5 * 3 * SECOND_NS for index in range(20)]
    add(path, noise(0), PIPE, origins_ns=origins_ns)
    assert "already covers" not in caplog.text
    add(path, noise(0), PIPE)
    assert (totals(path), signals(path)) == ((20, 5, 20), 20)


def test_what_an_earlier_release_stored_is_known_by_its_name(path):
    add(path, noise(0))
    with closing(sqlite3.connect(path)) as db:
        db.executescript("DROP TABLE floor_rises; DROP TABLE fingerprints; PRAGMA user_version = 2")
    add(path, noise(0))
    assert signals(path) == 20
    add(path, noise(1), name="b.cf32")
    assert signals(path) == 40


def test_detect_stores_three_files_with_one_modification_time(path):
    for number in 0, 1, 2, 0:
        starts = range(200_000 + 9000 * number, 500_000, 100_000)
        emitter = Emitter(snr_db=15, bursts=tuple((start, start + 20_000) for start in starts))
        file = path.with_name(f"{number}_1000k.cf32")
        samples_of(1, 600, emitter).tofile(file)
        os.utime(file, (MIDNIGHT_S, MIDNIGHT_S))
        assert exit_status("detect", file, "--history", path, "--output", "events") == 0
    total = read_report(path).total
    assert total.sums[2, 0, 0] == 9
    assert 0.9 < total.sums[0, 0, 0] / total.length_s[0] < 1 + 1e-5
