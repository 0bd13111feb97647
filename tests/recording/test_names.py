"""The rate, frequency, time and format that recorders and people put in a file's name."""

import time
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sensord.errors import InputError
from sensord.recording import open_recording
from tests.recording.files import FORMAT, NOON_NS, chunk, riff, samples

WAV = riff(chunk(b"fmt ", FORMAT), chunk(b"data", bytes(16)))


def opened(folder, name, **settings):
    (folder / name).write_bytes(WAV if name.endswith(".wav") else bytes(16))
    return open_recording(folder / name, **settings)


@pytest.fixture
def five_hours_behind(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "EST5")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("name", "center_hz", "rate_hz"),
    [
        ("RTL-SDR-433_920MHz-48KSps.complex16u", 433.92e6, 48e3),
        ("HackRF-20260302_120000-2_45GHz-2_500MSps-1_750MHz.complex16s", 2.45e9, 2.5e6),
        ("USRP-20260302_120000-868MHz-1MSps-200KHz.complex", 868e6, 1e6),
        ("AirSpy R2-10MHz-10MSps.complex", 10e6, 10e6),
        ("20260302T120000Z_77500_F1JEK_iq.wav", 77.5e3, 48e3),
        ("20260302T120000Z_7100000_iq.wav", 7.1e6, 48e3),
        ("baseband_48000Hz_12-00-00_02-03-2026.wav", 48e3, 48e3),
        ("roof gqrx_20260302_120000_2000000_2000000_fc.raw", 2e6, 2e6),
        ("40m band.wav", 0, 48e3),
        ("40m_7.1MHz_10m.wav", 7.1e6, 48e3),
        ("bell_315mhz_250K.cu8", 315e6, 250e3),
        ("scan_2.4MHz_2.4Msps.cu8", 0, 2.4e6),
        ("scan_868M_2.4M_2400k.cu8", 868e6, 2.4e6),
        ("g001_433.92M_250k.data", 433.92e6, 250e3),
        ("cu8_250k_433.92M", 433.92e6, 250e3),
    ],
)
def test_frequency_and_rate(tmp_path, name, center_hz, rate_hz):
    recording = opened(tmp_path, name)
    assert (recording.center_hz, recording.sample_rate_hz) == (center_hz, rate_hz)


def test_a_frequency_equal_to_the_given_rate_is_no_centre(tmp_path):
    assert opened(tmp_path, "GPS_L1_10ms_4MHz_cf32.iq", sample_rate_hz=4e6).center_hz == 0


@pytest.mark.parametrize(
    ("name", "settings", "expected"),
    [
        ("g002_433.92M_250k.cu8", {}, ("from 250k in the name", "from 433.92M in the name")),
        ("g002_433.92M_250k.cu8", {"sample_rate_hz": 1, "center_hz": 0}, ("as given",) * 2),
        ("gqrx_20260302_120000_7100000_48000_fc.raw", {}, ("from the Gqrx name",) * 2),
        ("take.wav", {}, ("from the WAV header", "not stated")),
    ],
)
def test_it_says_where_each_came_from(tmp_path, name, settings, expected):
    recording = opened(tmp_path, name, **settings)
    assert (recording.rate_provenance, recording.center_provenance) == expected


def test_digits_that_may_belong_to_the_number_are_pointed_out(tmp_path, caplog):
    assert opened(tmp_path, "g001_433M_250k.cu8").center_hz == 433e6
    assert not caplog.text
    assert opened(tmp_path, "bell_433_92MHz_250k.cu8").center_hz == 92e6
    assert "if it means 433.92MHz, give --center" in caplog.text


@pytest.mark.parametrize(
    ("name", "provenance"),
    [
        ("gqrx_20260302_120000_7100000_48000_fc.raw", "from the name"),
        ("SDRSharp_20260302_120000Z_7100000Hz_IQ.wav", "from the name"),
        ("net_HDSDR_20260302_120000Z_7100kHz_RF.wav", "from the name"),
        ("20260302T120000Z_7100000_iq.wav", "from the name"),
        ("HDSDR_20260302_070000_7100kHz_RF.wav", "from the name, taken as local time"),
        ("baseband_7100000Hz_07-00-00_02-03-2026.wav", "from the name, taken as local time"),
    ],
)
def test_start_time(tmp_path, caplog, five_hours_behind, name, provenance):
    recording = opened(tmp_path, name)
    assert (recording.center_hz, recording.start_time_ns) == (7.1e6, NOON_NS)
    assert recording.start_provenance == provenance
    assert ("has no zone" in caplog.text) == ("local" in provenance)


