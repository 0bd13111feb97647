"""Samples that are far too large, as a damaged file or a bad buffer has them."""

import itertools

import numpy as np
import pytest

import sensord
from sensord.dsp.conditioning import Conditioner
from sensord.dsp.levels import measure_levels
from sensord.dsp.spectrum import spectrum_dbfs
from sensord.frames import IQBlock, StreamInfo
from sensord.history.meter import Meter
from sensord.sim import Emitter, Receiver, Scene, Simulator
from tests.support.covariance import noise

COUNT = 500_000
BURST = 400_000, 430_000
IMPOSSIBLE = [5e9, -1e15j, 1e20, 3e38 + 3e38j]


def stream(antennas):
    emitter = Emitter(waveform="ofdm", offset_hz=1.9e5, bandwidth_hz=4e4, bursts=(BURST,))
    scene = Scene(antennas=antennas, emitters=(emitter,), receiver=Receiver(noise_dbfs=-60))
    return Simulator(scene).read(COUNT)


def reports(samples, cuts=()):
    """The events and the signals that have ended."""
    sensor = sensord.Sensor(sample_rate_hz=1e6, antennas=len(samples), channels=8, signals=True)
    spans = itertools.pairwise([0, *cuts, COUNT])
    findings = [
        *(sensor.push(samples[:, start:end], start) for start, end in spans),
        sensor.pause(),
    ]
    return [
        [report for part in findings for report in getattr(part, kind) if report.kind == "end"]
        for kind in ("events", "signals")
    ]


def assert_the_burst_alone_is_found_late(samples):
    for found in reports(samples):
        late = [(r.start_sample, r.end_sample) for r in found if r.end_sample > 300_000]
        assert late == [pytest.approx(BURST, abs=8192)]


@pytest.mark.parametrize("antennas", [1, 3])
@pytest.mark.parametrize("at", [5, 50_000, 200_000])
def test_an_impossible_sample_gives_the_findings_of_a_nan_however_it_is_cut(antennas, at):
    samples, missing = stream(antennas), stream(antennas)
    samples[0, at], missing[0, at] = 1e20, np.nan
    assert reports(samples) == reports(samples, [at, at + 1, at + 100]) == reports(missing)
    assert_the_burst_alone_is_found_late(samples)


@pytest.mark.parametrize("value", IMPOSSIBLE)
@pytest.mark.parametrize(("count", "at"), [(100, 50), (3000, 100), (3003, 3002)])
def test_conditioning_turns_only_that_sample_into_nan(value, count, at):
    samples = noise(0, 2, count)
    samples[1, at], conditioner = value, Conditioner(2, count, image=False)
    given, expected = samples.copy(), samples.copy()
    expected[1, at] = np.nan
    np.testing.assert_array_equal(
        np.hstack([conditioner.push(samples), conditioner.flush()]), expected
    )
    np.testing.assert_array_equal(samples, given)


def test_floats_on_the_scale_of_32_bit_integers_are_possible():
    samples = (2**31 * np.exp(1j * np.arange(4096)))[np.newaxis].astype(np.complex64)
    np.testing.assert_array_equal(Conditioner(1, 0, image=False).push(samples), samples)
    assert measure_levels(samples)[0, :2] == pytest.approx([4096, 4096 * 2.0**62], rel=1e-5)


@pytest.mark.parametrize("value", IMPOSSIBLE)
def test_levels_and_spectra_leave_it_out_as_they_do_a_nan(value):
    def looks(samples):
        meter = Meter(StreamInfo(1, 1e5))
        return [reading.powers for reading in meter.push(IQBlock(samples, 0)) + meter.flush()]

    samples, missing = noise(0, 1, 30_000), noise(0, 1, 30_000)
    samples[0, 5300], missing[0, 5300] = value, np.nan
    for measure in measure_levels, spectrum_dbfs, looks:
        np.testing.assert_array_equal(measure(samples), measure(missing))


@pytest.mark.parametrize("antennas", [1, 3])
@pytest.mark.parametrize(
    ("size", "at", "length"),
    [
        *itertools.product([1e3, 1e9], [5, 50_000, 200_000], [1]),
        *itertools.product([1e3, 1e6, 1e9], [5, 50_000], [5000]),
        (1e9, 200_000, 5000),
    ],
)
def test_huge_samples_that_are_possible_leave_no_lasting_harm(antennas, size, at, length):
    samples = stream(antennas)
    samples[0, at : at + length] = size * np.exp(1j * np.angle(noise(1, 1, length)))
    assert_the_burst_alone_is_found_late(samples)
