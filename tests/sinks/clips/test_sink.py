import contextlib
import errno
import json
import os
import shutil
import threading
import time
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import sigmf
from hypothesis import given
from hypothesis import strategies as st

from sensord.config.clips import ClipsConfig
from sensord.frames import Channel, Findings, IQBlock, StreamInfo, Transmission
from sensord.recording import Annotation, Writer
from sensord.sinks.clips import ClipSink, saver, sink, tape
from sensord.sinks.clips.clip import Clip
from sensord.sinks.clips.tape import Piece, Tape
from tests.support.daemon import wait_until
from tests.support.history import feed, open_sink, totals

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


def bytes_in(folder):
    return sum(file.stat().st_size for file in folder.iterdir())


def names_in(folder):
    return {file.stem for file in folder.iterdir()}


@pytest.fixture
def disk(tmp_path, monkeypatch):
    """200 kB, so the history's reserve is 10 kB. It holds the clips, and ``other`` bytes."""
    state = SimpleNamespace(clips=tmp_path / "clips", other=150_000)

    def usage(_):
        while True:
            with contextlib.suppress(FileNotFoundError):  # a clip is being written or removed
                free = 200_000 - state.other - bytes_in(state.clips)
                return SimpleNamespace(total=200_000, free=free)

    state.clips.mkdir()
    monkeypatch.setattr(shutil, "disk_usage", usage)
    monkeypatch.setattr(saver, "RECOUNT_S", 0.01)
    return state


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
        assert 10_000 < bytes_in(tmp_path) <= 20_000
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


@pytest.mark.parametrize("replace_oldest", [False, True])
def test_clips_leave_the_history_room_on_a_small_disk(disk, tmp_path, replace_oldest):
    feeder, names = Feeder(disk.clips, replace_oldest=replace_oldest), []
    for _ in range(30):
        names.append(feeder.burst()), feeder.settle()
    assert 20_000 < bytes_in(disk.clips) <= 30_000
    saved = [*filter(None, names)]
    if replace_oldest:
        assert saved == names and names_in(disk.clips) == {*names[-len(names_in(disk.clips)) :]}
        assert (feeder.sink.skipped, feeder.sink.problem) == ({}, "")
    else:
        assert names_in(disk.clips) == {*saved} and feeder.sink.skipped == {"disk": 30 - len(saved)}
        assert "nearly full" in feeder.sink.problem
    disk.other += 9000
    with open_sink(path := tmp_path / "history.sqlite") as history:
        feed(history, range(10))
        wait_until(lambda: path.exists() and history.file and totals(path)[0])
    assert not history.failures["disk_full"]
    disk.other = 0
    wait_until(lambda: not feeder.sink.problem)
    assert feeder.burst()
    feeder.sink.close()


def test_old_clips_give_way_to_a_growing_history_but_not_in_vain(disk):
    feeder = Feeder(disk.clips, replace_oldest=True)
    names = [feeder.burst() for _ in range(8)]
    feeder.settle()
    disk.other = 174_000
    wait_until(lambda: names_in(disk.clips) == {*names[-2:]})
    disk.other = 190_000
    feeder.burst(), feeder.settle()
    feeder.sink.close()
    assert names_in(disk.clips) == {*names[-2:]} and "nearly full" in feeder.sink.problem


def test_old_clips_give_way_before_a_history_is_opened(disk, monkeypatch):
    monkeypatch.setattr(saver, "RECOUNT_S", 1000)
    feeder = Feeder(disk.clips, replace_oldest=True)
    names = [feeder.burst() for _ in range(8)]
    feeder.sink.close()
    disk.other = 174_000
    feeder = Feeder(disk.clips, replace_oldest=True)
    assert names_in(disk.clips) == {*names[-2:]}
    feeder.sink.close()


@pytest.mark.parametrize("length", [1500, 900])
def test_a_clip_that_does_not_fit_is_skipped_alone(tmp_path, length):
    feeder = Feeder(tmp_path, max_size_mb=0.02)
    assert feeder.burst() and not feeder.burst(length=length) and feeder.burst()
    feeder.sink.close()
    assert (feeder.sink.saved, feeder.sink.skipped, feeder.sink.problem) == (2, {"size": 1}, "")


def air(feeder, spans):
    """Report signals with these starts and ends as they pass. Return each one's clip."""
    signals = [Transmission(f"{n}", INFO.tuning, 1e6 + n, 1, s) for n, (s, _) in enumerate(spans)]
    names = [None] * len(spans)
    while feeder.position <= max(end for _, end in spans) + 500:
        feeder.advance(50)
        for n, (start, end) in enumerate(spans):
            if start // 50 + 1 == feeder.position // 50:
                feeder.report(signals[n])
            if end // 50 + 1 == feeder.position // 50:
                names[n] = feeder.report(replace(signals[n], end_sample=end))
    feeder.sink.close()
    return names


