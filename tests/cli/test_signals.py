"""Signals, from samples to what `detect`, the Python API and the daemon give."""

import json
import re
import signal
import subprocess
import sys
import tomllib

import msgspec
import pytest
import sigmf
import zmq
from matplotlib.colors import to_rgba

import sensord
from sensord.cli import detect, run
from sensord.errors import InputError
from sensord.frames import IQBlock
from sensord.messages import Status
from sensord.recording import Annotation, Writer, open_recording
from sensord.sim import TEST_RECEIVER, Emitter, Scene, Simulator
from sensord_models.evaluation.material import from_recording
from tests.support.command import exit_status
from tests.support.daemon import DEADLINE_S, running
from tests.support.history import query
from tests.support.scenes import BEACON

BURSTS = ((200_000, 240_000), (350_000, 390_000))
PACKETS = Emitter(waveform="ofdm", offset_hz=200e3, bandwidth_hz=100e3, snr_db=5, bursts=BURSTS)
CARRIER = Emitter(waveform="carrier", offset_hz=-300e3, snr_db=0)
SCENE = Scene(center_hz=433.92e6, receiver=TEST_RECEIVER, emitters=(PACKETS, CARRIER), seed=3)


@pytest.fixture
def recording(tmp_path):
    with Writer(tmp_path / "scene", SCENE.info) as writer:
        writer.write(IQBlock(Simulator(SCENE).read(600_000), 0))
        writer.annotate([Annotation(300_000, 310_000, "mine")])
    return writer.meta_path


@pytest.fixture
def printed(recording, capsys):
    def printed(*options):
        assert exit_status("detect", recording, *options) == 0
        return capsys.readouterr().out

    return printed


def test_the_command_and_the_api_give_the_same_signals(recording, printed):
    lines = printed("--output", "signals", "--full-scale-dbm", -20).splitlines()
    result = sensord.detect(recording, signals=True, full_scale_dbm=-20)
    ends = [line for line in map(json.loads, lines) if line["kind"] == "end"]
    assert ends == msgspec.to_builtins(result.signals)
    line, *packets = sorted(result.signals, key=lambda signal: signal.start_sample)
    assert (line.steady_line, line.cut_short) == (True, True)
    assert line.center_hz == pytest.approx(433.62e6, abs=1e3)
    for packet, span in zip(packets, BURSTS, strict=True):
        assert (packet.start_sample, packet.end_sample) == pytest.approx(span, abs=2000)
        assert packet.center_hz == pytest.approx(434.12e6, abs=10e3)
        assert packet.level_dbm == pytest.approx(-30 + 5 - 20, abs=1.5)
    assert [emitter.count for emitter in result.emitters] == [2, 1]
    assert sensord.detect(recording).signals == []
    assert len(sensord.detect(recording, signals=True, min_level_dbfs=-27.5).signals) == 2


def test_the_plot_has_a_box_around_each_signal(recording, tmp_path):
    figure = sensord.detect(recording, signals=True).plot(tmp_path / "a.png")
    boxes = {
        tuple(drawn.get_edgecolor()[0]): [path.get_extents() for path in drawn.get_paths()]
        for drawn in figure.axes[0].collections
    }
    first, second = boxes[to_rgba("#40c057")]
    (line,) = boxes[to_rgba("#fab005")]
    assert first.contains(0.22, 434.12) and second.contains(0.37, 434.12)
    assert line.contains(0.5, 433.62) and not first.contains(0.25, 434.12)


def test_signals_lead_the_summary_unless_there_is_a_plan(printed, tmp_path):
    text = printed("--channels-out", tmp_path / "plan.toml")
    assert text.index("Signal at") < text.index("Emitter at") < text.index("Occupancy")
    assert "steady line, cut short" in text
    text = printed("--config", tmp_path / "plan.toml", "--signals")
    assert text.index("Occupancy") < text.index("Signal at")
    events = map(json.loads, printed("--config", tmp_path / "plan.toml", "--output=events").split())
    assert sum(e["kind"] == "end" and e["center_hz"] > 434e6 for e in events) == 2


def test_a_report_of_the_history_gives_the_same_emitters(printed, tmp_path, capsys):
    history, plans = tmp_path / "h.db", (tmp_path / "a.toml", tmp_path / "b.toml")
    printed("--history", history, "--channels-out", plans[0], "--full-scale-dbm", -20)
    assert exit_status("report", history, "--channels-out", plans[1]) == 0
    line, packets = re.findall(r"^43[\d.]+ MHz .* (-[\d.]+) dBm .*", capsys.readouterr().out, re.M)
    assert (float(line), float(packets)) == pytest.approx((-50, -45), abs=1.5)
    direct, stored = (tomllib.loads(plan.read_text())["channels"] for plan in plans)
    assert len(direct) == len(stored) == 2
    assert direct[1] == stored[1]


