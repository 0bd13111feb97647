"""Speech, more modes and a transmitter's faults, each taken apart by a plain demodulator."""

import itertools

import numpy as np
import pytest
from scipy import signal, special

from sensord.sim import Air, Emitter, Receiver, Scene, Simulator, Traffic
from sensord_models.evaluation.material import annotate

RATE = 48_000


def send(seconds, waveform, width_hz, rate=RATE, seed=0, **rest):
    emitter = Emitter(waveform=waveform, bandwidth_hz=width_hz, ramp_samples=0, **rest)
    scene = Scene(sample_rate_hz=rate, emitters=(emitter,), seed=seed)
    return Air(scene).signal(0, round(seconds * rate))[0].astype(complex)


def frequency_hz(samples, rate=RATE):
    return np.angle(samples[1:] * samples[:-1].conj()) * rate / (2 * np.pi)


def line(samples, hz, rate=RATE):
    """The amplitude of the complex tone at this frequency."""
    return abs(np.mean(samples * np.exp(-2j * np.pi * hz / rate * np.arange(len(samples)))))


AUDIO = {
    "am-speech": (25e3 / 3, lambda x: abs(x) - np.median(abs(x))),
    "fm-speech": (12.5e3, lambda x: np.unwrap(np.angle(x / x[0]))),
    "ssb-speech": (3e3, lambda x: (x * np.exp(2j * np.pi * 1650 / RATE * np.arange(len(x)))).real),
}


