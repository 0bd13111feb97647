"""How a signal reaches each antenna: directly, and by scattered paths that make it fade."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from sensord.dsp.geometry import steering_vector
from sensord.frames import Samples

Fading = Literal["none", "rician", "rayleigh"]

_SCATTERERS = 16
_ECHO_SPREADS = 5
_DIRECT_SHARE = {"none": 1.0, "rician": 0.8, "rayleigh": 0.0}


def draw_paths(
    positions: NDArray[np.float64],
    direction_deg: float,
    fading: Fading,
    doppler: float,
    rng: np.random.Generator,
) -> list[tuple[Samples, float]]:
    """Return each path's gain at the antennas and its Doppler shift, for a mean power of 1.

    Scattered paths come from all around, as in Clarke's model. ``doppler`` is the largest shift,
    in cycles per sample.
    """
    direct = _DIRECT_SHARE[fading]
    paths = [(direct**0.5 * steering_vector(positions, direction_deg), 0.0)]
    for _ in range(_SCATTERERS if direct < 1 else 0):
        gain = complex(*rng.normal(0, ((1 - direct) / _SCATTERERS / 2) ** 0.5, 2))
        arrival = steering_vector(positions, rng.uniform(0, 360))
        paths.append((gain * arrival, doppler * np.cos(rng.uniform(0, np.pi))))
    if not doppler:
        paths = [(np.sum([gains for gains, _ in paths], axis=0), 0.0)]
    return [(gains.astype(np.complex64), shift) for gains, shift in paths]


def draw_echoes(spread: float, width: float, rng: np.random.Generator) -> Samples:
    """Frequency-selective fading: Rayleigh taps whose power falls by 1/e in ``spread`` samples.

    They have a mean gain of 1 over the middle ``width`` of the band, where the signal is.
    """
    delays = np.arange(1 + int(_ECHO_SPREADS * spread))
    taps = (rng.standard_normal((len(delays), 2)) @ [1, 1j]) * np.exp(-delays / spread / 2)
    power = np.vdot(taps, np.sinc(width * (delays - delays[:, np.newaxis])) @ taps).real
    return np.asarray(taps / np.sqrt(power), np.complex64)
