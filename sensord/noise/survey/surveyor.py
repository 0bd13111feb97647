"""When the band is surveyed, and the samples that it is surveyed from."""

import numpy as np

from sensord.frames import Samples
from sensord.noise.survey.survey import Survey

_LENGTH_S = 0.1
_FEWEST, _MOST = 1 << 15, 1 << 18
"""Samples of each antenna, whatever the rate."""
_MOST_VALUES = 1 << 22
"""Over all antennas."""
_LEAST_USEFUL = 2048
_SLACK_S = 0.2
"""A survey is made this much early rather than looked into again."""
_REFRESH_S = 60.0


def survey_samples(antennas: int, sample_rate_hz: float) -> int:
    most = min(_MOST, _MOST_VALUES // antennas)
    return int(np.clip(_LENGTH_S * sample_rate_hz, _FEWEST, most))


class Surveyor:
    """Gathers samples at the start, and then whenever a survey is needed or the last is stale.

    Give `add` at most ``wanted`` samples, and call `plan` when that has come down to 0.
    """

    def __init__(self, antennas: int, sample_rate_hz: float) -> None:
        self.wanted = survey_samples(antennas, sample_rate_hz)
        self.lead_s = self.wanted / sample_rate_hz + _SLACK_S
        """How long before it is needed a survey begins."""
        self._samples = np.empty((antennas, self.wanted), np.complex64)
        self._rate_hz, self._gathering, self._age_s = sample_rate_hz, True, np.inf

    def add(self, samples: Samples) -> bool:
        """Return whether these complete a survey."""
        if self._gathering:
            first = self._samples.shape[1] - self.wanted
            self._samples[:, first : first + samples.shape[1]] = samples
        self.wanted -= samples.shape[1]
        return self._gathering and not self.wanted

    def so_far(self) -> Survey | None:
        """Survey the antenna that was live longest. None if there is too little of it."""
        samples = self._samples[:, : -self.wanted or None]
        live = np.isfinite(samples)
        antenna = int(np.count_nonzero(live, axis=1).argmax())
        usable = samples[antenna, live[antenna]]
        survey = Survey.measure(usable, antenna) if len(usable) >= _LEAST_USEFUL else None
        self._age_s = 0.0 if survey else np.inf
        return survey

    def plan(self, needed_in_s: float) -> None:
        wait_s = min(needed_in_s, _REFRESH_S - self._age_s) - self.lead_s
        self._gathering = wait_s <= 0
        if self._gathering:
            self.wanted = self._samples.shape[1]
        else:
            self.wanted = int((wait_s + _SLACK_S / 2) * self._rate_hz) + 1
            self._age_s += self.wanted / self._rate_hz
