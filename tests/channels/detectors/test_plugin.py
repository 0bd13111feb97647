"""A third party's detector, built and installed by pip."""

import csv
import json
from pathlib import Path

import pytest

from sensord.client import Decision, Event
from sensord.errors import InputError
from sensord.frames import IQBlock, StreamInfo
from sensord.plugins import detector_names, load_detector
from sensord.recording import Writer
from tests.support.command import exit_status
from tests.support.daemon import running
from tests.support.packages import install
from tests.support.scenes import WINDOW, burst, samples_of

PLUGIN = Path(__file__).with_name("plugin")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return install(PLUGIN, tmp_path_factory.mktemp("plugin"))


@pytest.fixture
def installed(site, monkeypatch):
    monkeypatch.syspath_prepend(site)


def test_it_runs_in_detect(installed, tmp_path, capfd):
    narrow = burst(100, 120, -5, offset_hz=200e3, bandwidth_hz=20e3)
    with Writer(tmp_path / "a", StreamInfo(1, 1e6)) as writer:
        writer.write(IQBlock(samples_of(1, 150, narrow), 0))
    assert exit_status("detect", tmp_path / "a", "--detector", "peak", "--output", "decisions") == 0
    decisions = [json.loads(line) for line in capfd.readouterr().out.splitlines()]
    assert {decision["detector"] for decision in decisions} == {"peak"}
    occupied = {d["start_sample"] // WINDOW for d in decisions if d["state"] == "occupied"}
    assert set(range(100, 120)) <= occupied
    assert len(occupied) <= 22


@pytest.mark.parametrize("named", [["--detector", "peak"], []], ids=["named", "among all"])
def test_it_runs_in_evaluate(installed, tmp_path, named):
    options = "--waveform", "fm", "--snr", "0", "--antennas", "1", "--windows", "500"
    assert exit_status("evaluate", *named, *options, "--out", tmp_path) == 0
    with (tmp_path / "results.csv").open() as file:
        *_, row = (row for row in csv.DictReader(file) if row["detector"] == "peak")
    assert float(row["detection"]) > 0.95


def test_it_runs_in_the_daemon(site, tmp_path):
    options = {"arguments": ["--detector", "peak"], "env": {"PYTHONPATH": str(site)}}
    with running(tmp_path, **options) as daemon:
        assert daemon.wait_for(lambda m: isinstance(m, Decision)).detector == "peak"
        daemon.wait_for(lambda m: isinstance(m, Event) and m.channel == "voice")


@pytest.mark.parametrize("setting", [{"average": 4}, {"model": Path("roof.safetensors")}])
def test_a_setting_that_it_does_not_take_is_refused(installed, setting):
    with pytest.raises(InputError, match="peak takes no"):
        load_detector("peak", **setting)


def test_a_broken_plug_in_is_named_and_harms_no_other(tmp_path, monkeypatch):
    (folder := tmp_path / "broken-1.dist-info").mkdir()
    (folder / "METADATA").write_text("Name: broken\nVersion: 1")
    entries = "[sensord.detectors]\nabsent = sensord_absent:PLUGIN\nwrong = math:pi"
    (folder / "entry_points.txt").write_text(entries)
    monkeypatch.syspath_prepend(tmp_path)
    assert detector_names()[:2] == ["cm-lstm", "absent"]
    with pytest.raises(InputError, match="cannot be loaded: No module named 'sensord_absent'"):
        load_detector("absent")
    with pytest.raises(InputError, match=r"must be a sensord\.interfaces\.DetectorPlugin"):
        load_detector("wrong")
    assert exit_status("evaluate", "--snr", "0", "--antennas", "1", "--windows", "100") == 0


def test_the_manual_shows_this_very_code():
    page = (PLUGIN.parents[3] / "docs" / "plugins.md").read_text()
    assert (PLUGIN / "sensord_peak.py").read_text() in page
    assert (PLUGIN / "pyproject.toml").read_text() in page
