"""The steady spectrum, and the lines in it.

Welch's estimate is taken in each of several parts of the samples. The steady spectrum is their
median, which a burst does not reach. Spectra run from the band's lower edge upwards, and are
scaled so that their mean is the power.
"""

from typing import NamedTuple

import numpy as np
import scipy.fft
from numpy.typing import NDArray
from scipy import ndimage

from sensord.frames import Samples

Reals = NDArray[np.float64]

PARTS = 5
SEGMENTS = 48
"""At least so many lie end to end in the samples, so that a bin scatters by about 15%."""
DC_BINS = 2
"""On each side: as far as a Hann window spreads a line."""

_LINE_RISE = 2.5
"""Over the bins around it, as a power ratio."""
_CARRIER_RISE = 100.0
"""What lies so far under a line may be its own phase noise."""
_AROUND_BINS = 17


class Line(NamedTuple):
    cycles: float
    """Per sample, from the centre."""
    power: float


def steady_spectra(samples: Samples, bins: int | None = None) -> tuple[Reals, Reals]:
    """Return the median and the least of the parts' spectra."""
    bins = bins or 1 << int(np.log2(len(samples) / SEGMENTS))
    segments = np.lib.stride_tricks.sliding_window_view(samples, bins)[:: bins // 2]
    taper = np.hanning(bins + 1)[:-1].astype(np.float32)
    centred = segments - segments.mean(axis=1, keepdims=True)
    power = np.square(abs(scipy.fft.fft(centred * taper, overwrite_x=True)), dtype=np.float64)
    parts = np.sort([part.mean(axis=0) for part in np.array_split(power, PARTS)], axis=0)
    parts = np.fft.fftshift(parts, axes=1) / np.sum(taper**2)
    median_bias = 1 - PARTS / (2 * len(segments))
    return parts[PARTS // 2] / median_bias, parts[0]


def split_lines(spectrum: Reals, least: Reals, floor: Reals) -> tuple[list[Line], Reals]:
    """Return the unmodulated lines that are there throughout, and the spectrum without them.

    Those that stand on a signal, such as the pilots of LTE, are left as a part of it.
    """
    bins = len(spectrum)
    around = ndimage.median_filter(spectrum, _AROUND_BINS, mode="wrap")
    lobe = 2 * DC_BINS + 1
    peaks = (spectrum == ndimage.maximum_filter1d(spectrum, lobe, mode="wrap")) & (
        (spectrum > _LINE_RISE * around) & (_LINE_RISE * least > spectrum)
    )
    peaks &= (around < 2 * floor) | (spectrum > _CARRIER_RISE * around)
    lines, rest, offsets = [], spectrum.copy(), np.arange(-lobe, lobe + 1)
    for peak in np.flatnonzero(peaks):
        at = (peak + offsets) % bins
        excess = spectrum[at] - around[peak]
        inside = abs(offsets) <= DC_BINS
        power = excess[inside].sum()
        # Whatever is modulated spills past the window's main lobe.
        if abs(peak - bins // 2) > DC_BINS and excess[~inside].sum() < power / 4 + 2 * around[peak]:
            middle = peak + offsets[inside] @ excess[inside] / power
            lines.append(Line(float(middle / bins - 0.5), float(power / bins)))
            rest[at[inside]] = around[peak]
    return lines, rest
