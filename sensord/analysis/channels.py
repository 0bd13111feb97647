"""One filter bank's way through the pipeline: channels that share their timing."""

import numpy as np
from numpy.typing import NDArray

from sensord.analysis.events import EventTracker
from sensord.detectors.judge import Judge, Verdicts
from sensord.dsp.background import Background, BandSurvey
from sensord.dsp.calibration import Calibration
from sensord.dsp.frontend import FrontEnd
from sensord.frames import CovarianceFrames, DecisionBatch, Findings, Samples
from sensord.interfaces import Detector

_SURVEY_WINDOWS = 4


class Lane:
    """Results are appended to the `Findings` that each method is given.

    Overlapping windows are not independent, which both the background and the detectors count on.
    So they are dealt in turn to several judges, each of which sees windows that do not overlap.
    """

    def __init__(
        self,
        front: FrontEnd,
        detector: Detector,
        min_snr_db: float | None,
        calibration: Calibration | None,
    ) -> None:
        self.channels, self.front = front.bank.channels, front
        self.latest: Samples | None = None
        """``(channel, antenna, antenna)`` of the last window."""
        self._judges = [
            Judge(_background(front, calibration), detector, min_snr_db)
            for _ in range(-(-front.window // front.hop))
        ]
        self._turn = self._covered = 0
        self._events = EventTracker(self.channels)
        self._window_samples = front.window * front.bank.decimation
        self._survey = None
        if front.bank.decimation > 1 and calibration is None:
            self._survey = BandSurvey(front.antennas, int(_SURVEY_WINDOWS * self._window_samples))

    @property
    def live(self) -> NDArray[np.int64]:
        return self._judges[0].background.live

    def process(self, samples: Samples, findings: Findings) -> None:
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

    def interrupt(self, findings: Findings) -> None:
        """Decide what can still be decided, and cut open events short."""
        self._decide(self.front.flush(), findings)
        findings.events.extend(self._events.interrupt())
        self.latest = None

    def resume(self, first_sample: int, findings: Findings) -> None:
        """Start again at this index. The time since the last decision is one unknown frame."""
        self.front.restart(first_sample)
        missed = first_sample - self._covered
        for judge in self._judges:
            judge.background.skip(max(missed, 0) / self._window_samples)
            judge.scorer.reset()
        if missed > 0:
            start, end, new = np.array([[self._covered], [first_sample], [missed]])
            findings.decisions.append(
                DecisionBatch(self.channels, start, end, new, *self._blank(1))
            )
        self._covered = first_sample

    def compile(self) -> None:
        silence = np.zeros((self.front.antennas, 4096), np.complex64)
        while not self.front.bank.process(silence).size:
            pass
        self.front.restart(0)
        verdicts = self._judges[0].decide(self.front.push(silence[:, :0].copy()))
        start, end = self.front.edges(0)
        self._events.update(DecisionBatch(self.channels, start, end, end, *verdicts))

    def _decide(self, frames: CovarianceFrames, findings: Findings) -> None:
        count = len(frames.matrices)
        if not count:
            return
        start, end = self.front.edges(count)
        new = end - start
        if len(self._judges) > 1:
            new = np.minimum(new, np.diff(end, prepend=self._covered))
        batch = DecisionBatch(self.channels, start, end, new, *self._judge(frames))
        self._covered, self.latest = int(end[-1]), frames.matrices[-1]
        findings.decisions.append(batch)
        findings.events.extend(self._events.update(batch))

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
        shape = count, len(self.channels)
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
