"""Each driver in a scan, against a radio that goes on sending old samples after a retune."""

import time
from contextlib import closing

import numpy as np
import pytest

from sensord.config.scan import Range, ScanConfig
from sensord.plugins import load_driver
from sensord.scan.tuning.hopper import Hopper, Whereabouts
from sensord.scan.tuning.stream import TunedBlock
from sensord_drivers import kraken, rtl_tcp
from tests.support.radios.base import CENTER_HZ, Marked
from tests.support.radios.catalog import RADIOS
from tests.support.radios.dongle import ServerWithoutTestMode
from tests.support.radios.reading import read_until, settings_for

LOW, HIGH = "431M:431.1M", "436M:436.1M"
LATE_S = {"rtlsdr": 0.02, "rtl_tcp": 0.1, "soapy": 0.03}


def scanning(radio, *ranges):
    settings = settings_for(radio.driver, **{"center_hz": CENTER_HZ} | radio.settings)
    driver, table = load_driver(radio.driver), ScanConfig(ranges or (LOW, HIGH), dwell_s=0.06)
    source, retuning = driver.open(settings), driver.retuning(settings)
    plan = table.plan(source.info, retuning, (), 1024, None)
    return closing(Hopper(source, plan, table.settle(retuning), Whereabouts(visits=4)))


def marked(radio):
    device = getattr(radio, "dongle", radio)
    device.air, device.late.delay_s = Marked(), LATE_S.get(radio.driver, 0)
    return radio.become("working")


def visits(hopper, count):
    """The blocks up to the start of one more visit that gave samples or failed."""
    seen = []

    def enough(block):
        if isinstance(block, TunedBlock) and (block.samples.size or block.note):
            seen.extend([block.tuning] * (seen[-1:] != [block.tuning]))
        return len(seen) > count

    return read_until(hopper, enough)


def assert_credited_rightly(blocks):
    position = 0
    for block in blocks:
        assert block.first_sample - block.unusable == position, "retuning counts as a loss"
        position = block.end_sample
        if block.samples.size:
            np.testing.assert_allclose(
                Marked.heard_at(block.samples), block.tuning.center_hz, rtol=0, atol=3e5
            )


@pytest.mark.parametrize("name", ["rtlsdr", "rtl_tcp", "pluto", "soapy", "kraken", "plain rtl_tcp"])
def test_no_sample_is_credited_to_the_wrong_tuning(name, monkeypatch):
    monkeypatch.setattr(rtl_tcp, "UNMARKED_SETTLE_S", 0.1)
    radio = RADIOS[name]() if name in RADIOS else ServerWithoutTestMode(1_024_000)
    if name == "rtl_tcp":
        radio.settings["sample_rate_hz"] = 1_024_000
    with marked(radio), scanning(radio) as hopper:
        blocks = visits(hopper, 1)
        time.sleep(0.2 * (name != "kraken"))  # Samples pile up, and predate the next retune.
        blocks += visits(hopper, 2)
    assert_credited_rightly(blocks)
    assert len({block.tuning for block in blocks if block.samples.size}) >= 3
    assert not any(block.note for block in blocks if isinstance(block, TunedBlock))


def assert_only_low_is_heard(blocks, reason):
    assert_credited_rightly(blocks)
    assert {block.tuning.center_hz < 432e6 for block in blocks if block.samples.size} == {True}
    notes = {block.note for block in blocks if block.note and isinstance(block, TunedBlock)}
    assert notes and all(note.startswith("cannot tune to") and reason in note for note in notes)


@pytest.mark.parametrize(("name", "reason"), [("rtlsdr", ""), ("soapy", "PLL has not locked")])
def test_an_unlocked_pll_gives_no_samples(name, reason):
    with marked(RADIOS[name]()) as radio, scanning(radio) as hopper:
        getattr(radio, "chips", radio).locks = lambda center_hz: center_hz < 435e6
        assert_only_low_is_heard(visits(hopper, 3), reason)


@pytest.mark.parametrize(
    ("name", "beyond", "reason"),
    [
        ("rtlsdr", "2G:2.0001G", "R820T tuner covers"),
        ("pluto", "4G:4.0001G", "a stock Pluto covers"),
        ("soapy", "7G:7.0001G", "takes 1 MHz to 6 GHz"),
    ],
)
def test_a_refused_tuning_is_passed_over(name, beyond, reason):
    with marked(RADIOS[name]()) as radio, scanning(radio, LOW, beyond) as hopper:
        assert_only_low_is_heard(visits(hopper, 3), reason)


def test_a_kraken_that_ignores_a_retune_gives_no_samples(monkeypatch):
    monkeypatch.setattr(kraken, "CONFIRM_TIMEOUT_S", 0.3)
    with marked(RADIOS["kraken"]()) as radio, scanning(radio) as hopper:
        blocks = read_until(hopper, lambda block: block.samples.size)
        radio.obeys = False
        blocks += read_until(hopper, lambda block: "cannot tune" in block.note)
    assert_only_low_is_heard(blocks, "Heimdall is at")


@pytest.mark.parametrize(
    ("name", "gain"),
    [
        ("rtlsdr", lambda radio: sum(radio.chips.gain_steps)),
        ("pluto", lambda radio: radio.devices["ad9361-phy"]["INPUT", "voltage1", "hardwaregain"]),
        ("soapy", lambda radio: radio.receivers[1]["LNA"] + radio.receivers[1]["VGA"]),
    ],
)
def test_a_range_has_its_own_gain(name, gain):
    ranges = LOW, Range(HIGH, gain_db=8)
    with marked(RADIOS[name]()) as radio, scanning(radio, *ranges) as hopper:
        usual, gains = gain(radio), []
        for asked_db in 8, hopper.info.gain_db:
            read_until(hopper, lambda b, db=asked_db: b.samples.size and b.tuning.gain_db == db)
            gains.append(gain(radio))
    assert gains[0] != usual and gains[1] == usual


def test_a_visit_waits_while_processing_is_behind_and_no_step_is_left_out():
    with marked(RADIOS["rtlsdr"]()) as radio, scanning(radio) as hopper:
        hopper.is_behind = lambda: True
        blocks = read_until(hopper, lambda block: block.end_sample > 0.5 * radio.rate_hz)
        assert not any(block.samples.size for block in blocks)
        hopper.is_behind = lambda: False
        blocks += read_until(hopper, lambda block: block.samples.size)
    assert_credited_rightly(blocks)
    assert len({block.tuning for block in blocks}) == 1
