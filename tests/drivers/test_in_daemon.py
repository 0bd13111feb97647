"""Each radio's driver inside the real daemon, seen only through ZeroMQ, HTTP and the log."""

import json
from contextlib import contextmanager

import pytest

from sensord.client import Decision, Event, Status
from tests.support.daemon import running, wait_until
from tests.support.radios.base import CENTER_HZ
from tests.support.radios.catalog import RADIOS
from tests.support.radios.heimdall import Heimdall
from tests.support.radios.soapy import SoapyRadio

WINDOW = 256
SILENCE_S = 2.5
IMPATIENT = f"""
import functools
from sensord.cli.main import main
from sensord.daemon import service
from sensord_drivers import pluto
service.Patience = functools.partial(service.Patience, silence_s={SILENCE_S}, last_retry_s=0.25)
pluto.LINK_TIMEOUT_S = {SILENCE_S}
main()
"""
"""sensord, but quicker to give up on a radio and to try it again."""


@contextmanager
def sensing(radio, folder, program=("-c", IMPATIENT)):
    """Watch the burst's frequency, its mirror image (swapped I and Q), and the DC offset's."""
    width_hz = radio.rate_hz / 8
    centers = {"burst": radio.air.burst_hz, "mirror": 2 * CENTER_HZ - radio.air.burst_hz}
    config = f'[detector]\nwindow = {WINDOW}\n[source]\ndriver = "{radio.driver}"\n'
    config += "".join(f"{key} = {json.dumps(value)}\n" for key, value in radio.settings.items())
    for name, hz in (centers | {"dc": CENTER_HZ}).items():
        config += f'[[channels]]\nname = "{name}"\ncenter_hz = {hz}\nbandwidth_hz = {width_hz}\n'
    with running(folder, config, env=radio.env, program=program) as daemon:
        yield daemon
        assert daemon.stop() == 0 and "Traceback" not in daemon.log, daemon.log


def wait_for_state(daemon, *states):
    return daemon.wait_for(lambda m: isinstance(m, Status) and m.source.state in states)


def wait_for_burst(daemon):
    """The end of a burst that was seen whole: begun after the warm-up, and with no gap."""
    idle = daemon.wait_for(lambda m: isinstance(m, Decision) and m.state == "idle")
    event = daemon.wait_for(
        lambda m: isinstance(m, Event) and m.kind == "end" and m.start_sample > idle.end_sample
    )
    return wait_for_burst(daemon) if event.cut_short else event


def assert_unknown_until_it_fails_again(daemon):
    failures = wait_for_state(daemon, "lost").source.failures
    since = len(daemon.seen)
    daemon.wait_for(lambda m: isinstance(m, Status) and m.source.failures > failures)
    daemon.wait_for(lambda m: isinstance(m, Decision))
    assert {m.state for m in daemon.seen[since:] if isinstance(m, Decision)} == {"unknown"}
    assert daemon.get("/healthz")[0] == 503


def assert_is_the_burst(radio, event):
    assert (event.channel, event.center_hz) == ("burst", radio.air.burst_hz)
    assert event.duration_s == pytest.approx(0.2, abs=3 * 8 * WINDOW / radio.rate_hz)


@pytest.mark.parametrize("name", RADIOS)
def test_a_burst_is_published_after_a_late_start_a_stall_a_disconnect_and_garbage(name, tmp_path):
    with RADIOS[name]() as radio, sensing(radio, tmp_path) as daemon:
        assert_unknown_until_it_fails_again(daemon)
        assert daemon.log.count("warning") == 1 and "ERROR" not in daemon.log, daemon.log

        radio.become("working")
        event = wait_for_burst(daemon)
        assert_is_the_burst(radio, event)
        start = (radio.origin + event.start_sample) % radio.rate_hz
        assert start == pytest.approx(radio.air.burst_start, abs=8 * WINDOW)

        radio.become("stalled")
        wait_for_state(daemon, "lost")
        radio.become("working")
        wait_for_state(daemon, "streaming")

        radio.become("absent")
        wait_for_state(daemon, "lost")
        radio.become("garbled")
        assert_unknown_until_it_fails_again(daemon)

        radio.become("working")
        later = wait_for_burst(daemon)
        assert_is_the_burst(radio, later)
        assert later.start_sample > event.end_sample + SILENCE_S * radio.rate_hz
        assert {m.channel for m in daemon.seen if isinstance(m, Event)} == {"burst"}
        assert not getattr(radio, "died", False)


def test_a_soapy_overflow_is_unknown_and_counted_and_later_bursts_keep_their_time(tmp_path):
    with SoapyRadio().become("working") as radio, sensing(radio, tmp_path) as daemon:
        wait_for_burst(daemon)
        radio.lose(50_000)
        status = daemon.wait_for(lambda m: isinstance(m, Status) and "source_loss" in m.problems)
        event = wait_for_burst(daemon)
    assert status.source.failures == 0
    assert event.start_sample % radio.rate_hz == pytest.approx(
        radio.air.burst_start, abs=8 * WINDOW
    )
    assert any(
        isinstance(m, Decision) and m.state == "unknown" and m.end_sample - m.start_sample >= 50_000
        for m in daemon.seen
    )


def test_a_kraken_is_unknown_while_it_calibrates_names_clipping_and_outlives_sensord(tmp_path):
    with Heimdall().become("working") as heimdall:
        with sensing(heimdall, tmp_path) as daemon:
            wait_for_burst(daemon)
            heimdall.calibrate(seconds=SILENCE_S + 0.5)
            daemon.wait_for(lambda m: isinstance(m, Status) and m.source.state == "waiting")
            since = len(daemon.seen)
            heimdall.overdrive, heimdall.adc_hz = 0b01000, 10 * heimdall.rate_hz
            status = daemon.wait_for(lambda m: isinstance(m, Status) and "clipping" in m.problems)
        assert "antenna 3" in status.problems["clipping"] and status.source.failures == 0
        assert any("calibrating" in m.summary for m in daemon.seen[since:] if isinstance(m, Status))
        assert {m.channel for m in daemon.seen if isinstance(m, Event)} == {"burst"}
        wait_until(lambda: not heimdall.iq_server.connections)
        assert not heimdall.died


def test_a_kraken_with_frames_of_over_5_s_is_heard_and_outlives_sensord(tmp_path):
    with Heimdall(CENTER_HZ, frame_blocks=170).become("working") as heimdall:
        with sensing(heimdall, tmp_path, program=("-m", "sensord")) as daemon:
            assert_is_the_burst(heimdall, wait_for_burst(daemon))
            wait_for_state(daemon, "waiting")
            assert wait_for_state(daemon, "streaming").source.failures == 0
        wait_until(lambda: not heimdall.iq_server.connections)
        assert not heimdall.died
