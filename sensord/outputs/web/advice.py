"""Whether each antenna is hearing properly, in words for the person who sets the sensor up."""

import math
from statistics import median_high
from typing import Literal

import numpy as np

from sensord.frames import Samples
from sensord.messages import Status

Verdict = Literal["good", "dead", "clipping", "too low", "weak", "unknown"]

MIN_NOISE_STEPS = 1.5
"""Noise of fewer steps of the converter is in good part the converter's own."""
MIN_POWER_DBFS = -70.0
"""About the noise of a 12-bit converter. It serves where filtering has hidden the steps."""
WEAK_DB = 10.0
HOLD_S = 5.0
"""Low noise shows only between transmissions, and clipping only in them. Both are held so long."""

_PROBE_SAMPLES = 512
_STEPLESS = 1000
_ADVICE: dict[Verdict, str] = {
    "dead": "No signal from {}: the input is dead. Check the receiver, its cable and its power.",
    "clipping": "The gain is too high on {}. Clipping makes false signals: lower source.gain_db.",
    "too low": "The gain is too low on {}. Weak signals are being missed: raise source.gain_db.",
    "weak": f"The level on {{}} is over {WEAK_DB:g} dB below the others. Check cable and gain.",
}


class GainAdvisor:
    def __init__(self) -> None:
        self._until_s: dict[tuple[int, Verdict], float] = {}

    def judge(
        self, status: Status, samples: Samples | None, now_s: float
    ) -> tuple[list[Verdict], list[str]]:
        """Return a verdict for each antenna, and a sentence for each kind of fault."""
        if samples is None or len(samples) != len(status.antennas):
            return ["unknown"] * len(status.antennas), []
        powers = [a.power_dbfs for a in status.antennas if a.power_dbfs is not None and not a.dead]
        verdicts: list[Verdict] = []
        for index, antenna in enumerate(status.antennas):
            power = antenna.power_dbfs
            if antenna.dead or power is None:
                verdicts.append("dead" if antenna.dead else "unknown")
                continue
            steps = _spread_in_steps(samples[index])
            if steps < MIN_NOISE_STEPS or (steps > _STEPLESS and power < MIN_POWER_DBFS):
                self._until_s[index, "too low"] = now_s + HOLD_S
            if antenna.clipping:
                self._until_s[index, "clipping"] = now_s + HOLD_S
            if now_s < self._until_s.get((index, "clipping"), -math.inf):
                verdicts.append("clipping")
            elif now_s < self._until_s.get((index, "too low"), -math.inf):
                verdicts.append("too low")
            else:
                verdicts.append("weak" if power < median_high(powers) - WEAK_DB else "good")
        advice = [
            text.format(_name(which, len(verdicts)))
            for kind, text in _ADVICE.items()
            if (which := [index for index, verdict in enumerate(verdicts) if verdict == kind])
        ]
        return verdicts, advice


def _spread_in_steps(samples: Samples) -> float:
    """The standard deviation of I, over the smallest step between its values.

    It is infinite for an input that is constant or not finite, which is another kind of fault.
    """
    values = samples[:_PROBE_SAMPLES].real.astype(np.float64)
    if len(values) < _PROBE_SAMPLES or not np.isfinite(values).all():
        return math.inf
    steps = np.diff(np.unique(values))
    return float(values.std() / steps.min()) if steps.size else math.inf


def _name(indices: list[int], antennas: int) -> str:
    if len(indices) == antennas:
        return "the antenna" if antennas == 1 else "every antenna"
    return f"antenna{'s' * (len(indices) > 1)} {', '.join(map(str, indices))}"
