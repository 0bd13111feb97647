"""The whitener of a noise covariance N: W = L⁻¹, where N = L Lᴴ."""

import math

import numpy as np
from numpy.typing import NDArray

from sensord.jit import noalloc_kernel

_Matrix = NDArray[np.complexfloating]


@noalloc_kernel
def factorise(
    noise: _Matrix, live: NDArray[np.integer], keep: float, factor: _Matrix, inverse: _Matrix
) -> None:
    """Fill the lower triangles of L and W, for the ``live`` antennas in their order.

    N's coherences are first scaled by ``keep``. A pivot is kept positive, whatever N is.
    """
    for row in range(len(live)):
        power = noise[live[row], live[row]].real
        for col in range(row + 1):
            rest = complex(noise[live[row], live[col]]) * (1.0 if row == col else keep)
            for k in range(col):
                rest -= factor[row, k] * np.conj(factor[col, k])
            if row == col:
                factor[row, row] = math.sqrt(max(rest.real, 1e-5 * power))
            else:
                factor[row, col] = rest * (1 / factor[col, col].real)
        for col in range(row + 1):
            rest = 1 + 0j if row == col else 0j
            for k in range(col, row):
                rest -= factor[row, k] * inverse[k, col]
            inverse[row, col] = rest * (1 / factor[row, row].real)
