import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from sensord.channels.detectors.averaging import Boxcar
from sensord.channels.detectors.eigenvalue import STATISTICS
from sensord.channels.detectors.thresholds import Tail
from sensord.dsp.wishart import gram, wishart_factors
from sensord.errors import InputError
from sensord.frames import State
from sensord.plugins import detector_names, load_detector
from tests.support.scenes import burst, samples_of, states_of

CLASSICAL = detector_names()[1:]


@pytest.fixture(scope="module", params=[1, 2, 5])
def noise(request):
    return samples_of(request.param, 6008)


@pytest.mark.parametrize("average", [1, 4])
@pytest.mark.parametrize("name", CLASSICAL)
def test_the_false_alarm_rate_is_the_one_that_was_set(noise, name, average):
    states = states_of(noise, detector=load_detector(name, 0.03, average=average))[8:]
    # Averaged scores cross the threshold in runs, so fewer of the windows are independent.
    low, high = np.divide(stats.binom.interval(0.9999, 6000 // average, 0.03), 6000 // average)
    assert 0.75 * low < np.mean(states != State.IDLE) < high


@pytest.mark.parametrize("name", CLASSICAL)
def test_averaging_finds_a_fainter_signal(name):
    samples = samples_of(4, 400, burst(300, 400, -16))
    one, many = (
        np.mean(states_of(samples, detector=load_detector(name, 0.01, average=n))[310:340] == 2)
        for n in (1, 10)
    )
    assert one < 0.7 < many


def test_the_statistics_of_a_known_matrix():
    matrix = np.array([[[1, 0.5j], [-0.5j, 1]]])
    found = {name: statistic(matrix)[0] for name, statistic in STATISTICS.items()}
    assert found == pytest.approx(
        {
            "max-min-eigenvalue": np.log(1.5 / 0.5),
            "covariance-absolute-value": 0.5,
            "hadamard": np.sqrt(-np.log(0.75)),
            "top-eigenvalue": 0.5,
        }
    )


@pytest.mark.parametrize("rate", [1e-2, 1e-4, 1e-7])
def test_a_fitted_tail_errs_to_the_safe_side_of_the_exact_one(rate):
    """With two antennas, the magnitude of the coherence of noise is Rayleigh."""
    tail = Tail.fit(stats.rayleigh.rvs(size=50_000, random_state=0))
    assert 0.99 < tail.threshold(rate) / stats.rayleigh.isf(rate) < 1.2


def test_wishart_draws_have_the_moments_of_sample_covariances():
    matrices = gram(wishart_factors(np.random.default_rng(0), 20_000, 3, 50))
    np.testing.assert_allclose(matrices.mean(axis=0), np.eye(3), atol=0.005)
    np.testing.assert_allclose(matrices.var(axis=0), 1 / 50, rtol=0.05)


@given(st.integers(1, 7), st.lists(st.booleans(), min_size=1, max_size=40))
def test_the_boxcar_is_the_mean_since_the_last_unusable_window(windows, usable):
    values = np.random.default_rng(0).normal(size=(len(usable), 1, 3)).astype(np.float32)
    means, counts = Boxcar(windows, 1, 3).push(values, np.array(usable)[:, None])
    run = 0
    for frame, good in enumerate(usable):
        run = min(run + 1, windows) * good
        if run:
            assert counts[frame, 0] == run
            expected = values[frame + 1 - run : frame + 1].mean(axis=0)
            np.testing.assert_allclose(means[frame], expected, atol=1e-6)


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"name": "enrgy"}, "use one of cm-lstm, .*energy"),
        ({"average": 4}, "cm-lstm takes none"),
        ({"name": "energy", "model": "any"}, "takes no model"),
        ({"name": "energy", "average": 10**9}, "1024 or less"),
    ],
)
def test_settings_that_do_not_apply_are_refused(settings, reason):
    with pytest.raises(InputError, match=reason):
        load_detector(**settings).start(1, 2, 1024)
