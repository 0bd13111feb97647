"""One slice of a finished stretch of samples, at a lower rate.

    y[k] = Σₙ h[n] x[kD + n] exp(-2πj f (kD + n))

with h the channel filter, centred on n = 0. The taps carry the mixer, so only the output is turned.
"""

from collections.abc import Sequence

import numpy as np

from sensord.dsp.channelizer.filters import SPAN, prototype
from sensord.frames import Floats, Samples
from sensord.jit import noalloc_kernel


def downconvert(parts: Sequence[Samples], cycles: float, decimation: int) -> Samples:
    """``parts`` are ``(antenna, sample)`` in a row. What lay at ``cycles`` a sample comes to 0."""
    reach, count = SPAN // 2 * decimation, sum(part.shape[1] for part in parts)
    lags = np.arange(-reach, reach + 1)
    taps = prototype(lags / decimation)
    turned = taps / taps.sum() * np.exp(-2j * np.pi * cycles * lags)
    planes = np.array([turned.real, turned.imag], np.float32)
    out = np.empty((len(parts[0]), -(-count // decimation)), np.complex64)
    padded = np.zeros((2, count + 2 * reach), np.float32)
    for antenna, row in enumerate(out):
        np.concatenate([part[antenna].real for part in parts], out=padded[0, reach:-reach])
        np.concatenate([part[antenna].imag for part in parts], out=padded[1, reach:-reach])
        _filter(padded, planes, decimation, row)
    out *= np.exp(-2j * np.pi * cycles * decimation * np.arange(out.shape[1]))
    return out


@noalloc_kernel
def _filter(samples: Floats, taps: Floats, decimation: int, out: Samples) -> None:
    c, d = taps[0], taps[1]
    for k in range(len(out)):
        a, b = samples[0, k * decimation :], samples[1, k * decimation :]
        real = imag = np.float32(0)
        for n in range(len(c)):
            real += a[n] * c[n] - b[n] * d[n]
            imag += a[n] * d[n] + b[n] * c[n]
        out[k] = complex(real, imag)
