"""Chooses the transmissions to save, and names each one's clip in its ``end`` report."""

import itertools
import logging
import math
import os
import queue
import time
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import fields, replace
from urllib.parse import quote

import numpy as np

from sensord.config.clips import ClipsConfig
from sensord.dsp.downconvert import downconvert
from sensord.frames import Findings, IQBlock, StreamInfo, Transmission
from sensord.interfaces import Sink
from sensord.messages import ClipStatus, SkipReason, Status
from sensord.scan.tuning.stream import TunedBlock
from sensord.signals.allowance import Allowance
from sensord.sinks.clips.clip import Clip
from sensord.sinks.clips.folder import Folder
from sensord.sinks.clips.saver import Saver
from sensord.sinks.clips.tape import Cut, Piece, Tape
from sensord.sinks.http import Response, Route

log = logging.getLogger(__name__)

HELD_BYTES = 400_000_000
"""The samples of all the clips that are being gathered or wait for the disk. One may have half."""
RETRY_S = 10.0

_MOST_WAITING = 1024
_SHARING_S = 1.0
"""A clip waits so long for the end of another transmission that it may come to hold."""
_PATIENCE_S = 10.0
"""At the end, for a disk that has stopped taking clips."""


class ClipSink(Sink):
    """It changes the findings, so it comes before the other sinks.

    With ``wait``, a slow disk holds up `write`, and costs no clip.
    """

    def __init__(self, config: ClipsConfig, *, wait: bool = False) -> None:
        self._config, self._wait = config, wait
        self._max_bytes = config.max_size_mb * 1e6
        self.saver = Saver(Folder(config.folder), self._max_bytes, config.replace_oldest)
        self.saved, self.skipped = 0, Counter[SkipReason]()
        self._info, self._tape = StreamInfo(1, 1.0), Tape()
        self._position = 0
        self._open: dict[str, Clip | SkipReason] = {}
        """By its transmission's id, until that ends."""
        self._gathering: dict[Clip, None] = {}
        self._writing: dict[Clip, None] = {}
        self._promised_bytes = 0
        self._allowance = Allowance(config.max_per_minute / 60, config.max_per_minute)
        self._failure, self._tried_s = "", -math.inf
        self.routes: dict[str, Route] = {"/clip": self._serve}

    @property
    def behind(self) -> bool:
        self._collect()
        held = self._held_bytes(clip.stretch for clip in self._writing)
        return held > HELD_BYTES / 4 or len(self._writing) > _MOST_WAITING / 4

    @property
    def pending(self) -> int:
        """The clips that wait for the disk."""
        return len(self._writing)

    @property
    def problem(self) -> str:
        config, saver = self._config, self.saver
        if not saver.unfitted_bytes or saver.fits(saver.unfitted_bytes):
            return self._failure and f"clips cannot be saved: {self._failure}"
        remedy = "" if config.replace_oldest else ", or set replace_oldest"
        if saver.disk_bytes < self._max_bytes:
            return (
                f"clips are no longer saved, as the disk of {config.folder} is nearly full: "
                f"make room{remedy}"
            )
        return (
            f"clips are no longer saved, as those in {config.folder} have reached "
            f"max_size_mb = {config.max_size_mb:g}: remove some{remedy}"
        )

    def counts(self) -> ClipStatus:
        return ClipStatus(
            self.saved,
            {str(why): count for why, count in self.skipped.items()},
            self.saver.stored_bytes,
        )

    def has(self, name: str) -> bool:
        """Whether this clip can be fetched now. Any thread may ask."""
        return self._knows(name) and all(map(os.path.isfile, self.saver.folder.pair(name)))

    def begin(self, info: StreamInfo) -> None:
        if self._config.narrow:  # compiling on the saver's thread would hold up detection
            downconvert([np.zeros((1, 1), np.complex64)], 0.0, 2)
        self._break_off()
        self._info = StreamInfo(**{f.name: getattr(info, f.name) for f in fields(StreamInfo)})
        before = self._samples(self._config.before_s) * self._sample_bytes
        self._tape = Tape(min(before, HELD_BYTES // 2))

    def samples(self, block: IQBlock) -> None:
        if not block.samples.size:
            return
        tuning = block.tuning if isinstance(block, TunedBlock) else self._info.tuning
        self._tape.add(piece := Piece(block.samples, block.first_sample, tuning))
        self._position = piece.end
        for clip in self._gathering:
            clip.stretch.add(piece)

    def write(self, findings: Findings) -> None:
        self._collect()
        for reports in findings.events, findings.signals:
            for index, report in enumerate(reports):
                if report.kind == "start":
                    self._start(report, findings)
                elif name := self._end(report):
                    reports[index] = replace(report, clip=name)
        self._hand_over()
        while self._wait and self.behind:
            self._collect(_PATIENCE_S)

    def status(self, status: Status) -> None:
        self._collect()

    def close(self) -> None:
        self._break_off()
        while self._writing and (self._collect(_PATIENCE_S) or self._wait):
            pass
        if self.pending:
            log.warning("the disk has not taken the last %d clips", self.pending)
        self.saver.todo.put(None)

    def _knows(self, name: str) -> bool:
        return name in self.saver.stored or name in self.saver.edited

    def _serve(self, query: Mapping[str, str]) -> Response:
        """``?file=NAME.sigmf-data`` or ``-meta``, on a client's thread."""
        name = (wanted := query.get("file", "")).rpartition(".")[0]
        if self._knows(name) and (file := self.saver.folder.open(name, wanted)):
            saved_as = {"Content-Disposition": f'attachment; filename="{quote(wanted)}"'}
            return Response(b"", "application/octet-stream", headers=saved_as, file=file)
        return Response(b"there is no such clip, or not yet, or no longer\n", status=404)

    def _start(self, report: Transmission, findings: Findings) -> None:
        config = self._config
        if not config.wants_place(report):
            return
        length = self._longest(config.max_length_s)
        before = min(self._samples(config.before_s), length - 1)
        if not (stretch := self._tape.cut(report.start_sample, before, length)):
            self._open[report.id] = "late"
            return
        held = self._held_bytes([stretch, *(c.stretch for c in (*self._gathering, *self._writing))])
        if held > HELD_BYTES or len(self._writing) >= _MOST_WAITING:
            self._open[report.id] = "backlog"
            return
        dates = findings.origin_ns, findings.full_scale_dbm
        self._open[report.id] = clip = Clip(report, stretch, self._info, *dates, config.narrow)
        self._gathering[clip] = None

    def _end(self, report: Transmission) -> str:
        """Return the name of its clip, if it has or will have one."""
        clip = self._open.pop(report.id, None)
        if not isinstance(clip, Clip):
            if clip and self._config.wants(report):
                self.skipped[clip] += 1
            return ""
        if not clip.name:
            assert report.end_sample is not None
            clip.report = report
            clip.stretch.shorten(report.end_sample + self._samples(self._config.after_s))
            if self._config.wants(report):
                self._admit(clip)
            else:
                del self._gathering[clip]
        return clip.name

    def _hand_over(self, *, patient: bool = True) -> None:
        """One that outlasts its clip is saved at once, unless a filter needs to see its end."""
        for clip in [clip for clip in self._gathering if not clip.name]:
            if clip.stretch.complete and not self._config.needs_end and self._outlasted(clip):
                self._admit(clip)
                if not clip.name:
                    del self._open[clip.report.id]
        going_on = [clip.stretch for clip in self._gathering if not clip.name and patient]
        for clip in [clip for clip in self._gathering if clip.name and clip.stretch.complete]:
            start, end = clip.stretch.start, clip.stretch.end
            recent = self._position < clip.named_at + self._samples(_SHARING_S)
            may_grow = recent and clip.decimation == 1
            if not (may_grow and any(cut.start < end and start < cut.reach for cut in going_on)):
                del self._gathering[clip]
                self._writing[clip] = None
                self.saver.todo.put(clip)

    def _outlasted(self, clip: Clip) -> bool:
        """Whether it has gone on for so long after its clip that its end is not just late."""
        return not self._tape.holds(clip.stretch.end - 1)

    def _admit(self, clip: Clip) -> None:
        """Give it a name, or that of a clip that has its samples, or count it as skipped."""
        del self._gathering[clip]
        clip.plan()
        clip.named_at = self._position
        if self._share(clip):
            return
        if reason := self._refusal(clip):
            self.skipped[reason] += 1
            return
        names = map(clip.name_for, itertools.count(1))
        clip.name = next(name for name in names if name not in self.saver.taken)
        self.saver.taken.add(clip.name)
        self._gathering[clip] = None
        self._promised_bytes += clip.size_bytes

    def _share(self, clip: Clip) -> bool:
        """Add it to a clip that is not yet written. Return whether one could take it."""
        longest = self._longest(2 * self._config.max_length_s)
        for host in self._gathering:
            both = host.sharing(clip, longest) if host.name else None
            if both and self._has_room(both.size_bytes, host.size_bytes):
                self._promised_bytes += both.size_bytes - host.size_bytes
                host.stretch, host.sharers = both.stretch, both.sharers
                host.size_bytes, host.named_at = both.size_bytes, clip.named_at
                clip.name = host.name
                clip.stretch.pieces.clear()
                return True
        return False

    def _refusal(self, clip: Clip) -> SkipReason | None:
        saver, size = self.saver, clip.size_bytes
        if size > self._max_bytes:
            return "size"
        saver.unfitted_bytes = 0 if self._has_room(size) else size
        if saver.unfitted_bytes:
            return "disk" if saver.disk_bytes < self._max_bytes else "size"
        if self._failure:
            if time.monotonic() < self._tried_s + RETRY_S:
                return "disk"
            self._tried_s = time.monotonic()
        at_s = clip.report.start_sample / self._info.sample_rate_hz
        return None if self._allowance.spend(at_s) else "rate"

    def _has_room(self, size: int, promised: int = 0) -> bool:
        """For a clip of this size, of which so much has been set aside already."""
        others = 0 if self._config.replace_oldest else self._promised_bytes - promised
        return self.saver.fits(others + size)

    def _collect(self, timeout_s: float = 0.0) -> bool:
        """Count what the saver has finished. Return whether there was any."""
        before = len(self._writing)
        while self._writing:
            try:
                clip, self._failure = self.saver.done.get(timeout=timeout_s)
            except queue.Empty:
                break
            del self._writing[clip]
            clip.stretch.pieces.clear()
            self._promised_bytes, timeout_s = self._promised_bytes - clip.size_bytes, 0.0
            if self._failure:
                self.skipped["disk"] += 1
                self._tried_s = time.monotonic()
            else:
                self.saved += 1
        return len(self._writing) < before

    def _break_off(self) -> None:
        for clip in self._gathering:
            clip.stretch.broken = True
        self._hand_over(patient=False)

    def _held_bytes(self, stretches: Iterable[Cut]) -> int:
        """Clips that overlap share their samples."""
        total = reached = 0
        for start, end in sorted(stretch.held for stretch in stretches):
            total, reached = total + max(end - max(start, reached), 0), max(reached, end)
        return total * self._sample_bytes

    def _longest(self, seconds: float) -> int:
        return min(self._samples(seconds), HELD_BYTES // 2 // self._sample_bytes)

    def _samples(self, seconds: float) -> int:
        return round(seconds * self._info.sample_rate_hz)

    @property
    def _sample_bytes(self) -> int:
        return 8 * self._info.antennas
