"""The power spectrum of all that a scan covers, once for each pass."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sensord.dsp.levels import is_possible
from sensord.dsp.spectrum import clear_of_lines, cycles_of, periodograms
from sensord.frames import Findings, IQBlock, Reals, Tuning, sample_time_ns
from sensord.interfaces import Sink
from sensord.scan.analysis import Scanner
from sensord.scan.tuning.steps import Step
from sensord.scan.tuning.stream import LOOKS, TunedBlock

_FEWEST_BINS, _MOST_BINS = 1024, 1 << 17


@dataclass(frozen=True)
class Sweep:
    """A density between each two ``edges_hz``, in full-scale power a hertz. NaN if unheard."""

    end_sample: int
    time_ns: int
    edges_hz: Reals
    density: Reals
    spectra: int
    """How many were averaged at a typical step."""

    def power(self, edges_hz: Reals) -> Reals:
        """Between each two of these. One that was heard in part is taken to be alike throughout."""
        widths = np.diff(self.edges_hz)
        energy, heard = (
            np.diff(np.interp(edges_hz, self.edges_hz, np.r_[0, np.cumsum(values * widths)]))
            for values in (np.nan_to_num(self.density), np.isfinite(self.density))
        )
        return energy / np.where(heard > 1e-3, heard, np.nan) * np.diff(edges_hz)


class Sweeps(Sink):
    """Welch's estimate on the first antenna. A pass that is cut off counts if it is the first."""

    def __init__(self, scanner: Scanner, bin_hz: float, take: Callable[[Sweep], None]) -> None:
        self._scanner, self._take = scanner, take
        self._steps = {tuning: step for step in scanner.plan.steps for tuning in step.tunings}
        self._rate_hz = scanner.tuning.sample_rate_hz
        wanted = 1 << max(math.ceil(math.log2(2 * self._rate_hz / bin_hz)), 0)
        self._bins = min(max(wanted, _FEWEST_BINS), _MOST_BINS)
        self._sums: dict[Tuning, tuple[Reals, int]] = {}
        self._visited: set[Step] = set()
        self._rest = np.zeros(0, np.complex64)
        self._tuning: Tuning | None = None
        self._visits = self._end_sample = self._origin_ns = self._sweeps = 0

    def samples(self, block: IQBlock) -> None:
        if not (isinstance(block, TunedBlock) and block.tuning in self._steps):
            return
        if block.tuning != self._tuning:
            self._tuning, self._rest, self._visits = block.tuning, self._rest[:0], self._visits + 1
            if self._whole and self._visits > LOOKS:
                self._finish()
            self._visited.add(self._steps[block.tuning])
        unbroken = block.first_sample == self._end_sample
        samples = np.concatenate([self._rest[: None if unbroken else 0], block.samples[0]])
        segments, self._rest = np.split(samples, [len(samples) // self._bins * self._bins])
        self._end_sample = block.end_sample
        power = periodograms(segments, self._bins, self._bins)
        if len(power := power[is_possible(segments).reshape(-1, self._bins).all(axis=1)]):
            total, count = self._sums.get(block.tuning, (np.zeros(self._bins), 0))
            self._sums[block.tuning] = total + power.sum(axis=0), count + len(power)

    def write(self, findings: Findings) -> None:
        self._origin_ns = findings.origin_ns

    def close(self) -> None:
        if self._whole or not self._sweeps:
            self._finish()

    @property
    def _whole(self) -> bool:
        return len(self._visited) == len(self._scanner.plan.steps)

    def _finish(self) -> None:
        edges: list[Reals] = []
        densities: list[Reals] = []
        for step in self._scanner.plan.steps:
            low_hz = max(step.low_hz, edges[-1][-1]) if edges else step.low_hz
            if low_hz < step.high_hz and any(tuning in self._sums for tuning in step.tunings):
                bins = math.ceil((step.high_hz - low_hz) / self._rate_hz * self._bins)
                edges.append(np.linspace(low_hz, step.high_hz, bins + 1))
                middles = (edges[-1][1:] + edges[-1][:-1]) / 2
                densities.append(np.r_[self._density(step, middles), np.nan])
        if edges:
            time_ns = sample_time_ns(self._end_sample, self._rate_hz, self._origin_ns)
            spectra = int(np.median([count for _, count in self._sums.values()]))
            spectrum = np.concatenate(edges), np.concatenate(densities)[:-1]
            self._take(Sweep(self._end_sample, time_ns, *spectrum, spectra))
            self._sweeps += 1
        self._sums, self._visited = {}, set()

    def _density(self, step: Step, at_hz: Reals) -> Reals:
        cycles = cycles_of(self._bins)
        clear = clear_of_lines(self._bins, self._scanner.receiver.spurs)
        total, spectra = np.zeros(len(at_hz)), 0
        for tuning in filter(self._sums.__contains__, step.tunings):
            sums, count = self._sums[tuning]
            places_hz = tuning.center_hz + cycles[clear] * self._rate_hz
            total += np.interp(at_hz, places_hz, sums[clear])
            spectra += count
        return total / (spectra * self._rate_hz)
