import csv
import json
import os
import pty
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import matplotlib.image
import numpy as np
import pytest

from sensord.cli import analysing
from sensord.frames import IQBlock
from sensord.recording import Writer
from sensord.sim import TEST_RECEIVER, Emitter, Scene, Simulator
from tests.support.command import exit_status

WINDOW, TOTAL = 1024, 400_000
BURSTS = ((100_500, 140_500), (250_500, 270_500))
SCENE = Scene(
    antennas=2,
    center_hz=433.92e6,
    receiver=TEST_RECEIVER,
    emitters=(
        Emitter(waveform="qpsk-rrc", offset_hz=375e3, bandwidth_hz=150e3, snr_db=10, bursts=BURSTS),
    ),
    seed=3,
)


@pytest.fixture(scope="module")
def iq():
    return Simulator(SCENE).read(TOTAL)


def write_sigmf(path, *blocks):
    with Writer(path, SCENE.info) as writer:
        for block in blocks:
            writer.write(block)
    return writer.meta_path


@pytest.fixture(scope="module")
def recording(iq, tmp_path_factory):
    return write_sigmf(tmp_path_factory.mktemp("detect") / "scene", IQBlock(iq, 0))


@pytest.fixture
def sensord(capsys, caplog):
    def run(*arguments, status=0):
        caplog.clear()
        code = exit_status(*arguments)
        out, error = capsys.readouterr()
        assert code == status, error
        return SimpleNamespace(out=out, error=error + caplog.text)

    return run


@pytest.fixture
def lines(sensord):
    def run(output, *arguments):
        printed = sensord("detect", *arguments, "--output", output).out
        return [json.loads(line) for line in printed.splitlines()]

    return run


def spans(messages):
    return [(m["start_sample"], m["end_sample"]) for m in messages if "end_sample" in m]


def row(summary, name):
    return next(line.split() for line in summary.splitlines() if line.startswith(name))


def test_summary_gives_occupancy_events_and_snr_by_channel(sensord, recording):
    summary = sensord("detect", recording, "--channels", 4, "--window", 256).out
    assert "400 ms of 1 MHz around 433.92 MHz, 2 antennas, simulated" in summary
    _, center, _, width, _, occupancy, observed, events, longest, _, snr, _ = row(summary, "ch4")
    assert (center, width, observed, events) == ("434.295", "250", "100%", "2")
    assert float(occupancy[:-1]) == pytest.approx(100 * 60_000 / TOTAL, abs=1)
    assert float(longest) == pytest.approx(40, abs=2)
    assert float(snr) == pytest.approx(16, abs=1)
    assert row(summary, "ch2")[-3:] == ["0", "-", "-"]


