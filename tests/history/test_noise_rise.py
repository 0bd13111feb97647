"""A simulated rise of the noise, from the daemon through the history to the report."""

import pytest

from sensord.report.figures import read_report
from tests.support.command import sensord
from tests.support.daemon import running
from tests.support.history import query

SCENE = """
name = "rise"
[source]
driver = "sim"
antennas = 1
sample_rate_hz = "200k"
paced = false
duration_s = 60
[source.receiver]
noise_steps = [{ sample = 4_000_000, change_db = 10 }, { sample = 8_000_000, change_db = -10 }]
[[source.emitters]]
waveform = "fm"
offset_hz = 62500
bandwidth_hz = "8k"
snr_db = -8
start_sample = 200_000
traffic = { on_samples = 200_000, off_samples = 600_000, law = "periodic" }
[detector]
window = 256
[[channels]]
count = 8
[history]
path = "rise.sqlite"
"""


def test_the_rise_is_unknown_time_and_no_traffic_and_the_report_names_it(tmp_path, capsys):
    with running(tmp_path, SCENE) as daemon:
        assert daemon.process.wait(120) == 0
    path = tmp_path / "rise.sqlite"
    (rise,) = read_report(path).rises
    void_s = rise.span[1] - rise.span[0]
    assert rise.rise_db == pytest.approx(10, abs=1) and 1 < void_s < 21
    sums = "sum(observed_us) / 1e6, sum(occupied_us) / 1e6, sum(events)"
    rows = query(path, f"SELECT {sums} FROM occupancy JOIN channels ON channel = id GROUP BY name")
    _, occupied_s, events = rows.pop(6)
    assert 8 <= occupied_s <= 15.5 and events >= 8
    for observed_s, occupied_s, events in rows:
        assert observed_s == pytest.approx(60 - void_s, abs=0.5)
        assert occupied_s < 0.003 * observed_s and not events
    assert sensord(f"report {path}") == 0
    assert "rose by 10 dB" in " ".join(capsys.readouterr().out.split())
