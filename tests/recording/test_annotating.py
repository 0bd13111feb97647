"""Annotations, as the sigmf library and sensord's own reader see them."""

import gzip
import json
import shutil
import tarfile
import wave
from pathlib import Path

import numpy as np
import pytest
import sigmf

from sensord.errors import InputError
from sensord.recording import Annotation, Reader, open_recording
from sensord.recording.annotating import AnnotatedFile

CENTER_HZ = 433.92e6
IQ = np.arange(2000, dtype=np.float32).view(np.complex64)
BOX = Annotation(100, 300, "signal", CENTER_HZ + 1e3, CENTER_HZ + 4999.5, "SNR 3 dB")
THEIRS = {"core:sample_start": 200, "core:label": "ünïcode \ud800", "lab:score": [1, None]}
START, COUNT, LOW, HIGH = (
    f"core:{key}" for key in ("sample_start", "sample_count", "freq_lower_edge", "freq_upper_edge")
)


def write_pair(folder, captures=({START: 0, "core:frequency": CENTER_HZ},), **top):
    extensions = [{"name": "lab", "version": "1.0.0", "optional": True}]
    top = {"datatype": "cf32_le", "sample_rate": 1e5, "version": "1.0.0"} | top
    document = {
        "global": {f"core:{key}": value for key, value in top.items()}
        | {"core:extensions": extensions, "lab:serial": 2**63 - 1},
        "captures": [*captures],
        "annotations": [{START: 900}, THEIRS],
    }
    IQ.tofile(folder / "r.sigmf-data")
    (path := folder / "r.sigmf-meta").write_text(json.dumps(document))
    return path


def annotate(source, target=None, boxes=(BOX,), overwrite=False, **given):
    """The metadata that results, which must be valid."""
    file = AnnotatedFile(open_recording(source, **given), target or source, overwrite)
    file.write(boxes)
    sigmf.fromfile(file.path).validate()
    return json.loads(file.path.read_bytes())


def ours(document):
    notes = (note for note in document["annotations"] if "core:generator" in note)
    return [(note[START], note[COUNT], note[LOW], note[HIGH]) for note in notes]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_all_else_is_kept_and_a_second_run_changes_nothing(tmp_path):
    before = json.loads((path := write_pair(tmp_path)).read_text())
    after = annotate(path)
    added, *kept = after["annotations"]
    assert after | {"annotations": kept[::-1]} == before
    assert ours(after) == [(100, 200, 433_921_000, 433_925_000)]
    assert (added["core:label"], added["core:comment"]) == ("signal", "SNR 3 dB")
    files = contents(tmp_path)
    annotate(path)
    assert contents(tmp_path) == files
    assert len(files) == 2


@pytest.mark.parametrize("edit", [{"core:label": "tyre sensor"}, {"lab:checked": True}])
def test_a_detection_that_was_edited_is_the_user_s(tmp_path, edit):
    other = Annotation(500, 600, "signal", CENTER_HZ, CENTER_HZ + 10)
    document = annotate(path := write_pair(tmp_path), boxes=[BOX, other])
    document["annotations"][0] |= edit
    path.write_text(json.dumps(document))
    for boxes in ([BOX], []):
        after = annotate(path, boxes=boxes)["annotations"]
        assert after == [document["annotations"][0], THEIRS, {START: 900}]


@pytest.mark.parametrize(("offset", "origin"), [(0, 0), (50, 50), (50, 0)])
def test_indices_count_stored_samples_and_each_tuning_keeps_its_own(tmp_path, offset, origin):
    captures = [
        {START: origin + start, "core:global_index": index, "core:frequency": hz}
        for start, index, hz in [(0, 0, 1e8), (400, 5000, 2e8), (600, 9000, 1e8)]
    ]
    path = write_pair(tmp_path, captures, offset=offset)
    annotate(path, boxes=[Annotation(5010, 5200, "signal", 2e8, 2e8 + 9)], center_hz=2e8)
    spans = (300, 400), (9000, 9050)
    after = annotate(path, boxes=[Annotation(*span, "signal", 1e8, 1e8 + 9) for span in spans])
    assert [(start - origin, count, low) for start, count, low, _ in ours(after)] == [
        (300, 100, 1e8),
        (410, 190, 2e8),
        (600, 50, 1e8),
    ]


@pytest.mark.parametrize(
    ("captures", "given", "edges"),
    [
        ([], {"center_hz": CENTER_HZ}, (1000, 5000)),
        ([{START: 0, "core:frequency": 1e8}], {"center_hz": CENTER_HZ}, (1e8 + 1000, 1e8 + 5000)),
        ([], {"center_hz": CENTER_HZ, "sample_rate_hz": 2e5}, (500, 2500)),
    ],
)
def test_boxes_lie_on_the_axes_that_the_file_states(tmp_path, captures, given, edges, caplog):
    assert ours(annotate(write_pair(tmp_path, captures), **given)) == [(100, 200, *edges)]
    assert "the boxes follow what it states" in caplog.text


@pytest.mark.parametrize("name", ["new", "new.sigmf-meta", "elsewhere/r.sigmf-meta"])
def test_a_new_name_makes_a_whole_pair_and_leaves_the_recording_alone(tmp_path, name):
    path = write_pair(tmp_path)
    (tmp_path / "elsewhere").mkdir()
    before = contents(tmp_path)
    first = annotate(path, tmp_path / name)
    assert annotate(path, tmp_path / name) == first
    assert len(first["annotations"]) == 3
    assert contents(tmp_path).items() > before.items()
    assert (tmp_path / name).with_suffix(".sigmf-data").samefile(tmp_path / "r.sigmf-data")


