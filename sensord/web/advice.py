"""Whether each antenna is hearing properly, in words for the person who sets the sensor up."""

import math
from collections.abc import Mapping
from statistics import median_high
from typing import Literal

from sensord.dsp.levels import MIN_NOISE_STEPS, spread_in_steps
from sensord.frames import Samples
from sensord.messages import Status

Verdict = Literal["good", "dead", "clipping", "too low", "weak", "unknown"]

MIN_POWER_DBFS = -70.0
"""About the noise of a 12-bit converter. It serves where filtering has hidden the steps."""
WEAK_DB = 10.0
HOLD_S = 60.0
"""Low noise shows only between transmissions, and clipping only in them. Both are held so long,
or until the gain changes. So is a fitful problem."""

_STEPLESS = 1000
_PRESENT_S = 2.0
_PUT_BETTER: dict[str, Verdict] = {"dead_antenna": "dead", "clipping": "clipping"}
"""Problems that the advice for a verdict covers."""
_ADVICE: dict[Verdict, str] = {
    "dead": "No signal from {}: the input is dead. Check the receiver, its cable and its power.",
    "clipping": "The gain is too high on {}. Clipping makes false signals: lower source.gain_db.",
    "too low": "The gain is too low on {}. Weak signals are being missed: raise source.gain_db.",
    "weak": f"The level on {{}} is over {WEAK_DB:g} dB below the others. Check cable and gain.",
}


class GainAdvisor:
    def __init__(self) -> None:
        self._low_s: dict[int, float] = {}
        self._gain_db: float | None = None

    def judge(
        self, status: Status, samples: Samples | None, clipped_s: Mapping[int, float], now_s: float
    ) -> list[Verdict]:
        """A verdict for each antenna. ``clipped_s`` has the time when each last clipped."""
        if samples is None or len(samples) != len(status.antennas):
            return ["unknown"] * len(status.antennas)
        if status.source.gain_db != self._gain_db:
            self._gain_db, self._low_s = status.source.gain_db, {}
        powers = [a.power_dbfs for a in status.antennas if a.power_dbfs is not None and not a.dead]
        verdicts: list[Verdict] = []
        for index, antenna in enumerate(status.antennas):
            power = antenna.power_dbfs
            if antenna.dead or power is None:
                verdicts.append("dead" if antenna.dead else "unknown")
                continue
            steps = spread_in_steps(samples[index])
            if steps < MIN_NOISE_STEPS or (steps > _STEPLESS and power < MIN_POWER_DBFS):
                self._low_s[index] = now_s
            if antenna.clipping or now_s - clipped_s.get(index, -math.inf) < HOLD_S:
                verdicts.append("clipping")
            elif now_s - self._low_s.get(index, -math.inf) < HOLD_S:
                verdicts.append("too low")
            else:
                verdicts.append("weak" if power < median_high(powers) - WEAK_DB else "good")
        return verdicts


def list_faults(
    status: Status,
    verdicts: list[Verdict],
    clipped_s: Mapping[int, float],
    struck: Mapping[str, tuple[float, str]],
    now_s: float,
) -> list[tuple[str, float | None]]:
    """Each in words, and for one that is only being held, the seconds since it was last seen."""
    faults: list[tuple[str, float | None]] = []
    for kind, text in _ADVICE.items():
        if which := [index for index, verdict in enumerate(verdicts) if verdict == kind]:
            age_s = now_s - max(clipped_s.get(index, now_s) for index in which)
            held = kind == "clipping" and age_s > _PRESENT_S
            faults.append((text.format(_name(which, len(verdicts))), age_s if held else None))
    problems = {kind: (now_s, text) for kind, text in status.problems.items()}
    for name, (seen_s, text) in {**struck, **problems}.items():
        if now_s - seen_s < HOLD_S and _PUT_BETTER.get(name) not in verdicts:
            faults.append((text, now_s - seen_s or None))
    return faults


def _name(indices: list[int], antennas: int) -> str:
    if len(indices) == antennas:
        return "the antenna" if antennas == 1 else "every antenna"
    return f"antenna{'s' * (len(indices) > 1)} {', '.join(map(str, indices))}"
