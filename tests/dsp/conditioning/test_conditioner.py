import itertools

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from sensord.dsp.conditioning import Conditioner
from sensord.sim import Emitter, Receiver
from tests.support.covariance import noise
from tests.support.scenes import WINDOW, samples_of

COUNT = 12 * WINDOW
FAULTS = Receiver(impulses_per_sample=2e-3, image_db=-30, bits=8)
CARRIER = Emitter(waveform="carrier", snr_db=31, offset_hz=2e5, bursts=((5000, 9000),))


def conditioned(samples, cuts):
    conditioner = Conditioner(2, COUNT, image=True)
    conditioner.restart(777)
    parts = [samples[:, a:b] for a, b in itertools.pairwise([0, *sorted(cuts), COUNT])]
    out = np.hstack([*map(conditioner.push, parts), conditioner.flush()])
    starts = 777 + np.arange(0, COUNT, WINDOW)
    return out, conditioner.clipping.distortion(starts, starts + WINDOW, 0.1)


@given(st.integers(200, 999), st.integers(0, 10**6))
def test_the_peak_is_the_largest_value_of_a_live_antenna(count, place):
    samples = 0.01 * noise(0, 3, count)
    samples[0], samples.view(np.float32)[2, place % (2 * count)] = np.nan, -0.75
    conditioner = Conditioner(3, COUNT, image=False)
    conditioner.push(samples)
    assert conditioner.peak == 0.75


@settings(max_examples=40)
@given(st.lists(st.integers(0, COUNT), max_size=60))
def test_nothing_depends_on_how_the_input_is_cut(cuts):
    samples = samples_of(2, 12, CARRIER, receiver=FAULTS)
    given = samples.copy()
    whole, cut = conditioned(samples, []), conditioned(samples, cuts)
    np.testing.assert_array_equal(samples, given)
    assert whole[0].shape == samples.shape
    assert np.mean(whole[0] != samples) > 0.5 and whole[1].any()
    np.testing.assert_array_equal(cut[0], whole[0])
    np.testing.assert_array_equal(cut[1], whole[1])
