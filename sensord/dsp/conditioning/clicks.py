"""Clicks: short, wide bursts of power, from ignition, switching supplies and USB.

Blanking a click would punch a hole in every signal and splatter it over the band, so the click is
estimated and subtracted. With an autoregressive model a of the samples before it, the prediction
error e = a * x, and the L samples that are suspect,

    d = B⁻¹ g,    B[i, j] = Σ conj(a[k]) a[k + i - j],    g[i] = Σ conj(a[k]) e[i + k]

is the click that leaves the least error (least-squares AR interpolation, after Janssen, Veldhuis
and Vries). Without a click gᴴd is about L times the error's variance, so a signal's own peak is
left alone. All antennas share one model and one scale, and so stay coherent.

A sample that no converter can have given is no click but damage, and becomes NaN.
"""

import math

import numpy as np
from numpy.typing import NDArray

from sensord.dsp.levels import MOST_POSSIBLE, is_possible
from sensord.frames import Floats, Samples
from sensord.jit import inline, kernel, noalloc_kernel
from sensord.jit.records import Records, records
from sensord.jit.simd import LANES, greatest, load, maximum, splat, total

Phasors = NDArray[np.complex128]

_SLICE = 8
"""Samples over which power is measured."""
_LONGEST_SLICES = 4
_AHEAD_SLICES = 10
_MOST_CLICKS = 2
"""In that look ahead."""
_TAIL = 0.15
"""Of the peak. Weaker slices are the click ringing out, and do not count."""
_MEMORY_SLICES = 32
_TRIGGER = 3.5
"""Times the running power. About one slice of noise in 100,000 reaches it."""
_LOUD = 2.2
"""The same, for the slices that follow one."""
_RINGING = 0.02
"""The share of a slice's power that the receiver's filters may spread into the next."""
_NARROW = 0.8
"""The correlation of samples two apart in a pulse that is a signal, such as OOK."""
_ORDER = 12
_HISTORY = 96
"""Samples that the model is fitted to."""


class _Running:
    power: float
    """Of a slice, over all antennas."""


