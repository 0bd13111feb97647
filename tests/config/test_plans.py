import re

import pytest

from sensord.config.plans import PRESETS, ChannelSpec, equal_channels, plan_channels
from sensord.errors import InputError
from sensord.frames import Channel, StreamInfo
from sensord.units import parse_hz

INFO = StreamInfo(1, 2.4e6, 433e6)


def test_default_is_the_whole_band():
    assert plan_channels(INFO, window=256) == (Channel("band", 433e6, 2.4e6, 256, 256),)


@pytest.mark.parametrize("count", [2, 7, 512])
def test_equal_channels_tile_the_band_from_its_lower_edge(count):
    channels = plan_channels(INFO, [equal_channels(count)])
    lows = [channel.center_hz - channel.bandwidth_hz / 2 for channel in channels]
    assert lows == pytest.approx([431.8e6 + n * 2.4e6 / count for n in range(count)], abs=1e-3)


def test_entries_mix_and_keep_the_overlap_with_their_own_window():
    specs = [
        ChannelSpec(name="r", first_center_hz=433.1e6, spacing_hz=25e3, count=2, bandwidth_hz=1e4),
        ChannelSpec(center_hz=433.92e6, bandwidth_hz=1e5, window=256),
        ChannelSpec(count=1, hop=64),
    ]
    assert plan_channels(INFO, specs, hop=512) == (
        Channel("r1", 433.1e6, 1e4, 1024, 512),
        Channel("r2", 433.125e6, 1e4, 1024, 512),
        Channel("433.92MHz", 433.92e6, 1e5, 256, 128),
        Channel("band", 433e6, 2.4e6, 1024, 64),
    )


@pytest.mark.parametrize(
    ("preset", "name", "center_hz"),
    [
        ("PMR446", "pmr1", 446.00625e6),
        ("pmr446", "pmr16", 446.19375e6),
        ("eu868", "lora868.1", 868.1e6),
        ("marine-vhf", "vhf16", 156.8e6),
        ("marine-vhf", "vhf06", 156.3e6),
        ("marine-vhf", "vhf70", 156.525e6),
        ("marine-vhf", "vhf88", 157.425e6),
        ("ais", "ais2", 162.025e6),
    ],
)
def test_presets_hold_the_well_known_channels(preset, name, center_hz):
    channels = plan_channels(StreamInfo(1, 4e6, center_hz), [ChannelSpec(preset=preset)])
    assert {channel.name: channel.center_hz for channel in channels}[name] == center_hz


@pytest.mark.parametrize("preset", [name for name in PRESETS if not name.startswith("airband")])
@pytest.mark.parametrize("rate_hz", [48e3, 2.4e6])
def test_the_tuning_that_a_refusal_suggests_fits(preset, rate_hz):
    specs = [ChannelSpec(preset=preset)]
    with pytest.raises(InputError, match="outside the tuned band") as refusal:
        plan_channels(StreamInfo(1, rate_hz, 100e6), specs)
    center, rate = map(parse_hz, re.findall(r"of ([\d.]+ \w+)", str(refusal.value)))
    assert len(plan_channels(StreamInfo(1, rate, center), specs)) == len(PRESETS[preset])


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"name": "a"}, "no frequencies"),
        ({"center_hz": 1e6}, "has center_hz: give"),
        ({"preset": "ais", "count": 2}, "has count, preset"),
        ({"preset": "pmr"}, "use pmr446"),
        ({"count": 0}, "1 to 512"),
        ({"count": 10**12}, "1 to 512"),
        ({"center_hz": 1e6, "bandwidth_hz": 0}, "more than 0"),
        ({"center_hz": float("nan"), "bandwidth_hz": 1}, "center_hz is nan"),
        ({"count": 1, "name": "a\nb"}, "printable"),
    ],
)
def test_malformed_entries_are_refused(fields, message):
    with pytest.raises(ValueError, match=message):
        ChannelSpec(**fields)


@pytest.mark.parametrize(
    ("specs", "message"),
    [
        ([equal_channels(512), equal_channels(1)], "more than 512"),
        ([equal_channels(2), equal_channels(4)], "named 'ch1'"),
        ([ChannelSpec(count=1, window=8)], "window of channel 'band' is 8"),
        ([ChannelSpec(count=1, hop=2048)], "64 to 1024"),
        ([ChannelSpec(center_hz=433e6, bandwidth_hz=12.5)], "widen it to 147 Hz"),
    ],
)
def test_plans_beyond_the_limits_are_refused(specs, message):
    with pytest.raises(InputError, match=message):
        plan_channels(INFO, specs)
