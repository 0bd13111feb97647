"""An array on the compass, and the frequencies at which it tells all bearings apart."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from sensord.bearings.beam import is_line, minima
from sensord.bearings.estimator import ALIKE
from sensord.bearings.wave import Complex
from sensord.dsp.geometry import SPEED_OF_LIGHT, steering_vector
from sensord.frames import Reals

_RADII = np.geomspace(0.1, 10, 233)
"""In wavelengths, 2% apart. In a smaller array, each degree of phase is over 2° of bearing."""
_BEARINGS_DEG = np.arange(0.5, 360, 3.5)


@dataclass(frozen=True, eq=False)
class AntennaArray:
    positions_m: Reals
    """``(antenna, east or north)`` about their mean, with the heading applied."""
    heading_deg: float = 0.0
    front_only: bool = False
    """Every transmitter is known to be within 90° of the heading."""

    @property
    def facing_deg(self) -> float:
        return self.heading_deg if self.front_only else math.nan

    @property
    def is_line(self) -> bool:
        return is_line(self.positions_m)

    def positions(self, frequency_hz: float) -> Reals:
        """In wavelengths."""
        return self.positions_m * (frequency_hz / SPEED_OF_LIGHT)

    def steering(self, frequency_hz: float, bearing_deg: float) -> Complex:
        return steering_vector(self.positions(frequency_hz), bearing_deg).astype(complex)

    def unambiguous_hz(self) -> tuple[float, float] | None:
        """The lowest range in which it is large enough, and no two bearings look alike.

        For a line, that is apart from each bearing's mirror image.
        """
        radius_m = np.hypot(*self.positions_m.T).max()
        frequencies = (_RADII * SPEED_OF_LIGHT / radius_m).tolist()
        for ambiguous, run in itertools.groupby(frequencies, self._is_ambiguous):
            if not ambiguous:
                clear = list(run)
                return clear[0], clear[-1]
        return None

    def _is_ambiguous(self, frequency_hz: float) -> bool:
        positions, facing = self.positions(frequency_hz), math.radians(self.facing_deg)
        if self.is_line and not self.front_only:
            east, north = positions[np.hypot(*positions.T).argmax()]
            facing = math.atan2(east, north) + math.pi / 2
        weights = np.eye(len(positions), dtype=complex)
        for bearing_deg in _BEARINGS_DEG.tolist():
            if not math.cos(math.radians(bearing_deg) - facing) < 0:
                wave = self.steering(frequency_hz, bearing_deg)
                if (minima(positions, weights, wave, facing, ALIKE)[1] < ALIKE).sum() > 1:
                    return True
        return False