class ClickCutter:
    """Holds samples back only from a loud slice on, until it can tell how long that lasts."""

    def __init__(self, antennas: int) -> None:
        self._running = records(_Running)
        self._none = np.zeros((antennas, 0), np.complex64)
        self._waiting: Samples = self._none
        self._history: Samples = np.zeros((antennas, _HISTORY), np.complex64)
        self._started = False
        self.peak = 0.0
        """Of the I and Q values in the last push. The search for clicks finds it on its way."""

    def push(self, samples: Samples) -> Samples:
        if self._waiting.size:
            samples = np.hstack([self._waiting, samples])
        powers = np.empty(samples.shape[1] // _SLICE, np.float32)
        self.peak = _measure_slices(samples.view(np.float32), powers)
        if self.peak > MOST_POSSIBLE:
            samples = np.where(is_possible(samples), samples, np.complex64(np.nan))
            self.peak = _measure_slices(samples.view(np.float32), powers)
        if samples.size and not self._started:
            if samples.shape[1] < 2 * _HISTORY:
                self._waiting = samples.copy()
                return self._none
            self._start(samples[:, _HISTORY : 2 * _HISTORY])
        settled = _skip_quiet(powers, 0, self._running)
        if settled < len(powers) or not samples.size:  # an empty block compiles it all
            samples = samples.copy()
            settled = _cut_clicks(self._history, samples, powers, settled, self._running)
        done = settled * _SLICE
        _remember(samples, done, self._history)
        if done == samples.shape[1]:
            self._waiting = self._none
            return samples
        self._waiting = samples[:, done:].copy()
        return samples[:, :done].copy()

    def flush(self) -> Samples:
        samples, self._waiting = self._waiting, self._none
        return samples

    def _start(self, later: Samples) -> None:
        """The first samples have no past, so later ones stand in for it."""
        self._history[:], self._started = later, True
        slices = abs(later.astype(np.complex128).reshape(len(later), -1, _SLICE)) ** 2
        powers = np.nan_to_num(slices.sum(axis=2), posinf=0).sum(axis=0)
        self._running["power"] = np.median(powers)


@noalloc_kernel
def _remember(samples: Samples, end: int, history: Samples) -> None:
    """Leave in ``history`` what comes before ``end``."""
    for antenna in range(len(samples)):
        for n in range(end - _HISTORY, end):
            value = history[antenna, n] if n < 0 else samples[antenna, n]
            history[antenna, n - end] = value


@noalloc_kernel
def _measure_slices(values: Floats, powers: Floats) -> float:
    """Return the largest magnitude. Dead antennas count for nothing."""
    highest = splat(0)
    for at in range(len(powers)):
        squares = splat(0)
        for antenna in range(len(values)):
            for n in range(0, 2 * _SLICE, LANES):
                vector = load(values[antenna], 2 * _SLICE * at + n)
                squares, highest = squares + vector * vector, maximum(vector * vector, highest)
        powers[at] = total(squares)
        if not powers[at] < np.inf:
            powers[at] = _live_power(values, at)
    peak = math.sqrt(greatest(highest))
    for antenna in range(len(values)):
        for value in values[antenna, 2 * _SLICE * len(powers) :]:
            peak = abs(value) if abs(value) > peak else peak
    return peak


@inline
def _live_power(values: Floats, at: int) -> float:
    power = 0.0
    for antenna in range(len(values)):
        own = 0.0
        for n in range(2 * _SLICE * at, 2 * _SLICE * (at + 1)):
            own += values[antenna, n] * values[antenna, n]
        power += own if own < np.inf else 0.0
    return power


@noalloc_kernel
def _skip_quiet(powers: Floats, at: int, state: Records) -> int:
    """Return the next loud slice, or else the number of slices."""
    running: _Running = state[0]
    sum_ = running.power * _MEMORY_SLICES  # so that each slice waits for one multiply-add
    while at < len(powers) and not powers[at] > sum_ * (_TRIGGER / _MEMORY_SLICES):
        sum_ = sum_ * (1 - 1 / _MEMORY_SLICES) + powers[at]
        at += 1
    running.power = sum_ / _MEMORY_SLICES
    return at


@kernel
def _cut_clicks(history: Samples, samples: Samples, powers: Floats, at: int, state: Records) -> int:
    """Work in place from the loud slice ``at``, and return how many slices are settled."""
    running: _Running = state[0]
    while at + _AHEAD_SLICES <= len(powers):
        coming = powers[at : at + _AHEAD_SLICES]
        loud, run = _LOUD * running.power, 1
        while run < _AHEAD_SLICES and coming[run] + _RINGING * coming[run - 1] > loud:
            run += 1
        brief = (_AHEAD_SLICES - run) * _SLICE >= _ORDER
        brief &= _are_clicks(coming, max(loud, _TAIL * coming.max()))
        if not (brief and _subtract_click(history, samples, at * _SLICE, run * _SLICE)):
            running.power = coming[:run].max() / 2  # a signal: its later peaks need no second look
        at = _skip_quiet(powers, at + run, state)
    return at


@inline
def _are_clicks(powers: Floats, strong: float) -> bool:
    """A long run of strong slices is a signal, such as ADS-B, and so is a train of short ones."""
    runs = run = longest = 0
    for power in powers:
        run = run + 1 if power > strong else 0
        runs, longest = runs + (run == 1), max(longest, run)
    return runs <= _MOST_CLICKS and longest <= _LONGEST_SLICES


@kernel
def _subtract_click(history: Samples, samples: Samples, at: int, length: int) -> bool:
    """Leave as much of d as noise would have there. False if these samples are no click."""
    rows = np.empty((len(samples), _HISTORY + length + _ORDER), np.complex128)
    live, count = np.empty(len(samples), np.int64), 0
    for antenna in range(len(samples)):
        span, live[count] = rows[count], antenna
        for n in range(at - _HISTORY, at + length + _ORDER):
            span[n - at + _HISTORY] = history[antenna, n] if n < 0 else samples[antenna, n]
        count += _dot(span, span).real < np.inf
    if not count:
        return False
    rows, live = rows[:count], live[:count]
    if _is_narrow(rows[0, _HISTORY:-_ORDER]) or _is_coarse(rows[0, :_HISTORY]):
        return False
    model, variance = _burg(rows)
    column = np.zeros(length, np.complex128)
    for lag in range(min(length, _ORDER + 1)):
        column[lag] = _dot(model[lag:], model)
    clicks, removed = np.empty((len(live), length), np.complex128), 0.0
    error, matched = np.empty(length + _ORDER, np.complex128), np.empty(length, np.complex128)
    for row in range(len(live)):
        for n in range(len(error)):
            error[n] = 0
            for k in range(_ORDER + 1):
                error[n] += model[k] * rows[row, _HISTORY + n - k]
        for n in range(length):
            matched[n] = _dot(error[n:], model)
        _levinson(column, matched, clicks[row])
        removed += _dot(clicks[row], matched).real
    # Cutting a mere peak of filtered noise would splatter into the stop band. So a click must
    # stand out against the power that the model predicts too, and twice over.
    before, expected = rows[0, :_HISTORY], length * variance
    predicted = max(_dot(before, before).real / _HISTORY - variance, 0.0)
    if not removed > _LOUD * length * (variance + 2 * predicted) * len(live):
        return False
    share = 1 - math.sqrt(expected / removed)
    for row in range(count):
        for n in range(length):
            samples[live[row], at + n] -= share * clicks[row, n]
    return True


@inline
def _dot(x: Phasors, y: Phasors) -> complex:
    """Σ x conj(y), over the shorter of the two."""
    total = 0j
    for n in range(min(len(x), len(y))):
        total += x[n] * y[n].conjugate()
    return total


@inline
def _is_narrow(pulse: Phasors) -> bool:
    return abs(_dot(pulse[2:], pulse)) > _NARROW * _dot(pulse, pulse).real


@inline
def _is_coarse(noise: Phasors) -> bool:
    """Noise far under one step of the converter is rare flips, each of which looks like a click."""
    repeats = 0
    for n in range(1, len(noise)):
        repeats += noise[n] == noise[n - 1]
    return 2 * repeats > len(noise)


@kernel
def _burg(rows: Phasors) -> tuple[Phasors, float]:
    """The prediction-error filter of all the rows' histories, and its error's variance."""
    forward, backward = rows[:, :_HISTORY].copy(), rows[:, :_HISTORY].copy()
    model, variance = np.zeros(_ORDER + 1, np.complex128), 0.0
    model[0] = 1
    for order in range(1, _ORDER + 1):
        cross, energy = 0j, 0.0
        for row in range(len(rows)):
            f, b = forward[row, order:], backward[row, : _HISTORY - order]
            cross, energy = cross + _dot(f, b), energy + _dot(f, f).real + _dot(b, b).real
        reflection = -2 * cross / energy if energy else 0j
        for row in range(len(rows)):
            f, b = forward[row, order:], backward[row]
            for n in range(len(f)):
                f[n], b[n] = f[n] + reflection * b[n], b[n] + reflection.conjugate() * f[n]
        for k in range(order // 2 + 1):
            low, high = model[k], model[order - k]
            model[k] = low + reflection * high.conjugate()
            model[order - k] = high + reflection * low.conjugate()
        variance = energy / (2 * len(rows) * (_HISTORY - order))
    fitted = _ORDER / (len(rows) * _HISTORY)  # the error is larger outside the samples fitted
    return model, variance * (1 + fitted) / (1 - fitted)


@kernel
def _levinson(column: Phasors, right: Phasors, out: Phasors) -> None:
    """Solve the Hermitian Toeplitz system with this first column."""
    forward, pivot = np.zeros(len(column), np.complex128), column[0].real
    forward[0], out[:] = 1, 0
    for size in range(len(column)):
        leak, missing = 0j, right[size]
        for k in range(size):
            leak += column[size - k] * forward[k]
            missing -= column[size - k] * out[k]
        reflection = -leak / pivot
        for k in range(size // 2 + 1):
            low, high = forward[k], forward[size - k]
            forward[k] = low + reflection * high.conjugate()
            forward[size - k] = high + reflection * low.conjugate()
        pivot *= 1 - abs(reflection) ** 2
        for k in range(size + 1):
            out[k] += missing / pivot * forward[size - k].conjugate()
