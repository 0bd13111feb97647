from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sensord.config.plans import ChannelSpec, equal_channels, plan_channels
from sensord.dsp.channelizer import MAX_DECIMATION, make_banks
from sensord.dsp.channelizer.fastconv import FastConvolutionBank
from sensord.dsp.channelizer.filters import SPAN, channel_response, prototype
from sensord.dsp.channelizer.notched import NotchedBank
from sensord.dsp.channelizer.polyphase import PolyphaseBank
from sensord.errors import InputError
from sensord.frames import StreamInfo

RATE, CENTER = 2.4e6, 433e6
INFO = StreamInfo(2, RATE, CENTER)


def single(offset_hz, width_hz):
    return ChannelSpec(center_hz=CENTER + offset_hz, bandwidth_hz=width_hz)


def raster(first_hz, spacing_hz, count):
    return ChannelSpec(first_center_hz=CENTER + first_hz, spacing_hz=spacing_hz, count=count)


PLANS = {
    "2 equal": (equal_channels(2), PolyphaseBank),
    "9 equal": (equal_channels(9), PolyphaseBank),
    "16 equal": (equal_channels(16), PolyphaseBank),
    "512 equal": (equal_channels(512), PolyphaseBank),
    "part of a grid": (raster(-50e3, 12.5e3, 5), PolyphaseBank),
    "70 equal": (equal_channels(70), PolyphaseBank),
    "13 equal": (equal_channels(13), PolyphaseBank),
    "shifted grid": (raster(-101_234, 12.5e3, 16), PolyphaseBank),
    "53 equal": (equal_channels(53), FastConvolutionBank),
    "raster that does not divide the rate": (raster(-101_234, 13e3, 16), FastConvolutionBank),
    "odd width": (single(333_333, 71_111), FastConvolutionBank),
    "at the edge": (single(-1.1e6, 0.2e6 - 7), FastConvolutionBank),
    "most of the band": (single(50e3, 2.1e6), FastConvolutionBank),
}


def bank_for(spec, ignore=(), **timing):
    (bank,) = make_banks(INFO, plan_channels(INFO, [spec], **timing), ignore)
    return bank


def noise(count, seed=0):
    pairs = np.random.default_rng(seed).standard_normal((2, count, 2), np.float32)
    return pairs.view(np.complex64)[..., 0] * np.float32(0.5**0.5)


def tone(offset_hz, count):
    wave = np.exp(2j * np.pi * offset_hz / RATE * np.arange(count))
    return np.array([wave, 1j * wave], np.complex64)


def run(bank, iq, cuts=()):
    bank.reset()
    parts = [bank.process(np.ascontiguousarray(p)).copy() for p in np.split(iq, cuts, axis=1)]
    return np.concatenate([*parts, bank.flush()], axis=2)


def power_db(samples):
    return 10 * np.log10(np.mean(abs(samples) ** 2, axis=(1, 2)))


def mix_filter_decimate(iq, bank, channel, count):
    index = np.arange(iq.shape[1])
    mixed = iq * np.exp(-2j * np.pi * (channel.center_hz - CENTER) / RATE * index)
    area = prototype(np.arange(-SPAN / 2 + 5e-4, SPAN / 2, 1e-3)).mean() * SPAN * bank.decimation
    out = []
    for n in range(count):
        time = (index + 0.5 - bank.offset) / bank.decimation - (n + 0.5)
        near = abs(time) < SPAN / 2
        out.append(mixed[:, near] @ prototype(time[near]) / area)
    return np.transpose(out)


