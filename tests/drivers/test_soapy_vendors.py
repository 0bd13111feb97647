"""The soapy driver against the habits of the vendors' modules."""

import time
from itertools import pairwise

import numpy as np
import pytest

from sensord.errors import InputError
from sensord.frames import Tuning
from tests.support.radios.base import CENTER_HZ, Marked
from tests.support.radios.reading import assert_heard, find_origin, opened, read_until, take
from tests.support.radios.soapy_vendors import B200, Airspy, HackRf, PlutoSdr, RtlSdr, SdrPlay


@pytest.fixture
def radio(request):
    with request.param() as radio:
        yield radio.become("working")


def on(*radios):
    return pytest.mark.parametrize("radio", radios, indirect=True)


def retune(source, center_hz=CENTER_HZ, gain_db=None):
    source.tune(Tuning(center_hz, source.info.sample_rate_hz, gain_db))


def listen(source, seconds):
    end = take(source, 1)[0].end_sample + seconds * source.info.sample_rate_hz
    return read_until(source, lambda block: block.end_sample >= end)


@on(Airspy, PlutoSdr)
def test_samples_that_vanish_are_not_waited_for_at_later_retunes(radio):
    radio.air = Marked()
    with opened(radio) as source:
        for center_hz in 431e6, 436e6, 432e6, 437e6:
            take(source, 1)
            time.sleep(0.25)
            retune(source, center_hz)
            heard = np.hstack([block.samples for block in take(source, 10)])
            np.testing.assert_allclose(Marked.heard_at(heard), center_hz, rtol=0, atol=3e5)
        waits = []
        for _ in range(3):
            listen(source, 0.1)
            retune(source)
            waits.append(take(source, 1)[0].unusable / radio.rate_hz)
    assert min(waits) < 0.15


@on(Airspy)
def test_a_queue_that_a_retune_empties_is_no_loss_and_the_index_keeps_time(radio):
    with opened(radio) as source:
        blocks = take(source, 1)
        time.sleep(0.3)
        retune(source)
        blocks += take(source, 10)
    assert all(a.end_sample == b.first_sample - b.unusable for a, b in pairwise(blocks))
    radio.origin = find_origin(radio, blocks[-1], reach=10_000)
    assert_heard(radio, blocks[-1:])


@on(PlutoSdr)
def test_an_overflow_that_nothing_reports_becomes_a_gap(radio):
    with opened(radio) as source:
        take(source, 1)
        time.sleep(0.4)
        blocks = listen(source, 0.7)
    lost = sum(b.first_sample - b.unusable - a.end_sample for a, b in pairwise(blocks))
    assert lost > 0.3 * radio.rate_hz
    radio.origin = find_origin(radio, blocks[-1], reach=10_000)
    assert_heard(radio, blocks[-1:])


@on(Airspy)
def test_a_queue_that_is_read_late_is_no_gap(radio):
    with opened(radio) as source:
        blocks = take(source, 1)
        time.sleep(0.2)
        blocks += take(source, 30)
    assert all(a.end_sample == b.first_sample for a, b in pairwise(blocks))
    assert_heard(radio, blocks)


@on(B200, HackRf, SdrPlay)
def test_a_rate_that_the_radio_makes_need_not_be_listed(radio):
    with opened(radio, sample_rate_hz="2.4M") as source:
        assert source.info.sample_rate_hz == radio.receivers[0]["rate"] == 2.4e6


@pytest.mark.parametrize(
    ("radio", "rate", "message"),
    [
        (Airspy, "2.4M", "takes 10 MHz, 2.5 MHz"),
        (HackRf, "25M", "takes .*1 MHz to 20 MHz"),
        (SdrPlay, "1.2M", "takes 250 kHz, 2 MHz"),
        (B200, "70M", r"^.{0,200} to 32 MHz$"),
    ],
    indirect=["radio"],
)
def test_a_rate_that_the_radio_cannot_make_is_refused_even_if_echoed(radio, rate, message):
    with pytest.raises(InputError, match=message):
        opened(radio, sample_rate_hz=rate)


@on(SdrPlay)
def test_more_gain_is_less_reduction(radio):
    stages = radio.receivers[0]
    for gain_db, expected in (48, (20, 0)), (30, (38, 0)), (5, (59, 4)), (0, (59, 9)):
        with opened(radio, gain_db=gain_db) as source:
            assert (stages["IFGR"], stages["RFGR"]) == expected
            assert source.info.gain_db == gain_db
    with opened(radio, gains_db={"IFGR": 25, "RFGR": 3}) as source:
        assert source.info.gain_db == 40
        retune(source, gain_db=45)
        assert (stages["IFGR"], stages["RFGR"]) == (23, 0)
        retune(source, gain_db=40)
        assert (stages["IFGR"], stages["RFGR"]) == (25, 3)


@on(RtlSdr, SdrPlay)
@pytest.mark.parametrize("ppm", [50, -300])
def test_the_crystals_correction_outlasts_each_tuning(radio, ppm):
    with opened(radio, ppm=ppm) as source:
        assert radio.receivers[0]["ppm"] == ppm
        retune(source, 27e6)
        assert (radio.receivers[0]["center"], radio.receivers[0]["ppm"]) == (27e6, ppm)


@pytest.mark.parametrize(
    ("radio", "gains"),
    [
        *((RtlSdr, {"gain_db": db}) for db in (0.9, 29.7, 30, 43.9, 49.6)),
        (RtlSdr, {"gains_db": {"TUNER": 21}}),
        *((HackRf, {"gain_db": db}) for db in (30, 60, 116)),
        (HackRf, {"gains_db": {"LNA": 30, "VGA": 21}}),
        (HackRf, {"gains_db": {"AMP": 14}}),
    ],
    indirect=["radio"],
)
def test_the_gain_that_is_reported_is_the_radios_and_a_scan_returns_to_it(radio, gains):
    with opened(radio, **gains) as source:
        usual = dict(radio.actual)
        assert source.info.gain_db == sum(usual.values())
        retune(source, gain_db=10)
        assert radio.actual != usual
        retune(source, gain_db=source.info.gain_db)
        assert radio.actual == usual


@on(RtlSdr)
def test_a_gain_that_was_never_set_is_not_believed(radio):
    with opened(radio) as source:
        assert source.info.gain_db == radio.actual["TUNER"] == 0


@on(RtlSdr)
def test_stamps_that_count_bytes_make_no_gaps(radio):
    with opened(radio) as source:
        blocks = take(source, 5)
    assert all(a.end_sample == b.first_sample for a, b in pairwise(blocks))
    assert_heard(radio, blocks)


@pytest.mark.parametrize(
    ("radio", "key"), [(HackRf, "bias_tx"), (SdrPlay, "biasT_ctrl")], indirect=["radio"]
)
def test_an_option_that_the_module_does_not_list_is_warned_of_once(radio, key, caplog):
    for _ in range(2):
        with opened(radio, options={"biastee": True, key: False}):
            assert radio.options == {"biastee": "true", key: "false"}
    (warning,) = caplog.messages
    assert "options.biastee" in warning and key in warning
