import ctypes
from itertools import pairwise

import pytest

from sensord.errors import InputError, SourceError
from sensord_drivers import libsoapy
from tests.support.daemon import wait_until
from tests.support.radios.base import CENTER_HZ
from tests.support.radios.reading import assert_heard, find_origin, opened, read_until, take
from tests.support.radios.soapy import CORRUPTION, NOT_SUPPORTED, OVERFLOW, SoapyRadio


@pytest.fixture
def radio(request):
    """Whatever the test does, the radio is let go of, and its stream before that."""
    with SoapyRadio(**getattr(request, "param", {})) as radio:
        yield radio.become("working")
        wait_until(lambda: not radio.server.connections)
        assert radio.calls.count("setup") == radio.calls.count("close")


def across(source, disturb):
    """Return the blocks up to the gap that ``disturb`` makes, and the first four after it."""
    blocks = take(source, 2)
    disturb()
    while blocks[-1].first_sample == blocks[-2].end_sample:
        assert len(blocks) < 100, "there was no gap"
        blocks += take(source, 1)
    return blocks[:-1], blocks[-1:] + take(source, 3)


def test_settings_reach_every_receiver(radio):
    table = {"input": "LNAW", "bandwidth_hz": "220k", "ppm": -1.5, "gains_db": {"VGA": 21}}
    with opened(radio, gain_db=30, options={"biastee": True, "notch": 3}, **table) as source:
        assert_heard(radio, take(source, 3))
    expected = {"input": "LNAW", "rate": 250e3, "bandwidth": 220e3, "ppm": -1.5}
    expected |= {"center": CENTER_HZ - 3, "agc": 0, "LNA": 24, "VGA": 20}
    assert all(expected.items() <= receiver.items() for receiver in radio.receivers)
    assert radio.options == {"biastee": "true", "notch": "3"}
    info = source.info
    assert (info.center_hz, info.gain_db, info.hardware) == (CENTER_HZ, 44, "Stand-in (SoapySDR)")
    assert radio.calls[-2:] == ["deactivate", "close"]


def test_with_no_gain_given_the_modules_own_is_fixed_and_reported(radio):
    with opened(radio, antennas=1) as source:
        assert_heard(radio, take(source, 1))
    assert (source.info.gain_db, radio.receivers[0]["agc"]) == (32, 0)


@pytest.mark.parametrize(
    "radio", [{"antennas": 4}, {"antennas": 2, "has_clock": False}], indirect=True
)
def test_packets_of_aligned_receivers_are_joined_into_blocks(radio):
    with opened(radio) as source:
        blocks = [block for _ in range(200) if (block := source.read(0.001))] + take(source, 2)
    assert {block.samples.shape for block in blocks} == {(radio.antennas, 3060)}
    assert all(a.end_sample == b.first_sample for a, b in pairwise(blocks))
    assert_heard(radio, blocks)


@pytest.mark.parametrize(
    ("code", "queued"), [(OVERFLOW, 0), (CORRUPTION, 0), (None, 0), (None, 1020), (None, 2040)]
)
def test_time_stamps_give_a_gap_its_exact_place_and_length(radio, code, queued):
    with opened(radio) as source:
        before, after = across(source, lambda: radio.lose(12_345, code, queued))
    assert after[0].first_sample - before[-1].end_sample == 12_345 and after[0].unusable == 0
    assert_heard(radio, before + after)


def test_a_transfer_that_fills_a_block_by_itself_may_follow_a_gap(radio):
    radio.receivers[0]["mtu"] = 4096
    with opened(radio) as source:
        before, after = across(source, lambda: radio.lose(12_345))
    assert after[0].first_sample - before[-1].end_sample == 12_345
    assert_heard(radio, before + after)


@pytest.mark.parametrize("radio", [{"antennas": 1, "has_clock": False}], indirect=True)
@pytest.mark.parametrize("queued", [0, 10_200])
def test_with_no_stamps_an_overflow_takes_the_queue_along_and_the_clock_measures_it(radio, queued):
    with opened(radio) as source:
        before, after = across(source, lambda: radio.lose(100_000, queued=queued))
    assert after[0].first_sample - before[-1].end_sample > 90_000 and after[0].unusable == 0
    assert_heard(radio, before)
    radio.origin = find_origin(radio, after[0], reach=25_000)
    assert_heard(radio, after)


