"""SigMF, read and written, against the `sigmf` library."""

import json
import resource
import shutil
import tarfile

import numpy as np
import pytest
import sigmf
from hypothesis import given
from hypothesis import strategies as st

from sensord.errors import InputError, SensordError
from sensord.frames import IQBlock, StreamInfo
from sensord.recording import Annotation, Reader, Writer, open_recording
from tests.support.memory import resident_mb

RAMP = (np.arange(100) * (1 + 2j) / 256).astype(np.complex64)


def save(folder, data=RAMP, captures=({"sample_start": 0},), annotations=(), **top):
    def core(fields):
        return {f"core:{key}": value for key, value in fields.items() if value is not None}

    metadata = {
        "global": core({"datatype": "cf32_le", "version": "1.2.0", "sample_rate": 1000} | top),
        "captures": list(map(core, captures)),
        "annotations": list(map(core, annotations)),
    }
    (folder / "take.sigmf-data").write_bytes(bytes(data))
    (folder / "take.sigmf-meta").write_text(json.dumps(metadata))
    return folder / "take.sigmf-meta"


def read(path, block_samples=None, **settings):
    return list(Reader(open_recording(path, **settings), block_samples))


def joined(blocks):
    return np.hstack([block.samples for block in blocks])


def spans(blocks):
    return [(block.first_sample, block.end_sample) for block in blocks]


@pytest.mark.parametrize("antennas", [1, 3])
@pytest.mark.parametrize(
    "datatype",
    [
        "ci8",
        "cu8",
        *(f"c{kind}_{end}e" for kind in ("i16", "u16", "i32", "u32", "f32", "f64") for end in "lb"),
    ],
)
def test_every_complex_datatype_reads_as_in_the_library(tmp_path, datatype, antennas):
    name, _, order = datatype[1:].partition("_")
    kind = np.dtype(f"{'>' if order == 'be' else '<'}{name[0]}{int(name[1:]) // 8}")
    values = np.random.default_rng(0).uniform(-1, 1, 2 * 700 * antennas)
    if kind.kind != "f":
        values = (values + (kind.kind == "u")) * (2 ** (8 * kind.itemsize - 1) - 1)
    path = save(tmp_path, values.astype(kind), datatype=datatype, num_channels=antennas)
    expected = sigmf.fromfile(path).read_samples().reshape(700, antennas).T
    # The library puts an unsigned zero on a level, where radios put it between two.
    tolerance = 1e-6 + (kind.kind == "u") * 3 * 2.0 ** (-8 * kind.itemsize + 1)
    blocks = read(path, 256)
    assert all(b.samples.flags.c_contiguous and b.samples.dtype == np.complex64 for b in blocks)
    np.testing.assert_allclose(joined(blocks), expected, atol=tolerance)


@pytest.mark.parametrize("name", ["take.sigmf-meta", "take.sigmf-data", "take"])
def test_either_file_of_the_pair_gives_the_stream(tmp_path, name):
    capture = {"sample_start": 0, "frequency": 868e6, "datetime": "2024-01-01T00:00:01.5Z"}
    save(tmp_path, captures=[capture], hw="whip")
    assert Reader(open_recording(tmp_path / name)).info == StreamInfo(
        1, 1000, 868e6, False, False, 100, 1_704_067_201_500_000_000, hardware="whip"
    )


@pytest.mark.parametrize("suffix", [".sigmf", ".sigmf.gz", ".sigmf.xz", ".sigmf.zip"])
def test_archives_made_by_the_library(tmp_path, suffix):
    sigmf.fromfile(save(tmp_path)).tofile(tmp_path / f"packed{suffix}")
    np.testing.assert_array_equal(joined(read(tmp_path / f"packed{suffix}", 30)), [RAMP])


def test_an_archive_of_two_recordings_is_refused(tmp_path):
    path = save(tmp_path)
    with tarfile.open(tmp_path / "two.sigmf", "w") as tar:
        for name in "ab":
            tar.add(path, f"{name}.sigmf-meta")
    with pytest.raises(InputError, match="holds 2 recordings"):
        open_recording(tmp_path / "two.sigmf")


@pytest.mark.parametrize("kind", ["tar", "gztar", "zip"])
def test_a_cut_off_archive_is_refused(tmp_path, kind):
    (tmp_path / "in").mkdir()
    save(tmp_path / "in", np.random.default_rng(0).bytes(80_000))
    whole = tmp_path / shutil.make_archive(tmp_path / "whole", kind, tmp_path / "in")
    cut = tmp_path / {"tar": "cut.sigmf", "gztar": "cut.sigmf.gz", "zip": "cut.sigmf.zip"}[kind]
    cut.write_bytes(whole.read_bytes()[:40_000])
    with pytest.raises(InputError, match=f"{cut.name}: cannot be read"):
        read(cut)


