import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from sensord.dsp.spectrogram import Box
from sensord.signals.cells import extent


@pytest.mark.parametrize("snr", [0.1, 1, 30])
def test_evidence_is_the_log_likelihood_ratio_of_two_gamma_variates(snr):
    power, samples = np.array([0.5, 1.2, 8.0]), 12
    on, off = (stats.gamma.logpdf(power, samples, scale=mean / samples) for mean in (1 + snr, 1))
    np.testing.assert_allclose(extent.evidence(power - 1, snr, samples), on - off)


@settings(deadline=None, derandomize=True)
@given(st.lists(st.integers(-9, 6), max_size=40), st.integers(0, 40), st.integers(0, 6))
def test_following_does_not_depend_on_where_the_values_are_cut(values, cut, patience):
    ratios, cut = np.array(values, float), min(cut, len(values))
    reach, deficit, over = extent.follow(ratios[:cut], 0.0, 0, patience)
    if not over:
        further, deficit, over = extent.follow(ratios[cut:], deficit, cut - reach, patience)
        reach = cut + further if further else reach
    assert (reach, deficit, over) == extent.follow(ratios, 0.0, 0, patience)


def test_a_box_at_0_db_is_fitted_from_a_small_seed():
    image = np.random.default_rng(0).exponential(size=(100, 1024))
    image[20:70, 300:420] *= 2
    fitted = extent.fit_box(np.float32(image - 1), Box(40, 48, 320, 352), 1)
    np.testing.assert_allclose(fitted, (20, 70, 300, 420), atol=1)


def test_the_occupied_band_of_a_gaussian_spectrum():
    low, high, total = extent.occupied_band(stats.norm.pdf(np.arange(200) + 0.5, 90, 12), 0.0)
    assert (low, high, total) == pytest.approx((*stats.norm.ppf([0.05, 0.95], 90, 12), 1), abs=0.05)


def test_sidebands_join_a_carrier_and_its_neighbours_in_a_raster_do_not():
    keyed, raster = np.zeros((2, 1024))
    keyed[460:495] = keyed[506:541] = 10
    for spectrum, centre in (keyed, 500), (raster, 470), (raster, 500), (raster, 530):
        spectrum[centre - 2 : centre + 3] = 60, 200, 600, 200, 60
    assert extent.with_sidebands(keyed, 498, 503, 30) == (460, 541)
    assert extent.with_sidebands(raster, 498, 503, 30) == (498, 503)
