import itertools
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sensord.errors import InputError
from sensord.frames import Channel, IQBlock, State, StreamInfo
from sensord.overlap import overlapped
from sensord.pipeline import Pipeline
from sensord.plugins import detector_names, load_detector
from sensord.sim import Emitter
from tests.support.scenes import WINDOW, burst, outcome_of, pipeline_for, samples_of, states_of

UNKNOWN, IDLE, OCCUPIED = State


@pytest.fixture(scope="module")
def troubled():
    samples = samples_of(2, 90, burst(30, 40), burst(60, 75, -6))
    samples[:, 45 * WINDOW : 48 * WINDOW + 100] = 0
    samples[1, 52 * WINDOW + 7] = np.nan
    return samples


@pytest.mark.parametrize(
    "plan", [{}, {"hop": 300}, {"channels": 4, "window": 256}], ids=["band", "overlap", "channels"]
)
@settings(max_examples=10)
@given(cuts=st.lists(st.integers(0, 90 * WINDOW), max_size=40))
def test_findings_do_not_depend_on_how_the_input_is_cut(troubled, plan, cuts):
    whole = outcome_of(pipeline_for(2, **plan), troubled)
    edges = itertools.pairwise([0, *sorted(cuts), troubled.shape[1]])
    blocks = [IQBlock(troubled[:, start:end].copy(), start) for start, end in edges]
    pipeline = pipeline_for(2, **plan)
    for warm_cache in pipeline.cache_warmers():
        warm_cache()
    cut = outcome_of(pipeline, blocks)
    for name in ("start_sample", "end_sample", "new_samples", "state", "score", "snr_db"):
        np.testing.assert_array_equal(getattr(cut, name), getattr(whole, name), name)
    assert cut.events == whole.events != []


@pytest.mark.parametrize("ignore", [[], [(1e5, 1.1e5)]])
def test_running_ahead_on_other_threads_changes_nothing(ignore):
    """The stream has a signal that is always on and so is reviewed, clipping, and gaps."""
    steady = Emitter(snr_db=0, offset_hz=-3e5, bandwidth_hz=5e4)
    samples = samples_of(2, 2500, steady, burst(300, 340, 40), burst(900, 990, -3))
    samples = samples.view(np.float32).clip(-1, 1).view(np.complex64)
    firsts = [first for n, first in enumerate(range(0, 2500 * WINDOW, 30_001)) if n % 40 != 20]
    blocks = [IQBlock(samples[:, first : first + 30_001].copy(), first) for first in firsts]
    one, other = (pipeline_for(2, channels=8, window=128, ignore=ignore) for _ in range(2))
    for block, (taken, ahead) in zip(blocks, overlapped(blocks, *other.stages()), strict=True):
        in_turn = one.push(block)
        assert taken is block
        assert (ahead.events, ahead.peak) == (in_turn.events, in_turn.peak)
        for ours, theirs in zip(ahead.decisions, in_turn.decisions, strict=True):
            np.testing.assert_array_equal(ours.score, theirs.score)
            np.testing.assert_array_equal(ours.end_sample, theirs.end_sample)


def test_a_block_too_long_for_the_cache_gives_the_findings_of_its_parts():
    samples = samples_of(5, 300, burst(120, 140))
    parts = [IQBlock(samples[:, n : n + 9000].copy(), n) for n in range(0, 300 * WINDOW, 9000)]
    whole, cut = (outcome_of(pipeline_for(5, channels=4), given) for given in (samples, parts))
    np.testing.assert_array_equal(whole.score, cut.score)
    assert whole.events == cut.events != []


@pytest.mark.parametrize("name", detector_names())
def test_every_detector_finds_a_burst_in_the_warm_up(name):
    states = states_of(samples_of(3, 60, burst(30, 40)), detector=load_detector(name, 1e-5))
    assert states.tolist() == [IDLE] * 30 + [OCCUPIED] * 10 + [IDLE] * 20


@pytest.mark.parametrize("hop", [WINDOW, 256, 300])
def test_new_samples_count_each_sample_once(hop):
    outcome = outcome_of(pipeline_for(1, hop=hop), samples_of(1, 30))
    assert set(np.diff(outcome.start_sample)) == {hop}
    assert outcome.new_samples.sum() == outcome.end_sample[-1]


