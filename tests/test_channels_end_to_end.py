"""Seeded scenes on a receiver with the usual faults, from IQ to each channel's events."""

import msgspec
import numpy as np
import pytest

from sensord.config.plans import ChannelSpec, plan_channels
from sensord.frames import State
from sensord.messages import Event
from sensord.pipeline import Pipeline
from sensord.plugins import load_detector
from sensord.sim import TEST_RECEIVER, Emitter, Scene, Simulator, Spur, coverage
from tests.support.daemon import running

RATE, WINDOW = 1e6, 1024


class Run:
    """A scene's findings at the default settings. Lengths are in windows of the first channel."""

    def __init__(
        self, plan, emitters, windows, *, lost=(0, 0), ignore=(), min_snr_db=None, **scene
    ):
        scene = Scene(emitters=tuple(emitters), **{"receiver": TEST_RECEIVER, "seed": 31} | scene)
        if not isinstance(plan, list):  # a count that is not whole needs fast convolution
            width = RATE / plan
            first = (width - RATE) / 2
            plan = [ChannelSpec(first_center_hz=first, spacing_hz=width, count=int(plan))]
        self.channels = plan_channels(scene.info, plan)
        detector = load_detector("cm-lstm", 1e-3)
        pipeline = Pipeline(
            scene.info, self.channels, detector, ignore=ignore, min_snr_db=min_snr_db
        )
        total = round(windows * WINDOW * RATE / self.channels[0].bandwidth_hz)
        blocks = Simulator(scene).blocks(total)
        findings = [pipeline.push(b) for b in blocks if not lost[0] <= b.first_sample < lost[1]]
        findings.append(pipeline.pause())
        self.batches = [batch for found in findings for batch in found.decisions]
        self.events = [event for found in findings for event in found.events]

    def ends(self, channel):
        return [e for e in self.events if e.kind == "end" and e.channel == self.channels[channel]]

    def share(self, channel, state, span):
        """Of the channel's windows that lie within the span of samples."""
        channel = self.channels[channel]
        states = [
            b.state[coverage([span], b.start_sample, b.end_sample) == 1, b.channels.index(channel)]
            for b in self.batches
            if channel in b.channels
        ]
        return np.mean(np.concatenate(states) == state)

    @property
    def busy(self):
        return {self.channels.index(event.channel) for event in self.events}


def span(first, last, channels):
    return round(first * WINDOW * channels), round(last * WINDOW * channels)


def filling(channel, channels, snr_db, *bursts, waveform="qpsk-rrc"):
    """An emitter in the middle 60% of one of so many equal channels."""
    width = RATE / channels
    return Emitter(
        waveform=waveform,
        offset_hz=(channel + 0.5) * width - RATE / 2,
        bandwidth_hz=0.6 * width,
        noise_bandwidth_hz=width,
        snr_db=snr_db,
        bursts=bursts or None,
    )


def carrier(offset_hz, channels, snr_db, *bursts, ramp_samples=0):
    return Emitter(
        waveform="carrier",
        ramp_samples=ramp_samples,
        offset_hz=offset_hz,
        noise_bandwidth_hz=RATE / channels,
        snr_db=snr_db,
        bursts=bursts or None,
    )


def assert_edges(events, bursts, window):
    assert len(events) == len(bursts)
    found = [(event.start_sample, event.end_sample) for event in events]
    np.testing.assert_allclose(found, bursts, rtol=0, atol=window)


@pytest.mark.parametrize("antennas", [1, 2, 5])
@pytest.mark.parametrize(("channels", "waveform"), [(8, "qpsk-rrc"), (8, "ofdm"), (8.7, "ofdm")])
def test_40_db_leaves_the_neighbours_idle_and_hides_no_weak_signal(antennas, channels, waveform):
    on = span(30.4, 130.7, channels)
    emitters = filling(2, channels, 40, on, waveform=waveform), filling(6, channels, -3, on)
    run = Run(channels, emitters, 150, antennas=antennas)
    assert run.busy == {2, 6}
    for neighbour in (1, 3):
        assert run.share(neighbour, State.IDLE, on) >= 0.98
    for channel, snr_db in ((2, 40), (6, -3)):
        assert run.share(channel, State.OCCUPIED, on) == 1
        assert_edges(run.ends(channel), [on], channels * WINDOW)
        assert run.ends(channel)[0].snr_db == pytest.approx(snr_db, abs=1)


