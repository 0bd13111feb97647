"""The simulator's inner loops.

Random numbers are a hash of a key and an index (SplitMix64), so any stretch of a sequence can be
made without what precedes it. The logarithm and the sine are series, because calls into the maths
library would keep the loops from vectorising. Both are good to about 1e-7.
"""

import numpy as np
from numpy.typing import NDArray

from sensord.frames import Floats, Samples
from sensord.jit import vector_kernel

f32, u64 = np.float32, np.uint64
_TILE = 1024


def new_key(rng: np.random.Generator) -> int:
    """Name a new random sequence."""
    return int(rng.integers(1 << 62))


@vector_kernel
def _hash(key: int, index: int) -> np.uint64:
    z = u64(key) + u64(index) * u64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> u64(30))) * u64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> u64(27))) * u64(0x94D049BB133111EB)
    return z ^ (z >> u64(31))


@vector_kernel
def _cos_sin(cycles: np.float32) -> tuple[np.float32, np.float32]:
    """Of an angle within half a cycle of zero, from the Taylor series of half that angle."""
    x = cycles * f32(np.pi)
    y = x * x
    s = f32(1 / 362880) - y * f32(1 / 39916800)
    s = x * (f32(1) - y * (f32(1 / 6) - y * (f32(1 / 120) - y * (f32(1 / 5040) - y * s))))
    c = f32(1 / 40320) - y * (f32(1 / 3628800) - y * f32(1 / 479001600))
    c = f32(1) - y * (f32(1 / 2) - y * (f32(1 / 24) - y * (f32(1 / 720) - y * c)))
    return c * c - s * s, f32(2) * s * c


@vector_kernel
def _minus_log(x: np.float32) -> np.float32:
    """Split off the power of two, and take the series of artanh for the rest."""
    bits = f32(x).view(np.int32)
    exponent = np.int32(np.int32(bits - 0x3F3504F3) >> 23)  # the constant is the root of a half
    rest = np.int32(bits - (exponent << 23)).view(np.float32)
    t = (rest - f32(1)) / (rest + f32(1))
    y = t * t
    series = t * (f32(2) + y * (f32(2 / 3) + y * (f32(2 / 5) + y * f32(2 / 7))))
    return abs(f32(exponent) * f32(0.6931471805599453) + series)


@vector_kernel
def add_gaussian(key: int, first: int, rms: float, out: Samples) -> None:
    """Add circular Gaussian noise, by the Box-Muller transform."""
    words = np.empty(_TILE, np.uint64)
    halves, scale = words.view(np.int32), f32(rms)
    for start in range(0, out.size, _TILE):
        tile = out[start : start + _TILE].view(np.float32)
        for n in range(tile.size // 2):
            words[n] = _hash(key, first + start + n)
        for n in range(tile.size // 2):
            uniform = (abs(f32(halves[2 * n])) + f32(0.5)) * f32(2.0**-31)
            radius = scale * np.sqrt(_minus_log(uniform))
            cos, sin = _cos_sin(f32(halves[2 * n + 1]) * f32(2.0**-32))
            tile[2 * n] += radius * cos
            tile[2 * n + 1] += radius * sin


@vector_kernel
def qpsk_symbols(key: int, first: int, count: int) -> Samples:
    """Unit-power symbols ``first`` onward. The signs of their real parts serve as random bits."""
    out = np.empty(2 * count, np.float32)
    level = f32(0.5**0.5)
    for n in range(count):
        word = _hash(key, first + n)
        out[2 * n] = level if word & u64(1) else -level
        out[2 * n + 1] = level if word & u64(2) else -level
    return out.view(np.complex64)


@vector_kernel
def phasors(cycles: NDArray[np.float64]) -> Samples:
    """``exp(2j * pi * cycles)``."""
    out = np.empty(2 * cycles.size, np.float32)
    for n in range(cycles.size):
        out[2 * n], out[2 * n + 1] = _cos_sin(f32(cycles[n] - np.rint(cycles[n])))
    return out.view(np.complex64)


@vector_kernel
def add_weighted(weights: Samples, signal: Samples, out: Samples, at: int) -> None:
    """Add ``weights[antenna] * signal`` to each row of ``out``, from column ``at``."""
    parts = signal.view(np.float32)
    for antenna in range(len(out)):
        a, b = weights[antenna].real, weights[antenna].imag
        row = out[antenna, at : at + signal.size].view(np.float32)
        for n in range(row.size // 2):
            row[2 * n] += a * parts[2 * n] - b * parts[2 * n + 1]
            row[2 * n + 1] += a * parts[2 * n + 1] + b * parts[2 * n]


@vector_kernel
def interpolate(values: Samples, pulse: Floats, position: float, step: float, out: Samples) -> None:
    """Sum ``values[k:] * pulse[phase]`` at ``k + phase = position + n * step``.

    ``pulse`` is ``(phase, tap)`` for phases from 0 to 1 inclusive, and is linear between them.
    """
    real, imag = values.real.copy(), values.imag.copy()
    phases, taps = len(pulse) - 1, pulse.shape[1]
    for n in range(out.size):
        fine = (position + n * step) * phases
        k, phase = divmod(u64(fine), u64(phases))
        blend = f32(fine - np.floor(fine))
        total_real = total_imag = f32(0)
        for tap in range(taps):
            weight = pulse[phase, tap] + blend * (pulse[phase + u64(1), tap] - pulse[phase, tap])
            total_real += weight * real[k + u64(tap)]
            total_imag += weight * imag[k + u64(tap)]
        out[n] = complex(total_real, total_imag)


@vector_kernel
def filter_in_place(row: Samples, history: Samples, taps: Floats) -> None:
    """Apply a real FIR filter. ``history`` holds the last ``len(taps) - 1`` inputs."""
    delay = 2 * history.size
    line, kept = np.empty(delay + 2 * _TILE, np.float32), history.view(np.float32)
    for n in range(delay):  # assigning to a slice would take over a second to compile
        line[n] = kept[n]
    for start in range(0, row.size, _TILE):
        tile, fresh = row[start : start + _TILE].view(np.float32), line[delay:]
        for n in range(tile.size):
            fresh[n] = tile[n]
            tile[n] *= taps[0]
        for lag in range(1, taps.size):
            tap, delayed = taps[lag], line[delay - 2 * lag :]
            for n in range(tile.size):
                tile[n] += tap * delayed[n]
        for n in range(delay):
            line[n] = line[tile.size + n]
    for n in range(delay):
        kept[n] = line[n]


@vector_kernel
def amplify(samples: Samples, dc: Samples, gains: Floats, drift: Floats) -> None:
    """``(samples + dc[antenna]) * gains[antenna] * drift[sample]``, in place."""
    for antenna in range(len(samples)):
        row, gain = samples[antenna].view(np.float32), gains[antenna]
        real, imag = dc[antenna].real, dc[antenna].imag
        for n in range(drift.size):
            row[2 * n] = (row[2 * n] + real) * (gain * drift[n])
            row[2 * n + 1] = (row[2 * n + 1] + imag) * (gain * drift[n])
