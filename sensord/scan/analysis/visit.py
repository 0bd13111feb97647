"""One stay at a tuning.

Filters, buffers and detectors are made for the visit and go with it. Only what was learnt of the
noise is kept, so that thousands of tunings fit in memory.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

import numpy as np

from sensord.bearings import Locator
from sensord.channels.analyser import ChannelAnalyser
from sensord.dsp.channelizer import make_banks
from sensord.dsp.conditioning import Conditioner
from sensord.dsp.frontend import FrontEnd
from sensord.errors import InputError
from sensord.frames import Channel, ChannelGroup, Findings, IQBlock, Samples, StreamInfo, Tuning
from sensord.interfaces import Detector, Scorer
from sensord.noise import NoiseModel, Survey
from sensord.noise.background import Background
from sensord.noise.neighbours import RAISED, Noise
from sensord.signals import SignalAnalyser, SignalSearch

_SURVEY_EVERY_VISITS = 8
_NEVER_S = 1e9
"""Bearings are renewed at the end of a visit, and not within it."""
_LEAST_PER_S = 200
"""Signals at one tuning, where those that are always on begin anew with each visit."""


class _SharedScorers:
    """A finder resets its scorer for each cell, so one copy of the network serves all of them."""

    def __init__(self, detector: Detector) -> None:
        self.name, self.false_alarm = detector.name, detector.false_alarm
        self._start = cache(detector.start)

    def start(self, channels: int, antennas: int, window: int) -> Scorer:
        return self._start(channels, antennas, window)


@dataclass(frozen=True)
class Judging:
    """The settings that hold at every tuning."""

    info: StreamInfo
    detector: Detector
    ignore: Sequence[tuple[float, float]] = ()
    min_snr_db: float | None = None
    min_level_dbfs: float | None = None
    search: SignalSearch | None = None
    locator: Locator | None = None

    def at(self, tuning: Tuning) -> StreamInfo:
        return replace(self.info, center_hz=tuning.center_hz, gain_db=tuning.gain_db)

    @cached_property
    def _each_search(self) -> SignalSearch | None:
        if self.search is None:
            return None
        detector, max_per_s = _SharedScorers(self.search.detector), self.search.max_per_s
        return replace(self.search, detector=detector, max_per_s=max(max_per_s, _LEAST_PER_S))

    def finder(
        self,
        tuning: Tuning,
        conditioner: Conditioner,
        noise: NoiseModel,
        spurs: Sequence[float] | None,
    ) -> SignalAnalyser | None:
        if self._each_search is None:
            return None
        return SignalAnalyser(
            self.at(tuning),
            self._each_search,
            conditioner.clipping,
            noise,
            ignore=self.ignore,
            min_snr_db=self.min_snr_db,
            min_level_dbfs=self.min_level_dbfs,
            spurs=spurs,
        )


@dataclass
class Learnt:
    """What a tuning keeps from one visit to the next."""

    spurs: tuple[float, ...]
    notch: float
    """These are notched out, so far to each side, in cycles per sample."""
    level: float | None
    """The noise's, when it last showed."""
    noise: NoiseModel
    rise: float = 1.0
    """Of that level, from the last visit to this one."""
    backgrounds: list[Background] = field(default_factory=list)
    finder: SignalAnalyser | None = None
    visits: int = 0

    def holds_at(self, noise: Noise | None) -> bool:
        """Follow the level, unless it has moved so far that all must be learnt again.

        One that was learnt under a wide signal is too high. A sudden rise may be such a signal.
        """
        self.rise = 1.0
        if noise is None:
            return True
        rise = noise.level / (self.level or noise.level)
        if rise < 1 / RAISED or (rise > RAISED and not (noise.hidden or noise.sudden)):
            return False
        if rise < RAISED and not noise.hidden:
            self.level, self.rise = noise.level, rise
        return True


class Visit:
    def __init__(
        self,
        judging: Judging,
        tuning: Tuning,
        pieces: Sequence[Channel],
        learnt: Learnt,
        conditioner: Conditioner,
        first_sample: int,
    ) -> None:
        self.tuning, self.first_sample, self.end_sample = tuning, first_sample, first_sample
        self.survey: Survey | None = None
        center_hz, rate_hz = tuning.center_hz, tuning.sample_rate_hz
        self.spurs_hz = [center_hz + spur * rate_hz for spur in learnt.spurs]
        half_hz = learnt.notch * rate_hz
        self.ignore = [*judging.ignore, *((hz - half_hz, hz + half_hz) for hz in self.spurs_hz)]
        info = judging.at(tuning)
        self._conditioner, self._noise, self._finder = conditioner, learnt.noise, learnt.finder
        self._survey_due = learnt.visits % _SURVEY_EVERY_VISITS == 0
        try:
            banks = make_banks(info, pieces, self.ignore) if pieces else []
        except InputError:  # the user ignores all of this step
            banks = []
        self.banks = [
            ChannelAnalyser(
                FrontEnd(bank, info.antennas),
                ChannelGroup.of(bank.channels),
                tuning,
                judging.detector,
                conditioner.clipping,
                ignore=self.ignore,
                min_snr_db=judging.min_snr_db,
                min_level_dbfs=judging.min_level_dbfs,
                update_s=_NEVER_S if judging.locator else None,
            )
            for bank in banks
        ]
        for bank, background in zip(self.banks, learnt.backgrounds, strict=False):
            bank.come_back(background, learnt.rise)
        for bank in self.banks:
            bank.front.restart(first_sample)
            bank.resume(first_sample)  # the time before a visit is the scanner's to report
        learnt.backgrounds = [bank.background for bank in self.banks]
        learnt.visits += 1
        self._judged = dict.fromkeys((bank.group for bank in self.banks), 0)
        conditioner.restart(first_sample)

    @property
    def judged_samples(self) -> int:
        return max(self._judged.values(), default=0)

    def push(self, samples: Samples, *, last: bool) -> Findings:
        """Take a stretch that is long enough for a survey, unless it is the ``last``."""
        samples = self._conditioner.push(samples)
        if last:
            samples = np.hstack([samples, self._conditioner.flush()])
        block, findings = IQBlock(samples, self.end_sample), Findings(self.tuning)
        self.end_sample = block.end_sample
        for bank in self.banks:
            bank.take(bank.front.measure(samples, last=last), findings)
        self._review(block, findings)
        if self._finder:
            findings.extend(self._finder.push(block))
        if last:
            for analyser in filter(None, (*self.banks, self._finder)):
                findings.extend(analyser.pause())
            self._noise.free()
        for batch in findings.decisions:
            self._judged[batch.group] += int(batch.new_samples @ batch.state.any(axis=1))
        return findings

    def _review(self, block: IQBlock, findings: Findings) -> None:
        samples = block.samples
        stretch_s = samples.shape[1] / self.tuning.sample_rate_hz
        backgrounds = (bank.background for bank in self.banks)
        if not self._survey_due and all(
            background.review_in_s() > stretch_s if background.started else self.survey
            for background in backgrounds
        ):
            return
        first = samples[:, : self._noise.length]
        if survey := self._noise.look(first, block.first_sample + first.shape[1]):
            self.survey, self._survey_due, findings.floor = survey, False, survey.floor
        for bank in self.banks:
            if survey or not self.survey:
                findings.extend(bank.take_survey(self.survey, stretch_s))
