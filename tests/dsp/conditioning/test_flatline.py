import itertools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sensord.dsp.conditioning.flatline import RUN, Flatline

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
