"""What may make the analysis of a recording mislead: the gain, long windows, a flood."""

import math
from collections import Counter

import numpy as np

from sensord.dsp.levels import CLIP_LEVEL, CLIPPING_LIMIT, measure_levels, spread_in_steps
from sensord.frames import MIN_WINDOW, Channel, Findings, IQBlock, Samples, StreamInfo
from sensord.interfaces import Sink
from sensord.units import format_seconds

_STARVED_STEPS = 0.5
"""Under this, the rounding is most of the noise."""
_PROBE_SAMPLES = 4096
"""The noise is looked at so often at first, and then ever less. It shows only in pauses."""
_BRIEF_WINDOWS = 2
"""A burst that is shorter than a window may still touch two."""
_NAMED_CHANNELS = 4


class Cautions(Sink):
    def __init__(self, info: StreamInfo) -> None:
        self._levels = np.zeros((info.antennas, 3))
        self._unread: Samples | None = None
        self._steps, self._probe = math.inf, 0
        self._omitted_signals = 0
        self._events: Counter[Channel] = Counter()
        self._brief: Counter[Channel] = Counter()

    def samples(self, block: IQBlock) -> None:
        self._unread = block.samples
        while self._probe < block.end_sample:
            probed = block.samples[0, max(self._probe - block.first_sample, 0) :]
            self._steps = min(self._steps, spread_in_steps(probed))
            self._probe += max(self._probe // 8, _PROBE_SAMPLES)

    def write(self, findings: Findings) -> None:
        if self._unread is not None:
            self._measure(self._unread, findings.peak)
        self._unread = None
        self._omitted_signals += findings.omitted_signals
        for event in findings.events:
            if event.channel and event.duration_s is not None and not event.cut_short:
                windows = event.duration_s / event.channel.window_s
                self._events[event.channel] += 1
                self._brief[event.channel] += round(windows, 1) <= _BRIEF_WINDOWS

    def sentences(self) -> list[str]:
        texts = self._clipping(), self._low_gain(), self._brevity(), self._flood()
        return [text for text in texts if text]

    def _measure(self, samples: Samples, peak: float | None) -> None:
        if peak is not None and peak < CLIP_LEVEL:
            self._levels[:, 0] += samples.shape[1]
            return
        self._levels += measure_levels(samples)

    def _low_gain(self) -> str:
        if self._steps > _STARVED_STEPS:
            return ""
        return (
            "the gain is too low: the noise is under one step of the converter, so weak signals "
            "are lost in the rounding. Record with more gain"
        )

    def _flood(self) -> str:
        if not self._omitted_signals:
            return ""
        return (
            f"signals came too fast, and {self._omitted_signals:,} were left out: give --min-snr, "
            "or raise max_per_s under [signals] in --config"
        )

    def _clipping(self) -> str:
        shares = self._levels[:, 2] / np.maximum(2 * self._levels[:, 0], 1)
        if shares.max() <= CLIPPING_LIMIT:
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
