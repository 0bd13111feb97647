"""Scans of a simulated band at 600 kS/s, where a step covers about 420 kHz."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from sensord.config.plans import ChannelSpec
from sensord.config.scan import ScanConfig
from sensord.frames import State, join_batches
from sensord.sim import Traffic, coverage
from tests.support.scan import CENTER_HZ, analysed, blocks_of, configured, emitter, scanned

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


def test_a_burst_that_opens_a_visit_is_found_as_well_as_one_in_its_middle():
    """In a channel that fills its tuning, where nothing else tells the noise's level."""
    width, window = 400e3, 1536
    channels = [ChannelSpec(center_hz=CENTER_HZ + hz, bandwidth_hz=width) for hz in (0, 5e6)]
    quiet = scanned(configured([], channels, scan=BRISK), 14)
    heard = next(b for b in join_batches(quiet.batches) if b.group.rows[0] == 0)
    known = heard.state[:, 0] > 0
    openings = heard.start_sample[1:][known[1:] & ~known[:-1]][6:].tolist()
    found = []
    for delay in 0, 30 * window:
        bursts = tuple((first + delay, first + delay + 20 * window) for first in openings)
        sent = emitter(CENTER_HZ, width, -8, "noise", fill=0.95, bursts=bursts)
        run = scanned(configured([sent], channels, scan=BRISK), 14)
        heard = next(b for b in join_batches(run.batches) if b.group.rows[0] == 0)
        inside = (heard.state[:, 0] > 0) & (
            coverage(bursts, heard.start_sample, heard.end_sample + 1) > 0.9
        )
        found.append(np.mean(heard.state[inside, 0] == State.OCCUPIED))
    assert found[0] > max(0.85, found[1] - 0.05)
