"""A recording's rate, centre and start, each with where it came from, as one line."""

from datetime import timedelta

from sensord.recording.layout import EPOCH, UNSTATED, Recording
from sensord.units import format_hz


def describe_provenance(recording: Recording) -> str:
    rate, center = (format_hz(hz or 0) for hz in (recording.sample_rate_hz, recording.center_hz))
    moment = EPOCH + timedelta(microseconds=(recording.start_time_ns or 0) // 1000)
    centers = len({segment.center_hz for segment in recording.segments} - {None})
    tuning = (f"{centers:,}", "centres") if recording.scanned else ("centre", center)
    facts = [
        ("rate", rate, recording.rate_provenance),
        (*tuning, recording.center_provenance),
        ("start", f"{moment:%Y-%m-%d %H:%M:%S} UTC", recording.start_provenance),
    ]
    return "; ".join(
        f"{name} {UNSTATED}" if provenance == UNSTATED else f"{name} {value} {provenance}"
        for name, value, provenance in facts
    )