@pytest.mark.parametrize("antennas", [1, 2])
def test_a_carrier_is_found_anywhere_and_only_by_the_channels_that_it_touches(antennas):
    places = [*np.arange(0, 4, 0.25) + 0.01, 0, 1, 3, 4]  # in channel widths from the lower edge
    bursts = [span(30.3 + 20 * n, 38.6 + 20 * n, 4) for n in range(len(places))]
    emitters = [
        carrier((p / 4 - 0.5) * RATE, 4, -3, b) for p, b in zip(places, bursts, strict=True)
    ]
    run = Run(4, emitters, 30 + 20 * len(places), antennas=antennas)
    for place, burst in zip(places, bursts, strict=True):
        hearing = {c for c in range(4) if run.share(c, State.OCCUPIED, burst) > 0.8}
        assert hearing
        assert hearing <= {int(place + side + 4) % 4 for side in (-0.1, 0.1)}


@pytest.mark.parametrize("antennas", [1, 2, 5])
@pytest.mark.parametrize("snr_db", [0, 20])
def test_sixteen_channels_that_turn_busy_at_once_are_all_reported(antennas, snr_db):
    on = span(20.5, 50.5, 16)
    run = Run(16, [filling(c, 16, snr_db, on) for c in range(16)], 60, antennas=antennas)
    for channel in range(16):
        assert run.share(channel, State.OCCUPIED, on) == 1
        assert_edges(run.ends(channel), [on], 16 * WINDOW)


@pytest.mark.parametrize(("antennas", "channels"), [(1, 1), (2, 1), (5, 1), (1, 4), (2, 4.3)])
def test_bursts_at_0_db_give_one_event_each_with_edges_within_a_window(antennas, channels):
    rng = np.random.default_rng([antennas, int(channels)])
    edges = 20 + np.cumsum(rng.uniform((6, 1), (25, 30), (int(40 / channels) + 4, 2)))
    bursts = [span(first, last, channels) for first, last in edges.reshape(-1, 2)]
    run = Run(channels, [filling(0, channels, 0, *bursts)], edges[-1] + 8, antennas=antennas)
    assert_edges(run.ends(0), bursts, channels * WINDOW)
    assert [event.kind for event in run.events] == ["start", "end"] * len(bursts)
    assert not any(event.cut_short for event in run.events)


@pytest.mark.parametrize(("antennas", "channels"), [(1, 1), (5, 1), (1, 4)])
@pytest.mark.parametrize("length", [0.1, 0.5])
def test_a_10_db_burst_shorter_than_a_window_is_an_event(antennas, channels, length):
    starts = 20 + 12.1 * np.arange(11) - length / 2  # the first and last straddle two windows
    bursts = [span(start, start + length, channels) for start in starts]
    run = Run(channels, [filling(0, channels, 10, *bursts)], 150, antennas=antennas)
    assert_edges(run.ends(0), bursts, channels * WINDOW)


def test_a_short_fade_does_not_split_an_event_and_a_long_one_does():
    bursts = span(20.5, 30.2, 1), span(33, 40.5, 1), span(47.5, 55.5, 1)
    run = Run(1, [filling(0, 1, 5, *bursts)], 70)
    assert_edges(run.ends(0), [span(20.5, 40.5, 1), bursts[2]], WINDOW)


def test_an_event_that_is_open_at_a_gap_or_at_the_end_is_cut_short():
    lost = span(40, 48, 4)
    run = Run(4, [filling(1, 4, 5, span(20.5, 200, 4))], 80, lost=lost, antennas=2)
    assert run.busy == {1}
    assert [event.cut_short for event in run.ends(1)] == [True, True]
    assert_edges(run.ends(1), [span(20.5, 40, 4), span(48, 80, 4)], 4 * WINDOW)
    assert [run.share(c, State.UNKNOWN, span(39, 49, 4)) for c in range(4)] == [1] * 4


