import json
import os
import resource
import subprocess
import sys

import numpy as np
import pytest

from sensord.frames import IQBlock, StreamInfo
from sensord.recording import Writer
from tests.support.command import limit
from tests.support.scenes import burst, samples_of

KERNEL = """
import logging

logging.basicConfig(level=logging.INFO)
from numba.core.event import install_recorder
from sensord.jit import kernel
from sensord_middle import SIZE

@kernel
def size():
    return SIZE

with install_recorder("numba:compile") as compiles:
    print(size(), int(not compiles.buffer))
"""
"""Prints what the kernel gives, and 1 if it came from the cache."""


def test_a_cached_kernel_follows_a_change_two_imports_away(tmp_path):
    (tmp_path / "user.py").write_text(KERNEL)
    (tmp_path / "sensord_middle.py").write_text("from sensord_far import SIZE")

    def size_and_cache_hits(size):
        (tmp_path / "sensord_far.py").write_text(f"SIZE = {size}")
        output = subprocess.check_output([sys.executable, "-B", tmp_path / "user.py"])
        return tuple(map(int, output.split()))

    assert [size_and_cache_hits(size) for size in (1, 1, 2)] == [(1, 0), (1, 1), (2, 0)]


AT_ONCE = """
import multiprocessing, os, time
from numba.core.event import install_recorder
from sensord.jit import kernel

@kernel
def double(value):
    return value + value

def call(value, replace=os.replace):
    os.replace = lambda *paths: (time.sleep(0.2), replace(*paths))  # a slow disk
    together.wait()
    double(value)

fork, values = multiprocessing.get_context("fork"), (2, 2.0, 2 + 0j)
together = fork.Barrier(len(values))
processes = [fork.Process(target=call, args=[value]) for value in values]
for action in (fork.Process.start, fork.Process.join):
    list(map(action, processes))
with install_recorder("numba:compile") as compiles:
    print(list(map(double, values)), int(not compiles.buffer))
"""
NO_ROOM = """
import errno, os

def mkdir(path, *more, real=os.mkdir):
    if {} and os.path.basename(os.path.dirname(path)) != "size":
        return real(path, *more)
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

os.mkdir = mkdir
"""


def zero_the_machine_code(content):
    start = content.index(b"\x7fELF") + 64
    return content[:start] + bytes(512) + content[start + 512 :]


@pytest.fixture
def run_kernel(tmp_path, monkeypatch):
    """Returns what the kernel gave and its cache hits, and the log."""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "user.py").write_text(KERNEL)

    def run(size=1, **options):
        (tmp_path / "sensord_middle.py").write_text(f"SIZE = {size}")
        command = [sys.executable, "-B", tmp_path / "user.py"]
        done = subprocess.run(command, capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip(), done.stderr

    return run


@pytest.mark.parametrize(
    ("suffix", "damage"),
    [
        ("nbi", lambda content: b""),
        ("nbi", lambda content: content[: len(content) // 2]),
        ("nbc", lambda content: b""),
        ("nbc", lambda content: content[: len(content) // 2]),
        ("nbc", zero_the_machine_code),
    ],
)
def test_a_damaged_cache_file_is_compiled_again(tmp_path, run_kernel, suffix, damage):
    run_kernel()
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(damage(file.read_bytes()))
    output, log = run_kernel()
    assert (output, log.count("is damaged")) == ("1 0", 1)
    assert run_kernel() == ("1 1", "")


def test_an_index_that_was_saved_without_its_kernel_does_not_run_the_old_one(tmp_path, run_kernel):
    run_kernel(1)
    (file,) = tmp_path.rglob("*.nbc")
    old = file.read_bytes()
    run_kernel(2)
    (file,) = tmp_path.rglob("*.nbc")
    file.write_bytes(old)
    assert run_kernel(2)[0] == "2 0"


def test_the_cache_of_earlier_sources_is_removed(tmp_path, run_kernel):
    run_kernel(1)
    files = len(list((tmp_path / "cache").rglob("*")))
    (tmp_path / "user.py").write_text(KERNEL.replace("size(", "renamed("))
    assert run_kernel(2)[0] == "2 0"
    assert len(list((tmp_path / "cache").rglob("*"))) == files > 0


def test_processes_that_compile_one_kernel_for_other_types_keep_them_all(tmp_path, run_kernel):
    (tmp_path / "user.py").write_text(AT_ONCE)
    assert run_kernel()[0] == "[4, 4.0, (4+0j)] 1"


@pytest.mark.parametrize("full", ["sensord's folder", "Numba's folder"])
def test_a_disk_with_no_room_for_a_folder_only_costs_time(tmp_path, run_kernel, full):
    (tmp_path / "user.py").write_text(NO_ROOM.format(full == "Numba's folder") + KERNEL)
    for size in (1, 2):
        output, log = run_kernel(size)
        assert output == f"{size} 0" and "cannot be kept (No space left on device)" in log


def test_a_kernel_that_cannot_be_kept_still_runs(run_kernel):
    output, log = run_kernel(preexec_fn=limit(resource.RLIMIT_FSIZE, 2000))
    assert output == "1 0" and "cannot be kept" in log


def test_compiling_is_announced_once_and_loading_is_not(tmp_path):
    (tmp_path / "user.py").write_text(KERNEL + "kernel(lambda: 0)()")
    (tmp_path / "sensord_middle.py").write_text("SIZE = 1")
    command = [sys.executable, "-B", tmp_path / "user.py"]
    logs = [subprocess.run(command, capture_output=True, check=True).stderr for _ in range(2)]
    assert [log.count(b"compiling kernels") for log in logs] == [1, 0]


def test_with_nowhere_to_cache_the_fix_is_named(tmp_path):
    (tmp_path / "user.py").write_text(KERNEL)
    (tmp_path / "sensord_middle.py").write_text("SIZE = 1")
    (tmp_path / "__pycache__").touch()
    done = subprocess.run(
        [sys.executable, "-B", tmp_path / "user.py"],
        capture_output=True,
        env={"HOME": "/dev/null"},
    )
    assert b"InputError: there is nowhere to keep compiled kernels" in done.stderr


@pytest.mark.parametrize(
    ("antennas", "plan"),
    [(2, "--window 256"), (1, "--channels 4 --window 64"), (1, "--raster 0:300k:1 --window 64")],
    ids=["band", "polyphase", "convolution"],
)
def test_with_the_compiler_off_the_decisions_are_the_same(tmp_path, antennas, plan):
    with Writer(tmp_path / "a", StreamInfo(antennas, 1e6)) as writer:
        writer.write(IQBlock(samples_of(antennas, 8, burst(5, 7, 6)), 0))

    def decisions(**variables):
        command = [sys.executable, "-m", "sensord", "detect", tmp_path / "a", *plan.split()]
        lines = subprocess.check_output(
            [*command, "--output=decisions"], env=os.environ | variables
        )
        rows = [json.loads(line) for line in lines.splitlines()]
        return [row["state"] for row in rows], np.array([row["score"] for row in rows], float)

    (states, scores), (plain_states, plain_scores) = decisions(), decisions(NUMBA_DISABLE_JIT="1")
    assert plain_states == states
    assert {"idle", "occupied"} <= set(states)
    np.testing.assert_allclose(plain_scores, scores, atol=0.02)
