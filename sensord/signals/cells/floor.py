"""The noise of the plane: R(t, f) = level(t) N(f), a covariance matrix N for each bin.

N starts from a survey, and is then the running mean of the bins that hold no signal. Each tile is
measured before it is learnt from. So the errors of successive tiles are independent, as a Kalman
filter's innovations are, and after k rows have 1 + T / k times the variance of its T rows alone.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from sensord.frames import Floats, Samples
from sensord.jit import kernel, noalloc_kernel
from sensord.noise.survey.floor import Mask
from sensord.noise.survey.survey import SPUR_OF_BAND, Survey
from sensord.signals.cells.level import LEAST_SUPPORT, SUB_BANDS, row_level
from sensord.signals.cells.matrices import Matrix, pack, rewhiten, whitened_row
from sensord.signals.cells.outset import array_shape, first_floor, unclipped
from sensord.signals.cells.rows import Rows
from sensord.signals.cells.spectrogram import (
    BINS,
    MARGIN_SAMPLES,
    ROW_SAMPLES,
    TILE_ROWS,
    dc_of,
    line_shape,
    transform,
)

_MEMORY_ROWS = 1 << 15
_SURE_ROWS = 1024
_FORGOTTEN_ROWS = 4
_UNFOUND_ROWS = 2048
"""By then, what stood in the survey has been found if it is a signal."""
_UNSEARCHED_ROWS = 3 * TILE_ROWS
_SURVEY_ROWS = 12
"""What the survey's floor is worth."""
_ASSUMED_ERROR = 0.45
_HELD_SIGMAS = 2.0
_GATE_SIGMAS = 4.0
_SURVEY_ERROR = 0.15 * _SURVEY_ROWS
"""Over the rows learnt: how far the first floor may be out in many bins at once."""
_GATE_BINS = (3, 17, 65)
_FALLEN = -0.5
_PASSBAND = 0.1
"""Of the upper quartile. Lower bins may hold the converter's noise, which follows no gain."""
_STOP_BAND = 1e-3
_EVERYTHING = 1e18
_NEGLIGIBLE = 0.02
_MOVED = 0.2
_DEEPEST = 3.0
_LEVEL_S = 0.25
_DIP_S = 10.0
_DC_SWING = 0.25
"""Of its power: what is left of the DC offset after a change of gain."""
_DC_DRIFT = 0.1
"""Of the noise's amplitude. A greater error may be a carrier that is yet to be found."""
_DC_SHAPE = np.array([1, 4, 1]) / 6

