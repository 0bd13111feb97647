"""Decisions and events for the planned channels of one filter bank."""

import numpy as np
from numpy.typing import NDArray

from sensord.analysis.events import EventTracker
from sensord.detectors.judge import Judge, Verdicts
from sensord.dsp.background import Background, BandSurvey
from sensord.dsp.calibration import Calibration
from sensord.dsp.frontend import FrontEnd
from sensord.frames import (
    ChannelGroup,
    CovarianceFrames,
    DecisionBatch,
    Findings,
    IQBlock,
    Samples,
    Tuning,
)
from sensord.interfaces import Detector

_SURVEY_WINDOWS = 4


class ChannelAnalyser:
    """An `Analyser`. Its blocks follow each other without a gap, except after a `pause`.

    Overlapping windows are not independent, which both the background and the detectors count on.
    So they are dealt in turn to several judges, each of which sees windows that do not overlap.
    """

    def __init__(
        self,
        front: FrontEnd,
        group: ChannelGroup,
        tuning: Tuning,
        detector: Detector,
        min_snr_db: float | None,
        calibration: Calibration | None,
    ) -> None:
        self.group, self.front, self._tuning = group, front, tuning
        self.latest: Samples | None = None
        """``(channel, antenna, antenna)`` of the last window."""
        self._judges = [
            Judge(_background(front, calibration), detector, min_snr_db)
            for _ in range(-(-front.window // front.hop))
        ]
        self._turn = self._covered = 0
        self._paused = True
        self._events = EventTracker(group, tuning, front.antennas)
        self._window_samples = front.window * front.bank.decimation
        self._survey = None
        if front.bank.decimation > 1 and calibration is None:
            self._survey = BandSurvey(front.antennas, int(_SURVEY_WINDOWS * self._window_samples))

    @property
    def live(self) -> NDArray[np.int64]:
        return self._judges[0].background.live

    def push(self, block: IQBlock) -> Findings:
        samples, findings = block.samples, Findings(self._tuning)
        if self._paused:
            self._resume(block.first_sample, findings)
        while self._survey and samples.size:
            head, samples = np.hsplit(samples, [self._survey.wanted])
            noise = self._survey.add(head)
            self._decide(self.front.push(np.ascontiguousarray(head)), findings)
            if noise is not None and self._judges[0].background.warm:
                self._survey = None
            elif noise is not None:
                for judge in self._judges:
                    judge.background.expect(noise / self.front.bank.decimation)
        self._decide(self.front.push(np.ascontiguousarray(samples)), findings)
        return findings

    def pause(self) -> Findings:
        """Decide what can still be decided, and cut open events short."""
        findings = Findings(self._tuning)
        self._decide(self.front.flush(), findings)
        findings.events.extend(self._events.pause())
        self.latest, self._paused = None, True
        return findings

    def _resume(self, first_sample: int, findings: Findings) -> None:
        """Start again at this index. The time since the last decision is one unknown frame."""
        self.front.restart(first_sample)
        missed = first_sample - self._covered
        for judge in self._judges:
            judge.background.skip(max(missed, 0) / self._window_samples)
            judge.scorer.reset()
        if missed > 0:
            gap = DecisionBatch.unknown(self.group, self._covered, first_sample)
            findings.decisions.append(gap)
        self._covered, self._paused = first_sample, False

    def compile(self) -> None:
        silence = np.zeros((self.front.antennas, 4096), np.complex64)
        while not self.front.bank.process(silence).size:
            pass
        self.front.restart(0)
        frames = self.front.push(silence[:, :0].copy())
        verdicts = self._judges[0].decide(frames)
        start, end = self.front.edges(0)
        self._events.update(DecisionBatch(self.group, start, end, end, *verdicts), frames.matrices)

    def _decide(self, frames: CovarianceFrames, findings: Findings) -> None:
        count = len(frames.matrices)
        if not count:
            return
        start, end = self.front.edges(count)
        new = end - start
        if len(self._judges) > 1:
            new = np.minimum(new, np.diff(end, prepend=self._covered))
        batch = DecisionBatch(self.group, start, end, new, *self._judge(frames))
        self._covered, self.latest = int(end[-1]), frames.matrices[-1]
        findings.decisions.append(batch)
        findings.events.extend(self._events.update(batch, frames.matrices))

    def _judge(self, frames: CovarianceFrames) -> Verdicts:
        count, judges = len(frames.matrices), len(self._judges)
        if judges == 1:
            return self._judges[0].decide(frames)
        state, score, snr_db, certain = self._blank(count)
        for first in range(min(count, judges)):
            judge, own = self._judges[(self._turn + first) % judges], slice(first, None, judges)
            parts = judge.decide(CovarianceFrames(frames.matrices[own], frames.bands[own]))
            state[own], score[own], snr_db[own], certain[own] = parts
        self._turn = (self._turn + count) % judges
        return state, score, snr_db, certain

    def _blank(self, count: int) -> Verdicts:
        shape = count, len(self.group.channels)
        score, snr_db = np.full((2, *shape), np.nan, np.float32)
        return np.zeros(shape, np.uint8), score, snr_db, np.zeros(shape, np.bool_)


def _background(front: FrontEnd, calibration: Calibration | None) -> Background:
    channels, share = front.bank.channels, 1 / front.bank.decimation
    background = Background(len(channels), front.antennas, front.window, share, front.passband)
    if calibration:
        rows = calibration.rows(channels)
        windows = np.maximum(calibration.samples[rows] // front.window, 1)
        background.calibrate(calibration.matrices[rows], calibration.bands[rows], windows)
    return background
