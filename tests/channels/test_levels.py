"""Levels and noise floors, against what the simulator was asked for."""

import numpy as np
import pytest

import sensord
from sensord.dsp.channelizer import make_banks
from sensord.dsp.channelizer.bank import Bank
from sensord.dsp.channelizer.fastconv import FastConvolutionBank
from sensord.dsp.channelizer.polyphase import PolyphaseBank
from sensord.frames import join_batches
from sensord.sim import Emitter, Receiver, Scene, Simulator

RATE_HZ, NOISE_DBFS, WINDOW = 1e6, -50.0, 256
PLANS = {
    Bank: {"channels": 1},
    PolyphaseBank: {"channels": 4},
    FastConvolutionBank: {"channels": [{"name": "a", "center_hz": 125e3, "bandwidth_hz": 230e3}]},
}


def heard(antennas, emitter, dead=(), receiver=None, **options):
    """The ends of the events, and all decisions, in the channel that holds 125 kHz."""
    receiver = receiver or Receiver(noise_dbfs=NOISE_DBFS)
    iq = Simulator(Scene(antennas=antennas, emitters=(emitter,), receiver=receiver)).read(200_000)
    iq[list(dead)] = 0
    sensor = sensord.Sensor(sample_rate_hz=RATE_HZ, antennas=antennas, window=WINDOW, **options)
    findings = sensor.push(iq)
    findings.extend(sensor.pause())
    column = int(np.argmin([abs(channel.center_hz - 125e3) for channel in sensor.channels]))
    channel, (batch,) = sensor.channels[column], join_batches(findings.decisions)
    ends = [e for e in findings.events if e.kind == "end" and e.channel == channel]
    return sensor, ends, batch.floor_dbfs[:, column]


def burst(snr_db, waveform="ofdm", bursts=((120_300, 160_000),)):
    return Emitter(
        snr_db=snr_db, waveform=waveform, offset_hz=125e3, bandwidth_hz=100e3, bursts=bursts
    )


@pytest.mark.parametrize("bank", PLANS)
@pytest.mark.parametrize(("antennas", "dead"), [(1, ()), (5, ()), (5, (0, 3))])
@pytest.mark.parametrize(("snr_db", "waveform"), [(0, "fm"), (10, "ofdm"), (35, "carrier")])
def test_level_and_floor_are_the_simulator_s(bank, antennas, dead, snr_db, waveform):
    sensor, (event,), floor_dbfs = heard(antennas, burst(snr_db, waveform), dead, **PLANS[bank])
    assert type(*make_banks(sensor.info, sensor.channels)) is bank
    assert event.level_dbfs == pytest.approx(NOISE_DBFS + snr_db, abs=0.5)
    expected_dbfs = NOISE_DBFS + 10 * np.log10(event.bandwidth_hz / RATE_HZ)
    np.testing.assert_allclose(floor_dbfs[np.isfinite(floor_dbfs)], expected_dbfs, atol=1)
    assert np.isfinite(floor_dbfs).mean() > 0.95


def test_the_level_is_the_mean_over_antennas_of_unequal_gain():
    receiver = Receiver(noise_dbfs=NOISE_DBFS, gain_spread_db=6, dc_db=0, coherence=0.05)
    _, (event,), _ = heard(5, burst(10), receiver=receiver, channels=4)
    gain_db = 10 * np.log10(np.mean(10 ** np.linspace(-0.6, 0.6, 5)))
    assert event.level_dbfs == pytest.approx(NOISE_DBFS + 10 + gain_db, abs=0.5)


def test_a_signal_that_is_always_on_has_its_level_and_the_floor_beside_it():
    _, (event,), floor_dbfs = heard(1, burst(15, bursts=None), channels=4)
    assert event.level_dbfs == pytest.approx(NOISE_DBFS + 15, abs=0.5)
    assert np.nanmedian(floor_dbfs) == pytest.approx(NOISE_DBFS - 6, abs=1)


def test_the_floor_of_what_cannot_be_judged_is_unknown():
    _, events, floor_dbfs = heard(1, burst(10), dead=[0])
    assert not events
    assert np.isnan(floor_dbfs).all()


@pytest.mark.parametrize(
    ("options", "events"),
    [
        ({"min_level_dbfs": -42}, 1),
        ({"min_level_dbfs": -38}, 0),
        ({"min_level_dbm": -62, "full_scale_dbm": -20}, 1),
        ({"min_level_dbm": -58, "full_scale_dbm": -20}, 0),
    ],
)
def test_a_least_level_leaves_weaker_transmissions_out(options, events):
    assert len(heard(1, burst(10), channels=4, **options)[1]) == events
