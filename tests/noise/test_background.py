import msgspec
import numpy as np
import pytest

from sensord.dsp.ring import CovarianceRing
from sensord.frames import CovarianceFrames, State
from sensord.noise.background import Background
from sensord.noise.outlook import integrate
from sensord.noise.survey import Survey
from sensord.sim import TEST_RECEIVER, Emitter, NoiseStep, Receiver, Spur, Traffic
from tests.support.scenes import WINDOW, burst, outcome_of, pipeline_for, samples_of, states_of

IDLE, OCCUPIED = State.IDLE, State.OCCUPIED


def receiver(**faults):
    return msgspec.structs.replace(TEST_RECEIVER, **faults)


def whitened(samples):
    frames = CovarianceRing(len(samples), WINDOW, WINDOW, [0]).push(samples[np.newaxis])
    background, survey = (
        Background(1, len(samples), WINDOW, 1e-3),
        Survey.measure(samples[0, :100_000]),
    )
    first = CovarianceFrames(frames.matrices[:97], frames.bands[:97])
    background.start(first, integrate(survey, np.zeros(1), 1.0))
    return background.whiten(frames)


def with_gain(samples, gain_db):
    return samples * np.repeat(10 ** (np.asarray(gain_db) / 20), WINDOW).astype(np.float32)


@pytest.mark.parametrize("antennas", [1, 4])
def test_a_faulty_receiver_s_noise_comes_out_standard(antennas):
    frames = whitened(samples_of(antennas, 3000, receiver=receiver(spurs=(Spur(offset_hz=1e5),))))
    fit, matrices, bands = frames.fit[200:, 0], frames.matrices[200:, 0], frames.bands[200:]
    np.testing.assert_allclose(matrices.mean(axis=0), np.eye(antennas), atol=0.004)
    assert fit["power"].mean() == pytest.approx(0, abs=0.1)
    assert fit["power"].std() == pytest.approx(1, abs=0.08)
    assert bands.std() == pytest.approx(1, abs=0.1)
    if antennas > 1:
        coherence = matrices[:, 1, 0] * fit["coherence_scale"]
        assert np.mean(abs(coherence) ** 2) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("share", [0.4, 0.6, 0.8])
def test_noise_behind_a_brick_wall_is_idle_in_every_channel(share):
    spectrum = np.fft.fft(samples_of(1, 2048, receiver=Receiver()))
    spectrum[:, abs(np.fft.fftfreq(spectrum.size)) > share / 2] = 0
    filtered = np.fft.ifft(spectrum).astype(np.complex64)
    outcome = outcome_of(pipeline_for(1, channels=16, window=256), filtered)
    assert np.mean(outcome.state != IDLE, axis=0).max() < 0.01 and not outcome.events


def test_a_spur_is_background_and_a_strong_carrier_is_not():
    spur = receiver(spurs=(Spur(offset_hz=2e5, level_db=-10),))
    assert (states_of(samples_of(1, 200, receiver=spur)) == IDLE).all()
    carrier = Emitter(waveform="carrier", offset_hz=2e5)
    assert (states_of(samples_of(1, 200, carrier)) == OCCUPIED).all()


@pytest.mark.parametrize("antennas", [1, 2])
def test_a_stream_that_starts_in_a_burst_finds_the_next(antennas):
    states = states_of(samples_of(antennas, 200, burst(0, 60, 10), burst(150, 170, -3)))
    assert (states[64:150] == IDLE).all()
    assert (states[150:170] == OCCUPIED).all()


def test_learning_resumes_when_the_gain_drifted_under_a_long_burst():
    samples = samples_of(2, 3000, burst(200, 2200, 10), burst(2900, 2950, -10))
    states = states_of(with_gain(samples, np.interp(range(3000), [200, 2200], [0, 1.0])))
    assert (states[200:2200] == OCCUPIED).all()
    assert np.mean(states[2200:2900] != IDLE) < 0.01
    assert np.mean(states[2900:2950] == OCCUPIED) > 0.9


def test_idle_channels_follow_the_drift_for_a_busy_one():
    narrow = {"waveform": "qpsk-rrc", "offset_hz": 1.25e5, "bandwidth_hz": 1.5e5}
    samples = samples_of(1, 2600, burst(200, 2200, -3, **narrow), receiver=Receiver())
    drifting = with_gain(samples, np.interp(range(2600), [200, 2200], [0, 1.5]))
    outcome = outcome_of(pipeline_for(1, channels=4, window=256), drifting)
    assert (outcome.state[201:2198, 2] == OCCUPIED).all()
    assert np.mean(outcome.state[2201:, 2] != IDLE) < 0.02


@pytest.mark.parametrize(("step_db", "idle_from"), [(-6, 300), (1.8, 10_070)])
def test_one_antenna_takes_a_fall_at_once_for_noise_and_a_rise_in_ten_seconds(step_db, idle_from):
    stepping = Receiver(noise_steps=(NoiseStep(sample=300 * WINDOW, change_db=step_db),))
    states = states_of(samples_of(1, 10_400, burst(10_300, 10_320, step_db), receiver=stepping))
    assert np.mean(states[idle_from:10_300] != IDLE) < 1e-3
    assert (states[10_300:10_320] == OCCUPIED).all()


