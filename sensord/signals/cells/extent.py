"""How far an excess reaches, in time or in frequency.

For a signal of s times the noise, n samples with a mean excess e have the log-likelihood ratio

    n s / (1 + s) (e - θ),    θ = (1 + 1 / s) ln(1 + s) - 1

and an edge lies where their running sum peaks (Page's CUSUM). The search goes on through dips,
until the sum has fallen `LOST` under its peak.
"""

import math

import numpy as np

from sensord.dsp.spectrogram import Box
from sensord.frames import Floats, Reals
from sensord.jit import noalloc_kernel

LOST = 12.0
_FAINTEST = 1e-3
_BRIDGED_BINS = 10
"""Of another signal, as a line that lies within this one has."""
_SKIRT = 1 / 16
"""In frequency, a strong signal ends this far under its density, if that is over θ."""
_LINE_BINS = 3
_CARRIER = 0.25
"""The least share of a signal's power in three bins."""
_SIDEBAND = 0.35
"""Of the carrier's density."""
_SIDEBAND_SIGMAS = 4.5
_OCCUPIED = 0.05, 0.95


def evidence_line(snr: float, samples: float, least: float = 0.0) -> tuple[float, float]:
    """The ratio's slope, and θ, which is raised to ``least``."""
    snr = max(snr, _FAINTEST)
    theta = (1 + 1 / snr) * math.log1p(snr) - 1
    return samples * snr / (1 + snr) * theta / max(theta, least), max(theta, least)


def evidence(excess: Reals | Floats, snr: float, samples: float, least: float = 0.0) -> Reals:
    """The log-likelihood ratio of each value, or 0 for NaN."""
    slope, theta = evidence_line(snr, samples, least)
    ratios = slope * (excess.astype(float) - theta)
    ratios[np.isnan(ratios)] = 0
    return np.asarray(ratios)


@noalloc_kernel
def follow(ratios: Reals, deficit: float, since: int, patience: int) -> tuple[int, float, bool]:
    """Return how many values lie within the signal, the sum's deficit, and whether it is over.

    It is over once it is lost, and more than ``patience`` values have passed since it was last on.
    ``since`` have passed before these. The count is 0 if it was not on in these.
    """
    reach = 0
    for n in range(len(ratios)):
        deficit, since = min(deficit - ratios[n], LOST), since + 1
        if deficit <= 0 and ratios[n] > 0:
            reach, deficit, since = n + 1, 0.0, 0
        elif deficit == LOST and since > patience:
            return reach, deficit, True
    return reach, deficit, False


def span(ratios: Reals, low: int, high: int) -> tuple[int, int]:
    """The likeliest unbroken run between ``low`` and ``high``, grown outwards."""
    first, last = _best_run(ratios[low:high])
    return (
        low + first - follow(ratios[: low + first][::-1].copy(), 0.0, 0, 0)[0],
        low + last + follow(ratios[low + last :], 0.0, 0, 0)[0],
    )


@noalloc_kernel
def _best_run(ratios: Reals) -> tuple[int, int]:
    best, start, total, peak = -np.inf, 0, 0.0, 0.0
    first, last = 0, 1
    for n in range(len(ratios)):
        if total <= 0 or total < peak - LOST:
            start, total, peak = n, 0.0, 0.0
        total += ratios[n]
        peak = max(peak, total)
        if total > best:
            best, first, last = total, start, n + 1
    return first, last


def band_of(spectrum: Reals | Floats, low: int, high: int, samples: float) -> tuple[int, int]:
    """The bins of the signal that lies in these, from so many samples in each."""
    for _ in range(2):
        inside = np.fmax(spectrum[low:high], 0).astype(float)
        density = float(inside @ inside) / max(float(inside.sum()), _FAINTEST) / (1 + 1 / samples)
        snr = mean_of(spectrum[low:high])
        ratios = evidence(spectrum, snr, samples, min(_SKIRT * density, snr / 2))
        ratios[np.isnan(spectrum)] = -LOST / _BRIDGED_BINS
        low, high = span(ratios, low, high)
    return low, high


