"""The way of one tuning's samples: what all analysers share, and then each of them."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from sensord.bearings.locator import REALIGN_S, UPDATE_S, Locator
from sensord.channels.analyser import ChannelAnalyser
from sensord.dsp.channelizer import make_banks
from sensord.dsp.conditioning.clipping import ClipLog
from sensord.dsp.frontend import FrontEnd, PlacedFrames
from sensord.dsp.intake import Intake, Stretch
from sensord.errors import InputError
from sensord.frames import (
    MAX_ANTENNAS,
    Channel,
    ChannelGroup,
    Findings,
    IQBlock,
    Samples,
    SteadyLine,
    StreamInfo,
)
from sensord.interfaces import Detector
from sensord.jit.compiling import CacheWarmer
from sensord.noise import NoiseModel, Survey
from sensord.noise.calibration import Calibration
from sensord.signals import SignalAnalyser, SignalSearch, reach_samples

MAX_MEMORY_BYTES = 1 << 30
MIN_SAMPLES_PER_ANTENNA = 4
"""In a shorter window the covariance matrix is close to singular."""


class Pipeline:
    """An `Analyser`: the same samples give the same findings, however they are cut into blocks.

    Parameters
    ----------
    ignore
        Absolute ``(low_hz, high_hz)`` ranges to notch out.
    min_snr_db, min_level_dbfs
        Weaker transmissions are called idle, and are no signals.
    search
        How to find signals, if they are wanted.
    locator
        For bearings. The caller has it `finish` the findings.
    """

    def __init__(
        self,
        info: StreamInfo,
        channels: Sequence[Channel],
        detector: Detector,
        *,
        ignore: Sequence[tuple[float, float]] = (),
        min_snr_db: float | None = None,
        min_level_dbfs: float | None = None,
        calibration: Calibration | None = None,
        search: SignalSearch | None = None,
        locator: Locator | None = None,
    ) -> None:
        check_size(info.antennas, channels)
        if calibration:
            calibration.check(info, ignore)
        self.info, self.channels, self.detector = info, tuple(channels), detector
        self.survey: Survey | None = None
        """The latest."""
        self.lines: tuple[SteadyLine, ...] = ()
        """Its strongest, in order of frequency."""
        self._tuning, self._noise = info.tuning, NoiseModel(info.antennas, info.sample_rate_hz)
        fronts = [FrontEnd(bank, info.antennas) for bank in make_banks(info, channels, ignore)]
        self._intake = Intake(fronts, reach_samples(info) if search else 0)
        self._clipping = ClipLog(info.antennas)
        """Follows that of the intake, which may be some blocks ahead."""
        self._banks = [
            ChannelAnalyser(
                front,
                ChannelGroup.of(front.bank.channels, channels),
                self._tuning,
                detector,
                self._clipping,
                ignore=ignore,
                min_snr_db=min_snr_db,
                min_level_dbfs=min_level_dbfs,
                calibration=calibration,
                update_s=UPDATE_S if locator else None,
            )
            for front in fronts
        ]
        self._signals = search and SignalAnalyser(
            info,
            search,
            self._clipping,
            self._noise,
            ignore=ignore,
            min_snr_db=min_snr_db,
            min_level_dbfs=min_level_dbfs,
        )
        self._locator = locator if locator and locator.beacons else None
        self._realign_every = (
            math.ceil(REALIGN_S * info.sample_rate_hz) if self._locator else 1 << 62
        )
        self._first_sample = 0
        """Of the present unbroken run."""

    def cache_warmers(self) -> list[CacheWarmer]:
        """Between them they load every kernel. Run them before any block, in any order.

        The first is the longest, and is listed early enough that the search finds its detector's
        kernels in the cache.
        """

        def for_each_bank(warm_cache: Callable[[ChannelAnalyser], None]) -> None:
            for bank in self._banks:
                warm_cache(bank)

        no_samples = np.zeros((self.info.antennas, 0), np.complex64)
        return [
            partial(for_each_bank, ChannelAnalyser.compile_judging),
            partial(self._intake.conditioner.push, no_samples),
            *([self._signals.compile] if self._signals else []),
            partial(for_each_bank, ChannelAnalyser.compile_front),
        ]

    def push(self, block: IQBlock) -> Findings:
        findings, intake = Findings(self._tuning), self._intake
        for piece in intake.cut(block):
            self._judge(intake.measure(intake.condition(piece)), findings)
        return findings

    def stages(self) -> list[Callable[[Any], Any]]:
        """`push` in parts. Each takes what the one before gave, and may be on another block."""
        intake = self._intake

        def condition(block: IQBlock) -> list[Stretch]:
            return [stretch for piece in intake.cut(block) for stretch in intake.condition(piece)]

        return [condition, intake.measure, lambda part: self._judge(part, Findings(self._tuning))]

    def pause(self) -> Findings:
        """The stream has ended or broken off. What was learnt of the noise is kept."""
        return self._judge(self._intake.measure(self._intake.pause()), Findings(self._tuning))

    def _judge(self, stretches: list[Stretch], findings: Findings) -> Findings:
        for stretch in stretches:
            self._clipping.clipped = stretch.clipped
            findings.peak = max(stretch.peak, findings.peak or 0.0)
            if stretch.first:
                self._first_sample = stretch.block.first_sample
                for bank in self._banks:
                    findings.extend(bank.resume(self._first_sample))
            self._analyse(stretch, findings)
            if stretch.last:
                if self.survey is None:
                    self._share(self._noise.so_far(), findings)
                for bank in self._banks:
                    findings.extend(bank.pause())
                if self._signals:
                    findings.extend(self._signals.pause())
        return findings

    def _analyse(self, stretch: Stretch, findings: Findings) -> None:
        """Surveys end and beacons count at fixed places in the stream, so it is cut there."""
        samples, first, windows = stretch.block.samples, stretch.block.first_sample, stretch.windows
        while True:
            to_realign = self._realign_every - first % self._realign_every
            if (cut := min(self._noise.wanted, to_realign)) > samples.shape[1]:
                return self._take(samples, first, windows, findings)
            head, samples = samples[:, :cut], samples[:, cut:]
            due, windows = self._cut_windows(windows, first - self._first_sample, cut)
            self._take(head, first, due, findings)
            first += cut
            if not self._noise.wanted:
                self._noise.plan(min(bank.background.review_in_s() for bank in self._banks))
            if self._locator and cut == to_realign:
                self._locator.finish(findings)
                self._locator.realign()

    def _cut_windows(
        self, windows: list[PlacedFrames], done: int, more: int
    ) -> tuple[list[PlacedFrames], list[PlacedFrames]]:
        """Those that so many ``more`` samples complete, after ``done`` of the run, and the rest."""
        due, rest = [], []
        for bank, own in zip(self._banks, windows, strict=True):
            count = bank.front.windows_after(done + more) - bank.front.windows_after(done)
            due.append(own.part(slice(count)))
            rest.append(own.part(slice(count, None)))
        return due, rest

    def _take(
        self, samples: Samples, first: int, windows: list[PlacedFrames], findings: Findings
    ) -> None:
        for bank, own in zip(self._banks, windows, strict=True):
            bank.take(own, findings)
        if self._signals and samples.size:
            findings.extend(self._signals.push(IQBlock(np.ascontiguousarray(samples), first)))
        if self._noise.add(IQBlock(samples, first)):
            self._share(self._noise.so_far(), findings)

    def _share(self, survey: Survey | None, findings: Findings) -> None:
        if survey:
            self.survey, self.lines = survey, survey.steady_lines(self._tuning)
            findings.floor = survey.floor
        for bank in self._banks:
            findings.extend(bank.take_survey(survey, self._noise.lead_s))

    @property
    def floor_rise_db(self) -> float:
        """Of the noise floor since the start or the calibration."""
        return max(bank.background.rise_db for bank in self._banks)

    @property
    def dead_antennas(self) -> tuple[int, ...]:
        """Those that are constant or not finite, and that every channel has stopped using."""
        live = int(
            np.bitwise_or.reduce(np.concatenate([bank.background.live for bank in self._banks]))
        )
        return tuple(n for n in range(self.info.antennas) if live and not live >> n & 1)

    def covariance(self, channel: int) -> Samples | None:
        """The latest matrix of the channel at this index. Any thread may ask."""
        wanted = self.channels[channel]
        bank = next(bank for bank in self._banks if wanted in bank.group.channels)
        latest = bank.latest
        return None if latest is None else latest[bank.group.channels.index(wanted)]


def check_size(antennas: int, channels: Sequence[Channel]) -> None:
    """Refuse a stream that is past the limits, before anything is allocated."""
    if not 1 <= antennas <= MAX_ANTENNAS:
        raise InputError(f"the source has {antennas} antennas: sensord takes 1 to {MAX_ANTENNAS}")
    shortest, least = min(c.window for c in channels), MIN_SAMPLES_PER_ANTENNA * antennas
    if shortest < least:
        raise InputError(
            f"window = {shortest} is too short for {antennas} antennas: give {least} or more"
        )
    # Two windows of samples in the ring, and some twenty matrices for each overlapping window.
    size = sum(8 * antennas * (2 * c.window + 20 * antennas * c.window / c.hop) for c in channels)
    if size > MAX_MEMORY_BYTES:
        raise InputError(
            f"these channels and antennas would take {size / 2**30:.1f} GiB, "
            "and the limit is 1 GiB: use a shorter window, a longer hop or fewer channels"
        )
