import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sensord.config.plans import ChannelSpec
from sensord.config.scan import Range, ScanConfig, plan_recorded
from sensord.errors import InputError
from sensord.frames import StreamInfo, Tuning
from sensord.interfaces import Retuning
from sensord.scan.tuning.steps import edges

RATE = 2.4e6
INFO = StreamInfo(1, RATE, gain_db=30)


def planned(*specs, **table):
    return ScanConfig(**table).plan(INFO, Retuning(), specs, 1024, None)


def assert_covers(intervals, low, high):
    for bottom, top in sorted(intervals):
        if bottom <= low + 2:
            low = max(low, top)
    assert low >= high - 2


@given(
    st.lists(st.tuples(st.floats(100e6, 130e6), st.floats(3.9, 7)), max_size=12),
    st.lists(
        st.tuples(st.integers(100_000, 130_000), st.integers(1, 9000)), min_size=1, max_size=3
    ),
)
def test_everything_is_covered_inside_the_passband(channels, ranges_khz):
    specs = [
        ChannelSpec(name=str(n), center_hz=hz, bandwidth_hz=10**digits)
        for n, (hz, digits) in enumerate(channels)
    ]
    plan = planned(*specs, ranges=tuple(f"{low}k:{low + width}k" for low, width in ranges_khz))
    for step in plan.steps:
        for tuning in step.tunings:
            reach = max(tuning.center_hz - step.low_hz, step.high_hz - tuning.center_hz)
            assert reach <= 0.75 * RATE / 2 + 2
        for low, high in (edges(part.piece) for part in step.parts):
            assert step.low_hz - 1 <= low < high <= step.high_hz + 1
    parts = [part for step in plan.steps for part in step.parts]
    for channel in plan.channels:
        own = [part.piece for part in parts if part.channel == channel]
        assert_covers(map(edges, own), *edges(channel))
        assert sum(piece.bandwidth_hz for piece in own) == pytest.approx(channel.bandwidth_hz)
    for low, width in ranges_khz:
        steps = [(step.low_hz, step.high_hz) for step in plan.steps]
        assert_covers(steps, 1e3 * low, 1e3 * (low + width))


@pytest.mark.parametrize(
    ("preset", "channels", "steps", "low", "high"),
    [
        ("airband", 760, 12, 118e6, 136.975e6),
        ("airband-8.33", 2280, 11, 118e6, 136.975e6 + 50e3 / 3),
        ("srd863", 70, 5, 863.05e6, 869.95e6),
        ("fm", 204, 13, 87.6e6, 107.9e6),
    ],
)
def test_each_channel_of_a_preset_is_judged_off_dc(preset, channels, steps, low, high):
    plan = planned(ChannelSpec(preset=preset))
    assert (len(plan.channels), len(plan.steps)) == (channels, steps)
    centers = [channel.center_hz for channel in plan.channels]
    np.testing.assert_allclose(centers, np.linspace(low, high, channels), rtol=0, atol=0.01)
    for step in plan.steps:
        for part in step.parts:
            for tuning in step.off_dc(part):
                assert abs(tuning.center_hz - part.piece.center_hz) > part.piece.bandwidth_hz / 2
    assert max(plan.heard().values()) < 1 / steps < 2.5 * min(plan.heard().values())


def test_the_narrow_airband_has_the_names_that_pilots_dial():
    channels = planned(ChannelSpec(preset="airband-8.33")).channels
    names = [channel.name for channel in (*channels[:4], channels[-1])]
    assert names == ["air118.005", "air118.010", "air118.015", "air118.030", "air136.990"]


def test_television_is_cut_into_parts():
    plan = planned(ChannelSpec(preset="uhf-tv"))
    assert (plan.edges_hz, len(plan.steps)) == (pytest.approx((470e6, 694e6)), 28 * 5)


def test_lone_channels_are_heard_at_both_tunings():
    plan = planned(*(ChannelSpec(center_hz=hz, bandwidth_hz=400e3) for hz in (433.92e6, 868.3e6)))
    assert [len(step.off_dc(step.parts[0])) for step in plan.steps] == [2, 2]
    for step in plan.steps:
        assert all(abs(t.center_hz - step.parts[0].piece.center_hz) > 200e3 for t in step.tunings)


def test_a_range_has_its_own_gain_and_dwell():
    plan = planned(ranges=("863M:864M", Range("88M:89M", gain_db=10, dwell_s=2)), dwell_s=0.5)
    assert [(s.tunings[1].gain_db, s.dwell_s) for s in plan.steps] == [(10, 2), (30, 0.5)]
    assert plan.revisit_s == pytest.approx(2.5 + 2 * 0.07)


@pytest.mark.parametrize(
    ("specs", "table", "words"),
    [
        ([], {}, "nothing to cover"),
        ([ChannelSpec(preset="pmr446")], {"dwell_s": 0.05}, "too short for channel 'pmr1'"),
        ([ChannelSpec(preset="airband-8.33", name=n) for n in "ab"], {}, "more than 4096"),
        ([], {"ranges": ("0:20G",)}, "more than 4096 steps"),
        ([ChannelSpec(preset="ais"), ChannelSpec(count=4)], {}, "divides the ranges"),
    ],
)
def test_refusals(specs, table, words):
    with pytest.raises(InputError, match=words):
        planned(*specs, **table)


def test_a_recordings_tunings_share_out_the_channels():
    tunings = [Tuning(hz, RATE) for hz in (102e6, 100e6, 100.05e6, 110e6)]
    specs = [ChannelSpec(center_hz=101e6, bandwidth_hz=hz, name=str(hz)) for hz in (2e5, 3e6)]
    plan = plan_recorded(INFO, tunings, specs, 1024, None)
    assert [(len(step.tunings), len(step.parts)) for step in plan.steps] == [(2, 2), (1, 1), (1, 0)]
    with pytest.raises(InputError, match="outside the recording's tunings"):
        plan_recorded(INFO, tunings, [ChannelSpec(center_hz=105e6, bandwidth_hz=1e5)], 1024, None)
