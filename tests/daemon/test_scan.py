"""Scans inside the real daemon: short runs of the benchmark, and what its outputs say."""

import signal

import pytest

from benchmarks.detection.bench import Bench
from benchmarks.scan import band, daemons, endurance
from sensord.report.figures import read_report
from tests.support.benchmark import check
from tests.support.history import query
from tests.support.radios.dongle import Dongle
from tests.support.scan import CENTER_HZ, emitter

RATE_HZ = 250_000


def test_emitters_on_seams_and_centres_are_reported_and_no_spur_or_image_is():
    layout = band.Layout(span_hz=1.6e6, emitters=5, rate_hz=600_000)
    figures = band.simulated(Bench(0.4, seed=2), layout, window=256)
    assert all(figure.holds for figure in figures), "\n".join(map(str, figures))


def test_a_dongle_that_is_unplugged_in_mid_scan_recovers():
    check(lambda bench: endurance.unplugged(bench, RATE_HZ, dwell_s=0.1), 0.1)


def channels(*offsets_hz):
    each = ({"center_hz": CENTER_HZ + hz, "bandwidth_hz": 25e3, "window": 256} for hz in offsets_hz)
    return "".join(daemons.toml("[[channels]]", **keys) for keys in each)


def test_the_outputs_cover_the_range_and_time_away_is_no_fault():
    """The third step does not lock until a reload has taken it out."""
    radio, low = Dongle(), f"{CENTER_HZ - 50e3:.0f}:{CENTER_HZ + 50e3:.0f}"
    radio.chips.locks = lambda center_hz: center_hz < CENTER_HZ + 15e6
    scene = daemons.scene_of([emitter(CENTER_HZ, 25e3, 15)], 1, RATE_HZ)

    def config(*offsets_hz):
        return daemons.on_stand_in(radio, channels(*offsets_hz), ranges=[low], dwell_s=0.15)

    with daemons.in_real_time(config(0, 9e6, 20e6), radio, scene) as daemon:
        daemons.after_passes(daemon, 1)
        status = daemons.after_passes(daemon, 4)
        busy, quiet, unlocked = status.channels
        assert status.healthy and list(status.problems) == ["tuning"]
        assert "cannot tune to 4" in status.problems["tuning"] and status.samples.dropped == 0
        assert (busy.occupancy, busy.events, quiet.events, status.signals.count) == (1, 1, 0, 1)
        assert busy.interval[0] > 0.4 > quiet.interval[1] and 0 <= quiet.age_s < 2
        assert (unlocked.state, unlocked.observed_s, unlocked.interval) == ("unknown", 0, None)
        assert daemon.metric("sensord_scan_failing_tunings") == 2
        assert daemon.metric("sensord_channel_floor_dbfs", channel=quiet.name) < -30

        daemon.write_config(
            daemon.history.parent, config(0, 9e6) + "[history]\npath = 'history.db'"
        )
        daemon.process.send_signal(signal.SIGHUP)
        daemons.status_when(daemon, lambda status: status.scan.steps == 2 and status.scan.passes)
        assert daemon.stop() == 0 and "Traceback" not in daemon.log
        assert query(daemon.history, "SELECT count(*) FROM runs") == [(2,)]
        report = read_report(daemon.history)
    (heard,) = report.heard.found.emitters
    assert heard.center_hz == pytest.approx(CENTER_HZ, abs=1000)
    assert heard.duty_cycle > 0.9 and heard.on_air_s < 0.5 * (heard.last_s - heard.first_s)
    assert report.bounds[0, 0] > report.bounds[0, 1] == 0
