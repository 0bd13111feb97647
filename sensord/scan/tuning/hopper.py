"""A radio that visits the steps of a scan in turn, as a source."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sensord.errors import InputError, TuneError
from sensord.frames import IQBlock, StreamInfo
from sensord.interfaces import Source, Tunable
from sensord.noise import survey_samples
from sensord.scan.tuning.steps import ScanPlan, Step
from sensord.scan.tuning.stream import LOOKS, ScanInfo, TunedBlock
from sensord.units import format_hz

_AFTER_FAILURE_S = 0.05
"""Of samples, so that a radio that refuses every tuning is not asked in a tight loop."""
_OVERDUE = 5
"""A retune that has taken so many times the usual is worth the driver's explanation."""


@dataclass
class Whereabouts:
    """Outlives a connection, so that a radio that keeps dropping out still gets round."""

    visits: int = 0


def cannot_tune(driver: str) -> InputError:
    return InputError(
        f"a scan retunes the radio, and the driver {driver!r} cannot, as its source has no tune "
        "method: use another driver, or keep to one band and remove [scan]"
    )


class Hopper:
    """A visit is a count of samples, so it does not depend on how late they are read.

    All that lies between two visits is ``unusable``, and no loss. A visit does not begin while
    `is_behind` says so: a slow computer scans more slowly, and leaves out no step.
    """

    def __init__(
        self, source: Source, plan: ScanPlan, settle_s: float, progress: Whereabouts
    ) -> None:
        assert isinstance(source, Tunable)
        self.info: StreamInfo = ScanInfo.over(source.info, plan.tunings)
        self._source, self._tune, self._plan, self._progress = source, source.tune, plan, progress
        self._rate_hz, self._settle_s = self.info.sample_rate_hz, settle_s
        self._tuning = plan.tunings[0]
        self._settling = self._left = 0
        """Samples still to be passed over, and then to be handed on."""
        self._position, self._arrived, self._failure = 0, False, ""
        self._overdue_s = 0.0
        self.is_behind: Callable[[], bool] = lambda: False

    def read(self, timeout_s: float) -> IQBlock | None:
        try:
            if self._settling <= 0 and self._left <= 0:
                self._begin_visit()
                return self._nothing(self._position)
            block = self._source.read(timeout_s)
        except TuneError as error:
            self._failure = f"cannot tune to {format_hz(self._tuning.center_hz)}: {error}"
            self._settling, self._left = round(_AFTER_FAILURE_S * self._rate_hz), 0
            return self._nothing(self._position)
        return block and self._take(block)

    def close(self) -> None:
        self._source.close()

    def _begin_visit(self) -> None:
        step, turn, samples = self._next_visit()
        self._tuning = step.tunings[turn % len(step.tunings)]
        self._settling, self._left = round(self._settle_s * self._rate_hz), max(samples, 1)
        self._arrived, self._failure = False, ""
        self._overdue_s = time.monotonic() + _OVERDUE * self._plan.retune_s
        self._progress.visits += 1
        self._tune(self._tuning)

    def _next_visit(self) -> tuple[Step, int, int]:
        """The opening looks take both tunings of steps that lie far apart."""
        steps, visits = self._plan.steps, self._progress.visits
        if visits < LOOKS:
            step = steps[len(steps) * (visits // 2) * 2 // LOOKS]
            look = survey_samples(self.info.antennas, self._rate_hz)
            return step, visits, min(look, round(step.dwell_s * self._rate_hz))
        passes, index = divmod(visits - LOOKS, len(steps))
        # Neighbours differ in their turn, so that one pass shows the band at both shifts.
        return steps[index], passes + index, round(steps[index].dwell_s * self._rate_hz)

    def _take(self, block: IQBlock) -> IQBlock:
        count = block.samples.shape[1]
        if block.note and (self._arrived or time.monotonic() > self._overdue_s):
            return IQBlock(block.samples, self._position, note=block.note)
        skipped = min(count, self._settling)
        self._settling -= skipped
        kept = min(count - skipped, self._left)
        if not kept or (not self._arrived and self.is_behind()):
            return self._nothing(max(block.end_sample, self._position))
        first = block.first_sample + skipped
        unusable = block.unusable if self._arrived else first - self._position
        self._position, self._left, self._arrived = first + kept, self._left - kept, True
        samples = np.ascontiguousarray(block.samples[:, skipped : skipped + kept])
        return TunedBlock(samples, first, unusable, "", block.clipping, tuning=self._tuning)

    def _nothing(self, sample: int) -> TunedBlock:
        unusable, self._position = sample - self._position, sample
        samples = np.empty((self.info.antennas, 0), np.complex64)
        return TunedBlock(samples, sample, unusable, self._failure, tuning=self._tuning)
