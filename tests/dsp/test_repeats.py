import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sensord.dsp.repeats import RepeatGuard
from tests.dsp.test_levels import noise


def verdicts(stream, block):
    """Whether each sample was in a block that was called a repeat."""
    guard = RepeatGuard()
    blocks = np.split(stream, range(block, stream.shape[1], block), axis=1)
    return np.concatenate([np.full(b.shape[1], guard.is_repeat(b.copy())) for b in blocks])


def test_a_ring_of_old_buffers_is_noticed_and_fresh_noise_is_not():
    guard = RepeatGuard()
    assert not any(guard.is_repeat(noise(seed)) for seed in range(100))
    assert all(guard.is_repeat(noise(85 + turn % 15)) for turn in range(45))


@pytest.mark.parametrize("block", [500, 4096, 16_384, 100_000])
@pytest.mark.parametrize("period", [37, 1000, 12_500, 65_535, 65_536])
def test_any_period_is_noticed_soon_after_it_begins_and_until_it_ends(period, block):
    stuck = np.tile(noise(1, period), 400_000 // period + 1)[:, :400_000]
    repeated = verdicts(np.hstack([noise(0, 200_000), stuck, noise(2, 200_000)]), block)
    assert not repeated[: 200_000 - block].any()
    assert repeated[200_000 + period + 6000 : 600_000 - block].all()
    assert not repeated[600_000:].any()


@pytest.mark.parametrize("value", [0, np.nan])
def test_a_dead_first_antenna_hides_no_period(value):
    stream = np.tile(noise(0, 12_500), 10)
    stream[0] = value
    assert verdicts(stream, 4096)[25_000:].all()


@pytest.mark.parametrize("rms", [0.1, 0.15, 0.2, 0.3, 1])
def test_a_converter_that_hardly_moves_is_no_repeat(rms):
    assert not verdicts(np.round(noise(0, 1_000_000, rms=rms)) / 128, 10_000).any()


@pytest.mark.parametrize("amplitude", [0.5, 3, 100])
@pytest.mark.parametrize("period", [4, 24, 1000])
def test_a_steady_carrier_is_no_repeat_even_if_it_saturates(amplitude, period):
    tone = amplitude * np.exp(2j * np.pi * np.arange(300_000) / period + 0.7j)
    values = (tone + noise(0, 300_000, 1, rms=0.004)).astype(np.complex64).view(np.float32)
    assert not verdicts((np.round(values.clip(-1, 1) * 128) / 128).view(np.complex64), 4096).any()


@given(st.integers(2, 65_536), st.integers(0, 600))
def test_one_earlier_copy_is_found_wherever_it_lies(lag, extra):
    stream = noise(0, 66_560 + extra)
    assert not RepeatGuard().is_repeat(stream)
    for n in range(stream.shape[1] - 1024, stream.shape[1]):
        stream[:, n] = stream[:, n - lag]
    assert RepeatGuard().is_repeat(stream)
