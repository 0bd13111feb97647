"""Decisions are written one character a window: see LEGEND."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sensord.channels.events import EventTracker
from sensord.frames import Channel, ChannelGroup, DecisionBatch, State, Tuning

LEGEND = {
    "?": (State.UNKNOWN, np.nan, False),
    ".": (State.IDLE, np.nan, False),
    "o": (State.OCCUPIED, -12, False),
    "w": (State.OCCUPIED, -11, True),
    "S": (State.OCCUPIED, 10, True),
}


def track(*rows, cuts=(), hop=100):
    """The covariance of each window is its number, and so is its signal's power."""
    group = ChannelGroup.of([Channel(str(n), 0, 1, 100, hop) for n in range(len(rows))])
    cells = np.array([[LEGEND[mark] for mark in frame] for frame in zip(*rows, strict=True)])
    tracker, events = EventTracker(group, Tuning(0, 1), 1), []
    for frames in np.split(np.arange(len(cells)), cuts):
        state, snr_db, certain = cells[frames].transpose(2, 0, 1).astype(np.float32, order="C")
        timing = hop * frames, hop * frames + 100, np.full_like(frames, hop)
        values = state.astype(np.uint8), snr_db, snr_db, certain.astype(bool), snr_db
        matrices = np.ones((*state.shape, 1, 1), np.complex64) * frames[:, None, None, None]
        batch, signal = DecisionBatch(group, *timing, *values), matrices[..., 0, 0].real
        events += tracker.update(batch, matrices.astype("c8"), signal.astype("f4"))
    events += tracker.pause()
    assert tracker.pause() == []
    return events


@pytest.mark.parametrize(
    ("decisions", "expected"),
    [
        ("..o..oooooo.....", []),
        ("." + "o" * 15 + ".....", []),
        ("." + "o" * 16 + ".o.....", [(1, 19, False)]),
        ("..S.....", [(2, 3, False)]),
        ("..SS...SS.....", [(2, 9, False)]),
        ("..SS....SS.....", [(2, 4, False), (8, 10, False)]),
        (".oSSo.....", [(2, 4, False)]),
        (".SS..o..o.....", [(1, 3, False)]),
        (".oowoo.o.....", [(1, 8, False)]),
        (".o.ow.....", [(3, 5, False)]),
        (".oooSSoooooo.....", [(1, 12, False)]),
        (".SS?SS.....", [(1, 3, True), (4, 6, False)]),
        (".o?w.....", [(3, 4, False)]),
        (".SS.", [(1, 3, True)]),
    ],
)
def test_edges(decisions, expected):
    events = track(decisions)
    assert [(e.kind, e.start_sample) for e in events] == [
        (kind, 100 * start) for start, *_ in expected for kind in ("start", "end")
    ]
    ends = [(e.start_sample / 100, e.end_sample / 100, e.cut_short) for e in events[1::2]]
    assert ends == expected


@pytest.mark.parametrize(
    ("decisions", "windows", "ended_by"),
    [
        (".oSSo.....", [2, 3], "idle"),
        (".oowoo.o.....", [1, 2, 3, 4, 5, 7], "idle"),
        (".SS.....o.SS..S?", [10, 11, 14], "unknown"),
        (".oooSSo", [1, 2, 3, 4, 5], "pause"),
    ],
)
@pytest.mark.parametrize("cuts", [(), (2, 3, 5)])
def test_the_covariance_and_the_level_are_summed_over_the_event_s_own_windows(
    decisions, windows, ended_by, cuts
):
    start, end = track(decisions, cuts=cuts)[-2:]
    assert (end.windows, end.covariance.item()) == (len(windows), sum(windows))
    assert end.level_dbfs == pytest.approx(10 * np.log10(np.mean(windows)))
    assert (end.id, end.ended_by) == (start.id, ended_by)


def test_snr_is_the_mean_power_of_the_occupied_windows():
    expected = 10 * np.log10((10 + 10 + 10**-1.1) / 3)
    assert track("SS..w.....")[1].snr_db == pytest.approx(expected, abs=1e-4)


def test_overlapping_windows_stand_for_their_middles_and_fades_count_in_windows():
    _, end = track("....SSSS" + "." * 12 + "SS" + "." * 20, hop=20)
    assert (end.start_sample, end.end_sample) == (4 * 20 + 40, 21 * 20 + 60)


marks = st.text("?....owS", min_size=40, max_size=40)


@given(marks, marks, st.lists(st.integers(0, 40)).map(sorted))
def test_channels_and_batch_cuts_do_not_interact(first, second, cuts):
    together = track(first, second, cuts=cuts)
    for name, row in (("0", first), ("1", second)):
        own = [(e.kind, e.start_sample, e.end_sample) for e in together if e.channel.name == name]
        assert own == [(e.kind, e.start_sample, e.end_sample) for e in track(row)]
        covered = {n for _, start, end in own[1::2] for n in range(start // 100, end // 100)}
        assert all(n in covered for n, mark in enumerate(row) if mark in "wS")
        assert all(row[n] != "?" for n in covered)
