"""The noise in the rows and bins of the spectrogram, with a covariance matrix N(f) for each bin.

N is the survey's, and then the running mean of the bins that hold no signal. Each tile is measured
before it is learnt from. So the errors of successive tiles are independent, as a Kalman filter's
innovations are, and after k rows have 1 + T / k times the variance of its T rows alone.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from sensord.dsp.planes import Matrix, pack, rewhiten
from sensord.dsp.spectrogram import DC_BINS, TILE_ROWS, Tile, dc_of, line_shape, transform
from sensord.dsp.spectrum import BINS, resample
from sensord.frames import Floats, Mask, Samples
from sensord.jit import kernel
from sensord.noise.coherence import array_shape
from sensord.noise.lines import SPUR_OF_BAND
from sensord.noise.row_level import LEAST_SUPPORT, RowLevel
from sensord.noise.survey import LEAST_ERROR, MOST_ERROR, Survey

_MEMORY_ROWS = 1 << 15
"""They give N to the 0.5% that the screen allows for."""
_SURE_ROWS = 1024
"""N is then known to 3%, and every other tile keeps it so."""
_SURVEY_ROWS, _FORGOTTEN_ROWS = 32, 4
"""What the survey's floor is worth, and one that is out of date: errors of 18 and 50%."""
_UNFOUND_ROWS = 2048
"""A line of -10 dB in its bin then stands 4.5 deviations high, so the search has found it."""
_UNSEARCHED_ROWS = 3 * TILE_ROWS
"""The search lags the rows by so many."""
_SETTLING_ROWS = 2
"""The first of a stream, in which a receiver that has just started may be 3 dB out."""
_ERROR_SIGMAS, _GATE_SIGMAS = 2.0, 4.0
"""A bin may stand so far over its floor with no signal in it, and a tile that is learnt from."""
_SURVEY_ERROR = 0.15 * _SURVEY_ROWS
"""Over the rows learnt: how far the first floor may be out in many bins at once."""
_GATE_BINS = 3, 17, 65
"""A line, a narrow channel and a wide one."""
_FALLEN = -0.5
"""3 dB under the floor: what was learnt as noise has left."""
_PASSBAND = 0.1
"""Of the upper quartile. Lower bins may hold the converter's noise, which follows no gain."""
_CLIFF_BINS = 13
"""About a stopband's edge: the main lobes of this spectrum and of the coarsest survey's."""
_NEGLIGIBLE = 0.02
"""Of the noise, as is the error of N in a tile's widest gate."""
_MOVED, _DEEPEST = 0.2, 3.0
"""A level that moves by 1 dB may be a click's, which is flat, and fills dips of up to 6 dB."""
_TILT_SNR, _TILT_BINS = 0.2, BINS // 8
"""A step of the gain can tilt the floor by ±1 dB, which raises one end of the band so far."""
_DC_SWING = 0.25
"""Of its power: what is left of the DC offset after a change of gain."""
_DC_ERROR = 1e-4
"""Of the noise: twice the error, squared, of an offset from the shortest survey."""
_DC_DRIFT = 0.1
"""Of the noise's amplitude. A greater error may be a carrier that is yet to be found."""
_DC_SHAPE = line_shape(0.0)[DC_BINS]


