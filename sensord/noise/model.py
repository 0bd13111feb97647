"""The noise model of one tuning: when the stream is sampled, and the latest survey of it."""

from collections.abc import Callable

import numpy as np

from sensord.frames import IQBlock, Samples
from sensord.noise.survey import Survey

_LENGTH_S = 0.1
"""Ten frames of LTE, and as long as the first decision may be held up."""
_FEWEST, _MOST = 1 << 15, 1 << 18
"""Samples of each antenna, whatever the rate: enough for 512 bins, and some 20 ms of work."""
_MOST_VALUES = 1 << 22
"""Over all antennas, which bounds the memory at 32 MB."""
_LEAST_USEFUL = 2048
"""Samples: enough for 32 bins."""
_SLACK_S = 0.2
"""A survey is made this much early rather than looked into again."""
_REFRESH_S = 60.0
"""One for each of the history's slots."""


def survey_samples(antennas: int, sample_rate_hz: float) -> int:
    most = min(_MOST, _MOST_VALUES // antennas)
    return int(np.clip(_LENGTH_S * sample_rate_hz, _FEWEST, most))


class NoiseModel:
    """Gathers samples at the start, and then whenever a survey is needed or the last is stale.

    Give `add` at most ``wanted`` samples, and call `plan` when that has come down to 0. A scan sets
    ``amend``, to add to each survey what its other tunings have shown.
    """

    def __init__(self, antennas: int, sample_rate_hz: float) -> None:
        self.wanted = self.length = survey_samples(antennas, sample_rate_hz)
        self.lead_s = self.wanted / sample_rate_hz + _SLACK_S
        """How long before it is needed a survey begins."""
        self.amend: Callable[[Survey], Survey] = lambda survey: survey
        self._blocks: list[IQBlock] = []
        self._rate_hz, self._gathering, self._age_s = sample_rate_hz, True, np.inf
        self._latest: tuple[tuple[int, int], Survey | None] | None = None

    def add(self, block: IQBlock) -> bool:
        """Return whether this completes a survey."""
        if self._gathering and block.samples.size:
            self._blocks.append(IQBlock(block.samples.copy(), block.first_sample))
        self.wanted -= block.samples.shape[1]
        return self._gathering and not self.wanted

    def so_far(self) -> Survey | None:
        """Survey what has been gathered."""
        if not (blocks := self._blocks):
            return None
        survey = self.look(np.hstack([block.samples for block in blocks]), blocks[-1].end_sample)
        self._age_s = 0.0 if survey else np.inf
        return survey

    def look(self, samples: Samples, end_sample: int) -> Survey | None:
        """Survey the antenna that is live longest. None if there is too little of it.

        Channels and signals ask about the same samples at the start, and get the same survey.
        """
        key = end_sample, samples.size
        if self._latest is None or self._latest[0] != key:
            live = np.isfinite(samples)
            antenna = int(np.count_nonzero(live, axis=1).argmax())
            usable = samples[antenna, live[antenna]]
            survey = Survey.measure(usable, antenna) if len(usable) >= _LEAST_USEFUL else None
            self._latest = key, survey and self.amend(survey)
        return self._latest[1]

    def free(self) -> None:
        """The samples that were gathered, and their survey."""
        self._blocks, self._latest = [], None

    def plan(self, needed_in_s: float) -> None:
        self.free()
        wait_s = min(needed_in_s, _REFRESH_S - self._age_s) - self.lead_s
        self._gathering = wait_s <= 0
        if self._gathering:
            self.wanted = self.length
        else:
            self.wanted = int((wait_s + _SLACK_S / 2) * self._rate_hz) + 1
            self._age_s += self.wanted / self._rate_hz
