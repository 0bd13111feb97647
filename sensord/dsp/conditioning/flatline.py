"""Input that has stopped moving: it is missing, unless the gain is too low to move it.

A converter whose noise is far under one step q rests on one value, and leaves it for a single
sample now and then. Such an input is *starved*. It hears nothing under its own rounding, so the
rests are filled with noise of the power that a signal would meet: q² / 6 of rounding, and up to
q² / 12 of the receiver's. Every later stage then has a floor to go by.
"""

import numpy as np

from sensord.frames import Floats, Samples
from sensord.jit import noalloc_kernel
from sensord.jit.records import Records, records

RUN = 512
"""No receiver's noise repeats one value so many times, not even in two or three ADC levels."""
STARVED_RUN = 1 << 16
"""The same for an input that is starved: its noise would be under a tenth of a step."""

_REST = 32
"""A single sample that breaks so long a run shows that the input is starved."""
_FILLED = 8
"""A run is filled from here on. The step that began it has about the energy of the part before.

Where runs are on average shorter than `_REST`, filling starts later in proportion. So an input that
is barely starved, and may take long to show it, is hardly changed when it does."""
_COARSEST = 1 / 32
"""Of full scale: the step of a 6-bit converter."""
_RECOVERED = 1 << 20
"""Samples with nothing to fill, after which the gain must have been raised."""


class _Input:
    run: int
    run_before: int
    step: float
    """q while it is starved, and otherwise 0."""
    usual: float
    """The mean length of a run. It is measured beyond `_FILLED`, which a signal's do not reach."""
    unfilled: int


class Flatline:
    """Turns each sample that ends ``RUN`` equal ones into NaN, which every later stage heeds."""

    def __init__(self, antennas: int) -> None:
        self._values = np.zeros((antennas, 2), np.complex64)
        """Of the present run, and of the one before."""
        self._inputs = records(_Input, antennas)
        self._generators = [np.random.default_rng(antenna) for antenna in range(antennas)]

    @property
    def step(self) -> float:
        """q while any input is starved, and otherwise 0."""
        return float(max(self._inputs["step"].tolist()))

    def reset(self) -> None:
        self._inputs["run"] = self._inputs["run_before"] = 0

    def mark(self, samples: Samples) -> Samples:
        """Return ``(antenna, sample)`` itself if all of it moves, and otherwise a marked copy."""
        if _pass_over(samples, self._values, self._inputs):
            return samples
        samples, steps = samples.copy(), np.zeros(samples.shape, np.float32)
        if _mark(samples, self._values, self._inputs, steps):
            for row, step, generator in zip(samples, steps, self._generators, strict=True):
                (rests,) = step.nonzero()
                noise = generator.standard_normal(2 * len(rests)).view(complex)
                row[rests] += step[rests] * noise / 8**0.5
        return samples


@noalloc_kernel
def _pass_over(samples: Samples, values: Samples, inputs: Records) -> bool:
    """If probes rule out a run of `_REST`, count the run at the end and return True."""
    size, half = samples.shape[1], _REST // 2
    if size < 2 * _REST:
        return False
    for antenna in range(len(samples)):
        row, state = samples[antenna], inputs[antenna]
        if state.step or state.run >= half or state.run_before >= _REST:
            return False
        for probe in range(0, size - half + 1, half):
            n = probe + 1
            while n < probe + half and row[n] == row[probe]:
                n += 1
            if n == probe + half:
                return False
    for antenna in range(len(samples)):
        row, state = samples[antenna], inputs[antenna]
        values[antenna, 0], state.run, state.run_before = row[-1], 1, 0
        while row[-1 - state.run] == row[-1]:
            state.run += 1
    return True


@noalloc_kernel
def _mark(samples: Samples, values: Samples, inputs: Records, steps: Floats) -> bool:
    """Write q into ``steps`` where a sample is to be filled, and return whether any is."""
    fills = False
    for antenna in range(len(samples)):
        row, (value, before) = samples[antenna], (values[antenna, 0], values[antenna, 1])
        state: _Input = inputs[antenna]
        for n in range(row.size):
            if row[n] != value:
                step = max(abs((value - before).real), abs((value - before).imag))
                brief = state.run == 1 and state.run_before >= _REST and row[n] == before
                if brief and step <= (state.step or _COARSEST):
                    state.usual = state.usual if state.step else state.run_before - _REST
                    state.step, state.unfilled = step, 0
                elif state.run >= _FILLED:
                    state.usual += (min(state.run, RUN) - _FILLED - state.usual) / _REST
                value, before, state.run, state.run_before = row[n], value, 0, state.run
            state.run, state.unfilled = state.run + 1, state.unfilled + 1
            if state.run >= STARVED_RUN or state.unfilled >= _RECOVERED:
                state.step = 0.0
            if state.step and state.run * min(max(state.usual, 1), _REST) >= _FILLED * _REST:
                steps[antenna, n], state.unfilled, fills = state.step, 0, True
            elif state.run >= RUN:
                row[n] = np.nan
        values[antenna, 0], values[antenna, 1] = value, before
    return fills