@pytest.mark.parametrize("antennas", [1, 2])
@pytest.mark.parametrize("channels", [1, 4, 5])
def test_dc_is_no_signal_but_the_channel_that_holds_it_finds_one(antennas, channels):
    receiver = msgspec.structs.replace(TEST_RECEIVER, dc_db=20)
    on, middle = span(60.5, 80.5, channels), channels // 2
    emitter = filling(middle, channels, -3, on)
    run = Run(channels, [emitter], 120, antennas=antennas, receiver=receiver)
    assert run.busy == {middle}
    assert_edges(run.ends(middle), [on], channels * WINDOW)


@pytest.mark.parametrize("channels", [1, 4])
def test_an_ignored_range_hides_what_is_in_it_and_nothing_else(channels):
    receiver = msgspec.structs.replace(TEST_RECEIVER, spurs=(Spur(offset_hz=-402e3, level_db=10),))
    hidden, heard = span(30.5, 50.5, channels), span(70.5, 90.5, channels)
    keyed_softly = carrier(-398e3, channels, 25, hidden, ramp_samples=2000)
    emitters = keyed_softly, carrier(-330e3, channels, -3, heard)
    plain = Run(channels, emitters, 120, antennas=2, receiver=receiver)
    assert plain.share(0, State.OCCUPIED, span(10, 120, channels)) == 1
    run = Run(channels, emitters, 120, antennas=2, receiver=receiver, ignore=[(-405e3, -395e3)])
    assert run.busy == {0}
    assert_edges(run.ends(0), [heard], channels * WINDOW)


def test_a_channel_inside_an_ignored_range_is_unknown():
    run = Run(4, [], 60, ignore=[(-RATE / 2, -RATE / 4)])
    assert run.share(0, State.UNKNOWN, span(0, 60, 4)) == 1
    assert run.share(1, State.IDLE, span(10, 60, 4)) > 0.95


def test_signals_under_the_least_snr_are_idle():
    on = span(20.5, 50.5, 4)
    emitters = filling(0, 4, 3, on), filling(3, 4, 9, on)
    assert Run(4, emitters, 60).busy == {0, 3}
    run = Run(4, emitters, 60, min_snr_db=6)
    assert run.busy == {3}
    assert run.share(0, State.IDLE, on) == run.share(3, State.OCCUPIED, on) == 1


def test_channels_of_mixed_widths_and_windows_each_time_their_own_events():
    plan = [
        ChannelSpec(count=1),
        ChannelSpec(center_hz=123.4e3, bandwidth_hz=77e3, window=256),
        ChannelSpec(first_center_hz=-301e3, spacing_hz=50e3, count=3, window=128),
    ]
    first, second = span(60.5, 100.5, 1), span(140.5, 190.5, 1)
    emitters = carrier(130e3, 1, 0, first), carrier(-255e3, 1, 0, second)
    run = Run(plan, emitters, 240, antennas=2)
    assert run.busy == {0, 1, 3}
    assert_edges(run.ends(0), [first, second], WINDOW)
    assert_edges(run.ends(1), [first], 256 * RATE / 77e3)
    assert_edges(run.ends(3), [second], 128 * RATE / 50e3)


def test_the_daemon_publishes_events_by_channel_and_cuts_them_short_as_it_stops(tmp_path):
    config = """
        [source]
        driver = "sim"
        antennas = 2
        sample_rate_hz = "200k"
        emitters = [{ waveform = "carrier", offset_hz = "70k", start_sample = 250_000 }]
        [[channels]]
        count = 4
    """
    with running(tmp_path, config) as daemon:
        start = daemon.wait_for(lambda message: isinstance(message, Event))
        assert daemon.stop() == 0
        end = daemon.wait_for(lambda message: isinstance(message, Event))
    assert (start.channel, start.kind, end.channel, end.kind) == ("ch4", "start", "ch4", "end")
    assert start.start_sample == end.start_sample == pytest.approx(250_000, abs=4 * WINDOW)
    assert end.cut_short
