"""Whatever the radio does: unknown, one log line, a metric, and back to work afterwards."""

import itertools
import logging
from dataclasses import replace

import numpy as np
import pytest

from sensord.errors import InputError
from sensord.frames import IQBlock
from sensord.history.sink import default_path
from sensord.messages import Decision, Event
from sensord.sources import clock
from tests.support.daemon import wait_until
from tests.support.history import query
from tests.support.memory_radio import NOISE_DBFS, MemoryRadio


def warnings(caplog, word):
    return [r for r in caplog.records if r.levelno >= logging.WARNING and word in r.getMessage()]


def assert_unbroken(decisions):
    """Every sample index lies in exactly one decision."""
    spans = [(d.start_sample, d.end_sample) for d in decisions if d.end_sample > d.start_sample]
    assert all(end == start for (_, end), (start, _) in itertools.pairwise(spans))


def changed(change):
    def alter(block):
        change(block.samples)
        return block

    return alter


def test_an_absent_radio_is_waited_for_with_back_off(start, caplog):
    sensor = start("absent")
    beats = [sensor.decision("unknown") for _ in range(2)]
    assert beats[1].time_ns - beats[0].time_ns >= 0.99e9
    sensor.status(lambda status: status.source.failures >= 6)
    assert sensor.get("/healthz") == (503, "lost: no such device\n")
    assert sensor.metric("sensord_source_failures_total") >= 6
    assert sensor.metric("sensord_source_up") == sensor.metric("sensord_healthy") == 0
    assert (np.diff(sensor.radio.opened_s[:6]) >= [0.02, 0.04, 0.08, 0.16, 0.16]).all()
    assert {d.state for d in sensor.decisions} == {"unknown"}

    sensor.radio.fault = None
    sensor.healthy()
    assert sensor.get("/healthz") == (200, "ok\n")
    assert len(warnings(caplog, "no such device")) == 1


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("absent", "unplugged"),
        ("silent", "silent for 1 s"),
        ("stuck", "silent for 1 s"),
        ("repeating", "the same buffer"),
    ],
)
def test_a_failed_radio_is_unknown_until_it_is_back(start, caplog, monkeypatch, fault, reason):
    monkeypatch.setattr("sensord.sources.connection.HANDOVER_S", 0.1)
    sensor = start(silence_s=1)
    sensor.healthy()
    sensor.radio.fault = fault
    lost = sensor.status(lambda status: status.source.state == "lost")
    assert reason in lost.source.reason
    assert [channel.state for channel in lost.channels] == ["unknown"]
    assert sensor.decisions[-1].state == "unknown"
    assert sensor.get("/healthz")[0] == 503
    wait_until(lambda: len(sensor.radio.opened_s) > 1)

    sensor.radio.fault = None
    back = sensor.healthy()
    assert_unbroken(sensor.decisions)
    assert back.samples.dropped == 0
    assert back.samples.unusable > lost.samples.unusable
    assert len(warnings(caplog, "Retrying")) == 1
    sensor.radio.unstuck.set()
    wait_until(lambda: sensor.radio.connections == 1)


def test_sample_indices_keep_time_across_an_outage(start):
    sensor = start()
    sensor.healthy()
    before = sensor.decision("idle")
    sensor.radio.fault = "absent"
    sensor.status(lambda status: status.source.failures >= 5)
    sensor.radio.fault = None
    after = sensor.decision("idle")
    by_index_s = (after.end_sample - before.end_sample) / sensor.radio.info.sample_rate_hz
    assert by_index_s == pytest.approx((after.time_ns - before.time_ns) / 1e9, abs=0.25)
    assert by_index_s > 0.3


def test_an_outage_cuts_a_transmission_short(start):
    sensor = start()
    sensor.healthy()
    sensor.radio.alter = changed(lambda samples: np.add(samples, 4 * samples[0], samples))
    for _ in range(100):
        sensor.decision("occupied")
    sensor.radio.fault = "absent"
    assert sensor.wait_for(lambda m: isinstance(m, Event) and m.kind == "end").cut_short


def test_a_radio_that_comes_back_changed_gets_a_new_pipeline(start):
    sensor = start()
    sensor.healthy()
    sensor.radio.fault = "absent"
    sensor.status(lambda status: status.source.state == "lost")
    sensor.radio.info, sensor.radio.fault = replace(sensor.radio.info, center_hz=200e6), None
    assert sensor.decision("idle").center_hz == 200e6
    assert_unbroken(sensor.decisions)


def test_samples_that_the_radio_loses_or_sets_aside_are_told_apart(start):
    sensor = start()
    sensor.healthy()
    size, jumps = sensor.radio.block, []

    def jump(block):
        jumps.append(block)
        unusable = 3 * size if len(jumps) == 1 else 0
        return replace(block, first_sample=block.first_sample + 10 * size, unusable=unusable)

    sensor.radio.alter = jump
    status = sensor.status(lambda status: "source_loss" in status.problems)
    assert (status.samples.dropped, status.samples.overload) == (7 * size, 0)
    (gap,) = [d for d in sensor.decisions if d.end_sample - d.start_sample > size]
    assert (gap.state, gap.end_sample - gap.start_sample) == ("unknown", 10 * size)


def test_signs_of_life_are_unknown_but_keep_the_connection(start):
    sensor = start(silence_s=1)
    sensor.healthy()
    sensor.radio.alter = lambda b: IQBlock(b.samples[:, :0], b.end_sample, 4096, "calibrating")
    for _ in range(3):
        sensor.status(lambda status: status.summary == "waiting: calibrating")
    assert sensor.decisions[-1].state == "unknown"
    sensor.radio.alter = lambda block: block
    status = sensor.healthy()
    assert (status.source.failures, status.samples.dropped) == (0, 0)


