"""Where an array's antennas are, and the phases that a plane wave has at them."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from sensord.frames import Samples

SPEED_OF_LIGHT = 299_792_458.0

Array = Literal["linear", "circular"] | tuple[tuple[float, float], ...]
"""A layout with neighbours half a wavelength apart, or each antenna's x and y in wavelengths."""


def antenna_positions(array: Array, antennas: int) -> NDArray[np.float64]:
    """Return ``(antenna, 2)``, in wavelengths. A linear array lies along x."""
    index = np.arange(antennas)
    if array == "linear" or antennas == 1:
        return np.column_stack([index / 2, np.zeros(antennas)])
    if array == "circular":
        angle = 2 * np.pi * index / antennas
        radius = float(0.25 / np.sin(np.pi / antennas))
        return np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])
    return np.array(array, np.float64)


def steering_vector(positions: NDArray[np.float64], direction_deg: float) -> Samples:
    """The phases of a plane wave that arrives ``direction_deg`` from the y axis, toward x."""
    angle = np.radians(direction_deg)
    return np.asarray(np.exp(2j * np.pi * positions @ [np.sin(angle), np.cos(angle)]), np.complex64)
