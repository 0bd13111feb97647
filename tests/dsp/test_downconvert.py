import numpy as np
import pytest

from sensord.dsp.downconvert import downconvert


@pytest.mark.parametrize("decimation", [2, 7, 64])
def test_a_tone_in_the_slice_keeps_its_phase_and_one_outside_goes(decimation):
    time, center, inside = np.arange(100 * decimation + 1), 0.13, 0.3 / decimation
    tones = np.exp(2j * np.pi * np.outer([center + inside, center - 0.8 / decimation], time))
    samples = tones.astype(np.complex64)
    kept, gone = downconvert([samples[:, :33], samples[:, 33:]], center, decimation)
    expected = np.exp(2j * np.pi * inside * time[::decimation])
    assert kept.shape == expected.shape
    np.testing.assert_allclose(kept[12:-12], expected[12:-12], atol=1e-3)
    assert abs(gone[12:-12]).max() < 1e-3
