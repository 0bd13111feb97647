"""Waveforms, arrays, fading and traffic, against their formulas."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal, special, stats

from sensord.sim import Air, Emitter, Scene, Traffic, coverage, kernels
from sensord.sim.waveforms import WAVEFORMS

N = 1 << 17


def on_air(count=N, *, scene=None, **emitter):
    scene = Scene(sample_rate_hz=1.0, emitters=(Emitter(**emitter),), **scene or {})
    return Air(scene).signal(0, count)


def power(samples):
    return np.mean(np.abs(samples) ** 2, axis=-1)


def test_noise_is_circular_white_and_gaussian():
    noise = np.zeros(N, np.complex64)
    kernels.add_gaussian(7, 0, 2.0, noise)
    assert stats.kstest(np.abs(noise) ** 2 / 4, "expon").pvalue > 0.01
    assert stats.kstest(np.angle(noise), "uniform", (-np.pi, 2 * np.pi)).pvalue > 0.01
    lags = [np.mean(noise[lag:] * noise[:-lag].conj()) for lag in range(1, 20)]
    assert np.abs([np.mean(noise**2), *lags]).max() < 4 * 4 / N**0.5


def test_phasors_match_the_exponential():
    cycles = np.random.default_rng(0).uniform(-1e4, 1e4, 10_000)
    np.testing.assert_allclose(kernels.phasors(cycles), np.exp(2j * np.pi * cycles), atol=2e-6)


@pytest.mark.parametrize("waveform", [name for name in WAVEFORMS if name != "ssb-speech"])
@pytest.mark.parametrize("bandwidth", [1.0, 0.2])
def test_each_waveform_has_the_power_of_its_snr(waveform, bandwidth):
    """That of SSB shows only over many pauses, so it has a longer test of its own."""
    samples = on_air(waveform=waveform, bandwidth_hz=bandwidth, snr_db=-7)
    assert power(samples) == pytest.approx(10**-0.7, rel=0.03)


def test_snr_can_be_stated_in_a_channel():
    assert power(on_air(snr_db=10, noise_bandwidth_hz=0.01)) == pytest.approx(0.1, rel=1e-4)


@pytest.mark.parametrize(
    ("waveform", "share"),
    {
        "qpsk": 0.77,  # the main lobe of a rectangular pulse is twice the symbol rate
        "qpsk-rrc": 0.999,
        "ofdm": 0.98,
        "noise": 0.98,
        "fm": 0.99,
        "fsk": 0.99,
        "bpsk-rrc": 0.999,
        "16qam-rrc": 0.999,
        "fsk-wide": 0.98,
        "gfsk": 0.99,
        "4fsk": 0.999,
        "chirp": 0.98,
        "ook": 0.92,
        "carrier": 0.999,
    }.items(),
)
def test_each_waveform_lies_at_its_offset_and_within_its_bandwidth(waveform, share):
    (samples,) = on_air(waveform=waveform, offset_hz=-0.25, bandwidth_hz=0.1)
    frequency, density = signal.welch(samples, nperseg=4096, return_onesided=False, detrend=False)
    assert density[abs(frequency + 0.25) <= 0.05].sum() / density.sum() >= share
    if waveform not in ("carrier", "4fsk"):  # P25 leaves most of its channel empty
        assert density[abs(frequency + 0.25) <= 0.01].sum() / density.sum() < 0.7


def test_a_cell_sends_pilots_alone_in_two_symbols_of_seven_on_every_sixth_subcarrier():
    """Over the whole band, its symbols are 1,024 samples and a prefix of 72."""
    (samples,) = on_air(
        waveform="cell",
    )
    symbols = samples[: 70 * 1096].reshape(10, 7, 1096)[..., 36:-36]
    grid = np.mean(abs(np.fft.fft(symbols)) ** 2, axis=0)[:, 1:301]
    expected = np.zeros((7, 301), bool)
    expected[0, 0::6] = expected[4, 3::6] = True
    np.testing.assert_array_equal(grid > grid.max() / 10, expected[:, 1:])


def test_a_cell_with_data_fills_8_of_its_75_blocks():
    (samples,) = on_air(280 * 1096, waveform="cell-data")
    grid = abs(np.fft.fft(samples.reshape(20, 14, 1096)[..., 36:-36])) ** 2
    between_pilots = np.roll(grid, 450, axis=2)[:, 1:4, :900] > grid.max() / 10
    filled = between_pilots.reshape(20, 3, 75, 12).mean(axis=(1, 3))
    assert set(np.sum(filled > 0.9, axis=1)) == set(np.sum(filled > 0, axis=1)) == {8}
    assert len(np.unique(filled, axis=0)) == 20


def test_echoes_keep_the_power_and_die_away_over_the_delay_spread():
    """A white signal's autocorrelation is that of the taps: |r(k)|² falls as exp(-k / spread)."""
    squares = np.zeros(17)
    for seed in range(100):
        (samples,) = on_air(1 << 14, scene={"seed": seed}, delay_spread_samples=8)
        assert power(samples) == pytest.approx(1, abs=0.05)
        squares += abs(np.fft.ifft(abs(np.fft.fft(samples)) ** 2)[:17]) ** 2
    slope, _ = np.polyfit(np.arange(1, 17), np.log(squares[1:]), 1)
    assert -1 / slope == pytest.approx(8, rel=0.15)


def test_band_wide_qpsk_is_one_of_four_symbols_a_sample():
    symbols, counts = np.unique(np.round(on_air() * 2**0.5, 3), return_counts=True)
    assert set(symbols) == {1 + 1j, 1 - 1j, -1 + 1j, -1 - 1j}
    assert stats.chisquare(counts).pvalue > 0.01


