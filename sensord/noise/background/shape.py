"""The shape of one channel's noise: its covariance N between antennas, and its spectrum.

    N ← N + (R exp(-level) - N) / weight,    whitened = L⁻¹ R L⁻ᴴ  where  N = L Lᴴ

The weight counts the windows learnt from, up to a limit. While it is small, N's coherences are
shrunk by the share of them that is chance (Ledoit and Wolf), or L⁻¹ would magnify their error.
"""

import math
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from sensord.dsp.cholesky import factorise
from sensord.dsp.covariance import BAND_VARIANCE, BANDS_TO_LAGS
from sensord.frames import BANDS, LAGS, MAX_ANTENNAS, Floats, Samples
from sensord.jit import noalloc_kernel
from sensord.noise.background.band import ChannelLevel
from sensord.noise.background.gate import RECENT

NOISE, WHITENER, TREND, PACKED, SCRATCH = range(5)
MATRICES = 5
"""A channel's stack holds N, L⁻¹, the running mean of whitened coherences, and two for working.
N has a row for every antenna, and the others only for the live ones."""
Window = tuple[Samples, Floats]
"""A channel's matrix and its sub-band powers."""

_MEMORY_WINDOWS = 1000
"""N's error then adds a thousandth to a window's variance."""
_PRIOR_WINDOWS = 4
"""Gaussian noise's spread counts as so many, half of the windows that a review learns from."""
_TREND_RATE = np.float32(1 / RECENT)
"""The trend then has the variance of a mean of 15 windows."""
_FAINTEST_BAND = np.float32(0.02)
"""About what seven lags leak from the strongest sub-band into the others."""


class Shape:
    window: float
    live: int
    """A bit mask of the antennas in use."""
    antennas: int
    order: Annotated[NDArray[np.uint8], "u1", MAX_ANTENNAS]
    """Their indices."""
    weight: float
    colour: float
    """Samples per independent sample."""
    bands: Annotated[Floats, "f4", BANDS]
    band_spread: Annotated[Floats, "f4", BANDS]
    coherence_spread: float
    unsteadiness: float
    """Those two are variances over Gaussian noise's, and this is the largest of them."""
    band_trend: Annotated[Floats, "f4", BANDS]
    assigned: bool
    """A signal has hidden the noise from the start, so the shape is the survey's."""
    error: float
    """The survey's then, as a share of the power."""
    calibrated: bool


@noalloc_kernel
def admit(shape: Shape, stack: Samples, matrix: Samples, level: float) -> bool:
    """Use the antennas that are live in this window. False if there are none."""
    live = antennas = 0
    for antenna in range(len(matrix)):
        if 1e-30 < matrix[antenna, antenna].real < 1e30:
            shape.order[antennas] = antenna
            live, antennas = live | 1 << antenna, antennas + 1
    if live and live != shape.live:
        shape.live, shape.antennas, noise = live, antennas, stack[NOISE]
        heard, learnt = 0.0, 0.0
        for antenna in shape.order[:antennas]:
            learnt += noise[antenna, antenna].real
            heard += matrix[antenna, antenna].real * (noise[antenna, antenna].real > 0)
        for antenna in shape.order[:antennas]:
            if not noise[antenna, antenna].real:  # never heard before: as loud as the others
                gain = learnt / heard if heard else math.exp(-level)
                noise[antenna, antenna], shape.weight = matrix[antenna, antenna].real * gain, 1.0
        stack[TREND][:] = 0
        refresh(shape, stack)
    return live != 0


@noalloc_kernel
def _pack(shape: Shape, matrix: Samples, out: Samples) -> None:
    for row in range(shape.antennas):
        for col in range(shape.antennas):
            out[row, col] = matrix[shape.order[row], shape.order[col]]


@noalloc_kernel
def refresh(shape: Shape, stack: Samples) -> None:
    """Derive the colour and the whitener from what has been learnt."""
    shape.colour = 1.0
    for lag in range(LAGS):
        correlation = 0j
        for band in range(BANDS):
            correlation += BANDS_TO_LAGS[lag, band] * shape.bands[band]
        shape.colour += 2 * (correlation.real**2 + correlation.imag**2)
    noise, factor, inverse = stack[PACKED], stack[SCRATCH], stack[WHITENER]
    _pack(shape, stack[NOISE], noise)
    chance = shape.colour / (shape.window * shape.weight)
    keep = 1 - chance / max(_mean_square_coherence(noise, shape.antennas), chance)
    factorise(stack[NOISE], shape.order[: shape.antennas], keep, factor, inverse)


