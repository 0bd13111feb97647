"""A track's edges in time and frequency, and its level, from the samples where those show more."""

import math
from typing import NamedTuple

import numpy as np

from sensord.dsp.spectrogram import ROW_SAMPLES, TILE_ROWS
from sensord.dsp.spectrum import BINS
from sensord.frames import Mask, Reals
from sensord.noise.bins import BinFloor
from sensord.signals.cells import extent
from sensord.signals.cells.zoom import ZOOM, SampleRing
from sensord.signals.plane import LINE_BINS, PAD_BINS
from sensord.signals.track import EXCESS, HEARD, NOISE, Track, TrackPlane

_NARROW_BINS = 12
"""A track of no more is measured in a fine spectrum."""
_FEWEST_FINE_ROWS = 4
_FINE_TILES, _LINE_TILES, _CLEAR_SNR = 1100, 4, 4
"""Every tile is taken at first, and then ever fewer. A narrower or fainter track needs more."""
_LINE_CELLS = 3.0
"""An unmodulated line is no wider than so many over the time that it is measured for."""
_LINE_DRIFT_BINS = 0.2
_EDGE_ROWS = 2
_CLICK_SAMPLES, _CLICK_BINS = 32, 25
_CLICK_SHARE = 0.6
_STOP_BAND_ENERGY = 1e4
"""Over the noise of one bin and row there."""


class Measurement(NamedTuple):
    """Frequencies are in cycles a sample from the centre, and powers at a full scale of 1."""

    center: float
    bandwidth: float
    power: float
    noise: float
    """Within the bandwidth."""
    is_line: bool | None
    """None if it is as narrow as a line's bins, and too faint or brief to tell."""


