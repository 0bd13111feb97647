"""The noise floor and the account of signals, in the status and the metrics."""

from dataclasses import replace

import numpy as np
import pytest

from sensord.daemon.tally import LISTED_SIGNALS, SignalTally
from sensord.messages import SignalStatus
from tests.support.findings import findings, signal


def test_the_status_lists_the_oldest_open_signals_and_counts_the_rest():
    tally, starts = SignalTally(), [signal(0, center_hz=1e8 - n) for n in range(50)]
    tally.add(replace(findings(), signals=starts, omitted_signals=3))
    tally.add(replace(findings(), signals=[signal(0, 9, center_hz=1e8)], omitted_signals=1))
    status = tally.status(healthy=True)
    assert (status.count, status.open, status.omitted) == (50, 49, 4)
    assert [1e8 - open.center_hz for open in status.on_air] == [*range(LISTED_SIGNALS, 0, -1)]
    assert tally.status(healthy=False) == SignalStatus(50, None, 4)


def test_a_signal_that_is_always_on_has_its_level_in_the_status():
    tally, start = SignalTally(), signal(0, snr_db=9.004, level_dbfs=-40.0)
    tally.add(replace(findings(), signals=[start], full_scale_dbm=-20))
    (listed,) = tally.status(healthy=True).on_air
    assert (listed.snr_db, listed.level_dbfs, listed.level_dbm) == (9, -40, -60)


def test_a_released_configuration_gains_only_the_floor(start):
    sensor = start()
    status = sensor.healthy()
    assert (status.signals, status.site, status.channels[0].floor_dbm) == (None, None, None)
    metrics = sensor.get("/metrics")[1]
    assert "sensord_channel_floor_dbfs{" in metrics
    assert "sensord_signals" not in metrics
    assert "dbm" not in metrics


def test_the_floor_of_noise_alone_is_the_antennas_power(start):
    sensor = start(config="[signals]\n[site]\nfull_scale_dbm = -20")
    status = sensor.healthy()
    power_dbfs, (band,) = np.mean([a.power_dbfs for a in status.antennas]), status.channels
    assert band.floor_dbfs == pytest.approx(power_dbfs, abs=0.5)
    assert band.floor_dbm == pytest.approx(band.floor_dbfs - 20, abs=0.11)
    assert sensor.metric("sensord_channel_floor_dbm") == pytest.approx(band.floor_dbm, abs=0.5)
    for name in ("total", "open", "omitted_total"):
        assert sensor.metric(f"sensord_signals_{name}") == 0
