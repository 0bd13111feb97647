from dataclasses import replace

import numpy as np
import pytest
import torch

from sensord.channels.detectors.judge import Judge
from sensord.dsp.wishart import complex_normal, gram, wishart_factors
from sensord.errors import InputError
from sensord.frames import BANDS, FIT, LAGS, State, WhitenedFrames
from sensord.noise.background import Background
from sensord.plugins import load_detector
from sensord.sim import Emitter, Traffic
from sensord_models import features
from sensord_models.cmlstm import Network
from sensord_models.detector import CmLstm
from sensord_models.training.draws import Component, draw_frames
from sensord_models.training.network import TorchNetwork
from sensord_models.training.scenes import DrawnReceiver, DrawnTraffic, draw_stream
from sensord_models.weights import DEFAULT_MODEL, ModelFile
from tests.support.scenes import WINDOW, burst, outcome_of, pipeline_for, samples_of, states_of


@pytest.fixture(scope="module")
def model():
    return load_detector().model


def test_numba_and_torch_give_the_same_scores(model):
    rng, traffic = np.random.default_rng(77), DrawnTraffic(20, 40, (2, 40))
    streams = [draw_stream(rng, DrawnReceiver(antennas), traffic, 1000) for antennas in (1, 2, 5)]
    inputs = np.stack([stream.features for stream in streams], axis=1)
    twin = TorchNetwork()
    twin.load(model.weights)
    expected = twin(torch.from_numpy(inputs))[0].detach().numpy()
    scores = Network(twin.export(), 3).run(inputs, np.ones(inputs.shape[:2], bool))
    assert np.ptp(expected) > 20
    np.testing.assert_allclose(scores, expected, atol=0.01)


def test_scrambled_weights_destroy_detection(model):
    periodic = Emitter(snr_db=-13, start_sample=200 * WINDOW, traffic=Traffic(law="periodic"))
    samples, truth = samples_of(5, 1000, periodic), np.arange(800) % 40 < 20

    def accuracy(weights):
        detector = CmLstm(replace(model, weights=weights), 0.01)
        states = outcome_of(pipeline_for(5, detector), samples).state[200:, 0]
        return np.mean((states == State.OCCUPIED) == truth)

    rng = np.random.default_rng(0)
    scrambles = [{name: rng.permuted(w) for name, w in model.weights.items()} for _ in range(8)]
    assert accuracy(model.weights) > 0.97
    # One random network may follow the power a little, by chance.
    assert np.mean([accuracy(weights) for weights in scrambles]) < 0.65


def test_a_signal_that_has_lasted_for_ages_is_let_go_at_once(model):
    rng, on = np.random.default_rng(1), np.repeat([0.0, 1.0, 0.0], [500, 100_000, 50])
    signal = Component(on, np.ones((len(on), 2), complex), np.zeros((len(on), LAGS), complex))
    frames = draw_frames(rng, 2, WINDOW, np.zeros(len(on)), [signal])
    background = Background(1, 2, WINDOW, 1e-3)
    background.calibrate(frames.matrices[:500].mean(0), frames.bands[:500].mean(0), np.array([500]))
    judge = Judge(CmLstm(model, 1e-3), background.dimensions)
    states, *_ = judge.decide(background.whiten(frames))
    np.testing.assert_array_equal(states[:, 0] == State.OCCUPIED, on)


def whitened(matrices):
    fit = np.ones((len(matrices), 1), FIT)
    fit["antennas"], fit["coherence_scale"], fit["shape_error"] = matrices.shape[1], 32, 0
    bands = np.zeros((len(matrices), 1, BANDS), np.float32)
    return WhitenedFrames(np.ascontiguousarray(matrices[:, None], np.complex64), bands, fit)


@pytest.fixture
def faint_emitter():
    rng = np.random.default_rng(0)
    steering = np.exp(1j * np.angle(complex_normal(rng, 5)))
    return gram(wishart_factors(rng, 200, 5, 1024)) + 0.02 * np.outer(steering, steering.conj())


def test_the_tracked_eigenvalue_is_that_of_the_averaged_coherence(faint_emitter):
    feature = features.Features(1, 5).extract(whitened(faint_emitter))[-1, 0, 16]
    scale = np.diagonal(faint_emitter, axis1=1, axis2=2).real ** -0.5
    coherence = 32 * (faint_emitter * scale[:, None] * scale[..., None] - np.eye(5))
    average = np.tensordot(0.05 * 0.95 ** np.arange(199, -1, -1), coherence, 1)
    excess = 2 * (np.linalg.eigvalsh(average)[-1] / (0.05 / 1.95) ** 0.5 - 2.9)
    assert feature == pytest.approx(excess / (2 + abs(excess) / 4), abs=0.01)


def test_features_do_not_depend_on_the_antennas_order_gain_or_phase(faint_emitter):
    mixing = np.diag(complex_normal(np.random.default_rng(1), 5))[[3, 0, 4, 1, 2]]
    plain, mixed = (
        features.Features(1, 5).extract(whitened(matrices))[100:]
        for matrices in (faint_emitter, mixing @ faint_emitter @ mixing.conj().T)
    )
    np.testing.assert_allclose(mixed, plain, atol=1e-3)


@pytest.mark.parametrize("antennas", [1, 5])
def test_a_plain_burst_is_found_at_the_rarest_rate_allowed(antennas):
    states = states_of(
        samples_of(antennas, 120, burst(100, 110, 3)), detector=load_detector(false_alarm=1e-9)
    )
    assert (states[101:110] == State.OCCUPIED).all()


def test_thresholds_rise_as_the_rate_falls(model):
    for antennas in (1, 4, 13, 40):
        thresholds = [model.thresholds.at(rate, antennas) for rate in np.geomspace(0.4, 1e-9, 30)]
        assert (np.diff(thresholds) > 0).all()


@pytest.mark.parametrize(
    ("arrays", "metadata", "reason"),
    [
        ({}, {"features": "99"}, "features version 99"),
        ({}, {"kind": "other"}, "kind 'other'"),
        ({"head": np.zeros(3, np.float32)}, {}, "damaged"),
        ({"bias1": np.full(64, np.nan, np.float32)}, {}, "not finite"),
        ({}, {"antennas": "5"}, "antennas = 5, not 2"),
        ({}, {"window": "256"}, "window = 256, not 1024"),
    ],
)
def test_a_model_that_does_not_fit_is_refused_with_the_reason(tmp_path, arrays, metadata, reason):
    file, path = ModelFile.load(DEFAULT_MODEL), tmp_path / "model.safetensors"
    ModelFile(file.arrays | arrays, file.metadata | metadata).save(path)
    with pytest.raises(InputError, match=reason):
        load_detector(model=path).start(1, 2, 1024)