@noalloc_kernel
def compare(
    shape: Shape, stack: Samples, window: Window, out: Window, reading: ChannelLevel
) -> None:
    """Fill the last two from a window."""
    (matrix, bands), (whitened, excess) = window, out
    antennas, whitener, half = shape.antennas, stack[WHITENER], stack[SCRATCH]
    if antennas < len(matrix):
        _pack(shape, matrix, stack[PACKED])
        matrix = stack[PACKED]
    power = squares = reading.heard = reading.noise = 0.0
    for row in range(antennas):
        reading.heard += matrix[row, row].real / antennas
        reading.noise += stack[NOISE, shape.order[row], shape.order[row]].real / antennas
        for col in range(row + 1):
            total = np.complex64(0)
            for k in range(row + 1):
                total += whitener[row, k] * np.conj(matrix[col, k])
            half[row, col] = total
        for col in range(row + 1):
            total = np.complex64(0)
            for k in range(col + 1):
                total += half[row, k] * np.conj(whitener[col, k])
            whitened[col, row], whitened[row, col] = np.conj(total), total
            squares += (float(total.real) ** 2 + float(total.imag) ** 2) * (1 + (col < row))
        whitened[row, row] = whitened[row, row].real
        power += whitened[row, row].real / antennas
    reading.level, reading.sample_var = math.log(power), shape.colour / (shape.window * antennas)
    # John's test of sphericity: the eigenvalues' spread, which one plane wave makes its share².
    spread = (squares / power**2 - antennas) / max(antennas * (antennas - 1), 1)
    reading.directed = math.sqrt(max(spread - coherence_variance(shape), 0.0))
    coherence = _mean_square_coherence(whitened, antennas)
    reading.coherence = coherence * shape.window / shape.colour
    reading.in_space = _coherence_excess(shape, coherence, 1 + 1 / shape.weight)

    largest, spread = np.float32(0), max(shape.coherence_spread, 1.0)
    for band in range(BANDS):
        deviation = np.sqrt(max(shape.band_spread[band], np.float32(1)))
        excess[band] = _band_excess(shape, bands[band], band) / deviation
    for band in range(BANDS):
        largest, spread = max(largest, excess[band]), max(spread, shape.band_spread[band])
    shape.unsteadiness = 1.0 if shape.assigned else spread
    # The largest of the sub-bands runs about one standard deviation high.
    reading.in_frequency = float(largest) / math.sqrt(1 + 1 / shape.weight) - 1


@noalloc_kernel
def _mean_square_coherence(matrix: Samples, antennas: int) -> float:
    total = 0.0
    for row in range(antennas):
        for col in range(row):
            value = complex(matrix[row, col])
            powers = float(matrix[row, row].real) * matrix[col, col].real
            total += (value.real * value.real + value.imag * value.imag) / powers
    return total / max(antennas * (antennas - 1) // 2, 1)


@noalloc_kernel
def coherence_variance(shape: Shape) -> float:
    """The mean square of a whitened coherence in one window of noise."""
    return shape.colour / shape.window * max(shape.coherence_spread, 1.0)


@noalloc_kernel
def _coherence_excess(shape: Shape, mean_square: float, variance: float) -> float:
    """In standard deviations (Wilson and Hilferty). ``variance`` is relative to one window's."""
    if shape.antennas == 1:
        return 0.0
    ratio = mean_square / (coherence_variance(shape) * variance)
    spread = 2 / (9 * shape.antennas * (shape.antennas - 1))
    return float((np.cbrt(ratio) - 1 + spread) / math.sqrt(spread))


@noalloc_kernel
def _band_excess(shape: Shape, power: np.float32, band: int) -> np.float32:
    """In standard deviations of Gaussian noise. The root makes its power nearly normal."""
    scale = np.float32(2 * math.sqrt(shape.window * shape.antennas / BAND_VARIANCE))
    ratio = max(power, _FAINTEST_BAND) / max(shape.bands[band], _FAINTEST_BAND)
    return np.float32(scale * (np.sqrt(ratio) - np.float32(1)))


@noalloc_kernel
def follow_trend(shape: Shape, stack: Samples, window: Window) -> float:
    """Average a whitened window into the trend, and return its size in standard deviations."""
    antennas, trend, (whitened, excess) = shape.antennas, stack[TREND], window
    total = largest = np.float32(0)
    for row in range(antennas):
        for col in range(row):
            norm = np.sqrt(whitened[row, row].real * whitened[col, col].real)
            value = trend[row, col] * (np.float32(1) - _TREND_RATE)
            trend[row, col] = value = value + whitened[row, col] * (_TREND_RATE / norm)
            total += value.real * value.real + value.imag * value.imag
    for band in range(BANDS):
        shape.band_trend[band] += _TREND_RATE * (excess[band] - shape.band_trend[band])
        largest = max(largest, shape.band_trend[band])
    pairs = max(antennas * (antennas - 1) // 2, 1)
    # The spreads of an assigned shape are its own error, which no average shrinks.
    variance = 1.0 if shape.assigned else 1 / (2 * RECENT - 1) + 1 / shape.weight
    in_space = _coherence_excess(shape, float(total / pairs), variance)
    return max(in_space, float(largest) / math.sqrt(variance) - 1)


@noalloc_kernel
def forget(shape: Shape, stack: Samples) -> None:
    """The next window that is learnt replaces all."""
    shape.weight, shape.coherence_spread = 0.0, 1.0
    shape.assigned = shape.calibrated = False
    shape.band_spread[:], shape.band_trend[:], stack[TREND][:] = 1, 0, 0


@noalloc_kernel
def learn(
    shape: Shape, stack: Samples, matrix: Samples, bands: Floats, level: float, coherence: float
) -> None:
    """Take a window as noise. ``coherence`` is that of its `ChannelLevel`."""
    rate = np.float32(1 / min(shape.weight + 1, _MEMORY_WINDOWS))
    if shape.weight:
        fresh, spread_rate = 1 / (1 + 1 / shape.weight), 1 / (1 / rate + _PRIOR_WINDOWS)
        for band in range(BANDS):
            square = _band_excess(shape, bands[band], band) ** 2 * np.float32(fresh)
            shape.band_spread[band] += np.float32(spread_rate) * (square - shape.band_spread[band])
        shape.coherence_spread += float(spread_rate) * (coherence * fresh - shape.coherence_spread)
    shape.weight = min(shape.weight + 1, _MEMORY_WINDOWS)
    for band in range(BANDS):
        shape.bands[band] += rate * (bands[band] - shape.bands[band])
    noise, gain = stack[NOISE], np.float32(math.exp(-level))
    for row in shape.order[: shape.antennas]:
        for col in shape.order[: shape.antennas]:
            noise[row, col] += (matrix[row, col] * gain - noise[row, col]) * rate