def test_decisions_tile_the_file_and_follow_the_truth(lines, recording):
    decisions = lines("decisions", recording)
    assert spans(decisions) == [(n * WINDOW, (n + 1) * WINDOW) for n in range(TOTAL // WINDOW)]
    assert [d["seq"] for d in decisions] == list(range(len(decisions)))
    assert {(d["channel"], d["detector"]) for d in decisions} == {("band", "cm-lstm")}
    assert "unknown" not in {d["state"] for d in decisions}
    for d in decisions:
        assert d["time_ns"] == 1000 * d["end_sample"]
    on = [any(a < d["end_sample"] and d["start_sample"] < b for a, b in BURSTS) for d in decisions]
    states = np.array([d["state"] for d in decisions])
    assert (states[on] == "occupied").all()
    assert np.mean(states[8:][~np.array(on[8:])] == "idle") > 0.99


def test_events_have_both_edges(lines, recording):
    events = lines("events", recording)
    assert [event["kind"] for event in events] == ["start", "end"] * 2
    np.testing.assert_allclose(spans(events), BURSTS, rtol=0, atol=WINDOW)
    assert events[1]["duration_s"] == pytest.approx(0.04, abs=0.002)
    assert events[1]["cut_short"] is False


def test_a_gap_is_unknown_and_it_and_the_end_cut_events_short(lines, iq, tmp_path):
    blocks = IQBlock(iq[:, :120_000], 0), IQBlock(iq[:, 200_000:260_000], 200_000)
    path = write_sigmf(tmp_path / "gap", *blocks)
    events = lines("events", path)
    assert [event["cut_short"] for event in events[1::2]] == [True, True]
    expected = (100_500, 120_000), (250_500, 260_000)
    np.testing.assert_allclose(spans(events), expected, rtol=0, atol=WINDOW)
    lost = [d for d in lines("decisions", path) if d["start_sample"] < 150_000 < d["end_sample"]]
    assert [(d["state"], d["end_sample"]) for d in lost] == [("unknown", 200_000)]


@pytest.mark.parametrize("channels", [1, 4])
@pytest.mark.parametrize("value", [0, np.nan, np.inf])
def test_dead_input_is_unknown_and_the_stream_recovers(lines, iq, tmp_path, value, channels):
    spoilt = iq.copy()
    spoilt[:, 170_000:200_000] = value
    path = write_sigmf(tmp_path / "dead", IQBlock(spoilt, 0))
    options = path, "--channels", channels, "--window", WINDOW // channels
    decisions = lines("decisions", *options)
    dead = {d["state"] for d in decisions if 171_100 < d["end_sample"] < 200_000}
    assert dead == {"unknown"}
    assert "unknown" not in {d["state"] for d in decisions if d["start_sample"] > 215_000}
    np.testing.assert_allclose(spans(lines("events", *options)), BURSTS, rtol=0, atol=WINDOW)


@pytest.mark.parametrize("samples", [np.zeros(50_000), np.arange(1500) % 7, np.ones(1)])
def test_a_file_that_cannot_be_judged_is_unknown_and_says_why(sensord, tmp_path, samples):
    samples.astype(np.complex64).tofile(path := tmp_path / "a_1Msps.cf32")
    result = sensord("detect", path, "--plot", tmp_path / "a.png")
    assert "unknown" in row(result.out, "band")
    assert "no window of" in result.error


def test_raw_files_take_their_settings_from_name_options_or_configuration(lines, iq, tmp_path):
    named, bare = tmp_path / "g1_433.92M_1000k.cf32", tmp_path / "capture.bin"
    iq[0].tofile(named)
    iq[0].tofile(bare)
    config = tmp_path / "sensor.toml"
    config.write_text(
        '[source]\ndriver = "file"\npath = "capture.bin"\nformat = "cf32"\n'
        'sample_rate_hz = "1M"\ncenter_hz = "433.92 MHz"'
    )
    events = lines("events", named)
    assert (len(events), events[0]["center_hz"]) == (4, 433.92e6)
    options = "--format", "cf32", "--sample-rate", "1 MHz", "--center", "433.92M"
    assert lines("events", bare, *options) == lines("events", bare, "--config", config) == events


def test_a_cut_off_last_sample_is_dropped_with_a_warning(sensord, iq, tmp_path):
    (path := tmp_path / "a_1Msps.cf32").write_bytes(iq[0].tobytes()[:-3])
    result = sensord("detect", path)
    assert row(result.out, "band")[-5] == "2"
    assert "last sample" in result.error


def test_options_override_the_configuration(lines, recording, tmp_path):
    config = tmp_path / "sensor.toml"
    config.write_text(
        'name = "roof"\n[detector]\nname = "energy"\nwindow = 256\n'
        '[[channels]]\nname = "[b]a/b"\ncenter_hz = "434.295M"\nbandwidth_hz = "250 kHz"'
    )
    for options, channel, length in [
        ((), "[b]a/b", 1024),
        (("--window", 128), "[b]a/b", 512),
        (("--channels", 2), "ch1", 512),
        (("--raster", "433.6M:100k:3"), "r1", 2560),
    ]:
        last = lines("decisions", recording, "--config", config, *options)[-1]
        assert (last["sensor"], last["detector"]) == ("roof", "energy")
        assert last["channel"][:-1] == channel[:-1]
        assert last["end_sample"] - last["start_sample"] == length


def test_ignore_and_least_snr_leave_signals_out(sensord, lines, recording):
    assert lines("events", recording, "--ignore", "434.2M:434.39M") == []
    assert lines("events", recording, "--min-snr", 13) == []
    assert len(lines("events", recording, "--min-snr", 7)) == 4
    assert "outside the band" in sensord("detect", recording, "--ignore", "1k:2k").error


def test_heimdall_frames_are_read_and_their_noise_is_never_occupied(lines, recordings):
    decisions = lines("decisions", recordings / "heimdall_frames.iqf", "--window", 256)
    assert {d["state"] for d in decisions} == {"unknown", "idle"}


def test_history_feeds_the_report(sensord, recording, tmp_path):
    database, table = tmp_path / "history.sqlite", tmp_path / "table.csv"
    summary = sensord("detect", recording.with_suffix(""), "--history", database).out
    assert "already covers" in sensord("detect", recording, "--history", database).error
    sensord("report", database, "--csv", table)
    with table.open(encoding="utf-8-sig") as file:
        rows = [r for r in csv.DictReader(file) if r["channel"] == "band"]
    observed, occupied = (sum(float(r[k]) for r in rows) for k in ("observed_s", "occupied_s"))
    assert observed == pytest.approx(TOTAL // WINDOW * WINDOW / 1e6, abs=0.002)
    assert 100 * occupied / observed == pytest.approx(float(row(summary, "band")[5][:-1]), abs=0.5)


def test_plot_shows_the_bursts_where_they_are(sensord, recording, tmp_path):
    sensord("detect", recording, "--plot", path := tmp_path / "plot.png")
    pixels = (matplotlib.image.imread(path)[..., :3] * 255).round()
    idle, orange = ((pixels == rgb).all(axis=2) for rgb in ((248, 249, 250), (232, 89, 12)))
    line = np.flatnonzero((idle.sum(axis=1) > 500) & (orange.sum(axis=1) > 150))[5]
    left, *_, right = np.flatnonzero(idle[line])
    samples = (np.flatnonzero(np.diff(orange[line])) - left) * TOTAL / (right - left)
    for edge in np.ravel(BURSTS):
        assert abs(samples - edge).min() < 2 * WINDOW


def test_plot_replaces_a_file_only_when_told_to(sensord, recording, tmp_path):
    (path := tmp_path / "plot.SVG").write_text("mine")
    options = "detect", recording, "--plot", path, "--channels", 40, "--window", 64
    assert "--overwrite" in sensord(*options, status=2).error
    assert path.read_text() == "mine"
    sensord(*options, "--overwrite")
    assert "<svg" in path.read_text()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--false-alarm 5", "--false-alarm 5 must be a share"),
        ("--false-alarm nan", "--false-alarm"),
        ("--window 10", "--window 10 must be from 64"),
        ("--window 99999999999", "--window"),
        ("--window 1048576 --channels 512", "1 GiB"),
        ("--hop 2000", "--hop"),
        ("--channels 513", "--channels"),
        ("--detector lstm", "cm-lstm"),
        ("--min-snr nan", "--min-snr"),
        ("--sample-rate 2,4M", "comma"),
        ("--sample-rate 0", "--sample-rate"),
        ("--center 4x", "433.92M"),
        ("--center 433920000M", "too high"),
        ("--antennas 3", "2 antennas"),
        ("--output table", "summary"),
        ("--raster 433M:25k", "FIRST:SPACING:COUNT"),
        ("--raster 433.9M:25k:0", "--raster"),
        ("--raster 433.9M:x:4", "--raster"),
        ("--preset pmr", "pmr446"),
        ("--preset pmr446", "A centre frequency of 446.1 MHz and a sample rate of 1 MHz"),
        ("--preset pmr446 --center 0", "--center"),
        ("--ignore 434M", "--ignore"),
        ("--ignore 400M:500M", "cover every channel"),
        ("--config missing.toml", "missing.toml"),
        ("--model missing.safetensors", "missing.safetensors"),
        ("--calibration missing.safetensors", "missing.safetensors"),
        ("--plot plot.gif", ".png"),
        ("--plot missing/plot.png", "folder"),
        ("--history .", "history"),
    ],
)
def test_a_bad_option_is_refused_by_name(sensord, recording, tmp_path, monkeypatch, options, words):
    monkeypatch.chdir(tmp_path)
    result = sensord("detect", recording, *options.split(), status=2)
    assert words in " ".join(result.error.split())
    assert (result.out, list(tmp_path.iterdir())) == ("", [])


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("missing.cu8", None, "no such file"),
        ("missing.iqf", None, "No such file"),
        ("empty.cu8", b"", "empty"),
        ("empty.iqf", b"", "no whole"),
        ("rate.cu8", bytes(4000), "--sample-rate"),
        ("notes.txt", b"text", "--format"),
        ("bad.sigmf-meta", b"{", "JSON"),
        ("bad.wav", b"text" * 100, "WAV"),
        ("bad.iqf", b"text" * 1000, "sync word"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_by_name(sensord, tmp_path, name, content, words):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    error = sensord("detect", tmp_path / name, status=2).error
    assert name in error
    assert words in error


def test_progress_is_logged_when_nobody_watches(sensord, recording, monkeypatch):
    monkeypatch.setattr(analysing, "_LOG_EVERY_S", 0)
    assert "100% analysed" in sensord("detect", recording).error


def test_progress_is_a_bar_on_a_terminal_and_stays_out_of_the_output(lines, recording, monkeypatch):
    screen, terminal = pty.openpty()
    monkeypatch.setattr(analysing, "_BAR_AFTER_S", 0)
    monkeypatch.setenv("TERM", "xterm")
    with os.fdopen(terminal, "w") as stderr, monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", stderr)
        assert len(lines("events", recording)) == 4
        assert b"Analysing" in os.read(screen, 4096)
    os.close(screen)


def test_a_reader_that_leaves_ends_the_run_quietly(recording):
    command = [sys.executable, "-m", "sensord", "detect", recording, "--output", "decisions"]
    pipe = subprocess.PIPE
    with subprocess.Popen([*command, "--window", "64"], stdout=pipe, stderr=pipe) as process:
        assert json.loads(process.stdout.readline())["seq"] == 0
        process.stdout.close()
        (line,) = process.stderr.read().splitlines()
        assert b"rate 1 MHz from the SigMF metadata" in line and process.wait() == 0


@pytest.mark.parametrize("output", ["summary", "events"])
def test_a_full_disk_is_reported_without_a_traceback(sensord, recording, monkeypatch, output):
    with Path("/dev/full").open("w") as full, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", full)
        error = sensord("detect", recording, "--output", output, status=1).error
    assert "cannot write the output" in error
