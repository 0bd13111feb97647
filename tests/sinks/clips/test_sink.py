import errno
import json
import threading
from dataclasses import replace

import numpy as np
import pytest
import sigmf
from hypothesis import given
from hypothesis import strategies as st

from sensord.config.clips import ClipsConfig
from sensord.frames import Channel, Findings, IQBlock, StreamInfo, Transmission
from sensord.sinks.clips import ClipSink, saver, sink, tape
from sensord.sinks.clips.clip import Clip
from sensord.sinks.clips.tape import Piece, Tape
from tests.support.daemon import wait_until

INFO = StreamInfo(2, 1000.0, 1e6)
STREAM = (np.arange(100_000) * np.array([[1], [1j]])).astype(np.complex64)
CLIP_BYTES = 8 * 2 * 120


class Feeder:
    """A sink, fed in blocks of 50 samples. A burst is reported once it has passed."""

    def __init__(self, folder, **settings):
        self.sink, self.position = ClipSink(ClipsConfig(folder, **settings)), 0
        self.sink.begin(INFO)

    def advance(self, samples):
        for at in range(self.position, self.position + samples, 50):
            self.sink.samples(IQBlock(STREAM[:, at : at + 50], at))
            self.sink.write(Findings(INFO.tuning))
        self.position += samples

    def report(self, transmission):
        findings = Findings(INFO.tuning)
        (reports := findings.events if transmission.channel else findings.signals).append(
            transmission
        )
        self.sink.write(findings)
        return reports[0].clip

    def start(self, name="a", center_hz=1e6):
        self.advance(100)
        channel = Channel(name, center_hz, 100) if name else None
        at = self.position - 50
        self.report(start := Transmission(f"{name}@{at}", INFO.tuning, center_hz, 100, at, channel))
        return start

    def end(self, start, length=100, level_dbfs=-40):
        end = start.start_sample + length
        self.advance(max(end - self.position, 0))
        clip = self.report(
            replace(start, end_sample=end, snr_db=level_dbfs + 50, level_dbfs=level_dbfs)
        )
        self.advance(50)
        return clip

    def burst(self, name="a", center_hz=1e6, **end):
        return self.end(self.start(name, center_hz), **end)

    def settle(self):
        wait_until(lambda: self.sink.status(None) or not self.sink.pending)


def samples_of(folder, name):
    saved = sigmf.fromfile(folder / f"{name}.sigmf-meta")
    saved.validate()
    return saved.read_samples().T


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(1, 9)), min_size=1), st.data())
def test_a_cut_is_the_unbroken_run_around_its_sample(blocks, data):
    kept, recent, position = set(), Tape(), 0
    for gap, length in blocks:
        position += gap // 2
        recent.add(Piece(STREAM[:, position : position + length], position, INFO.tuning))
        kept, position = kept | {*range(position, position + length)}, position + length
    sample, before = data.draw(st.integers(0, position)), data.draw(st.integers(0, 12))
    stretch = recent.cut(sample, before, 20)
    if sample not in kept:
        assert stretch is None
        return
    start = end = sample
    while start - 1 in kept and start > sample - before:
        start -= 1
    while end in kept and end < start + 20:
        end += 1
    np.testing.assert_array_equal(np.hstack(stretch.parts()), STREAM[:, start:end])


def test_a_clip_waits_for_its_margin_and_is_annotated(tmp_path):
    feeder = Feeder(tmp_path, before_s=0.02, after_s=0.2)
    name = feeder.burst("voice")
    feeder.advance(200)
    feeder.sink.close()
    np.testing.assert_array_equal(samples_of(tmp_path, name), STREAM[:, 30:350])
    (note,) = json.loads((tmp_path / f"{name}.sigmf-meta").read_text())["annotations"]
    assert [note[f"core:{key}"] for key in ("sample_start", "sample_count", "label")] == [
        20,
        100,
        "voice",
    ]


def test_a_long_transmission_is_cut_and_saved_while_it_goes_on(tmp_path, monkeypatch):
    monkeypatch.setattr(tape, "TAPE_BYTES", 16 * 200)
    feeder = Feeder(tmp_path, max_length_s=0.3)
    start = feeder.start()
    feeder.advance(1000)
    feeder.settle()
    (meta,) = tmp_path.glob("*-meta")
    assert "cut short" in meta.read_text() and feeder.end(start, 1500) == meta.stem
    np.testing.assert_array_equal(samples_of(tmp_path, meta.stem), STREAM[:, 40:340])
    feeder.report(late := replace(start, id="late"))
    assert feeder.end(late) is None and feeder.sink.skipped == {"late": 1}
    feeder.sink.close()


