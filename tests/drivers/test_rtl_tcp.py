import queue
import re
import socket
import struct
import time
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest

from sensord.errors import InputError, SourceError
from sensord.frames import Tuning
from sensord_drivers import backlog, rtl_tcp
from tests.support.daemon import free_port, wait_until
from tests.support.radios.base import CENTER_HZ, Server
from tests.support.radios.dongle import RtlTcp
from tests.support.radios.reading import assert_heard, opened, read_until, take

GREETING = struct.pack(">4sII", b"RTL0", 5, 29)
COUNTER = bytes(range(256)) * 200
NOISE = np.random.default_rng(0).bytes(1 << 20)
STREAM = NOISE[:50_000] + COUNTER + NOISE
"""The last client's samples, the test mode, and ours."""


@contextmanager
def scripted():
    """A server that sends exactly what the test puts in its queue, and hangs up at None."""
    script, port = queue.SimpleQueue(), free_port()

    def serve(connection):
        while data := script.get():
            connection.sendall(data)

    server = Server(port, serve, one_at_a_time=True)
    table = {"host": "127.0.0.1", "port": port, "center_hz": CENTER_HZ, "sample_rate_hz": 250e3}
    try:
        yield SimpleNamespace(driver="rtl_tcp", settings=table, send=script.put)
    finally:
        script.put(None)
        server.stop()


def assert_as_sent(block):
    sent = np.frombuffer(STREAM, np.uint8)[2 * block.first_sample : 2 * block.end_sample]
    np.testing.assert_allclose(block.samples[0], (sent / 127.5 - 1).view(complex), atol=1e-6)


def leave_in_disorder(server):
    """Be the last client: direct sampling, digital and tuner AGC, and the bias tee, all on."""
    with socket.create_connection(("127.0.0.1", server.port)) as client:
        for command in [(9, 2), (8, 1), (3, 0), (14, 1)]:
            client.sendall(struct.pack(">BI", *command))
        wait_until(lambda: server.dongle.chips.bias_tee)
    wait_until(server.is_free)
    assert server.dongle.chips.direct_sampling and "digital" in server.dongle.chips.automatic_gains


def test_settings_reach_the_dongle_before_any_sample_is_used():
    with RtlTcp() as server:
        chips = server.become("working").dongle.chips
        chips.crystal_ppm = -12
        leave_in_disorder(server)
        with opened(server, gain_db=40, ppm=-12) as source:
            blocks = read_until(source, lambda block: block.samples.size)
            assert (chips.center_hz, chips.rate_hz) == (CENTER_HZ, 250_000)
    assert (chips.gain_steps, source.info.gain_db) == ((11, 11, 8), 40.2)
    assert not (chips.automatic_gains or chips.direct_sampling or chips.bias_tee)
    assert blocks[0].note and blocks[-1].unusable == blocks[-1].first_sample > 0
    assert_heard(server, blocks[-1:])


def test_a_slow_server_is_waited_for_however_long_it_takes():
    """At 15 ms for each USB transfer, it takes longer than a server with no test mode is given."""
    with RtlTcp() as server:
        dongle = server.become("working").dongle
        dongle.control_s, before = 0.015, len(dongle.requests)
        with opened(server) as source:
            [first] = take(source, 1)
            assert (dongle.chips.center_hz, dongle.chips.gain_steps) == (CENTER_HZ, (8, 8, 8))
            assert len(dongle.requests) - before < 200
            blocks = [first, *read_until(source, lambda b: b.end_sample > first.end_sample + 250e3)]
    assert_heard(server, blocks)


def test_samples_are_used_from_the_first_whole_block_after_the_counter():
    with scripted() as server:
        server.send(GREETING + STREAM[:200_000])
        with opened(server) as source:
            [block] = take(source, 1)
    assert block.first_sample == block.unusable == 4 * rtl_tcp.BLOCK_SAMPLES
    assert_as_sent(block)


def test_a_halt_of_the_counter_is_not_its_end():
    before = COUNTER + bytes(100_000) + COUNTER
    with scripted() as server:
        server.send(GREETING + before + NOISE[:100_000])
        with opened(server) as source:
            assert 2 * take(source, 1)[0].first_sample >= len(before)


