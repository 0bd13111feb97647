"""``calibrate --bearing``, and bearings and clips in ``check``, ``detect`` and ``report``."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from benchmarks.bearings.waves import CENTER_HZ, LEAD, RATE_HZ, Burst, Circle, on_air
from sensord.frames import IQBlock, StreamInfo
from sensord.recording import Writer
from tests.support.command import sensord
from tests.support.history import query

ERRORS = np.exp(1j * np.radians([0, 25, -15, 30, -20])) * 10 ** (np.array([1, -1, 0, 1, -1]) / 20)
ARRAY = '[array]\nlayout = "circular"\nradius_m = 0.25\nheading_deg = 30\n'


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("roof.toml").write_text(ARRAY)
    Path("fitted.toml").write_text(ARRAY + 'calibration = "roof.array"')


def record(name, *bearings, order=range(5), center_hz=CENTER_HZ, hardware="", snr_db=15):
    """The transmitters are at 434.02 MHz, and then every 200 kHz."""
    places = zip(bearings, (1e5, 3e5), strict=False)
    bursts = [
        Burst(LEAD, 100_000, deg, ERRORS * Circle(30).response(deg, hz)[[*order]], snr_db, hz, 25e3)
        for deg, hz in places
    ]
    info = StreamInfo(5, RATE_HZ, center_hz, start_time_ns=1_800_000_000 * 10**9, hardware=hardware)
    with Writer(Path(name), info) as writer:
        writer.write(IQBlock(on_air(bursts, np.random.default_rng(len(name)), LEAD), 0))


def calibrate(words):
    return sensord(f"calibrate roof.array {words} --config roof.toml")


def only_signal(capfd, words):
    capfd.readouterr()
    assert sensord(f"detect {words} --output signals") == 0
    _, end = map(json.loads, capfd.readouterr().out.splitlines())
    return end


def test_calibration_measures_the_errors_and_checks_the_order(capfd):
    record("one", 40), record("second", 165), record("third", 280)
    record("far", 290, center_hz=868e6)
    assert calibrate("one --bearing 40") == 0
    rows = [row.split() for row in capfd.readouterr().out.splitlines() if row.startswith("      ")]
    _, phases, gains = np.array(rows, float).T
    np.testing.assert_allclose(phases, np.angle(ERRORS, deg=True), atol=1)
    np.testing.assert_allclose(gains, 20 * np.log10(abs(ERRORS)), atol=0.2)
    assert only_signal(capfd, "second --config fitted.toml")["bearing_deg"] == pytest.approx(
        165, abs=0.5
    )
    elsewhere = only_signal(capfd, "far --config fitted.toml")
    assert (elsewhere["bearing_deg"], elsewhere["bearing_reason"]) == (None, "uncalibrated")

    assert calibrate("second --bearing 165") == 2
    assert calibrate("second --bearing 165 --add") == 0
    assert "would also fit if inputs 0 and 3 are swapped" in capfd.readouterr().out
    assert calibrate("third --bearing 280 --add") == 0
    assert "are cabled in the right order" in capfd.readouterr().out
    Path("fitted.toml").write_text(Path("fitted.toml").read_text().replace("= 30", "= 100"))
    assert only_signal(capfd, "one --config fitted.toml")["bearing_deg"] == pytest.approx(
        110, abs=0.5
    )


@pytest.mark.parametrize(
    ("order", "verdict"),
    [((0, 4, 3, 2, 1), "run the other way"), ((0, 3, 2, 1, 4), "inputs 1 and 3 are swapped")],
)
def test_antennas_in_the_wrong_order_are_named(order, verdict, capfd):
    record("both", 40, 165, order=order)
    assert calibrate("both --bearing 40@434.02M --bearing 165@434.22M") == 2
    assert verdict in capfd.readouterr().err
    assert not Path("roof.array").exists()


@pytest.mark.parametrize(
    ("recorded", "words", "complaint"),
    [
        ({}, "--bearing north", "give degrees clockwise"),
        ({}, "--bearing 40@433.6M", "no transmitter was heard at 433.6 MHz"),
        ({}, "--bearing 40 --bearing 50", "give each --bearing its frequency"),
        ({}, "--add", "go with --bearing"),
        ({"snr_db": -5}, "--bearing 40", "too weak"),
        ({"hardware": "AD936x"}, "--bearing 40", "[[array.beacons]]"),
    ],
)
def test_what_cannot_calibrate_is_refused(recorded, words, complaint, capfd):
    record("one", 40, **recorded)
    assert calibrate(f"one {words}") == 2
    assert complaint in capfd.readouterr().err


def test_bearings_and_clips_reach_the_summary_the_history_and_the_report(capfd, caplog):
    record("one", 40)
    assert calibrate("one --bearing 40") == 0
    Path("fitted.toml").write_text(Path("fitted.toml").read_text() + "\n[signals]")
    assert sensord("detect one --config fitted.toml --channels 5 --history h.sqlite --clips c") == 0
    printed = capfd.readouterr()
    assert printed.out.count("40.0° ± ") >= 2 and re.search(r"dBFS +40.0° +0.1", printed.out)
    assert "1 clip saved in c" in caplog.text
    for table in "event_details", "signals":
        rows = query(
            Path.cwd() / "h.sqlite", f"SELECT bearing_deg, bearing_error_deg, clip FROM {table}"
        )
        assert rows
        for deg, error, clip in rows:
            assert abs(deg - 40) < 0.5 and error < 0.5 and Path(f"c/{clip}.sigmf-data").exists()
    assert sensord("report h.sqlite") == 0
    assert "40.0°" in capfd.readouterr().out


@pytest.mark.parametrize(
    ("table", "verdict"),
    [
        ('layout = "circular"\nradius_m = 0.25', "unambiguous from 120 MHz to"),
        ('layout = "circular"\nradius_m = 0.02', "too small for this band"),
        ('layout = "linear"\nspacing_m = 0.3', "ambiguous between front and back"),
        ('layout = "linear"\nspacing_m = 0.5\nfront_only = true', "too wide for this band"),
    ],
)
def test_check_says_where_the_array_is_unambiguous(table, verdict, capfd):
    Path("roof.toml").write_text(f"[array]\n{table}")
    assert sensord("check roof.toml") == 0
    assert verdict in capfd.readouterr().out
