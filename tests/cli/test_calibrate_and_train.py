import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

from sensord.errors import InputError
from sensord.frames import IQBlock, State, StreamInfo
from sensord.noise.calibration import Calibration
from sensord.plugins import load_detector
from sensord.recording import Writer
from sensord.sim import Emitter, Receiver, Traffic
from sensord_models.training import recipe
from sensord_models.training.recorded import split
from tests.support.command import sensord
from tests.support.scenes import WINDOW, burst, samples_of, states_of


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, samples):
    with Writer(Path(name), StreamInfo(len(samples), 1e6, live=False)) as writer:
        writer.write(IQBlock(samples, 0))


def occupied_share(capsys, line):
    capsys.readouterr()
    assert sensord(f"detect {line} --output decisions") == 0
    states = [json.loads(row)["state"] for row in capsys.readouterr().out.splitlines()]
    return states.count("occupied") / len(states)


def test_a_calibration_reveals_a_faint_steady_signal(capsys):
    write("quiet", samples_of(5, 600, burst(100, 110, 10)))
    write("faint", samples_of(5, 300, Emitter(snr_db=-15)))
    assert sensord("calibrate roof.calibration quiet") == 0
    assert "Gain spread" in capsys.readouterr().out
    Path("roof.toml").write_text('[detector]\ncalibration = "roof.calibration"')
    assert occupied_share(capsys, "faint") < 0.02
    assert occupied_share(capsys, "faint --config roof.toml") > 0.95
    assert occupied_share(capsys, "quiet --config roof.toml") == pytest.approx(10 / 600, abs=0.005)


def test_a_configured_source_is_calibrated_channel_by_channel():
    Path("a.toml").write_text(
        '[source]\ndriver = "sim"\nantennas = 2\nemitters = []\npaced = false'
    )
    assert sensord("calibrate a.calibration --config a.toml --channels 2 --windows 100") == 0
    calibration = Calibration.load(Path("a.calibration"))
    assert calibration.matrices.shape == (2, 2, 2)
    assert calibration.samples == pytest.approx(100 * WINDOW, rel=0.02)


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("detect quiet --calibration c --center 1M", "center_hz = 0, not 1000000"),
        ("detect quiet --calibration c --sample-rate 2M", "sample_rate_hz = 1000000"),
        ("detect quiet --calibration c --channels 2", "other channels"),
        ("detect quiet --calibration c --ignore 10k:11k", "other ignored ranges"),
        ("detect array --calibration c", "antennas = 1, not 2"),
        ("detect quiet --calibration newer", "format version 2"),
        ("detect quiet --calibration quiet.sigmf-meta", "not a readable sensord calibration"),
        ("detect quiet --model c", "not a sensord model"),
        ("calibrate c quiet", "--overwrite"),
        ("calibrate nowhere/c quiet", "cannot write"),
        ("calibrate d array", "needs 100"),
        ("calibrate d busy", "not quiet"),
        ("calibrate d", "give a recording"),
        ("train m quiet", "two recordings"),
        ("train m quiet.sigmf-meta quiet.sigmf-data", "two recordings"),
        ("train m quiet array", "one array"),
    ],
)
def test_a_mismatch_is_refused_with_the_reason(capsys, line, reason):
    write("quiet", samples_of(1, 120))
    write("busy", samples_of(1, 300, Emitter(traffic=Traffic())))
    write("array", samples_of(2, 20))
    save_file({}, "newer", {"format": "sensord calibration", "format_version": "2"})
    assert sensord("calibrate c quiet") == 0
    assert sensord(line) == 2
    assert reason in capsys.readouterr().err


def test_a_calibration_holds_for_one_gain():
    write("quiet", samples_of(1, 120))
    assert sensord("calibrate c quiet") == 0
    calibration = Calibration.load(Path("c"))
    measured = replace(calibration, setup=type(calibration.setup)(1, 1e6, 0, 30, [], []))
    with pytest.raises(InputError, match="gain_db = 30, not 40"):
        measured.check(StreamInfo(1, 1e6, gain_db=40), ())


def test_a_seeded_run_from_scratch_repeats_and_learns(monkeypatch):
    monkeypatch.setattr(recipe, "QUICK", recipe.Effort(32, 2, 6, 1))
    monkeypatch.setattr(recipe, "_ANTENNA_COUNTS", (1, 2))
    assert sensord("train a --quick") == sensord("train b --quick") == 0
    first, second = (load_detector(false_alarm=0.03, model=Path(name)) for name in "ab")
    np.testing.assert_equal(first.model.weights, second.model.weights)
    states = states_of(samples_of(2, 300, burst(200, 250, -8)), detector=first)
    assert np.mean(states[200:250] == State.OCCUPIED) > 0.9
    assert np.mean(states[8:200] == State.IDLE) > 0.9


def test_a_model_is_fitted_to_recordings_and_checked_on_others(capsys):
    for seed, name in enumerate(["one", "two", "three"]):
        write(name, samples_of(2, 500, receiver=Receiver(impulses_per_sample=1e-5), seed=seed))
    assert sensord("train roof.safetensors one two three --quick") == 0
    trained, held_out = capsys.readouterr().out.splitlines()[:2]
    assert all((name in trained) != (name in held_out) for name in ("one", "two", "three"))
    write("test", samples_of(2, 400, burst(200, 300, -8), seed=9))
    assert occupied_share(capsys, "test --model roof.safetensors") == pytest.approx(0.25, abs=0.02)
    assert sensord("detect test --model roof.safetensors --window 512") == 2


@pytest.mark.parametrize("count", [2, 3, 10])
def test_every_recording_is_on_exactly_one_side_of_the_split(count):
    training, held_out = split(range(count), seed=1)
    assert sorted(training + held_out) == list(range(count))
    assert len(training) >= len(held_out) >= 1
