import pytest

from sensord.errors import InputError, SourceError
from sensord_drivers import iq_port, kraken
from tests.support.daemon import free_port, wait_until
from tests.support.radios.base import CENTER_HZ, NOISE_RMS
from tests.support.radios.heimdall import BLOCK, Heimdall, frame
from tests.support.radios.reading import assert_heard, opened, read_until, take


@pytest.fixture
def heimdall():
    with Heimdall(CENTER_HZ, gain=280) as radio:
        yield radio.become("working")
        wait_until(lambda: not radio.iq_server.connections)
        assert not radio.died


def stall(heimdall, source):
    """Leave the driver with a request outstanding."""
    heimdall.become("stalled")
    wait_until(lambda: source.read(0.3) is None)


def test_it_tunes_and_passes_on_nothing_from_before(heimdall):
    heimdall.center_hz, heimdall.gain = 700_000_000, 0
    with opened(heimdall, gain_db=30) as source:
        blocks = read_until(source, lambda block: block.samples.size)
    assert heimdall.commands == ["GAIN", "FREQ"]
    assert (heimdall.center_hz, heimdall.gain, source.info.gain_db) == (CENTER_HZ, 297, 29.7)
    assert all(block.note and not block.samples.size for block in blocks[:-1]) and blocks[:-1]
    assert blocks[-1].unusable == blocks[-1].first_sample


def test_leftover_frames_are_not_believed(heimdall):
    """They show the wanted frequency, from which the radio has since been moved."""
    wait_until(lambda: heimdall.dropped)
    heimdall.center_hz = 700_000_000
    dropped = heimdall.dropped
    wait_until(lambda: heimdall.dropped > dropped)
    heimdall.calibrate()
    with opened(heimdall) as source:
        assert (source.info.sample_rate_hz, heimdall.commands) == (250e3, ["GAIN", "FREQ"])


@pytest.mark.parametrize("center_hz", [CENTER_HZ, 700_000_000])
def test_automatic_gain_is_ended_and_none_of_its_frames_is_used(center_hz):
    with Heimdall(center_hz, gain=280) as heimdall:
        heimdall.automatic_gain = True
        with opened(heimdall.become("working")) as source:
            blocks = take(source, 2)
    assert not heimdall.automatic_gain
    assert all(block.samples.std() == pytest.approx(NOISE_RMS, rel=0.5) for block in blocks)


def test_a_frame_that_lasts_too_long_is_not_blamed_on_another_client(monkeypatch):
    with Heimdall().become("working") as heimdall:
        wait_until(lambda: heimdall.dropped)
        heimdall.become("stalled")
        monkeypatch.setattr(kraken, "FRAME_TIMEOUT_S", 0.5)
        monkeypatch.setattr(iq_port, "DRAIN_TIMEOUT_S", 0.1)
        with pytest.raises(SourceError, match=r"stopped sending.*lower cpi_size") as error:
            opened(heimdall)
    assert "client" not in str(error.value)


def test_calibration_is_a_sign_of_life_and_a_gap(heimdall):
    with opened(heimdall) as source:
        before = take(source, 2)
        heimdall.calibrate()
        notes = read_until(source, lambda block: "calibrating" in block.note)
        after = take(source, 1)
    assert heimdall.commands == ["GAIN"]  # It was in tune already.
    assert notes[-1].samples.shape == (5, 0)
    assert 0 < after[0].unusable <= 4 * BLOCK
    assert_heard(heimdall, before + after)


def test_frames_dropped_for_a_slow_client_are_a_gap(heimdall):
    with opened(heimdall) as source:
        [first] = take(source, 1)
        dropped = heimdall.dropped
        wait_until(lambda: heimdall.dropped >= dropped + 2)
        blocks = take(source, 3)
    assert blocks[0].first_sample == first.end_sample
    assert blocks[2].first_sample > blocks[1].end_sample and blocks[2].unusable == 0
    assert_heard(heimdall, blocks)


def test_a_command_that_is_acknowledged_but_ignored_is_noticed(heimdall, monkeypatch):
    """Even if Heimdall calibrates more often than the driver's patience lasts."""
    heimdall.obeys = False
    with opened(heimdall, gain_db=0) as source:
        monkeypatch.setattr(kraken, "CONFIRM_TIMEOUT_S", 0.2)
        with pytest.raises(SourceError, match=r"gain 28 dB, not 433\.92 MHz with gain 0 dB"):
            read_until(source, lambda block: "is at" in block.note and heimdall.calibrate())


def test_closing_takes_the_outstanding_frame(heimdall):
    with opened(heimdall) as source:
        wait_until(lambda: source.read(0) is None)
    wait_until(lambda: not heimdall.iq_server.connections)
    with opened(heimdall) as source:
        assert_heard(heimdall, take(source, 1))


def test_a_stalled_server_is_not_killed_by_giving_up_on_it(heimdall, monkeypatch):
    monkeypatch.setattr(iq_port, "DRAIN_TIMEOUT_S", 0.1)
    with opened(heimdall) as source:
        stall(heimdall, source)
    heimdall.become("working")
    wait_until(lambda: not heimdall.iq_server.connections)
    with opened(heimdall) as source:
        assert_heard(heimdall, take(source, 1))


def test_opening_gives_way_during_a_long_calibration(heimdall, monkeypatch):
    monkeypatch.setattr(kraken, "CALIBRATION_WAIT_S", 0.1)
    heimdall.calibrate(seconds=60)
    wait_until(lambda: heimdall.dropped)
    with pytest.raises(SourceError, match="still calibrating"):
        opened(heimdall)


def test_a_second_client_is_told_of_the_first(heimdall, monkeypatch):
    with opened(heimdall):
        monkeypatch.setattr(kraken, "FRAME_TIMEOUT_S", 0.2)
        monkeypatch.setattr(iq_port, "DRAIN_TIMEOUT_S", 0.1)
        with pytest.raises(SourceError, match="one client at a time"):
            opened(heimdall)


def test_an_absurd_frame_is_refused(heimdall):
    heimdall.garbage = frame(heimdall.air.hear(5, 0, 10_000), length=2**32 - 1)
    with pytest.raises(SourceError, match="absurd size"):
        opened(heimdall.become("garbled"))


def test_a_closed_port_explains_the_setting_that_opens_it(heimdall):
    with pytest.raises(SourceError, match="out_data_iface_type = eth"):
        opened(heimdall, port=free_port())
    with pytest.raises(SourceError, match="control_port"):
        opened(heimdall, control_port=free_port(), gain_db=0)


def test_another_sample_rate_or_array_is_refused(heimdall):
    with pytest.raises(InputError, match=r"2\.4 MHz, but Heimdall sends 250 kHz"):
        opened(heimdall, sample_rate_hz=2.4e6)
    wait_until(lambda: not heimdall.iq_server.connections)
    with pytest.raises(InputError, match="antennas is 4, but Heimdall sends 5"):
        opened(heimdall, antennas=4)
