"""A transmission as the page lists it, whether it has just ended or comes from the history."""

from collections.abc import Callable, Iterable

import msgspec

from sensord.frames import Findings, Transmission
from sensord.history.reader.transmissions import StoredTransmission

HasClip = Callable[[str], bool]
"""Whether the clip of this name can be fetched now."""


class Listed(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """The fields are those of an ``end`` message. One that is still on has no duration."""

    start_s: float
    """UTC."""
    center_hz: float
    bandwidth_hz: float
    channel: str | None = None
    duration_s: float | None = None
    cut_short: bool = False
    snr_db: float | None = None
    level_dbfs: float | None = None
    level_dbm: float | None = None
    clip: str | None = None
    bearing_deg: float | None = None
    bearing_error_deg: float | None = None
    bearing_reason: str | None = None
    bearing_candidates_deg: tuple[float, ...] = ()
    no_file: bool = False
    """Its clip has been removed, or is not written yet."""

    @classmethod
    def of(cls, findings: Findings, of: Transmission) -> "Listed":
        band = float(of.center_hz), float(of.bandwidth_hz), of.channel.name if of.channel else None
        decibels = of.snr_db, of.level_dbfs, findings.dbm(of.level_dbfs)
        snr_db, dbfs, dbm = (None if db is None else round(float(db), 1) for db in decibels)
        start_s = findings.time_ns(of.start_sample) / 1e9
        known = start_s, *band, of.duration_s, of.cut_short, snr_db, dbfs, dbm, of.clip
        if not (bearing := of.bearing):
            return cls(*known)
        return cls(*known, bearing.deg, bearing.error_deg, bearing.reason, bearing.candidates_deg)

    @classmethod
    def stored(cls, row: StoredTransmission) -> "Listed":
        place = row.start_ns / 1e9, row.center_hz, row.bandwidth_hz, row.channel, row.duration_s
        measured = bool(row.cut_short), row.snr_db, row.level_dbfs, row.level_dbm, row.clip
        bearing = row.bearing_deg, row.bearing_error_deg, row.bearing_reason
        candidates = msgspec.json.decode(row.bearing_candidates or "[]")
        return cls(*place, *measured, *bearing, tuple(candidates))


def check_clips(heard: Iterable[Listed], has_clip: HasClip) -> list[Listed]:
    return [
        msgspec.structs.replace(each, no_file=True)
        if each.clip and not has_clip(each.clip)
        else each
        for each in heard
    ]
