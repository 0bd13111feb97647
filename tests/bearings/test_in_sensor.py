"""Bearings of a stream: updates, beacons, dead antennas and scans."""

from dataclasses import replace

import numpy as np
import pytest

import sensord
from benchmarks.bearings.waves import CENTER_HZ, LEAD, RATE_HZ, Burst, Circle, detect, on_air
from sensord.config.array import ArrayConfig
from sensord.config.plans import ChannelSpec
from sensord.errors import InputError
from sensord.frames import StreamInfo
from tests.support import scan

CIRCLE = Circle(30)
MISCABLED = Circle(30, np.exp(1j * np.array([0, 2.0, -1.0, 0.5, 3.0])))
PLUTO = StreamInfo(5, RATE_HZ, CENTER_HZ, hardware="Analog Devices PlutoSDR Rev.C")
BEACON = {"beacons": [{"center_hz": CENTER_HZ - 312.5e3, "bearing_deg": 300}]}


def burst(start, length, bearing_deg, offset_hz=187.5e3, circle=CIRCLE):
    response = circle.response(bearing_deg, offset_hz)
    return Burst(start, length, bearing_deg, response, 10, offset_hz, 50e3)


def run(iq, block, info=None, array=CIRCLE.table):
    info = info or replace(PLUTO, hardware="")
    sensor = sensord.Sensor(info, channels=8, signals=True, array=array)
    found = sensor.push(iq[:, :0])
    for at in range(0, iq.shape[1], block):
        found.extend(sensor.push(iq[:, at : at + block]))
    found.extend(sensor.pause())
    return sensor, found


def bearings(*lists):
    return {(x.id, x.end_sample): x.bearing for reports in lists for x in reports if x.bearing}


def test_a_transmitter_that_moves_is_followed_however_the_blocks_are_cut():
    moving = [burst(LEAD, 10**6 - LEAD, 50), burst(10**6, 1_150_000, 140)]
    iq = on_air(moving, np.random.default_rng(1))
    (_, found), (_, other) = run(iq, 100_003), run(iq, 1 << 17)
    for is_event in True, False:
        updates = [x.bearing.deg for x in found.ongoing if bool(x.channel) == is_event]
        assert updates == pytest.approx([50, 140], abs=2)
    assert [x.bearing.reason for x in found.events if x.bearing] == ["poor_fit"]
    assert bearings(found.events, found.signals, found.ongoing) == bearings(
        other.events, other.signals, other.ongoing
    )


def test_a_pluto_gives_bearings_only_from_its_beacon_until_it_stops():
    bursts = [
        burst(LEAD, 60_000, 80, circle=MISCABLED),
        burst(250_000, 100_000, 300, -312.5e3, MISCABLED),
        burst(560_000, 60_000, 80, circle=MISCABLED),
    ]
    iq = on_air(bursts, np.random.default_rng(2), LEAD)
    sensor, found = run(iq, 50_000, PLUTO, CIRCLE.table | BEACON)
    for reports in found.events, found.signals:
        before, _, after = (x.bearing for x in reports if x.bearing)
        assert before.reason == "uncalibrated" and after.deg == pytest.approx(80, abs=1)
    again = sensor.push(iq[:, 400_000:])
    assert [x.bearing.reason for x in again.events if x.bearing] == ["uncalibrated"]

    assert {b.reason for b in bearings(run(iq, 10**6, PLUTO)[1].events).values()} == {
        "uncalibrated"
    }
    trusted = run(iq, 10**6, PLUTO, CIRCLE.table | {"phase_repeats": True})[1]
    assert "uncalibrated" not in {b.reason for b in bearings(trusted.events).values()}


def test_dead_antennas_in_the_stream():
    iq = on_air([burst(LEAD, 60_000, 80)], np.random.default_rng(3), LEAD)
    iq[0] = 0
    result = detect(iq, CIRCLE.table, channels=8, signals=True)
    assert [x.bearing_deg for x in result.events + result.signals] == pytest.approx([80] * 2, abs=1)
    assert result.emitters[0].bearing_deg == pytest.approx(80, abs=1)
    iq[1:3] = np.nan
    result = detect(iq, CIRCLE.table, channels=8, signals=True)
    reasons = [(x.bearing_deg, x.bearing_reason) for x in result.events + result.signals]
    assert reasons == [(None, "too_few_antennas")] * 2


def test_a_transmitter_that_is_on_from_the_first_sample():
    iq = on_air([burst(0, 300_000, 222)], np.random.default_rng(4), 0)
    result = detect(iq, CIRCLE.table, channels=8, signals=True)
    assert [x.bearing_deg for x in result.events + result.signals] == pytest.approx(
        [222] * 2, abs=1
    )


def test_a_scan_sums_its_visits():
    center_hz, width_hz = 433.5e6, 25e3
    emitters = [scan.emitter(center_hz, width_hz, 15, direction_deg=70)]
    plan = [
        ChannelSpec(name=f"{n}", center_hz=center_hz + n * 1e6, bandwidth_hz=width_hz)
        for n in range(2)
    ]
    config = scan.configured(emitters, plan, antennas=3, array="circular")
    angle = 2 * np.pi * np.arange(3) / 3
    positions = (
        0.25 / np.sin(np.pi / 3) * np.c_[np.cos(angle), np.sin(angle)] * 299_792_458 / center_hz
    )
    config = replace(config, array=ArrayConfig(positions_m=tuple(map(tuple, positions))))
    heard = scan.scanned(config, 3.0)
    (event,) = heard.ended()
    updates = [x for findings in heard.findings for x in findings.ongoing]
    assert len(updates) > 1 and {x.id for x in updates} == {event.id}
    assert [x.bearing.deg for x in (*updates, event)] == pytest.approx(
        [70] * (len(updates) + 1), abs=2
    )


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"array": {"layout": "circular"}}, "with radius_m"),
        ({"array": {"layout": "linear", "radius_m": 1}}, "with spacing_m"),
        ({"array": {"positions_m": [[0, 0], [0, 0]]}}, "in one place"),
        ({"array": {"positions_m": [[0, 0], [0, 1]]}}, "has 2 antennas, and the source has 5"),
        ({"antennas": 1}, "two or more antennas"),
        ({"center_hz": None}, "need the frequency"),
    ],
)
def test_an_array_that_cannot_work_is_refused(options, complaint):
    usual = {"sample_rate_hz": 1e6, "center_hz": 1e8, "antennas": 5, "array": CIRCLE.table}
    with pytest.raises(InputError, match=complaint):
        sensord.Sensor(**usual | options)