def test_ofdm_repeats_its_cyclic_prefix():
    symbols = on_air(8000, waveform="ofdm").reshape(-1, 80)
    np.testing.assert_array_equal(symbols[:, :16], symbols[:, -16:])


@pytest.mark.parametrize("waveform", ["fm", "fsk"])
def test_frequency_modulation_has_a_constant_envelope_and_its_deviation(waveform):
    (samples,) = on_air(waveform=waveform, bandwidth_hz=0.06, ramp_samples=0)
    np.testing.assert_allclose(abs(samples), 1, atol=1e-5)
    frequency = np.angle(samples[1:] * samples[:-1].conj()) / (2 * np.pi)
    assert frequency.std() == pytest.approx(0.06 / 6, rel=0.1)


@pytest.mark.parametrize("waveform", WAVEFORMS)
def test_a_waveform_is_continuous_across_reads(waveform):
    scene = Scene(sample_rate_hz=1, emitters=(Emitter(waveform=waveform, bandwidth_hz=0.13),))
    air = Air(scene)
    pieces = [air.signal(a, b - a) for a, b in itertools.pairwise([0, 1, 30, 777, 5000])]
    np.testing.assert_allclose(np.hstack(pieces), Air(scene).signal(0, 5000), atol=1e-4)


@pytest.mark.parametrize(
    ("array", "x", "y"),
    [
        ("linear", [0, 0.5, 1, 1.5], [0, 0, 0, 0]),
        ("circular", np.array([1, 0, -1, 0]) / 8**0.5, np.array([0, 1, 0, -1]) / 8**0.5),
        (((0, 0), (0.3, 0.1), (-2, 1), (0, 5)), [0, 0.3, -2, 0], [0, 0.1, 1, 5]),
    ],
)
def test_a_plane_wave_reaches_each_antenna_with_the_phase_of_its_path(array, x, y):
    samples = on_air(1, scene={"antennas": 4, "array": array}, waveform="carrier", direction_deg=30)
    path = np.multiply(x, 0.5) + np.multiply(y, 0.75**0.5)
    np.testing.assert_allclose(samples[:, 0], np.exp(2j * np.pi * path), atol=1e-5)


def test_each_burst_comes_from_the_direction_that_the_truth_gives():
    traffic = Traffic(on_samples=20, off_samples=20, slot_samples=1)
    scene = Scene(antennas=2, emitters=(Emitter(traffic=traffic),))
    samples, bursts = Air(scene).signal(0, 4000), scene.bursts(4000)
    lit = np.zeros(4000, bool)
    for burst in bursts:
        lit[burst.start_sample : burst.end_sample] = True
        first, second = samples[:, burst.start_sample]
        expected = np.exp(1j * np.pi * np.sin(np.radians(burst.direction_deg)))
        assert second / first == pytest.approx(expected, abs=1e-5)
    np.testing.assert_array_equal(samples[0] != 0, lit)
    assert stats.kstest([b.direction_deg for b in bursts], "uniform", (-180, 360)).pvalue > 0.01


@pytest.mark.parametrize(
    ("fading", "law"),
    [("rayleigh", stats.rayleigh(scale=0.5**0.5)), ("rician", stats.rice(8**0.5, scale=0.1**0.5))],
)
def test_fading_amplitudes_follow_their_law(fading, law):
    traffic = Traffic(on_samples=1, off_samples=1, slot_samples=1, law="periodic")
    samples = on_air(1000, waveform="carrier", fading=fading, traffic=traffic)
    assert stats.kstest(abs(samples[0, ::2]), law.cdf).pvalue > 0.01


def test_fading_decorrelates_as_in_clarkes_model():
    traffic = Traffic(on_samples=100, off_samples=100, slot_samples=100, law="periodic")
    samples = on_air(
        80_000, waveform="carrier", fading="rayleigh", doppler_hz=0.01, traffic=traffic
    )
    bursts = samples.reshape(-1, 200)[:, :100]
    correlation = np.mean(bursts * bursts[:, :1].conj(), axis=0)
    np.testing.assert_allclose(correlation, special.j0(0.02 * np.pi * np.arange(100)), atol=0.15)


@pytest.mark.parametrize(
    ("law", "median", "longest"),
    [("periodic", 20, 20), ("geometric", 14, 150), ("pareto", 20 / 3 * 2 ** (2 / 3), 1000)],
)
def test_traffic_follows_its_law_in_whole_slots(law, median, longest):
    traffic = Traffic(on_samples=2000, off_samples=6000, slot_samples=100, law=law)
    spans = np.array(list(itertools.islice(traffic.spans(0, np.random.default_rng(1)), 20_000)))
    assert not np.any(spans % 100)
    on, off = (spans[:, 1] - spans[:, 0]) / 100, (spans[1:, 0] - spans[:-1, 1]) / 100
    assert (on.mean(), off.mean()) == pytest.approx((20, 60), rel=0.1)
    assert np.median(on) == pytest.approx(median, abs=0.6)
    assert on.max() >= longest


@given(st.lists(st.tuples(st.integers(0, 90), st.integers(0, 30))), st.integers(1, 20))
def test_coverage_counts_the_samples_under_any_burst(spans, window):
    bursts = [(start, start + length) for start, length in spans]
    lit = np.zeros(150)
    for start, end in bursts:
        lit[start:end] = 1
    starts = np.arange(130)
    expected = [lit[start : start + window].mean() for start in starts]
    np.testing.assert_allclose(coverage(bursts, starts, starts + window), expected)
