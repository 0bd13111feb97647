"""WAV against SciPy and the standard library, and as recorders leave it."""

import struct
import tracemalloc
import wave
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import wavfile

from sensord.errors import InputError
from sensord.recording import Reader, kiwi, open_recording
from tests.recording.files import FORMAT, chunk, noise, riff, samples


@pytest.mark.parametrize(
    ("kind", "zero", "full_scale"),
    [("u1", 127.5, 127.5), ("<i2", 0, 2**15), ("<i4", 0, 2**31), ("<f4", 0, 1), ("<f8", 0, 1)],
)
def test_wav_written_by_scipy(tmp_path, kind, zero, full_scale):
    stored = (zero + full_scale * np.random.default_rng(0).uniform(-1, 1, (500, 2))).astype(kind)
    wavfile.write(path := tmp_path / "SDRSharp_20240101_120000Z_7100000Hz_IQ.wav", 48000, stored)
    recording = open_recording(path)
    assert (recording.sample_rate_hz, recording.center_hz) == (48000, 7.1e6)
    np.testing.assert_allclose(samples(path), [(stored - zero) / full_scale @ [1, 1j]], atol=1e-6)


def test_24_bit_wav(tmp_path):
    with wave.open(str(path := tmp_path / "take.wav"), "wb") as file:
        file.setparams((2, 3, 48000, 0, "NONE", ""))
        file.writeframes(np.random.default_rng(0).bytes(600))
    np.testing.assert_allclose(samples(path), [wavfile.read(path)[1] / 2**31 @ [1, 1j]])


EXTENSIBLE = b"\xfe\xff" + FORMAT[2:] + struct.pack("<HHIH14x", 22, 16, 3, 1)
DATA = np.int16([8192, -16384] * 10).tobytes()


RECORDERS = {
    "tags after the samples": riff(
        chunk(b"fmt ", FORMAT), chunk(b"data", DATA), chunk(b"LIST", DATA)
    ),
    "a chunk of odd size": riff(
        chunk(b"fmt ", FORMAT), chunk(b"auxi", b"odd"), chunk(b"data", DATA)
    ),
    "extensible": riff(chunk(b"fmt ", EXTENSIBLE), chunk(b"data", DATA)),
    "killed before the size was set": riff(chunk(b"fmt ", FORMAT), chunk(b"data", DATA, 0)),
    "a stale size": riff(chunk(b"fmt ", FORMAT), chunk(b"data", DATA, 8)),
    "a stale RF64 size": riff(
        chunk(b"ds64", struct.pack("<QQQI", 0, 8, 2, 0)),
        chunk(b"fmt ", FORMAT),
        chunk(b"data", DATA, 2**32 - 1),
        kind=b"RF64",
    ),
    "two data chunks": riff(
        chunk(b"fmt ", FORMAT), chunk(b"data", DATA[:12]), chunk(b"data", DATA[12:])
    ),
    "unknown chunks after the samples": riff(
        chunk(b"fmt ", FORMAT), chunk(b"data", DATA), chunk(b"_PMX", b"odd"), chunk(b"cue ", DATA)
    ),
    "an ID3v1 tag": riff(chunk(b"fmt ", FORMAT), chunk(b"data", DATA)) + b"TAG".ljust(128, b"\0"),
    "an ID3v2 tag": riff(chunk(b"fmt ", FORMAT), chunk(b"data", DATA)) + b"ID3\3".ljust(60, b"\0"),
    "streamed": riff(chunk(b"fmt ", FORMAT), chunk(b"data", DATA, 2**32 - 1)),
    "RF64": riff(
        chunk(b"ds64", struct.pack("<QQQI", 0, len(DATA), 10, 0)),
        chunk(b"fmt ", FORMAT),
        chunk(b"data", DATA, 2**32 - 1),
        chunk(b"LIST", DATA),
        kind=b"RF64",
    ),
}


@pytest.mark.parametrize("case", RECORDERS)
def test_wav_as_recorders_leave_it(tmp_path, case):
    (path := tmp_path / "take.wav").write_bytes(RECORDERS[case])
    np.testing.assert_array_equal(samples(path), [[0.25 - 0.5j] * 10])


@pytest.mark.parametrize(
    ("format", "message"),
    [(b"\1\0\1\0" + FORMAT[4:], "2 channels"), (b"\x55\0" + FORMAT[2:], "compressed")],
)
def test_wav_that_is_not_iq_is_refused(tmp_path, format, message):
    (path := tmp_path / "take.wav").write_bytes(riff(chunk(b"fmt ", format), chunk(b"data", DATA)))
    with pytest.raises(InputError, match=message):
        open_recording(path)


@given(st.sampled_from(list(RECORDERS.values())), st.integers(0, 80), st.binary(max_size=4))
def test_any_damage_to_a_wav_gives_samples_or_a_refusal(tmp_path_factory, good, at, junk):
    path = tmp_path_factory.mktemp("damaged") / "take.wav"
    path.write_bytes(good[:at] + junk + good[at + len(junk) :] if junk else good[:at])
    try:
        assert samples(path).size
    except InputError as error:
        assert str(path) in str(error)


