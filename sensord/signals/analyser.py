"""The stream of one tuning to its signals: the warm-up, dead antennas, and what is reported."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from sensord.dsp.conditioning.clipping import ClipLog
from sensord.dsp.spectrogram import ROW_SAMPLES
from sensord.dsp.spectrum import BINS
from sensord.frames import (
    Ending,
    Findings,
    Floats,
    FloorRise,
    IQBlock,
    Samples,
    Snapshots,
    StreamInfo,
    Transmission,
)
from sensord.interfaces import Detector
from sensord.noise import NoiseModel, survey_samples
from sensord.noise.bins import BinFloor
from sensord.signals.allowance import Allowance
from sensord.signals.finder import KEPT_SAMPLES, Edge, Finder
from sensord.signals.judge import CellJudge
from sensord.signals.track import Track

MOST_ANTENNAS = 8
"""Of a larger array, the first so many that are live."""

_FEWEST_SAMPLES = 5 * ROW_SAMPLES
_WARMING_SAMPLES = 32 * ROW_SAMPLES
_LEAST_FOLLOWED_PER_S = 125.0
"""Each new track costs milliseconds, so their rate is bounded too. Some are only splatter."""


@dataclass(frozen=True)
class SignalSearch:
    """``window`` is the one that a model fitted to a receiver must be started with."""

    detector: Detector
    window: int = 1024
    max_per_s: float = math.inf
    update_s: float | None = None
    """For bearings: signals are given their ``snapshots``, and this often listed as ``ongoing``."""


def reach_samples(info: StreamInfo) -> int:
    """How far back the log of clipping must go."""
    return survey_samples(info.antennas, info.sample_rate_hz) + KEPT_SAMPLES


class SignalAnalyser:
    """An `Analyser`. Its blocks follow each other without a gap, except after a `pause`.

    Parameters
    ----------
    clipping
        The log of the conditioner that the blocks come through.
    noise
        That of the tuning, which its channels read too.
    spurs
        A scan knows which lines are the receiver's, in cycles a sample.
    """

    def __init__(
        self,
        info: StreamInfo,
        search: SignalSearch,
        clipping: ClipLog,
        noise: NoiseModel,
        *,
        ignore: Sequence[tuple[float, float]] = (),
        min_snr_db: float | None = None,
        min_level_dbfs: float | None = None,
        spurs: Sequence[float] | None = None,
    ) -> None:
        self._tuning, self._search, self._clipping = info.tuning, search, clipping
        self._info, self._noise, self._spurs = info, noise, spurs
        self._least = [-math.inf if db is None else db for db in (min_snr_db, min_level_dbfs)]
        bins_hz = info.center_hz + (np.arange(BINS) / BINS - 0.5) * info.sample_rate_hz
        reach_hz = 2 * info.sample_rate_hz / BINS
        self._ignored = np.zeros(BINS, np.bool_)
        for low, high in ignore:
            self._ignored |= (bins_hz > low - reach_hz) & (bins_hz < high + reach_hz)
        self._judges = {
            n: CellJudge(search.detector, n, search.window)
            for n in [min(info.antennas, MOST_ANTENNAS)]
        }
        self._live: list[int] = []
        self._floor: BinFloor | None = None
        self._floor_of: list[int] = []
        self._finder: Finder | None = None
        self._waiting: list[Samples] = []
        self._first = 0
        self._open: dict[Track, Transmission | None] = {}
        self._reporting = Allowance(search.max_per_s)
        self._following = Allowance(max(1.25 * search.max_per_s, _LEAST_FOLLOWED_PER_S))

    def push(self, block: IQBlock) -> Findings:
        findings, samples, first = Findings(self._tuning), block.samples, block.first_sample
        for start, end, live in _live_runs(samples):
            if live != self._live:
                self._stop("unknown", findings)
                self._live, self._first = live, first + start
            if live:
                part = samples[:, start:end]
                self._take(part if len(live) == len(part) else part[live], findings)
        return findings

    def pause(self) -> Findings:
        """Cut open signals short. The floor is kept, and all else is freed."""
        findings = Findings(self._tuning)
        self._stop("pause", findings)
        return findings

    def compile(self) -> None:
        """Load every kernel, by finding a tone in noise."""
        shape = self._info.antennas, 2 * _WARMING_SAMPLES
        samples = np.random.default_rng(0).standard_normal(shape, np.float32).view(np.complex64)
        samples[:, :_FEWEST_SAMPLES] += np.exp(1j * np.arange(_FEWEST_SAMPLES))
        noise = NoiseModel(len(samples), self._info.sample_rate_hz)
        warmer = SignalAnalyser(self._info, self._search, ClipLog(len(samples), 0), noise)
        warmer.push(IQBlock(samples, 0))
        warmer.pause()

    def _take(self, samples: Samples, findings: Findings) -> None:
        if self._finder is None and self._floor and self._floor_of == self._live:
            self._finder = self._new_finder(self._floor, surveyed=False)
        while self._finder is None and samples.size:
            wanted = self._noise.length - sum(part.shape[1] for part in self._waiting)
            self._waiting.append(samples[:, :wanted].copy())
            if samples.shape[1] >= wanted:
                self._begin(findings)
            samples = samples[:, wanted:]
        if self._finder:
            self._report(self._finder.push(samples), findings)

    def _begin(self, findings: Findings) -> None:
        samples, self._waiting = np.hstack(self._waiting), []
        end = self._first + samples.shape[1]
        if samples.shape[1] < _FEWEST_SAMPLES or not (survey := self._noise.look(samples, end)):
            self._first = end
            return
        self._floor, self._floor_of = (
            BinFloor(survey, samples, self._tuning.sample_rate_hz, self._spurs),
            self._live,
        )
        self._floor.excluded |= self._ignored
        self._finder = self._new_finder(self._floor, surveyed=True)
        self._report(self._finder.push(samples), findings)

    def _new_finder(self, floor: BinFloor, *, surveyed: bool) -> Finder:
        if (antennas := len(self._live)) not in self._judges:
            self._judges[antennas] = CellJudge(self._search.detector, antennas, self._search.window)
        rate_hz, judge = self._tuning.sample_rate_hz, self._judges[antennas]
        return Finder(
            floor,
            judge,
            rate_hz,
            self._distortion,
            self._clipping.rounding,
            self._may_follow,
            lambda samples, end: self._noise.look(samples, self._first + end),
            surveyed=surveyed,
            update_s=self._search.update_s,
        )

    def _stop(self, ending: Ending, findings: Findings) -> None:
        if self._waiting:
            self._begin(findings)
        if self._finder:
            self._report(self._finder.finish(ending), findings)
        self._finder, self._live = None, []

    def _distortion(self, edges: NDArray[np.int64], width: float) -> Floats:
        return self._clipping.distortion(edges[:-1] + self._first, edges[1:] + self._first, width)

    def _report(self, edges: Iterable[Edge], findings: Findings) -> None:
        """One that starts under the least SNR or level may still be reported at its end."""
        for edge in edges:
            if edge.snapshots and edge.ended_by is None:
                if (begun := self._open.get(edge.track)) and begun.id:
                    findings.ongoing.append(replace(self._transmission(edge), id=begun.id))
                continue
            signal, begun = self._transmission(edge), self._open.pop(edge.track, None)
            assert signal.snr_db is not None and signal.level_dbfs is not None
            strong = signal.snr_db >= self._least[0] and signal.level_dbfs >= self._least[1]
            if begun is None and strong:
                begun = replace(signal, end_sample=None, ended_by=None, snapshots=None)
                if self._reporting.spend(signal.start_sample / self._tuning.sample_rate_hz):
                    findings.signals.append(begun)
                else:
                    begun = replace(begun, id="")
                    findings.omitted_signals += 1
            if edge.ended_by is None:
                self._open[edge.track] = begun
            elif begun and begun.id:
                findings.signals.append(replace(signal, id=begun.id))
                if edge.is_floor:
                    span = signal.start_sample, self._first + edge.end_sample
                    rise_db = 10 * math.log10(1 + edge.track.density)
                    findings.floor_rises.append(FloorRise(*span, rise_db, signal_ids=(begun.id,)))
        if self._finder:
            findings.omitted_signals += self._finder.take_passed_over()

    def _may_follow(self, sample: int) -> bool:
        return self._following.spend((self._first + sample) / self._tuning.sample_rate_hz)

    def _transmission(self, edge: Edge) -> Transmission:
        tuning, reading, start = self._tuning, edge.reading, self._first + edge.start_sample
        center_hz = round(tuning.center_hz + reading.center * tuning.sample_rate_hz, 1)
        return Transmission(
            f"{center_hz:.0f}@{start}",
            tuning,
            center_hz,
            float(f"{reading.bandwidth * tuning.sample_rate_hz:.4g}"),
            start,
            end_sample=self._first + edge.end_sample,
            ended_by=edge.ended_by,
            snr_db=10 * math.log10(reading.power / reading.noise),
            level_dbfs=10 * math.log10(reading.power),
            steady_line=bool(reading.is_line),
            snapshots=edge.snapshots and self._over_all_antennas(edge.snapshots),
        )

    def _over_all_antennas(self, heard: Snapshots) -> Snapshots:
        total, noise = np.zeros((2, self._info.antennas, self._info.antennas), complex)
        live = np.ix_(self._live, self._live)
        total[live], noise[live] = heard.total, heard.noise
        return replace(heard, total=total, noise=noise)


def _live_runs(samples: Samples) -> list[tuple[int, int, list[int]]]:
    """The start and end of each run in which the same antennas are finite, and those antennas."""
    antennas, count = samples.shape
    with np.errstate(all="ignore"):
        if not count or np.isfinite(samples.sum()):
            return [(0, count, list(range(min(antennas, MOST_ANTENNAS))))] if count else []
    finite = np.isfinite(samples)
    edges = [
        0,
        *(np.flatnonzero((finite[:, 1:] != finite[:, :-1]).any(axis=0)) + 1).tolist(),
        count,
    ]
    return [
        (start, end, np.flatnonzero(finite[:, start])[:MOST_ANTENNAS].tolist())
        for start, end in pairwise(edges)
    ]
