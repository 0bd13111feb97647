"""SDRangel's and NumPy's headers, compressed files, and files that are not what they are named."""

import bz2
import gzip
import io
import lzma
import struct
import tarfile
import tracemalloc
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sensord.errors import InputError
from sensord.recording import Reader, open_recording
from tests.recording.files import FORMAT, NOON_NS, chunk, noise, riff, samples

DATA, ROW = noise(300)
ROWS = ROW.reshape(3, 100)


def sdriq(data=DATA, bits=16, stamp=NOON_NS // 10**6):
    header = struct.pack("<IQQII", 48000, 10_489_750_000, stamp, bits, 0)
    return header + struct.pack("<I", zlib.crc32(header)) + data


def npy(array, version=None):
    np.lib.format.write_array(file := io.BytesIO(), array, version)
    return file.getvalue()


def written(path, data):
    path.write_bytes(data)
    return path


FILES = {
    "take.cs16": DATA,
    "take.wav": riff(
        chunk(b"fmt ", FORMAT), chunk(b"data", DATA[:600]), chunk(b"data", DATA[600:])
    ),
    "take.sdriq": sdriq(),
    "take.npy": npy(ROW[0].astype("<c8")),
}


@pytest.mark.parametrize("stamp", [NOON_NS // 10**9, NOON_NS // 10**6], ids=["s", "ms"])
@pytest.mark.parametrize("bits", [16, 24])
def test_sdrangel(tmp_path, bits, stamp):
    data = DATA if bits == 16 else (np.frombuffer(DATA, "<i2").astype("<i4") * 256).tobytes()
    recording = open_recording(path := written(tmp_path / "take.sdriq", sdriq(data, bits, stamp)))
    assert (recording.sample_rate_hz, recording.center_hz) == (48000, 10_489_750_000)
    assert recording.start_time_ns == NOON_NS
    assert recording.center_provenance == "from the SDRangel header"
    np.testing.assert_array_equal(samples(path), ROW)


@given(st.integers(0, 31), st.integers(1, 255))
def test_any_damage_to_an_sdrangel_header_is_refused(tmp_path_factory, at, flip):
    damaged = bytearray(sdriq())
    damaged[at] ^= flip
    with pytest.raises(InputError, match="SDRangel header is damaged"):
        open_recording(written(tmp_path_factory.mktemp("sdriq") / "take.sdriq", damaged))


@given(
    st.sampled_from(["<c8", ">c8", "<c16", ">c16"]),
    st.sampled_from([ROW[0], ROW, ROW.T, ROWS, ROWS.T]),
    st.sampled_from("CF"),
    st.sampled_from([(1, 0), (2, 0), (3, 0)]),
    st.booleans(),
    st.integers(1, 120),
)
def test_any_complex_array(tmp_path_factory, dtype, array, order, version, packed, block_samples):
    data = npy(array.astype(dtype, order), version)
    path = written(
        tmp_path_factory.mktemp("npy") / "1k.npy", gzip.compress(data) if packed else data
    )
    expected = ROWS if 3 in array.shape else ROW
    np.testing.assert_array_equal(samples(path, block_samples, antennas=len(expected)), expected)


@pytest.mark.parametrize("order", "CF")
def test_several_antennas_give_contiguous_blocks(tmp_path, order):
    path = written(tmp_path / "1k.npy", npy(ROWS.astype("<c8", order)))
    blocks = list(Reader(open_recording(path, antennas=3), 64))
    assert all(block.samples.flags.c_contiguous for block in blocks)
    np.testing.assert_array_equal(np.hstack([block.samples for block in blocks]), ROWS)


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (ROWS, "give --antennas 3 if those are antennas"),
        (np.zeros((50, 60), "c8"), "up to 40 antennas"),
        (np.zeros((2, 3, 60), "c8"), "save one row"),
        (np.zeros((60, 2), "f4"), "holds float32"),
        (np.array([1j, None]), "holds object"),
        (np.zeros(0, "c8"), "no samples"),
    ],
)
def test_an_array_that_is_not_plainly_iq_is_refused(tmp_path, array, message):
    with pytest.raises(InputError, match=message):
        open_recording(written(tmp_path / "1k.npy", npy(array)))


def test_an_array_that_is_cut_off_or_followed_by_another(tmp_path, caplog):
    path, whole = tmp_path / "1k.npy", FILES["take.npy"]
    np.testing.assert_array_equal(samples(written(path, whole[:-80])), ROW[:, :-10])
    assert "ends before its header says" in caplog.text
    np.testing.assert_array_equal(samples(written(path, 2 * whole)), ROW)
    assert "bytes after its array are not read" in caplog.text
    with pytest.raises(InputError, match="ends before its last antenna"):
        open_recording(written(path, npy(ROWS)[:-80]), antennas=3)


@given(st.integers(0, 80), st.text("(){}',:-09<cOV\\\n\0", max_size=3))
def test_any_damage_to_an_array_gives_samples_or_a_refusal(tmp_path_factory, at, junk):
    good, path = FILES["take.npy"], tmp_path_factory.mktemp("damaged") / "1k.npy"
    written(path, good[:at] + junk.encode() + good[at + len(junk) :] if junk else good[:at])
    try:
        assert samples(path).size
    except InputError as error:
        assert str(path) in str(error)


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("XZ", lzma), ("bz2", bz2)])
def test_a_compressed_file_reads_as_if_unpacked(tmp_path, name, suffix, module):
    parts = module.compress(FILES[name][:700]) + module.compress(FILES[name][700:])
    path = written(tmp_path / f"48k_{name}.{suffix}", parts)
    np.testing.assert_array_equal(samples(path, 64), ROW)


