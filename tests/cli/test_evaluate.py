import csv
from pathlib import Path

import pytest
from matplotlib.image import imread
from scipy import stats

from sensord.plugins import detector_names
from tests.support.command import sensord

QUIET = '[source]\ndriver = "sim"\nantennas = 2\nreceiver = "ideal"\nsample_rate_hz = 1e6\n'


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def evaluate(options):
    assert sensord(f"evaluate --out out --overwrite --false-alarm 0.01 {options}") == 0
    with Path("out/results.csv").open() as file:
        rows = {(row.pop("detector"), row.pop("snr_db")): row for row in csv.DictReader(file)}
    return {case: {key: float(row[key] or "nan") for key in row} for case, row in rows.items()}


def test_a_sweep_agrees_with_the_theory_of_the_energy_detector(capsys):
    Path("quiet.toml").write_text(QUIET)
    rows = evaluate("--config quiet.toml --snr -11:1:6 --detector energy --detector energy:4")
    snr, deviation = 10**-1.1, 2048**-0.5
    theory = stats.norm.sf(stats.norm.isf(0.01) * deviation, snr, deviation * (1 + 2 * snr) ** 0.5)
    assert rows["energy", "-11"]["detection_at_equal_false_alarms"] == pytest.approx(
        theory, abs=0.07
    )
    alone = rows["energy", ""]
    assert alone["false_alarm_low"] <= 0.01 and alone["false_alarm"] > 0.003
    assert alone["false_alarm_low"] < alone["false_alarm"] < alone["false_alarm_high"]
    for name, release in ("energy", 0), ("energy:4", 3):
        strong = rows[name, "1"]
        assert (strong["detection"], strong["detect_delay_windows"]) == (1, 0)
        assert strong["release_delay_windows"] == pytest.approx(release, abs=0.3)
    assert imread("out/evaluation.png").std() > 0
    assert "energy:4,-11,0.01," in Path("out/roc.csv").read_text()
    assert "SNR at which 90%" in capsys.readouterr().out


def test_a_scene_and_its_recording_are_scored_against_their_bursts_in_each_channel():
    emitter = "waveform = 'ofdm', offset_hz = 250e3, bandwidth_hz = 200e3, snr_db = 0"
    bursts = "bursts = [[204800, 409600], [614400, 819200]]"
    Path("scene.toml").write_text(f"{QUIET}emitters = [{{ {emitter}, {bursts} }}]")
    assert sensord("simulate take --config scene.toml") == 0
    for source in "take", "--config scene.toml --windows 100":
        rows = evaluate(f"{source} --channels 2")
        assert [name for name, _ in rows] == detector_names()
        for row in rows.values():
            assert (row["bursts"], row["bursts_found"], row["detection"]) == (2, 2, 1)
            assert 196 <= row["occupied_windows"] <= 200
            assert row["false_alarm"] < 0.03


def test_bursts_added_to_recorded_noise(caplog):
    Path("quiet.toml").write_text(f"{QUIET}emitters = []\npaced = false")
    assert sensord("record take --config quiet.toml --duration 1") == 0
    rows = evaluate("take --add-bursts --snr -30:0:30 --detector cm-lstm")
    assert rows["cm-lstm", "-30"]["detection"] < 0.05
    assert rows["cm-lstm", "0"]["detection"] == 1
    assert "take has no annotations" in caplog.text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--detector eigen", "use one of cm-lstm"),
        ("--detector energy:0", "like energy:8"),
        ("--detector cm-lstm:4", "classical"),
        ("--snr -4:-22:2", "go upwards"),
        ("--snr -20,-10", "like -15"),
        ("--snr nan", "--snr nan"),
        ("--snr 0:10:1e-9", "larger steps"),
        ("--windows 100000 --channels 64", "at most 31250"),
        ("--model gone.safetensors", "gone.safetensors"),
        ("--add-bursts", "needs a recording"),
        ("take --snr 0", "--add-bursts"),
        ("take", "no such file"),
    ],
)
def test_a_mistake_is_named_before_anything_runs(tmp_path, capsys, options, message):
    assert sensord(f"evaluate --out out {options}") == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_earlier_results_are_kept(capsys):
    Path("results.csv").write_text("mine")
    assert sensord("evaluate --out .") == 2
    assert "--overwrite" in capsys.readouterr().err
    assert Path("results.csv").read_text() == "mine"
