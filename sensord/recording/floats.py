"""Telling floating-point samples from integers that are read as such.

An integer's top bits land in the float's exponent. Small positive integers then read as numbers
near 1e-40, and small negative ones as NaN or as numbers near 1e38. Real samples may include a few
of any of these, and long stretches of zeros, of NaN or of a filter's decay.
"""

import numpy as np

from sensord.errors import InputError
from sensord.recording.layout import Encoding, Recording

_TINY, _HUGE = 1e-30, 1e12
"""Floats that keep the scale of 32-bit integers reach 2e9."""
_ENOUGH, _FEWEST = 1 << 16, 256
"""The values that settle it, and the fewest absurd ones that count as evidence."""
_SHARE = 0.1
_PART_BYTES, _MOST_BYTES = 1 << 18, 1 << 26


class FloatCheck:
    """Judges the first values of a stream. If they are wrong, the InputError has ``advice``."""

    def __init__(self, encoding: Encoding, advice: str) -> None:
        self._encoding, self._advice = encoding, advice
        self._tiny = self._usual = self._huge = self._judged = 0
        self.settled = encoding.kind != "f"

    def add(self, data: bytes | memoryview) -> None:
        if self.settled:
            return
        size, order = self._encoding.size, self._encoding.byte_order
        values = np.frombuffer(data, f"{order}f{size}", len(data) // size)
        with np.errstate(invalid="ignore"):
            sizes = abs(values[values != 0])
            tiny = int(np.count_nonzero(sizes < _TINY))
            self._usual += int(np.count_nonzero(sizes <= _HUGE)) - tiny
            self._huge += int(np.count_nonzero((sizes > _HUGE) & (sizes < np.inf)))
        self._tiny += tiny
        self._judged += len(sizes) - tiny
        if self._judged >= _ENOUGH:
            self.settle()

    def settle(self) -> None:
        """On what has been added."""
        if self.settled:
            return
        many_huge = self._huge > _SHARE * self._judged
        few_usual = self._usual <= _SHARE * min(self._tiny, self._judged)
        if self._huge + self._tiny >= _FEWEST and (many_huge or few_usual):
            raise InputError(
                f"the format looks wrong: read as cf{8 * self._encoding.size}, its values are "
                f"absurdly large or small, as those of 8-bit or 16-bit samples are: {self._advice}"
            )
        self.settled = True


def check_floats(recording: Recording, advice: str) -> None:
    check = FloatCheck(recording.encoding, advice)
    if check.settled:
        return
    first = recording.segments[0]
    size = min(first.count * recording.antennas * 2 * recording.encoding.size, _MOST_BYTES)
    with recording.open_data() as file:
        file.seek(first.byte_offset)
        for start in range(0, size, _PART_BYTES):
            check.add(file.read(min(_PART_BYTES, size - start)))
            if check.settled:
                return
    check.settle()
