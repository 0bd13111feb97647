import json
import tomllib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.console import Console

from sensord.config.plans import ChannelSpec, plan_channels
from sensord.config.tables import read_table
from sensord.emitters.grouping import EmitterList, HeardEmitter
from sensord.emitters.table import MAX_WIDTHS, channels_toml, emitter_notes, emitter_table
from sensord.frames import MAX_CHANNELS, StreamInfo
from sensord.sim import Emitter, Receiver, Scene, Simulator
from tests.support.command import exit_status

INFO = StreamInfo(1, 2.4e6, 433.92e6)


def emitter(center_hz, width_hz, length_s=0.02, steady_line=False):
    return HeardEmitter(
        center_hz, width_hz, 12, 0.24, 0.0123, length_s, -31.26, 0.5, 9.25, steady_line
    )


def plan(emitters, info=INFO):
    text = channels_toml(EmitterList(emitters), info.tuning)
    specs = [read_table(entry, ChannelSpec) for entry in tomllib.loads(text)["channels"]]
    return plan_channels(info, specs)


def test_the_table_is_in_order_of_frequency_and_says_what_it_leaves_out():
    rows = [emitter(433_920_049, 48_765), emitter(433_100_004, 586, 9.0, True)]
    found = EmitterList(rows + [emitter(434e6, 1e4)] * 31, 1200)
    console = Console(width=200)
    with console.capture() as page:
        console.print(emitter_table(found, full_scale_dbm=-10))
    assert [" ".join(line.split()) for line in page.get().splitlines()[2:4]] == [
        "433.1 MHz 586 Hz 12 1.23% 9.00 s -41.3 dBm 0.500 s 9.250 s steady line",
        "433.92 MHz 48.8 kHz 12 1.23% 20 ms -41.3 dBm 0.500 s 9.250 s",
    ]
    unlisted, omitted = emitter_notes(found)
    assert "not listed: 3" in unlisted and "1,200" in omitted


@settings(max_examples=50)
@given(
    st.lists(st.tuples(st.floats(-0.499, 0.499), st.floats(-7, 0)), min_size=1, max_size=30),
    st.sampled_from([INFO, StreamInfo(1, 48e3), StreamInfo(1, 1e7 / 3, 5_800_000_000.37)]),
)
def test_any_emitters_give_a_plan_that_fits_and_covers_them(places, info):
    rate = info.sample_rate_hz
    heard = [emitter(info.center_hz + at * rate, rate * 10**size) for at, size in sorted(places)]
    channels = plan(heard, info)
    assert len({(c.bandwidth_hz, c.window) for c in channels}) <= MAX_WIDTHS
    for one, channel in zip(heard, channels, strict=True):
        ends = one.center_hz + np.array([-0.55, 0.55]) * one.bandwidth_hz
        ends = ends.clip(info.center_hz - rate / 2, info.center_hz + rate / 2)
        assert np.abs(ends - channel.center_hz).max() <= channel.bandwidth_hz / 2 + 2


def test_neighbours_on_a_raster_do_not_overlap():
    channels = plan([emitter(433.9e6 + 12_500 * n, 8000 + 50 * n) for n in range(8)])
    assert {channel.bandwidth_hz for channel in channels} == {12e3}


def test_the_most_active_in_the_band_fill_the_plan():
    heard = [emitter(868e6, 1e4)] + [emitter(434.9e6 - 400 * n, 100) for n in range(5000)]
    channels = plan(heard)
    assert len(channels) == MAX_CHANNELS and channels[-1].center_hz == 434.9e6
    assert "outside that band: 1." in channels_toml(EmitterList(heard), INFO.tuning)


def test_no_emitters_give_no_channels():
    assert tomllib.loads(channels_toml(EmitterList([]), INFO.tuning)) == {}


def test_detect_finds_a_burst_in_the_channel_written_for_it(tmp_path, capfd):
    burst = Emitter(snr_db=10, offset_hz=2e4, bandwidth_hz=1e4, bursts=((200_000, 205_000),))
    scene = Scene(sample_rate_hz=1e5, emitters=(burst,), receiver=Receiver())
    Simulator(scene).read(300_000).tofile(tmp_path / "scene.cf32")
    found = EmitterList([emitter(2e4, 9e3, 0.05)])
    (tmp_path / "plan.toml").write_text(channels_toml(found, StreamInfo(1, 1e5).tuning))
    options = "--sample-rate=100k", "--config", tmp_path / "plan.toml", "--output=events"
    assert exit_status("detect", tmp_path / "scene.cf32", *options) == 0
    _, end = map(json.loads, capfd.readouterr().out.splitlines())
    assert end["duration_s"] == pytest.approx(0.05, abs=0.02)
