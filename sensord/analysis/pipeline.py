"""The way of one tuning's samples: what all analysers share, and then each of them."""

import math
from collections.abc import Sequence

import numpy as np

from sensord.analysis.bearings.locator import REALIGN_S, UPDATE_S, Locator
from sensord.analysis.channels import ChannelAnalyser
from sensord.analysis.signals import SignalAnalyser, SignalSearch, reach_samples
from sensord.dsp.calibration import Calibration
from sensord.dsp.channelizer import make_banks
from sensord.dsp.frontend import FrontEnd, conditioner_for
from sensord.dsp.survey import Survey, Surveyor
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
        self._tuning = info.tuning
        fronts = [FrontEnd(bank, info.antennas) for bank in make_banks(info, channels, ignore)]
        self._conditioner = conditioner_for(fronts, reach_samples(info) if search else 0)
        self._banks = [
            ChannelAnalyser(
                front,
                ChannelGroup.of(front.bank.channels, channels),
                self._tuning,
                detector,
                self._conditioner.clipping,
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
            self._conditioner.clipping,
            ignore=ignore,
            min_snr_db=min_snr_db,
            min_level_dbfs=min_level_dbfs,
        )
        self._locator = locator if locator and locator.beacons else None
        self._realign_every = (
            math.ceil(REALIGN_S * info.sample_rate_hz) if self._locator else 1 << 62
        )
        self._surveyor = Surveyor(info.antennas, info.sample_rate_hz)
        self._position: int | None = None
        """The index that continues the stream; None before the first block and after a break."""
        self._conditioned = 0
        """The index of the next sample out of the conditioner."""

    def compile(self) -> None:
        """Load every kernel now, so that the first block is not held up. Call it before any."""
        self._conditioner.push(np.zeros((self.info.antennas, 0), np.complex64))
        for bank in self._banks:
            bank.compile()
        if self._signals:
            self._signals.compile()

    def push(self, block: IQBlock) -> Findings:
        samples = block.samples
        if samples.dtype != np.complex64 or samples.shape[:-1] != (self.info.antennas,):
            raise ValueError(
                f"expected complex64 of shape ({self.info.antennas}, n), "
                f"not {samples.dtype} of shape {samples.shape}"
            )
        findings = Findings(self._tuning)
        if block.first_sample != self._position:
            findings, self._conditioned = self.pause(), block.first_sample
            self._conditioner.restart(block.first_sample)
        self._position = block.end_sample
        self._analyse(self._conditioner.push(samples), findings)
        return findings

    def pause(self) -> Findings:
        """The stream has ended or broken off. What was learnt of the noise is kept."""
        findings = Findings(self._tuning)
        if self._position is not None:
            self._position = None
            self._analyse(self._conditioner.flush(), findings)
            for bank in self._banks:
                findings.extend(bank.flush())
            if self.survey is None:
                self._share(self._surveyor.so_far(), findings)
            for bank in self._banks:
                findings.extend(bank.pause())
            if self._signals:
                findings.extend(self._signals.pause())
        return findings

    def _analyse(self, samples: Samples, findings: Findings) -> None:
        """Surveys end and beacons count at fixed places in the stream, so a block is cut there."""
        while True:
            to_realign = self._realign_every - self._conditioned % self._realign_every
            cut = min(self._surveyor.wanted, to_realign)
            head, samples = samples[:, :cut], samples[:, cut:]
            block = IQBlock(np.ascontiguousarray(head), self._conditioned)
            self._conditioned = block.end_sample
            for bank in self._banks:
                findings.extend(bank.push(block))
            if self._signals:
                findings.extend(self._signals.push(block))
            if self._surveyor.add(head):
                self._share(self._surveyor.so_far(), findings)
            if not self._surveyor.wanted:
                self._surveyor.plan(min(bank.background.review_in_s() for bank in self._banks))
            if self._locator and head.shape[1] == to_realign:
                self._locator.finish(findings)
                self._locator.realign()
            if not samples.size:
                return

    def _share(self, survey: Survey | None, findings: Findings) -> None:
        if survey:
            self.survey, self.lines = survey, survey.steady_lines(self._tuning)
        for bank in self._banks:
            findings.extend(bank.take_survey(survey, self._surveyor.lead_s))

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
