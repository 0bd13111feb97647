"""A stream whose tuning changes. Its sample index counts time, and runs on through each retune."""

from dataclasses import dataclass, fields

from sensord.frames import IQBlock, StreamInfo, Tuning

LOOKS = 4
"""A scan opens with so many short visits, from which the receiver's own lines are learnt."""


@dataclass(frozen=True)
class ScanInfo(StreamInfo):
    """``center_hz`` is the middle of all the tunings."""

    tunings: tuple[Tuning, ...] = ()

    @classmethod
    def over(cls, info: StreamInfo, tunings: tuple[Tuning, ...]) -> "ScanInfo":
        centers = [tuning.center_hz for tuning in tunings]
        known = {field.name: getattr(info, field.name) for field in fields(StreamInfo)}
        known["center_hz"] = (min(centers) + max(centers)) / 2
        return cls(**known, tunings=tunings)


@dataclass(frozen=True, kw_only=True)
class TunedBlock(IQBlock):
    """A block of a scan. One with no samples says that the radio is on its way to this tuning.

    If it also has a ``note``, the radio failed to get there.
    """

    tuning: Tuning
