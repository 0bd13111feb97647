import csv
import re
import shutil
import sqlite3
import time
import tomllib
from collections import Counter
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from sensord.frames import Bearing, Channel
from sensord.sim import Emitter, Receiver, Scene, Simulator
from tests.support.command import exit_status
from tests.support.findings import event
from tests.support.history import (
    CHANNELS,
    MIDNIGHT_S,
    ORIGIN_NS,
    RATE,
    batch,
    found,
    heard,
    open_sink,
    query,
    quiet,
    write_minutes,
)


@pytest.fixture
def sensord(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: (exit_status(*arguments), *capsys.readouterr())


@pytest.fixture
def history(tmp_path):
    """Two hours, in the second of which "low" is occupied half the time; then an outage."""
    path, observed, occupied = tmp_path / "a #1?.sqlite", np.full((120, 2), 60), np.zeros((120, 2))
    occupied[60:, 0] = 30
    write_minutes(path, observed, occupied, false_alarm=1e-3)
    write_minutes(path, observed[:30], occupied[:30], start_s=MIDNIGHT_S + 9000, false_alarm=1e-4)
    return path


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_the_table_has_the_figures_and_the_settings(sensord, history):
    status, out, _ = sensord("report", history, "--timezone", "Europe/Paris")
    lines = [" ".join(line.split()) for line in out.splitlines()]
    assert status == 0
    assert (
        "low 999.8 kHz 100 Hz 20.00% 19.93 to 20.00% 83.33% 0 - - 2026-03-02 02:00 50.00%" in lines
    )
    assert "Busy hour: Mon 2026-03-02 02:00 to 03:00, with 12.50% over all channels" in lines
    assert "The gap was from Mon 2026-03-02 03:00 to 03:30." in out
    assert "All channels 5.00% 83.33% 0 - - 2026-03-02 02:00 12.50%" in lines
    assert "2026-03-02 03:15 CET - 0.00% - - - - -" in lines
    assert "gain_db = 30.0" in out and "changed: false_alarm = 0.0001" in out


def test_the_csv_leaves_time_not_observed_empty(sensord, history, tmp_path):
    sensord("report", history, "--timezone=UTC", "--interval=30m", "--csv=out.csv")
    rows = read_csv(tmp_path / "out.csv")
    low = [row["occupancy_percent"] for row in rows if row["channel"] == "low"]
    assert low == ["0", "0", "50", "50", "", "0"]
    assert [row["scope"] for row in rows[:3]] == ["channel", "channel", "band"]
    assert (rows[0]["start"], rows[0]["observed_s"]) == ("2026-03-02T00:00:00+00:00", "1800")


def test_last_counts_the_time_since_the_sensor_stopped(sensord, tmp_path):
    minutes, start_s = np.full((30, 2), 60), int(time.time()) // 60 * 60 - 3000
    write_minutes(tmp_path / "h.sqlite", minutes, minutes, start_s=start_s)
    _, out, _ = sensord("report", "h.sqlite", "--last", "59m")
    assert "Observed for 50.00% of the period" in out


def test_names_stay_text(sensord, tmp_path):
    names = ["=1+1", " @SUM(A1)", '"a", b', "'); DROP TABLE runs; --", "<b>[red]$x", "屋根\x1b[2J"]
    channels = tuple(Channel(name, 1e6 + at, 1.0) for at, name in enumerate(names))
    path, minutes = tmp_path / "h.sqlite", np.full((20, len(names)), 60)
    write_minutes(path, minutes, minutes, channels=channels, sensor="</title><b>", note="<b>")
    status, out, _ = sensord("report", path, "--csv", "out.csv", "--html", "out.html")
    assert status == 0
    assert [name for (name,) in query(path, "SELECT name FROM channels ORDER BY id")] == names
    cells = [row["channel"] for row in read_csv(tmp_path / "out.csv")[: len(names)]]
    assert cells == ["'=1+1", "' @SUM(A1)", *names[2:]]
    assert "<b>[red]$x" in out and "\x1b" not in out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--interval", "90s"], "resolution of 60 s"),
        (["--interval", "15"], "like 30s"),
        (["--from", "2030-01-01"], "It runs from 2026-03-0"),
        (["--from", "2026-03-03", "--to", "2026-03-02"], "must be later"),
        (["--last", "1d", "--to", "2026-03-02"], "leave out"),
        (["--timezone", "../../etc"], "not a time zone"),
        (["--csv", "nowhere/out.csv"], "no folder"),
        (["--channels-out", "plan.toml"], "needs signals"),
        (["--csv", "."], "cannot write"),
        (["--csv", "same", "--events", "same"], "name another"),
        (["--csv", "same", "--html", "same"], "name another"),
        (["--html", "a #1?.sqlite", "--overwrite"], "is the input"),
    ],
)
def test_a_mistake_gets_one_line(sensord, history, arguments, message):
    before = history.read_bytes()
    status, _, error = sensord("report", history, *arguments)
    assert status == 2 and message in error and error.count("\n") == 1
    assert history.read_bytes() == before


