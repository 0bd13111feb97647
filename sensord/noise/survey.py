"""One look at the whole tuned band: its noise floor, how well that is known, and what stands on it.

The floor is the lowest of what the places in time, the places in frequency and the structure of
the samples allow, since a signal only adds power.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import ndimage

from sensord.dsp.conditioning.clipping import count_clipped
from sensord.frames import Mask, Reals, Samples, SteadyLine, Tuning
from sensord.noise.envelope import lower_envelope
from sensord.noise.lines import Line, split_lines
from sensord.noise.minima import SMOOTH_BINS, Span, lower_to_gaps, steady_spectra
from sensord.noise.structure import signal_share

STANDING_SNR = 10 ** (-8.5 / 10)
"""A weaker signal that is always on is within the floor's error."""
LEAST_ERROR, MOST_ERROR = 0.04, 0.22
"""Of the floor: where it shows, as it scatters over some bins, and where it is assumed, 1 dB."""
LISTED_LINES = 32
"""As many as a status can carry."""

_COARSE = 0.2
"""The share of values that equal the one before, once noise is under about 1.5 converter steps."""
_CLIPPED = 0.01
"""So many clipped values take the kurtosis of noise down to that of a signal."""
_ASSUMED_NOISE = 0.25
"""The share of the power under OFDM that fills the band, where nothing measures it: 5 dB SNR."""
_SHOWING = 1 / 8
"""Of the band. Less beside a wide signal may be no more than the filter's roll-off."""
_HIDDEN = 1.3, 2.5
"""Over the floor, smoothed and in three bins: each is over five standard deviations."""
_STOPBAND = 1e-3
"""Of the passband. Our own filters leak a strong signal into bins that are further down."""


@dataclass(frozen=True)
class Survey:
    """Of one antenna. Spectra run from the band's lower edge upwards, and their mean is a power."""

    antenna: int
    spectrum: Reals
    """What is there most of the time, less the lines."""
    quiet: Reals
    """What is there even when each bin is at its quietest for long, lines included."""
    floor: Reals
    error: Reals
    """The floor's, as a share of it."""
    lines: tuple[Line, ...]
    spans: tuple[Span, ...]
    """Of each wide signal whose parts pause together, with the fades between those."""
    spurs_notched: bool = False
    """A scan has shown which lines are the receiver's, so any other is a signal however weak."""

    @classmethod
    def measure(cls, samples: Samples, antenna: int = 0) -> "Survey | None":
        """From finite samples. None if they are constant."""
        scale = float(samples.std(dtype=np.complex128).real)
        if not scale:
            return None
        # Rounding and clipping take the Gaussian envelope from noise, and rounding leaves it gaps.
        coarse = np.mean(samples.real[1:] == samples.real[:-1]) > _COARSE
        clipped = count_clipped(samples[np.newaxis]).sum() > _CLIPPED * 2 * len(samples)
        means = np.sort([part.mean() for part in np.array_split(samples, 9)])
        samples = (samples - means[4]) * np.float32(1 / scale)  # a huge run would shift one mean
        share_in = partial(signal_share, samples, envelope=not (coarse or clipped))
        usual, quiet, least = steady_spectra(samples)
        lowest, spans = (quiet, []) if coarse else lower_to_gaps(quiet, samples)
        floor, unseen, hump = lower_envelope(lowest, share_in)
        # A weak signal must stand clear of the error, whereas a strong one leaves room for more.
        error = (LEAST_ERROR + 6 * unseen).clip(max=MOST_ERROR * (usual / floor / 4).clip(1, 2))
        free = ndimage.minimum_filter1d(usual < 3 * floor, 3, mode="wrap") & (lowest == quiet)
        free &= ndimage.median_filter(usual / quiet, SMOOTH_BINS) < _HIDDEN[0]
        free[len(floor) // 2] = False
        for bins in free & (floor > floor.mean() / 100), free & hump:
            if share := share_in(bins):
                floor = _under_signal(seen := floor, bins, share)
                error = np.where(floor < seen, MOST_ERROR, error)
                break

        pausing = ndimage.uniform_filter1d(usual, len(usual) // 64 + 1) > _HIDDEN[0] * floor
        lines, spectrum = split_lines(usual, least, floor, pausing & (lowest != quiet))
        lines = [line._replace(power=line.power * scale**2) for line in lines]
        wide = tuple(span for span in spans if pausing[_bins(span, floor)].mean() > 1 / 2)
        powers = spectrum * scale**2, quiet * scale**2, floor * scale**2
        return cls(antenna, *powers, error, tuple(lines), wide)

    @property
    def faintest(self) -> float:
        """A lower floor is the stopband, in which nothing under this density is a signal."""
        return _STOPBAND * float(np.quantile(self.floor, 0.75))

    @property
    def hidden(self) -> Mask:
        """The bins in which a signal is on in every part of the samples."""
        floor = ndimage.maximum_filter1d(self.floor, 3)
        wide = ndimage.median_filter(self.quiet, SMOOTH_BINS) > _HIDDEN[0] * floor
        wide |= self.error > 2 * LEAST_ERROR
        return np.asarray(wide | (ndimage.uniform_filter1d(self.quiet, 3) > _HIDDEN[1] * floor))

    @property
    def loudness(self) -> float:
        """The power of all that is usually there over the noise, if the noise shows beside it."""
        power = self.spectrum.mean() + sum(line.power for line in self.lines)
        fills = np.mean(self.spectrum > 2 * self.floor) > 1 - 2 * _SHOWING
        return 1.0 if fills else float(power / self.floor.mean())

    def snr_in(self, span: Span) -> float:
        """Of what stands there, lines aside."""
        bins = _bins(span, self.floor)
        return float(self.spectrum[bins].sum() / self.floor[bins].sum() - 1)

    def steady_lines(self, tuning: Tuning) -> tuple[SteadyLine, ...]:
        """The strongest few, in order of frequency."""
        strongest = sorted(self.lines, key=lambda line: line.power)[-LISTED_LINES:]
        return tuple(
            SteadyLine(
                round(tuning.center_hz + cycles * tuning.sample_rate_hz),
                round(10 * math.log10(power), 1),
                round(10 * math.log10(power / self.floor.mean()), 1),
            )
            for cycles, power in sorted(strongest)
        )


def _bins(span: Span, spectrum: Reals) -> slice:
    return slice(int(span[0] * len(spectrum)), math.ceil(span[1] * len(spectrum)))


def _under_signal(floor: Reals, bins: Mask, share: float) -> Reals:
    """What was taken for the floor in these bins is a signal: look beside it, or under it."""
    power = floor[bins].mean()
    lower = np.sort(floor[floor < power / 2])
    # The floor shows where the spectrum beside the signal is flattest, and not in a roll-off.
    span = len(lower) // 4
    shows = len(lower) > _SHOWING * len(floor)
    beside = lower[np.argmin(lower[span:] / lower[:-span]) + span // 2] if shows else np.nan
    noise = np.fmin(beside, (1 - share) * power)
    # In a few bins between signals, a prefix belongs to their skirts.
    assumed = _ASSUMED_NOISE * power if bins.mean() > 1 / 2 else np.inf
    return floor.clip(max=assumed if np.isnan(noise) else noise)
