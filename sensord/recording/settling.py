"""The rate, the centre and the start: as given, else as stored, else as the file is named."""

import logging
from dataclasses import replace
from pathlib import Path

from sensord.errors import InputError
from sensord.recording import names
from sensord.recording.layout import UNSTATED, Recording
from sensord.recording.names import Named
from sensord.recording.raw import is_rtl_433
from sensord.units import format_hz

log = logging.getLogger(__name__)

_MAX_HZ = 1e12
_GIVEN = "as given"


def settle(
    recording: Recording, rate_hz: float | None, center_hz: float | None, every_tuning: bool
) -> Recording:
    """Fill in what the file's own header or metadata left open, and say where each came from."""
    stored = _stated(recording.sample_rate_hz, recording.rate_provenance)
    rate_hz, provenance = _rate(recording.path, _stated(rate_hz) or stored)
    recording = replace(recording, sample_rate_hz=rate_hz, rate_provenance=provenance)
    if every_tuning and len(centers := {s.center_hz for s in recording.segments} - {None}) > 1:
        first = min(_center(recording.path, rate_hz, _stated(hz)).hz for hz in centers)
        return _with_start(replace(recording, center_hz=first, scanned=True))
    return _with_start(_with_center(recording, rate_hz, center_hz))


def settle_tuning(
    path: Path, rate_hz: float | None, center_hz: float | None
) -> tuple[Named, Named]:
    """The rate and the centre of a stream that stores neither."""
    rate = _rate(path, _stated(rate_hz))
    return rate, _center(path, rate.hz, _stated(center_hz))


def _stated(hz: float | None, provenance: str = _GIVEN) -> Named | None:
    return None if hz is None else Named(hz, provenance)


def _rate(path: Path, stated: Named | None) -> Named:
    if not (rate := stated or names.rate_from_name(path)):
        example = "250k, which is rtl_433's default" if is_rtl_433(path.name) else "2.4M"
        raise InputError(
            "it does not state its sample rate: give --sample-rate, such as --sample-rate "
            f"{example} (sample_rate_hz in a configuration)"
        )
    if not 1 <= rate.hz <= _MAX_HZ:
        raise InputError(f"a sample rate of {rate.hz:g} Hz cannot be right: give --sample-rate")
    return rate


def _center(path: Path, rate_hz: float, stated: Named | None) -> Named:
    center = stated or names.center_from_name(path, rate_hz) or Named(0.0, UNSTATED)
    if not abs(center.hz) <= _MAX_HZ:
        raise InputError(f"a centre frequency of {center.hz:g} Hz cannot be right: give --center")
    return center


def _with_center(recording: Recording, rate_hz: float, given_hz: float | None) -> Recording:
    segments = recording.segments
    tunings = list(dict.fromkeys(s.center_hz for s in segments if s.center_hz is not None))
    stored = Named(tunings[0], recording.center_provenance) if tunings else None
    center, provenance = _center(recording.path, rate_hz, _stated(given_hz) or stored)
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
