import numpy as np
import pytest
from scipy import linalg, signal

from sensord.dsp.conditioning.clicks import ClickCutter, _burg, _levinson
from tests.support.covariance import noise, tone

AT = 3003


def cut(samples):
    cutter, samples = ClickCutter(len(samples)), samples.astype(np.complex64)
    return np.hstack([cutter.push(samples), cutter.flush()])


def with_click(samples, level_db=30, length=5, at=AT):
    phases = np.exp(1j * np.angle(noise(1, len(samples), 1) * noise(2, length)))
    samples = samples.copy()
    samples[:, at : at + length] += 10 ** (level_db / 20) * phases
    return samples


def energy(samples):
    return np.sum(abs(samples) ** 2) / len(samples)


@pytest.mark.parametrize("antennas", [1, 5])
@pytest.mark.parametrize("length", [1, 5, 20])
def test_a_click_is_cut_down_to_the_noise(antennas, length):
    clean = noise(0, antennas, 6000)
    near = slice(AT - 20, AT + 44)
    assert energy(cut(with_click(clean, length=length))[:, near]) < 1.5 * energy(clean[:, near])


@pytest.mark.parametrize("at", [0, 20, 95])
def test_a_click_in_the_very_first_samples_is_cut(at):
    assert abs(cut(with_click(noise(0, 2, 6000), at=at))).max() < 5


def test_a_carrier_is_carried_on_under_the_click():
    """Blanking the same samples would leave an error of 800 or more."""
    clean = noise(0, 1, 6000) + 10 * tone(0.123, 6000)
    assert energy(cut(with_click(clean, 40)) - clean) < 60


def test_the_antennas_stay_coherent():
    steering = np.exp(1j * np.array([[0.0], [1.0], [2.5]]))
    samples = steering * with_click(noise(0, 1, 6000))
    mended = cut(samples)
    assert energy(mended) < energy(samples) - 4000
    np.testing.assert_allclose(mended, steering * mended[0], atol=1e-4)


def test_a_dead_antenna_does_not_hide_a_click():
    samples = with_click(noise(0, 2, 6000))
    samples[0] = np.nan
    assert abs(cut(samples)[1]).max() < 5


def adsb():
    chips = np.random.default_rng(0).integers(2, size=56)
    return np.r_[1, 0, 1, 0, 0, 0, 0, 1, 0, 1, np.zeros(6), np.c_[chips, 1 - chips].ravel()]


@pytest.mark.parametrize(
    "pulse",
    [adsb(), tone(0.2, 24), np.tile(np.r_[tone(0.1, 12), np.zeros(12)], 40)],
    ids=["ADS-B", "one OOK pulse", "OOK"],
)
def test_pulses_are_signals(pulse):
    samples = noise(0, 1, 6000)
    samples[0, AT : AT + len(pulse)] += 20 * pulse
    np.testing.assert_array_equal(cut(samples)[:, AT:], samples[:, AT:])


@pytest.mark.parametrize("width", [0.02, 0.1, 0.3])
def test_a_strong_signal_s_peaks_do_not_splatter(width):
    strong = 300 * signal.lfilter(
        signal.firwin(255, width, window=("kaiser", 10)), 1, noise(1, 1 << 17)
    )
    samples = (strong + noise(0, 1 << 17))[np.newaxis]
    frequencies, power = signal.welch(cut(samples)[0], return_onesided=False, window="blackman")
    assert power[abs(frequencies) > 0.3].mean() == pytest.approx(1, abs=0.03)


def test_noise_far_under_one_step_is_left_alone():
    samples = np.round(0.25 * noise(0, 1, 50_000).view(np.float32)).view(np.complex64)
    np.testing.assert_array_equal(cut(samples), samples)


def test_levinson_solves_a_toeplitz_system():
    taps, right = noise(0, 9).astype(complex), noise(1, 9).astype(complex)
    column, out = np.correlate(taps, taps, "full")[8:].copy(), np.empty(9, complex)
    _levinson(column, right, out)
    np.testing.assert_allclose(linalg.toeplitz(column) @ out, right, atol=1e-9)


def test_burg_recovers_an_autoregressive_process():
    poles = [1, -0.9j, -0.3]
    rows = signal.lfilter([1], poles, noise(0, 400, 300).astype(complex))[:, 150:].copy()
    model, variance = _burg(rows)
    np.testing.assert_allclose(model, np.r_[poles, np.zeros(10)], atol=0.03)
    assert variance == pytest.approx(1, abs=0.03)
