"""Sweeps in the CSV format of rtl_power, so that heatmap.py and its kin read them.

The rows and bins are those that rtl_power chooses for the same range and bin size, whatever the
radio and its real tunings were.
"""

import math
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TextIO

import numpy as np

from sensord.errors import InputError
from sensord.frames import Reals
from sensord.scan.outputs.sweeps import Sweep
from sensord.scan.tuning.steps import ScanPlan, Span, merge
from sensord.units import format_hz

DEFAULT_BIN_HZ = 10e3
NARROWEST_BIN_HZ = 100

_WIDEST_ROW_HZ = 2_800_000
_ONE_BIN_A_ROW_HZ = 1_000_000
_MOST_BINS = 1 << 21
_UNHEARD = 0.1
"""Of the weakest bin that was heard in the same pass."""


class CsvRow(NamedTuple):
    low_hz: int
    high_hz: int
    step_hz: float
    bins: int

    def edges_hz(self) -> Reals:
        """Bin i is centred on low + i * step, as an FFT's is. A lone bin is the whole row."""
        return self.low_hz + self.step_hz * (np.arange(self.bins + 1) - 0.5 * (self.bins > 1))


def rows_for(low_hz: float, high_hz: float, bin_hz: float) -> Iterator[CsvRow]:
    """Equal rows, each with a power of two of bins that are no wider than ``bin_hz``."""
    low, span = round(low_hz), round(high_hz) - round(low_hz)
    if bin_hz >= _ONE_BIN_A_ROW_HZ:
        width, bins = min(round(bin_hz), span), 1
        count = span // width
    else:
        count = span // (_WIDEST_ROW_HZ + 1) + 1
        width = span // count
        bins = 1 << max(math.ceil(math.log2(width / bin_hz)), 1)
    for index in range(count):
        middle = low + index * width + width // 2
        yield CsvRow(middle - width // 2, middle + width // 2, width / bins, bins)


def ranges_of(plan: ScanPlan) -> list[tuple[float, float, float]]:
    """What a plan covers, for `layout`."""
    spans = merge([Span(step.low_hz, step.high_hz) for step in plan.steps], DEFAULT_BIN_HZ)
    return [(low, high, DEFAULT_BIN_HZ) for low, high, *_ in spans]


def layout(ranges: Sequence[tuple[float, float, float]]) -> list[CsvRow]:
    """For ranges given as their two ends and their bin size."""
    if (bins := sum((high - low) / bin_hz for low, high, bin_hz in ranges)) > _MOST_BINS:
        least = format_hz(math.ceil(sum(high - low for low, high, _ in ranges) / _MOST_BINS))
        raise InputError(f"a sweep would have {bins:,.0f} bins: make them {least} or wider")
    return [row for each in ranges for row in rows_for(*each)]


def write_sweep(file: TextIO, rows: Sequence[CsvRow], offset_db: float, sweep: Sweep) -> None:
    """Each bin's power in dBFS plus ``offset_db``.

    The format has no mark for a bin that was not heard. For ``nan``, ``-inf`` or a missing row,
    heatmap.py may draw 0 dB, over every signal. So such a bin gets a level under all the others.
    """
    stamp = time.strftime("%Y-%m-%d, %H:%M:%S", time.localtime(sweep.time_ns // 10**9))
    powers = [np.maximum(sweep.power(row.edges_hz()), 1e-30) for row in rows]
    weakest = np.fmin.reduce(np.concatenate(powers))
    if np.isnan(weakest):
        return
    for (low_hz, high_hz, step_hz, _), power in zip(rows, powers, strict=True):
        unheard = np.isnan(power)
        spectra = 0 if unheard.all() else sweep.spectra
        levels = (10 * np.log10(np.where(unheard, _UNHEARD * weakest, power)) + offset_db).tolist()
        values = ", ".join(f"{level:.2f}" for level in (*levels, levels[-1]))
        file.write(f"{stamp}, {low_hz}, {high_hz}, {step_hz:.2f}, {spectra}, {values}\n")
    file.flush()
