"""Where to tune, and for how long, to cover some channels and ranges in the fewest steps.

A step starts at the lowest frequency still to be covered, and takes all that fits its passband at
both of its tunings. Where that leaves room, it is placed so that DC falls between the channels.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from sensord.dsp.channelizer.filters import SPAN
from sensord.frames import Channel, Tuning
from sensord.scan.tuning.steps import DC_GUARD_HZ, Part, Span, Step, cut_evenly, edges

_SHIFT = 0.0213
"""Of the sample rate: from one of a step's tunings to the other."""
_DODGED = 0.1
"""Of the sample rate: the shift grows to take DC out of a channel up to this wide."""
_OFF_RASTER_HZ = 3_700
"""The shift is this over a multiple of 25 kHz, which is then no multiple of any usual spacing.
Otherwise one carrier would take the place of its neighbour, and seem to follow the tuning."""
_PLACES = 33
_ROUNDING_HZ = 1000
_FEWEST_WINDOWS = 4


@dataclass(frozen=True)
class Planner:
    sample_rate_hz: float
    passband: float
    """The share of the band that is flat and free of aliases."""
    gain_db: float | None
    dwell_s: float
    exact_dwell: bool
    """The user chose it. If not, it is drawn out to hold a few whole windows."""

    def shift_hz(self, channels: Sequence[Channel]) -> float:
        rate = self.sample_rate_hz
        widths = (c.bandwidth_hz for c in channels if c.bandwidth_hz <= _DODGED * rate)
        least = max(_SHIFT * rate, max(widths, default=0) + 2 * DC_GUARD_HZ)
        if least > 20_000:
            least = 25_000 * math.ceil((least - _OFF_RASTER_HZ) / 25_000) + _OFF_RASTER_HZ
        return round(least)

    def width_hz(self, channels: Sequence[Channel] = ()) -> float:
        """The most that one step covers."""
        return self.passband * self.sample_rate_hz - self.shift_hz(channels) - _ROUNDING_HZ

    def steps(self, channels: Sequence[Channel], spans: Sequence[Span]) -> tuple[Step, ...]:
        """A channel has the settings of the span that its centre is in. Spans do not overlap."""
        width, shift = self.width_hz(channels), self.shift_hz(channels)
        parts: dict[tuple[float | None, ...], list[Part]] = defaultdict(list)
        for channel in channels:
            own = (s[2:] for s in spans if s.low_hz <= channel.center_hz <= s.high_hz)
            parts[next(own, (None, None))] += _parts(channel, width)
        steps = []
        for settings in dict.fromkeys([*parts, *(span[2:] for span in spans)]):
            alike = [span for span in spans if span[2:] == settings]
            gain_db = self.gain_db if settings[0] is None else settings[0]
            for low, high, taken in _sweep(parts[settings], alike, width):
                centers = _centers(low, high, taken, width, shift)
                tunings = tuple(Tuning(hz, self.sample_rate_hz, gain_db) for hz in centers)
                steps.append(Step(tunings, low, high, taken, self._dwell_s(settings[1], taken)))
        return tuple(sorted(steps, key=lambda step: step.low_hz))

    def _dwell_s(self, own_s: float | None, parts: Sequence[Part]) -> float:
        if own_s or self.exact_dwell or not parts:
            return own_s or self.dwell_s
        slowest = max((part.piece for part in parts), key=lambda piece: piece.window_s)
        windows = max(_FEWEST_WINDOWS, math.ceil(self.dwell_s / slowest.window_s))
        return shortest_dwell_s(slowest) + (windows - 1) * slowest.window_s


def shortest_dwell_s(piece: Channel) -> float:
    """One window, after the channel filter and a spur's notch have filled."""
    return 1.002 * (piece.window + SPAN + min(max(piece.window // 4, 32), 512)) / piece.bandwidth_hz


def _parts(channel: Channel, width_hz: float) -> list[Part]:
    count = math.ceil(channel.bandwidth_hz / width_hz)
    if count == 1:
        return [Part(channel, channel)]
    return [Part.between(channel, *piece) for piece in cut_evenly(*edges(channel), count)]


def _sweep(
    parts: Sequence[Part], spans: Sequence[Span], width_hz: float
) -> Iterator[tuple[float, float, tuple[Part, ...]]]:
    """Each step's edges and parts. The parts keep the order of the plan."""
    lows, highs = np.reshape([edges(part.piece) for part in parts], (-1, 2)).T
    left, ranges = np.ones(len(parts), bool), sorted(span[:2] for span in spans)
    while left.any() or ranges:
        low = float(lows.min(where=left, initial=ranges[0][0] if ranges else math.inf))
        reach = low + width_hz
        taken = left & (highs <= reach + 1)
        left &= ~taken
        high = float(highs.max(where=taken, initial=low))
        # A range is followed only as far as the next step's start, which covers the rest anyway.
        reach = max(high, float(lows.min(where=left, initial=reach)))
        high = max([high, *(min(end, reach) for start, end in ranges if start < reach)])
        ranges = [(max(start, reach), end) for start, end in ranges if end > reach + 1]
        yield low, high, tuple(parts[index] for index in np.flatnonzero(taken).tolist())


def _centers(
    low_hz: float, high_hz: float, parts: Sequence[Part], width_hz: float, shift_hz: float
) -> tuple[float, float]:
    """The pair that puts the fewest channels on DC, and of those the one nearest the middle."""
    slack = (width_hz - (high_hz - low_hz)) / 2
    places = np.array(sorted(np.linspace(-slack, slack, _PLACES), key=abs))
    lower = ((low_hz + high_hz - shift_hz) / 2 + places) / _ROUNDING_HZ
    pairs = np.rint(lower)[:, np.newaxis] * _ROUNDING_HZ + [0, shift_hz]
    lows, highs = np.reshape([edges(part.piece) for part in parts], (-1, 2)).T
    dc = pairs[..., np.newaxis]
    hits = (lows - DC_GUARD_HZ < dc) & (dc < highs + DC_GUARD_HZ)
    first, second = pairs[hits.sum(axis=(1, 2)).argmin()].tolist()
    return first, second
