"""Files that release 0.1.0 wrote, from simulated data. Never write them again with newer code.

``report.csv`` is that release's report of the history. ``busy`` is cut down to the 52 windows
around its one burst.
"""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

from sensord.plugins import load_detector
from tests.support.command import exit_status
from tests.support.history import query

FILES = Path(__file__).with_name("0.1.0")


def rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def history(tmp_path):
    return Path(shutil.copyfile(FILES / "roof.sqlite", tmp_path / "roof.sqlite"))


def test_the_history_reports_the_same_figures(history, tmp_path):
    report = tmp_path / "report.csv"
    options = "--timezone", "UTC", "--interval", "1m", "--csv", report
    assert exit_status("report", history, *options) == 0
    released = rows(FILES / "report.csv")
    assert [{column: row[column] for column in released[0]} for row in rows(report)] == released


def test_the_history_takes_more_and_keeps_what_it_had(history):
    events = "SELECT start_ns, name, duration_us FROM events JOIN channels ON channel = id"
    before = query(history, events)
    assert exit_status("detect", FILES / "busy.sigmf-meta", "--history", history) == 0
    assert len(before) == 6
    assert set(before) < set(query(history, events))


@pytest.mark.parametrize(
    ("option", "name"), [("--calibration", "roof.calibration"), ("--model", "roof.safetensors")]
)
def test_the_calibration_and_the_model_find_the_same_event(option, name, capfd):
    recording = FILES / "busy.sigmf-meta"
    assert exit_status("detect", recording, option, FILES / name, "--output", "events") == 0
    _, end = map(json.loads, capfd.readouterr().out.splitlines())
    (burst,) = json.loads(recording.read_text())["annotations"]
    assert (end["start_sample"], end["cut_short"]) == (burst["core:sample_start"], False)
    assert end["duration_s"] == pytest.approx(0.049152)


def test_the_model_keeps_its_weights_and_has_none_for_the_later_inputs():
    stored = load_file(FILES / "roof.safetensors")["weight0"]
    migrated = load_detector(model=FILES / "roof.safetensors").model.weights["weight0"]
    np.testing.assert_array_equal(np.delete(migrated, range(24, 28), axis=0), stored)
    assert not migrated[24:28].any()
