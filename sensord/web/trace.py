"""A spectrum, cut down to what a page can draw."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_UNHEARD = -(1 << 15)


class SpectrumTrace(NamedTuple):
    """Columns of equal width between two edges. One that a scan has not heard is NaN."""

    low_hz: float
    high_hz: float
    dbfs: NDArray[np.floating]

    def part(self, low_hz: float, high_hz: float, most: int) -> "SpectrumTrace":
        """At least the columns of this range, in at most ``most``. Joined ones keep their peak."""
        count = len(self.dbfs)
        width_hz = (self.high_hz - self.low_hz) / count
        low, high = ((np.array([low_hz, high_hz]) - self.low_hz) / width_hz).clip(0, count)
        first = min(math.floor(low), count - 1)
        stop = max(math.ceil(high), first + 1)
        each = math.ceil((stop - first) / most)
        peaks = np.fmax.reduceat(self.dbfs[first:stop], np.arange(0, stop - first, each))
        low_hz = self.low_hz + first * width_hz
        return SpectrumTrace(low_hz, low_hz + len(peaks) * each * width_hz, peaks)

    def packed(self) -> dict[str, object]:
        """With the levels as 16-bit hundredths of a decibel, which JSON carries in Base64."""
        hundredths = np.nan_to_num(np.rint(100 * self.dbfs), nan=_UNHEARD).clip(_UNHEARD, 32767)
        levels = hundredths.astype("<i2").tobytes()
        return {"low_hz": self.low_hz, "high_hz": self.high_hz, "levels": levels}
