"""The channel filter, and notches for ignored frequencies.

Time is counted in channel samples and frequency in channel widths from the channel's centre.
"""

import functools
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sensord.frames import Reals

Ranges = Sequence[tuple[float, float]]

SPAN = 24
"""The length of the channel filter."""

REACH = 0.75
"""Beyond this frequency the channel filter passes nothing."""

_KAISER_BETA = 7.0
_CUTOFF = 0.51939
_NOTCH_WEIGHT = 1e10


def prototype(time: Reals) -> Reals:
    """The channel filter's impulse response, not normalised, for ``|time| <= SPAN / 2``.

    It is a Kaiser-windowed sinc whose cut-off is moved out until the response is -3 dB at the
    border. What folds in from beyond the border then fills what rolls off inside it: noise stays
    white, and neighbouring channels together pass every frequency at full power.
    """
    taper = np.i0(_KAISER_BETA * np.sqrt(1 - (2 * time / SPAN) ** 2))
    return np.asarray(np.sinc(2 * _CUTOFF * time) * taper)


def channel_response(frequency: Reals) -> Reals:
    """The gain of `prototype`, which is 1 at the centre."""
    return np.asarray(np.interp(np.abs(frequency), *_response_table(), right=0))


@functools.cache
def _response_table() -> tuple[Reals, Reals]:
    time = (np.arange(8 * SPAN) + 0.5) / 16
    taps = prototype(time)
    grid = np.linspace(0, 1, 4097)
    return grid, np.cos(2 * np.pi * np.outer(grid, time)) @ taps / taps.sum()


def notch_span(window: int) -> int:
    """A notch rings for half its length around a strong burst, so it is tied to the window."""
    return min(max(window // 4, 32), 512) // 2 * 2


def notch_taps(ranges: ArrayLike, span: int, taps_per_sample: int) -> NDArray[np.complex128]:
    """A zero-phase filter, ``span`` samples long, that removes the ``(low, high)`` ranges.

    Its taps minimise the distance from a unit impulse plus a heavy weight on the power passed
    in the ranges, which gives a much narrower notch than a windowed design of the same length.
    """
    from scipy.linalg import solve_toeplitz

    half = span * taps_per_sample // 2
    lags = np.arange(2 * half + 1)
    column = (lags == 0).astype(np.complex128)
    for low, high in np.divide(ranges, taps_per_sample):
        # A tenth of the filter's resolution on each side gives a bare frequency some width.
        width = high - low + 0.1 / half
        middle = np.exp(1j * np.pi * (low + high) * lags)
        column += _NOTCH_WEIGHT * width * np.sinc(width * lags) * middle
    return np.asarray(solve_toeplitz(column, (lags == half).astype(np.complex128)))


def response(taps: NDArray[np.complex128], frequency: Reals, taps_per_sample: int) -> Reals:
    """The gain of a zero-phase filter. It repeats every ``taps_per_sample`` channel widths."""
    turn = np.exp(-2j * np.pi * frequency / taps_per_sample)
    gain = np.polynomial.polynomial.polyval(turn, taps) * turn.conj() ** (len(taps) // 2)
    return np.asarray(gain.real)
