"""Known duty cycles at 0 dB, through the default detector and the history to the report."""

from dataclasses import replace

import numpy as np
import pytest

from sensord.config.file import load_config
from sensord.config.plans import equal_channels
from sensord.frames import State
from sensord.report.figures import read_report
from sensord.sensor import Sensor
from sensord.sim import TEST_RECEIVER, Emitter, Scene, Simulator, Traffic, coverage
from tests.support.history import ORIGIN_NS, open_sink

DUTY_CYCLES = (0.005, 0.9, 0.02, 0.7, 0.1, 0.5, 0.3, 0)
RATE = 1_000_000
WIDTH = RATE / len(DUTY_CYCLES)
WINDOW = 1024 * len(DUTY_CYCLES)
BLOCK = 50_000
RUNS = ((0, 14 * RATE), (15 * RATE, 24 * RATE))
GAP = range(7 * RATE, 7 * RATE + RATE // 2)


def emitter(index, duty):
    period = 3_300_000 + 170_003 * index
    on = round(duty * period)
    return Emitter(
        name=f"ch{index + 1}",
        waveform="qpsk-rrc",
        snr_db=0,
        noise_bandwidth_hz=WIDTH,
        offset_hz=(index + 0.5) * WIDTH - RATE / 2,
        bandwidth_hz=0.6 * WIDTH,
        start_sample=600_000 + 100_003 * index,
        traffic=Traffic(on_samples=on, off_samples=period - on, law="periodic", slot_samples=1),
    )


def survey(path, antennas, seed):
    """Return the scene, and the windows of each channel that were not unknown."""
    emitters = tuple(emitter(index, duty) for index, duty in enumerate(DUTY_CYCLES) if duty)
    scene = Scene(
        antennas=antennas, sample_rate_hz=RATE, emitters=emitters, receiver=TEST_RECEIVER, seed=seed
    )
    config = replace(load_config(None), channels=(equal_channels(len(DUTY_CYCLES)),))
    simulator, judged = Simulator(scene), {}
    for first, end in RUNS:
        simulator.read(first - simulator.position)
        sensor = Sensor(scene.info, config)
        sensor.origin_ns = ORIGIN_NS + first * 10**9 // RATE
        with open_sink(path, scene.info, driver="sim", flush_s=0.2) as sink:
            for block in simulator.blocks(end, BLOCK):
                if block.first_sample in GAP:
                    continue
                findings = sensor.push(replace(block, first_sample=block.first_sample - first))
                sink.write(findings)
                for batch in findings.decisions:
                    spans = first + np.c_[batch.start_sample, batch.end_sample]
                    for channel, state in zip(batch.channels, batch.state.T, strict=True):
                        judged.setdefault(channel.name, []).append(spans[state != State.UNKNOWN])
    return scene, {name: np.concatenate(spans) for name, spans in judged.items()}


def errors(path, antennas, seed):
    """Yield each channel's name, reported share, true share and allowance."""
    scene, judged = survey(path, antennas, seed)
    report, all_bursts = read_report(path), scene.bursts(RUNS[-1][1])
    listened = sum(end - first for first, end in RUNS) - len(GAP)
    for column, channel in enumerate(report.channels):
        starts, ends = judged[channel.name].T
        observed = (ends - starts).sum()
        assert 0.95 * listened < observed <= listened
        assert round(report.total.sums[0, 0, column] * RATE) == observed
        bursts = [burst for burst in all_bursts if burst.emitter.name == channel.name]
        truth = coverage(bursts, starts, ends).mean()
        allowed = 0.002 + len(bursts) * WINDOW / observed
        yield channel.name, report.total.occupancy[0, column], truth, allowed


@pytest.mark.parametrize("antennas", [1, 2])
def test_the_report_is_true_across_a_gap_and_a_restart(tmp_path, antennas):
    rows = list(errors(tmp_path / "survey.sqlite", antennas, seed=60))
    for name, reported, truth, allowed in rows:
        print(f"{name}: {truth:.2%} true, {reported - truth:+.2%} off, {allowed:.2%} allowed")
    assert len(rows) == len(DUTY_CYCLES)
    assert all(abs(reported - truth) <= allowed for _, reported, truth, allowed in rows)