@pytest.mark.parametrize(
    ("settings", "refused"),
    [
        ({"channels": ("a",)}, {"name": "b"}),
        ({"channels": ("a",)}, {"name": ""}),
        ({"of": "events"}, {"name": ""}),
        ({"ranges_hz": ((0.9e6, 1.1e6),)}, {"center_hz": 1.2e6}),
        ({"min_level_dbfs": -45}, {"level_dbfs": -50}),
        ({"min_snr_db": 5}, {"level_dbfs": -50}),
        ({"min_duration_s": 0.08}, {"length": 50}),
        ({"max_duration_s": 0.15, "max_length_s": 0.05}, {"length": 200}),
    ],
)
def test_filters_choose_and_count_nothing_as_skipped(settings, refused, tmp_path):
    feeder = Feeder(tmp_path, **settings)
    assert feeder.burst(**refused) is None and feeder.burst()
    feeder.sink.close()
    assert (feeder.sink.saved, feeder.sink.skipped, len([*tmp_path.iterdir()])) == (1, {}, 2)


@pytest.mark.parametrize("name", ["../../up", "/root", "a\\b\0c", "..", "é" * 300, "x" * 300])
def test_a_channels_name_stays_in_the_folder(name, tmp_path):
    feeder = Feeder(folder := tmp_path / "a" / "clips")
    clip = feeder.burst(name)
    feeder.sink.close()
    assert {*filter(lambda path: path.is_file(), tmp_path.rglob("*"))} == {
        folder / f"{clip}.sigmf-{kind}" for kind in ("data", "meta")
    }


def test_the_rate_is_limited(tmp_path):
    feeder = Feeder(tmp_path, max_per_minute=3)
    assert [bool(feeder.burst()) for _ in range(5)] == [True] * 3 + [False] * 2
    feeder.advance(20_000)
    assert [bool(feeder.burst()) for _ in range(2)] == [True, False]
    feeder.sink.close()
    assert feeder.sink.skipped == {"rate": 3}


def test_a_full_folder_stops_saving_until_there_is_room(tmp_path, monkeypatch):
    monkeypatch.setattr(saver, "RECOUNT_S", 0.01)
    for _ in range(2):
        feeder = Feeder(tmp_path, max_size_mb=0.02)
        for _ in range(10):
            feeder.burst(), feeder.settle()
        assert "max_size_mb = 0.02" in feeder.sink.problem and feeder.sink.skipped["size"]
        assert 10_000 < sum(file.stat().st_size for file in tmp_path.iterdir()) <= 20_000
        if feeder.sink.saved:
            feeder.sink.close()
    for file in tmp_path.iterdir():
        file.unlink()
    wait_until(lambda: not feeder.sink.problem)
    assert feeder.burst()
    feeder.sink.close()


def test_only_its_own_clips_are_replaced(tmp_path):
    feeder = Feeder(tmp_path)
    old, renamed, linked = (feeder.burst() for _ in range(3))
    feeder.sink.close()
    for kind in "data", "meta":
        (tmp_path / f"{renamed}.sigmf-{kind}").rename(tmp_path / f"keep.sigmf-{kind}")
    (tmp_path / f"{linked}.sigmf-data").unlink()
    (tmp_path / f"{linked}.sigmf-data").symlink_to("keep.sigmf-data")
    (tmp_path / f"{renamed}.sigmf-meta").write_text("my notes")
    theirs = {file: file.read_bytes() for file in tmp_path.iterdir() if file.stem != old}

    feeder = Feeder(tmp_path, max_size_mb=0.012, replace_oldest=True)
    names = [feeder.burst() for _ in range(8)]
    feeder.sink.close()
    assert theirs == {file: file.read_bytes() for file in theirs}
    left = {file.stem for file in tmp_path.iterdir() if file not in theirs}
    assert 2 <= len(left) <= 4 and left == {*names[-len(left) :]}


def test_a_stalled_disk_costs_clips_and_holds_nothing_up(tmp_path, monkeypatch):
    go, write = threading.Event(), Clip.write
    monkeypatch.setattr(Clip, "write", lambda *given: go.wait() and write(*given))
    monkeypatch.setattr(sink, "HELD_BYTES", 5 * CLIP_BYTES)
    feeder = Feeder(tmp_path, max_length_s=0.15)
    names = [*filter(None, (feeder.burst() for _ in range(10)))]
    assert feeder.sink.behind and feeder.sink.skipped == {"backlog": 10 - len(names)}
    go.set()
    feeder.sink.close()
    assert 1 < feeder.sink.saved == len(names) < 5


def test_a_full_disk_leaves_no_part_of_a_clip_and_is_tried_again(tmp_path, monkeypatch):
    def fail(_, meta):
        meta.with_suffix(".sigmf-data").write_bytes(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    feeder = Feeder(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(Clip, "write", fail)
        feeder.burst(), feeder.settle()
    assert "No space left" in feeder.sink.problem and not [*tmp_path.iterdir()]
    assert feeder.burst() is None and feeder.sink.skipped == {"disk": 2}
    monkeypatch.setattr(sink, "RETRY_S", 0)
    assert feeder.burst()
    feeder.sink.close()
    assert (feeder.sink.saved, feeder.sink.problem) == (1, "")
