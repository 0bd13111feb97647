"""Decisions and events for the planned channels of one filter bank."""

import math
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sensord.channels.detectors.judge import Judge
from sensord.channels.events import EventTracker
from sensord.dsp.conditioning.clipping import ClipLog
from sensord.dsp.frontend import FrontEnd, PlacedFrames
from sensord.frames import (
    ChannelGroup,
    CovarianceFrames,
    DecisionBatch,
    Findings,
    Floats,
    FloorRise,
    Samples,
    Transmission,
    Tuning,
)
from sensord.interfaces import Detector
from sensord.jit import Record, kernel
from sensord.noise import Survey
from sensord.noise.background import Background
from sensord.noise.calibration import Calibration
from sensord.noise.outlook import Outlook, integrate


class _Windows(NamedTuple):
    start: NDArray[np.int64]
    end: NDArray[np.int64]
    matrices: Samples
    bands: Floats
    distortion: Floats

    def part(self, frames: slice) -> "_Windows":
        return _Windows._make(array[frames] for array in self)


class ChannelAnalyser:
    """Judges the windows of a front end, which the caller runs: from each `resume` to a `pause`.

    Without a calibration, the first windows wait for a survey of the band, and are judged then.

    Parameters
    ----------
    clipping
        The log of the conditioner that the blocks come through.
    update_s
        For bearings: events are given their ``snapshots``, and so often are listed as ``ongoing``.
    """

    def __init__(
        self,
        front: FrontEnd,
        group: ChannelGroup,
        tuning: Tuning,
        detector: Detector,
        clipping: ClipLog,
        *,
        ignore: Sequence[tuple[float, float]] = (),
        min_snr_db: float | None = None,
        min_level_dbfs: float | None = None,
        calibration: Calibration | None = None,
        update_s: float | None = None,
    ) -> None:
        self.group, self.front, self._tuning, self._clipping = group, front, tuning, clipping
        self.latest: Samples | None = None
        """``(channel, antenna, antenna)`` of the last window."""
        self.background = _background(front, tuning, calibration)
        self._judge = Judge(
            detector, self.background.dimensions, self.background.stride, min_snr_db, min_level_dbfs
        )
        self._events = EventTracker(group, tuning, front.antennas)
        cycles = (np.reshape(ignore, (-1, 2)) - tuning.center_hz) / tuning.sample_rate_hz
        self._ignore = cycles.tolist()
        self._survey: Survey | None = None
        self._waiting: list[_Windows] = []
        self._covered = self._resumed = 0
        self._period = update_s and math.ceil(update_s * tuning.sample_rate_hz)

    def resume(self, first_sample: int) -> Findings:
        """Start again at this index. The time since the last decision is one unknown frame."""
        findings = Findings(self._tuning)
        self._judge.reset()
        if (missed := first_sample - self._covered) > 0:
            self.background.skip(missed / self._tuning.sample_rate_hz)
            gap = DecisionBatch.unknown(self.group, self._covered, first_sample)
            findings.decisions.append(gap)
        self._covered = self._resumed = first_sample
        return findings

    def take(self, measured: PlacedFrames, findings: Findings) -> None:
        """Add what these windows settle to ``findings``."""
        if not len(measured.end):
            return
        bank = self.front.bank
        reach = int(bank.offset)  # of the channel filter, past a window's edges
        start, end = measured.start, measured.end
        if reach:
            start, end = start - reach, end + reach
        windows = _Windows(*measured, self._clipping.distortion(start, end, 1 / bank.decimation))
        self.latest = measured.matrices[-1]
        if self.background.started:
            self._decide(windows, findings)
        else:
            self._waiting.append(windows)
            if self._survey:
                self._release(findings, everything=False)

    def come_back(self, background: Background, rise: float) -> None:
        """Go on from an earlier visit to this tuning, as `Background.come_back` describes."""
        self.background = background
        background.come_back(rise)
        self._judge.assume_quiet()
        if background.outlook:
            self._judge.heed(background.outlook)

    def take_survey(self, survey: Survey | None, within_s: float) -> Findings:
        """End the warm-up, or review the channels that would need it ``within_s``.

        With no survey, the samples were unusable, and so are the windows that wait.
        """
        findings = Findings(self._tuning)
        if not self.background.started:
            self._survey = survey
            self._release(findings, everything=True)
        elif survey and (rise := self.background.review(self._heed(survey), within_s)):
            start = self._covered - round(rise.seconds * self._tuning.sample_rate_hz)
            channels = tuple(compress(self.group.channels, rise.channels))
            void = FloorRise(max(start, self._resumed), self._covered, rise.db, channels)
            findings.events += self._events.cut(rise.channels)
            findings.floor_rises.append(void)
        return findings

    def pause(self) -> Findings:
        """Cut open events short."""
        findings = Findings(self._tuning)
        self._release(findings, everything=True)
        findings.events.extend(self._events.pause())
        self.latest = None
        return findings

    def compile_front(self) -> None:
        silence = np.zeros((self.front.antennas, 4096), np.complex64)
        while not self.front.bank.process(silence).size:
            pass
        self.front.restart(0)
        self.front.measure(silence[:, :0].copy())

    def compile_judging(self) -> None:
        self.background.compile()
        channels, antennas, _ = self.background.dimensions
        frames = CovarianceFrames(
            np.zeros((0, channels, antennas, antennas), np.complex64),
            np.zeros((0, *self.front.passband.shape), np.float32),
        )
        edges = np.zeros(0, np.int64)
        self._judge_windows(edges, edges, edges, frames, None)

    def _heed(self, survey: Survey) -> Outlook:
        """Integrate it over these channels, and tell the judge."""
        bank = self.front.bank
        outlook = integrate(survey, bank.centers, 1 / bank.decimation, self._ignore)
        bands = outlook.bands * self.front.passband
        self._judge.heed(outlook)
        return outlook._replace(
            power=outlook.power * bank.noise_lags[:, 0].real,
            bands=bands / bands.mean(axis=1, keepdims=True),
        )

    def _release(self, findings: Findings, *, everything: bool) -> None:
        """Judge the windows that wait, having started from ``everything`` or the first usable one.

        The choice must not depend on how many of them the last block brought.
        """
        if not self._waiting:
            return
        windows = _Windows(*map(np.concatenate, zip(*self._waiting, strict=True)))
        self._waiting = []
        powers = np.diagonal(windows.matrices, axis1=2, axis2=3).real
        usable = np.flatnonzero(((powers > 0) & (powers < np.inf)).any(axis=(1, 2)))
        if self._survey and len(usable):
            part = slice(usable[0], None if everything else usable[0] + 1)
            frames = CovarianceFrames(windows.matrices[part], windows.bands[part])
            self.background.start(frames, self._heed(self._survey))
        else:
            windows = windows._replace(matrices=np.zeros_like(windows.matrices))
        self._decide(windows, findings)

    def _decide(self, windows: _Windows, findings: Findings) -> None:
        """For bearings, the noise is noted only at fixed windows, wherever the blocks are cut."""
        if not (self._period and self.background.started):
            return self._settle(windows, findings)
        self._events.noise = self._events.noise or self.background.noise()
        while (due := (self._covered // self._period + 1) * self._period) <= windows.end[-1]:
            count = int(windows.end.searchsorted(due)) + 1
            self._settle(windows.part(slice(count)), findings)
            self._events.noise = self.background.noise()
            findings.ongoing += self._events.so_far()
            if count == len(windows.end):
                return
            windows = windows.part(slice(count, None))
        self._settle(windows, findings)

    def _settle(self, windows: _Windows, findings: Findings) -> None:
        start, end, matrices, bands, distortion = windows
        new = end - start
        if self.background.stride > 1:
            new = np.minimum(new, np.diff(end, prepend=self._covered))
        frames = CovarianceFrames(matrices, bands)
        batch, events = self._judge_windows(start, end, new, frames, distortion)
        self._covered = int(end[-1])
        findings.decisions.append(batch)
        findings.events.extend(events)

    def _judge_windows(
        self,
        start: NDArray[np.int64],
        end: NDArray[np.int64],
        new: NDArray[np.int64],
        frames: CovarianceFrames,
        distortion: Floats | None,
    ) -> tuple[DecisionBatch, list[Transmission]]:
        whitened = self.background.whiten(frames, distortion)
        floor_dbfs, signal = _levels(whitened.fit)
        verdicts = self._judge.decide(whitened)
        batch = DecisionBatch(self.group, start, end, new, *verdicts, floor_dbfs)
        return batch, self._events.update(batch, frames.matrices, signal)


@kernel
def _levels(fits: Record) -> tuple[Floats, Floats]:
    """The noise in dBFS, and the power over it."""
    floor_dbfs, signal = np.empty(fits.shape, np.float32), np.empty(fits.shape, np.float32)
    for at in np.ndindex(fits.shape):
        noise, signal[at] = fits[at].noise, fits[at].signal
        floor_dbfs[at] = 10 * math.log10(noise) if noise > 0 else np.nan
    return floor_dbfs, signal


def _background(front: FrontEnd, tuning: Tuning, calibration: Calibration | None) -> Background:
    channels, hop_s = front.bank.channels, front.hop * front.bank.decimation / tuning.sample_rate_hz
    stride = math.ceil(front.window / front.hop)
    background = Background(len(channels), front.antennas, front.window, hop_s, stride)
    if calibration:
        rows = calibration.rows(channels)
        windows = np.maximum(calibration.samples[rows] // front.window, 1)
        background.calibrate(calibration.matrices[rows], calibration.bands[rows], windows)
    return background
