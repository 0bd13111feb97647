import numpy as np
import pytest
from scipy.signal import welch

from sensord.dsp.spectrum import BINS, resample, spectrum_dbfs


def noise(antennas, count):
    return np.random.default_rng(0).standard_normal((antennas, 2 * count), "f4").view("c8")


def test_it_agrees_with_scipy():
    samples = noise(2, 8 * BINS)
    _, power = welch(
        samples, nperseg=BINS, detrend=False, return_onesided=False, scaling="spectrum"
    )
    expected = 10 * np.log10(np.fft.fftshift(power.mean(axis=0)))
    np.testing.assert_allclose(spectrum_dbfs(samples), expected, atol=1e-3)


@pytest.mark.parametrize("count", [100, BINS, 1 << 20])
def test_a_full_scale_tone_reads_zero_at_its_place(count):
    spectrum = spectrum_dbfs(np.exp(-0.5j * np.pi * np.arange(count), dtype="c8")[None])
    assert spectrum.argmax() == BINS // 4
    assert spectrum.max() == pytest.approx(0, abs=0.01)


def test_dead_antennas_are_left_out():
    samples = noise(3, 4 * BINS)
    samples[1], samples[2] = np.nan, 0.5
    np.testing.assert_allclose(spectrum_dbfs(samples), spectrum_dbfs(samples[:1]))
    assert spectrum_dbfs(samples[1:]) is None
    assert spectrum_dbfs(samples[:, :0]) is None


def test_a_coarser_spectrum_does_not_keep_the_fine_one_in_memory():
    """A scan keeps one for each of up to 2,000 tunings."""
    coarse = resample(np.ones(4 * BINS))
    np.testing.assert_allclose(coarse, np.ones(BINS))
    assert coarse.base is None
