"""A scan's signals: which step answers for each, and how many may be reported."""

import math
from dataclasses import replace

from sensord.dsp.spectrum import BINS
from sensord.frames import Findings, Sought, Transmission, Tuning
from sensord.scan.analysis.joining import Joiner
from sensord.scan.tuning.steps import ScanPlan, Step
from sensord.signals.allowance import Allowance

_MASKED_BINS = 3
"""To each side of a spur, where a narrower signal may go unheard."""


class Signals:
    """Neighbouring steps overlap, so each reports only what is centred in its own part."""

    def __init__(self, plan: ScanPlan, max_per_s: float) -> None:
        self._plan = plan
        self._joiner = Joiner(self._admits)
        self._own: list[Sought] = []
        self._spurs_hz: list[float] = []
        self._hole, self._away_share = Sought(-math.inf, math.inf), 0.0
        self._allowance, self._omitted = Allowance(max_per_s), 0

    def arrive(self, step: Step, tuning: Tuning, first_sample: int, spurs_hz: list[float]) -> None:
        self._own, self._spurs_hz = self._plan.searched(step, tuning), spurs_hz
        self._hole = step.sought(tuning)._replace(low_hz=-math.inf, high_hz=math.inf)
        self._away_share = self._plan.away_share(step)
        self._joiner.arrive(step, first_sample)

    def take(self, found: Findings, end_sample: int | None, findings: Findings) -> None:
        reports = (
            signal if signal.kind == "end" else replace(signal, away_share=self._away_share)
            for signal in found.signals
            if signal.kind == "end" or self._is_own(signal)
        )
        findings.signals += self._joiner.take(reports, end_sample)
        findings.omitted_signals += found.omitted_signals + self._omitted
        self._omitted = 0

    def leave(self) -> list[Transmission]:
        return self._joiner.leave(self._is_audible)

    def held(self) -> list[Transmission]:
        return self._joiner.held()

    def close(self) -> list[Transmission]:
        return self._joiner.close()

    def _is_own(self, signal: Transmission) -> bool:
        inside = any(own.holds(signal.center_hz, signal.bandwidth_hz) for own in self._own)
        return inside and not self._masked(signal, 1)

    def _is_audible(self, signal: Transmission) -> bool:
        """With room to spare, so that one on the edge of the hole does not come and go."""
        clear = self._hole.holds(signal.center_hz, signal.bandwidth_hz / 2)
        return clear and not self._masked(signal, _MASKED_BINS)

    def _masked(self, signal: Transmission, bins: int) -> bool:
        reach_hz = bins * signal.tuning.sample_rate_hz / BINS
        nearest_hz = min((abs(hz - signal.center_hz) for hz in self._spurs_hz), default=math.inf)
        return nearest_hz < reach_hz and signal.bandwidth_hz < 2 * reach_hz

    def _admits(self, signal: Transmission) -> bool:
        """One allowance for all the tunings, which a signal that goes on does not draw from."""
        allowed = self._allowance.spend(signal.start_sample / signal.tuning.sample_rate_hz)
        self._omitted += not allowed
        return allowed
