"""Channels and signals read one noise model, and agree on floors of every shape."""

import numpy as np
import pytest

from benchmarks.detection import field, floors
from sensord import Sensor, detect
from sensord.frames import IQBlock, State, join_batches
from sensord.sim import Emitter, Hump, NoiseStep, Receiver, Scene, Simulator, Traffic
from tests.support.benchmark import check
from tests.support.scenes import burst, samples_of


@pytest.mark.parametrize("case", floors.CASES, ids=lambda case: case.name)
def test_on_simulated_floors(case):
    check(case, 1)


@pytest.mark.usefixtures("recordings")
@pytest.mark.parametrize("case", field.CASES, ids=lambda case: getattr(case, "file", "cells"))
def test_on_real_floors(case):
    check(case, 1)


@pytest.mark.parametrize("antennas", [1, 2])
def test_decisions_do_not_depend_on_whether_signals_are_sought(antennas):
    receiver = Receiver(
        humps=(Hump(offset=0.2, width=0.3, height_db=6),),
        noise_steps=(NoiseStep(sample=300_000, change_db=5),),
    )
    station = Emitter(waveform="fm", snr_db=-8, offset_hz=-3e5, bandwidth_hz=5e4)
    samples = samples_of(antennas, 1500, station, burst(100, 140), receiver=receiver)

    def decided(signals):
        # At this rate the rise outlasts the 10 s after which both review it with a new survey.
        sensor = Sensor(sample_rate_hz=1e5, antennas=antennas, channels=8, signals=signals)
        findings = [sensor.push(IQBlock(samples, 0)), sensor.pause()]
        (batch,) = join_batches(batch for part in findings for batch in part.decisions)
        return batch.state, batch.score

    for alone, with_signals in zip(decided(False), decided(True), strict=True):
        np.testing.assert_array_equal(alone, with_signals)


@pytest.mark.parametrize("pilots_db", [-4, -3])
def test_the_pilots_between_a_cells_packets_are_not_taken_for_noise(pilots_db):
    band = {"bandwidth_hz": 9e6, "noise_bandwidth_hz": 9e6}
    packets = Traffic(on_samples=19_200, off_samples=19_200, law="periodic")
    emitters = (
        Emitter(waveform="cell", snr_db=pilots_db, **band),
        Emitter(waveform="ofdm", snr_db=3, traffic=packets, **band),
    )
    blocks = Simulator(Scene(sample_rate_hz=19.2e6, emitters=emitters)).blocks(1_500_000)
    samples = np.hstack([block.samples for block in blocks])
    result = detect(samples, sample_rate_hz=19.2e6, channels=16)
    assert np.mean(result.state[:, 5:11] == State.OCCUPIED) > 0.9


def test_a_wide_signal_that_has_gone_does_not_join_later_ones():
    cell = Emitter(waveform="cell", snr_db=6, bandwidth_hz=8e5, bursts=((0, 200_000),))
    later = [
        burst(400, 500, 0, waveform="qpsk-rrc", offset_hz=offset_hz, bandwidth_hz=4e4)
        for offset_hz in (-2.8e5, 2.8e5)
    ]
    sensor = Sensor(sample_rate_hz=1e6, channels=16, window=256)
    findings = [sensor.push(IQBlock(samples_of(1, 600, cell, *later), 0)), sensor.pause()]
    (batch,) = join_batches(batch for part in findings for batch in part.decisions)
    assert sensor.pipeline.survey.spans
    assert (batch.state[5:45, 3:13] == State.OCCUPIED).all()
    during = np.mean(batch.state[102:122] == State.OCCUPIED, axis=0)
    assert np.flatnonzero(during > 0.2).tolist() == [3, 12]