def test_a_gap_is_one_unknown_frame_and_cuts_the_event_short():
    samples = samples_of(2, 80, burst(20, 35))
    before, after = 30 * WINDOW + 100, 50 * WINDOW + 5
    blocks = IQBlock(samples[:, :before].copy(), 0), IQBlock(samples[:, after:].copy(), after)
    outcome = outcome_of(pipeline_for(2), blocks)
    assert (outcome.start_sample[30], outcome.end_sample[30]) == (30 * WINDOW, after)
    assert outcome.state[29:33, 0].tolist() == [OCCUPIED, UNKNOWN, IDLE, IDLE]
    assert (outcome.events[-1].end_sample, outcome.events[-1].cut_short) == (30 * WINDOW, True)


@pytest.mark.parametrize("plan", [{}, {"channels": 4, "window": 256}], ids=["band", "channels"])
@pytest.mark.parametrize("value", [0, np.nan, np.inf, 0.25 - 0.5j])
@pytest.mark.parametrize("first", [0, 30])
def test_dead_input_is_unknown_and_the_stream_recovers(plan, value, first):
    samples = samples_of(2, 100, burst(80, 90, 3))
    samples[:, first * WINDOW : 50 * WINDOW] = value
    outcome = outcome_of(pipeline_for(2, **plan), samples)
    assert (outcome.state[first + 1 : 49] == UNKNOWN).all()
    assert (outcome.state[62:78] == IDLE).all()
    assert (outcome.state[81:89] == OCCUPIED).all()


def test_the_other_antennas_carry_on_without_a_dead_one():
    samples = samples_of(3, 120, burst(60, 70))
    samples[1, 30 * WINDOW : 90 * WINDOW] = 0
    pipeline = pipeline_for(3)
    outcome = outcome_of(pipeline, samples[:, : 80 * WINDOW].copy())
    assert pipeline.dead_antennas == (1,)
    assert outcome.state[45:, 0].tolist() == [IDLE] * 15 + [OCCUPIED] * 10 + [IDLE] * 10
    outcome = outcome_of(pipeline, [IQBlock(samples[:, 80 * WINDOW :].copy(), 80 * WINDOW)])
    assert pipeline.dead_antennas == ()
    assert (outcome.state[-15:] == IDLE).all()


@pytest.mark.parametrize("snr_db", [-5, 0, 20, 60])
def test_the_snr_is_that_of_the_signal(snr_db):
    outcome = outcome_of(pipeline_for(4), samples_of(4, 100, burst(60, 90, snr_db)))
    assert outcome.snr_db[60:90].mean() == pytest.approx(snr_db, abs=0.5)
    assert (outcome.state[91:] == IDLE).all()  # the receiver's filter rings into window 90


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_the_scale_of_the_samples_does_not_matter(scale):
    samples = samples_of(2, 60, burst(30, 40, -5))
    np.testing.assert_array_equal(states_of(samples * np.float32(scale)), states_of(samples))


def test_the_latest_covariance_is_the_formula_s():
    samples, pipeline = samples_of(3, 2), pipeline_for(3)
    assert pipeline.covariance(0) is None
    pipeline.push(IQBlock(samples, 0))
    expected = np.cov(samples[:, WINDOW:], bias=True)
    np.testing.assert_allclose(pipeline.covariance(0), expected, atol=1e-7)


@pytest.mark.parametrize(
    ("antennas", "channels", "window", "reason"),
    [(41, 1, 1024, "1 to 40"), (40, 1, 64, "160 or more"), (40, 512, 1 << 20, "limit is 1 GiB")],
)
def test_limits_are_refused_before_allocating(antennas, channels, window, reason):
    plan = [Channel(str(n), 0, 1e3, window, window) for n in range(channels)]
    with pytest.raises(InputError, match=reason):
        Pipeline(StreamInfo(antennas, 1e6), plan, load_detector())


def test_detection_never_imports_torch():
    code = (
        "import sys, sensord.cli.run, sensord.cli.detect; from tests.support.scenes import *;"
        "assert states_of(samples_of(2, 30, burst(20, 30)))[-1] == 2;"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
