"""The unmodulated lines of a spectrum."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from sensord.dsp.spectrum import LOBE_BINS
from sensord.frames import Mask, Reals

SPUR_OF_BAND = 10 ** (-8 / 10)
"""A weaker line from the start is the receiver's: those of the public recordings stay under it."""

_LINE_RISE = 2.5
"""Over the bins around it, as a power ratio: seven standard deviations of a bin."""
_CARRIER_RISE = 100.0
"""What lies so far under a line may be its own phase noise."""
_AROUND_BINS = 17
"""Over three main lobes, so that their median is not the line's."""


class Line(NamedTuple):
    cycles: float
    """Per sample, from the centre."""
    power: float


def split_lines(
    spectrum: Reals, least: Reals, floor: Reals, pausing: Mask
) -> tuple[list[Line], Reals]:
    """Return the unmodulated lines that are there throughout, and the spectrum without them.

    Those that stand on a signal are left as a part of it. So are those in the ``pausing`` bins of
    a signal that has gaps: its pilots make lines, which a spur is not told from.
    """
    bins = len(spectrum)
    around = ndimage.median_filter(spectrum, _AROUND_BINS, mode="wrap")
    lobe = 2 * LOBE_BINS + 1
    peaks = (spectrum == ndimage.maximum_filter1d(spectrum, lobe, mode="wrap")) & (
        (spectrum > _LINE_RISE * around) & (_LINE_RISE * least > spectrum)
    )
    peaks &= ((around < 2 * floor) & ~pausing) | (spectrum > _CARRIER_RISE * around)
    lines, rest, offsets = [], spectrum.copy(), np.arange(-lobe, lobe + 1)
    for peak in np.flatnonzero(peaks):
        at = (peak + offsets) % bins
        excess = spectrum[at] - around[peak]
        inside = abs(offsets) <= LOBE_BINS
        power = excess[inside].sum()
        # Whatever is modulated spills past the window's main lobe.
        if (
            abs(peak - bins // 2) > LOBE_BINS
            and excess[~inside].sum() < power / 4 + 2 * around[peak]
        ):
            middle = peak + offsets[inside] @ excess[inside] / power
            lines.append(Line(float(middle / bins - 0.5), float(power / bins)))
            rest[at[inside]] = around[peak]
    return lines, rest
