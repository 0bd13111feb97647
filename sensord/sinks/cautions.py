"""What may make the analysis of a recording mislead: clipping, long windows, a flood."""

from collections import Counter

import numpy as np

from sensord.dsp.levels import CLIP_LEVEL, CLIPPING_LIMIT, measure_levels
from sensord.frames import MIN_WINDOW, Channel, Findings, IQBlock, Samples, StreamInfo
from sensord.interfaces import Sink
from sensord.units import format_seconds

_MAX_PEAK = 1.1
"""Floats may have any scale. If they pass this, 1 is not their full scale."""
_BRIEF_WINDOWS = 2
"""A burst that is shorter than a window may still touch two."""
_NAMED_CHANNELS = 4


class Cautions(Sink):
    def __init__(self, info: StreamInfo) -> None:
        self._levels = np.zeros((info.antennas, 3))
        self._unread: Samples | None = None
        self._unscaled = False
        self._omitted_signals = 0
        self._events: Counter[Channel] = Counter()
        self._brief: Counter[Channel] = Counter()

    def samples(self, block: IQBlock) -> None:
        self._unread = block.samples

    def write(self, findings: Findings) -> None:
        if self._unread is not None and not self._unscaled:
            self._measure(self._unread, findings.peak)
        self._unread = None
        self._omitted_signals += findings.omitted_signals
        for event in findings.events:
            if event.channel and event.duration_s is not None and not event.cut_short:
                windows = event.duration_s / event.channel.window_s
                self._events[event.channel] += 1
                self._brief[event.channel] += round(windows, 1) <= _BRIEF_WINDOWS

    def sentences(self) -> list[str]:
        return [text for text in (self._clipping(), self._brevity(), self._flood()) if text]

    def _measure(self, samples: Samples, peak: float | None) -> None:
        if peak is not None and peak < CLIP_LEVEL:
            self._levels[:, 0] += samples.shape[1]
            return
        levels = measure_levels(samples)
        self._levels += levels
        if levels[:, 2].any():
            values = abs(np.ascontiguousarray(samples).view(np.float32))
            self._unscaled = bool(values.max(initial=0, where=values < np.inf) > _MAX_PEAK)

    def _flood(self) -> str:
        if not self._omitted_signals:
            return ""
        return (
            f"signals came too fast, and {self._omitted_signals:,} were left out: give --min-snr, "
            "or raise max_per_s under [signals] in --config"
        )

    def _clipping(self) -> str:
        shares = self._levels[:, 2] / np.maximum(2 * self._levels[:, 0], 1)
        if self._unscaled or shares.max() <= CLIPPING_LIMIT:
            return ""
        where = f" of antenna {shares.argmax()}" * (len(shares) > 1)
        return (
            f"clipping: {shares.max():.2%} of the I and Q values{where} are at full scale, so "
            "strong signals may splatter into other channels. Record with less gain"
        )

    def _brevity(self) -> str:
        channels = [c for c, events in self._events.items() if 2 * self._brief[c] > events]
        if not channels:
            return ""
        names = ", ".join(channel.name for channel in channels[:_NAMED_CHANNELS])
        if more := len(channels[_NAMED_CHANNELS:]):
            names += f" and {more} more"
        longest = max(channels, key=lambda channel: channel.window_s)
        fix = "a smaller --window" if longest.window > MIN_WINDOW else "wider channels"
        return (
            f"most events in {names} last only a window or two, of "
            f"{format_seconds(longest.window_s)}. A window counts whole, so their durations and "
            f"the occupancy may be far too high: give {fix}"
        )
