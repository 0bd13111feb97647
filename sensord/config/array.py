"""The ``[array]`` table: where the antennas stand."""

from pathlib import Path
from typing import Annotated, Literal

import msgspec
import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from sensord.errors import InputError

Degrees = Annotated[float, Meta(ge=-360, le=360)]
_Length = Annotated[float, Meta(ge=1e-3, le=1000)]
_Metres = Annotated[float, Meta(ge=-1000, le=1000)]

_SIZES = {"circular": "radius_m", "linear": "spacing_m", None: "positions_m"}


class BeaconConfig(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    center_hz: Annotated[float, Meta(gt=0)]
    bearing_deg: Degrees


class ArrayConfig(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    layout: Literal["circular", "linear"] | None = None
    radius_m: _Length | None = None
    spacing_m: _Length | None = None
    positions_m: tuple[tuple[_Metres, _Metres], ...] | None = None
    heading_deg: Degrees = 0.0
    front_only: bool = False
    calibration: Path | None = None
    beacons: tuple[BeaconConfig, ...] = ()
    phase_repeats: bool | None = None

    def __post_init__(self) -> None:
        if [key for key in _SIZES.values() if getattr(self, key)] != [_SIZES[self.layout]]:
            raise ValueError(
                'give layout = "circular" with radius_m, or layout = "linear" with spacing_m, or '
                "else only positions_m = [[east, north], ...]"
            )
        if self.positions_m and len(set(self.positions_m)) < len(self.positions_m):
            raise ValueError("positions_m has two antennas in one place: give each its own")

    def for_history(self) -> dict[str, object]:
        """The keys that are set, under the names that a report lists them by."""
        table = msgspec.structs.asdict(self) | {"beacons": msgspec.to_builtins(self.beacons)}
        return {f"array_{key}": value for key, value in table.items() if value}

    def positions(self, antennas: int) -> NDArray[np.float64]:
        """``(antenna, east or north)`` in metres from their mean, turned to the heading."""
        if antennas < 2:
            raise InputError(
                "bearings need two or more antennas, and the source has one: remove [array]"
            )
        index = np.arange(antennas)
        if self.radius_m:
            angle = 2 * np.pi * index / antennas
            places = self.radius_m * np.column_stack([np.sin(angle), np.cos(angle)])
        elif self.spacing_m:
            places = np.column_stack([self.spacing_m * index, np.zeros(antennas)])
        elif len(places := np.array(self.positions_m, float)) != antennas:
            raise InputError(
                f"array.positions_m has {len(places)} antennas, and the source has {antennas}: "
                "give one [east, north] for each"
            )
        sin, cos = np.sin(np.radians(self.heading_deg)), np.cos(np.radians(self.heading_deg))
        return np.asarray((places - places.mean(axis=0)) @ [[cos, -sin], [sin, cos]])
