"""Signals that are always on, lie on each other, or must stay apart."""

import msgspec
import pytest

import sensord
from benchmarks.detection.bench import Bench
from benchmarks.signals import air, scenes
from sensord.sim import Emitter, Simulator
from sensord.sim.impairments import NoiseStep

START, END, TOTAL = 400_000, 700_000, 1_000_000
BURST = {"bursts": ((START, END),)}


def emitter(waveform, offset_hz, width_hz, snr_db, **settings):
    widths = {"bandwidth_hz": width_hz, "noise_bandwidth_hz": width_hz}
    return Emitter(waveform=waveform, offset_hz=offset_hz, snr_db=snr_db, **widths, **settings)


def found(*emitters, antennas=1, total=TOTAL, rate_hz=scenes.RATE_HZ, **faults):
    receiver = msgspec.structs.replace(scenes.FAULTY_RECEIVER, **faults)
    scene = scenes.scene_of(antennas, [], 3, receiver)
    scene = msgspec.structs.replace(scene, sample_rate_hz=rate_hz, emitters=emitters)
    signals = scenes.signals_in(Simulator(scene).blocks(total), scene.info)
    return sorted(signals, key=lambda signal: (signal.start_sample, signal.center_hz))


def span(signal):
    return pytest.approx((signal.start_sample, signal.end_sample), abs=2000)


@pytest.mark.parametrize(
    "steady",
    [
        emitter("fm", 0, 12e3, 25),
        emitter("qpsk-rrc", 5e5, 200e3, 3),
        emitter("ofdm", 0, 1.9e6, 15),
        emitter("carrier", 300, None, 10),
        emitter("carrier", -100, None, 0),
    ],
    ids=["on DC", "faint", "wide", "beside DC", "close to DC"],
)
def test_what_is_always_on_starts_once(steady):
    (signal,) = found(steady)
    assert (span(signal), signal.cut_short) == ((0, TOTAL), True)
    assert signal.steady_line == (steady.waveform == "carrier")


def test_a_faint_station_outlasts_the_review_of_the_floor():
    station = emitter("qpsk-rrc", 12e3, 10e3, 5)
    (signal,) = found(station, rate_hz=48e3, total=1_500_000, spurs=())
    assert span(signal) == (0, 1_500_000)


def test_a_lasting_rise_of_the_noise_is_given_up_as_unknown():
    step = NoiseStep(sample=100_000, change_db=8)
    (signal,) = found(rate_hz=48e3, total=1_500_000, spurs=(), noise_steps=(step,))
    assert signal.ended_by == "unknown" and signal.duration_s < 11


@pytest.mark.parametrize("antennas", [1, 5])
@pytest.mark.parametrize(
    "faults",
    [{"hop_db": 2.5}, {"gain_step_db": 3}, {"hump_db": 6, "passband": 0.8}, {"ambient_db": 0}],
    ids=lambda faults: next(iter(faults)),
)
def test_what_a_receiver_makes_is_no_signal(faults, antennas):
    assert found(antennas=antennas, **faults) == []


def test_a_carrier_that_comes_on_the_centre_is_not_taken_for_dc():
    (signal,) = found(emitter("carrier", 0, None, 10, **BURST))
    assert (span(signal), signal.steady_line) == ((START, END), True)


@pytest.mark.parametrize(
    ("under", "over"),
    [
        (emitter("carrier", 3e5, None, 0), emitter("fsk", 3e5, 100e3, 25, **BURST)),
        (emitter("ofdm", 3e5, 600e3, 8), emitter("fm", 4e5, 12e3, 30, **BURST)),
    ],
    ids=["line", "wide"],
)
def test_a_steady_signal_neither_hides_a_packet_nor_prolongs_it(under, over):
    assert [span(signal) for signal in found(under, over)] == [(0, TOTAL), (START, END)]


@pytest.mark.parametrize("antennas", [1, 5])
def test_a_raster_that_starts_together_stays_apart(antennas):
    centres_hz = [(n - 7.5) * 100e3 for n in range(16)]
    signals = found(*(emitter("fm", hz, 12e3, 20) for hz in centres_hz), antennas=antennas)
    assert sorted(signal.center_hz for signal in signals) == pytest.approx(centres_hz, abs=2e3)


@pytest.mark.parametrize(("pause_s", "signals"), [(0.009, 1), (0.014, 2)])
def test_a_pause_of_over_10_ms_splits_a_signal(pause_s, signals):
    bursts = (START, 500_000), (500_000 + round(pause_s * scenes.RATE_HZ), END)
    assert len(found(emitter("fsk", -4e5, 50e3, 15, bursts=bursts))) == signals


def test_ignored_ranges_and_least_levels_leave_signals_out():
    emitters = [
        emitter("fsk", hz, 50e3, db, **BURST) for hz, db in [(-6e5, 5), (2e5, 25), (7e5, 25)]
    ]
    iq = Simulator(scenes.scene_of(1, emitters, 3)).read(TOTAL)
    options = {"sample_rate_hz": scenes.RATE_HZ, "min_snr_db": 15, "ignore": [(6e5, 8e5)]}
    (signal,) = sensord.detect(iq, signals=True, **options).signals
    assert signal.center_hz == pytest.approx(2e5, abs=2e3)


@pytest.mark.parametrize(
    ("file", "count"),
    [
        ("pluto2ch_noise_700M.sigmf-meta", 0),
        ("dmr_call_48k.sigmf-meta", 1),
        ("pluto2ch_srs_a.sigmf-meta", 2),  # the bursts, and the carrier beside DC
        ("air/lte_tdd_2360M_19200k.cs8", 1),
        ("air/remote_and_lines_250k.cu8", 3),
    ],
)
def test_real_air_is_not_broken_into_fragments(recordings, file, count):
    assert len(air.signals_of(recordings / file, Bench())) == count
