import json
import tempfile
from collections import Counter
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sensord.config.file import load_config
from sensord.frames import Channel, Tuning
from sensord.history.ledger import Ledger
from sensord.history.run import Run, settings_of
from sensord.history.store import Store
from sensord.report.figures import read_report
from tests.support.findings import event
from tests.support.history import (
    CHANNELS,
    MIDNIGHT_S,
    RADIO,
    RATE,
    batch,
    found,
    open_sink,
    query,
    quiet,
    write_minutes,
)

PLAN = tuple(Channel(f"ch{n:03}", 1e6 + n, 1.0, 256, 128) for n in range(150))


def store_each(path, stream):
    """A flush after each of the findings."""
    ledger = Ledger(Run.describe("roof", "rtlsdr", RADIO, {}, 60))
    with closing(Store(path, ledger.run)) as store:
        for findings in stream:
            ledger.add(findings)
            store.write(ledger.take())


@settings(max_examples=15, deadline=None)
@given(st.integers(0, 10**6), st.sampled_from([0, 0.01, 0.5]))
def test_the_views_and_the_report_give_what_a_plain_count_gives(seed, unknown):
    """Banks of any size come and go, share channels, and have channels that cannot be judged."""
    rng, stream = np.random.default_rng(seed), []
    observed, occupied, floors, events = Counter(), Counter(), Counter(), Counter()
    for index in range(12):
        first, stop = sorted(rng.choice(len(PLAN) + 1, 2, replace=False))
        bank, start = PLAN[first:stop], index * 15 * RATE
        state = rng.choice(3, (3, len(bank)), p=[unknown, 0.9 - unknown, 0.1])
        floor = rng.uniform(-120, 0, state.shape)
        decisions = batch(start, [5 * RATE] * 3, state, bank, floor)
        stream.append(found([decisions], [event(bank[0], start, start + 1)]))
        events[index // 4, bank[0].name] += 1
        for channel, states, levels in zip(bank, state.T, floor.T, strict=True):
            observed[index // 4, channel.name] += 5 * (states > 0).sum()
            occupied[index // 4, channel.name] += 5 * (states == 2).sum()
            floors[index // 4, channel.name] += 5 * levels[states > 0].sum()
    with tempfile.TemporaryDirectory() as folder:
        store_each(path := Path(folder, "roof.sqlite"), stream)
        select = f"SELECT (start_s - {MIDNIGHT_S}) / 60, name, %s JOIN channels ON channel = id"
        rows = query(path, select % "observed_us / 1e6, occupied_us / 1e6, events FROM occupancy")
        stored = query(path, select % "floor_dbfs FROM channel_slots")
        report = read_report(path, interval_s=60)
    assert sorted(rows) == sorted((*k, observed[k], occupied[k], events[k]) for k in observed)
    for *key, floor in stored:
        seconds = observed[*key]
        assert floor == (pytest.approx(floors[*key] / seconds, abs=0.11) if seconds else None)
    for column, channel in enumerate(report.channels):
        keys = [(minute, channel.name) for minute in range(3)]
        sums = np.array([[part[key] for key in keys] for part in (observed, occupied, events)])
        np.testing.assert_allclose(report.intervals.sums[:3, :, column], sums)
        mean = sum(floors[key] for key in keys) / (sums[0].sum() or np.nan)
        assert report.total.floor_db[0, column] == pytest.approx(mean, abs=0.11, nan_ok=True)


def test_a_small_step_in_the_floor_is_not_rounded_away(tmp_path):
    steps = [batch(n * RATE, [RATE], [[1, 1]], floor_dbfs=-60 + (n >= 30)) for n in range(60)]
    store_each(tmp_path / "h.sqlite", (found([step]) for step in steps))
    assert query(tmp_path / "h.sqlite", "SELECT floor_dbfs FROM channel_slots") == [(-59.5,)] * 2


def test_a_quiet_channel_takes_a_few_bytes_a_slot(tmp_path):
    channels = tuple(Channel(f"ch{n}", 1e6 + n, 1.0) for n in range(4096))
    sizes = []
    for minutes in (1, 21):
        path, observed = tmp_path / f"{minutes}.sqlite", np.full((minutes, 4096), 60)
        write_minutes(path, observed, 0 * observed, channels=channels)
        sizes.append(path.stat().st_size)
    assert np.diff(sizes) / (20 * 4096) < 10


def test_a_scan_is_one_run_with_each_tunings_time_and_visits(tmp_path):
    """Each second has a visit to both tunings. The second bank of the first adds no time."""
    path, low, high = tmp_path / "h.sqlite", Tuning(1e6, RATE, 30.0), Tuning(2e6, RATE)
    with open_sink(path) as sink:
        for start in range(0, 90 * RATE, RATE):
            banks = [batch(start, [100, 200], [[1], [2]], (channel,)) for channel in PLAN[:2]]
            sink.write(found(banks, tuning=low))
            visit = batch(start + 400, [100, 400], [[0, 0], [1, 0]])
            sink.write(found([visit], tuning=high, omitted_signals=2))
    assert query(path, "SELECT count(*) FROM runs") == [(1,)]
    assert query(
        path,
        "SELECT center_hz, gain_db, sum(observed_us) / 1e6, sum(visits), sum(omitted_signals)"
        " FROM tuning_slots JOIN tunings ON tuning = id GROUP BY id",
    ) == [(1e6, 30, 27, 90, 0), (2e6, None, 36, 90, 180)]
    visits = query(path, "SELECT visits FROM channel_slots ORDER BY channel, start_s")
    assert [count for (count,) in visits] == [60, 30] * 3 + [0, 0]
    windows = query(path, "SELECT window_samples, hop_samples FROM run_channels ORDER BY position")
    assert windows == [(256, 128)] * 2 + [(1024, 1024)] * 2


def test_the_site_is_kept_and_a_new_window_starts_a_run(tmp_path):
    path, file = tmp_path / "h.sqlite", tmp_path / "roof.toml"
    text = (
        '[signals]\n[site]\ndescription = "Roof"\nfull_scale_dbm = -12.5\n[[channels]]\ncount = 2'
    )
    with open_sink(path) as sink:
        for index, window in enumerate((256, 512)):
            file.write_text(f'[source]\ndriver = "sim"\n{text}\nwindow = {window}')
            sink.configure(settings_of(load_config(file)))
            sink.begin(RADIO)
            ended = replace(event(CHANNELS[0], index * RATE, index * RATE + 9), level_dbfs=-40.0)
            sink.write(quiet(index, events=[ended], full_scale_dbm=-12.5))
    first, second = (json.loads(kept) for (kept,) in query(path, "SELECT settings FROM runs"))
    assert first == second and (first["site"], first["full_scale_dbm"]) == ("Roof", -12.5)
    levels = "SELECT level_dbfs + full_scale_dbm FROM event_details JOIN tunings ON tuning = id"
    assert query(path, levels) == [(-52.5,)] * 2
    assert read_report(path).heard.found.emitters == []
