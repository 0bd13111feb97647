"""The scoreboard, on cases whose outcome is plain, and its scenes against their own boxes."""

import numpy as np
import pytest

from benchmarks.detection.bench import Bench
from benchmarks.signals import labelled, ordinary
from benchmarks.signals.scenes import Patch
from benchmarks.signals.scoring import Box, is_right, outcomes, score
from sensord.sim import Air

LOW, HIGH = Patch(0, 100, 10, 10), Patch(0, 100, 25, 10)


@pytest.mark.parametrize(
    ("signals", "expected", "hits"),
    [
        ([LOW, Patch(5, 100, 26, 9)], "2 matched", 2),
        ([LOW], "1 matched, 1 missed", 1),
        ([LOW, Patch(0, 30, 25, 10)], "1 matched, 1 missed", 1),
        ([LOW, Patch(0, 40, 25, 10), Patch(50, 90, 25, 10)], "1 matched, 1 fragmented", 1),
        ([LOW, HIGH, Patch(40, 50, 28, 1)], "1 matched, 1 fragmented", 2),
        ([Patch(0, 100, 17.5, 25)], "2 merged", 0),
        ([LOW, HIGH, Patch(0, 100, -10, 10)], "2 matched, 1 false", 2),
    ],
)
def test_each_box_has_one_outcome(signals, expected, hits):
    tally = score([Box(LOW), Box(HIGH)], signals)
    assert (outcomes(tally), tally["hits"], tally["signals"]) == (expected, hits, len(signals))
    assert is_right(tally) == (expected == "2 matched")


def test_a_packet_on_a_wide_signal_is_its_own():
    wide = Patch(0, 1000, 0, 100)
    assert is_right(score([Box(wide), Box(LOW)], [wide, LOW]))


def test_speech_is_judged_by_time_and_centre():
    carrier = Patch(0, 100, 11, 0.01)
    assert is_right(score([Box(LOW, by_centre=True)], [carrier]))
    assert not is_right(score([Box(LOW)], [carrier]))
    assert not is_right(score([Box(LOW, by_centre=True)], [Patch(0, 100, 16, 0.01)]))


def test_a_signal_outside_incomplete_labels_is_not_counted():
    assert is_right(score([Box(LOW)], [LOW, HIGH], complete=False))


def test_labels_of_one_band_are_joined_over_a_short_silence():
    later = [Patch(105, 200, 10, 9), Patch(211, 300, 10, 10)]
    assert labelled.joined([*later, HIGH, LOW], 10) == [HIGH, Patch(0, 200, 10, 10), later[1]]


@pytest.mark.parametrize("kind", [*ordinary.KINDS, *ordinary.CROWDS], ids=lambda kind: kind.name)
def test_the_boxes_of_a_scene_hold_its_power(kind):
    scene, total = kind.trial(Bench(), 0)
    rows = min(total, 1 << 20) // 1024
    samples = Air(scene).signal(0, rows * 1024)[0].reshape(rows, 1024)
    power = abs(np.fft.fft(samples * np.hanning(1024))) ** 2
    hz, inside = np.fft.fftfreq(1024, 1 / scene.sample_rate_hz), np.zeros(power.shape, bool)
    for box in ordinary.boxes(scene, total):
        band = abs(hz - box.patch.center_hz) < box.patch.bandwidth_hz / 2 + hz[1]
        inside[box.patch.start // 1024 : box.patch.end // 1024 + 1, band] = True
    assert power[inside].sum() > 0.85 * power.sum()