def test_a_file_is_replaced_only_on_request(sensord, history, tmp_path):
    (tmp_path / "out.csv").write_text("mine")
    assert sensord("report", history, "--csv", "out.csv")[0] == 2
    assert (tmp_path / "out.csv").read_text() == "mine"
    assert sensord("report", history, "--csv", "out.csv", "--overwrite")[0] == 0
    assert read_csv(tmp_path / "out.csv")


def test_what_is_not_a_history_is_named_and_left_alone(sensord, history, tmp_path):
    (tmp_path / "empty").touch()
    (tmp_path / "cut").write_bytes(history.read_bytes()[:9000])
    with closing(sqlite3.connect(history)) as db:
        db.execute("PRAGMA user_version = 99")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    faults = {"missing": "not a file", "empty": "is empty", "cut": "damaged", history: "upgrade"}
    for name, message in faults.items():
        status, _, error = sensord("report", name)
        assert status == 2 and message in error
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_detect_writes_a_recording_once_however_often_it_is_run(sensord, tmp_path, caplog):
    emitter = Emitter(snr_db=5, bursts=((204_800, 307_200),))
    scene = Scene(sample_rate_hz=1e5, emitters=(emitter,), receiver=Receiver())
    Simulator(scene).read(512_000).tofile(tmp_path / "scene.cf32")
    detect = "detect", "scene.cf32", "--sample-rate=100k", "--history=scene.sqlite"
    assert sensord(*detect)[0] == sensord(*detect)[0] == 0
    assert "already covers 5.1" in caplog.text

    _, out, _ = sensord("report", "scene.sqlite", "--interval", "1s", "--csv", "out.csv")
    rows = [row for row in read_csv(tmp_path / "out.csv") if row["channel"]]
    observed_s, occupied_s, events = (
        sum(float(row[key]) for row in rows) for key in ("observed_s", "occupied_s", "events")
    )
    assert "From recordings" in out and events == 1
    assert (observed_s, occupied_s) == pytest.approx((5.12, 1.024), abs=0.03)


def write_air(path, start_s=0, full_scale_dbm=None):
    """Two minutes of a steady line, and of a burst each second, which is also an event."""
    more = {"origin_ns": ORIGIN_NS + start_s * 10**9, "full_scale_dbm": full_scale_dbm}
    with open_sink(path) as sink:
        line = heard(0, None, 1e6 + 300, 2.0, steady_line=True, level_dbfs=-50.0)
        sink.write(found(signals=[line], **more))
        for index in range(120):
            span = index * RATE, index * RATE + 250
            burst = heard(*span, 1e6 - 200, 60.0, level_dbfs=-30.0)
            events = [replace(event(CHANNELS[0], *span), level_dbfs=-31.0)]
            sink.write(quiet(index, events=events, signals=[burst], **more))


def test_emitters_and_levels_are_in_dbm_only_if_all_of_the_range_is(sensord, tmp_path):
    path = tmp_path / "h.sqlite"
    write_air(path, full_scale_dbm=-10.0)
    write_air(path, 120, full_scale_dbm=-20.0)
    write_air(path, 240)

    def lines(*options):
        out = sensord("report", path, "--timezone=UTC", *options)[1]
        out = re.sub(r"[\d.]+ to [\d.]+%|brief bursts", "", out)
        return [" ".join(line.split()) for line in out.splitlines()]

    assert {
        "low 999.8 kHz 100 Hz 0.00% 100.00% 240 250 ms 250 ms -46.0 dBm -75.0 dBm",
        "999.8 kHz 60 Hz 240 25.00% 250 ms -45.0 dBm 2026-03-02 00:00:00 2026-03-02 00:03:59",
    } <= set(lines("--to=2026-03-02 00:04"))
    assert {
        "high 1.0002 MHz 300 Hz 0.00% 100.00% 0 - - - -60.0 dBFS",
        "1.0003 MHz 2 Hz 3 100.00% 2 min -50.0 dBFS 2026-03-02 00:00:00 2026-03-02 00:06:00"
        " steady line",
    } <= set(lines())


