"""A network trained the paper's way, at work in the pipeline."""

import numpy as np
import pytest

from sensord.config.plans import plan_channels
from sensord.errors import InputError
from sensord.frames import State
from sensord.pipeline import Pipeline
from sensord.plugins import load_detector
from sensord.sim import TEST_RECEIVER, Emitter, Scene, Traffic
from sensord_models.evaluation.material import from_scene
from sensord_models.evaluation.measures import measure
from sensord_models.evaluation.runner import run
from sensord_models.paper.experiment import Experiment
from sensord_models.paper.plan import NETWORK, Case, Design


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    plan, case = Design((4,), (-8.0,), window=1024, epochs=20), Case(4, -8.0, NETWORK)
    experiment = Experiment(plan, tmp_path_factory.mktemp("paper"))
    experiment.measure(case)
    return experiment.model_path(case)


def pipeline(model, info, window=1024):
    detector = load_detector("cm-lstm", 0.01, model=model)
    return Pipeline(info, plan_channels(info, window=window), detector)


@pytest.mark.parametrize("snr_db", [-8, 0, 30])
def test_finds_bursts_on_a_faulty_receiver_at_the_set_false_alarm_rate(model, snr_db):
    emitter = Emitter(snr_db=snr_db, start_sample=200 * 1024, traffic=Traffic())
    scene = Scene(antennas=4, emitters=(emitter,), receiver=TEST_RECEIVER)
    material = from_scene(scene, 6000 * 1024)
    (trace,) = run([material], {"paper": lambda info: pipeline(model, info)})["paper"]
    # After a strong burst the receiver's filter rings into the first clear window.
    trace.truth[1:][np.diff(trace.truth.astype(int)) < 0] = State.UNKNOWN
    result = measure([trace], 0.01)
    assert result.detection.share > 0.95
    assert result.false_alarms.share < 0.015


@pytest.mark.parametrize(
    ("antennas", "window", "message"),
    [(5, 1024, "--antennas 5"), (4, 256, "set window = 1024")],
)
def test_is_refused_for_other_settings(model, antennas, window, message):
    with pytest.raises(InputError, match=message):
        pipeline(model, Scene(antennas=antennas).info, window)
