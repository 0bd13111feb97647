import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sensord.channels.occupancy import Occupancy
from sensord.frames import Channel, ChannelGroup, DecisionBatch, State

PLAN = [Channel(name, 0, 1) for name in "abc"]
FRAMES = st.lists(st.tuples(st.integers(1, 20), st.sampled_from(State)), min_size=1, max_size=8)


@given(FRAMES, FRAMES, st.integers(0, 50), st.integers(0, 200))
def test_the_sums_are_a_count_of_single_samples(outer, middle, first, stop):
    occupancy, expected = Occupancy(3, first, stop), np.zeros((2, 3))
    for frames, rows in ((outer, [0, 2]), (middle, [1])):
        new, states = np.array(frames).T.copy()
        state = np.tile(states[:, None], len(rows)).astype(np.uint8)
        group, end = ChannelGroup.of([PLAN[row] for row in rows], PLAN), new.cumsum()
        occupancy.add(DecisionBatch(group, end - 30, end, new, state, None, None, None, None))
        samples = np.repeat(states, new)[first:stop]
        expected[:, rows] = [
            [np.sum(samples != State.UNKNOWN)],
            [np.sum(samples == State.OCCUPIED)],
        ]
    np.testing.assert_array_equal(occupancy.sums(), expected)
