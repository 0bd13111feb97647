"""Whether a track is only what a stronger one puts elsewhere: its image, a swing or splatter."""

import math

import numpy as np

from sensord.dsp.spectrogram import Box
from sensord.dsp.spectrum import BINS
from sensord.frames import Reals
from sensord.signals.cells.extent import mean_of
from sensord.signals.cells.rows import KEPT_ROWS, Rows
from sensord.signals.plane import PAD_BINS
from sensord.signals.splatter import keying_bound, tail_bound
from sensord.signals.track import BRIEF_ROWS, Track

_IMAGE = 10 ** (-25 / 10)
"""The most that conditioning leaves."""
_LEAKAGE = 10 ** (-33 / 10)
"""Of a signal's density, in the bins next to it."""
_NEXT_BINS = 8
_ALIGNED = 0.5
"""The squared cosine between two signatures on the array. Splatter has its signal's."""
_LOBES = 3.0
"""A side lobe may stand so far over the tail, and further where its direction agrees."""
_RIPPLE = 4.0
"""Of a skirt about its mean, and from one side to the other."""
_FAINT = 0.6
"""What is under the noise, and comes and goes with a strong signal, is its doing."""
_NEAR_WIDTHS = 4
_BEFORE_ROWS, _STRONG_SIGMAS = 24, 8.0


def is_by_product(new: Track, source: Track, rows: Rows) -> bool:
    """The new track is the weaker, and is on while the source is."""
    brief = new.box.rows <= np.clip(source.box.rows / 16, BRIEF_ROWS, 2 * BRIEF_ROWS)
    if _is_image(new, source, brief) or (brief and _is_swing(new, source)):
        return True
    bins = np.arange(new.low, new.high)
    outside = bins[(bins < source.low) | (bins >= source.high)]
    excess = float(np.nansum(new.spectrum[outside])) / new.gain
    distance = np.asarray(outside - source.center, float)
    if not len(outside) or excess > keying_bound(source.peak, source.width, distance).sum():
        return False
    in_skirt = new.density < _RIPPLE * source.skirt[bins].mean()
    return bool(brief or in_skirt or _is_side_lobe(new, source, rows, excess, distance))


def _is_image(new: Track, source: Track, brief: bool) -> bool:
    mirror = _mirror(new, BINS // 2)
    mirrored = mean_of(source.spectrum[np.arange(mirror.low, mirror.high) % BINS]) / source.gain
    if brief:  # a sweep is denser than its mean
        mirrored = source.peak / new.box.bins
    return mirror.overlap(source.box) > -PAD_BINS and new.density < _IMAGE * mirrored


def _is_swing(new: Track, source: Track) -> bool:
    """Of its frequency, further than it has gone before."""
    beside = -new.box.overlap(source.box) <= PAD_BINS + source.width / 4
    within = source.start <= new.start and new.end <= source.end
    return beside and within and new.width < source.box.bins and 2 * new.box.rows < source.box.rows


def _is_side_lobe(new: Track, source: Track, rows: Rows, excess: float, distance: Reals) -> bool:
    """It has this excess at these distances, which keying could cause. Does this source?"""
    lobes = _LOBES
    if new.direction is not None and source.direction is not None:
        if (aligned := abs(np.vdot(new.direction, source.direction)) ** 2) < _ALIGNED:
            return False
        lobes /= 1.1 - aligned
    clicks = new.box.bins > BINS / 16 and 3 * new.box.rows > source.box.rows  # that it let pass
    if new.density < _FAINT and (clicks or source.during(new)):
        return True
    beside = -new.box.overlap(source.box) <= max(_NEXT_BINS, source.width / 4)
    if beside and new.density < _LEAKAGE * np.nanmax(source.spectrum[source.padded]):
        return True
    if _came_later(new, source, rows):
        return False
    # What the source puts beside itself shows in its own time, and in the new track's.
    meanwhile = new.surroundings.copy()
    meanwhile[new.padded] = np.nan
    for spectrum, track in (source.spectrum / source.gain, source), (meanwhile, new):
        shape = track.samples * track.gain**2, source.center, source.width
        if excess < lobes * tail_bound(spectrum, *shape, distance):
            return True
    if abs(distance).min() > _NEAR_WIDTHS * source.width:
        return False
    mirror = _mirror(new, source.center)
    at = np.arange(mirror.low, mirror.high) % BINS
    opposite = max(mean_of(track.surroundings[at]) for track in (new, source)) / new.density
    return _RIPPLE * opposite > 1 and (opposite < _RIPPLE or new.starts_with(source))


def _came_later(new: Track, source: Track, rows: Rows) -> bool:
    """Its bins were plainly empty just before, while the source was on."""
    end = new.start - math.ceil(new.margin_rows)
    at = np.arange(max(source.start + 1, rows.start, end - _BEFORE_ROWS), end) % KEPT_ROWS
    if new.density * math.sqrt(len(at) * new.box.bins) < _STRONG_SIGMAS:
        return False
    there, cause = (rows.power[at, track.low : track.high].mean() for track in (new, source))
    return bool(there < new.density / _RIPPLE and cause > source.density / 2)


def _mirror(track: Track, center: float) -> Box:
    axis = round(2 * center) + 1
    return track.box._replace(low=axis - track.high, high=axis - track.low)
