import json
import subprocess
import sys
import tracemalloc
from contextlib import closing, suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sensord.errors import EndOfStream, InputError
from sensord_drivers.heimdall import MAX_PAYLOAD_BYTES, Header, open_frames
from tests.support.radios.heimdall import CAL, DUMMY, frame

SAMPLES = np.arange(200).reshape(2, 100) * (1 + 2j) / 1000
NOTHING = SAMPLES[:, :0]


def read_all(path, center_hz=None):
    blocks = []
    with closing(open_frames(path, center_hz)) as source, suppress(EndOfStream):
        while True:
            blocks.append(source.read(0))
    return source.info, blocks


@pytest.fixture
def file_of(tmp_path):
    def write(*frames):
        (path := tmp_path / "capture.iqf").write_bytes(b"".join(frames))
        return path

    return write


def test_a_real_retune_is_read_at_the_frequency_that_lasts_longest(recordings, caplog):
    info, blocks = read_all(recordings / "heimdall_frames.iqf")
    assert (info.antennas, info.sample_rate_hz, info.center_hz) == (5, 250e3, 433.92e6)
    assert (info.gain_db, info.live) == (28, False)
    assert [block.first_sample for block in blocks] == [(k - 154) * 4096 for k in (179, 180, 181)]
    assert info.total_samples == blocks[-1].end_sample
    for block in blocks:  # The calibration frame among them has a correlation of 0.975.
        assert abs(np.corrcoef(block.samples)[0, 1]) < 0.1
    assert "700 MHz" in caplog.text and "--center" in caplog.text


def test_detect_classifies_only_the_usable_frames_of_a_real_retune(recordings):
    detect = ["detect", recordings / "heimdall_frames.iqf", "--window=256", "--output=decisions"]
    lines = subprocess.check_output([sys.executable, "-m", "sensord", *detect]).splitlines()
    gap, *rest = map(json.loads, lines)
    assert (gap["state"], gap["start_sample"], gap["end_sample"]) == ("unknown", 0, 25 * 4096)
    assert {decision["state"] for decision in rest} == {"idle"}
    assert (len(rest), rest[-1]["state"], rest[-1]["center_hz"]) == (48, "idle", 433.92e6)


def test_the_other_frequency_can_be_chosen(recordings):
    info, [block] = read_all(recordings / "heimdall_frames.iqf", 700e6)
    assert (info.center_hz, block.first_sample) == (700e6, 0)
    assert info.start_time_ns == 1798702051529_000_000 - 4096 * 4000
    first = [0.011996 + 0.003973j, -0.016717 - 0.006149j]
    np.testing.assert_allclose(block.samples[[0, 4], 0], first, atol=1e-6)
    with pytest.raises(InputError, match=r"no frames at 100 MHz, only at 433\.92 MHz"):
        read_all(recordings / "heimdall_frames.iqf", 100e6)


@pytest.mark.parametrize(
    "spoilt",
    [{"kind": CAL}, {"kind": 2}, {"noise": 1}, {"delay_sync": 0}, {"iq_sync": 0}, {"gain": 0}],
)
def test_an_unusable_frame_is_a_gap(file_of, spoilt):
    _, blocks = read_all(
        file_of(*(frame(SAMPLES, index=k, **spoilt if k == 2 else {}) for k in range(4)))
    )
    assert [(b.first_sample, b.unusable) for b in blocks] == [(0, 0), (100, 0), (300, 100)]
    np.testing.assert_allclose(blocks[-1].samples, SAMPLES, rtol=1e-6)


def converted(rms):
    """Two antennas of noise through an 8-bit converter and Heimdall's correction, and the flags."""
    values = np.random.default_rng(0).normal(0, rms, (2, 200_000))
    values[0] *= 0.05 / rms
    values[:, 0] = 1
    samples = values.clip(-1, 1).view(complex) * 0.9 * np.exp(0.7j)
    return {"samples": samples, "overdrive": 0b11}


@pytest.mark.parametrize(("rms", "clipping"), [(0.05, ()), (0.2, ()), (0.3, (1,)), (2, (1,))])
def test_an_overdrive_flag_counts_only_where_more_than_a_few_bytes_clipped(file_of, rms, clipping):
    _, blocks = read_all(file_of(*(frame(index=k, **converted(rms)) for k in range(4))))
    assert [block.clipping for block in blocks] == 4 * [clipping]


def test_in_decimated_frames_a_lasting_flag_is_overdrive(file_of):
    flags = [0b10, 0b11, 0b10, 0b11, 0b01, 0b10]
    frames = [frame(SAMPLES, index=k, overdrive=f, adc_hz=2_500_000) for k, f in enumerate(flags)]
    _, blocks = read_all(file_of(*frames))
    assert [block.clipping for block in blocks] == [(), (), (1,), (1,), (), ()]


def test_gaps_are_measured_in_acquisition_blocks(file_of):
    """A data frame lasts four blocks here, and any other frame one."""
    _, blocks = read_all(
        file_of(
            frame(SAMPLES, index=10, block=40),
            frame(SAMPLES, index=11, block=44),
            frame(NOTHING, DUMMY, index=12, block=45),
            frame(SAMPLES[:, :10], CAL, index=13, block=46),
            frame(SAMPLES, index=14, block=50),
            frame(SAMPLES, index=17, block=62),  # Two were dropped.
            frame(SAMPLES, index=0, block=4),  # Heimdall was restarted.
        )
    )
    spans = [(block.first_sample, block.unusable) for block in blocks]
    assert spans == [(0, 0), (100, 0), (250, 50), (550, 0), (750, 100)]


@pytest.mark.parametrize("kept", [10, 1024, 1500])
def test_a_cut_off_last_frame_is_left_out(file_of, kept, caplog):
    _, blocks = read_all(file_of(frame(SAMPLES), frame(SAMPLES, index=1)[:kept]))
    assert len(blocks) == 1 and "cut off" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no whole, synchronised data frame"),
        (frame(SAMPLES, CAL), "no whole, synchronised data frame"),
        (frame(SAMPLES) + bytes(2000), "byte 2624 .* sync word"),
        (frame(SAMPLES, version=6), "version 6"),
        (frame(SAMPLES, bits=8), "8 bits"),
        (frame(SAMPLES, rate_hz=0), "no sample rate"),
        (frame(SAMPLES, length=2**31), "absurd size"),
        (frame(SAMPLES, antennas=2**20), "absurd size"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_before_anything_is_allocated(file_of, content, message):
    tracemalloc.start()
    with pytest.raises(InputError, match=rf"capture\.iqf.*{message}"):
        open_frames(file_of(content))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 10e6


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.iqf: No such file"):
        open_frames(tmp_path / "absent.iqf")


@given(st.integers(0, 120), st.binary(min_size=1, max_size=8))
def test_a_damaged_header_is_refused_or_harmless(offset, damage):
    raw = bytearray(frame(SAMPLES)[:1024])
    raw[offset : offset + len(damage)] = damage
    with suppress(ValueError):
        assert Header.parse(raw).payload_bytes <= MAX_PAYLOAD_BYTES