@pytest.mark.parametrize(("spec", "kind"), PLANS.values(), ids=PLANS)
def test_matches_mix_filter_and_decimate(spec, kind):
    bank = bank_for(spec)
    assert type(bank) is kind
    assert bank.decimation == pytest.approx(RATE / bank.channels[0].bandwidth_hz, rel=3e-3)
    count = 200 if bank.decimation < 100 else 80
    iq = noise(int((count + 0.5) * bank.decimation))
    cuts = np.sort(np.random.default_rng(1).integers(0, iq.shape[1], 6))
    out = run(bank, iq, cuts)
    assert out.shape == (len(bank.channels), 2, count - SPAN + 1)
    for index in {0, len(out) // 3, len(out) - 1}:
        expected = mix_filter_decimate(iq, bank, bank.channels[index], out.shape[2])
        # Fast convolution leaves out the far stop band, which holds about -60 dB of the noise.
        error = 1e-4 if kind is PolyphaseBank and bank.decimation > 8 else 3e-3
        assert np.linalg.norm(out[index] - expected) < error * np.linalg.norm(expected)


@pytest.mark.parametrize(
    ("spec", "ignore"),
    [
        (equal_channels(4), []),
        (raster(-77e3, 480e3, 2), []),
        (single(1e5, 7e5), []),
        (equal_channels(1), [(CENTER + 1e5, CENTER + 2e5)]),
        (equal_channels(8), [(CENTER + 1e5, CENTER + 2e5)]),
    ],
)
@given(cuts=st.lists(st.integers(0, 3000), max_size=12).map(sorted) | st.just(list(range(3000))))
def test_does_not_depend_on_block_cuts(spec, ignore, cuts):
    bank, iq = bank_for(spec, ignore), noise(3000)
    np.testing.assert_array_equal(run(bank, iq, cuts), run(bank, iq))


@pytest.mark.parametrize("count", [1, 8, 53])
@pytest.mark.parametrize("ignore", [[], [(CENTER + 1.4e5, CENTER + 1.5e5)]])
@given(sizes=st.lists(st.integers(0, 5000), max_size=8))
def test_the_number_of_outputs_is_known_beforehand(count, ignore, sizes):
    bank = bank_for(equal_channels(count), ignore, window=128)
    outputs = np.cumsum([bank.process(noise(size)).shape[2] for size in sizes])
    assert outputs.tolist() == [bank.outputs_after(inputs) for inputs in np.cumsum(sizes)]


@pytest.mark.parametrize("spec", [equal_channels(16), raster(-101_234, 75e3, 5)])
@pytest.mark.parametrize("window", [128, 256])
def test_notches_on_a_grid_are_those_of_fast_convolution(spec, window):
    channels = plan_channels(INFO, [spec], window=window)
    notches = [[], [(-3e4, -2e4), (4.4e4, 4.6e4)], None, [], [(0, 0)]] + [[]] * (len(channels) - 5)
    ours, other = (kind(INFO, channels, notches) for kind in (NotchedBank, FastConvolutionBank))
    iq = noise(20_011)
    np.testing.assert_allclose(run(ours, iq, [7, 9000]), run(other, iq), atol=2e-3)
    np.testing.assert_allclose(ours.noise_lags, other.noise_lags, atol=2e-3)
    assert ours.offset == other.offset


def test_two_channels_at_one_centre_get_the_same_samples():
    first, *others = plan_channels(INFO, [equal_channels(8)])
    out = run(PolyphaseBank(INFO, (first, *others, replace(first, name="twin"))), noise(999))
    np.testing.assert_array_equal(out[0], out[-1])
    np.testing.assert_array_equal(out[:-1], run(bank_for(equal_channels(8)), noise(999)))


@pytest.mark.parametrize("window", [64, 1024])
def test_a_grid_holds_back_no_sample_of_a_finished_window(window):
    bank = bank_for(equal_channels(16), window=window)
    assert bank.process(noise(16 * (window + SPAN - 1))).shape[2] == window


@pytest.mark.parametrize("spec", [equal_channels(4), single(0, 5e5)])
def test_reset_forgets_even_nan(spec):
    bank, iq = bank_for(spec), noise(1000)
    clean = run(bank, iq)
    assert np.isnan(run(bank, iq * np.float32("nan"))).all()
    np.testing.assert_array_equal(run(bank, iq), clean)


@given(ratio=st.floats(0, np.log(MAX_DECIMATION) - 1e-9).map(np.exp))
def test_any_width_has_a_bank_of_nearly_that_rate(ratio):
    assert bank_for(single(0, RATE / ratio)).decimation == pytest.approx(ratio, rel=0.01)


def test_filter_is_power_complementary_with_a_deep_stop_band():
    inside = np.linspace(0, 1, 101)
    total = channel_response(inside) ** 2 + channel_response(1 - inside) ** 2
    np.testing.assert_allclose(total, 1, atol=0.01)
    bank = bank_for(single(0, 150e3))
    for offset in np.arange(0.62, 3, 0.013):
        assert power_db(run(bank, tone(offset * 150e3, 1000)))[0] < -70


@pytest.mark.parametrize(
    ("spec", "ignore"),
    [
        (equal_channels(4), []),
        (single(1e5, 7e5), []),
        (equal_channels(1), [(CENTER + 2e5, CENTER + 7e5)]),
        (equal_channels(4), [(CENTER + 5e5, CENTER + 6.5e5)]),
    ],
)
def test_noise_has_the_stated_lags(spec, ignore):
    bank = bank_for(spec, ignore)
    y = run(bank, noise(200_000))
    lags = [np.mean(y[..., k:] * y[..., : y.shape[2] - k].conj(), axis=(1, 2)) for k in range(8)]
    np.testing.assert_allclose(np.transpose(lags) * bank.decimation, bank.noise_lags, atol=0.015)


@pytest.mark.parametrize("spec", [equal_channels(4), equal_channels(5), raster(-77e3, 61e3, 4)])
def test_dc_lands_where_stated(spec):
    bank = bank_for(spec)
    out = run(bank, tone(0, 10_000))
    heard = ~np.isnan(bank.dc_cycles)
    assert heard.any()
    assert (power_db(out[~heard]) < -63).all()
    steady = out[heard, 0] * np.exp(
        -2j * np.pi * np.outer(bank.dc_cycles[heard], range(len(out.T)))
    )
    assert abs(steady - steady[:, :1]).max() < 1e-3


@pytest.mark.parametrize("spec", [equal_channels(4), single(0, 5e5)])
def test_nan_stays_on_its_antenna_and_passes(spec):
    bank, iq = bank_for(spec), noise(4000)
    clean = run(bank, iq)
    iq[0, 1000] = np.nan
    out = run(bank, iq, [900, 1001, 1100])
    spoilt = np.flatnonzero(np.isnan(out[:, 0]).any(axis=0))
    assert SPAN <= spoilt.size <= 128
    np.testing.assert_allclose(out[:, 1], clean[:, 1], atol=2e-6)
    np.testing.assert_allclose(out[..., 400:], clean[..., 400:], atol=2e-6)


@pytest.mark.parametrize("count", [1, 4])
@pytest.mark.parametrize("window", [64, 1024])
@pytest.mark.parametrize("span_hz", [(3e5, 3e5), (2e5, 2.2e5), (5.5e5, 6.2e5), (1.15e6, 2e6)])
def test_ignored_range_is_gone_from_every_channel(count, window, span_hz):
    bank = bank_for(equal_channels(count), [tuple(np.add(CENTER, span_hz))], window=window)
    for hz in np.linspace(span_hz[0], min(span_hz[1], RATE / 2), 7):
        assert power_db(run(bank, tone(hz, 8000))).max() < -63
    kept = run(bank, tone(-3e5, 8000))
    assert power_db(kept).max() == pytest.approx(0, abs=1)


def test_notch_is_narrow():
    bank = bank_for(equal_channels(1), [(CENTER + 3e5, CENTER + 3e5)])
    assert power_db(run(bank, tone(3e5 + RATE / 100, 8000)))[0] > -3


def test_ignoring_a_channel_switches_it_off_and_leaves_its_neighbour_whole():
    bank = bank_for(equal_channels(4), [(CENTER, CENTER + 3e5), (CENTER + 3e5, CENTER + 6e5)])
    for hz in (6.5e5, 9e5, 1.1e6):
        out = run(bank, tone(hz, 8000))
        assert np.isnan(out[2]).all()
        assert power_db(out)[3] > -3


def test_ignoring_everything_is_refused():
    with pytest.raises(InputError, match="cover every channel"):
        bank_for(equal_channels(4), [(400e6, 500e6)])


def test_whole_band_copies_nothing_and_mixed_plans_split_into_banks():
    specs = [equal_channels(1), single(0, 25e3), single(1e5, 25e3), single(2e5, 50e3)]
    banks = make_banks(INFO, plan_channels(INFO, specs), [(1e6, 2e6)])
    assert [len(bank.channels) for bank in banks] == [1, 2, 1]
    iq = noise(10)
    assert np.shares_memory(banks[0].process(iq), iq)
    assert (banks[0].offset, banks[0].decimation) == (0, 1)