class Gauge:
    """Edges count samples from the start of row 0."""

    def __init__(
        self, track: Track, plane: TrackPlane, samples: SampleRing, floor: BinFloor
    ) -> None:
        self._track, self._plane, self._samples, self._floor = track, plane, samples, floor
        self.start_sample = self._edge(track.start, rising=True) if track.start else 0
        self._end = -1, 0
        self._fine_bins, self._fine, self._fine_rows = slice(0), np.zeros(0), 0.0
        self._tiles = self._due = self._resolution = 0
        self._is_line = False

    @property
    def end_sample(self) -> int:
        row, sample = self._end
        end = sample if row == self._track.end else self._track.end * ROW_SAMPLES
        return max(end, self.start_sample + 1)

    def take(self, start: int, end: int) -> None:
        """Note what the samples of these rows show, before they are gone."""
        track = self._track
        if start < track.end <= end and track.end < self._plane.rows.end:
            self._end = track.end, self._edge(track.end, rising=False)
        self._tiles += 1
        if track.box.bins <= _NARROW_BINS and self._tiles >= self._due:
            need = _FINE_TILES / track.box.bins**3 * (1 + min(_CLEAR_SNR / track.density, 8))
            self._due = self._tiles + math.ceil(
                self._tiles / (_LINE_TILES if self._is_line else need)
            )
            self._add_fine(max(start, track.start), min(end, track.end))

    def preview(self) -> None:
        """Look as finely as can be at a track that has only just begun."""
        track = self._track
        if track.box.bins <= _NARROW_BINS and self._resolution < TILE_ROWS:
            self._add_fine(track.start, min(track.start + TILE_ROWS, track.end))

    def read(self) -> Measurement:
        track = self._track
        means = track.means(self._plane, track.end)
        margin = max(track.box.bins, 2 * PAD_BINS)
        low, high = max(track.low - margin, 0), min(track.high + margin, BINS)
        noise = extent.mean_of(means[NOISE, track.padded]) or self._floor.noise[track.low]
        power = means[HEARD, low:high]
        if track.beam.size:
            power = means[EXCESS, low:high] * noise / len(track.beam)
        power = _fill(power, track.low - low, track.high - low)
        deviation = noise * track.samples**-0.5 / max(len(track.beam), 1)
        first, last, total = extent.occupied_band(power, deviation)
        first, last = low + first - 0.5, low + last - 0.5
        is_line = None if track.width < LINE_BINS else False
        if fine := self._read_fine():
            first, last = fine
            if self._resolution >= TILE_ROWS // 2:
                is_line = last - first < max(_LINE_CELLS / self._resolution, _LINE_DRIFT_BINS)
        self._is_line = bool(is_line)
        # The first and last rows hold the signal for only a part of their time.
        total = max(total, deviation) * track.box.rows * ROW_SAMPLES
        total /= self.end_sample - self.start_sample
        center, width = (first + last) / 2 / BINS - 0.5, (last - first) / BINS
        return Measurement(center, width, total / BINS, noise * width, is_line)

    def _edge(self, row: int, *, rising: bool) -> int:
        """Where its envelope passes half its amplitude, if it is strong enough to show that."""
        track, at = self._track, row * ROW_SAMPLES
        start, end = self._samples.within(
            at - _EDGE_ROWS * ROW_SAMPLES, at + _EDGE_ROWS * ROW_SAMPLES
        )
        if track.margin_rows > 1 + _EDGE_ROWS or not start < at < end:
            return at
        band = _own_band(track, self._plane, row)
        (envelope,) = self._samples.envelopes(start, end, [band])
        noise = self._floor.level * self._floor.noise[band].sum() / BINS
        snr = max(extent.mean_of(track.spectrum[band]), 0.1)
        step = (end - start) / len(envelope)
        samples = step * band.sum() / BINS * track.samples / track.box.rows
        ratios = extent.evidence(envelope / noise - 1, snr, samples, snr / 4)
        rise = extent.first_rise(ratios if rising else ratios[::-1])
        if rise is None:
            return at
        return round(start + rise * step if rising else end - rise * step)

    def _add_fine(self, start: int, end: int) -> None:
        """Longer stretches resolve more, and take the place of shorter ones."""
        track = self._track
        start = max(start, end - TILE_ROWS, -(-self._samples.start // ROW_SAMPLES))
        if end - start < max(_FEWEST_FINE_ROWS, self._resolution):
            return
        bins = self._fine_bins
        if end - start > self._resolution or not bins.start <= track.low < track.high <= bins.stop:
            bins = slice(max(track.low - _NARROW_BINS, 0), min(track.high + _NARROW_BINS, BINS))
            self._fine_bins, self._fine = bins, np.zeros(ZOOM * (bins.stop - bins.start))
            self._fine_rows, self._resolution = 0, end - start
        dc = complex(self._floor.dc[0])
        spectrum = self._samples.fine_spectrum(start * ROW_SAMPLES, end * ROW_SAMPLES, dc)
        at = np.arange(ZOOM * bins.start, ZOOM * bins.stop) - ZOOM // 2
        whitened = abs(spectrum[at]) ** 2 * self._floor.whitener[0, 0, bins].repeat(ZOOM) ** 2
        others = self._plane.rows.others(
            max(start, self._plane.rows.start), end, track.own_splatter
        )[bins]
        weight = (1 + float(others.mean())) ** -2
        self._fine += weight * (whitened / self._floor.level - 1 - others.repeat(ZOOM))
        self._fine_rows += weight

    def _read_fine(self) -> tuple[float, float] | None:
        """The occupied band, if it stands clear of the noise of one antenna."""
        track, bins = self._track, self._fine_bins
        if not self._fine_rows or track.box.bins > _NARROW_BINS:
            return None
        near = np.arange(bins.start, bins.stop)
        margin = max(track.box.bins // 2, 1)
        wanted = (near >= track.low - margin) & (near < track.high + margin)
        wanted &= ~np.isnan(track.spectrum[bins]) & (self._floor.spurs[bins] < track.snr / 10)
        excess = self._fine / self._fine_rows * wanted.repeat(ZOOM)
        deviation = (2 * ZOOM / self._resolution / self._fine_rows) ** 0.5
        first, last, total = extent.occupied_band(excess, 2 * deviation)
        if total < 8 * deviation * (last - first) ** 0.5:
            return None
        return bins.start - 0.5 + (first - 0.5) / ZOOM, bins.start - 0.5 + (last - 0.5) / ZOOM


def is_click(track: Track, plane: TrackPlane, samples: SampleRing, passband: Mask) -> bool:
    """Whether most of a brief, wide track's energy comes within a few dozen samples, once or twice.

    Conditioning leaves the clicks that are weaker than a signal beside them. What it leaves of
    the others stands out in the receiver's stop band.
    """
    if track.box.rows > 2 * _EDGE_ROWS:
        return False
    if not passband[track.low : track.high].any():
        return track.power * track.box.rows < _STOP_BAND_ENERGY
    if track.box.bins < _CLICK_BINS:
        return False
    start, end = samples.within((track.start - 1) * ROW_SAMPLES, (track.end + 1) * ROW_SAMPLES)
    if end - start < ROW_SAMPLES:
        return False
    band = _own_band(track, plane, track.start)
    (envelope,) = samples.envelopes(start, end, [band])
    step = (end - start) / len(envelope)
    size = round((_CLICK_SAMPLES + 2 * BINS / band.sum()) / step)
    energies = step * np.convolve(envelope - np.median(envelope), np.ones(size), "same")
    peak = int(energies.argmax())
    clicks = energies[peak]
    if energies[max(peak - size, 0)] + energies[min(peak + size, len(energies) - 1)] > clicks / 2:
        return False
    energies[max(peak - size, 0) : peak + size] = 0
    if 4 * energies.max() > clicks and (energies > energies.max() / 4).sum() < 3 * size:
        clicks += energies.max()
    energy = (
        np.nansum(track.means(plane, track.end)[HEARD, band]) / BINS * track.box.rows * ROW_SAMPLES
    )
    return bool(clicks > _CLICK_SHARE * energy)


def _own_band(track: Track, plane: TrackPlane, row: int) -> Mask:
    """Its bins that no other track has about this row."""
    band = np.zeros(BINS, np.bool_)
    band[track.padded] = True
    own = band & plane.own(track, row - _EDGE_ROWS, row + _EDGE_ROWS).all(axis=0)
    return own if own.any() else band


def _fill(power: Reals, low: int, high: int) -> Reals:
    """What other signals hide is interpolated within the band, and nothing outside it."""
    known = ~np.isnan(power)
    if known.all() or not known.any():
        return np.nan_to_num(power) if not known.any() else power
    bins = np.arange(len(power))
    between = np.interp(bins, bins[known], power[known])
    return np.where(known | ((bins >= low) & (bins < high)), between, 0)