@pytest.mark.parametrize(
    ("lengths", "settings"),
    [((500, 501), {}), ((200, 500), {}), ((900, 1200), {"max_length_s": 0.4})],
)
@pytest.mark.parametrize("tape_bytes", [tape.TAPE_BYTES, 16 * 300])
def test_signals_at_once_share_one_clip(tmp_path, monkeypatch, lengths, settings, tape_bytes):
    monkeypatch.setattr(tape, "TAPE_BYTES", tape_bytes)
    rng = np.random.default_rng(0)
    starts = rng.integers(100, 160, 80)
    spans = np.column_stack([starts, starts + rng.integers(*lengths, 80)]).tolist()
    (name,) = {*air(feeder := Feeder(tmp_path, **settings), spans)}
    assert names_in(tmp_path) == {name} and (feeder.sink.saved, feeder.sink.skipped) == (1, {})
    first = starts.min() - 10
    last = starts.max() + 390 if settings else max(end for _, end in spans) + 10
    np.testing.assert_array_equal(samples_of(tmp_path, name), STREAM[:, first:last])
    notes = json.loads((tmp_path / f"{name}.sigmf-meta").read_text())["annotations"]
    boxes = {
        round(note["core:freq_lower_edge"] + 0.5 - 1e6): [
            at := first + note["core:sample_start"],
            at + note["core:sample_count"],
        ]
        for note in notes
    }
    assert boxes == {n: [start, min(end, last)] for n, (start, end) in enumerate(spans)}


@given(st.lists(st.tuples(st.integers(10, 1500), st.integers(1, 600)), min_size=1, max_size=12))
def test_whatever_is_shared_each_signal_has_its_own_samples(tmp_path_factory, signals):
    folder, spans = tmp_path_factory.mktemp("clips"), [(s, s + length) for s, length in signals]
    feeder = Feeder(folder, max_length_s=0.4)
    for name, (start, end) in zip(air(feeder, spans), spans, strict=True):
        samples = samples_of(folder, name)
        first, count = int(samples[0, 0].real), samples.shape[1]
        np.testing.assert_array_equal(samples, STREAM[:, first : first + count])
        assert first <= start - 10 and min(end + 10, start + 390) <= first + count <= first + 800
    assert feeder.sink.counts().stored_bytes == bytes_in(folder)


def relabel(meta):
    meta.write_text(meta.read_text().replace('"core:label": "a"', '"core:label": "b"'))


def add_a_key(meta):
    document = json.loads(meta.read_text())
    document["global"]["core:author"] = "me"
    meta.write_text(json.dumps(document, indent=2) + "\n")


def a_minute_later(file):
    os.utime(file, (time.time() + 60,) * 2)


EDITS = {
    "label": relabel,
    "key": add_a_key,
    "trimmed": lambda meta: os.truncate(meta.with_suffix(".sigmf-data"), 160),
    "filtered": lambda meta: a_minute_later(meta.with_suffix(".sigmf-data")),
    "filtered at once": lambda meta: os.utime(
        meta.with_suffix(".sigmf-data"), (meta.stat().st_mtime + 0.1,) * 2
    ),
    "read-only": lambda meta: meta.chmod(0o444),
}


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_clip_is_never_replaced_and_is_still_served(tmp_path, edit, restart):
    feeder = Feeder(tmp_path, max_size_mb=0.012, replace_oldest=True)
    edited, plain = feeder.burst(), feeder.burst()
    feeder.settle()
    EDITS[edit](meta := tmp_path / f"{edited}.sigmf-meta")
    if restart:
        feeder.sink.close()
        feeder = Feeder(tmp_path, max_size_mb=0.012, replace_oldest=True)
    assert all(feeder.burst("c") for _ in range(8))
    feeder.sink.close()
    assert feeder.sink.has(edited) and plain not in names_in(tmp_path) and not feeder.sink.skipped
    with feeder.sink.routes["/clip"]({"file": meta.name}).file as file:
        assert file.read() == meta.read_bytes()


def test_clips_with_no_checksum_are_replaced_unless_edited(tmp_path):
    """They are written here as version 0.2.0 wrote them."""
    for name in "plain", "relabelled", "added":
        with Writer(tmp_path / name, INFO, description=f"Clip {name}") as writer:
            writer.write(IQBlock(STREAM[:, :120], 0))
            writer.annotate([Annotation(10, 110, "a")])
    relabel(meta := tmp_path / "relabelled.sigmf-meta")
    a_minute_later(meta)
    add_a_key(tmp_path / "added.sigmf-meta")
    feeder = Feeder(tmp_path, max_size_mb=0.012, replace_oldest=True)
    names = {feeder.burst() for _ in range(8)}
    feeder.sink.close()
    assert names_in(tmp_path) - names == {"relabelled", "added"}