def test_a_server_with_no_test_mode_is_given_both_time_and_samples(monkeypatch):
    monkeypatch.setattr(rtl_tcp, "UNMARKED_SETTLE_S", 0.5)
    record = NOISE[: 2 * rtl_tcp.BLOCK_SAMPLES]
    with scripted() as server:
        server.send(GREETING + 20 * record)  # Enough samples, but too soon.
        started = time.monotonic()
        with opened(server) as source:
            while not (block := source.read(0.1)) or block.note:
                assert time.monotonic() < started + 30
                if not block:
                    server.send(record)
        assert time.monotonic() - started > 0.5
    with scripted() as server:
        server.send(GREETING)
        with opened(server) as source:
            assert source.read(0.6) is None  # Enough time, but the old samples are still to come.
            server.send(20 * record)
            assert take(source, 1)[0].first_sample == 16 * rtl_tcp.BLOCK_SAMPLES


def test_a_server_that_never_finishes_tuning_is_given_up(monkeypatch):
    monkeypatch.setattr(rtl_tcp, "TUNING_TIMEOUT_S", 0)
    with scripted() as server:
        server.send(GREETING + COUNTER)
        with opened(server) as source, pytest.raises(SourceError, match="has not tuned"):
            take(source, 1)


def test_a_blog_v4_is_warned_of_and_the_warning_tells_the_builds_apart(caplog):
    with RtlTcp("Blog V4") as server, opened(server.become("working")) as source:
        take(source, 1)
        [warning] = caplog.messages
        sign = re.search('must print "(.*?)"', warning)[1]
        error = 1 if sign in server.log.read_text() else 1.8
        assert server.dongle.chips.center_hz == pytest.approx(error * CENTER_HZ, rel=0.005)
    assert "R828D" in warning and "rtl-sdr 2.0 or later" in warning


def test_i_and_q_stay_in_place_across_a_pause_and_a_reconnection_in_mid_sample():
    cut = 28 * rtl_tcp.BLOCK_SAMPLES + 1
    with scripted() as server:
        for _ in range(2):
            server.send(GREETING + STREAM[:cut])
            with opened(server) as source:
                read_until(source, lambda block: block.end_sample == cut // 2)
                assert source.read(0.05) is None
                server.send(STREAM[cut : cut + 2 * rtl_tcp.BLOCK_SAMPLES])
                assert_as_sent(*take(source, 1))
                server.send(None)
                with pytest.raises(SourceError):
                    take(source, 1)


def test_a_link_that_falls_behind_is_dropped_with_its_backlog(monkeypatch):
    monkeypatch.setattr(rtl_tcp, "MAX_BACKLOG_S", 0.3)
    with scripted() as server:
        server.send(GREETING)
        with opened(server) as source, pytest.raises(SourceError, match="Lower sample_rate_hz"):
            for _ in range(10):
                time.sleep(2 * rtl_tcp.BLOCK_SAMPLES / 250e3)  # Half the rate.
                server.send(STREAM[: 2 * rtl_tcp.BLOCK_SAMPLES])
                source.read(10)


def test_samples_that_the_server_lost_are_not_waited_for_at_a_retune(monkeypatch):
    lost_s, visit = 0, (COUNTER + NOISE)[: 32 * rtl_tcp.BLOCK_SAMPLES]
    clock = SimpleNamespace(monotonic=lambda: time.monotonic() + lost_s)
    monkeypatch.setattr(backlog, "time", clock)
    with scripted() as server:
        server.send(GREETING)
        with opened(server) as source:
            for _ in range(4):
                server.send(visit)
                (block,) = take(source, 1)
                assert block.first_sample > 250e3 * lost_s
                while source.read(0.05):
                    pass
                lost_s += 3
                source.tune(Tuning(CENTER_HZ, 250e3))
                assert source.read(0.001) is None


def test_a_busy_server_and_an_unfit_tuner_are_explained(monkeypatch):
    with scripted() as server, pytest.raises(InputError, match="R820T tuner covers"):
        server.send(GREETING)
        opened(server, center_hz=10e6)
    monkeypatch.setattr(rtl_tcp, "GREETING_TIMEOUT_S", 0.1)
    with scripted() as server, pytest.raises(SourceError, match="one client at a time"):
        opened(server)
