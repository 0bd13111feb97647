"""What the monitor keeps of a scan, in which no channel is heard all the time."""

import math

import numpy as np
from numpy.typing import NDArray

from sensord.channels.occupancy import OBSERVED
from sensord.frames import Tuning
from sensord.messages import ScanStatus
from sensord.scan.analysis import Scanner
from sensord.scan.tuning.stream import TunedBlock

_PATIENCE_S, _PATIENCE_RETUNES = 2.0, 5
"""With no window judged for longer than both and a window together, a scan is unhealthy."""


class ScanWatch:
    def __init__(self, scanner: Scanner) -> None:
        self.scanner, plan = scanner, scanner.plan
        window_s = max(part.piece.window_s for step in plan.steps for part in step.parts)
        self._patience_s = _PATIENCE_S + _PATIENCE_RETUNES * plan.retune_s + window_s
        self._judged_s = -math.inf
        self._counted = scanner.judged_samples
        self._failing: dict[Tuning, str] = {}
        self._latest = np.zeros(0)

    def receive(self, block: TunedBlock) -> None:
        if block.note:
            self._failing[block.tuning] = block.note
        elif block.samples.size:
            self._failing.pop(block.tuning, None)

    @property
    def problem(self) -> str:
        """It lasts until each tuning that failed has worked."""
        more = len(self._failing) - 1
        first = next(iter(self._failing.values()), "")
        return first + f", and likewise {more:,} more tuning{'s' * (more > 1)}" * (more > 0)

    def take_judged(self) -> int:
        """The samples that have been classified since the last call."""
        before, self._counted = self._counted, self.scanner.judged_samples
        return self._counted - before

    def is_hearing(self, now_s: float) -> bool:
        return now_s - self._judged_s < self._patience_s

    def hold(
        self, new: NDArray[np.float64], recent: NDArray[np.float64], now_s: float
    ) -> NDArray[np.float64]:
        """Each channel's ``recent`` sums, as they stood when it last had ``new`` ones."""
        heard = new[:, OBSERVED] > 0
        if heard.any():
            self._judged_s = now_s
        if not self._latest.size:
            self._latest = np.zeros_like(recent)
        self._latest[heard] = recent[heard]
        return self._latest

    def channels(self, end_sample: int) -> list[tuple[float | None, tuple[float, float] | None]]:
        """How long ago each was heard, and its occupancy's interval."""
        sampling, rate_hz = self.scanner.sampling, self.scanner.tuning.sample_rate_hz
        ages_s = ((end_sample - sampling.last_heard) / rate_hz).round(1).tolist()
        lows, highs = sampling.intervals()[1:].round(4).tolist()
        return [
            (None, None) if math.isnan(low) else (age_s, (low, high))
            for age_s, low, high in zip(ages_s, lows, highs, strict=True)
        ]

    def status(self) -> ScanStatus:
        scanner, plan = self.scanner, self.scanner.plan
        return ScanStatus(
            *plan.edges_hz,
            steps=len(plan.steps),
            revisit_s=round(plan.revisit_s, 3),
            tuned_hz=scanner.tuning.center_hz,
            visits=scanner.visits,
            passes=scanner.passes,
            failing_tunings=len(self._failing),
        )