def test_annotations_join_the_recording_s_own_once(recording, printed):
    for _ in range(2):
        printed("--annotate", recording, "--channels", 4)
    (file := sigmf.fromfile(recording)).validate()
    labels = [note["core:label"] for note in file.get_annotations()]
    assert labels == ["steady line", "signal", "mine", "signal"]


def test_detections_do_not_pass_for_truth_in_silence(recording, printed, caplog):
    from_recording(open_recording(recording))
    assert "as truth" not in caplog.text
    printed("--annotate", recording)
    from_recording(open_recording(recording))
    assert "taken as truth: 3 of them" in caplog.text


def test_a_pipe_s_signals_are_printed_before_its_summary(recording):
    command = [sys.executable, "-m", "sensord", "detect", "-", "--format=cf32", "--sample-rate=1M"]
    data = recording.with_suffix(".sigmf-data").read_bytes()
    live, summary = subprocess.check_output(command, input=data).decode().split("standard input:")
    assert (live.count(": start"), live.count(": end after"), live.count("band")) == (3, 3, 0)
    assert "Emitter at" in summary


class Chosen(InputError):
    def __init__(self, settings):
        super().__init__(f"signals {'on' if settings.signals else 'off'}")


@pytest.mark.parametrize(
    ("options", "outcome"),
    [
        ("", "signals on"),
        ("--no-signals", "signals off"),
        ("--channels 4", "signals off"),
        ("--channels 4 --config on.toml", "signals on"),
        ("--channels 4 --output signals", "signals on"),
        ("--output events", "signals off"),
        ("--output events --history h.db", "signals off"),
        ("--output decisions --config on.toml", "signals off"),
        ("--output events --config on.toml --history h.db", "signals on"),
        ("--output events --plot a.png", "signals on"),
        ("--annotate a --no-signals", "--annotate needs signals"),
        ("--annotate a.sigmf-meta --channels-out a.sigmf-meta", "also the output"),
        ("--annotate scene --channels-out scene.sigmf-meta", "it is the input"),
        ("--annotate absent/a", "there is no folder"),
        ("--channels-out on.toml", "add --overwrite"),
    ],
)
def test_detect_seeks_them_only_for_an_output(recording, monkeypatch, capsys, options, outcome):
    def stop(info, settings, untuned):
        raise Chosen(settings)

    monkeypatch.chdir(recording.parent)
    monkeypatch.setattr(detect, "start_sensor", stop)
    (recording.parent / "on.toml").write_text("[signals]")
    assert exit_status("detect", recording, *options.split()) == 2
    assert outcome in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "outcome"),
    [("", "on"), ("--no-signals", "off"), ("a.toml", "off"), ("a.toml --signals", "on")],
)
def test_run_has_them_on_with_no_file(tmp_path, monkeypatch, capsys, options, outcome):
    def stop(config, load):
        raise Chosen(config)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(run, "assemble", stop)
    monkeypatch.setattr(run.signal, "signal", lambda *_: None)
    monkeypatch.setattr(run.streams, "unblock", lambda: None)
    (tmp_path / "a.toml").write_text("[source]\ndriver = 'sim'")
    assert exit_status("run", *options.split()) == 2
    assert f"signals {outcome}" in capsys.readouterr().err


def test_a_reload_turns_them_on_for_a_plain_subscriber_the_metrics_and_the_history(tmp_path):
    config = f"[history]\npath = 'h.db'\n{BEACON}"
    with (
        running(tmp_path, config, kinds="status") as daemon,
        zmq.Context() as context,
        context.socket(zmq.SUB) as socket,
    ):
        socket.rcvtimeo, socket.linger = DEADLINE_S * 1000, 0
        socket.subscribe("signal/")
        socket.connect(daemon.endpoint)
        daemon.wait_for(lambda status: status.healthy and status.channels[0].events)
        assert not socket.poll(0)
        daemon.write_config(tmp_path, f"[signals]\n[site]\nfull_scale_dbm = -20\n{config}")
        daemon.process.send_signal(signal.SIGHUP)
        (topic, start), (_, end) = socket.recv_multipart(), socket.recv_multipart()
        start, end = json.loads(start), json.loads(end)
        assert (topic, start["kind"], end["id"]) == (b"signal/", "start", start["id"])
        assert end["level_dbm"] == pytest.approx(end["level_dbfs"] - 20, abs=0.011)
        assert end["bandwidth_hz"] == pytest.approx(20e3, rel=0.5)
        daemon.wait_for(lambda m: isinstance(m, Status) and m.signals and m.signals.count)
        assert daemon.metric("sensord_signals_total") >= 1
    assert query(tmp_path / "h.db", "SELECT count(*) FROM signal_runs") == [(1,)]
    assert query(tmp_path / "h.db", "SELECT count(*) FROM signals") >= [(1,)]
