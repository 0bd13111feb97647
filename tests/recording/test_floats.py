"""Integers that are read as floats are refused, and odd floats are not."""

import contextlib
import gzip
import os

import numpy as np
import pytest

from sensord.errors import InputError
from sensord.recording import Pipe, open_recording
from sensord.sources.reading import read_blocks

NOISE = np.random.default_rng(0).standard_normal(1 << 19, np.float32)


def quantised(dtype, rms):
    limits = np.iinfo(dtype)
    middle = (limits.min + limits.max) / 2
    return np.clip(np.rint(middle + rms * NOISE), limits.min, limits.max).astype(dtype)


@pytest.mark.parametrize("format", ["cf32", "cf64"])
@pytest.mark.parametrize(
    ("dtype", "rms"),
    [(dtype, rms) for dtype in ("u1", "i1") for rms in (0.5, 5, 50)]
    + [(dtype, rms) for dtype in ("u2", "i2") for rms in (2, 100, 3000, 20000)],
)
def test_integers_of_any_loudness_are_refused(tmp_path, dtype, rms, format):
    quantised(dtype, rms).tofile(path := tmp_path / f"take_250k.{format}")
    with pytest.raises(InputError, match=r"the format looks wrong.* give --format"):
        open_recording(path)


def test_also_after_silence_and_in_a_compressed_file(tmp_path):
    data = bytes(1 << 20) + quantised("i2", 10)[:4000].tobytes()
    (path := tmp_path / "take_250k.cf32.gz").write_bytes(gzip.compress(data))
    with pytest.raises(InputError, match="the format looks wrong"):
        open_recording(path)


def test_also_under_a_wrong_sigmf_datatype(tmp_path):
    quantised("i2", 10).tofile(tmp_path / "take.sigmf-data")
    (tmp_path / "take.sigmf-meta").write_text('{"global": {"core:datatype": "cf32_le"}}')
    with pytest.raises(InputError, match=r"the format looks wrong.* correct core:datatype"):
        open_recording(tmp_path / "take", sample_rate_hz=1e6)


def test_also_from_a_pipe(tmp_path):
    os.mkfifo(path := tmp_path / "iq_250k.cf32")
    with contextlib.closing(Pipe(path)) as source:
        source.read(0)
        path.write_bytes(quantised("u1", 5)[:8000].tobytes())
        with pytest.raises(InputError, match=r"iq_250k\.cf32: the format looks wrong"):
            list(read_blocks(source))


@pytest.mark.parametrize(
    ("where", "value"),
    [
        (np.s_[:2000], 1e20),
        (np.s_[::100], -3e38),
        (np.s_[:200_000], np.nan),
        (np.s_[:200_000], 1e-42),
        (np.s_[:], 0),
        (np.s_[:], np.inf),
        (np.s_[:], 2**31 * NOISE),
        (np.s_[:], 1e-15 * NOISE),
    ],
)
def test_true_floats_are_taken_whatever_is_among_them(tmp_path, where, value):
    values = NOISE.copy()
    values[where] = value
    values.tofile(path := tmp_path / "take_250k.cf32")
    assert open_recording(path).segments[0].count == len(values) // 2
