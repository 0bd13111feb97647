"""Files that each release wrote, from simulated data. Never write them again with newer code.

The CSV files are that release's reports of its histories. The ``busy`` of 0.1.0 is cut down to the
52 windows around its one burst.
"""

import csv
import json
import re
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

from sensord.plugins import load_detector
from tests.support.command import exit_status

FILES = Path(__file__).parent
EVENT_S = {"0.1.0": 0.049152, "0.2.0": 0.053248}
"""What each release gave for the burst in its ``busy``: 12 and 13 windows."""
HISTORIES = ["0.1.0/roof.sqlite", "0.2.0/roof.sqlite", "0.2.0/scan.sqlite"]


def rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def copy(name, folder):
    return Path(shutil.copyfile(FILES / name, folder / "history.sqlite"))


def report(history, option, interval="1m"):
    """The rows of one of the CSV files of ``sensord report``."""
    path = history.with_name("report.csv")
    options = "--timezone", "UTC", "--interval", interval, "--overwrite", option, path
    assert exit_status("report", history, *options) == 0
    return rows(path)


def add_a_recording_from_2030(history):
    meta = json.loads((FILES / "0.1.0/busy.sigmf-meta").read_text())
    meta["captures"][0]["core:datetime"] = "2030-01-01T00:00:00Z"
    (recording := history.with_name("later.sigmf-meta")).write_text(json.dumps(meta))
    shutil.copyfile(FILES / "0.1.0/busy.sigmf-data", recording.with_suffix(".sigmf-data"))
    assert exit_status("detect", recording, "--history", history) == 0


def ended_events(capfd, recording, *options):
    assert exit_status("detect", recording, *options, "--output", "events") == 0
    events = map(json.loads, capfd.readouterr().out.splitlines())
    return [event for event in events if event["kind"] == "end"]


@pytest.mark.parametrize(
    ("history", "option", "name"),
    [
        ("0.1.0/roof.sqlite", "--csv", "0.1.0/report.csv"),
        ("0.2.0/roof.sqlite", "--csv", "0.2.0/roof.csv"),
        ("0.2.0/roof.sqlite", "--events", "0.2.0/roof-events.csv"),
        ("0.2.0/scan.sqlite", "--csv", "0.2.0/scan.csv"),
        ("0.2.0/scan.sqlite", "--events", "0.2.0/scan-events.csv"),
    ],
)
def test_a_history_reports_the_same_figures(tmp_path, history, option, name):
    released, now = rows(FILES / name), report(copy(history, tmp_path), option)
    assert [{column: row[column] for column in released[0]} for row in now] == released


@pytest.mark.parametrize("name", HISTORIES)
def test_a_history_takes_more_and_keeps_what_it_had(tmp_path, name):
    history = copy(name, tmp_path)
    before = report(history, "--events")
    add_a_recording_from_2030(history)
    after = report(history, "--events", interval="1d")
    assert len(before) >= 6 and after[: len(before)] == before
    assert {row["start"][:4] for row in after[len(before) :]} == {"2030"}


@pytest.mark.parametrize("release", EVENT_S)
@pytest.mark.parametrize(
    ("option", "name"), [("--calibration", "roof.calibration"), ("--model", "roof.safetensors")]
)
def test_a_calibration_and_a_model_find_the_same_event(release, option, name, capfd):
    recording = FILES / release / "busy.sigmf-meta"
    (event,) = ended_events(capfd, recording, option, FILES / release / name)
    (burst,) = json.loads(recording.read_text())["annotations"]
    assert event["start_sample"] == burst["core:sample_start"] // 1024 * 1024
    assert (event["duration_s"], event["cut_short"]) == (pytest.approx(EVENT_S[release]), False)


def test_the_array_calibration_gives_the_same_bearing(capfd):
    folder = FILES / "0.2.0"
    (event,) = ended_events(capfd, folder / "busy.sigmf-meta", "--config", folder / "array.toml")
    assert event["duration_s"] == pytest.approx(EVENT_S["0.2.0"])
    assert event["bearing_deg"] == pytest.approx(40, abs=0.5)


def test_the_clip_holds_the_signal_that_the_history_names(capfd):
    signal = next(row for row in rows(FILES / "0.2.0/roof-events.csv") if row["clip"])
    path = FILES / "0.2.0/clips" / f"{signal['clip']}.sigmf-meta"
    assert exit_status("detect", path, "--output", "signals") == 0
    found = map(json.loads, capfd.readouterr().out.splitlines())
    # The clip also holds a carrier, and ends too soon after the burst to show that as over.
    _, burst = sorted((s for s in found if s["kind"] == "end"), key=lambda s: s["start_sample"])
    assert burst["center_hz"] == pytest.approx(float(signal["center_hz"]), abs=500)
    assert burst["duration_s"] == pytest.approx(float(signal["duration_s"]) + 0.01, abs=1e-3)


def test_the_first_model_keeps_its_weights_and_has_none_for_the_later_inputs():
    path = FILES / "0.1.0/roof.safetensors"
    migrated = load_detector(model=path).model.weights["weight0"]
    stored = load_file(path)["weight0"]
    np.testing.assert_array_equal(np.delete(migrated, range(24, 28), axis=0), stored)
    assert not migrated[24:28].any()


def test_a_new_history_records_a_version_that_is_not_yet_released(tmp_path):
    """The version is read from the installed package: reinstall after changing it."""
    version = tomllib.loads((FILES.parents[1] / "pyproject.toml").read_text())["project"]["version"]
    assert not (FILES / version).exists()
    history, page = tmp_path / "new.sqlite", tmp_path / "report.html"
    add_a_recording_from_2030(history)
    assert exit_status("report", history, "--html", page) == 0
    assert re.search(rf"sensord\W+{re.escape(version)}", page.read_text())
