"""One patch of the plane, followed from row to row, and the sums that it is measured from."""

import math
from enum import Enum, auto

import numpy as np

from sensord.dsp.planes import Matrix
from sensord.dsp.spectrogram import TILE_ROWS, Box
from sensord.dsp.spectrum import BINS
from sensord.frames import Floats, Reals
from sensord.signals.cells import extent
from sensord.signals.plane import FADE, PAD_BINS, Plane
from sensord.signals.splatter import skirts

BRIEF_ROWS = 4
"""A keying click shows in no more."""

_HEADROOM = 4.0
"""A signal claims so many times its mean."""
_PULSED = 1.3
_REFIT_GROWTH = 2.0
_REFIT_ROWS = 4096
_MATURE_ROWS = 64
"""After so many, a plain signal that is on further ahead needs no second look."""
_SELECTION = 0.8
"""A faint signal is found where noise has added to it, and is followed as this much weaker."""

EXCESS, HEARD, NOISE, ROWS = range(4)


class Role(Enum):
    NEW = auto()
    """It may yet prove to be a part of another."""
    REPORTED = auto()
    SILENT = auto()
    """It is followed only so that it is not found again."""


class Track:
    """``end`` looks ahead as far as there are rows. Those before ``settled`` are summed for good.

    Attributes
    ----------
    snr
        The mean excess in its bins, along its ``beam``.
    center, width, power
        Its occupied band in bins, and the sum of its excess at one antenna.
    peak
        The highest that ``power`` has been. Pauses bring the mean of a train of pulses under it.
    off
        A row with no greater mean excess does not hold it.
    """

    def __init__(
        self, box: Box, snr: float, beam: Floats, antennas: int, stride: int = 1, deficit: float = 0
    ) -> None:
        """The box was fitted to rows of this ``stride``, and the ``deficit`` run up since."""
        self.start, self.end, self.low, self.high = box
        self.snr, self.beam, self.role = snr, beam, Role.NEW
        self.center, self.width = (box.low + box.high - 1) / 2, float(box.bins)
        self.power, self.peak = self.density * box.bins, 0.0
        self.off = snr / FADE
        self.settled, self.marked, self.over = box.start, box.start, False
        self.grouped = False
        self.direction: Matrix | None = None
        """Its signature on the whitened antennas as it began, where that is clear."""
        self.cause: Track | None = None
        """The signal whose by-product this is, and which it ends with."""
        self.claim, self.skirt, self.own_splatter = np.zeros((3, BINS), np.float32)
        """The last is its skirt, and what its by-products add."""
        self._by_products = np.zeros(BINS, np.float32)
        self.sums, self._pending = np.zeros((2, 4, BINS))
        """By `EXCESS`, `HEARD`, `NOISE` and `ROWS`: until it was last on, and since."""
        self.spectrum = np.zeros(BINS)
        """The mean excess, as of the last `refit`."""
        self.surroundings = np.zeros(BINS)
        """The same at one antenna, with others' splatter left in."""
        self._antennas, self._stride, self._joined = 1 if beam.size else antennas, stride, False
        self._last_on, self._deficit, self._fitted_rows = box.end, float(deficit), 0

    @property
    def box(self) -> Box:
        return Box(self.start, self.end, self.low, self.high)

    @property
    def is_owner(self) -> bool:
        return self.cause is None

    @property
    def padded(self) -> slice:
        return slice(max(self.low - PAD_BINS, 0), min(self.high + PAD_BINS, BINS))

    @property
    def gain(self) -> int:
        """Of its beam."""
        return len(self.beam) or 1

    @property
    def density(self) -> float:
        return self.snr / self.gain

    @property
    def peak_density(self) -> float:
        return self.density * self.peak / self.power

    @property
    def pulsed(self) -> bool:
        return self.peak > _PULSED * self.power

    @property
    def samples(self) -> int:
        """Independent ones in a bin."""
        return (self.end - self.start) * self._antennas

    @property
    def margin_rows(self) -> float:
        """How far its edges in time may be out."""
        per_row = (self.high - self.low) * self._antennas * (self.snr - math.log1p(self.snr))
        return 1 + self._stride + extent.LOST / 2 / per_row

    @property
    def stale(self) -> bool:
        rows = self.end - self.start
        return rows >= min(_REFIT_GROWTH * self._fitted_rows, self._fitted_rows + _REFIT_ROWS)

    def during(self, other: "Track") -> bool:
        margin = self.margin_rows + other.margin_rows
        return other.start - margin <= self.start and self.end <= other.end + margin

    def starts_with(self, other: "Track") -> bool:
        return abs(self.start - other.start) <= math.hypot(self.margin_rows, other.margin_rows)

    def look_ahead(self, plane: "TrackPlane") -> None:
        if not self.over:
            if self.end > plane.searched > self.start + _MATURE_ROWS and self.snr > 1:
                self._last_on, self._deficit = max(self._last_on, plane.searched), 0.0
            self.end = self._follow(plane, plane.rows.end)[0]
            plane.extend(self, self.end)

    def settle(self, plane: "TrackPlane", end: int) -> None:
        if self.over or end <= self.settled:
            return
        self._last_on, self._deficit, self.over = self._follow(plane, end)
        start, on = max(self.settled, plane.rows.start), min(self._last_on, end)
        if self.cause:  # a by-product is never measured, and is fitted to its latest rows
            start = end
        if on > start:
            self.sums += self._pending + self._sum(plane, start, on)
            self._pending[:] = 0
        if self.over:
            self.end = self._last_on
        elif max(start, on) < end:
            self._pending += self._sum(plane, max(start, on), end)
        self.settled = end

    def means(self, plane: "TrackPlane", end: int) -> Reals:
        """By `EXCESS`, `HEARD` and `NOISE`, up to this row. NaN in bins that were never its own."""
        sums, start = self.sums, max(self.settled, plane.rows.start)
        if end > start:
            sums = sums + self._pending + self._sum(plane, start, end)
        return np.asarray(sums[:ROWS] / np.where(sums[ROWS], sums[ROWS], np.nan))

    def refit(self, plane: "TrackPlane") -> None:
        """Bring its band, its claim and its skirts up to date.

        Rows that have yet to be searched may hold other signals, so only a young track uses them.
        """
        end = min(self.end, max(plane.searched, self.start + TILE_ROWS))
        spectrum, self._fitted_rows = self.means(plane, end)[EXCESS], self.end - self.start
        if np.isnan(spectrum[self.low : self.high]).all():
            spectrum[self.low : self.high] = self.snr
        first = max(self.start, plane.rows.start)
        others = plane.rows.others(first, max(end, first + 1), self.own_splatter)
        self.spectrum, self.surroundings = spectrum, spectrum / self.gain + others
        self.low, self.high = low, high = self._fit_band(plane, others * self.gain)
        self.snr = max(extent.mean_of(spectrum[low:high]), 1e-3)
        inside = np.where(np.isnan(spectrum[low:high]), self.snr, spectrum[low:high])
        lower, upper, _ = extent.occupied_band(inside, self.samples**-0.5)
        self.center, self.width = low + (lower + upper) / 2 - 0.5, upper - lower
        self.power = self.density * (high - low)
        self.peak = max(self.peak, self.power)
        self.off = max(self.snr / FADE, min(2 * self._beneath(plane), self.snr / 2))
        self._explain()

    def _fit_band(self, plane: "TrackPlane", others: Floats) -> tuple[int, int]:
        """To grow, it must stand out from others' splatter as a new signal would."""
        later = (other for other in plane.tracks if other.start > self.start + BRIEF_ROWS)
        if self.peak and any(other.peak > FADE**2 * self.peak for other in later):
            return self.low, self.high  # its splatter is not known well enough
        spectrum = self.spectrum
        others[self.low : self.high] = 0
        clear = spectrum - np.minimum(others, np.fmax(spectrum, 0))
        low, high = extent.band_of(clear, self.low, self.high, self.samples)
        if not self.peak:  # a carrier's sidebands may have been found before it
            spectrum = np.where(np.isnan(spectrum), self._begun_with(plane), spectrum)
        low, high = extent.with_sidebands(spectrum, low, high, self.samples)
        if low >= self.high or high <= self.low:  # what it has run into is another's
            return self.low, self.high
        if self._joined or (self.snr > 1 and self.peak):
            return min(low, self.low), max(high, self.high)
        return low, high

    def _beneath(self, plane: "TrackPlane") -> float:
        """The mean excess in its bins of the signals that were on when it began."""
        total = 0.0
        for other in plane.tracks:
            earlier = other.start + 1 < self.start <= other.end + plane.gap_rows
            if earlier and other.is_owner and not other.starts_with(self):
                bins = slice(max(self.low, other.low), min(self.high, other.high))
                total += float(np.nansum(other.spectrum[bins])) / other.gain
        return total * self.gain / self.box.bins

    def _explain(self) -> None:
        """Say how much of the plane it accounts for, in its band and outside."""
        if self.cause is None:
            shape = self.samples * self.gain**2, self.center, self.width, self.power
            self.skirt[:] = skirts(self.spectrum / self.gain, *shape)
            self.skirt[self.padded] = 0
            self.own_splatter[:] = np.maximum(self.skirt, self._by_products)
        else:
            self._become_splatter(self.cause, 0)
        self.claim[:], headroom = 0, _HEADROOM * self.peak / self.power
        self.claim[self.padded] = headroom * np.fmax(self.spectrum[self.padded], self.snr)
        self.marked = self.start

    def attribute_to(self, cause: "Track") -> None:
        self.role, self.cause, self.marked = Role.SILENT, cause, self.start
        self._become_splatter(cause, cause.own_splatter)

    def _become_splatter(self, cause: "Track", taken_out: Floats | float) -> None:
        whole, bins = np.fmax(self.spectrum / self.gain + taken_out, 0), slice(self.low, self.high)
        self.skirt[:] = 0
        self.skirt[bins] = whole[bins]
        self.skirt[cause.padded] = 0
        self.own_splatter[:] = self.skirt
        for known in cause._by_products, cause.own_splatter:
            np.maximum(known, self.skirt, out=known)

    def widen(self, low: int, high: int) -> None:
        """These bins are its own too, and it is never fitted to fewer."""
        self.low, self.high, self._joined = min(self.low, low), max(self.high, high), True

    def absorb(self, other: "Track", plane: "TrackPlane") -> None:
        """Take in a new track. A start that has been reported stands."""
        self.widen(other.low, other.high)
        if self.role is Role.NEW and other.start < self.start:
            self.settled = other.start if self.settled == self.start else self.settled
            self.start = other.start
        if other._last_on > self._last_on or other.peak > FADE * self.peak:
            self._last_on, self._deficit, self.over = other._last_on, other._deficit, False
            self.end = other.end if other.peak > FADE * self.peak else self.end
        self.end, self.peak = max(self.end, other.end), max(self.peak, other.peak)
        self.refit(plane)
        np.maximum(self.claim, other.claim, out=self.claim)

    def _begun_with(self, plane: "TrackPlane") -> Reals:
        """The spectra of the new tracks that start when this one does, each in its own bins."""
        spectrum = np.full(BINS, np.nan)
        for other in plane.tracks:
            if other.role is Role.NEW and abs(other.start - self.start) <= 1:
                spectrum[other.padded] = other.spectrum[other.padded]
        return spectrum

    def _follow(self, plane: "TrackPlane", end: int) -> tuple[int, float, bool]:
        start = max(self.settled, self._last_on, plane.rows.start)
        if start >= end:
            return self._last_on, self._deficit, False
        samples = (self.high - self.low) * self._antennas
        ratios = plane.evidence(self, start, end, _SELECTION * self.snr, samples)
        since = start - self._last_on
        reach, deficit, over = extent.follow(ratios, self._deficit, since, plane.gap_rows)
        return start + reach if reach else self._last_on, deficit, over

    def _sum(self, plane: "TrackPlane", start: int, end: int) -> Floats:
        own = plane.own(self, start, end)
        calm = 1 + self.own_splatter
        calm[self.low : self.high] += self.density
        return plane.rows.across(start, end, own, self.beam, self.own_splatter, calm)


TrackPlane = Plane[Track]
