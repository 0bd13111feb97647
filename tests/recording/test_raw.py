"""Bare IQ, and what names say about it."""

import numpy as np
import pytest

from sensord.errors import InputError
from sensord.recording import Reader, open_recording
from sensord_drivers.replay import ReplaySettings, describe, open_file
from tests.recording.files import samples


@pytest.mark.parametrize(
    ("extensions", "stored", "expected"),
    [
        ("cu8 CU8 complex16u", np.uint8([0, 255, 127, 128]), [-1 + 1j, (-1 + 1j) / 255]),
        ("cs8 ci8 sc8 s8 complex16s", np.int8([-128, 64, 0, 1]), [-1 + 0.5j, 1j / 128]),
        ("cs16 ci16 sc16 s16 complex32s", np.int16([-32768, 16384, 0, 1]), [-1 + 0.5j, 1j / 32768]),
        ("cf32 fc32 f32 cfile complex", np.float32([0.25, -3, np.nan, 0]), [0.25 - 3j, np.nan]),
    ],
)
def test_raw_files_have_a_full_scale_of_one(tmp_path, extensions, stored, expected):
    for extension in extensions.split():
        stored.tofile(path := tmp_path / f"take.{extension}")
        np.testing.assert_allclose(samples(path, sample_rate_hz=1e6), [expected], rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "center_hz", "rate_hz"),
    [
        ("g002_433.92M_250k.cu8", 433.92e6, 250e3),
        ("1024k-868M.cs16", 868e6, 1024e3),
        ("door bell 315MHz 2.4Msps (1).cs8", 315e6, 2.4e6),
        ("RTL-SDR-20240101_120000-1.09GHz-2MSps.complex16s", 1.09e9, 2e6),
        ("gqrx_20240101_120000_144800000_1800000_fc.raw", 144.8e6, 1.8e6),
        ("mk2_ask_48k.cf32", 0, 48e3),
    ],
)
def test_a_name_gives_the_frequency_and_the_rate_unless_options_do(
    tmp_path, name, center_hz, rate_hz
):
    (path := tmp_path / name).write_bytes(bytes(16))
    named, given = (
        describe(ReplaySettings(path=path)),
        open_recording(path, sample_rate_hz=5, center_hz=7),
    )
    assert (named.center_hz, named.sample_rate_hz) == (center_hz, rate_hz)
    assert (given.center_hz, given.sample_rate_hz) == (7, 5)


@pytest.mark.parametrize(
    ("name", "size", "message"),
    [
        ("take.cu8", 16, "give --sample-rate"),
        ("take_250k_1024k.cu8", 16, "both 250k and 1024k"),
        ("take_433,92M_250k.cu8", 16, "comma"),
        ("take_0k.cu8", 16, "cannot be right"),
        ("take_250k.bin", 16, "give --format"),
        ("take_250k", 16, "give --format"),
        ("take_250k.cu8", 0, "empty"),
        ("take_250k.cf32", 7, "no samples"),
        ("take.sigmf-data", 16, "'take.sigmf-meta' is missing"),
        ("take.sigmf", 16, "not a tar archive"),
        ("take.wav", 16, "header is damaged"),
    ],
)
def test_a_file_that_cannot_be_understood_is_refused(tmp_path, name, size, message):
    (tmp_path / name).write_bytes(b"x" * size)
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        open_recording(tmp_path / name)


def test_a_folder_or_a_missing_file_is_refused(tmp_path):
    with pytest.raises(InputError, match="not a regular file"):
        open_recording(tmp_path)
    with pytest.raises(InputError, match="gone: no such file"):
        open_recording(tmp_path / "gone")


def test_the_driver_takes_the_format_and_the_antennas_of_a_bare_file(tmp_path, caplog):
    np.arange(13, dtype=np.int8).tofile(path := tmp_path / "take.bin")
    source = open_file(ReplaySettings(path=path, sample_rate_hz=1e6, format="cs8", antennas=2))
    expected = [[1j, 4 + 5j, 8 + 9j], [2 + 3j, 6 + 7j, 10 + 11j]]
    np.testing.assert_array_equal(128 * source.read(0).samples, expected)
    assert not source.info.live
    assert "take.bin: the last sample is cut off" in caplog.text


def test_a_file_that_shrinks_while_it_is_read_is_reported(tmp_path):
    (path := tmp_path / "take_1k.cu8").write_bytes(bytes(100))
    recording = open_recording(path)
    path.write_bytes(bytes(10))
    with pytest.raises(InputError, match="became shorter"):
        list(Reader(recording))
