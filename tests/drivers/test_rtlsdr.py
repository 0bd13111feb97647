import json
import os
import signal
import subprocess
import sys
import time
from itertools import islice, pairwise
from pathlib import Path

import numpy as np
import pytest

from sensord.errors import InputError, SourceError
from sensord.frames import IQBlock
from sensord_drivers import rtl, rtlsdr
from tests.support.daemon import wait_until
from tests.support.radios.base import CENTER_HZ, Air
from tests.support.radios.dongle import ACCESS, MODELS, Dongle
from tests.support.radios.reading import (
    assert_heard,
    find_origin,
    opened,
    read_until,
    settings_for,
    take,
)
from tests.support.radios.rtl2832u import STALL

ROOT = Path(__file__).parents[2]


@pytest.fixture
def dongle(request):
    """Whatever the test does, each claim ends in exactly one release, and nothing follows it."""
    with Dongle(getattr(request, "param", "R820T"), serials=(7, 42)) as dongle:
        yield dongle.load().become("working")
        names = [name for name, _ in dongle.requests]
        if "claim" in names and not dongle.kernel_driver:
            assert names.count("claim") == names.count("release") and names[-1] == "release"


def test_the_defaults_are_the_first_dongle_and_no_bias_tee(dongle):
    with opened(dongle) as source:
        assert_heard(dongle, take(source, 1))
        assert (dongle.chips.center_hz, dongle.chips.rate_hz) == (CENTER_HZ, 250_000)
    assert not dongle.bias_tee_was_on and ("claim", 0) in dongle.requests


@pytest.mark.parametrize("dongle", MODELS, indirect=True)
def test_every_gain_is_fixed_and_the_nearest_step_is_reported(dongle):
    with opened(dongle, gain_db=30) as source:
        assert_heard(dongle, take(source, 1))
        assert not dongle.chips.automatic_gains
        assert dongle.chips.gain_steps == (8, 8, 8)
    assert source.info.gain_db == 29.7


def test_settings_reach_the_dongle(dongle):
    dongle.chips.crystal_ppm = -12
    table = {"serial": "42", "gain_db": 40, "ppm": -12, "bias_tee": True, "buffer_samples": 16384}
    with opened(dongle, center_hz=CENTER_HZ + 250, **table) as source:
        assert take(source, 1)[0].samples.shape == (1, 16384)
        assert dongle.chips.center_hz == CENTER_HZ and dongle.chips.bias_tee
        assert dongle.chips.gain_steps[:2] == (11, 11)
    assert ("claim", 1) in dongle.requests and not dongle.chips.bias_tee
    assert (source.info.center_hz, source.info.gain_db) == (CENTER_HZ + 250, 40.2)
    # A calibration is checked against the description too, so that must not guess.
    assert rtl.describe(settings_for("rtlsdr", center_hz=CENTER_HZ, **table)).gain_db is None


def test_a_slow_reader_sees_a_gap(dongle, monkeypatch):
    monkeypatch.setattr(rtlsdr, "QUEUE_S", 0)
    with opened(dongle) as source:
        wait_until(lambda: source._transfers.end_sample >= 5 * 8192)
        blocks = take(source, 3)
    assert [b.first_sample > a.end_sample for a, b in pairwise(blocks)] == [False, True]
    assert_heard(dongle, blocks)


RECORDER = """
import json, sys
from types import SimpleNamespace
from tests.support.radios.reading import opened, take
with opened(SimpleNamespace(driver="rtlsdr", settings=json.loads(sys.argv[1]))) as source:
    while True:
        [block] = take(source, 1)
        print(block.first_sample, block.unusable, block.samples[0, :16].tobytes().hex(), flush=True)
"""


def blocks_around_a_pause(pause_s):
    """Freeze a driver's whole process, as a busy host does. Give the start of each block."""
    with Dongle().load().become("working") as dongle:
        dongle.air = Air(rate_hz := 1_024_000)
        table = json.dumps(dongle.settings | {"sample_rate_hz": rate_hz})
        command, env = [sys.executable, "-c", RECORDER, table], os.environ | dongle.env
        with subprocess.Popen(command, env=env, cwd=ROOT, stdout=subprocess.PIPE) as driver:
            try:
                lines = list(islice(driver.stdout, 10))
                driver.send_signal(signal.SIGSTOP)
                time.sleep(pause_s)
                driver.send_signal(signal.SIGCONT)
                lines += islice(driver.stdout, 60)
            finally:
                driver.kill()
    return dongle, [
        IQBlock(np.frombuffer(bytes.fromhex(raw), np.complex64)[None], int(first), int(unusable))
        for first, unusable, raw in (line.decode().split() for line in lines)
    ]