class BinFloor:
    """From the survey of these samples, of which it is given ``(antenna, sample)``.

    ``known_spurs`` are in cycles a sample, if a scan has shown which lines are the receiver's.
    ``noise`` is the mean diagonal of N, and ``spurs`` are over that. A signal has ``hidden`` some
    bins from the start. The level is measured in the ``passband``. Nothing is looked for in those
    that are ``excluded``: the receiver's stopband, and any that a caller adds.
    """

    def __init__(
        self,
        survey: Survey,
        samples: Samples,
        sample_rate_hz: float,
        known_spurs: Sequence[float] | None = None,
    ) -> None:
        spectra = transform(samples, np.zeros(len(samples), np.complex64))
        means = dc_of(spectra)
        self.dc = np.asarray(np.median(means.real, 1) + 1j * np.median(means.imag, 1), "c8")
        self._dc_var = float(np.median(abs(means.T - self.dc)) * _GATE_SIGMAS) ** 2 / len(means.T)
        """How far that may be out, squared: much, if a strong signal lies across DC."""
        spectra = transform(samples, self.dc)
        # On a slope, a floor that is too high is soon learnt, and one too low holds a false signal.
        floor = ndimage.maximum_filter1d(resample(survey.floor), 3, mode="wrap")
        floor = np.maximum(floor, 1e-7 * floor.mean())
        hidden = resample(survey.hidden.astype(float)) > _NEGLIGIBLE
        shape = array_shape(spectra, floor, survey.antenna)
        inverse = np.linalg.inv(np.linalg.cholesky(shape)).astype(complex)
        self.whitener = np.asarray(pack(inverse)[..., np.newaxis] / np.sqrt(floor), np.float32)
        self.noise = np.asarray(floor * shape.trace().real / len(samples), np.float32)
        self._level = RowLevel(sample_rate_hz, survey.loudness)
        self._clipped = self._crowded = False
        self._rows, self._replayed, self._held_at = 0, 0, -_UNFOUND_ROWS
        self._held, self._known_spurs = np.zeros(BINS, np.bool_), known_spurs

        self.spurs = np.zeros(BINS, np.float32)
        for cycles, power in survey.lines:
            excess = power * line_shape(cycles) / floor
            if not self.is_spur(cycles, power):
                hidden |= excess > _NEGLIGIBLE
                continue
            hidden &= ~ndimage.binary_dilation(excess > _NEGLIGIBLE, iterations=3)
            self.add_spur(excess * (excess.max() > 1))  # a weaker one is learnt as noise
        self.hidden, self.spans = hidden, list(survey.spans)
        self._error = resample(survey.error).astype(np.float32)
        self._weight = np.where(hidden, _MEMORY_ROWS, _SURVEY_ROWS).astype(np.float32)
        self.passband: Mask = floor > _PASSBAND * np.quantile(floor, 0.75)
        self.excluded: Mask = ndimage.minimum_filter1d(floor, _CLIFF_BINS) < survey.faintest
        # The surveyed samples are learnt from, and are then to be measured like any others.
        for first in range(0, spectra.shape[1] - 1, 2 * TILE_ROWS):
            part = spectra[:, first : first + 2 * TILE_ROWS].copy()
            tile = Tile.allocate(part.shape[1] // 2, len(samples))
            self.measure(part, hidden, np.zeros(len(tile.level), np.float32), tile)
            self.learn(hidden, tile)
        self._level.rewind()
        self._replayed = 2 * self._rows

    @property
    def level(self) -> float:
        return self._level.usual

    def is_spur(self, cycles: float, power: float) -> bool:
        """Whether a line that is there from the start is the receiver's."""
        if self._known_spurs is None:
            return bool(power < SPUR_OF_BAND * self.noise.mean())
        return any(abs(cycles - spur) < 1 / BINS for spur in self._known_spurs)

    def hold(self, busy: Mask) -> None:
        """The stream breaks off. What is on when it resumes must be found before it is learnt."""
        self._held, self._held_at = busy, self._rows

    def add_spur(self, excess: NDArray[np.floating]) -> None:
        self.spurs += np.where(excess > _NEGLIGIBLE, excess, 0)

    def forget(self, bins: slice | Mask) -> None:
        """Take the next noise in these bins as it comes."""
        self._weight[bins], self.hidden[bins] = _FORGOTTEN_ROWS, False

    def uncover(self, bins: Mask) -> None:
        """No signal hides these any longer. A floor that was only assumed is forgotten."""
        bins = bins & self.hidden
        self._weight[bins], self.hidden[bins] = _SURVEY_ROWS, False
        self.forget(bins & (self._error > 1.01 * LEAST_ERROR))

    def has_tilted(self, bins: slice, snr: float) -> bool:
        """Whether a lasting rise with no direction is faint and wide, at an end of the passband."""
        low, high = np.flatnonzero(self.passband)[[0, -1]]
        at_end = min(bins.start - low, high - bins.stop) < _TILT_BINS < 2 * (bins.stop - bins.start)
        return bool(snr < _TILT_SNR and at_end and not self.hidden[bins].any())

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
        weights = np.where(self.hidden[bins], _SURVEY_ROWS, self._weight[bins])
        matrices = factors @ factors.conj().swapaxes(1, 2)
        return np.average(matrices, 0, weights).astype(complex), float(weights.sum())

    def measure(self, spectra: Samples, busy: Mask, distortion: Floats, tile: Tile) -> None:
        """Fill a tile from its transforms. The ``busy`` bins are known to hold signals.

        ``distortion`` is the most power that clipping can have put into each row.
        """
        self.dc_error = dc_of(spectra).mean(axis=1)
        tile.claim[:], tile.spurs[:] = self._margin(self._with_held(busy)), self.spurs
        if 2 * self._rows == self._replayed:
            tile.claim[:_SETTLING_ROWS] += 1
        self._clipped = distortion.max() > _NEGLIGIBLE * self.level * self.noise.mean()
        if self._clipped:  # a row's transforms reach into its neighbours
            most = ndimage.maximum_filter1d(distortion, 3) / self.level
            tile.claim[:] += np.outer(most, 1 / self.noise)
        tile.trust[:] = np.sqrt(self._weight / (self._weight + TILE_ROWS))
        usable = self.passband & ~(self.hidden | self.excluded) & (self.spurs == 0)
        # With too few free bins, the level is sought among the busy ones, and may come out high.
        self._crowded = (least := LEAST_SUPPORT * usable.sum()) > (usable & ~busy).sum()
        learnt = usable & ~busy & (self._weight > _SURVEY_ROWS)
        tile.reference[:] = learnt if learnt.sum() > least else usable & (self._crowded | ~busy)
        self._level.whiten(spectra, self.whitener, self.noise, tile)
        left = _DC_SWING * np.mean(abs(self.dc) ** 2) + _DC_ERROR * self.noise.mean()
        left += self._dc_var
        # While the gain comes back, the offset is as uncertain as the noise is strong.
        left = left / tile.level.clip(max=1) + (tile.level > 2 * self.level) * self.noise.mean()
        tile.claim[:, DC_BINS] += np.outer(left, _DC_SHAPE / self.noise[DC_BINS])
        moves = abs(1 - self.level / tile.level)
        if len(moved := np.flatnonzero(moves > _MOVED)):
            dips = (self.noise[self.passband].mean() / self.noise - 1).clip(0, _DEEPEST)
            tile.claim[moved] += np.outer(moves[moved], dips)

    def learn(self, busy: Mask, tile: Tile) -> None:
        """From the tile that `measure` has just filled."""
        if self._clipped:
            return
        self._rows += len(tile.level)
        busy = self._with_held(busy) | (self._rows - self._held_at <= _UNSEARCHED_ROWS)
        if self._rows > _UNFOUND_ROWS and self.hidden.any():
            self.uncover(~busy)
        free = ~busy & (self.spurs == 0)
        unsure = self._weight.min(where=free, initial=np.inf) < _SURE_ROWS
        if self._rows > self._replayed and (unsure or self._rows // TILE_ROWS % 2):
            count, antennas = tile.planes.shape[:2]
            rates = _rates(tile.power.mean(axis=0), free, count * antennas, self._weight, count)
            self.noise += rates * np.einsum("r,rf", 1 / (count * tile.level), tile.heard)
            rewhiten(self.whitener, tile.planes.mean(axis=0) * rates)
        rate = self._level.follow(tile.level, upwards=not self._crowded)
        if not busy[DC_BINS].any():
            most, rate = (
                math.sqrt(_DC_DRIFT**2 * self.noise.mean() + self._dc_var),
                min(rate, 1 / 8),
            )
            self.dc += rate / max(abs(self.dc_error).max() / most, 1) * self.dc_error
            self._dc_var *= 1 - rate

    def _margin(self, busy: Mask) -> Floats:
        """How far each bin may stand over the floor with no signal in it."""
        error = np.where(self._weight <= _FORGOTTEN_ROWS, MOST_ERROR, self._error * self.hidden)
        # Where nothing is learnt, the floor's error stays the same, and would add up.
        margin = _ERROR_SIGMAS * (error + busy / np.sqrt(self._weight * len(self.dc)))
        return np.asarray(margin + self.excluded * 1e18, np.float32)

    def _with_held(self, busy: Mask) -> Mask:
        return busy | self._held if self._rows - self._held_at < _UNFOUND_ROWS else busy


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