def test_headers_and_a_trailer_in_another_file_are_skipped(tmp_path):
    (tmp_path / "take.bin").write_bytes(b"abc" + bytes(RAMP[:60]) + b"de" + bytes(RAMP[60:]) + b"f")
    captures = {"sample_start": 0, "header_bytes": 3}, {"sample_start": 60, "header_bytes": 2}
    path = save(tmp_path, b"", captures, dataset="take.bin", trailing_bytes=1)
    np.testing.assert_array_equal(joined(read(path)), [RAMP])


@pytest.mark.parametrize(
    ("second", "resumes"),
    [
        ({}, 60),
        ({"global_index": 500}, 500),
        ({"datetime": "2024-01-01T00:00:02.000Z"}, 2000),
        ({"datetime": "2024-01-01T00:00:00.0604Z"}, 60),
    ],
)
def test_samples_lost_between_captures_are_a_gap(tmp_path, second, resumes):
    first = {"sample_start": 0, "datetime": "2024-01-01T00:00:00Z"}
    note = {"sample_start": 70, "sample_count": 5, "label": "key"}
    path = save(tmp_path, captures=[first, {"sample_start": 60} | second], annotations=[note])
    assert spans(read(path)) == [(0, 60), (resumes, resumes + 40)]
    assert open_recording(path).annotations == (Annotation(resumes + 10, resumes + 15, "key"),)


def test_a_retuned_recording_gives_one_frequency_and_sets_the_rest_aside(tmp_path, caplog):
    tunings = {0: 1e6, 30: 2e6, 70: 1e6}
    path = save(tmp_path, captures=[{"sample_start": n, "frequency": tunings[n]} for n in tunings])
    assert [(b.first_sample, b.unusable) for b in read(path)] == [(0, 0), (70, 40)]
    assert "tuned in turn to 1 MHz, 2 MHz" in caplog.text
    np.testing.assert_array_equal(joined(read(path, center_hz=2e6)), [RAMP[30:70]])
    with pytest.raises(InputError, match="one of those as --center"):
        read(path, center_hz=3e6)


def test_a_cut_off_last_sample_is_dropped_with_a_warning(tmp_path, caplog):
    assert spans(read(save(tmp_path, bytes(RAMP)[:-1], num_channels=2))) == [(0, 49)]
    assert "take.sigmf-meta: the last sample is cut off" in caplog.text


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sample_rate": None}, "give --sample-rate"),
        ({"sample_rate": 0}, "give --sample-rate"),
        ({"sample_rate": -5}, "give --sample-rate"),
        ({"sample_rate": "fast"}, "core:sample_rate"),
        ({"datatype": None}, "core:datatype"),
        ({"datatype": "rf32_le"}, "real samples"),
        ({"datatype": "complex64"}, "like ci16_le"),
        ({"num_channels": 0}, "1 to 40"),
        ({"num_channels": 10**9}, "1 to 40"),
        ({"data": b""}, "no samples"),
        ({"metadata_only": True}, "metadata only"),
        ({"dataset": "../take.sigmf-data"}, "beside the metadata"),
        ({"dataset": "gone.bin"}, "'gone.bin' is missing"),
        ({"captures": [{"sample_start": -1}]}, "core:sample_start"),
        ({"captures": [{"sample_start": 0, "datetime": "01/02/2024"}]}, "core:datetime"),
    ],
)
def test_wrong_metadata_is_refused_with_the_file_and_the_cause(tmp_path, changes, message):
    with pytest.raises(InputError, match=f"take.sigmf-meta: .*{message}"):
        open_recording(save(tmp_path, **changes))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"", "empty"),
        (b'{"global": {', "not valid JSON"),
        pytest.param(b"[" * 100_000, "not valid JSON", id="deep"),
        (b"[1]", "not SigMF"),
        (b'{"a": "\xe9"}', "UTF-8"),
    ],
)
def test_text_that_is_not_metadata_is_refused(tmp_path, text, message):
    (path := save(tmp_path)).write_bytes(text)
    with pytest.raises(InputError, match=message):
        open_recording(path)


def test_metadata_is_never_read_as_samples(tmp_path):
    with pytest.raises(InputError, match="drop --format"):
        open_recording(save(tmp_path), format="cu8", sample_rate_hz=1000)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_metadata_saved_by_a_windows_editor(tmp_path, encoding):
    path = save(tmp_path, hw="Ω")
    text = json.dumps(json.loads(path.read_text()), indent=1, ensure_ascii=False)
    path.write_text(text, encoding, newline="\r\n")
    assert open_recording(path).hardware == "Ω"


