import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sensord.dsp.conditioning.flatline import RUN, STARVED_RUN, Flatline

SIZE = 6000
places = st.integers(0, SIZE)


@given(
    st.lists(st.tuples(places, st.integers(1, 3 * RUN)), max_size=4), st.lists(places, max_size=6)
)
def test_marks_match_a_direct_count_however_the_input_is_cut(runs, cuts):
    samples = np.random.default_rng(0).integers(-1, 2, (2, SIZE)).astype(np.complex64)
    for start, length in runs:
        samples[1, start : start + length] = 5
    original, flatline = samples.copy(), Flatline(2)
    blocks = [samples[:, a:b].copy() for a, b in itertools.pairwise([0, *sorted(cuts), SIZE])]
    marked = np.hstack([flatline.mark(block) for block in blocks])

    windows = np.lib.stride_tricks.sliding_window_view(original, RUN, axis=1)
    expected = original.copy()
    expected[:, RUN - 1 :][(windows == windows[..., :1]).all(axis=2)] = np.nan
    np.testing.assert_array_equal(marked, expected)
    np.testing.assert_array_equal(np.hstack(blocks), original)


def starved(count):
    """8 bits, with noise of a sixth of a step. In the middle, a signal moves the converter."""
    values = np.random.default_rng(1).normal(0, 1 / 6, (2, 2 * count))
    values[:, count : count + 2000] *= 60
    return (values.round() / 128).astype(np.float32).view(np.complex64)


@given(st.lists(st.integers(0, SIZE), max_size=30))
def test_a_starved_input_is_filled_alike_however_it_is_cut(cuts):
    samples, flatline = starved(SIZE), Flatline(2)
    blocks = [block.copy() for block in np.split(samples, sorted(cuts), axis=1)]
    filled = np.hstack([flatline.mark(block) for block in blocks])
    np.testing.assert_array_equal(filled, Flatline(2).mark(samples))
    assert np.isfinite(filled).all() and np.mean(filled != samples) > 0.5


def test_the_rests_get_the_noise_of_rounding_until_the_input_proves_dead():
    samples = np.zeros((1, 2 * STARVED_RUN), np.complex64)
    samples[0, 100] = 1 / 128
    (filled,) = Flatline(1).mark(samples)
    power = np.mean(abs(filled[200:STARVED_RUN]) ** 2)
    assert power == pytest.approx((1 / 6 + 1 / 12) / 128**2, rel=0.02)
    assert np.isnan(filled[STARVED_RUN + 101 :]).all()