DC_BINS = slice(BINS // 2 - 1, BINS // 2 + 2)


class Floor:
    """From the survey of these samples, of which it is given ``(antenna, sample)``.

    ``known_spurs`` are in cycles a sample, if a scan has shown which lines are the receiver's.

    Attributes
    ----------
    noise
        The mean diagonal of N.
    spurs
        The receiver's own lines, over the noise.
    assumed
        The bins whose noise has been hidden by a signal from the start.
    passband
        Those that the level is measured in.
    deaf
        Those in which nothing is looked for: the receiver's stop band, and any that a caller adds.
    """

    def __init__(
        self,
        survey: Survey,
        samples: Samples,
        sample_rate_hz: float,
        known_spurs: Sequence[float] | None = None,
    ) -> None:
        antennas, rows = len(samples), samples.shape[1] // ROW_SAMPLES
        frames = samples[:, : rows * ROW_SAMPLES].reshape(antennas, rows, -1)
        taper = np.hanning(ROW_SAMPLES).astype(np.float32)
        self.dc = _complex_median(frames @ (taper / taper.sum()))
        spectra = unclipped(transform(samples, self.dc), samples)
        floor, standing = first_floor(survey, spectra[survey.antenna])
        shape = array_shape(spectra, floor, survey.antenna)
        inverse = np.linalg.inv(np.linalg.cholesky(shape)).astype(complex)
        self.whitener = np.asarray(pack(inverse)[..., np.newaxis] / np.sqrt(floor), np.float32)
        self.noise = np.asarray(floor * shape.trace().real / antennas, np.float32)
        self.level = self._highest = 1.0
        self._clipped = self._crowded = False
        self._rows, self._held_at = 0, -_UNFOUND_ROWS
        self._held, self._known_spurs = np.zeros(BINS, np.bool_), known_spurs

        self.spurs = np.zeros(BINS, np.float32)
        for cycles, power in survey.lines:
            excess = power * line_shape(cycles) / floor
            if not self.is_spur(cycles, power):
                standing |= excess > 0.1
            elif standing[excess.argmax()]:
                self.add_spur(excess)
        self.assumed = standing = standing & ~ndimage.binary_dilation(self.spurs > 0, iterations=3)
        self._weight = np.where(standing, _MEMORY_ROWS, _SURVEY_ROWS).astype(np.float32)
        self.passband: Mask = floor > _PASSBAND * np.quantile(floor, 0.75)
        self.deaf: Mask = floor < _STOP_BAND * np.quantile(floor, 0.75)
        self._row_s, self._since_highest_s = ROW_SAMPLES / sample_rate_hz, 0.0
        self._rehearse(samples)

    def is_spur(self, cycles: float, power: float) -> bool:
        """Whether a line that is there from the start is the receiver's."""
        if self._known_spurs is None:
            return bool(power < SPUR_OF_BAND * self.noise.mean())
        return any(abs(cycles - spur) < 1 / BINS for spur in self._known_spurs)

    def hold(self, busy: Mask) -> None:
        """The stream breaks off. What is on when it resumes must be found before it is learnt."""
        self._held, self._held_at = busy, self._rows

    def add_spur(self, excess: NDArray[np.floating]) -> None:
        self.spurs += np.where(excess > 0.02, excess, 0)

    def forget(self, bins: slice | Mask) -> None:
        """Take the next noise in these bins as it comes."""
        self._weight[bins], self.assumed[bins] = _FORGOTTEN_ROWS, False

    def rise(self, bins: slice, excess: NDArray[np.floating]) -> None:
        """What stood so far over the floor in these bins is noise from now on."""
        gain = 1 + np.fmax(excess[bins], 0)
        self.noise[bins] *= gain
        self.whitener[..., bins] /= np.sqrt(gain)
        self.forget(bins)

    def relearn(self, bins: slice) -> None:
        """What has been learnt in these bins is worth no more than a tile."""
        self._weight[bins] = np.minimum(self._weight[bins], TILE_ROWS)

    def shape(self, bins: NDArray[np.intp]) -> tuple[Matrix, float]:
        """The mean of N over these bins, each at unit trace, and the samples that it is worth."""
        planes = np.moveaxis(self.whitener[..., bins], -1, 0)
        factors = np.linalg.inv(np.tril(planes) + 1j * np.triu(planes, 1).swapaxes(1, 2))
        factors /= np.linalg.norm(factors, axis=(1, 2), keepdims=True)
        weights = np.where(self.assumed[bins], _SURVEY_ROWS, self._weight[bins])
        matrices = factors @ factors.conj().swapaxes(1, 2)
        return np.average(matrices, 0, weights).astype(complex), float(weights.sum())

    def measure(self, samples: Samples, busy: Mask, distortion: Floats, rows: Rows) -> None:
        """Add a tile to ``rows``. The ``busy`` bins are known to hold signals.

        ``distortion`` is the most power that clipping can have put into each row.
        """
        spectra = transform(samples, self.dc)
        rows.spectra.append((rows.end, spectra))
        tile = rows.grow(spectra.shape[1] // 2)
        self.dc_error = dc_of(spectra)
        rows.claim[tile], rows.splatter[tile] = self._doubt(self._with_held(busy)), self.spurs
        self._clipped = distortion.max() > _NEGLIGIBLE * self.level * self.noise.mean()
        if self._clipped:  # a row's transforms reach into its neighbours
            most = ndimage.maximum_filter1d(distortion, 3) / self.level
            rows.claim[tile] += np.outer(most, 1 / self.noise)
        rows.trust[tile.start // TILE_ROWS] = np.sqrt(self._weight / (self._weight + TILE_ROWS))
        usable = self.passband & ~(self.assumed | self.deaf) & (self.spurs == 0)
        # With too few free bins, the level is sought among the busy ones, and may come out high.
        self._crowded = LEAST_SUPPORT * usable.sum() > (usable & ~busy).sum()
        rows.references[tile.start // TILE_ROWS] = reference = usable & (self._crowded | ~busy)
        free = reference.astype(np.float32)
        out = rows.planes[tile], rows.power[tile], rows.heard[tile], rows.level[tile]
        _measure(spectra, self.whitener, self.noise, free, self.level, self._highest, *out)
        # What moves the level may not have the floor's shape, but be flat, as clicks are.
        moves = abs(1 - self.level / rows.level[tile])
        if len(moved := np.flatnonzero(moves > _MOVED)):
            dips = (self.noise[self.passband].mean() / self.noise - 1).clip(0, _DEEPEST)
            rows.claim[tile.start + moved] += np.outer(moves[moved], dips)

    def learn(self, busy: Mask, rows: Rows, count: int) -> None:
        """From the last ``count`` rows, which `measure` has just made."""
        if self._clipped:
            return
        first = (rows.end - count) % len(rows.power)
        tile = slice(first, first + count)
        self._rows += count
        busy = self._with_held(busy) | (self._rows - self._held_at <= _UNSEARCHED_ROWS)
        if self._rows > _UNFOUND_ROWS:
            self.forget(self.assumed & ~busy)
        learnt = ~busy & (self.spurs == 0)
        given = rows.planes[tile], rows.heard[tile], rows.level[tile]
        # Once the floor is well known, every other tile keeps it so.
        if (
            self._rows // TILE_ROWS % 2
            or self._weight.min(where=learnt, initial=np.inf) < _SURE_ROWS
        ):
            _learn(*given, learnt, self.whitener, self.noise, self._weight)
        if not busy[DC_BINS].any():
            excess = abs(self.dc_error).max() / (_DC_DRIFT * math.sqrt(self.noise.mean()))
            self.dc += min(count * self._row_s / _LEVEL_S, 1 / 8) / max(excess, 1) * self.dc_error
        level = float(np.sort(rows.level[tile])[count // 2])
        self._follow_level(min(level, self.level) if self._crowded else level, count * self._row_s)

    def _doubt(self, busy: Mask) -> Floats:
        """How far each bin may stand over the floor with no signal in it."""
        margin = _ASSUMED_ERROR * (self.assumed | (self._weight <= _FORGOTTEN_ROWS))
        # Where nothing is learnt, the floor's error stays the same, and would add up.
        margin += busy * _HELD_SIGMAS / np.sqrt(self._weight * len(self.dc))
        swing = _DC_SWING * BINS * np.vdot(self.dc, self.dc).real / len(self.dc)
        margin[DC_BINS] += swing / self.noise[DC_BINS] * _DC_SHAPE
        return np.asarray(margin + self.deaf * _EVERYTHING, np.float32)

    def _with_held(self, busy: Mask) -> Mask:
        return busy | self._held if self._rows - self._held_at < _UNFOUND_ROWS else busy

    def _rehearse(self, samples: Samples) -> None:
        """Learn from the surveyed samples, which are then to be measured like any others."""
        rows, tile = Rows(len(samples), self.noise), TILE_ROWS * ROW_SAMPLES
        for start in range(0, samples.shape[1] - ROW_SAMPLES - 2 * MARGIN_SAMPLES + 1, tile):
            count = min((samples.shape[1] - start - 2 * MARGIN_SAMPLES) // ROW_SAMPLES, TILE_ROWS)
            part = samples[:, start : start + count * ROW_SAMPLES + 2 * MARGIN_SAMPLES].copy()
            self.measure(part, self.assumed, np.zeros(count, np.float32), rows)
            self.learn(self.assumed, rows, count)

    def _follow_level(self, level: float, seconds: float) -> None:
        self.level += (level - self.level) * min(seconds / _LEVEL_S, 0.5)
        self._since_highest_s += seconds
        if self.level > 0.8 * self._highest or self._since_highest_s > _DIP_S:
            self._highest, self._since_highest_s = max(self.level, 1e-12), 0.0


def _complex_median(values: Samples) -> Samples:
    return np.asarray(np.median(values.real, axis=1) + 1j * np.median(values.imag, axis=1), "c8")


@kernel
def _measure(
    spectra: Samples,
    whitener: Floats,
    noise: Floats,
    free: Floats,
    usual: float,
    highest: float,
    planes: Floats,
    power: Floats,
    heard: Floats,
    levels: Floats,
) -> None:
    antennas = len(spectra)
    scratch = np.empty((2, antennas, 2, BINS), np.float32)
    bands = np.empty((2, SUB_BANDS), np.float32)
    for row in range(len(levels)):
        whitened_row(spectra, row, whitener, scratch, planes[row], heard[row])
        _mean_diagonal(planes[row], power[row])
        levels[row] = row_level(power[row], planes[row], free, usual, highest, bands)
        _take_out_noise(levels[row], noise, planes[row], power[row], heard[row])


@noalloc_kernel
def _mean_diagonal(planes: Floats, out: Floats) -> None:
    out[:] = 0
    for antenna in range(len(planes)):
        diagonal, share = planes[antenna, antenna], np.float32(1 / len(planes))
        for f in range(BINS):
            out[f] += share * diagonal[f]


@noalloc_kernel
def _take_out_noise(
    level: np.float32, noise: Floats, planes: Floats, power: Floats, heard: Floats
) -> None:
    gain, one = np.float32(1 / level), np.float32(1)
    for f in range(BINS):
        power[f] = gain * power[f] - one
        heard[f] -= level * noise[f]
    for i in range(len(planes)):
        for j in range(len(planes)):
            plane, expected = planes[i, j], np.float32(i == j)
            for f in range(BINS):
                plane[f] = gain * plane[f] - expected


@kernel
def _learn(
    planes: Floats,
    heard: Floats,
    levels: Floats,
    free: Mask,
    whitener: Floats,
    noise: Floats,
    weight: Floats,
) -> None:
    count, antennas = len(levels), len(whitener)
    change = np.zeros_like(whitener)
    rise, power = np.zeros(BINS, np.float32), np.empty(BINS, np.float32)
    for row in range(count):
        _add_scaled(planes[row].reshape(-1), 1 / count, change.reshape(-1))
        _add_scaled(heard[row], 1 / (count * levels[row]), rise)
    _mean_diagonal(change, power)
    rates = _rates(power, free, count * antennas, weight, count)
    for f in range(BINS):
        noise[f] += rates[f] * rise[f]
    for plane in change.reshape(-1, BINS):
        for f in range(BINS):
            plane[f] *= rates[f]
    rewhiten(whitener, change)


@kernel
def _rates(power: Floats, free: Mask, samples: int, weight: Floats, count: int) -> Floats:
    """None where the tile stands out, as a signal that is yet to be found would."""
    totals, quiet = np.zeros(BINS + 1), free.copy()
    for f in range(BINS):
        totals[f + 1] = totals[f] + (power[f] if free[f] else 0.0)
    for width in _GATE_BINS:
        for low in range(0, BINS - width + 1, 1 + width // 8):
            mean, rows = (totals[low + width] - totals[low]) / width, weight[low + width // 2]
            if mean < _FALLEN and width > _GATE_BINS[0]:
                weight[low : low + width] = _FORGOTTEN_ROWS
            elif mean > _GATE_SIGMAS * math.sqrt((1 + count / rows) / (samples * width)) + (
                _SURVEY_ERROR / rows
            ):
                quiet[low : low + width] = False
    rates = np.zeros(BINS, np.float32)
    for f in range(BINS):
        if quiet[f] or (free[f] and weight[f] <= _FORGOTTEN_ROWS):
            weight[f] = min(weight[f] + count, _MEMORY_ROWS)
            rates[f] = count / weight[f]
    return rates


@noalloc_kernel
def _add_scaled(values: Floats, scale: float, total: Floats) -> None:
    factor = np.float32(scale)
    for n in range(len(total)):
        total[n] += factor * values[n]