@given(st.integers(0, 197))
def test_samples_past_a_stale_size_are_read(tmp_path_factory, stated):
    data, expected = noise(200)
    path = tmp_path_factory.mktemp("stale") / "take.wav"
    path.write_bytes(
        riff(chunk(b"fmt ", FORMAT), chunk(b"data", data[: 4 * stated])) + data[4 * stated :]
    )
    np.testing.assert_array_equal(samples(path), expected)


@pytest.mark.parametrize("lookalike", [b"abcd\4\0\0\0", b"~}|{~}|{", bytes(8)])
def test_samples_that_look_like_a_chunk_do_not_end_a_stale_file(tmp_path, caplog, lookalike):
    body = chunk(b"data", DATA + lookalike + DATA, len(DATA))
    (path := tmp_path / "take.wav").write_bytes(riff(chunk(b"fmt ", FORMAT), body))
    assert samples(path).size == 22
    assert "go on past the size in its header" in caplog.text


@pytest.mark.parametrize("tags", [b"", chunk(b"LIST", DATA)])
def test_a_size_that_wrapped_at_4_gib(tmp_path, tags):
    with (path := tmp_path / "take.wav").open("wb") as file:
        file.write(riff(chunk(b"fmt ", FORMAT), chunk(b"data", DATA)))
        file.seek(file.truncate(file.tell() + 2**32))
        file.write(tags)
    assert Reader(open_recording(path)).info.total_samples == 2**30 + 10


def test_files_joined_end_to_end_are_refused(tmp_path):
    (path := tmp_path / "take.wav").write_bytes(2 * RECORDERS["extensible"])
    with pytest.raises(InputError, match="several WAV files"):
        open_recording(path)


def test_demodulated_audio_is_pointed_out(tmp_path, caplog):
    path = tmp_path / "HDSDR_20260302_120000Z_7100kHz_AF.wav"
    path.write_bytes(RECORDERS["extensible"])
    open_recording(path)
    assert "demodulated audio" in caplog.text


def kiwi_wav(path, pieces, times_s=None, fix_age=1):
    parts = [chunk(b"fmt ", FORMAT)]
    for piece, time_s in zip(pieces, times_s or [0] * len(pieces), strict=True):
        stamp = struct.pack("<BBII", fix_age, 0, *divmod(round(time_s * 1e9), 10**9))
        parts += [chunk(b"kiwi", stamp), chunk(b"data", piece)]
    path.write_bytes(riff(*parts))
    return path


@given(st.lists(st.sampled_from([16, 16, 16, 0, 5, 32]), max_size=30), st.integers(1, 70))
def test_every_data_chunk_is_read_however_the_blocks_fall(tmp_path_factory, counts, block_samples):
    edges = 4 * np.cumsum([0, *counts, 16])
    data, expected = noise(edges[-1] // 4)
    pieces = [data[start:stop] for start, stop in pairwise(edges)]
    path = kiwi_wav(tmp_path_factory.mktemp("kiwi") / "take.wav", pieces)
    np.testing.assert_array_equal(samples(path, block_samples), expected)
    assert Reader(open_recording(path)).info.total_samples == expected.size


@pytest.mark.parametrize(
    ("times_s", "fix_age", "spans"),
    [
        pytest.param([9, 336.01, 336.02, 336.03, 336.04], 1, [(0, 2400)], id="stale first time"),
        pytest.param([9, 9.01, 9.02, 9.05, 9.06], 1, [(0, 1440), (2400, 3360)], id="two lost"),
        pytest.param([9, 9.01, 9.02, 9.05, 9.06], 255, [(0, 2400)], id="no fix"),
        pytest.param(
            [0, 0, 604_799.995, 0.005, 0.025], 1, [(0, 1920), (2400, 2880)], id="new week"
        ),
    ],
)
def test_chunks_that_a_kiwisdr_lost_are_a_gap(tmp_path, times_s, fix_age, spans):
    path = kiwi_wav(tmp_path / "take.wav", [bytes(4 * 480)] * 5, times_s, fix_age)
    assert [(b.first_sample, b.end_sample) for b in Reader(open_recording(path))] == spans


@pytest.mark.parametrize(
    ("cut", "tail", "count", "message"),
    [(8, b"", 28, "ends before its header says"), (0, bytes(100), 30, "100 bytes are damaged")],
)
def test_many_chunks_with_a_bad_end(tmp_path, caplog, cut, tail, count, message):
    whole = (path := kiwi_wav(tmp_path / "take.wav", [DATA] * 3)).read_bytes()
    path.write_bytes(whole[: len(whole) - cut] + tail)
    np.testing.assert_array_equal(samples(path), [[0.25 - 0.5j] * count])
    assert message in caplog.text


def test_memory_does_not_grow_with_the_chunks(tmp_path):
    path = kiwi_wav(tmp_path / "take.wav", [DATA] * 10_000)
    tracemalloc.start()
    try:
        recording = open_recording(path)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert recording.segments[-1].end_sample == 100_000
    assert peak_bytes < 200_000


def test_too_many_uneven_chunks_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(kiwi, "MAX_SEGMENTS", 3)
    with pytest.raises(InputError, match="over 3 uneven pieces"):
        open_recording(kiwi_wav(tmp_path / "take.wav", [DATA * n for n in range(1, 5)]))
