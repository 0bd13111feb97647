import msgspec
import numpy as np
import pytest

from sensord.frames import IQBlock, Tuning
from sensord.noise import NoiseModel, Survey
from sensord.noise.outlook import integrate
from sensord.sim import Emitter, Hump, Receiver, Traffic
from sensord.sim.shaping import humps_db
from tests.support.covariance import noise
from tests.support.scenes import samples_of

WHITE = Receiver(noise_dbfs=-60)
NOISE = 1e-6


def survey_of(*emitters, windows=128, **faults):
    receiver = msgspec.structs.replace(WHITE, **faults)
    return Survey.measure(samples_of(1, windows, *emitters, receiver=receiver)[0])


def decibels(power):
    return 10 * np.log10(power)


def whole_band(survey):
    return integrate(survey, np.zeros(1), 1.0)


@pytest.mark.parametrize("windows", [2, 32, 256])
def test_white_noise_is_all_floor(windows):
    survey = survey_of(windows=windows)
    assert survey.floor.mean() == pytest.approx(NOISE, rel=0.02 + 0.1 / windows**0.5)
    assert abs(whole_band(survey).snr[0]) < 0.02 + 0.1 / windows**0.5
    assert survey.lines == ()


@pytest.mark.parametrize(
    "faults",
    [
        {"passband": 0.4},
        {"passband": 0.9, "colour": (1, 0.3)},
        {"hump_db": 20, "hump_width": 0.02},
        {"hump_db": 8, "hump_width": 0.3},
        {"bits": 8, "noise_dbfs": -50},
        {"bits": 8, "noise_dbfs": -45},
        {"clip": True, "noise_dbfs": -2},
        {"hop_db": 2.5},
        {"passband": 0.4, "passband_offset": 0.15, "stopband_db": -60},
        {"passband": 0.75, "passband_offset": -0.1, "stopband_db": -88},
    ],
    ids=str,
)
def test_a_receiver_s_noise_is_no_signal(faults):
    assert integrate(survey_of(**faults), (np.arange(8) - 3.5) / 10, 0.1).snr.max() < 0.1


@pytest.mark.parametrize("offset", [-0.3, 0.1, 0.45])
@pytest.mark.parametrize("height_db", [3, 10])
def test_the_floor_follows_a_hump_and_passes_under_a_signal_on_it(offset, height_db):
    humps = (Hump(offset=offset, width=0.25, height_db=height_db),)
    band = {"offset_hz": offset * 1e6, "bandwidth_hz": 2e4, "noise_bandwidth_hz": 2e4}
    survey = survey_of(Emitter(waveform="qpsk-rrc", snr_db=height_db + 3, **band), humps=humps)
    places = np.linspace(-0.44, 0.44, 23)
    floor = integrate(survey, places, 0.04).power / 0.04
    np.testing.assert_allclose(decibels(floor / NOISE), humps_db(humps, places), atol=0.7)


def test_a_receiver_that_blocks_dc_has_no_signal_beside_it():
    spectrum = np.fft.fft(noise(0, 1 << 17)) * np.tanh(abs(np.fft.fftfreq(1 << 17)) / 0.004) ** 2
    blocked = np.fft.ifft(spectrum).astype(np.complex64)
    assert integrate(Survey.measure(blocked), (np.arange(8) - 3.5) / 8, 1 / 8).snr.max() < 0.05


def test_a_slope_across_the_band_is_no_signal():
    gain = 10 ** (np.fft.fftfreq(1 << 17) * 6 / 20)
    sloping = np.fft.ifft(np.fft.fft(noise(0, 1 << 17)) * gain).astype(np.complex64)
    assert abs(whole_band(Survey.measure(sloping)).snr[0]) < 0.05


@pytest.mark.parametrize(
    "emitter",
    [
        Emitter(waveform="noise", snr_db=10, offset_hz=2e5, bandwidth_hz=2e4),
        Emitter(waveform="noise", snr_db=10, offset_hz=-1.4e5, bandwidth_hz=7e5),
        Emitter(waveform="noise", snr_db=0, bandwidth_hz=2e5),
        Emitter(
            waveform="noise",
            snr_db=20,
            traffic=Traffic(on_samples=2000, off_samples=200, slot_samples=100),
        ),
        Emitter(waveform="qpsk", snr_db=3),
        Emitter(waveform="fm", snr_db=-3, bandwidth_hz=1e5),
        Emitter(waveform="ofdm-1k", snr_db=6, bandwidth_hz=8e5),
    ],
    ids=["narrow", "wide", "centred", "gaps", "envelope", "FM at DC", "prefix"],
)
def test_the_floor_is_found_under_a_signal(emitter):
    outlook = whole_band(survey_of(emitter))
    assert decibels(outlook.power[0] / NOISE) == pytest.approx(0, abs=1)
    assert decibels(outlook.snr[0]) == pytest.approx(emitter.snr_db, abs=1.5)