def test_every_event_and_signal_is_exported_in_time_order(sensord, tmp_path):
    write_air(tmp_path / "h.sqlite", full_scale_dbm=-10.0)
    assert sensord("report", "h.sqlite", "--events=all.csv", "--timezone=Asia/Tokyo")[0] == 0
    rows = read_csv(tmp_path / "all.csv")
    assert Counter(row["type"] for row in rows) == {"event": 120, "signal": 121}
    assert [row["start"] for row in rows] == sorted(row["start"] for row in rows)
    last = next(row for row in reversed(rows) if row["channel"] == "low")
    assert (last["start"], last["duration_s"]) == ("2026-03-02T09:01:59.000000+09:00", "0.25")
    assert (last["level_dbfs"], last["level_dbm"], last["bearing_deg"]) == ("-31.0", "-41.0", "")

    sensord("report", "h.sqlite", "--events=late.csv", "--from=2026-03-02T00:01Z")
    line, *bursts = read_csv(tmp_path / "late.csv")
    assert (line["steady_line"], line["duration_s"], len(bursts)) == ("1", "120.0", 120)


def test_bearings_clips_and_names_reach_the_export_as_text(sensord, tmp_path, caplog):
    channel, path = Channel("=cmd()", 1e6, 100.0), tmp_path / "h.sqlite"
    found_with = [{"bearing": Bearing(deg, 0.5), "clip": "-1+1"} for deg in (358.0, 4.0)]
    events = [replace(event(channel, at, at + 9), **found_with[at]) for at in (0, 1)]
    with open_sink(path) as sink:
        sink.write(found([batch(0, [RATE], [[2]], (channel,))], events))
    assert " 1.0°" in sensord("report", path, "--events=out.csv")[1]
    cells = [(r["channel"], r["bearing_deg"], r["clip"]) for r in read_csv(tmp_path / "out.csv")]
    assert cells == [("'=cmd()", "358.0", "'-1+1"), ("'=cmd()", "4.0", "'-1+1")]

    with closing(sqlite3.connect(path)) as db, db:
        db.execute("DELETE FROM event_details WHERE bearing_deg = 4")
    sensord("report", path, "--events=out.csv", "--overwrite")
    assert "lacks 1 of 2 events" in caplog.text


def test_a_history_of_release_0_1_0_reports_all_that_it_has(sensord, tmp_path):
    path = shutil.copy(Path(__file__).parents[1] / "released/0.1.0/roof.sqlite", tmp_path)
    status, out, _ = sensord("report", path, "--events=out.csv", "--html=out.html")
    rows, stored = read_csv(tmp_path / "out.csv"), query(Path(path), "SELECT * FROM events")
    assert status == 0 and len(rows) == len(stored) == 6
    assert [float(row["snr_db"]) for row in rows] == [round(row[4], 1) for row in stored]
    assert "-11.0 dB" in out and "cannot be ruled out" in out and "Busiest 1 s" in out
    assert "no spectrum" in (tmp_path / "out.html").read_text()


def test_a_history_in_which_nothing_was_observed_says_unknown(sensord, tmp_path):
    write_minutes(tmp_path / "h.sqlite", np.zeros((3, 2)), np.zeros((3, 2)), tunings=2)
    status, out, _ = sensord("report", "h.sqlite", "--html=out.html")
    assert status == 0 and "Occupancy: Unknown" in out and "Busiest 1 min: Unknown" in out
    assert not re.search(r"(?<![a-z])nan", out + (tmp_path / "out.html").read_text())


def test_a_quiet_band_has_no_busiest_channel_and_no_emitter(sensord, tmp_path):
    channels = tuple(Channel(f"ch{n}", 1e6 + n, 1.0) for n in range(80))
    minutes, path = np.full((3, 80), 60), tmp_path / "h.sqlite"
    write_minutes(path, minutes, 0 * minutes, channels=channels, signals=True)
    status, out, _ = sensord("report", path, "--html=out.html")
    assert status == 0 and "None was in use" in out and "No signal was found" in out
    assert "Clipping is not on record" in out
    assert "Not listed: 80 channels" in (tmp_path / "out.html").read_text()


def test_the_emitters_are_written_as_channels_and_on_the_page(sensord, tmp_path):
    write_air(tmp_path / "h.sqlite")
    assert sensord("report", "h.sqlite", "--channels-out=plan.toml", "--html=out.html")[0] == 0
    channels = tomllib.loads((tmp_path / "plan.toml").read_text())["channels"]
    assert [channel["center_hz"] for channel in channels] == ["999.8 kHz", "1.0003 MHz"]
    assert ">steady line<" in (tmp_path / "out.html").read_text()
