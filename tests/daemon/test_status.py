import pytest

from sensord.messages import Status
from tests.support.daemon import running

RISING = """
[source]
driver = "sim"
antennas = 2
center_hz = 100e6
sample_rate_hz = 250e3
receiver = { noise_steps = [{ sample = 125_000, change_db = 6 }], spurs = [{ offset_hz = 50e3 }] }
emitters = []
[history]
enabled = false
"""


def test_the_status_lists_a_steady_line_and_names_a_rise_of_the_floor(tmp_path):
    with running(tmp_path, RISING) as daemon:
        status = daemon.wait_for(lambda m: isinstance(m, Status) and m.floor_rise_db > 3)
    assert status.floor_rise_db == pytest.approx(6, abs=0.5)
    assert status.healthy and "the noise floor has risen by 6 dB" in status.summary
    assert [line.center_hz for line in status.lines] == pytest.approx([100.05e6], abs=100)
