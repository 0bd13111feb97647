"""Each receiver fault, measured in the IQ that it gives."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal, special

from sensord.sim import (
    TEST_RECEIVER,
    Emitter,
    Hump,
    NoiseStep,
    Receiver,
    Scene,
    Simulator,
    Spur,
    Traffic,
)

N = 1 << 18
SCATTER = 4 / N**0.5


def noise(antennas=1, count=N, **faults):
    receiver = Receiver(**{"noise_dbfs": 0} | faults)
    return Simulator(Scene(antennas=antennas, sample_rate_hz=1, receiver=receiver)).read(count)


def decibels(samples):
    return 10 * np.log10(np.mean(np.abs(samples) ** 2, axis=-1))


def test_an_ideal_receiver_has_independent_noise_at_its_level():
    samples = noise(3, noise_dbfs=-20)
    np.testing.assert_allclose(100 * np.cov(samples), np.eye(3), atol=SCATTER)


def test_gains_spread_evenly():
    levels = np.sort(decibels(noise(5, gain_spread_db=2)))
    np.testing.assert_allclose(levels, [-2, -1, 0, 1, 2], atol=0.05)


def test_dc_has_its_level():
    np.testing.assert_allclose(abs(noise(2, dc_db=-3).mean(axis=1)), 10**-0.15, atol=SCATTER)


def test_colour_gives_the_autocorrelation_of_its_taps():
    taps = np.array(TEST_RECEIVER.colour)
    (samples,) = noise(colour=TEST_RECEIVER.colour)
    measured = [np.vdot(samples[: N - lag], samples[lag:]) / N for lag in range(5)]
    expected = np.append(np.correlate(taps, taps, "full")[3:], 0) / np.sum(taps**2)
    np.testing.assert_allclose(measured, expected, atol=SCATTER)


def test_shared_noise_gives_its_coherence_and_adds_no_power():
    expected = 0.05 + 0.95 * np.eye(4)
    np.testing.assert_allclose(abs(np.cov(noise(4, coherence=0.05))), expected, atol=SCATTER)


def test_the_gain_drifts_along_a_sine():
    parts = noise(count=16 * N, drift_db=1, drift_samples=16 * N).reshape(64, -1)
    expected = np.sin(2 * np.pi * (np.arange(64) + 0.5) / 64)
    np.testing.assert_allclose(decibels(parts), expected, atol=0.07)


def test_a_spur_has_its_frequency_and_level():
    spectrum = np.fft.fft(noise(2, spurs=(Spur(offset_hz=0.125, level_db=-10),))) / N
    np.testing.assert_allclose(abs(spectrum[:, N // 8]), 0.1**0.5, atol=SCATTER)


def test_a_noise_step_starts_on_its_sample():
    stepped = noise(noise_steps=(NoiseStep(sample=40_001, change_db=20),))
    np.testing.assert_allclose(
        stepped / noise(), np.where(np.arange(N) < 40_001, 1, 10)[None], 1e-5
    )


def test_impulses_come_at_their_rate_and_level_on_all_antennas():
    samples = noise(2, impulses_per_sample=1e-3, impulse_db=40)
    loud = abs(samples) > 20
    assert np.mean(loud[0] != loud[1]) < 1e-4
    assert loud.mean() == pytest.approx(4e-3, rel=0.2)
    assert np.median(abs(samples[loud])) == pytest.approx(100, rel=0.01)


def density_db(cycles, start=0, **faults):
    frequencies, density = signal.welch(
        noise(count=start + N, **faults)[0, start:],
        nperseg=200,
        detrend=False,
        return_onesided=False,
    )
    return 10 * np.log10(np.interp(cycles, frequencies, density, period=1))


def test_a_passband_and_a_hump_shape_the_spectrum():
    np.testing.assert_allclose(density_db([0, -0.17, 0.17], passband=0.4), 0, atol=0.4)
    assert density_db([-0.23, 0.23], passband=0.4).max() < -40
    humped = density_db([0, 0.05], hump_db=20, hump_width=0.1)
    np.testing.assert_allclose(humped, [20, 17], atol=0.4)


def test_humps_are_bells_in_decibels_that_add_up():
    humps = Hump(offset=-0.2, width=0.2, height_db=10), Hump(offset=0.1, width=0.3, height_db=-4)
    cycles = np.linspace(-0.45, 0.45, 19)
    bells = [
        h.height_db * np.exp(-4 * np.log(2) * ((cycles - h.offset) / h.width) ** 2) for h in humps
    ]
    np.testing.assert_allclose(density_db(cycles, humps=humps), sum(bells), atol=0.4)


def test_a_hump_leaves_the_signals_as_they_are():
    receiver = Receiver(noise_dbfs=0, humps=(Hump(offset=0.125, height_db=10),))
    carrier = Emitter(waveform="carrier", offset_hz=0.125, snr_db=20)
    (samples,) = Simulator(Scene(sample_rate_hz=1, emitters=(carrier,), receiver=receiver)).read(N)
    assert abs(np.fft.fft(samples)[N // 8]) / N == pytest.approx(10, rel=0.01)


def test_a_passband_off_centre_falls_10_db_in_a_fiftieth_of_the_band_to_its_stopband():
    cycles = [0.12, 0.2, 0.28, 0.06, 0.34, -0.3, -0.1, 0.45]
    measured = density_db(cycles, passband=0.2, passband_offset=0.2, stopband_db=-40)
    np.testing.assert_allclose(measured[:3], 0, atol=0.4)
    np.testing.assert_allclose(measured[3:5], -20, atol=1)
    np.testing.assert_allclose(measured[5:], -40, atol=0.4)


def test_a_tilt_is_straight_in_decibels_once_it_has_begun():
    cycles, tilt = np.linspace(-0.45, 0.45, 10), {"tilt_db": 6, "tilt_sample": N}
    np.testing.assert_allclose(density_db(cycles, **tilt), 0, atol=0.4)
    np.testing.assert_allclose(density_db(cycles, N, **tilt), 6 * cycles, atol=0.4)


def test_the_agc_holds_a_burst_to_its_level_and_recovers_at_its_rate():
    def gains_db(**agc):
        burst = Emitter(waveform="carrier", offset_hz=0.1, snr_db=40, bursts=((8192, 16_384),))
        receiver = Receiver(noise_dbfs=0, **agc)
        scene = Scene(sample_rate_hz=1, emitters=(burst,), receiver=receiver)
        return 20 * np.log10(abs(Simulator(scene).read(N // 4)[0]))

    time = np.arange(N // 4)
    expected = np.where(time < 8192, 0, (1e-3 * (time - 16_384)).clip(0, 30) - 30)
    np.testing.assert_allclose(
        gains_db(agc_db=10, agc_db_per_s=1e-3) - gains_db(), expected, atol=0.1
    )


def test_noise_from_all_around_has_the_coherence_of_a_bessel_function():
    distances = 0.5 * abs(np.subtract.outer(range(4), range(4)))
    expected = np.eye(4) + 10 * special.j0(2 * np.pi * distances)
    np.testing.assert_allclose(np.cov(noise(4, ambient_db=10)), expected, atol=11 * SCATTER)


def test_the_gain_steps_and_the_noise_hops():
    stepped = noise(gain_step_db=3, gain_step_samples=N // 4)
    np.testing.assert_allclose(decibels(stepped.reshape(4, -1)), [0, 3, 0, 3], atol=0.07)
    levels_db = 20 * np.log10(abs(noise(hop_db=2.5, hop_samples=1000) / noise()))[0]
    assert (levels_db.min(), levels_db.max()) == pytest.approx((0, 2.5), abs=0.1)
    assert np.mean(abs(np.diff(levels_db)) > 1e-3) == pytest.approx(1e-3, rel=0.2)


def test_an_image_mirrors_what_is_received():
    spur = Spur(offset_hz=0.125, level_db=50)
    spectrum = abs(np.fft.fft(noise(2, spurs=(spur,), image_db=-30)))
    np.testing.assert_allclose(spectrum[:, -N // 8] / spectrum[:, N // 8], 10**-1.5, rtol=0.01)


def test_clipping_and_quantisation_act_on_i_and_q():
    clean = noise(noise_dbfs=-3).view(np.float32)
    np.testing.assert_array_equal(
        noise(noise_dbfs=-3, clip=True).view(np.float32), clean.clip(-1, 1)
    )
    eight_bit = noise(noise_dbfs=-3, bits=8).view(np.float32)
    np.testing.assert_array_equal(128 * eight_bit, np.rint(128 * clean).clip(-128, 127))


def busy_scene(seed):
    traffic = Traffic(on_samples=5000, off_samples=5000)
    emitters = (Emitter(waveform="ofdm", bandwidth_hz=2e5, fading="rician", traffic=traffic),)
    return Scene(antennas=2, emitters=emitters, receiver=TEST_RECEIVER, seed=seed)


@given(st.lists(st.integers(0, 70_000), max_size=6))
def test_how_the_iq_is_read_changes_no_bit(cuts):
    simulator = Simulator(busy_scene(3))
    pieces = [simulator.read(b - a) for a, b in itertools.pairwise([0, *sorted(cuts), 70_000])]
    assert all(piece.flags.c_contiguous and piece.dtype == np.complex64 for piece in pieces)
    np.testing.assert_array_equal(np.hstack(pieces), Simulator(busy_scene(3)).read(70_000))


def test_another_seed_gives_other_noise_and_other_traffic():
    first, second = (Simulator(busy_scene(seed)).read(N)[0] for seed in (0, 1))
    assert abs(np.corrcoef(first, second)[0, 1]) < 2 * SCATTER
    assert busy_scene(0).bursts(N) != busy_scene(1).bursts(N)