@pytest.mark.parametrize("date", ["20261302", "00010101", "99991231"])
def test_an_impossible_time_is_left_out_with_a_warning(tmp_path, caplog, date):
    recording = opened(tmp_path, f"HDSDR_{date}_000000_7100kHz_RF.wav")
    assert (recording.start_time_ns, recording.start_provenance) == (None, "not stated")
    assert "is not a date and time" in caplog.text


@pytest.mark.parametrize(
    ("name", "stored"),
    [
        ("take_cf32.iq", np.float32([0.5, -0.25])),
        ("take.SC16.bin", np.int16([16384, -8192])),
        ("take_ci16_be.dat", np.array([16384, -8192], ">i2")),
        ("take_cs8.data", np.int8([64, -32])),
        ("from_cs16.cf32", np.float32([0.5, -0.25])),
        ("gqrx_20260302_120000_7100000_48000_fc.cs16", np.int16([16384, -8192])),
    ],
)
def test_a_format_inside_the_name_counts_unless_the_extension_is_one(tmp_path, name, stored):
    stored.tofile(tmp_path / name)
    assert samples(tmp_path / name, sample_rate_hz=1e6).tolist() == [[0.5 - 0.25j]]


@pytest.mark.parametrize(("name", "warned"), [("gfile001.data", False), ("take.data", True)])
def test_rtl_433s_old_extension_is_cu8(tmp_path, caplog, name, warned):
    (tmp_path / name).write_bytes(b"\xff\0")
    np.testing.assert_allclose(samples(tmp_path / name, sample_rate_hz=250e3), [[1 - 1j]], 1e-6)
    assert ("is read as cu8" in caplog.text) == warned


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("cs16_to_cf32_1k.iq", "both cs16 and cf32: give --format"),
        ("complex_signal_1k.iq", "give --format"),
        ("gfile001.data", "--sample-rate 250k, which is rtl_433's default"),
    ],
)
def test_a_name_that_does_not_say_enough_is_refused(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        opened(tmp_path, name)


@given(st.integers(1000, 999_999), st.integers(1000, 61_440), st.booleans())
def test_any_universal_radio_hacker_name(tmp_path_factory, center_khz, rate_khz, short):
    def number(khz):
        text = f"{khz / 1000:.3f}"
        return (text.rstrip("0").rstrip(".") if short else text).replace(".", "_")

    name = f"HackRF-20260302_120000-{number(center_khz)}MHz-{number(rate_khz)}MSps-5MHz.complex"
    recording = opened(tmp_path_factory.mktemp("urh"), name.replace("_000", ""))
    assert (recording.center_hz, recording.sample_rate_hz) == (1e3 * center_khz, 1e3 * rate_khz)


@given(st.integers(0, 2**32))
def test_any_gqrx_time(tmp_path_factory, seconds):
    name = f"gqrx_{datetime.fromtimestamp(seconds, UTC):%Y%m%d_%H%M%S}_7100000_48000_fc.raw"
    assert opened(tmp_path_factory.mktemp("gqrx"), name).start_time_ns == seconds * 10**9


WORDS = "_ - . , 0 433 92 M m k Hz MHz- MSps gqrx_ HDSDR_ 20260302_ 120000 Z _fc cf32 é ٣"


@given(st.lists(st.sampled_from(WORDS.split()), max_size=14))
def test_any_name_gives_a_stream_or_names_the_option(tmp_path_factory, words):
    try:
        recording = opened(tmp_path_factory.mktemp("any"), "".join(words) + "_48k.cu8")
    except InputError as error:
        assert "give --" in str(error)
    else:
        assert recording.sample_rate_hz >= 1 and recording.center_hz >= 0


@pytest.mark.parametrize(
    ("ending", "late_ms"),
    [("_{}.s8", 0), ("-373_{}.f32", 373), ("-1772452800.373000_{}.s16", 0), ("_{}.wav", 0)],
)
def test_satdump(tmp_path, caplog, five_hours_behind, ending, late_ms):
    recording = opened(tmp_path, "2026-03-02_12-00-00" + ending.format("48000SPS_137100000Hz"))
    assert (recording.sample_rate_hz, recording.center_hz) == (48e3, 137.1e6)
    assert recording.start_time_ns == NOON_NS + late_ms * 10**6
    assert not caplog.text


def test_satdumps_extensions_may_mean_something_else(tmp_path, caplog):
    assert opened(tmp_path, "beacon_S8_cs16_48k.iq").encoding.size == 2
    assert opened(tmp_path, "voice_48k.s16").encoding.size == 2
    assert "audio must be made IQ first" in caplog.text