JSON_VALUES = st.sampled_from([None, True, -1, 0, 7, 60, 1.5, 1e300, 2**70, "", "7", "x", [], {}])
KEYS = "sample_rate num_channels offset trailing_bytes dataset sample_start header_bytes"
FIELDS = st.dictionaries(
    st.sampled_from(f"{KEYS} global_index frequency datetime sample_count".split()),
    JSON_VALUES,
    max_size=2,
)


@given(FIELDS, st.lists(FIELDS, max_size=3), FIELDS)
def test_any_metadata_gives_ordered_blocks_or_a_refusal(tmp_path_factory, top, captures, note):
    captures = [{"sample_start": 30 * n} | fields for n, fields in enumerate(captures)]
    path = save(tmp_path_factory.mktemp("any"), RAMP, captures, [{"sample_start": 5} | note], **top)
    try:
        edges = np.ravel(spans(read(path)))
    except InputError as error:
        assert str(path) in str(error)
    else:
        assert len(edges) and np.all(np.diff(edges) >= 0)


def test_memory_does_not_grow_with_the_file(tmp_path):
    path = save(tmp_path, num_channels=2)
    with path.with_suffix(".sigmf-data").open("ab") as file:
        file.truncate(128 << 20)
    resident = [resident_mb() for _ in Reader(open_recording(path))]
    assert len(resident) >= 16
    assert max(resident) - resident[0] < (16 << 20) / 1e6


@given(
    st.integers(1, 5),
    st.sampled_from(["cf32", "cs16"]),
    st.lists(st.tuples(st.sampled_from([0, 0, 1, 5000]), st.integers(1, 300)), min_size=1),
)
def test_what_is_written_is_valid_and_reads_back_with_its_gaps(
    tmp_path_factory, antennas, format, runs
):
    path, rng = tmp_path_factory.mktemp("written") / "take", np.random.default_rng(0)
    info = StreamInfo(antennas, 2.4e6, 433.92e6, start_time_ns=10**18, gain_db=20)
    blocks, position = [], -runs[0][0]
    for gap, count in runs:
        levels = rng.integers(-32768, 32768, (antennas, 2 * count)).astype(np.float32)
        blocks.append(IQBlock((levels / 32768).view(np.complex64), position + gap))
        position = blocks[-1].end_sample
    note = Annotation(blocks[-1].first_sample, position, "last", 433e6, 434e6, "a comment")
    with Writer(path, info, format=format) as writer:
        for block in blocks:
            writer.write(block)
        writer.annotate([note])

    theirs = sigmf.fromfile(writer.meta_path)
    theirs.validate()
    np.testing.assert_array_equal(theirs.read_samples().reshape(-1, antennas).T, joined(blocks))
    ours, recording = read(path, 100), open_recording(path)
    np.testing.assert_array_equal(joined(ours), joined(blocks))
    indices = [np.hstack([np.arange(*span) for span in spans(each)]) for each in (ours, blocks)]
    np.testing.assert_array_equal(*indices)
    assert (recording.start_time_ns, recording.gain_db) == (10**18, 20)
    assert recording.annotations == (note,)
    assert len(list(path.parent.iterdir())) == 2


def test_an_earlier_recording_stays_whole_until_there_are_new_samples(tmp_path):
    path, info = save(tmp_path), StreamInfo(1, 1000)
    with pytest.raises(InputError, match="--overwrite"):
        Writer(path, info)
    Writer(path, info, overwrite=True).close()
    np.testing.assert_array_equal(joined(read(path)), [RAMP])
    assert len(list(tmp_path.iterdir())) == 2


def test_a_recording_can_be_read_before_it_is_closed(tmp_path):
    with Writer(tmp_path / "take", StreamInfo(1, 1000)) as writer:
        writer.write(IQBlock(RAMP[None], 0))
        np.testing.assert_array_equal(joined(read(tmp_path / "take")), [RAMP])


def test_a_full_disk_keeps_the_whole_blocks_before_it(tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with Writer(tmp_path / "take", StreamInfo(1, 1000)) as writer:
        writer.write(IQBlock(RAMP[None], 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (1001, limits[1]))
        try:
            with pytest.raises(SensordError, match="The first 100 samples are kept"):
                writer.write(IQBlock(RAMP[None], 500))
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert writer.data_path.read_bytes() == bytes(RAMP)
    assert spans(read(writer.meta_path)) == [(0, 100)]
