"""Whether two tracks come from one transmitter, by their places and by their keying."""

import math
from enum import Enum, auto

import numpy as np

from sensord.frames import Reals
from sensord.signals import keying
from sensord.signals.cells.extent import mean_of
from sensord.signals.cells.zoom import SampleRing
from sensord.signals.plane import LINE_BINS, PAD_BINS
from sensord.signals.track import BRIEF_ROWS, Role, Track, TrackPlane

_NEGLIGIBLE = 0.02
"""Of a signal's power: it would move the edges, and add nothing to the occupied band."""
_HARMONIC = 0.1
"""What is keyed with a signal, apart from it and so much weaker, is made in the receiver."""
_ALIKE = 4.0
"""As a power ratio."""
_UNEVEN = 16.0
"""As the tones of FSK may be."""
_ON_TOP = 30.0
"""What is so much denser than the signal that it lies in, or follows, is another."""
_NULL = 0.04
"""Of a signal's width, as OFDM leaves at its centre."""
_VALLEY = 6.0
_TONE_BINS = 8
_SLOW_SHIFT_BINS = 64
"""Tones that lie further apart must take turns more than once."""
_SAME_KEYING = 0.5
_COMPARED = 2


class Relation(Enum):
    PART = auto()
    BY_PRODUCT = auto()


def by_place(new: Track, other: Track, plane: TrackPlane) -> Relation | None:
    """From their places in the plane, and their powers from row to row."""
    if _are_one(new, other, plane):
        return Relation.BY_PRODUCT if _is_negligible(new, other) else Relation.PART
    weak = _is_negligible(new, other)
    keyed = new.box.rows <= 2 * BRIEF_ROWS or new.pulsed or (weak and new.during(other))
    if keyed and keying.keyed_together(new, other, plane, weak=weak):
        return _of_one_keying(new, other)
    tones = max(new.width, other.width) < _TONE_BINS and _alike(new.peak, other.peak)
    if tones and (new.pulsed or other.pulsed) and keying.take_turns(new, other, plane):
        return Relation.PART
    return None


def by_envelope(new: Track, others: list[Track], samples: SampleRing) -> dict[Track, Relation]:
    """From their samples, which is slower. The closest comes first."""
    others = [
        other
        for other in others
        if new.starts_with(other)
        or (_alike(new.power, other.power) and max(new.width, other.width) < _TONE_BINS)
    ]
    # In a crowded band, only its likeliest causes and its likeliest other tones.
    strongest = sorted(others, key=lambda other: -other.peak)[:_COMPARED]
    closest = sorted(others, key=lambda other: abs(math.log(other.power / new.power)))[:_COMPARED]
    others = list(dict.fromkeys(strongest + closest))
    found, coefficients = {}, keying.Envelopes(new, others, samples).correlations()
    for other, coefficient in sorted(coefficients.items(), key=lambda item: -abs(item[1])):
        together = new.starts_with(other)
        tones = _alike(new.power, other.power, _UNEVEN) and _alike(new.width, other.width, _UNEVEN)
        if coefficient == -1 or (together and tones and coefficient < 0):
            found[other] = Relation.PART
        elif together and coefficient > _SAME_KEYING and (relation := _of_one_keying(new, other)):
            found[other] = relation
    return found


def _of_one_keying(new: Track, other: Track) -> Relation | None:
    apart = -new.box.overlap(other.box) > max(new.box.bins, other.box.bins)
    least = _HARMONIC if apart else _NEGLIGIBLE
    if new.peak < least * other.peak:
        return Relation.BY_PRODUCT
    filled = not apart or _valley(new, other) > max(min(new.snr, other.snr) / _ON_TOP, 1)
    return Relation.PART if filled and other.peak >= least * new.peak else None


def _is_negligible(part: Track, whole: Track) -> bool:
    return part.power < _NEGLIGIBLE * whole.peak and whole.role is not Role.SILENT


def _are_one(new: Track, other: Track, plane: TrackPlane) -> bool:
    pause = max(new.start - other.end, other.start - new.end)
    if pause > plane.gap_rows + min(new.margin_rows, other.margin_rows):
        return False
    if new.starts_with(other):
        return _are_joined(new, other)
    # What is far weaker neither begins a signal nor keeps it on.
    faint, dense = sorted((new, other), key=lambda track: track.peak_density)
    unlike = dense.peak_density > _ON_TOP * faint.peak_density
    if unlike and not faint.during(dense):
        return _has_moved(new, other, plane)
    overlap = new.box.overlap(other.box)
    if 2 * (overlap + PAD_BINS) > new.box.bins and overlap >= -PAD_BINS:
        # The bins between a signal's tones are not its own.
        there = other.spectrum[new.padded]
        level = np.nanmax(there) if np.isfinite(there).any() else other.snr
        on_top = new.snr > _ON_TOP * level * other.peak / other.power
        return not on_top or _has_moved(new, other, plane)
    if pause >= 0 and overlap > 0 and _alike(new.width, other.width):
        return True
    return _has_moved(new, other, plane) or (
        other.role is Role.NEW and _has_moved(other, new, plane)
    )


def _alike(first: float, second: float, ratio: float = _ALIKE) -> bool:
    return first < ratio * second and second < ratio * first


def _between(new: Track, other: Track) -> list[Reals]:
    """The excess in the bins that separate them, where it is known, in up to four parts."""
    bins = slice(min(new.high, other.high), max(new.low, other.low))
    between = np.fmax(new.spectrum[bins], other.spectrum[bins])
    between = between[~np.isnan(between)]
    return np.array_split(between, min(len(between), 4)) if len(between) else []


def _valley(new: Track, other: Track) -> float:
    return min((part.mean() for part in _between(new, other)), default=0.0)


def _are_joined(new: Track, other: Track) -> bool:
    """No part of the spectrum between them falls far under the weaker."""
    gap, hull = -new.box.overlap(other.box), max(new.high, other.high) - min(new.low, other.low)
    if gap <= _NULL * hull:
        return True
    if gap > max(new.box.bins, other.box.bins) / 2 + PAD_BINS:
        return False
    if not (parts := _between(new, other)):
        return True
    error = (min(new.samples, other.samples) * len(parts[-1])) ** -0.5
    seen = np.hstack(parts).mean() > 2 * error or gap <= 3 * _NULL * hull
    return bool(seen and _valley(new, other) + 2 * error > min(new.snr, other.snr) / _VALLEY)


def _has_moved(new: Track, other: Track, plane: TrackPlane) -> bool:
    """Its power has left the other's bins for these: a sweep, or a slow shift between tones."""
    if not (other.start <= new.start <= other.end + BRIEF_ROWS and _alike(new.peak, other.peak)):
        return False
    tones = max(new.width, other.width) < LINE_BINS and _alike(new.peak, other.peak, 2)
    tones &= -new.box.overlap(other.box) < _SLOW_SHIFT_BINS
    # A sweep crosses so many bins between two tracks, in the rows that neither has.
    crossed = BRIEF_ROWS * (new.box.bins + other.box.bins) / (new.box.rows + other.box.rows)
    adjacent = new.box.overlap(other.box) >= -2 * PAD_BINS - crossed
    if not (adjacent or (tones and (other.end - new.start <= 2 or other.pulsed))):
        return False
    # A slow sweep leaves them little by little, and one that repeats is soon back.
    first = min(max(new.start + 1, plane.rows.start), plane.rows.end - 1)
    left = plane.series(other, first, max(new.end, first + 1), less=new.padded)
    least = min(mean_of(left), mean_of(left[:BRIEF_ROWS])) * other.box.bins / other.gain
    return bool(least < other.power - new.power / 2)
