"""No command loses a file: not an earlier output, and not one of its inputs."""

import os
import resource
import stat
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from sensord.recording import Reader, open_recording
from tests.support.command import sensord
from tests.support.history import write_minutes
from tests.support.scenes import samples_of

EVALUATE = "evaluate --windows 100 --snr 0 --antennas 1 --detector energy --out ."


@pytest.fixture(autouse=True)
def among_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    samples_of(1, 120).tofile("a_1000k.cf32")
    write_minutes(tmp_path / "h.sqlite", np.full((300, 2), 60), np.zeros((300, 2)))
    assert sensord("simulate take --antennas 1 --duration 0.1") == 0
    Path("take.toml").write_text('[source]\ndriver = "file"\npath = "take.sigmf-meta"')


def contents():
    return {path: path.read_bytes() for path in Path().iterdir()}


@contextmanager
def files_of_at_most(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize(
    "line",
    [
        "report h.sqlite --csv out.csv",
        "report h.sqlite --html out.html",
        "detect take --plot out.png",
        "calibrate out a_1000k.cf32",
        EVALUATE,
    ],
)
def test_a_failed_write_leaves_the_earlier_output_whole(capsys, line):
    assert sensord(line) == 0
    before = contents()
    with files_of_at_most(100):
        assert sensord(f"{line} --overwrite") == 2
    assert "File too large" in capsys.readouterr().err
    assert contents() == before


@pytest.mark.parametrize("command", ["simulate", "record"])
def test_a_recording_that_fails_is_kept_beside_the_one_it_was_to_replace(command, caplog):
    before = contents()
    with files_of_at_most(6_000_000):
        assert sensord(f"{command} take --duration 0.2 --overwrite") == 1
    assert before.items() < contents().items()
    assert "The new samples are in take.partial.sigmf-meta" in caplog.text
    assert sum(block.samples.size for block in Reader(open_recording(Path("take.partial"))))


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("record take --config take.toml --duration 0.01", "is the input"),
        ("record link --config take.toml --duration 0.01", "is the input"),
        ("detect take --history twin.png --plot twin.png", "also the output"),
        ("detect take --history new.png --plot ./new.png", "also the output"),
        ("detect take --plot samples.png", "is the input"),
        ("detect take --config take.toml --history take.toml", "is the input"),
        ("report h.sqlite --html twin.png", "is the input"),
        ("report h.sqlite --csv h.sqlite-wal", "is the input"),
    ],
)
def test_an_output_that_is_an_input_or_another_output_is_refused(capsys, line, reason):
    os.link("h.sqlite", "twin.png")
    for name in ("samples.png", "link.sigmf-data"):
        Path(name).symlink_to("take.sigmf-data")
    before = contents()
    assert sensord(f"{line} --overwrite") == 2
    assert reason in capsys.readouterr().err
    assert contents() == before


def test_a_replaced_file_keeps_its_permissions_and_the_link_to_it():
    (real := Path("real.csv")).write_text("old")
    real.chmod(0o640)
    (link := Path("link.csv")).symlink_to(real)
    assert sensord("report h.sqlite --csv link.csv --overwrite") == 0
    assert link.is_symlink() and real.read_text().startswith("start,")
    assert stat.S_IMODE(real.stat().st_mode) == 0o640


def test_an_open_file_is_written_through_its_handle():
    with Path("out").open("w+") as file:
        assert sensord(f"report h.sqlite --csv /dev/fd/{file.fileno()}") == 0
        assert file.read().startswith("start,")
