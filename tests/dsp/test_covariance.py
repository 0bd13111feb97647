import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sensord.dsp.covariance import BAND_VARIANCE, BANDS_TO_LAGS, LAGS_TO_BANDS
from sensord.dsp.ring import CovarianceRing
from sensord.frames import BANDS, LAGS, MAX_ANTENNAS, MAX_WINDOW
from tests.support.covariance import assert_matches, noise, tone

DC_PLACES = [np.nan, 0.0, 0.31, -0.5]


def measure(window, dc_cycles=0.0):
    antennas, count = window.shape
    ring = CovarianceRing(antennas, count, count, [dc_cycles])
    frames = ring.push(window[None].astype(np.complex64))
    return frames.matrices[0, 0], frames.bands[0, 0]


def scene(seed, antennas, count):
    """Noise, an offset and a carrier, on antennas whose gains span 60 dB."""
    steering = noise(seed + 1, antennas, 1)
    gains = np.geomspace(1, 1e-3, antennas)[:, None]
    x = noise(seed, antennas, count) + steering * tone(0.2, count) + noise(seed + 2, antennas, 1)
    return (gains * x).astype(np.complex64)


@pytest.mark.parametrize("dc_cycles", DC_PLACES)
@pytest.mark.parametrize("antennas", [1, 2, 3, 4, 5, 8, MAX_ANTENNAS - 1, MAX_ANTENNAS])
def test_matches_float64(antennas, dc_cycles):
    x = scene(antennas, antennas, 1024)
    assert_matches(*measure(x, dc_cycles), x, dc_cycles)


@pytest.mark.parametrize("dc_cycles", DC_PLACES)
@pytest.mark.parametrize("count", [8, 15, 64, 1000, 1023, 1025, 1030, 2048, 5003])
def test_windows_that_end_inside_a_vector_or_a_tile(count, dc_cycles):
    x = scene(count, 3, count)
    assert_matches(*measure(x, dc_cycles), x, dc_cycles)


@given(st.integers(1, 7), st.integers(64, 3000), st.floats(-0.5, 0.5), st.integers(0, 999))
def test_any_shape_matches_float64(antennas, count, dc_cycles, seed):
    x = scene(seed, antennas, count)
    assert_matches(*measure(x, dc_cycles), x, dc_cycles)


def test_the_longest_window_keeps_its_precision():
    x = scene(0, 2, MAX_WINDOW)
    exact = np.cov(x.astype(complex), bias=True)
    np.testing.assert_allclose(measure(x)[0], exact, rtol=1e-6)


def test_matrix_is_exactly_hermitian():
    matrix, _ = measure(scene(0, 5, 1024))
    np.testing.assert_array_equal(matrix, matrix.conj().T)


@pytest.mark.parametrize("dc_cycles", DC_PLACES[1:])
def test_an_offset_60_db_above_the_noise_is_removed(dc_cycles):
    quiet = 5e-4 * noise(0, 2, 1024)
    x = quiet + np.array([[0.5], [-0.3j]]) * tone(dc_cycles, 1024)
    assert_matches(*measure(x, dc_cycles), quiet, dc_cycles, tolerance=1e-4)


def test_a_pulse_in_the_samples_that_give_the_rough_offset_does_no_harm():
    x = 1e-3 * noise(0, 2, 1024)
    x[:, :16] += 0.9
    assert_matches(*measure(x), x, 0.0, tolerance=1e-4)


@pytest.mark.parametrize("count", [64, 1000, 1024, 5003])
@pytest.mark.parametrize("value", [0, 0.1 - 0.7j, -1 / 255, np.nan, np.inf])
def test_a_dead_antenna_has_no_power_and_spoils_no_other(value, count):
    x = scene(0, 3, count)
    x[1] = value
    matrix, bands = measure(x)
    assert matrix[1, 1] == 0 if np.isfinite(value) else np.isnan(matrix[1, 1])
    assert_matches(matrix[::2, ::2], bands, x[::2], 0.0)


def test_no_live_antenna_gives_flat_sub_bands():
    np.testing.assert_array_equal(measure(np.zeros((2, 64)))[1], np.ones(BANDS))


@pytest.mark.parametrize("band", [1, 5, 8, 15])
def test_sub_bands_count_upwards_from_the_centre(band):
    _, bands = measure(tone(band / BANDS, 1024)[None])
    assert bands.argmax() == band
    assert bands.max() == pytest.approx(LAGS + 1, rel=0.01)
    assert bands.mean() == pytest.approx(1)


def test_sub_bands_of_white_noise_have_the_stated_variance():
    bands = CovarianceRing(1, 256, 256, [np.nan]).push(noise(0, 1, 1, 256 * 4000)).bands
    assert bands.var() * 256 == pytest.approx(BAND_VARIANCE, rel=0.05)


def test_lags_can_be_recovered_from_sub_bands():
    lags = noise(0, LAGS)
    np.testing.assert_allclose(BANDS_TO_LAGS @ (1 + (LAGS_TO_BANDS @ lags).real), lags, rtol=1e-6)


def test_narrow_vectors_give_the_same_result(tmp_path):
    """As on Arm: eight lanes, on a processor with 128-bit registers."""
    x = scene(0, 5, 1500)
    np.save(tmp_path / "x.npy", x)
    script = (
        "import numpy as np\n"
        "from sensord.dsp import ring\n"
        "from sensord.jit import simd\n"
        "assert simd.LANES == 8\n"
        "frames = ring.CovarianceRing(5, 1500, 1500, [0.3]).push(np.load('x.npy')[None])\n"
        "np.savez('out.npz', frames.matrices[0, 0], frames.bands[0, 0])\n"
    )
    generic = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=os.environ | generic, check=True
    )
    assert_matches(*np.load(tmp_path / "out.npz").values(), x, 0.3)
