import numpy as np
import pytest
from scipy import signal

from sensord.dsp import spectrogram
from sensord.dsp.planes import beam_weights, pack, rewhiten, unpack, whitened_row
from sensord.dsp.spectrum import BINS


def noise(rng, *shape):
    return (rng.standard_normal((*shape, 2), np.float32) / 2**0.5).view(np.complex64)[..., 0]


def test_bins_are_scipys_spectrogram_less_the_offset():
    samples, dc = noise(np.random.default_rng(0), 2, 5 * BINS), np.array([0.5, 2j], np.complex64)
    ours = abs(spectrogram.transform(samples + dc[:, None], dc)) ** 2
    _, _, theirs = signal.spectrogram(
        samples, 1, "hann", BINS, BINS // 2, detrend=False, return_onesided=False
    )
    np.testing.assert_allclose(ours, np.fft.fftshift(theirs, 1).swapaxes(1, 2), atol=1e-3)


@pytest.mark.parametrize(("rows", "bins"), [(1, 2), (1, 32), (4, 4)])
def test_a_cell_of_noise_scatters_as_its_independent_samples_say(rows, bins):
    samples = noise(np.random.default_rng(1), 1, 1024 * BINS + BINS // 2)
    power = abs(spectrogram.transform(samples, np.zeros(1, np.complex64))[0]) ** 2
    cells = power.reshape(-1, 2 * rows, BINS // bins, bins).mean(axis=(1, 3))
    assert 1 / cells.var() == pytest.approx(spectrogram.independent_samples(rows, bins), rel=0.04)


def test_planes_hold_the_whitened_covariance():
    rng = np.random.default_rng(2)
    spectra, mixing = noise(rng, 3, 2, BINS), np.tril(noise(rng, 3, 3), -1) + np.diag([1, 2, 3])
    whitener = pack(mixing)[..., None].repeat(BINS, axis=2)
    planes, heard = np.empty((3, 3, BINS), np.float32), np.empty(BINS, np.float32)
    whitened_row(spectra, 0, whitener, np.empty((2, 3, 2, BINS), np.float32), planes, heard)
    white = mixing @ spectra[:, :, 7]
    expected, direction = white @ white.conj().T / 2, np.exp(1j * np.arange(3)) / 3**0.5
    np.testing.assert_allclose(unpack(planes[..., 7]), expected, atol=1e-4)
    along = np.sum(beam_weights(direction) * planes[..., 7])
    assert along == pytest.approx((direction.conj() @ expected @ direction).real, rel=1e-4)


def test_rewhitening_takes_out_a_small_change():
    change = 0.01 * unpack(np.random.default_rng(3).standard_normal((4, 4)))
    whitener = np.eye(4, dtype=np.float32)[..., None].repeat(BINS, axis=2)
    rewhiten(whitener, pack(change)[..., None].repeat(BINS, axis=2))
    lower = np.tril(unpack(whitener[..., 0]))
    np.testing.assert_allclose(lower @ (np.eye(4) + change) @ lower.conj().T, np.eye(4), atol=2e-3)
