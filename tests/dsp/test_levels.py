import numpy as np
import pytest

from sensord.dsp.conditioning import Conditioner
from sensord.dsp.levels import measure_levels


def noise(seed, samples=10_000, antennas=2, rms=0.1):
    values = np.random.default_rng(seed).normal(0, rms, (antennas, 2 * samples))
    return values.astype(np.float32).view(np.complex64)


@pytest.mark.parametrize("samples", [1, 2048, 100_001])
def test_levels_match_numpy(samples):
    values = np.rint(128 * noise(0, samples, rms=0.5).view(np.float32)).clip(-128, 127) / 128
    block = values.view(np.complex64)
    counted, energy, clipped = measure_levels(block).T
    assert counted.tolist() == [samples] * 2
    np.testing.assert_allclose(energy, (abs(block.astype(complex)) ** 2).sum(axis=1), rtol=1e-5)
    assert clipped.tolist() == (abs(block.view(np.float32)) >= 0.98).sum(axis=1).tolist()


def test_a_part_of_the_samples_gives_the_same_level():
    counted, energy, _ = measure_levels(noise(0, 1 << 17), every=8).T
    assert counted.tolist() == [1 << 14] * 2
    np.testing.assert_allclose(energy / counted, 0.02, rtol=0.05)


def test_a_nan_does_not_spoil_the_level():
    block = noise(0)
    block[0, 5] = np.nan
    counted, energy, _ = measure_levels(block).T
    np.testing.assert_allclose(energy / counted, 0.02, rtol=0.05)


@pytest.mark.parametrize(("offset", "scale"), [(127.4, 128), (127.5, 127.5), (128, 128)])
def test_the_status_and_the_guard_against_distortion_count_the_same_clipping(offset, scale):
    """SoapyRTLSDR scales by the first pair, whose rails lie on no step of a converter."""
    codes = np.random.default_rng(0).normal(127.5, 70, (1, 40_000)).round().clip(0, 255)
    block = ((codes - offset) / scale).astype(np.float32).view(np.complex64)
    conditioner = Conditioner(1, block.size, image=False)
    for part in np.array_split(block, 7, axis=1):
        conditioner.push(part)
    guarded = conditioner.clipping.clipped.counts.sum()
    assert measure_levels(block)[0, 2] == guarded
    assert guarded == pytest.approx(np.isin(codes, [0, 255]).sum(), rel=0.1)
