"""Made-up findings, and histories that hold them."""

import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np

from sensord.frames import Channel, DecisionBatch, State, StreamInfo
from sensord.history.page import Page, Reception, Tally
from sensord.history.run import SECOND_NS, Run
from sensord.history.sink import HistorySink
from sensord.history.store import Store
from tests.support.findings import event, findings, group_of, signal

MIDNIGHT_S = 1_772_409_600
"""Monday 2 March 2026, UTC."""
ORIGIN_NS = MIDNIGHT_S * SECOND_NS
RATE = 1000
RADIO = StreamInfo(antennas=1, sample_rate_hz=RATE, center_hz=1e6, gain_db=30.0)
CHANNELS = (Channel("low", 1e6 - 200, 100.0), Channel("high", 1e6 + 200, 300.0))


def batch(first_sample, lengths, state, channels=CHANNELS, floor_dbfs=-60.0):
    """Frames of these lengths, end to end. ``state`` is (frame, channel)."""
    new = np.array(lengths, np.int64)
    ends, state = first_sample + new.cumsum(), np.array(state, np.uint8)
    blank = np.zeros(state.shape, np.float32)
    floors = np.where(state, floor_dbfs, np.nan).astype(np.float32)
    timing = group_of(channels), ends - new, ends, new
    return DecisionBatch(*timing, state, blank, blank, state == 2, floors)


def found(batches=(), events=(), origin_ns=ORIGIN_NS, **more):
    return replace(findings(batches, events, origin_ns, RADIO.tuning), **more)


def heard(start, end=None, center_hz=1e6, bandwidth_hz=50.0, tuning=RADIO.tuning, **measured):
    return signal(start, end, center_hz, bandwidth_hz, tuning, **measured)


def quiet(first_s, seconds=1, **more):
    """Idle channels, and whatever else the findings are to hold."""
    return found([batch(first_s * RATE, [seconds * RATE], [[1, 1]])], **more)


def second(index, origin_ns=ORIGIN_NS):
    """One second, of whose first quarter the channel "low" is occupied by one event."""
    start = index * RATE
    states = [[State.OCCUPIED, State.IDLE], [State.IDLE, State.IDLE]]
    events = [
        event(CHANNELS[0], start),
        event(CHANNELS[0], start, start + 250, 9.5),
    ]
    return found([batch(start, [250, 750], states)], events, origin_ns)


def open_sink(path, info=RADIO, *, sensor="roof", driver="rtlsdr", flush_s=0.005, **options):
    options.setdefault("settings", {"false_alarm": 1e-3})
    sink = HistorySink(path, sensor=sensor, driver=driver, flush_s=flush_s, **options)
    sink.begin(info)
    return closing(sink)


def feed(sink, seconds, origin_ns=ORIGIN_NS):
    for index in seconds:
        sink.write(second(index, origin_ns))


def write_minutes(
    path, observed, occupied, *, start_s=MIDNIGHT_S, channels=CHANNELS, sensor="roof", **settings
):
    """Store one run. ``observed`` and ``occupied`` are seconds, as (minute, channel)."""
    run = Run.describe(sensor, "rtlsdr", RADIO, settings, 60)
    starts = (start_s + 60 * np.arange(len(observed))) * SECOND_NS
    samples = (RATE * np.asarray(seconds, float) for seconds in (observed, occupied))
    bank, no_floor = (
        (run, Reception(RADIO.tuning), group_of(channels)),
        np.zeros((3, len(channels))),
    )
    tallies = [
        Tally(*bank, start_ns, start_ns + 60 * SECOND_NS, np.array(sums), no_floor)
        for start_ns, *sums in zip(starts.tolist(), *samples, strict=True)
    ]
    with closing(Store(path, run)) as store:
        store.write(Page(tallies))


def query(path, sql):
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, timeout=60)) as db:
        return db.execute(sql).fetchall()


def totals(path, channel="low"):
    """Seconds observed, seconds occupied and events; zeros while there are no tables yet."""
    try:
        return query(
            path,
            "SELECT total(observed_us) / 1e6, total(occupied_us) / 1e6, total(events)"
            f" FROM occupancy JOIN channels ON channel = id WHERE name = '{channel}'",
        )[0]
    except sqlite3.OperationalError:
        return 0, 0, 0
