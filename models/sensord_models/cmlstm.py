"""The CM-LSTM's network without PyTorch: two stacked LSTM layers and a dense head, in Numba."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from sensord.dsp.covariance import aligned_zeros
from sensord.frames import Floats
from sensord.jit import inline, noalloc_kernel
from sensord.jit.simd import LANES, load, splat, store
from sensord_models.features import FEATURES

UNITS = (32, 16)
"""Multiples of 16, so that each gate fills whole vectors."""

SHAPES = {
    "weight0": (FEATURES + UNITS[0], 4 * UNITS[0]),
    "bias0": (4 * UNITS[0],),
    "weight1": (UNITS[0] + UNITS[1], 4 * UNITS[1]),
    "bias1": (4 * UNITS[1],),
    "head": (UNITS[1] + 1,),
}
"""A layer's rows are its inputs, then its own last outputs; its columns the input, forget, cell
and output gates. The head's last element is its bias."""

CELL_LIMIT = 32.0
"""However long a state has lasted, a cell cannot wind up further than this, and so lets go."""

_FIRST, _SECOND = UNITS
_HALF, _ONE = np.float32(0.5), np.float32(1)


class Network:
    """The same weights for every channel, and a state for each."""

    def __init__(self, weights: Mapping[str, Floats], channels: int) -> None:
        self._weights = tuple(aligned_zeros(*shape) for shape in SHAPES.values())
        for name, array in zip(SHAPES, self._weights, strict=True):
            array[:] = weights[name]
        # Side by side, so that each layer's inputs are one slice: features, then both outputs.
        self._values = np.zeros((channels, FEATURES + sum(UNITS)), np.float32)
        self._cells = np.zeros((channels, sum(UNITS)), np.float32)
        self._gates = aligned_zeros(4 * max(UNITS))

    def reset(self) -> None:
        self._values[:] = self._cells[:] = 0

    def run(self, features: Floats, usable: NDArray[np.bool_]) -> Floats:
        """Return the log odds of a signal for ``(frame, channel, FEATURES)``.

        A window that is not ``usable`` scores NaN and clears its channel's state.
        """
        if features.shape != (len(usable), len(self._cells), FEATURES):
            raise ValueError(f"expected {len(self._cells)} channels of {FEATURES} features")
        scores = np.empty(features.shape[:2], np.float32)
        _run(features, usable, self._weights, self._values, self._cells, self._gates, scores)
        return scores


@noalloc_kernel
def _run(
    features: Floats,
    usable: NDArray[np.bool_],
    weights: tuple[Floats, ...],
    all_values: Floats,
    all_cells: Floats,
    gates: Floats,
    scores: Floats,
) -> None:
    weight0, bias0, weight1, bias1, head = weights
    for frame in range(len(features)):
        for channel in range(len(all_cells)):
            values, cells = all_values[channel], all_cells[channel]
            if not usable[frame, channel]:
                values[:], cells[:], scores[frame, channel] = 0, 0, np.nan
                continue
            for n in range(FEATURES):
                values[n] = features[frame, channel, n]
            first, second = values[FEATURES:], values[FEATURES + _FIRST :]
            _affine(values, weight0, bias0, gates)
            _update(gates, cells[:_FIRST], first)
            _affine(first, weight1, bias1, gates)
            _update(gates, cells[_FIRST:], second)
            score = head[_SECOND]
            for n in range(_SECOND):
                score += head[n] * second[n]
            scores[frame, channel] = score


@inline
def _affine(inputs: Floats, weight: Floats, bias: Floats, out: Floats) -> None:
    """Four vectors of outputs at a time, whose sums stay in registers."""
    for first in range(0, len(bias), 4 * LANES):
        i, j, k, m = first, first + LANES, first + 2 * LANES, first + 3 * LANES
        a, b, c, d = load(bias, i), load(bias, j), load(bias, k), load(bias, m)
        for row in range(len(weight)):
            x, w = splat(inputs[row]), weight[row]
            a, b = a + x * load(w, i), b + x * load(w, j)
            c, d = c + x * load(w, k), d + x * load(w, m)
        store(out, i, a)
        store(out, j, b)
        store(out, k, c)
        store(out, m, d)


@noalloc_kernel
def _update(gates: Floats, cells: Floats, outputs: Floats) -> None:
    units, limit = len(cells), np.float32(CELL_LIMIT)
    admit, keep, new, emit = gates, gates[units:], gates[2 * units :], gates[3 * units :]
    for n in range(units):
        cell = _sigmoid(keep[n]) * cells[n] + _sigmoid(admit[n]) * _tanh(new[n])
        cells[n] = min(max(cell, -limit), limit)
        outputs[n] = _sigmoid(emit[n]) * _tanh(cell)


@noalloc_kernel
def _sigmoid(x: np.float32) -> np.float32:
    return _HALF + _HALF * _tanh(_HALF * x)


@noalloc_kernel
def _tanh(x: np.float32) -> np.float32:
    """Nine terms of Lambert's continued fraction: within 1e-5, and unlike libm's it vectorises."""
    f = np.float32
    x = min(max(x, f(-6.25)), f(6.25))
    s = x * x
    above = f(34459425) + s * (f(4729725) + s * (f(135135) + s * (f(990) + s)))
    below = f(34459425) + s * (f(16216200) + s * (f(945945) + s * (f(13860) + s * f(45))))
    return f(x * above / below)
