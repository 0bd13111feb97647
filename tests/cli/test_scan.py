"""``scan``, and what ``check``, ``record`` and ``detect`` make of one."""

import json
import re
import time
import tomllib
from pathlib import Path

import numpy as np
import pytest

import sensord
from sensord.config.file import load_config
from tests.support.command import exit_status
from tests.support.daemon import free_port

PAGE = Path(__file__).parents[2] / "docs" / "scan.md"
RADIO = """
[source]
driver = "sim"
paced = false
sample_rate_hz = "600k"
center_hz = "440M"
[[source.emitters]]
offset_hz = "150k"
waveform = "carrier"
snr_db = -15
[[source.emitters]]
offset_hz = "700k"
waveform = "qpsk-rrc"
bandwidth_hz = "40k"
traffic = {on_samples = 10_240, off_samples = 30_720, law = "periodic"}
"""
SCAN = '[scan]\nranges = ["440M:440.84M"]\ndwell_s = 0.2\n'


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("radio.toml").write_text(RADIO)
    Path("scan.toml").write_text(RADIO + SCAN)
    return lambda line: (exit_status(*line.split()), *capsys.readouterr())


def emitters(summary):
    """Each row's megahertz, signals and duty cycle."""
    rows = re.findall(r"^([\d.]+) MHz +[\d.]+ k?Hz +(\d+) +([\d.]+)%", summary, re.M)
    return np.array(rows, float)


def assert_both_are_listed(summary):
    carrier, bursts = emitters(summary)
    np.testing.assert_allclose([carrier[0], bursts[0]], [440.15, 440.7], rtol=0, atol=2e-3)
    assert carrier[1:].tolist() == [1, 100] and bursts[2] == pytest.approx(25, abs=4)


def test_a_survey_lists_the_emitters_and_writes_its_files(run):
    files = "--csv a.csv --plot a.png --channels-out a.toml"
    status, out, _ = run(
        f"scan 440M:440.84M:5k --config radio.toml --duration 3 --dwell 0.2 {files}"
    )
    assert status == 0 and "440 MHz to 440.84 MHz in 2 steps" in out
    assert_both_are_listed(out)

    rows = [line.split(", ") for line in Path("a.csv").read_text().splitlines()]
    assert len(rows) >= 5 and abs(int(rows[0][0][:4]) - time.localtime().tm_year) <= 1
    low_hz, _, step_hz, _, *levels = map(float, rows[-1][2:])
    peak = np.argmax(levels[: len(levels) // 2])
    assert low_hz + peak * step_hz == pytest.approx(440.15e6, abs=step_hz / 2)
    assert Path("a.png").read_bytes().startswith(b"\x89PNG")
    Path("watch.toml").write_text(RADIO + "[scan]\n" + Path("a.toml").read_text())
    assert len(tomllib.loads(Path("a.toml").read_text())["channels"]) == 2
    assert run("check watch.toml")[0] == 0


def test_a_recorded_scan_is_read_at_all_its_tunings(run):
    assert run("record take --config scan.toml --duration 2.4")[0] == 0
    captures = json.loads(Path("take.sigmf-meta").read_text())["captures"]
    assert len({capture["core:frequency"] for capture in captures}) == 4

    annotated = []
    for _ in range(2):
        status, out, _ = run("detect take.sigmf-meta --annotate take.sigmf-meta")
        annotated.append(len(json.loads(Path("take.sigmf-meta").read_text())["annotations"]))
    assert status == 0 and "4 centres" in out and annotated == [emitters(out)[:, 1].sum()] * 2
    assert_both_are_listed(out)

    result = sensord.detect("take.sigmf-meta", raster="440.3M:200k:3", window=256)
    np.testing.assert_allclose([*result.occupancy.values()], [0, 0, 0.3], atol=0.05)
    one = captures[0]["core:frequency"]
    assert "a scan" not in run(f"detect take.sigmf-meta --center {one} --no-signals")[1]
    assert "give --center" in run("calibrate noise take.sigmf-meta")[2]


def test_check_prints_the_plan(run):
    """Twelve steps of 625 ms, each with 80 ms to retune."""
    Path("air.toml").write_text(
        '[source]\ndriver = "rtlsdr"\n[scan]\n[[channels]]\npreset = "airband"'
    )
    status, out, _ = run("check air.toml")
    assert status == 0 and out.count("\n  step ") == 12
    assert re.search(r"in 12 steps, revisited every 8\.4\d s", out)
    assert re.search(r"air118\.000: .* heard 7\.\d+% of the time", out)


def test_the_manuals_configurations_hold(tmp_path):
    for text in re.findall(r"```toml\n(.*?)```", PAGE.read_text(), re.S):
        (path := tmp_path / "example.toml").write_text(text)
        assert load_config(path).describe_source().tunings


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("scan", "nothing to scan"),
        ("scan 118:137", "write it with units"),
        ("scan 137M:118M", "swap them"),
        ("scan 118M:137M:1", "100 Hz or wider"),
        ("scan 0:50G", "more than 4096 steps"),
        ("scan --preset airband --dwell 0.02", "too short for channel"),
        ("scan 118M:137M --csv radio.toml --config radio.toml --overwrite", "it is the input"),
        ("scan 118M:137M --config flowgraph.toml", "'gnuradio' cannot"),
        ("detect x --preset airband-8.33 --sample-rate 1M --format cu8", "add [scan]"),
    ],
)
def test_refusals(run, line, words):
    source = f'driver = "gnuradio"\nendpoint = "tcp://127.0.0.1:{free_port()}"'
    Path("flowgraph.toml").write_text(f'[source]\n{source}\nsample_rate_hz = "2M"')
    Path("x").write_bytes(bytes(range(256)))
    status, _, err = run(line)
    assert status == 2 and words in err


def test_a_radio_that_is_absent_at_the_start_is_not_waited_for(run):
    Path("far.toml").write_text(f'[source]\ndriver = "rtl_tcp"\nport = {free_port()}')
    status, _, err = run("scan 118M:137M --config far.toml")
    assert status == 1 and "Start rtl_tcp" in err
