"""How long a run lasts: by the clock where samples must be waited for, else by their count."""

import math
import time
from dataclasses import replace

from sensord.frames import IQBlock, StreamInfo


class Duration:
    """Starts now. A replay is cut at a sample, so that its results repeat."""

    def __init__(self, seconds: float = math.inf) -> None:
        self._seconds, self._deadline_s = seconds, time.monotonic() + seconds
        self._reached = False

    def is_over(self, info: StreamInfo | None) -> bool:
        by_clock = info is None or info.live or info.piped
        return self._reached or (by_clock and time.monotonic() >= self._deadline_s)

    def trim(self, block: IQBlock, info: StreamInfo) -> IQBlock:
        if info.live or block.end_sample < self._seconds * info.sample_rate_hz:
            return block
        self._reached, end = True, round(self._seconds * info.sample_rate_hz)
        first = min(block.first_sample, end)
        unusable = max(0, block.unusable - (block.first_sample - first))
        samples = block.samples[:, : end - first].copy()
        return replace(block, samples=samples, first_sample=first, unusable=unusable)
