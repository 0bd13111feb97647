"""Clipping and spectra, from samples through the history to the report."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sensord.dsp.levels import MOST_POSSIBLE
from sensord.frames import Channel, IQBlock, Sought, StreamInfo, Tuning
from sensord.history.meter import Meter
from sensord.history.reader.grid import CLIPPED
from sensord.report.figures import read_report
from sensord.report.page import render_html
from sensord.report.spectrum import COLUMNS
from sensord.scan.tuning.stream import ScanInfo, TunedBlock
from tests.support.history import batch, found, open_sink, query

RATE = 512_000
INFO = StreamInfo(antennas=1, sample_rate_hz=RATE, center_hz=100e6)
NOISE_DBFS = -40 + 10 * np.log10(1.5 / 1024)
"""In a Hann window's bandwidth."""


def noise(count, antennas=1):
    values = np.random.default_rng(count).normal(0, 0.01 / 2**0.5, (antennas, 2 * count))
    return values.astype(np.float32).view(np.complex64)


def tone(offset_hz, dbfs, count):
    return 10 ** (dbfs / 20) * np.exp(2j * np.pi * offset_hz / RATE * np.arange(count))


def play(sink, block, tuning=INFO.tuning, density=1e-4, **more):
    """``density`` is the floor, as the noise model would give it."""
    more["floor"] = np.full(512, density)
    channels = (Channel(f"{tuning.center_hz:.0f}", tuning.center_hz, 1e5),)
    sink.samples(block)
    decisions = batch(block.first_sample, [block.samples.shape[1]], [[1]], channels)
    sink.write(replace(found([decisions], **more), tuning=tuning))


def levels_at(spectrum, hz):
    """The floor, mean and peak."""
    at = int(COLUMNS * spectrum.axis.place(hz))
    return spectrum.levels_db[:, at - 1 : at + 2].max(axis=1)


def test_floor_mean_and_peak_are_those_of_the_signals(tmp_path):
    """A carrier, one that is on a quarter of the time, and a burst of noise over the whole band."""
    samples = noise(4 * RATE)
    samples[0] += tone(-100e3, -20, 4 * RATE) + 0.05
    samples[0, :RATE] += tone(150e3, -30, RATE)
    samples[0, 3 * RATE :] += 3 * noise(RATE)[0]
    with open_sink(path := tmp_path / "h.sqlite", INFO) as sink:
        for first in range(0, 4 * RATE, 50_000):
            play(sink, IQBlock(samples[:, first : first + 50_000], first), full_scale_dbm=-10.0)
    report = read_report(path)
    spectrum, floor = report.spectrum, NOISE_DBFS - 10
    assert (report.unit, spectrum.bandwidth_hz) == ("dBm", 750)
    assert levels_at(spectrum, 99.9e6) == pytest.approx([floor, -30, -30], abs=0.7)
    assert levels_at(spectrum, 100.15e6) == pytest.approx([floor, -46, -40], abs=0.7)
    assert levels_at(spectrum, 100e6)[1] == pytest.approx(floor + 10 * np.log10(3.25), abs=0.7)
    assert query(path, "SELECT sum(clipped_us) FROM tuning_slots") == [(0,)]


def test_a_scan_keeps_each_steps_own_band_and_clipping_and_no_spur(tmp_path):
    low, shifted, high = tunings = [Tuning(hz, RATE) for hz in (100e6, 100.01e6, 400e6)]
    with open_sink(path := tmp_path / "h.sqlite", ScanInfo.over(INFO, tuple(tunings))) as sink:
        for visit, tuning in enumerate([low, high, shifted, high]):
            samples, middle_hz = noise(RATE // 4), round(tuning.center_hz, -6)
            if tuning == high:
                samples[0, : RATE // 10] = 1
            else:
                samples[0] += tone(100.05e6 - tuning.center_hz, -20, RATE // 4)
            samples[0, RATE // 10 :] += tone(-80e3, -30, RATE // 4 - RATE // 10)
            block = TunedBlock(samples, visit * RATE // 2, tuning=tuning)
            sought = Sought(middle_hz - 150e3, middle_hz + 150e3)
            play(sink, block, tuning, sought=sought, spurs_hz=[tuning.center_hz - 80e3])
    report = read_report(path)
    assert report.spectrum.axis.segments == [(99.85e6, 100.15e6), (399.85e6, 400.15e6)]
    assert levels_at(report.spectrum, 100.05e6)[1] == pytest.approx(-20, abs=0.2)
    assert levels_at(report.spectrum, 99.92e6)[1] < NOISE_DBFS + 2
    assert report.total.sums[CLIPPED, 0] == pytest.approx([0, 0, 0.2, 0.2])


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 200_000), max_size=12))
def test_the_readings_do_not_depend_on_the_blocks(cuts):
    samples = noise(200_000)
    samples[0, 64_000:70_400] = -1j

    def read(edges):
        meter, firsts = Meter(INFO), [0, *edges]
        blocks = map(IQBlock, np.split(samples, edges, axis=1), firsts)
        return [reading for block in blocks for reading in meter.push(block)] + meter.flush()

    whole, cut = read([]), read(sorted(cuts))
    np.testing.assert_array_equal(*(np.vstack([r.powers for r in each]) for each in (whole, cut)))
    assert sum(reading.clipped_samples for reading in whole) == 6400
    assert 6400 <= sum(reading.clipped_samples for reading in cut) <= 6400 + 64 * len(cuts)


@pytest.mark.parametrize("dead", [0, np.nan])
def test_a_dead_antenna_gives_way_to_the_next(dead):
    samples, meter = noise(RATE // 2, antennas=2), Meter(replace(INFO, antennas=2))
    samples[0] = dead
    first, second, *_ = meter.push(IQBlock(samples, 0))
    assert not len(first.powers)
    assert 10 * np.log10(second.powers.mean()) == pytest.approx(NOISE_DBFS, abs=0.1)


@pytest.mark.parametrize("scale", [1e-30, 1e-12, 1e14, 1e25])
@pytest.mark.parametrize("samples", [noise(20_000), tone(64e3, 0, 20_000)[np.newaxis]])
def test_samples_of_any_scale_leave_the_history_working(tmp_path, samples, scale):
    with open_sink(path := tmp_path / "h.sqlite", INFO) as sink:
        play(
            sink,
            IQBlock((scale * samples).astype(np.complex64), 0),
            density=1e-4 * min(scale, MOST_POSSIBLE) ** 2,
        )
    assert not sink.problem and "<h2>Spectrum" in render_html(read_report(path))


def test_a_radio_that_says_it_was_overdriven_is_believed():
    meter = Meter(INFO)
    meter.push(IQBlock(noise(5000), 0, clipping=(0,)))
    assert [reading.clipped_samples for reading in meter.flush()] == [5000]