def with_sidebands(spectrum: Reals, low: int, high: int, samples: float) -> tuple[int, int]:
    """If these bins hold a carrier, widen them over what is alike on both its sides.

    Keying and AM can leave a null beside the carrier, at which `band_of` stops.
    """
    known = np.nan_to_num(spectrum)
    carrier = low + int(known[low:high].argmax())
    line = known[max(carrier - 1, 0) : carrier + 2].sum()
    inside = min(carrier + 1 - low, high - carrier)
    offsets = np.arange(max(_LINE_BINS, inside), min(carrier + 1, len(spectrum) - carrier))
    if line < _CARRIER * known[low:high].sum() or len(offsets) < 2:
        return low, high
    sides = known[[carrier - offsets, carrier + offsets]]
    # What is nearly as dense as the carrier is a neighbour, however evenly the two are spaced.
    if len(dense := np.flatnonzero(sides.max(axis=0) > _SIDEBAND * known[carrier])):
        sides[:, max(dense[0] - _BRIDGED_BINS // 2, 0) :] = 0
    totals = sides.cumsum(axis=1)
    weaker = totals.min(axis=0)
    sigmas = weaker * np.sqrt(samples / offsets)
    reach = int(sigmas.argmax())
    slack = 4 * math.sqrt(offsets[reach] / samples)
    found = (
        sigmas[reach] > _SIDEBAND_SIGMAS
        and line / 16 < weaker[reach] < 2 * line
        and 2 * np.ptp(totals[:, : reach + 1], axis=0).max() < weaker[reach] + slack
        and 12 * weaker[reach // 2] > weaker[reach]
        and 4 * weaker[: 2 * reach + 1][-1] < 5 * weaker[reach] + 2 * slack
    )
    half = int(offsets[reach]) if found else 0
    return min(low, carrier - half), max(high, carrier + half + 1)


def mean_of(values: Reals | Floats) -> float:
    """Of those that are known."""
    known = values[~np.isnan(values)]
    return float(known.sum()) / max(len(known), 1)


def fit_box(image: Floats, seed: Box, samples: float) -> Box:
    """The likeliest rectangle about the seed, in ``(row, bin)`` with so many samples in each."""
    start, end, low, high = seed
    for _ in range(3):
        before = start, end, low, high
        low, high = band_of(image[start:end].mean(axis=0), low, high, samples * (end - start))
        series = image[:, low:high].mean(axis=1)
        ratios = evidence(series, float(series[start:end].mean()), samples * (high - low))
        start, end = span(ratios, start, end)
        if (start, end, low, high) == before:
            break
    return Box(start, end, low, high)


def occupied_band(power: Reals, deviation: Reals | float) -> tuple[float, float, float]:
    """The 5% and 95% points of a spectrum with the noise taken out, and its sum.

    They are in bins from its lower edge. Ends that stay under a third of their ``deviation`` are
    left out as noise.
    """
    positive = power.clip(0)
    density = float(positive @ positive) / max(float(positive.sum()), 1e-300)
    totals = _running_sum(power - np.minimum(deviation / 3, density / 4))
    end = max(int((totals - np.minimum.accumulate(totals)).argmax()), 1)
    start = int(totals[:end].argmin())
    totals = np.maximum.accumulate(_running_sum(power[start:end]))
    if totals[-1] <= 0:
        return 0.0, float(len(power)), 0.0
    low, high = np.interp(np.multiply(_OCCUPIED, totals[-1]), totals, np.arange(start, end + 1))
    return float(low), float(high), float(totals[-1])


def first_rise(ratios: Reals) -> int | None:
    """Where the first run that gains `LOST` begins."""
    totals = _running_sum(ratios)
    (risen,) = np.nonzero(totals - np.minimum.accumulate(totals) > LOST)
    return int(totals[: risen[0]].argmin()) if len(risen) else None


def _running_sum(values: Reals) -> Reals:
    return np.concatenate([[0.0], values]).cumsum()