def test_a_compressed_file_is_unpacked_whatever_its_name_and_format(tmp_path):
    path = written(tmp_path / "g001_433.92M_48k.bin", gzip.compress(DATA))
    np.testing.assert_array_equal(samples(path, format="cs16"), ROW)


def test_memory_does_not_grow_with_a_compressed_file(tmp_path):
    path = written(tmp_path / "1k.cf32.gz", 64 * gzip.compress(bytes(1 << 20)))
    samples(written(tmp_path / "compile_1k.cf32", bytes(8)))
    tracemalloc.start()
    try:
        count = sum(block.samples.size for block in Reader(open_recording(path)))
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert count == 8 << 20
    assert peak_bytes < 12 << 20  # a few blocks of 2 MiB, of the 64 MiB


@pytest.mark.parametrize(
    ("name", "format"), [("take.wav", "cs16"), ("take.sdriq", "sc16"), ("take.npy", "cf32")]
)
def test_a_header_is_never_read_as_samples(tmp_path, name, format):
    path = written(tmp_path / "take_48k.cu8", FILES[name])
    np.testing.assert_array_equal(samples(path), ROW)
    np.testing.assert_array_equal(samples(path, format=format), ROW)
    with pytest.raises(InputError, match="other than cs8: drop --format"):
        open_recording(path, format="cs8")


def npz():
    np.savez(file := io.BytesIO(), ROW)
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("take.cs16.gz", gzip.compress(DATA)[:-20], "cannot be read: it is damaged"),
        ("take.cs16.gz", DATA, "rename it to take.cs16"),
        ("take.cs16.gz", gzip.compress(b""), "no samples"),
        ("take.cs16.gz", gzip.compress(gzip.compress(DATA)), "compressed twice"),
        ("take.sigmf-meta.gz", gzip.compress(b"{}  "), "half of a SigMF pair"),
        ("take.npz", npz(), "zip or .npz archive"),
        ("take.sigmf", tarfile.TarInfo("take").tobuf(), "tar archive"),
        ("take.cs16.zst", b"\x28\xb5\x2f\xfd" + DATA, "zstd"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_packed_bytes_are_never_read_as_samples(tmp_path, name, data, message):
    with pytest.raises(InputError, match=message):
        open_recording(written(tmp_path / name, data), format="cs16", sample_rate_hz=1000)