def test_a_pause_of_the_host_within_the_slack_loses_nothing():
    dongle, blocks = blocks_around_a_pause(0.35)
    assert dongle.lost == 0
    assert [block.first_sample for block in blocks] == [16384 * k for k in range(1, 71)]
    assert_heard(dongle, blocks)


def test_samples_lost_beyond_the_slack_are_a_gap_in_their_place():
    dongle, blocks = blocks_around_a_pause(1.2)
    [cut] = [k for k in range(1, 70) if blocks[k].first_sample > blocks[k - 1].first_sample + 16384]
    assert dongle.lost > 500_000 and blocks[cut].unusable == 0
    assert_heard(dongle, blocks[:cut])

    # The clock measured the gap, so the rest is unbroken and lies near its true place.
    dongle.origin = find_origin(dongle, blocks[cut], reach=50_000)
    assert_heard(dongle, blocks[cut:])


def test_a_long_pause_of_the_dongle_is_a_gap_at_once(dongle):
    with opened(dongle) as source:
        before = take(source, 1)
        dongle.become("stalled")
        while block := source.read(1.0):
            before.append(block)
        dongle.become("working")
        [after] = take(source, 1)
    assert after.first_sample - before[-1].end_sample > dongle.rate_hz and after.unusable == 0


def test_closing_works_before_streaming_begins_and_in_a_stall(dongle):
    for state in ["working", "stalled"] * 3:
        with opened(dongle.become(state)):
            pass
        assert dongle.requests[-1] == ("release", 0)


def test_a_stream_that_ends_by_itself_is_a_lost_dongle(dongle):
    with opened(dongle) as source, pytest.raises(SourceError, match=r"lost the RTL-SDR.*power$"):
        take(source, 1)
        dongle.become("absent")
        read_until(source, lambda block: False)


@pytest.mark.parametrize(
    ("change", "failures", "message"),
    [
        ({"serial": "9"}, {}, r"no RTL-SDR has the serial '9'.*\['7', '42'\]"),
        ({"index": 2}, {}, "no RTL-SDR has the index 2"),
        ({}, {"open": ACCESS}, "udev rules"),
    ],
)
def test_failures_name_their_cause(dongle, change, failures, message):
    dongle.failures = failures
    with pytest.raises(SourceError, match=message):
        opened(dongle, **change)


def test_five_dongles_fit_the_kernels_memory_and_a_sixth_is_told_what_to_raise(dongle):
    dongle.memory_bytes //= 5
    with opened(dongle, sample_rate_hz=2.4e6) as source:
        take(source, 1)
    dongle.memory_bytes //= 2
    with (
        opened(dongle, sample_rate_hz=2.4e6) as source,
        pytest.raises(SourceError, match="usbfs_memory_mb"),
    ):
        read_until(source, lambda block: False)


def test_a_failed_setting_is_named_and_frees_the_dongle(dongle, monkeypatch):
    write = dongle.chips.write

    def refuse_a_correction(index, value, *data):
        return STALL if value >> 8 == 0x3F and any(data) else write(index, value, *data)

    monkeypatch.setattr(dongle.chips, "write", refuse_a_correction)
    with pytest.raises(SourceError, match="5 ppm"):
        opened(dongle, ppm=5)


def test_the_kernels_tv_driver_is_named(dongle):
    dongle.kernel_driver = True
    with pytest.raises(SourceError, match=r"BUSY.*modprobe --remove rtl2832_sdr dvb_usb_rtl28xxu"):
        opened(dongle)


def test_a_frequency_beyond_the_tuner_is_refused(dongle):
    with pytest.raises(InputError, match="R820T tuner covers 24 MHz to"):
        opened(dongle, center_hz=2e9)


def test_the_bias_tee_never_switches_on_a_krakens_noise_source(dongle):
    dongle.serials = [1003, 1000, 1004, 1001, 1002]
    with pytest.raises(InputError, match="noise source"):
        opened(dongle, index=1, bias_tee=True)
