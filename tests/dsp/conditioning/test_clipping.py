import numpy as np
import pytest

from sensord.dsp.conditioning.clipping import ClipLog, count_clipped
from tests.support.covariance import noise, tone

COUNT = 1 << 14


def bound(samples, width):
    log = ClipLog(1, COUNT)
    log.add(samples)
    return log.distortion(np.array([0]), np.array([COUNT]), width)[0]


@pytest.mark.parametrize("overdrive_db", [0.5, 2, 6, 30])
@pytest.mark.parametrize("cycles", [0.0213, 0.2213])
def test_no_channel_holds_more_distortion_than_the_bound(overdrive_db, cycles):
    clean = (10 ** (overdrive_db / 20) * tone(cycles, COUNT)).astype(np.complex64)[np.newaxis]
    clipped = clean.view(np.float32).clip(-1, 1).view(np.complex64)
    error = clipped - np.vdot(clean, clipped) / np.vdot(clean, clean) * clean
    channels = (abs(np.fft.fft(error)) ** 2).reshape(16, -1).sum(axis=1) / COUNT**2
    assert channels.max() < bound(clipped, 1 / 16) < 0.31


@pytest.mark.parametrize("rail", [1, -1, 127 / 128, 2047 / 2048, 32767 / 32768])
def test_the_rails_of_converters_are_counted(rail):
    samples = 0.1 * noise(0, 2, 200)
    samples[1, 70], samples[0, 199] = rail, complex(rail, rail)
    assert count_clipped(samples).tolist() == [0, 1, 0, 2]


@pytest.mark.parametrize("scale", [0.2, 1, 2**15])
def test_samples_on_another_scale_are_not_clipped(scale):
    assert bound(scale * noise(0, 1, COUNT), 1) < 1e-5 * scale**2
