from itertools import pairwise

import pytest

from sensord.errors import InputError, SourceError
from sensord_drivers import rtl, rtlsdr
from tests.support.daemon import wait_until
from tests.support.radios.base import CENTER_HZ
from tests.support.radios.dongle import ACCESS, MODELS, Dongle
from tests.support.radios.reading import assert_heard, opened, read_until, settings_for, take
from tests.support.radios.rtl2832u import STALL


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
        wait_until(lambda: source._received >= 5 * 8192)
        blocks = take(source, 3)
    assert [b.first_sample > a.end_sample for a, b in pairwise(blocks)] == [False, True]
    assert_heard(dongle, blocks)


def test_closing_works_before_streaming_begins_and_in_a_stall(dongle):
    for state in ["working", "stalled"] * 3:
        with opened(dongle.become(state)):
            pass
        assert dongle.requests[-1] == ("release", 0)


def test_a_stream_that_ends_by_itself_is_a_lost_dongle(dongle):
    with opened(dongle) as source, pytest.raises(SourceError, match="its stream ended"):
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


def test_a_failed_setting_is_named_and_frees_the_dongle(dongle, monkeypatch):
    write = dongle.chips.write

    def refuse_a_correction(index, value, *data):
        return STALL if value >> 8 == 0x3F and any(data) else write(index, value, *data)

    monkeypatch.setattr(dongle.chips, "write", refuse_a_correction)
    with pytest.raises(SourceError, match="5 ppm"):
        opened(dongle, ppm=5)


def test_the_kernels_tv_driver_is_named(dongle):
    dongle.kernel_driver = True
    with pytest.raises(SourceError, match="dvb_usb_rtl28xxu"):
        opened(dongle)


def test_a_frequency_beyond_the_tuner_is_refused(dongle):
    with pytest.raises(InputError, match="R820T tuner covers 24 MHz to"):
        opened(dongle, center_hz=2e9)


def test_the_bias_tee_never_switches_on_a_krakens_noise_source(dongle):
    dongle.serials = [1003, 1000, 1004, 1001, 1002]
    with pytest.raises(InputError, match="noise source"):
        opened(dongle, index=1, bias_tee=True)
