"""What moves with the tuning is the receiver's: its passband, and its spurs.

With S(f) the steady spectrum at a tuning, about its centre, and M(f) a running median of it,

    passband(f) = Q[M(f) / level],    a spur is a peak with Q[S(f) / M(f)] > 1.6

Q is a low quantile over the latest tunings, as a transmitter only adds power, and lies at another f
in each of them.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from sensord.dsp.spectrum import LOBE_BINS
from sensord.frames import Reals, Samples, Tuning
from sensord.noise.minima import SEGMENTS, steady_spectra
from sensord.noise.survey import LISTED_LINES, MOST_ERROR, Survey

_TUNINGS, _QUANTILE = 16, 0.35
"""Eight steps at both shifts. Under a half, so that what shows at only one shift does not count."""
_SPUR_RISE, _GONE_RISE = 1.6, 1.2
"""Four standard deviations of a bin make a spur, and it stays until it is about one."""
_COVERED, _STOP_BAND = 2.0, 0.25
"""A signal of 0 dB hides a spur, and a filter's -6 dB points end its passband."""
_AROUND_BINS = 33
"""A median of so many passes over a narrow channel, and half as many as a spectrum needs."""
_FLAT = 0.7
"""The share of the band that levels are taken from, which a dongle's filter leaves flat."""


class Levels(NamedTuple):
    """Densities over the passband's shape."""

    lowest: float
    median: float


class ReceiverResponse:
    """``shifted`` says that some tunings overlap, without which no line is proved a spur."""

    def __init__(self, shifted: bool) -> None:
        self.shifted = shifted
        self.spurs: tuple[float, ...] = ()
        """In cycles per sample from the centre, rising."""
        self.passband: Reals = np.zeros(0)
        self.spectrum: Reals = np.zeros(0)
        """That of the last look."""
        self._looks: dict[Tuning, tuple[float, Reals, Reals]] = {}
        """Of the latest tunings: the level, M over that, and the peaks of S over M."""

    def look(self, tuning: Tuning, samples: Samples) -> Levels | None:
        """Learn from ``(antenna, sample)``. None if they are too few, constant or not finite."""
        bins = len(self.passband) or 1 << int(np.log2(max(samples.shape[1] / SEGMENTS, 1)))
        live = (row for row in samples if np.isfinite(row).all() and (row != row[0]).any())
        enough = bins > _AROUND_BINS and 2 * samples.shape[1] >= SEGMENTS * bins
        if not enough or (row := next(live, None)) is None:
            return None
        spectrum = steady_spectra(row, bins)[0]
        smooth = ndimage.median_filter(spectrum, _AROUND_BINS, mode="wrap")
        if not 0 < smooth.min() <= smooth.max() < np.inf:
            return None
        self.spectrum, flat = spectrum, _flat_part(bins)
        level = float(np.quantile(smooth[flat], 0.1))
        tops = spectrum == ndimage.maximum_filter1d(spectrum, 2 * LOBE_BINS + 3)
        peaks = np.where(ndimage.binary_dilation(tops), spectrum / smooth, 1)
        earlier = [item for item in self._looks.items() if item[0] != tuning][1 - _TUNINGS :]
        self._looks = dict(earlier) | {tuning: (level, smooth / level, peaks)}
        self.passband = _low_quantile(np.array([shape for _, shape, _ in self._looks.values()]))
        if self.shifted:
            self._find_spurs()
        return Levels(*np.quantile((smooth / self.passband)[flat], [0.1, 0.5]).tolist())

    def amend(self, level: float | None, survey: Survey) -> Survey:
        """Add what other tunings have shown. ``level`` is the floor's, if a signal hides it here.

        Alone, a survey may take a ripple of the passband for a weak signal that is always on.
        """
        floor, centers = survey.floor, [tuning.center_hz for tuning in self._looks]
        if centers and np.ptp(centers) > next(iter(self._looks)).sample_rate_hz / 2:
            places, known = (np.arange(len(x)) / len(x) for x in (floor, self.passband))
            shape = np.interp(places, known, self.passband)
            expected = shape * (level or np.median((floor / shape)[_flat_part(len(floor))]))
            floor = expected if level else expected.clip(floor, _COVERED * floor)
        error = np.where(floor < survey.floor / (1 + MOST_ERROR), MOST_ERROR, survey.error)
        return replace(survey, floor=floor, error=error, spurs_notched=self.shifted)

    def _find_spurs(self) -> None:
        """A tuning has no say where a signal covers the floor. It takes two to tell."""
        levels, shapes, peaks = map(np.array, zip(*self._looks.values(), strict=True))
        covered = shapes * levels[:, np.newaxis] > _COVERED * levels.min() * self.passband
        peaks[covered & (peaks < _SPUR_RISE)] = np.nan
        common = np.where(np.isfinite(peaks).sum(axis=0) > 1, _low_quantile(peaks), np.nan)
        common[self.passband < _STOP_BAND] = 1
        bins = len(common)
        places = [round((spur + 0.5) * bins) % bins for spur in self.spurs]
        kept = [s for s, at in zip(self.spurs, places, strict=True) if not common[at] < _GONE_RISE]
        runs = [run for (run,) in ndimage.find_objects(ndimage.label(common > _SPUR_RISE)[0])]
        for run in sorted(runs, key=lambda run: -common[run].max()):
            middle = np.average(np.arange(run.start, run.stop), weights=common[run] - 1)
            spur = float(middle / bins - 0.5)
            known = any(abs(spur - other) * bins <= LOBE_BINS for other in (0.0, *kept))
            if not known and len(kept) < LISTED_LINES:
                kept.append(spur)
        self.spurs = tuple(sorted(kept))

    def are_spurs(self, spurs: Sequence[float]) -> bool:
        """Whether these are the present ones, as near as a notch needs."""
        return len(spurs) == len(self.spurs) and all(
            abs(a - b) <= self.notch for a, b in zip(spurs, self.spurs, strict=True)
        )

    @property
    def notch(self) -> float:
        """How far from a spur to ignore: half a bin."""
        return 0.5 / max(len(self.passband), 1)


def _flat_part(bins: int) -> slice:
    return slice(round(bins * (1 - _FLAT) / 2), round(bins * (1 + _FLAT) / 2))


def _low_quantile(rows: Reals) -> Reals:
    """Of each column, passing over NaN. With four values or fewer it is the least."""
    ranks = (_QUANTILE * np.isfinite(rows).sum(axis=0) - 0.5).astype(int)
    return np.asarray(np.sort(rows, axis=0)[ranks, np.arange(rows.shape[1])])