def test_the_floor_does_not_follow_an_agc_that_ducks_after_a_strong_burst():
    gain_db = np.zeros(400)
    gain_db[202:225] = -5
    states = states_of(with_gain(samples_of(1, 400, burst(200, 210, 25)), gain_db))
    assert (states[210:] == IDLE).all()


@pytest.mark.parametrize("plan", [{}, {"channels": 4, "window": 256}], ids=["band", "channels"])
def test_a_gain_that_hunts_upwards_from_a_steady_start_is_not_traffic(plan):
    rng = np.random.default_rng(3)
    gain_db = rng.uniform(0, 1.8, 600) * (rng.random(600) < 0.7) * (np.arange(600) > 10)
    samples = with_gain(samples_of(1, 600, burst(500, 510, 6)), gain_db)
    outcome = outcome_of(pipeline_for(1, **plan), samples)
    assert np.mean(outcome.state[60:499] != IDLE) < 0.005
    assert (outcome.state[501:509] == OCCUPIED).all()


def test_faint_traffic_is_not_taken_for_an_unsteady_floor():
    traffic = Emitter(snr_db=-9, start_sample=100 * WINDOW, traffic=Traffic())
    fit = whitened(samples_of(1, 3000, traffic)).fit
    assert fit["unsteadiness"][1000:].mean() < 1.2


@pytest.mark.parametrize("antennas", [1, 2])
def test_four_times_the_usual_drift_is_followed(antennas):
    samples = samples_of(antennas, 5000, receiver=receiver(drift_samples=5000 * WINDOW))
    assert np.mean(states_of(samples) != IDLE) < 1e-3


@pytest.mark.parametrize("start_window", [0, 200])
def test_one_antenna_keeps_a_signal_that_fills_most_of_its_channel(start_window):
    place = {"offset_hz": 1.25e5, "bandwidth_hz": 1.5e5, "noise_bandwidth_hz": 2.5e5}
    signal = burst(start_window, 4500, waveform="qpsk-rrc", **place)
    outcome = outcome_of(pipeline_for(1, channels=4, window=256), samples_of(1, 4700, signal))
    assert np.mean(outcome.state[start_window + 8 : 4498, 2] == OCCUPIED) > 0.97
    assert np.mean(outcome.state[4510:] != IDLE) < 0.005


def test_a_faint_burst_that_starts_in_the_warm_up_is_not_taken_for_wander():
    power = whitened(samples_of(1, 100, burst(4, 30, -4), burst(60, 80, -4))).fit["power"]
    assert abs(power[30:60]).max() < 4
    assert power[8:30].min() > 5 < power[60:80].min()


def test_short_frequent_bursts_are_not_taken_for_jitter():
    traffic = Traffic(on_samples=5 * WINDOW, off_samples=5 * WINDOW, law="periodic")
    states = states_of(
        samples_of(1, 1020, Emitter(snr_db=-4, start_sample=20 * WINDOW, traffic=traffic))
    )
    assert np.mean((states[20:] == OCCUPIED) == (np.arange(1000) % 10 < 5)) > 0.99


@pytest.mark.parametrize("antennas", [1, 2])
@pytest.mark.parametrize(("channels", "level_db"), [(4, -10), (16, -10), (64, -16)])
def test_a_spur_under_3_db_is_background_in_a_narrow_channel_too(antennas, channels, level_db):
    spur = receiver(spurs=(Spur(offset_hz=3.93e5, level_db=level_db),))
    samples = samples_of(antennas, 40 * channels, receiver=spur)
    outcome = outcome_of(pipeline_for(antennas, channels=channels, window=256), samples)
    assert np.mean(outcome.state != IDLE, axis=0).max() < 0.01


@pytest.mark.parametrize("antennas", [1, 2, 5])
def test_a_steady_narrow_signal_outlasts_all_knowledge_of_the_floor(antennas):
    carrier = Emitter(snr_db=-5, waveform="carrier", offset_hz=2e5, start_sample=500 * WINDOW)
    assert (states_of(samples_of(antennas, 8000, carrier))[500:] == OCCUPIED).all()


@pytest.mark.parametrize("antennas", [1, 2])
def test_a_spur_that_stays_when_the_noise_falls_is_still_background(antennas):
    spurs, fall = (Spur(offset_hz=1.7e5, level_db=-13),), NoiseStep(sample=400_000, change_db=-3)
    samples = samples_of(antennas, 1000, receiver=receiver(spurs=spurs, noise_steps=(fall,)))
    assert np.mean(states_of(samples) != IDLE) < 0.005


def test_a_rough_floor_is_learnt_between_the_bursts_of_a_strong_signal():
    rng = np.random.default_rng(5)
    rough = with_gain(samples_of(1, 300, receiver=Receiver()), rng.uniform(0, 3, 300))
    keyed = (np.arange(300) > 40) & (np.arange(300) % 8 < 6)
    tone = 100 * rough.std() * np.exp(1j * np.arange(rough.size)) * keyed.repeat(WINDOW)
    states = states_of((rough + tone).astype(np.complex64))
    assert (states[keyed] == OCCUPIED).all()
    assert np.mean(states[~keyed] != IDLE) < 0.1
