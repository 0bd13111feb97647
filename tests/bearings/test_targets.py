"""Short runs of ``benchmarks/bearings``."""

import shutil
from functools import partial

import pytest

from benchmarks.bearings import accuracy, clips, interference
from benchmarks.detection.bench import Bench
from tests.support.benchmark import check


@pytest.mark.parametrize("kind", accuracy.KINDS)
def test_errors_are_near_the_bound_under_the_noise(kind):
    """So few bursts cannot show that the stated error is not too wide."""
    ratio, null, covered, _ = accuracy.against_bound(kind, -10, Bench(0.1, seed=2))
    assert ratio.holds and null.holds and covered.holds


def test_sixteen_transmitters_each_get_their_own():
    check(partial(interference.sixteen, "events"), 0.1)


@pytest.mark.parametrize("cause", interference.CAUSES)
def test_a_spoilt_bearing_is_null_or_says_so(cause):
    check(partial(interference.spoilt, cause, 10), 0.15)


def test_calibration_brings_the_error_under_a_degree():
    check(interference.calibrated, 0.1)


@pytest.mark.parametrize(
    "case", [("events", 5, False), ("signals", 1, False), ("signals", 5, True)]
)
def test_a_clip_holds_its_transmission(case):
    check(partial(clips.simulated, *case), 0.06)


def test_rtl_433_decodes_the_clips_of_tyre_sensors(recordings):
    if not shutil.which("rtl_433"):
        pytest.skip("needs Debian's package rtl-433")
    check(partial(clips.tyre_sensors, folder=recordings), 1)
