import json
import os
import subprocess
import sys

import numpy as np
import pytest

from sensord.frames import IQBlock, StreamInfo
from sensord.recording import Writer
from tests.support.scenes import burst, samples_of

KERNEL = """
import logging

logging.basicConfig(level=logging.INFO)
from sensord.dsp.jit import kernel
from sensord_middle import SIZE

@kernel
def size():
    return SIZE

print(size(), len(size.stats.cache_hits))
"""


def test_a_cached_kernel_follows_a_change_two_imports_away(tmp_path):
    (tmp_path / "user.py").write_text(KERNEL)
    (tmp_path / "sensord_middle.py").write_text("from sensord_far import SIZE")

    def size_and_cache_hits(size):
        (tmp_path / "sensord_far.py").write_text(f"SIZE = {size}")
        output = subprocess.check_output([sys.executable, "-B", tmp_path / "user.py"])
        return tuple(map(int, output.split()))

    assert [size_and_cache_hits(size) for size in (1, 1, 2)] == [(1, 0), (1, 1), (2, 0)]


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
