"""What two tracks' envelopes say: those of separate transmitters are independent.

Parts of one transmission, and whatever it causes in the receiver, rise and fall together. The tones
of FSK take turns. A correlation counts by its standard deviations, so two long bursts that merely
start and end together are still two, and two brief ones are not.
"""

import math

import numpy as np
from scipy import ndimage

from sensord.dsp.spectrogram import ROW_SAMPLES
from sensord.dsp.spectrum import BINS
from sensord.frames import Reals
from sensord.signals.cells.zoom import SampleRing, correlation
from sensord.signals.track import Track, TrackPlane

_SIGMAS = 4.5
_MARGIN_ROWS = 3
_CHANCE_ROWS = 80
"""A coincidence is weighed as if it were the only one in so long."""
_TOGETHER = 0.85
_CAUSED = 0.5
"""The least correlation with its cause, and the least share of its power that this explains."""
_TONE_BINS = 8
_ENVELOPE_ROWS = 16
_KEYED = 0.1
"""Of its mean. An envelope that varies less only follows the receiver's gain."""
_OPPOSED = 0.15
_FEWEST_TURNS = 2
"""So many may be one burst that comes in a pause of another."""
_EXCLUSIVE = 0.7
"""However few the turns, independent envelopes are not so opposed."""


def keyed_together(part: Track, other: Track, plane: TrackPlane, *, weak: bool) -> bool:
    """From row to row, about the time of the part. Noise hides more of one that is ``weak``."""
    rows = plane.rows
    margin = max(_MARGIN_ROWS, part.box.rows // 3)
    start, end = max(part.start - margin, rows.start), min(part.end + margin, rows.end)
    if min(part.end, other.end) <= max(start, other.start):
        return False
    effect, cause = (plane.series(track, start, end) for track in (part, other))
    if cause.min() > cause.max() / 4:  # it is not keyed meanwhile, and only the level ties them
        return False
    cause -= cause.min()
    padding = 0, max(_CHANCE_ROWS - len(cause), 0)
    coefficient, sigmas = correlation(
        np.pad(effect - effect.min(), padding), np.pad(cause, padding)
    )
    if coefficient > _TOGETHER and min(map(_keyings, (effect, cause))) > 2 * _FEWEST_TURNS:
        sigmas = math.inf  # regular keying has few degrees of freedom, but its period is no chance
    if sigmas < _SIGMAS or coefficient < (_CAUSED if weak else _TOGETHER):
        return False
    return bool(coefficient * effect.std() * cause.mean() > _CAUSED * effect.mean() * cause.std())


def take_turns(new: Track, other: Track, plane: TrackPlane) -> bool:
    """From row to row, as the tones of slow FSK do."""
    start, end = max(new.start, other.start, plane.rows.start), min(new.end, other.end)
    if end - start <= 2 * _FEWEST_TURNS:
        return False
    first, second = (plane.series(track, start, end) for track in (new, other))
    return min(first.mean(), second.mean()) > 1 and _are_exclusive(first, second)


def _are_exclusive(first: Reals, second: Reals) -> bool:
    lead = first / first.mean() - second / second.mean()
    opposed = correlation(first, second)[0] < -_EXCLUSIVE
    return opposed and _turns(lead, _KEYED + lead.std() / 4) > _FEWEST_TURNS


class Envelopes:
    """The first samples of a new track, beside those of others that are on then."""

    def __init__(self, new: Track, others: list[Track], samples: SampleRing) -> None:
        self._start = max(new.start, -(-samples.start // ROW_SAMPLES))
        self._end = min(new.end, self._start + _ENVELOPE_ROWS)
        self._new, self._samples = new, samples
        self._others = [
            other
            for other in others
            if max(other.start, self._start) < min(other.end, self._end)
            and (other.low >= new.high or new.low >= other.high)
            and min(new.snr, other.snr) >= 1
        ]

    def correlations(self) -> dict[Track, float]:
        """The coefficients that are more than chance, while either is on."""
        if not self._others:
            return {}
        tracks = [self._new, *self._others]
        span = self._start * ROW_SAMPLES, self._end * ROW_SAMPLES
        own, *envelopes = self._samples.envelopes(*span, [_band(t, tracks) for t in tracks])
        per_row = len(own) / (self._end - self._start)
        rows = self._start + np.arange(len(own)) / per_row
        found = {}
        for other, envelope in zip(self._others, envelopes, strict=True):
            both = (rows >= other.start) & (rows < other.end)
            first, second = _while_on(own[both], envelope[both], per_row)
            if min(first.std(), second.std()) < _KEYED:
                continue
            coefficient, sigmas = correlation(first, second)
            if coefficient < 0 and _are_exclusive(first, second):
                found[other] = -1.0
            elif abs(sigmas) > _SIGMAS and abs(coefficient) > _OPPOSED:
                found[other] = coefficient
        return found


def _band(track: Track, tracks: list[Track]) -> np.ndarray:
    """With room for its keying, as far as the others leave it."""
    gaps = (max(o.low - track.high, track.low - o.high) for o in tracks if o is not track)
    reach, bins = max(min(_TONE_BINS, min(gaps) // 2), 0), np.arange(BINS)
    return (bins >= track.low - reach) & (bins < track.high + reach)


def _while_on(first: Reals, second: Reals, per_row: float) -> tuple[Reals, Reals]:
    """Each over its mean, less the ends and the pauses that both share.

    To leave out briefer dips would make independent envelopes seem opposed.
    """
    first, second = first / first.mean(), second / second.mean()
    total = ndimage.uniform_filter1d(first + second, max(round(per_row / 4), 5))
    on = total > total.mean() / 4
    return first[on], second[on]


def _keyings(series: Reals) -> int:
    """How often it goes on or off."""
    on = series @ series / series.sum()
    return _turns(series - on / 3, on / 6)


def _turns(values: Reals, least: float) -> int:
    """How often the sign changes, values under ``least`` aside."""
    return int(np.count_nonzero(np.diff(np.sign(values[abs(values) > least]))))
