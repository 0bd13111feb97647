"""One clip: its name, its size, and its samples as a SigMF pair."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import timedelta
from pathlib import Path

import msgspec

from sensord.dsp.downconvert import downconvert
from sensord.frames import IQBlock, StreamInfo, Transmission, sample_time_ns
from sensord.recording import Writer
from sensord.recording.layout import EPOCH
from sensord.sinks.annotations import annotation_of
from sensord.sinks.clips.folder import description_of, sealed_description
from sensord.sinks.clips.tape import Cut

_METADATA_BYTES, _ANNOTATION_BYTES = 4096, 1024
_MOST_SHARERS = 2000
_CHANNEL_MARGIN, _SIGNAL_MARGIN = 1.5, 4.0
"""A narrow clip's rate over the width. A tenth of a signal's power lies outside its band."""
_MOST_DECIMATION = 256
_FEWEST_SAMPLES = 8192
"""A narrow clip keeps so many, which is enough to find its transmission again."""
_PART_SAMPLES = 1 << 16


@dataclass(eq=False)
class Clip:
    """``report`` is the latest that there is of its transmission."""

    report: Transmission
    stretch: Cut
    info: StreamInfo
    origin_ns: int
    full_scale_dbm: float | None
    narrow: bool
    name: str = ""
    size_bytes: int = 0
    """What is set aside for it, once it has a name."""
    decimation: int = 1
    sharers: list[Transmission] = field(default_factory=list)
    """The other transmissions that it holds."""
    named_at: int = 0
    """The stream's position when it last took on a transmission."""

    def plan(self) -> None:
        """Settle its rate and its size."""
        report, samples = self.report, self.stretch.reach - self.stretch.start
        if self.narrow:
            width_hz = report.bandwidth_hz * (_CHANNEL_MARGIN if report.channel else _SIGNAL_MARGIN)
            most = min(_MOST_DECIMATION, samples // _FEWEST_SAMPLES)
            self.decimation = max(min(int(self.info.sample_rate_hz / (width_hz + 1)), most), 1)
        values = self.info.antennas * math.ceil(samples / self.decimation)
        self.size_bytes = _METADATA_BYTES + 8 * values

    def sharing(self, other: "Clip", longest: int) -> "Clip | None":
        """This clip with ``other`` added, if it holds at least half of that one's samples."""
        ours, theirs = self.stretch, other.stretch
        common = min(ours.reach, theirs.reach) - max(ours.start, theirs.start)
        more = theirs.reach - theirs.start - common
        if (
            common < more
            or ours.reach - ours.start + more > longest
            or self.info is not other.info
            or max(self.decimation, other.decimation) > 1
            or len(self.sharers) >= _MOST_SHARERS
        ):
            return None
        size = self.size_bytes + _ANNOTATION_BYTES + 8 * self.info.antennas * more
        sharers = [*self.sharers, other.report]
        return replace(self, stretch=ours.joined(theirs), size_bytes=size, sharers=sharers)

    def name_for(self, attempt: int) -> str:
        """It ends in the frequency and the rate, as rtl_433 reads them from a name."""
        report, rate_hz = self.report, self.info.sample_rate_hz
        when = f"sample{report.start_sample:012d}"
        if self.origin_ns:
            time_ns = sample_time_ns(report.start_sample, rate_hz, self.origin_ns)
            when = f"{EPOCH + timedelta(microseconds=time_ns // 1000):%Y%m%dT%H%M%S.%fZ}"
        words = re.findall("[A-Za-z0-9]+", report.channel.name if report.channel else "signal")
        label = ("-".join(words)[:40] or "event") + f"-{attempt}" * (attempt > 1)
        tuning = self._center_hz / 1e6, rate_hz / self.decimation / 1e3
        return "{}_{}_{:.10g}M_{:.8g}k".format(when, label, *tuning)

    def write(self, path: Path) -> None:
        start, rate_hz, step = self.stretch.start, self.info.sample_rate_hz, self.decimation
        info = replace(
            self.info,
            center_hz=self._center_hz,
            sample_rate_hz=rate_hz / step,
            gain_db=self.stretch.tuning.gain_db,
            start_time_ns=sample_time_ns(start, rate_hz, self.origin_ns)
            if self.origin_ns
            else None,
        )
        notes = []
        for report in self.report, *self.sharers:
            note = annotation_of(report, self.stretch.end, self.full_scale_dbm)
            first, last = (note.start_sample - start) // step, -((start - note.end_sample) // step)
            notes.append(replace(note, start_sample=first, end_sample=last))
        with Writer(path, info, description=description_of(self.name)) as writer:
            for block in self._blocks():
                writer.write(block)
            writer.annotate(notes)
            written = msgspec.to_builtins(writer.metadata), writer.data_path.stat().st_size
            writer.metadata.global_.description = sealed_description(self.name, *written)

    @property
    def _center_hz(self) -> float:
        narrowed = self.decimation > 1
        return round(self.report.center_hz) if narrowed else self.stretch.tuning.center_hz

    def _blocks(self) -> Iterator[IQBlock]:
        """Every antenna is mixed and filtered alike, so a bearing can still be taken."""
        parts, position = self.stretch.parts(), 0
        if self.decimation > 1:
            cycles = (self._center_hz - self.stretch.tuning.center_hz) / self.info.sample_rate_hz
            parts = [downconvert(parts, cycles, self.decimation)]
        for part in parts:
            for at in range(0, part.shape[1], _PART_SAMPLES):
                yield IQBlock(part[:, at : at + _PART_SAMPLES], position + at)
            position += part.shape[1]