@pytest.mark.parametrize("waveform", AUDIO)
@pytest.mark.parametrize("seed", range(3))
def test_speech_lies_in_the_voice_band_and_pauses_for_up_to_two_seconds(waveform, seed):
    width_hz, demodulate = AUDIO[waveform]
    audio = demodulate(send(30, waveform, width_hz, seed=seed))
    hz, density = signal.welch(audio, RATE, nperseg=2048)
    assert density[(hz > 250) & (hz < 3100)].sum() > 0.99 * density.sum()
    levels = audio.reshape(-1, RATE // 20).std(axis=1)
    runs = itertools.groupby(levels < 1e-3 * levels.max())
    pauses_s = [len(list(run)) / 20 for silent, run in runs if silent]
    assert len(pauses_s) >= 10
    assert 0.8 < max(pauses_s) < 2


def test_ssb_has_unit_power_over_speech_and_pauses():
    power = np.mean(abs(send(300, "ssb-speech", 3e3, rate=3e3)) ** 2)
    assert power == pytest.approx(1, rel=0.1)


@pytest.mark.parametrize(
    ("waveform", "width_hz", "rate", "peak_hz"),
    [("fm-speech", 12.5e3, RATE, 2500), ("fm-broadcast", 200e3, 600e3, 75e3)],
)
def test_fm_speech_deviates_as_its_service_allows(waveform, width_hz, rate, peak_hz):
    deviation_hz = abs(frequency_hz(send(6, waveform, width_hz, rate), rate))
    assert np.quantile(deviation_hz, 0.995) == pytest.approx(peak_hz, rel=0.3)


def test_a_station_has_its_pilot_and_a_call_its_ctcss():
    station = frequency_hz(send(1, "fm-broadcast", 200e3, 600e3), 600e3)
    assert 2 * line(station, 19e3, 600e3) == pytest.approx(6750, rel=0.01)
    call = frequency_hz(send(4, "fm-speech", 12.5e3, ctcss_hz=88.5))
    assert 2 * line(call, 88.5) == pytest.approx(500, rel=0.01)


def test_a_tone_takes_the_place_of_speech_in_the_lead_or_throughout():
    speech = send(1, "am-speech", 25e3 / 3)
    throughout = send(1, "am-speech", 25e3 / 3, tone_hz=1750)
    led = send(1, "am-speech", 25e3 / 3, tone_hz=1750, lead_samples=RATE // 2)
    assert 2 * line(throughout, 1750) / line(throughout, 0) == pytest.approx(0.5, rel=0.01)
    np.testing.assert_allclose(led[: RATE // 2 - 50], throughout[: RATE // 2 - 50], atol=1e-5)
    np.testing.assert_allclose(led[RATE // 2 :], speech[RATE // 2 :], atol=1e-5)
    with pytest.raises(ValueError, match="tone_hz needs one of the waveforms fm-speech"):
        Emitter(waveform="ofdm", tone_hz=1000)


def test_each_packet_begins_with_its_bare_carrier():
    samples = send(0.1, "gfsk", 12e3, lead_samples=500, bursts=((0, 2000), (2400, 4800)))
    for start in 0, 2400:
        assert abs(frequency_hz(samples[start : start + 460])).max() < 1
        assert frequency_hz(samples[start + 500 : start + 2000]).std() > 1500


@pytest.mark.parametrize(
    ("waveform", "width_hz", "tones_hz"),
    [("4fsk", 12.5e3, [-1800, -600, 600, 1800]), ("gfsk", 6e3, [-1200, 1200])],
)
def test_gaussian_fsk_sends_each_tone_as_often_at_4800_baud(waveform, width_hz, tones_hz):
    symbols = frequency_hz(send(2, waveform, width_hz))[:-9].reshape(-1, 10)
    middles = symbols[:, symbols.std(axis=0).argmax()]
    errors = abs(middles[:, np.newaxis] - tones_hz)
    assert errors.min(axis=1).max() < 300
    np.testing.assert_allclose(
        np.bincount(errors.argmin(axis=1)) / len(middles), 1 / len(tones_hz), atol=0.02
    )


def test_wide_fsk_has_a_modulation_index_of_16():
    np.testing.assert_allclose(abs(frequency_hz(send(1, "fsk-wide", 18e3))), 8e3, rtol=1e-3)


def test_each_chirp_dechirps_to_one_line():
    chips = np.arange(512)
    symbols = send(1, "chirp", 51_200, rate=51_200).reshape(-1, 512)
    spectra = abs(np.fft.fft(symbols * np.exp(-1j * np.pi * chips * (chips / 512 - 1)))) / 512
    np.testing.assert_allclose(spectra.max(axis=1), 1, atol=1e-3)
    assert len(set(spectra.argmax(axis=1))) > 80


@pytest.mark.parametrize(("waveform", "points"), [("bpsk-rrc", 2), ("16qam-rrc", 16)])
def test_a_matched_filter_gives_the_constellation(waveform, points):
    samples = send(1, waveform, 1.35 * 6000)
    edge = (abs(np.fft.fftfreq(RATE, 1 / RATE)) / 6000 - 0.325) / 0.35
    symbols = np.fft.ifft(np.fft.fft(samples) * np.cos(np.pi / 2 * edge.clip(0, 1)))[80:-80:8]
    grid = symbols / symbols.std() * (10**0.5 if points == 16 else 1)
    assert abs(grid - np.round(grid)).max() < 0.35
    assert len(np.unique(np.round(grid))) == points


def test_drift_swings_the_frequency_and_widens_the_truth():
    drift = {"drift_hz": 300, "drift_samples": RATE}
    expected = 300 * np.sin(2 * np.pi * np.arange(RATE - 1) / RATE)
    np.testing.assert_allclose(frequency_hz(send(1, "carrier", None, **drift)), expected, atol=0.1)
    emitter = Emitter(bandwidth_hz=1000, **drift)
    assert Scene(emitters=(emitter,)).bandwidth_hz(emitter) == 1600


def test_spurs_lie_to_each_side_at_their_level():
    samples = send(1, "carrier", None, spur_hz=5000, spur_db=-40)
    for hz in -5000, 5000:
        assert line(samples, hz) == pytest.approx(special.jv(1, 0.02), rel=1e-3)


def test_phase_noise_has_its_power_and_falls_by_20_db_a_decade():
    samples = send(40, "carrier", None, phase_noise_db=-30)
    assert samples.var() == pytest.approx(1e-3, rel=0.2)
    hz, density = signal.welch(np.angle(samples), RATE, nperseg=8192)
    inside = (hz > 20) & (hz < 5000)
    slope, _ = np.polyfit(np.log(hz[inside]), np.log(density[inside]), 1, w=hz[inside] ** -0.5)
    assert slope == pytest.approx(-2, abs=0.2)


def test_a_hopper_sends_each_burst_where_the_truth_says():
    traffic = Traffic(on_samples=100, off_samples=100, slot_samples=100, law="periodic")
    emitter = Emitter(waveform="carrier", offset_hz=1e3, hops_hz=(-9e3, 0, 5e3), traffic=traffic)
    scene = Scene(sample_rate_hz=RATE, center_hz=1e6, emitters=(emitter,))
    (samples,), bursts = Air(scene).signal(0, 6000), scene.bursts(6000)
    assert {burst.offset_hz for burst in bursts} == {-8e3, 1e3, 6e3}
    for burst in bursts:
        heard_hz = frequency_hz(samples[burst.start_sample : burst.end_sample]).mean()
        assert annotate(scene, burst).low_hz == pytest.approx(1e6 + heard_hz, abs=1)
    with pytest.raises(ValueError, match="leaves the band"):
        Scene(sample_rate_hz=12e3, emitters=(emitter,))


def test_tones_and_faults_are_continuous_across_reads():
    faults = {"drift_hz": 50, "spur_hz": 900, "phase_noise_db": -20, "ctcss_hz": 100}
    emitter = Emitter(
        waveform="fm-speech", bandwidth_hz=12.5e3, tone_hz=1750, lead_samples=790, **faults
    )
    scene = Scene(sample_rate_hz=RATE, emitters=(emitter,))
    air = Air(scene)
    pieces = [air.signal(a, b - a) for a, b in itertools.pairwise([0, 1, 30, 777, 5000])]
    np.testing.assert_allclose(np.hstack(pieces), Air(scene).signal(0, 5000), atol=1e-4)


def received(offsets_hz, **faults):
    emitters = tuple(Emitter(waveform="carrier", snr_db=50, offset_hz=hz) for hz in offsets_hz)
    scene = Scene(sample_rate_hz=RATE, emitters=emitters, receiver=Receiver(**faults))
    return Simulator(scene).read(2 * RATE)[0]


def test_third_order_products_lie_twice_as_far_down_as_the_intercept_is_up():
    samples = received([3000, 5000], intercept_db=75)
    for hz in 1000, 7000:
        assert 20 * np.log10(line(samples, hz) / line(samples, 3000)) == pytest.approx(-50, abs=0.3)


@pytest.mark.parametrize("hz", [2000, -9000, 20_000])
def test_a_skew_makes_an_image_that_grows_towards_the_edges(hz):
    samples = received([hz], skew_samples=0.02)
    expected = 0.02 * abs(np.sin(np.pi * hz / RATE))
    assert line(samples, -hz) / line(samples, hz) == pytest.approx(expected, rel=0.03)
