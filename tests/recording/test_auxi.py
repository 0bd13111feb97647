"""The frequency and the time in a WAV's ``auxi`` chunk."""

import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sensord.errors import InputError
from sensord.recording import open_recording
from tests.recording.files import FORMAT, NOON_NS, chunk, riff


def binary(center_hz=7_100_000, year=2026, month=3, hour=12):
    return struct.pack("<8H16xI32x", year, month, 1, 2, hour, 0, 0, 250, center_hz)


def xml(time='UTCSeconds="1772452800"'):
    return (
        '<?xml version="1.0"?>\r\n<SDR-XML-Root Description="Ünter">'
        f'<Definition RadioCenterFreq="7100000" {time}/></SDR-XML-Root>\0\0\0'
    )


def opened(path, auxi, last=False, **settings):
    chunks = [chunk(b"auxi", auxi), chunk(b"data", bytes(40))]
    path.write_bytes(riff(chunk(b"fmt ", FORMAT), *(chunks[::-1] if last else chunks)))
    return open_recording(path, **settings)


@pytest.mark.parametrize("last", [False, True])
@pytest.mark.parametrize(
    ("auxi", "start_ns"),
    [
        (binary(), NOON_NS + 250_000_000),
        (xml().encode("utf-16-le"), NOON_NS),
        (xml().encode("utf-16"), NOON_NS),
        (xml().encode(), NOON_NS),
        (xml('CurrentTimeUTC="02-03-2026 12:00:00"').encode(), NOON_NS),
    ],
    ids=["binary", "UTF-16", "UTF-16 with a mark", "UTF-8", "a written date"],
)
def test_the_chunk_comes_before_the_name(tmp_path, auxi, start_ns, last):
    recording = opened(tmp_path / "40M band.wav", auxi, last)
    assert (recording.center_hz, recording.start_time_ns) == (7.1e6, start_ns)
    assert recording.rate_provenance == "from the WAV header"
    assert recording.center_provenance == "from the WAV's auxi chunk"
    assert recording.start_provenance.startswith("from the WAV's auxi chunk")


def test_an_option_comes_before_the_chunk(tmp_path):
    recording = opened(tmp_path / "take.wav", binary(), center_hz=5e6)
    assert (recording.center_hz, recording.center_provenance) == (5e6, "as given")


@pytest.mark.parametrize(
    ("auxi", "damaged"),
    [(bytes(68), False), (binary(month=13), True), (b"odd", True), (b"<a><b", True)],
)
def test_the_name_stands_in_for_a_blank_or_damaged_chunk(tmp_path, caplog, auxi, damaged):
    recording = opened(tmp_path / "HDSDR_20260302_120000Z_3600kHz_RF.wav", auxi)
    assert (recording.center_hz, recording.start_time_ns) == (3.6e6, NOON_NS)
    assert ("auxi chunk is damaged" in caplog.text) == damaged


def test_a_frequency_too_high_for_the_chunk_comes_from_the_name(tmp_path):
    path = tmp_path / "SDRSharp_20260302_120000Z_5800000000Hz_IQ.wav"
    assert opened(path, binary(5_800_000_000 % 2**32)).center_hz == 5.8e9


def test_a_chunk_in_local_time_gives_way_to_the_utc_in_the_name(tmp_path):
    recording = opened(tmp_path / "rec_2026-03-02T12_00_00_000.wav", binary(hour=7))
    assert (recording.start_time_ns, recording.start_provenance) == (NOON_NS, "from the name")


@given(
    st.sampled_from([binary(), xml().encode(), xml().encode("utf-16-le")]),
    st.integers(0, 150),
    st.binary(max_size=6),
)
def test_any_damage_leaves_the_samples_or_asks_for_the_centre(tmp_path_factory, good, at, junk):
    auxi = good[:at] + junk + good[at + len(junk) :] if junk else good[:at]
    try:
        assert opened(tmp_path_factory.mktemp("auxi") / "take.wav", auxi).segments[0].count == 10
    except InputError as error:
        assert "give --center" in str(error)
