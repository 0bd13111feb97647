import numpy as np
import pytest

from sensord.dsp.conditioning.image import ImageCanceller
from tests.support.covariance import noise, tone

COUNT = 1 << 16


def cancelled(samples):
    canceller = ImageCanceller(len(samples))
    return np.hstack([canceller.push(samples.astype(np.complex64)), canceller.flush()])


def power_at(samples, cycles):
    return abs(samples @ tone(-cycles, samples.shape[1]) / samples.shape[1]) ** 2


@pytest.mark.parametrize("start", [0, 20_000])
def test_each_antenna_s_image_goes_from_the_first_sample_of_the_signal(start):
    clean = noise(0, 2, COUNT) + 100 * tone(0.21, COUNT) * (np.arange(COUNT) >= start)
    samples = clean + np.array([[0.03j], [-0.05]]) * clean.conj()
    first = slice(start, start + 4096)
    assert (power_at(samples[:, first], -0.21) > 8).all()
    assert (power_at(cancelled(samples)[:, first], -0.21) < 0.01).all()


def test_a_signal_on_the_image_is_kept():
    clean = noise(0, 1, COUNT) + 100 * tone(0.21, COUNT) + tone(-0.2103, COUNT)
    mended = cancelled(clean + 0.03 * clean.conj())
    assert power_at(mended, -0.2103) == pytest.approx(1, abs=0.1)
    assert power_at(mended, -0.21) < 0.01


@pytest.mark.parametrize("signal", [0, 30 * tone(0.2, COUNT).real, 30 * noise(1, COUNT).real])
def test_noise_and_symmetric_signals_pass_unchanged(signal):
    samples = (noise(0, 1, COUNT) + signal).astype(np.complex64)
    np.testing.assert_array_equal(cancelled(samples), samples)


def test_a_crowded_band_does_not_make_up_an_image():
    samples = noise(0, 1, 16 * COUNT)
    np.testing.assert_array_equal(cancelled(samples), samples)
    spectrum = np.fft.fft(samples).reshape(16, -1) * np.where(np.arange(16) % 5, 6, 1)[:, None]
    crowded = np.fft.ifft(spectrum.reshape(1, -1)).astype(np.complex64)
    np.testing.assert_array_equal(cancelled(crowded), crowded)
