"""The scan of a beam over all bearings.

A wave from the bearing θ has the phase 2π (east sin θ + north cos θ) / λ at an antenna. With a(θ)
those phasors times a lower triangle of weights, at unit length, its misfit to a wave u is

    m(θ) = 1 - |a(θ)ᴴ u|²

Positions are ``(antenna, east or north)`` in wavelengths about their mean, and angles in radians.
"""

import math

import numpy as np

from sensord.bearings.wave import Complex
from sensord.frames import Reals
from sensord.jit import inline, kernel, noalloc_kernel

_STEP = 0.5
"""Of the scan, in radians of phase at the outermost antenna."""
_SCAN_LOSS = (_STEP / 2) ** 2
_FEWEST_STEPS = 24
_REFINEMENTS, _FINER = 3, 6.0
_NUDGE = 1e-4


@kernel
def minima(
    positions: Reals, weights: Complex, wave: Complex, facing: float, ceiling: float
) -> tuple[Reals, Reals]:
    """The angles and the values of m's local minima, the least first.

    Those over the ``ceiling`` may be left out, and those over 90° from ``facing`` are.
    """
    radius, a = 0.0, np.empty(len(wave), np.complex128)
    for n in range(len(positions)):
        radius = max(radius, math.hypot(positions[n, 0], positions[n, 1]))
    steps = max(int(4 * math.pi**2 * radius / _STEP) + 1, _FEWEST_STEPS)
    table, stride, count = np.empty((3, steps)), 2 * math.pi / steps, 0
    scan, angles, misfits = table[0], table[1], table[2]
    for n in range(steps):
        scan[n] = _misfit_at(positions, weights, n * stride, 1.0, wave, a)
    for n in range(steps):
        before, least, after = scan[n - 1], scan[n], scan[(n + 1) % steps]
        if not (before > least <= after and least < ceiling + _SCAN_LOSS):
            continue
        angle, reach = (n + _vertex(before, least, after)) * stride, stride
        for _ in range(_REFINEMENTS):
            reach /= _FINER
            before = _misfit_at(positions, weights, angle - reach, 1.0, wave, a)
            least = _misfit_at(positions, weights, angle, 1.0, wave, a)
            after = _misfit_at(positions, weights, angle + reach, 1.0, wave, a)
            angle += reach * _vertex(before, least, after)
        if math.cos(angle - facing) < -reach:
            continue
        place = count
        while place and misfits[place - 1] > least:
            angles[place], misfits[place], place = angles[place - 1], misfits[place - 1], place - 1
        angles[place], misfits[place], count = angle, least, count + 1
    return angles[:count], misfits[:count]


@kernel
def examine(
    positions: Reals, weights: Complex, wave: Complex, angle: float, spread: float
) -> tuple[float, float, float]:
    """|a'|²; m at the best frequency within the share ``spread``; and how far that can move a."""
    best, a = np.empty(len(wave), np.complex128), np.empty(len(wave), np.complex128)
    middle = _misfit_at(positions, weights, angle, 1.0, wave, best)
    slope = _misfit_at(positions, weights, angle + _NUDGE, 1.0, best, a) / _NUDGE**2
    smear = _misfit_at(positions, weights, angle, 1 + spread, best, a)
    low = _misfit_at(positions, weights, angle, 1 - spread, wave, a)
    high = _misfit_at(positions, weights, angle, 1 + spread, wave, a)
    scale = 1 + spread * min(max(_vertex(low, middle, high), -1.0), 1.0)
    return slope, _misfit_at(positions, weights, angle, scale, wave, a), smear


@noalloc_kernel
def is_line(positions: Reals) -> bool:
    east = north = both = 0.0
    for n in range(len(positions)):
        east, north = east + positions[n, 0] ** 2, north + positions[n, 1] ** 2
        both += positions[n, 0] * positions[n, 1]
    return east * north - both**2 < 1e-6 * (east + north) ** 2


@noalloc_kernel
def _misfit_at(
    positions: Reals, weights: Complex, angle: float, scale: float, wave: Complex, a: Complex
) -> float:
    """At so many times the frequency. It leaves a(θ) in ``a``, on any scale."""
    east, north = 2 * math.pi * scale * math.sin(angle), 2 * math.pi * scale * math.cos(angle)
    for n in range(len(a)):
        phase = east * positions[n, 0] + north * positions[n, 1]
        a[n] = complex(math.cos(phase), math.sin(phase))
    product, first, second = 0j, 0.0, 0.0
    for row in range(len(a) - 1, -1, -1):
        value = 0j
        for col in range(row + 1):
            value += weights[row, col] * a[col]
        a[row], product = value, product + value.conjugate() * wave[row]
        first += value.real**2 + value.imag**2
        second += wave[row].real ** 2 + wave[row].imag ** 2
    return 1 - (product.real**2 + product.imag**2) / (first * second)


@inline
def _vertex(before: float, middle: float, after: float) -> float:
    """Where the parabola through three values is lowest, in steps, and within a few."""
    curvature = before - 2 * middle + after
    return min(max((before - after) / (2 * curvature), -3.0), 3.0) if curvature > 0 else 0.0
