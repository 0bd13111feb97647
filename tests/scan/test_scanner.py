"""Scans of a simulated band at 600 kS/s, where a step covers about 420 kHz."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from msgspec import structs

from sensord.config.plans import ChannelSpec
from sensord.config.scan import ScanConfig
from sensord.config.settings import SignalsConfig
from sensord.emitters.grouping import Emitters
from sensord.frames import State, join_batches
from sensord.sim import NoiseStep, Traffic, coverage
from tests.support.scan import (
    CENTER_HZ,
    analysed,
    blocks_of,
    configured,
    emitter,
    faulty_receiver,
    scanned,
)

RATE, WIDTH, COUNT = 600e3, 25e3, 48
RASTER = ChannelSpec(first_center_hz=CENTER_HZ, spacing_hz=WIDTH, count=COUNT, window=256)
BRISK = ScanConfig(dwell_s=0.2)
BURSTY = Traffic(on_samples=40_000, off_samples=80_000)


@pytest.fixture(scope="module")
def band():
    """Emitters on both sides of a seam, on each of a step's centres, and a carrier at -3 dB."""
    plan = scanned(configured([], [RASTER], scan=BRISK), 0).scanner.plan
    seam = plan.channels.index(plan.steps[1].parts[0].channel)
    centres = [round((t.center_hz - CENTER_HZ) / WIDTH) for t in plan.steps[2].tunings]
    steady = {seam - 1: (30, "fm"), seam: (6, "qpsk-rrc"), 3: (-3, "carrier")}
    steady |= {row: (10, "carrier") for row in centres}
    emitters = [emitter(CENTER_HZ + row * WIDTH, WIDTH, *kind) for row, kind in steady.items()]
    emitters.append(emitter(CENTER_HZ + 12 * WIDTH, WIDTH, 20, traffic=BURSTY))
    config = configured(emitters, [RASTER], scan=BRISK)
    return config, scanned(config, 12), list(steady)


def test_emitters_are_in_their_channels_and_the_receivers_faults_in_none(band):
    _, run, steady = band
    occupancy = run.occupancy()
    assert occupancy[steady].min() > 0.95 and 0.2 < occupancy[12] < 0.6
    assert np.delete(occupancy, [*steady, 12]).max() <= 0.005
    spurs = np.array(run.scanner.receiver.spurs)
    assert all(abs(spurs - at).min() < 2e-4 for at in (0.13, -0.218, -0.042))
    assert all(abs((line.center_hz - CENTER_HZ + 300) % WIDTH) < 600 for line in run.sensor.lines)


def test_what_is_on_at_each_visit_is_one_event(band):
    _, run, steady = band
    events = Counter(run.sensor.channels.index(event.channel) for event in run.ended())
    assert events.pop(12) > 5
    assert events == dict.fromkeys(steady, 1)
    starts = [e.id for part in run.findings for e in part.events if e.kind == "start"]
    assert sorted(starts) == sorted(event.id for event in run.ended())


def test_time_away_is_unknown_and_no_time_counts_twice(band):
    _, run, _ = band
    plan = run.scanner.plan
    for batch in join_batches(run.batches):
        np.testing.assert_array_equal(batch.start_sample[1:], batch.end_sample[:-1])
        assert batch.start_sample[0] == 0 and not batch.state[-1].any()
        heard = batch.new_samples @ (batch.state != State.UNKNOWN) / run.sensor.end_sample
        expected = [plan.heard()[channel] for channel in batch.channels]
        np.testing.assert_allclose(heard, expected, rtol=0.25)


def test_findings_do_not_depend_on_how_the_stream_is_cut(band):
    def recut(stream):
        yield next(stream)
        for block in stream:
            cut = block.samples.shape[1] // 3
            yield replace(block, samples=block.samples[:, :cut])
            yield replace(
                block, samples=block.samples[:, cut:], first_sample=block.first_sample + cut
            )

    config = band[0]
    whole, cut = scanned(config, 2), analysed(config, recut(blocks_of(config, 2)))
    assert whole.ended() == cut.ended()
    for ours, theirs in zip(whole.batches, cut.batches, strict=True):
        np.testing.assert_array_equal(ours.score, theirs.score)


def test_a_transmitter_that_stops_while_the_radio_is_away_ends_where_it_was_last_heard():
    config = configured(
        [emitter(CENTER_HZ, WIDTH, 15, bursts=((0, 1_800_000),))], [RASTER], scan=BRISK
    )
    run = scanned(config, 5)
    heard = next(b for b in join_batches(run.batches) if b.group.rows[0] == 0)
    (event,) = run.ended()
    assert event.end_sample == heard.end_sample[heard.state[:, 0] == State.OCCUPIED][-1]
    reported = next(n for n, part in enumerate(run.findings) if event in part.events)
    assert reported < 0.85 * len(run.findings)


