"""The rate, the centre and the start: as given, else as stored, else as the file is named."""

import logging
from dataclasses import replace

from sensord.errors import InputError
from sensord.recording import names
from sensord.recording.layout import UNSTATED, Recording
from sensord.recording.raw import is_rtl_433
from sensord.units import format_hz

log = logging.getLogger(__name__)

_MAX_HZ = 1e12
_GIVEN = "as given"


def settle(recording: Recording, rate_hz: float | None, center_hz: float | None) -> Recording:
    """Fill in what the file's own header or metadata left open, and say where each came from."""
    rate_hz, provenance = _rate(recording, rate_hz)
    if not 1 <= rate_hz <= _MAX_HZ:
        raise InputError(f"a sample rate of {rate_hz:g} Hz cannot be right: give --sample-rate")
    recording = replace(recording, sample_rate_hz=rate_hz, rate_provenance=provenance)
    return _with_start(_with_center(recording, rate_hz, center_hz))


def _rate(recording: Recording, given_hz: float | None) -> tuple[float, str]:
    if given_hz is not None:
        return given_hz, _GIVEN
    if recording.sample_rate_hz is not None:
        return recording.sample_rate_hz, recording.rate_provenance
    if named := names.rate_from_name(recording.path):
        return named
    example = "250k, which is rtl_433's default" if is_rtl_433(recording.path.name) else "2.4M"
    raise InputError(
        f"it does not state its sample rate: give --sample-rate, such as --sample-rate {example} "
        "(sample_rate_hz in a configuration)"
    )


def _with_center(recording: Recording, rate_hz: float, given_hz: float | None) -> Recording:
    segments = recording.segments
    tunings = list(dict.fromkeys(s.center_hz for s in segments if s.center_hz is not None))
    if given_hz is not None:
        center, provenance = given_hz, _GIVEN
    elif tunings:
        center, provenance = tunings[0], recording.center_provenance
    else:
        center, provenance = names.center_from_name(recording.path, rate_hz) or (0.0, UNSTATED)
    if not abs(center) <= _MAX_HZ:
        raise InputError(f"a centre frequency of {center:g} Hz cannot be right: give --center")
    if len(tunings) > 1:
        listed = ", ".join(map(format_hz, tunings[:8])) + (" and more" if tunings[8:] else "")
        nearest = min(tunings, key=lambda tuning: abs(tuning - center))
        if abs(nearest - center) > 1:
            raise InputError(f"it is tuned in turn to {listed}: give one of those as --center")
        center = nearest
        log.warning(
            "%s is tuned in turn to %s. Only %s is read, and the rest is unknown time; "
            "--center picks another",
            *(recording.path, listed, format_hz(center)),
        )
    else:
        segments = tuple(replace(segment, center_hz=center) for segment in segments)
    return replace(recording, center_hz=center, center_provenance=provenance, segments=segments)


def _with_start(recording: Recording) -> Recording:
    if recording.start_time_ns is not None:
        return recording
    if not (named := names.start_from_name(recording.path)):
        return replace(recording, start_provenance=UNSTATED)
    if not named.utc:
        log.warning(
            "%s: the time in its name has no zone, so this computer's is used; for another, "
            "set TZ, such as TZ=UTC",
            recording.path,
        )
    provenance = "from the name" if named.utc else "from the name, taken as local time"
    return replace(recording, start_time_ns=named.time_ns, start_provenance=provenance)
