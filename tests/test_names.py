"""A name with its accents apart, or a no-break space, as editors and web pages leave them."""

import numpy as np

from sensord.config.file import load_config
from sensord.frames import Channel
from sensord.history.sink import default_path
from sensord.messages import Decision
from tests.support.daemon import running
from tests.support.history import CHANNELS, query, write_minutes

SAVED, PLAIN = "Cafe\u0301\u00a0roof", "Caf\u00e9 roof"
CONFIG = f"""
name = "{SAVED}"
[source]
driver = "sim"
antennas = 1
sample_rate_hz = 50e3
[[source.emitters]]
name = "{SAVED}"
snr_db = 0
[[channels]]
name = "{SAVED}"
count = 1
"""


def test_names_are_made_plain_and_paths_are_not(tmp_path):
    (path := tmp_path / "a.toml").write_text(f'{CONFIG}[history]\npath = "{SAVED}"', "utf-8")
    config = load_config(path)
    assert config.name == config.channels[0].name == config.source.emitters[0].name == PLAIN
    assert config.history.path.name == SAVED


def test_the_daemon_publishes_the_plain_name_and_keeps_to_its_earlier_file(tmp_path):
    (earlier := default_path(SAVED, "simulated")).parent.mkdir()
    earlier.touch()
    with running(tmp_path, CONFIG, kinds="decision", channels=[SAVED]) as daemon:
        decision = daemon.wait_for(lambda m: isinstance(m, Decision) and m.state != "unknown")
    assert decision.sensor == decision.channel == PLAIN
    assert query(earlier, "SELECT DISTINCT sensor FROM runs") == [(PLAIN,)]
    assert not default_path(PLAIN, "simulated").exists()


def test_a_history_under_the_names_as_saved_is_carried_on(tmp_path):
    path, low = tmp_path / "roof.sqlite", CHANNELS[0]
    for start_s, name in [(0, SAVED), (600, PLAIN)]:
        channels = (Channel(name, low.center_hz, low.bandwidth_hz),)
        minutes = np.full((1, 1), 60)
        write_minutes(path, minutes, minutes, start_s=start_s, channels=channels, sensor=name)
    assert query(path, "SELECT count(*) FROM occupancy GROUP BY channel") == [(2,)]
