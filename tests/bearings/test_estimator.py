"""The estimator on covariance matrices that are drawn from their distribution."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sensord.bearings import AntennaArray
from sensord.bearings.estimator import estimate
from sensord.config.array import ArrayConfig
from sensord.dsp.wishart import gram, wishart_factors
from sensord.frames import Snapshots

LIGHT = 299_792_458


def circle(radius, antennas=5):
    angle = 2 * np.pi * np.arange(antennas) / antennas
    return radius * np.column_stack([np.sin(angle), np.cos(angle)])


def line(spacing, antennas):
    return np.column_stack([spacing * np.arange(antennas), np.zeros(antennas)])


def wave(positions, bearing_deg):
    angle = np.radians(bearing_deg)
    return np.exp(2j * np.pi * (positions[:, 0] * np.sin(angle) + positions[:, 1] * np.cos(angle)))


def heard(*waves, noise=None, count=10_000.0, seed=0):
    size, rng = len(waves[0]), np.random.default_rng(seed)
    noise = np.eye(size, dtype=complex) if noise is None else noise
    root = np.linalg.cholesky(noise + sum(np.outer(each, each.conj()) for each in waves))
    drawn = gram(wishart_factors(rng, 1, size, count))[0]
    return Snapshots(root @ drawn @ root.conj().T, count, noise, 1e6)


def bearing(snapshots, positions, **options):
    return estimate(snapshots, positions, np.ones(len(positions), complex), **options)


def off_by(deg, truth):
    return abs((deg - truth + 180) % 360 - 180)


@given(st.floats(0, 360), st.integers(3, 12), st.integers(0, 99))
def test_any_circle_finds_any_bearing(truth, antennas, seed):
    positions = circle(0.2 / np.sin(np.pi / antennas), antennas)
    found = bearing(heard(wave(positions, truth), seed=seed), positions)
    assert 0 <= found.deg < 360 and found.reason is None
    assert off_by(found.deg, truth) < 5 * found.error_deg < 5


def test_noise_from_one_side_is_taken_out():
    positions = circle(0.36)
    hum = wave(positions, 100)
    snapshots = heard(0.3 * wave(positions, 40), noise=np.eye(5) + np.outer(hum, hum.conj()))
    assert off_by(bearing(snapshots, positions).deg, 40) < 3


@pytest.mark.parametrize("share", [0, 0.5, 1])
def test_unequal_noise_may_be_the_inputs_gain_or_not(share):
    positions, gains = circle(0.36), 10 ** (np.array([3, -3, 0, 2, -1]) / 20)
    noise = np.diag(gains**2).astype(complex)
    found = bearing(heard(gains**share * wave(positions, 250), noise=noise), positions)
    assert off_by(found.deg, 250) < 0.5 and found.error_deg < 0.5


@pytest.mark.parametrize("antennas", [2, 5])
def test_a_line_gives_both_sides_unless_the_front_is_known(antennas):
    positions = line(0.4, antennas)
    snapshots = heard(wave(positions, 30))
    found = bearing(snapshots, positions)
    assert (found.deg, found.error_deg, found.reason) == (None, None, "ambiguous")
    assert found.candidates_deg == pytest.approx([30, 150], abs=1)
    assert bearing(snapshots, positions, facing_deg=0.0).deg == pytest.approx(30, abs=1)
    assert bearing(snapshots, positions, facing_deg=180.0).deg == pytest.approx(150, abs=1)


@pytest.mark.parametrize("truth", [90, 88, 270])
def test_a_line_is_not_sure_along_its_own_length(truth):
    positions = line(0.3, 4)
    found = bearing(heard(wave(positions, truth)), positions)
    assert found.deg is None
    assert min(off_by(deg, truth) for deg in found.candidates_deg) < 8


def test_wide_spacing_gives_every_grating_lobe():
    positions = line(1.0, 3)
    found = bearing(heard(wave(positions, 20)), positions, facing_deg=0.0)
    other = np.degrees(np.arcsin(np.sin(np.radians(20)) - 1)) % 360
    assert found.candidates_deg == pytest.approx([20, other], abs=0.5)
    for spacing in (20.0, 1e5):
        far = line(spacing, 3)
        found = bearing(heard(wave(far, 20)), far)
        assert (found.reason, found.candidates_deg) == ("ambiguous", ())


def test_what_cannot_be_trusted_has_its_reason():
    positions = circle(0.36)
    one, other = wave(positions, 10), wave(positions, 130)
    assert bearing(heard(one, other), positions).reason == "poor_fit"
    assert bearing(heard(one + 0.7 * other), positions).reason == "poor_fit"
    assert bearing(heard(0.02 * one), positions).reason == "weak"
    assert bearing(heard(one * [1, 1, 0, 1, 1]), positions).reason == "poor_fit"


@pytest.mark.parametrize("dead", [0.0, np.nan, np.inf])
def test_dead_antennas_are_left_out_until_too_few_are_left(dead):
    positions = circle(0.3)
    snapshots = heard(wave(positions, 200))
    snapshots.total[1], snapshots.total[:, 1] = dead, dead
    assert off_by(bearing(snapshots, positions).deg, 200) < 1
    snapshots.total[[2, 4], [2, 4]] = dead
    assert bearing(snapshots, positions).reason == "too_few_antennas"


def test_a_wave_with_no_noise_and_noise_with_no_rank_are_no_trouble():
    positions = circle(0.36)
    clean = np.outer(one := wave(positions, 77), one.conj())
    assert bearing(Snapshots(clean, 1e4, np.eye(5) + 0j, 1e4), positions).deg == pytest.approx(
        77, 1e-4
    )
    assert bearing(Snapshots(clean, 1e4, clean, 1e4), positions)
    assert bearing(Snapshots(0 * clean, 0, np.eye(5) + 0j, 1e4), positions).deg is None


def test_a_line_is_unambiguous_up_to_nearly_half_a_wavelength():
    _, high_hz = AntennaArray(ArrayConfig("linear", spacing_m=0.5).positions(4)).unambiguous_hz()
    assert 0.45 < 0.5 * high_hz / LIGHT <= 0.5


def test_layouts_follow_the_compass():
    east = ArrayConfig("circular", radius_m=1, heading_deg=90).positions(4)
    np.testing.assert_allclose(east, [[1, 0], [0, -1], [-1, 0], [0, 1]], atol=1e-12)
    facing_east = ArrayConfig("linear", spacing_m=2, heading_deg=90).positions(2)
    np.testing.assert_allclose(facing_east, [[0, 1], [0, -1]], atol=1e-12)