def test_a_low_sample_rate_is_named(start, monkeypatch):
    monkeypatch.setattr(clock, "_PERIOD_S", 0.3)
    sensor = start()
    sensor.radio.speed = 0.5
    status = sensor.status(
        lambda s: s.source.measured_rate_hz == pytest.approx(125e3, rel=0.05) and s.problems
    )
    assert "of the 0.25 MS/s promised" in status.problems["low_rate"]
    assert sensor.metric("sensord_problem", kind="low_rate") == 1


def test_a_high_sample_rate_is_named_and_the_clock_is_not_blamed(start, monkeypatch, caplog):
    monkeypatch.setattr(clock, "_PERIOD_S", 0.3)
    sensor = start()
    sensor.radio.speed = 4
    status = sensor.status(lambda status: "high_rate" in status.problems)
    assert "not the 0.25 promised" in status.problems["high_rate"]
    assert sensor.metric("sensord_problem", kind="high_rate") == 1
    # The history stores the time that comes twice, as runs that overlap.
    wait_until(lambda: "history: storing in" in caplog.text)
    wait_until(lambda: len(query(default_path(status.sensor), "SELECT id FROM runs")) > 1)
    assert not sensor.metric("sensord_history_failures_total")
    assert not warnings(caplog, "clock")


def test_a_buffer_that_repeats_out_of_step_with_the_blocks_is_unknown(start):
    sensor = start()
    sensor.healthy()
    stuck = MemoryRadio(loop=12_500)
    sensor.radio.alter = lambda block: replace(block, samples=stuck.samples_at(block.first_sample))
    sensor.status(lambda status: "repeated" in status.problems and not status.healthy)
    assert sensor.wait_for(lambda m: isinstance(m, Decision)).state == "unknown"


@pytest.mark.parametrize("value", [0, 0.25, np.nan])
def test_dead_antennas_are_named_and_the_rest_carry_on(start, caplog, value):
    sensor = start()
    sensor.healthy()
    sensor.radio.alter = changed(lambda samples: samples[1].fill(value))
    status = sensor.status(lambda status: "dead_antenna" in status.problems and status.healthy)
    assert status.problems["dead_antenna"].startswith("dead antenna 1: ")
    assert sensor.metric("sensord_antenna_dead", antenna="0") == 0
    assert sensor.metric("sensord_antenna_dead", antenna="1") == 1
    sensor.wait_for(lambda m: isinstance(m, Event) and m.kind == "start")

    sensor.radio.alter = changed(lambda samples: samples.fill(value))
    status = sensor.status(lambda status: not status.healthy)
    assert status.summary.startswith("dead antennas 0, 1: ")
    assert sensor.get("/healthz")[0] == 503
    assert sensor.wait_for(lambda m: isinstance(m, Decision)).state == "unknown"

    sensor.radio.alter = lambda block: block
    sensor.status(lambda status: status.healthy and not any(a.dead for a in status.antennas))
    assert len(warnings(caplog, "dead")) == 1


def test_clipping_is_measured_and_named(start, caplog):
    sensor = start()
    sensor.radio.alter = changed(lambda samples: samples[0, ::64].fill(1 + 1j))
    status = sensor.status(lambda status: len(sensor.decisions) > 300)
    assert status.problems["clipping"].startswith("clipping on antenna 0: lower the gain")
    assert [a.clipped for a in status.antennas] == pytest.approx([1 / 64, 0], rel=0.1)
    assert status.antennas[1].power_dbfs == pytest.approx(NOISE_DBFS, abs=1)
    assert len(warnings(caplog, "clipping")) == 1


def test_clipping_that_only_the_radio_sees_is_named(start):
    sensor = start()
    sensor.radio.alter = lambda block: replace(block, clipping=(1,))
    status = sensor.status(lambda status: "clipping" in status.problems)
    assert "antenna 1" in status.problems["clipping"]
    assert [antenna.clipping for antenna in status.antennas] == [False, True]


@pytest.mark.parametrize("error", [InputError("wrong setting"), ZeroDivisionError()])
def test_what_no_reconnection_cures_ends_the_daemon(start, error):
    def fail(_):
        raise error

    sensor = start()
    sensor.healthy()
    sensor.radio.alter = fail
    last = sensor.status(lambda status: status.source.state == "stopped")
    assert [channel.state for channel in last.channels] == ["unknown"]
    assert sensor.outcome.exception(60) is error


def test_channels_of_unlike_timing_are_each_counted_and_samples_only_once(start):
    plan = [("high", 100.05e6, 25e3), ("wide", 100e6, 50e3), ("low", 99.95e6, 25e3)]
    entry = '[[channels]]\nname = "{}"\ncenter_hz = {}\nbandwidth_hz = {}\n'
    sensor = start("absent", "".join(entry.format(*channel) for channel in plan))
    sensor.status(lambda status: True)  # subscribed, so the first decisions are heard too
    sensor.radio.fault = None
    status = sensor.status(lambda status: min(c.observed_s for c in status.channels) > 0.5)
    for channel in status.channels:
        known = [d for d in sensor.decisions if d.channel == channel.name and d.state != "unknown"]
        samples = sum(d.end_sample - d.start_sample for d in known)
        assert channel.observed_s == pytest.approx(samples / 250e3, abs=1e-5)
    assert status.samples.classified == round(status.channels[0].observed_s * 250e3)
