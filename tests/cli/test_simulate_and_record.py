import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import sigmf

from sensord.config.settings import Config
from sensord.errors import SourceError
from sensord.frames import IQBlock, StreamInfo
from sensord.recording import Reader, open_recording
from sensord.sim import Simulator
from sensord.sources import reading
from sensord_drivers.sim import SimSettings
from tests.support.command import sensord


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def stored(name):
    file = sigmf.fromfile(f"{name}.sigmf-meta")
    file.validate()
    return file, file.read_samples().T


def test_simulate_annotates_exactly_the_samples_that_carry_a_signal(capsys):
    assert sensord("simulate take --antennas 2 --snr 60 --duration 0.4 --sample-rate 1M") == 0
    file, samples = stored("take")
    assert samples.shape == (2, 400_000)
    labelled = np.zeros(400_000, bool)
    for note in file.get_annotations():
        labelled[note["core:sample_start"] :][: note["core:sample_count"]] = True
        assert (note["core:freq_lower_edge"], note["core:freq_upper_edge"]) == (433.42e6, 434.42e6)
    tail = np.roll(labelled, 3)  # the receiver's colour rings for three samples
    np.testing.assert_array_equal(abs(samples[0, labelled | ~tail]) > 1, labelled[labelled | ~tail])
    assert len(file.get_annotations()) > 3
    assert f"{len(file.get_annotations())} bursts" in capsys.readouterr().out


@pytest.mark.parametrize("command", ["simulate", "record"])
@pytest.mark.parametrize(("format", "error"), [("cf32", 0), ("cs16", 2**-15)])
def test_a_configured_scene_is_written_as_the_driver_gives_it(tmp_path, command, format, error):
    (tmp_path / "s.toml").write_text(
        '[source]\ndriver = "sim"\nantennas = 3\nseed = 4\npaced = false'
    )
    assert sensord(f"{command} take --config s.toml --duration 0.01 --format {format}") == 0
    expected = Simulator(SimSettings(antennas=3, seed=4).scene()).read(24_000)
    np.testing.assert_allclose(stored("take")[1], expected, atol=error, rtol=0)
    assert open_recording(tmp_path / "take").simulated


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("simulate take --antennas 41", "1 to 40"),
        ("simulate take --snr nan", "--snr"),
        ("simulate take --sample-rate 0", "sample_rate_hz"),
        ("simulate take --duration 1e7", "is free"),
        ("simulate no/take", "cannot write"),
        ("simulate .", "is a folder"),
        ("record take --duration 0", "--duration"),
        ("record take --config gone.toml", "gone.toml"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(tmp_path, capsys, line, message):
    assert sensord(line) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("command", ["simulate", "record"])
def test_a_recording_is_replaced_only_when_asked(tmp_path, command):
    (mine := tmp_path / "take.sigmf-data").write_text("mine")
    assert sensord(f"{command} take --duration 0.001") == 2
    assert mine.read_text() == "mine"
    assert sensord(f"{command} take --duration 0.001 --overwrite") == 0
    assert stored("take")[1].shape == (5, 2400)


class Radio:
    """Loses 900 samples after its first block, and fails after its second."""

    info = StreamInfo(1, 1000, 100e6)

    def __init__(self, failure):
        self.blocks = [IQBlock(np.full((1, 100), 0.5, np.complex64), at) for at in (7000, 8000)]
        self.failure, self.closed = failure, False

    def read(self, timeout_s):
        if not self.blocks and self.failure == "unplugged":
            raise SourceError("unplugged")
        return self.blocks.pop(0) if self.blocks else None

    def close(self):
        self.closed = True


@pytest.mark.parametrize("failure", ["unplugged", "sent nothing"])
def test_record_keeps_the_gaps_and_all_that_came_before_a_failure(
    tmp_path, monkeypatch, capsys, failure
):
    radio, started_ns = Radio(failure), time.time_ns()
    monkeypatch.setattr(Config, "open_source", lambda _: radio)
    monkeypatch.setattr(reading, "_SILENCE_S", 0)
    assert sensord("record take") == 1
    printed, recording = capsys.readouterr(), open_recording(tmp_path / "take")
    assert failure in printed.err
    assert "gaps of 0.9 s" in printed.out
    assert [(b.first_sample, b.end_sample) for b in Reader(recording)] == [(0, 100), (1000, 1100)]
    assert started_ns - 1000 <= recording.start_time_ns + 10**8 <= time.time_ns()
    assert radio.closed


def test_record_ends_on_ctrl_c_with_a_valid_recording(tmp_path):
    (tmp_path / "s.toml").write_text('[source]\ndriver = "sim"\nsample_rate_hz = 1e4')
    line = [sys.executable, "-m", "sensord", "record", "take", "--config", "s.toml"]
    with subprocess.Popen(line) as process:
        deadline = time.monotonic() + 120
        while not (tmp_path / "take.sigmf-meta").exists() and time.monotonic() < deadline:
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
    samples = stored("take")[1]
    expected = Simulator(SimSettings(sample_rate_hz=1e4).scene()).read(samples.shape[1])
    np.testing.assert_array_equal(samples, expected)
