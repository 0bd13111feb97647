"""The `sim` driver, as a configuration sets it up."""

import time
from pathlib import Path

import numpy as np
import pytest

from sensord.config.file import load_config
from sensord.errors import EndOfStream, InputError
from sensord.sim import Emitter, Receiver, Simulator, Traffic
from sensord_drivers.sim import SimSettings, SimSource, default_channels


@pytest.fixture
def configured(tmp_path):
    def load(text):
        path = tmp_path / "scene.toml"
        path.write_text(f'[source]\ndriver = "sim"\n{text}')
        return load_config(path)

    return load


def test_delivers_the_scene_for_its_duration(configured):
    config = configured(
        'antennas = 40\nsample_rate_hz = "100k"\nduration_s = 0.2\npaced = false\n'
        '[[source.emitters]]\nwaveform = "fsk"\noffset_hz = "20k"\nbandwidth_hz = "10k"\n'
        "traffic = { on_samples = 2048, off_samples = 4096 }\n[source.receiver]\nbits = 8"
    )
    source = config.open_source()
    blocks = source.read(0), source.read(0)
    with pytest.raises(EndOfStream):
        source.read(0)
    assert source.info == config.describe_source()
    assert (source.info.live, source.info.simulated) == (False, True)
    assert [block.first_sample for block in blocks] == [0, 16384]
    expected = Simulator(config.source.scene()).read(20_000)
    np.testing.assert_array_equal(np.hstack([block.samples for block in blocks]), expected)


def test_a_paced_source_never_runs_ahead_of_the_clock():
    source = SimSource(SimSettings(antennas=1, sample_rate_hz=1000, emitters=()))
    started, sample = time.monotonic(), 0
    while sample < 200:
        if block := source.read(0.01):
            sample = block.first_sample
            assert sample / 1000 <= time.monotonic() - started


def test_the_default_scene_has_traffic_in_each_of_its_channels():
    settings = SimSettings()
    bursts = settings.scene().bursts(30 * 2_400_000)
    channels = default_channels(settings)
    assert len(channels) == 4
    for channel in channels:
        own = [b for b in bursts if settings.center_hz + b.emitter.offset_hz == channel.center_hz]
        assert len(own) > 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("antennas = 41", "1 to 40"),
        ("sample_rate_hz = 0", "sample_rate_hz"),
        ("seed = -1", "seed"),
        ("array = [[0, 0], [1, 1]]", "2 positions"),
        ('receiver = "perfect"', "receiver"),
        ("receiver = { colour = [0] }", "colour"),
        ("emitters = [{ snr = 3 }]", "snr_db"),
        ('emitters = [{ waveform = "am" }]', "waveform"),
        ('emitters = [{ offset_hz = "1M", bandwidth_hz = "1M" }]', "leaves the band"),
        ("emitters = [{ bursts = [[0, 10], [5, 20]] }]", "no overlap"),
        ("emitters = [{ bursts = [[0, 10]], traffic = {} }]", "not both"),
        ("emitters = [{ traffic = { on_samples = 10 } }]", "slot_samples"),
    ],
)
def test_a_wrong_setting_is_named(configured, text, message):
    with pytest.raises(InputError, match=message):
        configured(text)


def test_the_manual_has_a_valid_example_and_lists_every_setting(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "simulation.md").read_text(encoding="utf-8")
    (path := tmp_path / "scene.toml").write_text(page.split("```toml")[1].split("```")[0])
    assert load_config(path).source.scene().bursts(1_000_000)
    for table in SimSettings, Emitter, Traffic, Receiver:
        assert [key for key in table.__struct_fields__ if f"`{key}`" not in page] == []
