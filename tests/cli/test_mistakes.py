"""What the commands do alike with a mistake, or with an unusual file."""

import logging
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from sensord.cli.main import COMMANDS
from sensord.jit import compiling
from tests.support.command import sensord
from tests.support.daemon import Client
from tests.support.scenes import samples_of


@pytest.fixture(autouse=True)
def among_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    samples_of(1, 120).tofile("a_1000k.cf32")
    samples_of(2, 120).T.tofile("array.bin")
    Path("roof.toml").write_text('[source]\ndriver = "sim"')
    Path("day.sigmf-meta").write_text("{}")
    Path("frames.iqf").write_text("...")


def contents():
    return {path: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("train roof.toml --overwrite", "the first argument names the model"),
        ("train a_1000k.cf32 array.bin day --overwrite", "the first argument names the model"),
        ("train day night noon", "the first argument names the model"),
        ("calibrate array.bin a_1000k.cf32 --overwrite", "the first argument names the calib"),
        ("record roof.toml", "--config roof.toml"),
        ("simulate roof.toml", "--config roof.toml"),
        ("calibrate c --config roof.toml --center 868M", "--center applies only to a recording"),
        ("train m --window 256", "--window applies only to a recording"),
        ("evaluate --format cu8", "--format applies only to a recording"),
        ("evaluate frames.iqf", "sensord record"),
        ("detect a_1000k.cf32 --false-alarm 1e-15", "--false-alarm 1e-15 must be 1e-09 or more"),
        ("keys .", "give each key pair a name"),
        ("report LONG", "too long"),
        ("simulate LONG", "too long"),
        ("evaluate --out LONG", "too long"),
        ("detect a_1000k.cf32 --model LONG", "too long"),
        ("detect a_1000k.cf32 --plot LONG.png", "too long"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_nothing(capsys, line, reason):
    before = contents()
    assert sensord(line.replace("LONG", "x" * 300)) == 2
    (message,) = capsys.readouterr().err.splitlines()
    assert reason in message
    assert contents() == before


def test_a_calibration_is_made_with_the_options_that_use_it_and_can_be_replaced():
    described = (
        "array.bin --format cf32 --antennas 2 --sample-rate 1M --ignore 10k:11k "
        "--raster 0:250k:2 --window 256"
    )
    assert sensord(f"calibrate c {described}") == 0
    assert sensord(f"calibrate c {described} --overwrite") == 0
    assert sensord(f"detect {described} --calibration c") == 0


def test_a_name_that_is_not_utf_8_is_drawn_and_stored(capfd):
    name = shutil.copy("a_1000k.cf32", os.fsdecode(b"caf\xe9_1000k.cf32"))
    assert sensord(f"detect {name} --output events --plot a.png --history a.sqlite") == 0
    assert sensord("report a.sqlite") == 0
    assert "caf\ufffd_1000k.cf32" in capfd.readouterr().out


@pytest.mark.parametrize("option", ["--sample-rate 2.4", "--center 433.92"])
def test_megahertz_without_their_unit_are_refused(capsys, option):
    assert sensord(f"detect a_1000k.cf32 {option}") == 2
    assert f"like {option.split()[1]}M" in capsys.readouterr().err


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help(capsys, name):
    assert sensord(f"{name} -h") == 0
    usage = capsys.readouterr().out.splitlines()[0]
    assert usage.startswith(f"Usage: sensord {name} ")
    assert "[[" not in usage and usage.count("...") <= 1


def test_a_full_disk_under_standard_output_gets_no_traceback():
    command = [sys.executable, "-u", "-m", "sensord", "keys", "roof"]
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (1, "sensord: No space left on device\n")


@pytest.mark.parametrize(
    ("name", "terminal", "shown"),
    [("detect", True, True), ("detect", False, False), ("run", False, True)],
)
def test_compiling_is_announced_on_a_terminal_and_by_the_daemon(monkeypatch, name, terminal, shown):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    assert sensord(f"{name} missing") == 2
    assert compiling.log.isEnabledFor(logging.INFO) == shown


@pytest.mark.parametrize("command", ["detect", "calibrate c"])
def test_a_range_outside_the_band_is_pointed_out_once(caplog, command):
    assert sensord(f"{command} a_1000k.cf32 --ignore 100.600:100.610M") == 0
    assert caplog.text.count("100.6 MHz to 100.61 MHz is outside the band") == 1


def test_integers_that_are_read_as_floats_are_refused(capsys):
    (100 * samples_of(1, 120).view("f4")).astype("i1").tofile("b_1000k.cf32")
    assert sensord("detect b_1000k.cf32") == 2
    assert "b_1000k.cf32: the format looks wrong" in capsys.readouterr().err


def in_an_ascii_locale(*arguments):
    env = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [sys.executable, "-m", "sensord", *arguments]
    return subprocess.run(command, env=env, capture_output=True, encoding="utf-8")


def test_an_ascii_locale_gets_the_same_results():
    channel = '[[channels]]\nname = "café"\ncenter_hz = 0\nbandwidth_hz = "1M"'
    Path("roof.toml").write_text(channel, "utf-8")
    shutil.copy("a_1000k.cf32", "é_1000k.cf32")
    done = in_an_ascii_locale("detect", "é_1000k.cf32", "--config", "roof.toml", "--history", "h")
    assert done.returncode == 0 and done.stdout.startswith("é_1000k") and "café" in done.stdout
    done = in_an_ascii_locale("report", "h")
    assert done.returncode == 0 and "café" in done.stdout


def test_the_daemon_does_not_start_with_a_history_that_the_locale_cannot_name():
    with (client := Client()).subscriber:
        config = client.write_config(Path(), 'name = "café"')
    done = in_an_ascii_locale("run", config, "--duration", "0.1")
    assert done.returncode == 2 and "cannot name 'caf" in done.stderr


def test_a_path_that_the_locale_cannot_name_is_refused():
    Path("roof.toml").write_text('[clips]\nfolder = "café"', "utf-8")
    done = in_an_ascii_locale("detect", "a_1000k.cf32", "--config", "roof.toml")
    assert done.returncode == 2 and "set LC_ALL=C.UTF-8" in done.stderr