def test_a_channel_wider_than_the_radio_is_judged_from_its_parts():
    """Featureless signals fill whole tunings, at the end of the range too, and one is narrow."""
    width = 1.6e6
    emitters = [
        emitter(CENTER_HZ, width, 15, "noise", fill=0.95),
        emitter(CENTER_HZ + 2 * width, width, 6, "noise", fill=0.95),
        emitter(CENTER_HZ + 3.3 * width, 50e3, 20, "fm"),
    ]
    channels = ChannelSpec(first_center_hz=CENTER_HZ, spacing_hz=width, count=5)
    run = scanned(configured(emitters, [channels], scan=ScanConfig(dwell_s=0.08)), 9)
    np.testing.assert_allclose(run.occupancy(after_s=5), [1, 0, 1, 1, 0], atol=0.005)
    events = {event.channel.name: event for event in run.ended()}
    assert (len(run.ended()), sorted(events)) == (3, ["ch1", "ch3", "ch4"])
    assert events["ch1"].snr_db == pytest.approx(15, abs=2)
    assert events["ch1"].bandwidth_hz == width


def test_a_burst_that_opens_a_visit_needs_at_most_1_db_more_than_one_in_its_middle():
    """In a channel that fills its tuning, where nothing else tells the noise's level."""
    width, window = 400e3, 1536
    channels = [ChannelSpec(center_hz=CENTER_HZ + hz, bandwidth_hz=width) for hz in (0, 5e6)]
    quiet = scanned(configured([], channels, scan=BRISK), 14)
    heard = next(b for b in join_batches(quiet.batches) if b.group.rows[0] == 0)
    known = heard.state[:, 0] > 0
    openings = heard.start_sample[1:][known[1:] & ~known[:-1]][6:].tolist()
    found = []
    for delay, snr_db in (0, -7), (30 * window, -8):
        bursts = tuple((first + delay, first + delay + 20 * window) for first in openings)
        sent = emitter(CENTER_HZ, width, snr_db, "noise", fill=0.95, bursts=bursts)
        run = scanned(configured([sent], channels, scan=BRISK), 14)
        heard = next(b for b in join_batches(run.batches) if b.group.rows[0] == 0)
        inside = (heard.state[:, 0] > 0) & (
            coverage(bursts, heard.start_sample, heard.end_sample + 1) > 0.9
        )
        found.append(np.mean(heard.state[inside, 0] == State.OCCUPIED))
    assert found[0] >= found[1] > 0.8


def signals_of(emitters, seconds, span_hz=1.26e6, max_per_s=200, **source):
    scan = ScanConfig((f"{CENTER_HZ:.0f}:{CENTER_HZ + span_hz:.0f}",), dwell_s=0.2)
    config = configured(emitters, signals=SignalsConfig(max_per_s), scan=scan, **source)
    run, found = scanned(config, seconds), Emitters()
    for findings in run.findings:
        found.add(findings)
    return run, sorted(found.result().emitters, key=lambda emitter: emitter.center_hz)


def test_a_duty_cycle_holds_on_a_seam_and_on_dc():
    """The first is heard from two steps, and the second at only one of its step's tunings."""
    steps = signals_of([], 0)[0].scanner.plan.steps
    places = steps[1].low_hz, steps[2].tunings[0].center_hz
    quarter = Traffic(on_samples=10_240, off_samples=30_720, law="periodic")
    _, found = signals_of([emitter(hz, 1e4, 20, traffic=quarter) for hz in places], 6)
    np.testing.assert_allclose([x.center_hz for x in found], places, rtol=0, atol=500)
    np.testing.assert_allclose([x.duty_cycle for x in found], 0.25, atol=0.04)


def test_a_signal_wider_than_the_radio_is_one_with_its_whole_band_and_level():
    sent = emitter(CENTER_HZ + 1.26e6, 1.2e6, 12, "noise", fill=1)
    run, _ = signals_of([sent], 4, span_hz=2.52e6)
    wide = max(run.ended("signals"), key=lambda signal: signal.duration_s)
    assert (wide.center_hz, wide.bandwidth_hz) == pytest.approx((441.26e6, 1.2e6), abs=1e5)
    assert wide.level_dbfs == pytest.approx(-28 + 3 + 12, abs=1.5)
    assert wide.duration_s > 3 and wide.away_share > 0.5


def test_a_flood_is_bounded_over_all_the_tunings():
    brief = Traffic(on_samples=2048, off_samples=10_240, law="periodic")
    run, _ = signals_of([emitter(CENTER_HZ + 1e5, 5e4, 20, traffic=brief)], 3, 4e5, max_per_s=2)
    assert len(run.ended("signals")) <= 2 * (3 + 2)
    assert sum(findings.omitted_signals for findings in run.findings) > 100


@pytest.mark.parametrize("change_db", [3, 8])
def test_a_rise_of_the_noise_at_every_tuning_is_soon_the_floor(change_db):
    step = NoiseStep(sample=1_300_000, change_db=change_db)
    receiver = structs.replace(faulty_receiver(RATE), noise_steps=(step,))
    run = scanned(configured([], [RASTER], scan=BRISK, receiver=receiver), 6)
    assert run.occupancy(after_s=4.5).max() < 0.03