@pytest.mark.parametrize("stamp", [lambda ns: 0, lambda ns: ns + 10**18], ids=["stuck", "set"])
def test_a_clock_that_sticks_or_is_set_makes_no_gap_and_hides_no_overflow(radio, stamp):
    with opened(radio) as source:
        blocks = take(source, 2)
        radio.stamp = stamp
        blocks += take(source, 3)
        before, after = across(source, lambda: radio.lose(100_000))
    assert all(a.end_sample == b.first_sample for a, b in pairwise(blocks + before))
    assert after[0].first_sample - before[-1].end_sample == pytest.approx(100_000, rel=0.5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"antennas": 3}, "antennas is 3, but the Stand-in has 2. Set antennas = 2"),
        ({"center_hz": "7G"}, "center_hz is 7 GHz, but the Stand-in takes 1 MHz to 6 GHz"),
        ({"sample_rate_hz": "500k"}, "is 500 kHz, but the Stand-in takes 250 kHz, 1 MHz to 20 MHz"),
        ({"sample_rate_hz": "2.4M"}, "settles on 2.25 MHz. Set sample_rate_hz = 2250000"),
        ({"bandwidth_hz": "50k"}, "bandwidth_hz is 50 kHz, but the Stand-in takes 200 kHz to"),
        ({"gain_db": 110}, "gain_db is 110 dB, but the Stand-in takes 0 dB to 102 dB"),
        ({"gains_db": {"LNA": 41}}, "gains_db.LNA is 41 dB, but the Stand-in takes 0 dB to 40 dB"),
        ({"gains_db": {"lna": 8}}, "gains_db is 'lna', which .* lacks. Use one of LNA, VGA"),
        ({"input": "RX2"}, "input is 'RX2', which .* lacks. Use one of LNAH, LNAW"),
        ({"ppm": 2}, "ppm is 2, but the Stand-in cannot correct"),
        ({"module": "/absent/libradio.so"}, "module is '/absent/libradio.so'.*No such file"),
    ],
)
def test_a_setting_that_the_radio_cannot_take_is_named(radio, change, message):
    radio.ranges["ppm"] = []
    with pytest.raises(InputError, match=message):
        opened(radio, **change)


@pytest.mark.parametrize(
    ("change", "failures", "message"),
    [
        ({"device": "driver=standout"}, {}, "No module has that driver's name"),
        ({}, {"set": ["!PLL timed out"]}, "cannot set up .*: PLL timed out"),
        ({}, {"activate": [NOT_SUPPORTED]}, "cannot set up .*: NOT_SUPPORTED"),
    ],
)
def test_a_failure_gives_its_cause_and_spoils_no_later_opening(radio, change, failures, message):
    radio.failures = failures
    with pytest.raises(SourceError, match=message):
        opened(radio, **change)
    radio.failures = {}
    with opened(radio) as source:
        assert_heard(radio, take(source, 1))


def test_an_unplugged_radio_stays_an_error():
    with SoapyRadio() as radio, opened(radio.become("working")) as source:
        radio.become("absent")
        for message in ("lost .*: the device is gone", "is closed"):
            with pytest.raises(SourceError, match=message):
                read_until(source, lambda block: False)


def test_a_library_built_from_the_latest_source_is_found(radio, monkeypatch):
    def load_from_such_a_host(name):
        if name != "libSoapySDR.so.0.8-3":
            raise OSError(f"{name}: cannot open shared object file")
        return load("libSoapySDR.so.0.8")

    load = ctypes.CDLL
    monkeypatch.setattr(ctypes, "CDLL", load_from_such_a_host)
    monkeypatch.setattr(libsoapy, "_load", libsoapy._load.__wrapped__)
    with opened(radio) as source:
        assert_heard(radio, take(source, 1))


def test_a_missing_library_says_what_to_install(radio, monkeypatch):
    monkeypatch.setattr(libsoapy, "LIBRARIES", ("libSoapySDR.so.absent", "libSoapySDR.so.gone"))
    with pytest.raises(SourceError, match=r"No such file.*apt install"):
        opened(radio)
