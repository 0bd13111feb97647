"""Which tracks are parts of one transmission, and which are only another's by-product."""

import math

import numpy as np

from sensord.analysis.signals.splatter import keying_bound
from sensord.analysis.signals.track import PAD_BINS, Plane, Role, Track
from sensord.dsp.cells.extent import Reals, mean_of
from sensord.dsp.cells.spectrogram import BINS, ROW_SAMPLES, Box
from sensord.dsp.cells.zoom import SampleRing, correlation

_BRIEF_ROWS = 4
"""A keying click shows in no more."""
_IMAGE = 10 ** (-25 / 10)
"""The most that conditioning leaves."""
_NEGLIGIBLE = 0.02
_ALIKE = 4.0
"""As a power ratio."""
_FAINT = 0.5
_FAR_SKIRTS = 8
"""In a signal's widths. Beside one with such skirts, what is faint cannot be told from them."""
_ON_TOP = 30.0
"""What is so much denser than the signal that it lies in is another."""
_NULL = 0.04
"""Of a signal's width, as OFDM leaves at its centre."""
_VALLEY = 6.0
_TONE_BINS = 8
_ENVELOPE_ROWS = 16
_ENVELOPE_SIGMAS = 4.5
_OPPOSED = 0.15


def is_by_product(new: Track, source: Track) -> bool:
    """Its splatter, a click of its keying, or its mirror image."""
    doubt = new.doubt_rows + source.doubt_rows
    if (
        new.power >= source.power
        or new.start < source.start - doubt
        or new.end > source.end + doubt
    ):
        return False
    mirrored = 2 * (_overlap(_mirror(new, BINS // 2), source.box) + PAD_BINS) > new.box.bins
    if mirrored and new.power < _IMAGE * source.power:
        return True
    beside = -_overlap(new.box, source.box) <= PAD_BINS + source.width / 4
    if beside and new.box.rows <= _BRIEF_ROWS < source.box.rows / 2 and new.width < source.box.bins:
        return True  # a far swing of its frequency
    bins = np.arange(new.low, new.high)
    outside = (bins < source.low) | (bins >= source.high)
    distance = abs((bins - source.center + BINS / 2) % BINS - BINS / 2)
    bound = keying_bound(source.power, source.width, distance)
    if not outside.any() or np.nansum(new.spectrum[bins[outside]]) > bound[outside].sum():
        return False
    opposite = _mirrored_share(new, source, source.center)
    return (
        new.box.rows <= _BRIEF_ROWS
        or new.snr < _ALIKE * source.skirt[bins].mean()
        or (new.snr < _FAINT and np.count_nonzero(source.skirt) > _FAR_SKIRTS * source.width)
        or (_ALIKE * opposite > 1 and (opposite < _ALIKE or _start_together(new, source)))
    )


def is_negligible(part: Track, whole: Track) -> bool:
    """It would move the whole's edges, and add nothing to its occupied band."""
    return part.power < _NEGLIGIBLE * whole.power and whole.role is not Role.SILENT


def are_one(new: Track, other: Track, plane: Plane) -> bool:
    """By their places in the plane."""
    pause = max(new.start - other.end, other.start - new.end)
    if pause > plane.gap_rows + min(new.doubt_rows, other.doubt_rows):
        return False
    if is_negligible(new, other) and new.start > other.end:
        return False
    overlap = _overlap(new.box, other.box)
    if _start_together(new, other):
        return _are_joined(new, other)
    if 2 * (overlap + PAD_BINS) > new.box.bins and overlap >= -PAD_BINS:
        return new.snr < _ON_TOP * other.snr or other.role is Role.NEW or pause >= 0
    if pause > 0:
        return overlap > 0 and _alike(new.width, other.width)
    return _has_moved(new, other, plane) or (
        other.role is Role.NEW and _has_moved(other, new, plane)
    )


def take_turns(new: Track, other: Track, samples: SampleRing) -> bool:
    """Their envelopes are opposed, as those of the tones of FSK are."""
    start = max(new.start, other.start, -(-samples.start // ROW_SAMPLES))
    end = min(new.end, other.end, start + _ENVELOPE_ROWS)
    if start >= end or _overlap(new.box, other.box) > 0 or min(new.snr, other.snr) < 1:
        return False
    if not _alike(new.power, other.power, _ALIKE**2):
        return False
    reach = min(_TONE_BINS, -_overlap(new.box, other.box) // 2)
    bins = np.arange(BINS)
    bands = [(bins >= track.low - reach) & (bins < track.high + reach) for track in (new, other)]
    first, second = samples.envelopes(start * ROW_SAMPLES, end * ROW_SAMPLES, bands)
    # Ends and pauses that both share would hide it.
    total = np.convolve(first + second, np.ones(5), "same")
    on = total > total.mean() / 4
    coefficient, sigmas = correlation(first[on], second[on])
    return sigmas < -_ENVELOPE_SIGMAS and coefficient < -_OPPOSED


def _overlap(first: Box, second: Box) -> int:
    """In bins. A gap is negative."""
    return min(first.high, second.high) - max(first.low, second.low)


def _alike(first: float, second: float, ratio: float = _ALIKE) -> bool:
    return first < ratio * second and second < ratio * first


def _start_together(new: Track, other: Track) -> bool:
    return abs(new.start - other.start) <= math.hypot(new.doubt_rows, other.doubt_rows)


def _mirror(track: Track, center: float) -> Box:
    axis = round(2 * center) + 1
    return track.box._replace(low=axis - track.high, high=axis - track.low)


def _mirrored_share(part: Track, source: Track, center: float) -> float:
    """What lies opposite the part about this centre, over its own excess."""
    at = np.arange(*_mirror(part, center)[2:]) % BINS
    values = np.where(np.isnan(part.spectrum[at]), source.spectrum[at], part.spectrum[at])
    return mean_of(values) / part.snr


def _are_joined(new: Track, other: Track) -> bool:
    """No part of the spectrum between them falls far under the weaker."""
    low, high = min(new.high, other.high), max(new.low, other.low)
    gap, hull = high - low, max(new.high, other.high) - min(new.low, other.low)
    if gap <= _NULL * hull:
        return True
    if gap > max(new.box.bins, other.box.bins) / 2 + PAD_BINS:
        return False
    between = np.fmax(new.spectrum[low:high], other.spectrum[low:high])
    if not len(between := between[~np.isnan(between)]):
        return True
    parts = np.array_split(between, min(len(between), 4))
    error = (min(new.samples, other.samples) * len(parts[-1])) ** -0.5
    lowest = min(part.mean() for part in parts)
    seen = between.mean() > 2 * error or gap <= 3 * _NULL * hull
    return seen and lowest + 2 * error > min(new.snr, other.snr) / _VALLEY


def _has_moved(new: Track, other: Track, plane: Plane) -> bool:
    """Its power has left the other's bins for these: a sweep, or a slow shift between tones."""
    tones = max(new.width, other.width) < _TONE_BINS and _alike(new.power, other.power, 2)
    adjacent = _overlap(new.box, other.box) >= -2 * PAD_BINS
    if not (adjacent or (tones and abs(new.start - other.end) <= 2)):
        return False
    left = mean_of(_series(plane, new, other.low, other.high)) * other.box.bins
    return _alike(new.power, other.power) and left < other.power - new.power / 2


def _series(plane: Plane, track: Track, low: int, high: int) -> Reals:
    """The excess in these bins, whoever's it is, while the track is on."""
    start = max(track.start, plane.rows.start)
    end = max(track.end, start + 1)
    everywhere = np.ones((end - start, BINS), np.bool_)
    return plane.rows.along(Box(start, end, low, high), everywhere, track.beam)