def test_a_row_of_channels_is_not_taken_for_a_prefix():
    row = [
        Emitter(waveform="noise", snr_db=-18, offset_hz=(n - 20) * 2e4, bandwidth_hz=1e4)
        for n in range(30)
    ]
    assert decibels(survey_of(*row).floor.mean() / NOISE) > -0.5


def test_lines_are_measured_and_a_passing_one_is_not_listed():
    carriers = [
        Emitter(waveform="carrier", snr_db=-20, offset_hz=-123_456),
        Emitter(waveform="carrier", snr_db=10, offset_hz=300_100),
        Emitter(waveform="carrier", snr_db=10, offset_hz=1e5, bursts=((0, 90_000),)),
    ]
    lines = survey_of(*carriers).steady_lines(Tuning(100e6, 1e6))
    assert [line.center_hz for line in lines] == pytest.approx([99_876_544, 100_300_100], abs=60)
    assert [line.snr_db for line in lines] == pytest.approx([-20, 10], abs=0.6)
    assert lines[1].level_dbfs == pytest.approx(-50, abs=0.2)


@pytest.mark.parametrize(
    ("band_db", "width", "signal"),
    [(-9, 1, False), (-7, 1, True), (-18, 0.01, False), (-16, 0.01, True)],
)
def test_a_line_is_a_spur_only_under_both_limits(band_db, width, signal):
    survey = survey_of(Emitter(waveform="carrier", snr_db=band_db, offset_hz=2e5))
    outlook = integrate(survey, np.array([0.2 * (width < 1)]), width)
    found = outlook.snr if signal else outlook.spurs
    assert found[0] == pytest.approx(10 ** (band_db / 10) / width, rel=0.15)


def survey_of_cell(seed, load=0):
    """A 3 MHz LTE cell at 3.84 MS/s, with data in a share of its blocks, over noise of 1."""
    rng, sent = np.random.default_rng(seed), np.zeros((896, 256), bool)
    sent[:, 38:218] = np.kron(rng.random((64, 15)) < load, np.ones((14, 12)))
    sent[0::7, 38:218:6] = sent[4::7, 41:218:6] = True
    symbols = np.fft.ifft(np.fft.ifftshift(sent * 1j ** rng.integers(4, size=sent.shape), axes=1))
    cell = np.hstack([symbols[:, -18:], symbols]).ravel()
    cell *= 10 ** (rng.uniform(*(-1, 2) if load else (2, 5)) / 20) / cell.std()
    return Survey.measure((cell + noise(seed, 1, len(cell))[0]).astype(np.complex64))


@pytest.mark.parametrize("seed", range(4))
def test_the_valleys_between_a_cells_pilots_are_not_a_second_signal(seed):
    assert abs(decibels(np.median(survey_of_cell(seed).floor))) < 1


@pytest.mark.parametrize("seed", range(4))
def test_pilots_that_are_faint_beside_a_cells_data_stay_out_of_its_floor(seed):
    floor = integrate(survey_of_cell(seed, 0.1), np.linspace(-0.3, 0.3, 11), 0.06).power / 0.06
    assert abs(decibels(floor)).mean() < 0.5


def test_an_ignored_signal_is_not_expected():
    survey = survey_of(Emitter(waveform="carrier", snr_db=10, offset_hz=2e5))
    assert integrate(survey, np.zeros(1), 1.0, [(0.19, 0.21)]).snr[0] < 0.05


def test_the_antenna_that_is_live_is_surveyed():
    model = NoiseModel(3, 1e5)
    samples = noise(0, 3, model.wanted) * np.float32([[1], [2], [3]])
    samples[0], samples[1, 1000:] = np.nan, np.nan
    assert model.add(IQBlock(samples, 0))
    survey = model.so_far()
    assert (survey.antenna, survey.floor.mean()) == (2, pytest.approx(9, rel=0.05))