def test_the_link_is_symbolic_where_it_cannot_be_hard(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError

    monkeypatch.setattr(Path, "hardlink_to", refuse)
    annotate(write_pair(tmp_path), tmp_path / "new")
    assert (tmp_path / "new.sigmf-data").readlink() == tmp_path / "r.sigmf-data"


@pytest.mark.parametrize("copied", [[".sigmf-meta"], [".sigmf-meta", ".sigmf-data"]])
def test_a_copy_of_the_recording_keeps_its_own_annotations(tmp_path, copied):
    path = write_pair(tmp_path)
    for suffix in copied:
        shutil.copy(path.with_suffix(suffix), tmp_path / f"copy{suffix}")
    copy = tmp_path / "copy.sigmf-meta"
    copy.write_text(copy.read_text().replace("900", "901"))
    assert annotate(path, copy, overwrite=True)["annotations"][-1] == {START: 901}


def test_another_recording_is_never_touched_and_another_file_only_on_request(tmp_path):
    path = write_pair(tmp_path)
    shutil.copy(path, tmp_path / "other.sigmf-meta")
    (IQ + 1).tofile(tmp_path / "other.sigmf-data")
    (tmp_path / "notes.sigmf-meta").write_text("my notes")
    before = contents(tmp_path)
    for name, overwrite, cause in [
        ("other.sigmf-meta", False, "does not describe these samples"),
        ("other.sigmf-data", True, "holds other samples"),
        ("notes", False, "add --overwrite"),
    ]:
        with pytest.raises(InputError, match=cause):
            annotate(path, tmp_path / name, overwrite=overwrite)
    assert contents(tmp_path) == before
    assert ours(annotate(path, tmp_path / "notes", overwrite=True))


def write_wav(path, width=2):
    with wave.open(str(path), "wb") as file:
        file.setparams((2, width, 100_000, 0, "NONE", ""))
        file.writeframes(np.arange(3000, dtype="<i2").tobytes())


def write_other(folder, name):
    path = folder / f"g_433.92M_100k.{name}"
    if name == "wav":
        write_wav(path)
    elif name == "npy":
        np.save(path, IQ)
    else:
        np.arange(4000).astype(np.uint8).tofile(path)
    return path


@pytest.mark.parametrize("target", ["out", "elsewhere/out"])
@pytest.mark.parametrize(
    ("name", "datatype", "header_bytes"),
    [
        ("cu8", "cu8", None),
        ("cs16", "ci16_le", None),
        ("wav", "ci16_le", 44),
        ("npy", "cf32_le", 128),
    ],
)
def test_other_formats_are_described_in_place(tmp_path, name, datatype, header_bytes, target):
    (tmp_path / "elsewhere").mkdir()
    source = write_other(tmp_path, name)
    document = annotate(source, tmp_path / target)
    assert annotate(source, tmp_path / target) == document
    assert document["global"]["core:datatype"] == datatype
    assert document["global"].get("core:dataset") == (header_bytes and source.name)
    assert document["captures"][0].get("core:header_bytes") == header_bytes
    assert ours(document) == [(100, 200, 433_921_000, 433_925_000)]
    original, described = (Reader(open_recording(path)) for path in (source, tmp_path / target))
    assert described.info == original.info
    (samples,) = (block.samples for block in original)
    np.testing.assert_array_equal(*(block.samples for block in described), samples)
    theirs = sigmf.fromfile(tmp_path / f"{target}.sigmf-meta").read_samples()
    np.testing.assert_allclose(theirs, samples[0], atol=0.02)  # it centres cu8 on 128


def test_what_sigmf_cannot_describe_is_refused(tmp_path):
    write_wav(tmp_path / "deep.wav", width=3)
    np.save(tmp_path / "rows.npy", IQ.reshape(2, -1))
    (tmp_path / "packed.cf32.gz").write_bytes(gzip.compress(IQ.tobytes()))
    with tarfile.open(tmp_path / "r.sigmf", "w") as archive:
        for suffix in (".sigmf-meta", ".sigmf-data"):
            archive.add(write_pair(tmp_path).with_suffix(suffix), f"r/r{suffix}")
    for name, antennas, cause in [
        ("deep.wav", 1, "24-bit"),
        ("rows.npy", 2, "interleaved"),
        ("packed.cf32.gz", 1, "unpack it"),
        ("r.sigmf", 1, "unpack it"),
    ]:
        with pytest.raises(InputError, match=cause):
            annotate(tmp_path / name, tmp_path / "out", sample_rate_hz=1e5, antennas=antennas)
    assert not list(tmp_path.glob("out*"))


def test_the_least_metadata_is_completed_and_a_mistake_is_kept_and_named(tmp_path, caplog):
    path = write_pair(tmp_path)
    top = {"core:datatype": "cf32_le", "core:sample_rate": 1e5}
    path.write_text(json.dumps({"global": top}))
    assert ours(annotate(path))
    assert "validator" not in caplog.text
    path.write_text(json.dumps({"global": top | {"core:author": 7}}))
    AnnotatedFile(open_recording(path), path, False).write([BOX])
    assert json.loads(path.read_text())["global"]["core:author"] == 7
    assert "core:author" in caplog.text
