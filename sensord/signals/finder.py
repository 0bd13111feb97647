"""One unbroken stretch of samples, a tile at a time, to the starts and ends of its signals.

A tile is searched once the next has come, so that what begins in it is seen whole, and is settled
once two have. Only then is a signal reported.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sensord.dsp.spectrogram import MARGIN_SAMPLES, ROW_SAMPLES, TILE_ROWS, Box, transform
from sensord.dsp.spectrum import BINS
from sensord.frames import Ending, Floats, Mask, Samples, Snapshots
from sensord.noise.background.jumps import LARGEST, PATIENCE_S
from sensord.noise.bins import BinFloor
from sensord.noise.lines import SPUR_OF_BAND
from sensord.noise.survey import STANDING_SNR, Survey
from sensord.signals.cells.rows import KEPT_ROWS, Rows
from sensord.signals.cells.zoom import ZOOM, SampleRing
from sensord.signals.covariance import CovarianceSum
from sensord.signals.grouping import Grouper
from sensord.signals.judge import CellJudge
from sensord.signals.measuring import Gauge, Measurement, is_click
from sensord.signals.search import Search
from sensord.signals.track import Role, Track, TrackPlane

GAP_S = 0.01
"""A pause of no more does not split a signal."""
KEPT_SAMPLES = (KEPT_ROWS + TILE_ROWS) * ROW_SAMPLES

_DC_BINS = 8
_SPAN_BINS = BINS // 32
"""Half of a sub-band in which the survey looks for gaps."""

Distortion = Callable[[NDArray[np.int64], float], Floats]
"""The most power that clipping can have put into a share of the band, between these samples."""


class Edge(NamedTuple):
    """A signal's start, or with ``ended_by`` its end. Samples count from the stretch's first."""

    track: Track
    start_sample: int
    end_sample: int
    reading: Measurement
    ended_by: Ending | None = None
    snapshots: Snapshots | None = None
    """For bearings. With these and no ``ended_by``, it is the signal so far."""
    is_floor: bool = False
    """It ends because it has proved to be a rise of the noise."""


class Finder:
    def __init__(
        self,
        floor: BinFloor,
        judge: CellJudge,
        sample_rate_hz: float,
        distortion: Distortion,
        rounding: Callable[[float], float],
        may_follow: Callable[[int], bool],
        look: Callable[[Samples, int], Survey | None],
        *,
        surveyed: bool,
        update_s: float | None = None,
    ) -> None:
        """``surveyed`` says that the floor has just been taken from the first of these samples.

        ``rounding`` bounds the harmonics that too little gain puts into a share of the band.
        ``may_follow`` is asked before each new track, with the latest sample. ``look`` surveys the
        samples that end at one.
        """
        antennas, row_s = len(floor.whitener), ROW_SAMPLES / sample_rate_hz
        self._floor, self._distortion, self._surveyed = floor, distortion, surveyed
        self._look = look
        self._rows = Rows(antennas, floor.noise, raw=bool(update_s))
        self._samples = ring = SampleRing(antennas, KEPT_SAMPLES, -MARGIN_SAMPLES)
        self._plane = TrackPlane(self._rows, math.ceil(GAP_S / row_s))
        self._search = Search(self._rows, floor, judge, lambda: may_follow(ring.end))
        is_distortion = partial(_is_distortion, self._rows, floor, distortion, rounding)
        self._grouper = Grouper(self._plane, self._samples, is_distortion)
        self._sums: dict[Track, CovarianceSum] = {}
        self._update_rows = update_s and TILE_ROWS * max(int(update_s / row_s / TILE_ROWS), 1)
        self._gauges: dict[Track, Gauge] = {}
        self._settled = 0
        self._review_rows = TILE_ROWS * math.ceil(PATIENCE_S / 4 / row_s / TILE_ROWS)

    def take_passed_over(self) -> int:
        """About how many signals were not followed since the last call."""
        count, self._search.passed_over = self._search.passed_over, 0
        return count

    def push(self, samples: Samples) -> Iterator[Edge]:
        while samples.shape[1]:
            tile_end = (self._rows.end + TILE_ROWS) * ROW_SAMPLES + MARGIN_SAMPLES
            wanted = tile_end - self._samples.end
            self._samples.write(samples[:, :wanted])
            if samples.shape[1] >= wanted:
                self._add_rows(TILE_ROWS)
                yield from self._advance(self._rows.end - TILE_ROWS, self._rows.end - 2 * TILE_ROWS)
            samples = samples[:, wanted:]

    def finish(self, ending: Ending) -> Iterator[Edge]:
        """No more samples follow. What is still on ends in this way."""
        rows = self._rows
        if (count := (self._samples.end - MARGIN_SAMPLES) // ROW_SAMPLES - rows.end) > 0:
            self._add_rows(count)
        while self._settled < rows.end:
            settled = min(self._settled + TILE_ROWS, rows.end)
            yield from self._advance(rows.end, settled, last=settled == rows.end)
        self._floor.hold(self._busy(rows.end))
        for track in list(self._plane.tracks):
            still_on = rows.end - track.end < track.margin_rows - 1 + self._plane.gap_rows
            yield from self._close(track, ending if still_on else "idle")

    def _so_far(self) -> Iterator[Edge]:
        """Each signal that has been reported, as if it ended with the rows that are settled."""
        for track, total in self._sums.items():
            gauge = self._gauges[track]
            yield Edge(track, *self._span(gauge), gauge.read(), None, total.read())

    def _add_rows(self, count: int) -> None:
        rows, plane = self._rows, self._plane
        start, end = rows.end * ROW_SAMPLES, (rows.end + count) * ROW_SAMPLES
        samples = self._samples.read(start - MARGIN_SAMPLES, end + MARGIN_SAMPLES)
        distortion = self._distortion(np.arange(start, end + 1, ROW_SAMPLES) + MARGIN_SAMPLES, 1.0)
        spectra, busy = transform(samples, self._floor.dc), self._busy(rows.end)
        self._floor.measure(spectra, busy, distortion, tile := rows.grow(spectra))
        # A weak signal is followed against the splatter of those that are stronger.
        plane.tracks.sort(key=lambda track: -track.power)
        for track in plane.tracks:
            track.look_ahead(plane)
            if track.cause:
                track.end = max(min(track.end, track.cause.end + 1), track.start + 1)
            if track.stale:
                track.refit(plane)
            self._mark(track)
        plane.update()
        self._floor.learn(busy, tile)

    def _busy(self, since: int) -> Mask:
        """The bins of the tracks that may have been on at this row or later."""
        busy = np.zeros(BINS, np.bool_)
        for track in self._plane.tracks:
            if track.end + track.margin_rows + self._plane.gap_rows > since:
                busy[track.padded] = True
                busy |= track.skirt > 0
        return busy

    def _mark(self, track: Track) -> None:
        if track.marked < track.end:
            start, bins = track.marked - 1, track.padded
            self._rows.mark(start, track.end + 1, track.claim, track.skirt)
            self._search.erase(Box(start + 1, track.end, bins.start, bins.stop))
            track.marked = track.end

    def _advance(self, searched: int, settled: int, *, last: bool = False) -> Iterator[Edge]:
        plane = self._plane
        for track in self._search.in_rows(max(searched, 0)):
            self._admit(track)
        plane.searched = searched
        if settled <= self._settled:
            return
        self._group_new(settled)
        for track in self._search.in_tiers(settled, last=last):
            self._admit(track)
        self._group_new(settled)
        for track in list(plane.tracks):
            if track.role is Role.NEW and track.start >= settled:
                continue
            start = self._settled
            if track.role is Role.NEW:
                start = max(min(track.start, start), self._rows.start)
                self._gauges[track] = Gauge(track, plane, self._samples, self._floor)
            track.settle(plane, settled)
            if gauge := self._gauges.get(track):
                gauge.take(start, settled)
            if track.role is Role.NEW:
                yield from self._announce(track)
                if self._update_rows and track in self._gauges:
                    self._sums[track] = CovarianceSum(track, plane, self._floor)
            if total := self._sums.get(track):
                total.take(start, settled)
            if track.over or (track.cause and track.cause.over):
                yield from self._close(track, "idle")
        self._settled = settled
        if self._update_rows and settled % self._update_rows == 0:
            yield from self._so_far()
        if settled % self._review_rows == 0:
            yield from self._review()

    def _admit(self, track: Track) -> None:
        found = track.box
        if is_click(track, self._plane, self._samples, self._floor.passband):
            found = found._replace(low=0, high=BINS)
        else:
            self._follow(track)
        self._rows.dismiss(found)
        self._search.erase(found)

    def _follow(self, track: Track) -> None:
        for low, high in list(self._floor.spans):  # a surveyed signal is one, across its fades
            if low < track.center / BINS < high and track.box.bins > _SPAN_BINS:
                self._floor.spans.remove((low, high))
                track.widen(int(low * BINS), int(high * BINS))
        track.refit(self._plane)
        track.look_ahead(self._plane)
        if track.stale:
            track.refit(self._plane)
        self._plane.tracks.append(track)
        self._mark(self._grouper.group(track))
        self._plane.update()

    def _group_new(self, settled: int) -> None:
        """Once more, now that all is known that will be before they are reported."""
        for track in list(self._plane.tracks):
            due = track.role is Role.NEW and track.start < settled and not track.grouped
            if due and track in self._plane.tracks:
                track.grouped = True
                self._mark(self._grouper.group(track, by_envelope=True))
                self._plane.update()

    def _announce(self, track: Track) -> Iterator[Edge]:
        gauge, floor = self._gauges[track], self._floor
        gauge.preview()
        reading = gauge.read()
        if self._is_dc(track, reading):
            floor.dc += floor.dc_error
        elif self._is_spur(track, reading):
            floor.add_spur(np.where(track.claim > 0, track.spectrum, 0))
        elif self._is_tilt(track):
            floor.rise(track.padded, np.full(BINS, track.density / 2))
            floor.relearn(slice(None))
            track.over = True
        else:
            track.role = Role.REPORTED
            yield Edge(track, *self._span(gauge), reading)
            return
        track.role = Role.SILENT
        del self._gauges[track]

    def _is_tilt(self, track: Track) -> bool:
        lasting = 2 * track.box.rows > 3 * TILE_ROWS and track.direction is None
        return lasting and self._floor.has_tilted(track.padded, track.density)

    def _is_dc(self, track: Track, reading: Measurement) -> bool:
        """A line on the centre that was always there, or that a change of gain can have made."""
        offset = np.mean(abs(self._floor.dc) ** 2) + SPUR_OF_BAND * self._floor.noise.mean()
        centred = bool(reading.is_line) and abs(reading.center) < 1 / (ZOOM * BINS)
        return centred and bool(track.start < track.margin_rows or reading.power < offset)

    def _is_spur(self, track: Track, reading: Measurement) -> bool:
        """A weak line from the outset, what may be one, or the hump about DC."""
        early = track.margin_rows if reading.is_line else max(track.margin_rows, TILE_ROWS)
        lasting = reading.is_line is None and track.box.rows > TILE_ROWS
        hump = abs(reading.center) < 1 / BINS and track.box.bins < _DC_BINS
        weak = self._floor.is_spur(reading.center, _level(self._floor, track))
        from_outset = self._surveyed and track.start < early
        return from_outset and weak and (reading.is_line or lasting or hump)

    def _close(self, track: Track, ending: Ending) -> Iterator[Edge]:
        if gauge := self._gauges.pop(track, None):
            start, end = self._span(gauge)
            if track.end == self._rows.end:
                end = self._samples.end + MARGIN_SAMPLES
            total = self._sums.pop(track, None)
            yield Edge(track, start, end, gauge.read(), ending, total.read() if total else None)
        if track.cause is None and ending != "pause":
            self._floor.uncover(track.claim + track.skirt > 0)
        track.over = True
        self._plane.remove(track, remember=track.role is Role.REPORTED)

    def _span(self, gauge: Gauge) -> tuple[int, int]:
        start = gauge.start_sample + MARGIN_SAMPLES if gauge.start_sample else 0
        return max(start, 0), gauge.end_sample + MARGIN_SAMPLES

    def _review(self) -> Iterator[Edge]:
        """A lasting rise that is wide, or over a hidden floor, is noise if a survey agrees."""
        floor, samples = self._floor, self._samples
        due = [
            track
            for track in self._plane.tracks
            if track.box.rows > 3 * self._review_rows
            and math.log1p(track.snr) < LARGEST
            and not track.beam.size
            and (track.box.bins > BINS / 8 or floor.hidden[track.padded].any())
        ]
        survey = due and self._look(samples.read(samples.start, samples.end, 1), samples.end)
        for track in due if survey else ():
            assert survey
            standing = survey.snr_in((track.low / BINS, (track.high + 1) / BINS))
            if standing < min(STANDING_SNR, track.snr / 4) and track.width > 3:
                is_rise = not floor.hidden[track.padded].any()
                floor.rise(track.padded, track.spectrum)
                yield from (end._replace(is_floor=is_rise) for end in self._close(track, "unknown"))


def _is_distortion(
    rows: Rows,
    floor: BinFloor,
    distortion: Distortion,
    rounding: Callable[[float], float],
    track: Track,
) -> bool:
    """Clipping or rounding can have made it."""
    span, width = np.array([track.start, track.end]).clip(rows.start), track.width / BINS
    edges = span * ROW_SAMPLES + MARGIN_SAMPLES + [0, 1]
    return bool(_level(floor, track) < distortion(edges, width)[0] + rounding(width))


def _level(floor: BinFloor, track: Track) -> float:
    """Its power at a full scale of 1."""
    return float(track.power * floor.level * floor.noise[track.low : track.high].mean() / BINS)
