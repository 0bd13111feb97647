"""The ``[clips]`` table: which transmissions are saved, and the limits on that."""

from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from sensord.frames import Transmission
from sensord.names import normalised_name

_Margin = Annotated[float, Meta(ge=0, le=1)]
_Seconds = Annotated[float, Meta(gt=0, le=1e6)]


class ClipsConfig(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    folder: Path
    before_s: _Margin = 0.01
    after_s: _Margin = 0.01
    narrow: bool = False
    of: Literal["events", "signals", "both"] | None = None
    channels: tuple[str, ...] = ()
    ranges_hz: tuple[tuple[float, float], ...] = ()
    min_snr_db: Annotated[float, Meta(ge=-100, le=100)] | None = None
    min_level_dbfs: Annotated[float, Meta(ge=-200, le=0)] | None = None
    min_duration_s: _Seconds | None = None
    max_duration_s: _Seconds | None = None
    max_length_s: Annotated[float, Meta(gt=0, le=600)] = 2.0
    max_per_minute: Annotated[float, Meta(ge=1, le=60_000)] = 600
    max_size_mb: Annotated[float, Meta(gt=0, le=1e7)] = 1000
    replace_oldest: bool = False

    def __post_init__(self) -> None:
        if self.max_length_s <= self.before_s:
            raise ValueError(f"max_length_s = {self.max_length_s:g} must be more than before_s")
        if self.max_duration_s and (self.min_duration_s or 0) > self.max_duration_s:
            raise ValueError("min_duration_s is over max_duration_s, so nothing would be saved")
        if self.channels and self.of == "signals":
            raise ValueError("signals have no channel: choose them with ranges_hz")
        if any(low > high for low, high in self.ranges_hz):
            raise ValueError("ranges_hz has a range that runs downwards: put the lower edge first")

    def wants_place(self, report: Transmission) -> bool:
        """By what is known at its start."""
        if self.of == ("signals" if report.channel else "events"):
            return False
        if self.channels and not (report.channel and report.channel.name in self.channel_names):
            return False
        inside = (low <= report.center_hz <= high for low, high in self.ranges_hz)
        return not self.ranges_hz or any(inside)

    def wants(self, end: Transmission) -> bool:
        """By what is known at its end."""
        pairs = [
            (self.min_snr_db, end.snr_db),
            (self.min_level_dbfs, end.level_dbfs),
            (self.min_duration_s, end.duration_s),
        ]
        enough = (least is None or (has is not None and has >= least) for least, has in pairs)
        return all(enough) and (end.duration_s or 0) <= (self.max_duration_s or float("inf"))

    @property
    def needs_end(self) -> bool:
        limits = self.min_snr_db, self.min_level_dbfs, self.min_duration_s, self.max_duration_s
        return any(limit is not None for limit in limits)

    @property
    def channel_names(self) -> list[str]:
        return [normalised_name(name) for name in self.channels]
