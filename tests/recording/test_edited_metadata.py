"""SigMF metadata as it is after an edit by hand."""

import pytest

from sensord.errors import InputError
from sensord.recording import open_recording
from tests.recording.files import NOON_NS

METADATA = """{
"global": {"core:datatype": "ci8", "core:sample_rate": 1000, "core:num_channels": 2},
"captures": [{"core:sample_start": 0, "core:frequency": 868e6,
    "core:datetime": "2026-03-02T12:00Z"}],
"annotations": [{"core:sample_start": 1, "core:label": "key fob", "other:comment": "kept apart"}]
}"""


def edited(folder, old="", new=""):
    (folder / "take.sigmf-data").write_bytes(bytes(40))
    (folder / "take.sigmf-meta").write_text(METADATA.replace(old, new), "utf-8")
    return open_recording(folder / "take")


def test_clean_metadata_is_the_source_of_each_value(tmp_path, caplog):
    recording = edited(tmp_path)
    assert (recording.center_hz, recording.start_time_ns) == (868e6, NOON_NS)
    said = {recording.rate_provenance, recording.center_provenance, recording.start_provenance}
    assert said == {"from the SigMF metadata"}
    assert not caplog.text


@pytest.mark.parametrize(
    ("old", "new", "advice"),
    [
        ("core:frequency", "frequency", "write it as 'core:frequency'"),
        ("core:frequency", "Core: Frequency ", "write it as 'core:frequency'"),
        ("core:num_channels", "core:numChannel", "write it as 'core:num_channels'"),
        ("captures", "capture", "write it as 'captures'"),
        ('"ci8",', '"ci8", "core:frequency": 1,', 'move it from "global" to a capture'),
        ("868e6,", '868e6, "core:sample_rate": 5,', 'move it from the capture to "global"'),
    ],
)
def test_a_misspelt_or_misplaced_key_is_pointed_out(tmp_path, caplog, old, new, advice):
    edited(tmp_path, old, new)
    assert f"in its metadata is ignored: {advice}" in caplog.text


def test_a_repeated_key_is_refused_if_its_values_differ(tmp_path):
    assert edited(tmp_path, "1000,", '1000, "core:sample_rate": 1e3,').sample_rate_hz == 1000
    with pytest.raises(InputError, match="two values for 'core:sample_rate'"):
        edited(tmp_path, "1000,", '1000, "core:sample_rate": 2000,')


def test_a_pasted_label_equals_a_typed_one(tmp_path):
    assert edited(tmp_path, "key fob", " key\xa0fob ").annotations[0].label == "key fob"
    assert edited(tmp_path, "key fob", "cle\u0301").annotations[0].label == "cl\xe9"
    coloured = r"\u001b[32mkey fob\u001b[0m\u0000"
    assert edited(tmp_path, "key fob", coloured).annotations[0].label == "key fob"


def test_so_does_the_name_of_the_hardware(tmp_path):
    assert edited(tmp_path, '"ci8",', '"ci8", "core:hw": "cle\u0301 ",').hardware == "cl\xe9"


@pytest.mark.parametrize(("old", "new"), [("868e6", "868.3"), ("1000", "2.4")])
def test_what_looks_like_megahertz_is_pointed_out(tmp_path, caplog, old, new):
    edited(tmp_path, old, new)
    assert f"{new} in its metadata is read as hertz" in caplog.text
