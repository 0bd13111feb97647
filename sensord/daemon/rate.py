"""Whether samples arrive at the rate that the radio promised."""

from sensord.messages import ProblemKind
from sensord.sources.clock import SampleClock

LOW_RATE_LIMIT, HIGH_RATE_LIMIT = 0.97, 1.03


def rate_problem(clock: SampleClock, promised_hz: float) -> tuple[ProblemKind, str] | None:
    measured_hz = clock.measured_rate_hz
    if measured_hz is not None and measured_hz < LOW_RATE_LIMIT * promised_hz:
        return "low_rate", (
            f"the sample rate is low: {measured_hz / 1e6:.3g} of the {promised_hz / 1e6:g} MS/s "
            "promised. Check that source.sample_rate_hz is what the radio sends, or lower it"
        )
    if clock.least_rate_hz > HIGH_RATE_LIMIT * promised_hz:
        return "high_rate", (
            f"the sample rate is high: {clock.least_rate_hz / 1e6:.3g} MS/s arrive, not the "
            f"{promised_hz / 1e6:g} promised, so times and frequencies are wrong. "
            "Set source.sample_rate_hz to what the radio sends"
        )
    return None
