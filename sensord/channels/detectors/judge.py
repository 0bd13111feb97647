"""Whitened frames to states: a detector's score, and its thresholds."""

import math

import numpy as np
from numpy.typing import NDArray

from sensord.frames import Floats, Reals, State, WhitenedFrames
from sensord.interfaces import Detector
from sensord.jit import Record, noalloc_kernel
from sensord.noise.outlook import Outlook

FAINTEST_SNR_DB = -30.0
"""One window's power says nothing of a weaker signal."""

_QUIET_WINDOWS = 12
"""After so many, the network starts an event as readily as it does after a long silence."""

_UNKNOWN, _IDLE, _OCCUPIED = map(int, State)

Verdicts = tuple[NDArray[np.uint8], Floats, Floats, NDArray[np.bool_]]
"""State, score, SNR and certainty, each ``(frame, channel)``, as in a ``DecisionBatch``."""


class Judge:
    """Overlapping windows are not independent, which the detectors count on.

    So they are dealt in turn to ``stride`` scorers, each of which sees windows that do not overlap.
    """

    def __init__(
        self,
        detector: Detector,
        dimensions: tuple[int, int, int],
        stride: int = 1,
        min_snr_db: float | None = None,
        min_level_dbfs: float | None = None,
    ) -> None:
        """``dimensions`` are the channels, the antennas and the window."""
        self._scorers = [detector.start(*dimensions) for _ in range(stride)]
        self._turn, self._false_alarm = 0, detector.false_alarm
        self._min_snr_db = -math.inf if min_snr_db is None else float(min_snr_db)
        self._least = -math.inf if min_level_dbfs is None else 10 ** (min_level_dbfs / 10)
        self._min_signal = np.full(dimensions[0], self._least)
        self._spans: list[NDArray[np.intp]] = []
        self._thresholds = np.full((dimensions[1] + 1, 2), np.nan)
        self._find_thresholds(dimensions[1])
        self._after_quiet = False

    def assume_quiet(self) -> None:
        """Judge the next windows as if plain noise came before them.

        A network with no past cannot tell a faint burst at its start from a floor that is off.
        """
        self._after_quiet = True

    def heed(self, outlook: Outlook) -> None:
        """Pass over what leaks into a stopband, and bridge the fades of a wide signal.

        A channel in such a fade is in use however little it hears, so it scores no lower than the
        lesser of the signal's best channels on either side, if the median one says that it is on.
        """
        self._min_signal[:] = np.maximum(outlook.faintest, self._least)
        self._spans = [span for span in outlook.spans if len(span) > 2]

    def reset(self) -> None:
        for scorer in self._scorers:
            scorer.reset()

    def decide(self, frames: WhitenedFrames) -> Verdicts:
        if self._after_quiet and len(frames.fit):
            self._after_quiet = False
            self._score(_noise_alone(frames, _QUIET_WINDOWS * len(self._scorers)))
        score = self._score(frames)
        for span in self._spans:
            heard = np.where(frames.fit["antennas"][:, span] > 0, score[:, span], -np.inf)
            below, above = np.fmax.accumulate(heard, 1), np.fmax.accumulate(heard[:, ::-1], 1)
            most = np.sort(heard)[:, [len(span) // 2]]
            score[:, span] = np.maximum(
                score[:, span], np.minimum(below, above[:, ::-1]).clip(max=most)
            )
        verdicts = (
            np.empty(score.shape, np.uint8),
            score,
            np.empty(score.shape, np.float32),
            np.empty(score.shape, np.bool_),
        )
        while antennas := _decide(
            frames.fit, self._thresholds, self._min_snr_db, self._min_signal, *verdicts
        ):
            self._find_thresholds(antennas)
        return verdicts

    def _score(self, frames: WhitenedFrames) -> Floats:
        count, stride = len(frames.fit), len(self._scorers)
        if stride == 1:
            return self._scorers[0].score(frames)
        score = np.empty(frames.fit.shape, np.float32)
        for first in range(min(count, stride) or 1):
            parts = (part[first::stride].copy() for part in vars(frames).values())
            scorer = self._scorers[(self._turn + first) % stride]
            score[first::stride] = scorer.score(WhitenedFrames(*parts))
        self._turn = (self._turn + count) % stride
        return score

    def _find_thresholds(self, antennas: int) -> None:
        occupied = self._scorers[0].threshold(self._false_alarm, antennas)
        self._thresholds[antennas] = occupied, self._scorers[0].event_threshold(antennas)


def _noise_alone(like: WhitenedFrames, count: int) -> WhitenedFrames:
    matrices, bands, fit = (part[:1].repeat(count, axis=0) for part in vars(like).values())
    matrices[:], bands[:] = np.eye(matrices.shape[-1]), 0
    for name in "rise", "power", "band_power", "jump", "signal":
        fit[name] = 0
    return WhitenedFrames(matrices, bands, fit)


@noalloc_kernel
def _decide(
    fits: Record,
    thresholds: NDArray[np.float64],
    min_snr_db: float,
    min_signal: Reals,
    state: NDArray[np.uint8],
    score: Floats,
    snr_db: Floats,
    certain: NDArray[np.bool_],
) -> int:
    """Return 0, or a number of live antennas whose thresholds are needed first."""
    for frame in range(fits.shape[0]):
        for channel in range(fits.shape[1]):
            at = frame, channel
            fit = fits[at]
            state[at], snr_db[at], certain[at] = _IDLE, np.nan, False
            if fit.antennas == 0 or math.isnan(score[at]):
                state[at], score[at] = _UNKNOWN, np.nan
            elif math.isnan(thresholds[fit.antennas, 0]):
                return int(fit.antennas)
            elif score[at] > thresholds[fit.antennas, 0]:
                snr = 10 * math.log10(max(math.expm1(fit.rise), 10 ** (FAINTEST_SNR_DB / 10)))
                if snr >= min_snr_db and fit.signal >= min_signal[channel]:
                    state[at], snr_db[at] = _OCCUPIED, snr
                    certain[at] = score[at] > thresholds[fit.antennas, 1]
    return 0
