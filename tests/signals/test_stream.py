"""Blocks, gaps and broken samples."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sensord
from benchmarks.signals import scenes
from sensord.signals.allowance import Allowance
from sensord.sim import Simulator

TOTAL = 500_000
EMITTERS = [
    scenes.burst("ook", -0.2, 0.02, 25, 20_000, 2000),
    scenes.burst("fm", 0.3, 0.05, 20, 0, 25_000),
    scenes.burst("ofdm", 0.05, 0.2, -3, 350_000, 8000),
]


@pytest.fixture(scope="module")
def iq():
    return Simulator(scenes.scene_of(2, EMITTERS, 5)).read(TOTAL)


def reports(iq, *spans):
    sensor = sensord.Sensor(sample_rate_hz=scenes.RATE_HZ, antennas=len(iq), signals=True)
    findings = [sensor.push(iq[:, start:end], start) for start, end in spans or [(0, None)]]
    return [signal for part in (*findings, sensor.pause()) for signal in part.signals]


def of_the_station(signals):
    return [s for s in signals if s.kind == "end" and abs(s.center_hz - 720e3) < 5e3]


@pytest.fixture(scope="module")
def whole(iq):
    return reports(iq)


def test_each_signal_starts_and_then_ends_under_one_id(whole):
    kinds = {}
    for signal in whole:
        kinds.setdefault(signal.id, []).append(signal.kind)
    assert list(kinds.values()) == [["start", "end"]] * 3
    assert all(signal.level_dbfs < 0 for signal in whole)


@settings(max_examples=6, deadline=None, derandomize=True)
@given(st.sets(st.integers(1, TOTAL - 1), min_size=1, max_size=30))
def test_signals_do_not_depend_on_how_the_stream_is_cut(iq, whole, cuts):
    assert reports(iq, *itertools.pairwise([0, *sorted(cuts), TOTAL])) == whole


def test_a_gap_cuts_a_signal_short_and_it_is_found_again(iq):
    before, after = of_the_station(reports(iq, (0, 300_000), (320_000, TOTAL)))
    assert (before.end_sample, before.cut_short, after.start_sample) == (300_000, True, 320_000)
    assert after.level_dbfs == pytest.approx(before.level_dbfs, abs=0.5)


def test_the_antenna_that_is_left_goes_on(iq):
    broken = iq.copy()
    broken[0, 280_000:] = np.nan
    before, after = of_the_station(reports(broken))
    assert (before.ended_by, before.end_sample) == ("unknown", after.start_sample)


@pytest.mark.filterwarnings("error")
@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.sampled_from([1, 2]),
    st.sampled_from([10, 4500, 40_000, 300_000]),
    st.lists(
        st.tuples(
            st.floats(0, 1),
            st.sampled_from([1, 700, 50_000, TOTAL]),
            st.sampled_from([0, 1e-6, 1e4, np.nan]),
            st.sampled_from([0, slice(None)]),
        ),
        max_size=3,
    ),
)
def test_whatever_the_samples_every_report_is_sound(iq, antennas, length, faults):
    broken = iq[:antennas, :length].copy()
    for place, count, factor, which in faults:
        broken[which, int(place * length) :][..., :count] *= factor
    signals = reports(broken)
    ends = [signal for signal in signals if signal.kind == "end"]
    assert len(signals) == 2 * len(ends) == 2 * len({signal.id for signal in ends})
    for signal in ends:
        assert 0 <= signal.start_sample < signal.end_sample <= length
        assert abs(signal.center_hz) <= 1.21e6 and 0 < signal.bandwidth_hz <= 2.4e6
        assert np.isfinite([signal.snr_db, signal.level_dbfs]).all()


def test_an_allowance_gives_two_seconds_at_once_and_then_its_rate():
    allowance = Allowance(10)
    assert sum(allowance.spend(100 + n / 1000) for n in range(5001)) == pytest.approx(70, abs=1)
