"""The covariance kernel, as the pipeline runs it, beside NumPy, BLAS and PyTorch."""

import numpy as np
import torch
from scipy.linalg.blas import cherk

from benchmarks.speed.timing import Effort, Table
from sensord.dsp.convert import deinterleave
from sensord.dsp.covariance import LAGS_TO_BANDS, aligned_zeros
from sensord.dsp.ring import CovarianceRing
from sensord.frames import LAGS

TARGETS = {2: 3, 5: 3, 40: 1.3}
"""Times the rate of the fastest of ``PEERS``, by antennas."""
PEERS = "NumPy `@`", "NumPy `vecdot`", "BLAS `cherk`", "PyTorch"

WINDOW = 1024
_BATCH_BYTES = 640 << 10
"""A batch stays in the second-level cache, so that the kernels are timed and not the memory."""


def run(effort: Effort) -> bool:
    table = Table(
        "Covariance kernel, in MS/s per antenna",
        *("Antennas", *PEERS, "sensord", "Ratio", "Target", "Best peer, matrices alone"),
    )
    for antennas, target in TARGETS.items():
        rate = _race(antennas, effort)
        ratio = rate["sensord"] / max(rate[name] for name in PEERS)
        table.row(
            str(antennas),
            *(rate[name] / 1e6 for name in (*PEERS, "sensord")),
            *(ratio, table.at_least(ratio, target)),
            max(rate[f"{name} alone"] for name in PEERS) / 1e6,
        )
    return table.passed


def _race(antennas: int, effort: Effort) -> dict[str, float]:
    """Each peer gets the layout that suits it, and stops at the sums: it does not remove DC."""
    windows = _BATCH_BYTES // (8 * antennas * WINDOW)
    x = aligned_zeros(windows, antennas, 2 * WINDOW).view(np.complex64)
    x.real, x.imag = np.random.default_rng(0).standard_normal((2, *x.shape))
    x -= x.mean(axis=2, keepdims=True)
    stream = deinterleave(x.mT.copy().view(np.float32).ravel(), antennas, 1)[np.newaxis]
    tensor, ring = torch.from_numpy(x), CovarianceRing(antennas, WINDOW, WINDOW, [0])
    products = {
        "NumPy `@`": lambda: x @ x.conj().mT,
        "NumPy `vecdot`": lambda: np.vecdot(x[:, np.newaxis], x[:, :, np.newaxis]),
        "BLAS `cherk`": lambda: [cherk(1, window.T, trans=2) for window in x],
        "PyTorch": lambda: tensor @ tensor.mH,
    }
    pairs = [(x[..., :-lag], x[..., lag:]) for lag in range(1, LAGS + 1)]

    def lags():
        return [np.vecdot(*pair) for pair in pairs]

    frames, kernels = ring.push(stream), {"sensord": lambda: ring.push(stream)}
    pooled = (lags() / np.vecdot(x, x)).mean(axis=2)
    np.testing.assert_allclose(frames.bands[:, 0], 1 + (LAGS_TO_BANDS @ pooled).real.T, atol=1e-4)
    expected = np.triu(abs(WINDOW * frames.matrices[:, 0]))
    for name, product in products.items():  # cherk fills only the upper triangle, conjugated
        got = np.triu(abs(np.asarray(product())))
        np.testing.assert_allclose(got, expected, atol=0.01, err_msg=name)
        kernels |= {name: lambda own=product: (own(), lags()), f"{name} alone": product}
    return effort.race({name: effort.rate(k, windows * WINDOW) for name, k in kernels.items()})
