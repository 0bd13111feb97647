"""The first background, from the windows of the warm-up and the survey of the band.

A channel's noise is the mean of its quietest windows, unless the survey or their coherence shows
that even those hold a signal. Then it is assigned the survey's floor until the signal ends.
"""

import numpy as np
from numpy.typing import NDArray

from sensord.dsp.covariance import BAND_VARIANCE, BANDS_TO_LAGS
from sensord.frames import Floats, Mask, Reals, Samples
from sensord.jit import noalloc_kernel
from sensord.noise.agc import LOUD
from sensord.noise.background import shape as shapes
from sensord.noise.background.gate import RECENT, SUSPECT
from sensord.noise.background.memory import ChannelState, Memory
from sensord.noise.background.scatter import MEDIAN_SQUARE, WIDEST
from sensord.noise.coherence import transmitter_snr
from sensord.noise.outlook import Outlook
from sensord.noise.survey import STANDING_SNR

_SHAPE_ERROR = 0.1
"""Of an assigned shape's sub-bands and coherences: twice the test receiver's own coherence."""
_OVER_SURVEY = 2.5
"""Four times the survey's largest error. A signal has begun in such a channel since the survey."""
_USUAL_WANDER = 0.05**2
"""0.2 dB, a tenth of a dongle's hops. It is assumed while there are too few windows to tell."""


def start(memory: Memory, matrices: Samples, bands: Floats, outlook: Outlook) -> None:
    """From windows that do not overlap."""
    channels, powers = memory.channels, np.diagonal(matrices, axis1=2, axis2=3).real.astype(float)
    alive, window = (powers > 1e-30) & (powers < 1e30), channels["noise"]["window"][0]
    live = alive[alive.sum(axis=2).argmax(axis=0), np.arange(len(channels))]
    usable = (alive == live).all(axis=2) & live.any(axis=1)
    # A single dip of the whole band under the survey's floor is not where the noise rests.
    low = powers[..., outlook.antenna] < np.exp(-WIDEST) * outlook.power
    if 0 < 2 * len(dip := np.flatnonzero(low.mean(axis=1) > 1 / 2)) < len(low) > np.ptp(dip) * 2:
        usable[max(dip[0] - 1, 0) : dip[-1] + 2] = False
    levels = np.log(np.where(usable, _mean(powers, alive, axis=2), np.nan))
    quiet, assigned = np.zeros(levels.shape, bool), {}
    standing, faint = note_standing(memory, outlook), channels["faint"]
    for index in np.flatnonzero(usable.any(axis=0)).tolist():
        antennas = np.flatnonzero(live[index])
        samples = window * len(antennas)
        chosen = _lowest_cluster(levels[:, index], bands[:, index], samples, faint[index])
        mean = matrices[chosen, index].mean(axis=0, dtype=complex)[np.ix_(antennas, antennas)]
        heard, wave = over_survey(mean, antennas, window * chosen.sum(), outlook, index)
        margin = min(outlook.snr[index] / 2, 2 * outlook.error[index])
        if (standing[index] and heard > 1 + margin) or heard > _OVER_SURVEY or wave:
            assigned[index] = antennas, mean.diagonal().real / (rise := max(heard, 1 + wave))
            channels[index]["gate"]["rises"] = np.log(rise)
        else:
            quiet[:, index] = chosen

    residuals = np.where(quiet, levels - _mean(levels, quiet, axis=0), np.nan)
    band = _mean(residuals, quiet, axis=1)
    learn_windows(memory, matrices, bands, band, quiet)
    for index, (antennas, own) in assigned.items():
        _assign(memory, index, antennas, own, quiet.sum(axis=0) > 0)
    _start_level(memory, residuals, band)


def note_standing(memory: Memory, outlook: Outlook) -> Mask:
    memory.channels["faint"] = (outlook.snr > STANDING_SNR) & (outlook.snr < np.exp(LOUD))
    return outlook.snr > STANDING_SNR


def over_survey(
    matrix: Samples, live: NDArray[np.intp], samples: float, outlook: Outlook, index: int
) -> tuple[float, float]:
    """The power of a channel's ``live`` antennas over the floor, and the SNR of any wave in it."""
    heard = matrix.diagonal().real[abs(live - outlook.antenna).argmin()] / outlook.power[index]
    return heard, transmitter_snr(matrix, samples, outlook.spurs[index])


def _lowest_cluster(levels: Reals, bands: Floats, samples: float, faint: bool) -> Mask:
    """It is as wide as Gaussian noise scatters, or as wander goes if no ``faint`` signal is on."""
    ranked = np.argsort(levels)[: np.isfinite(levels).sum()]
    lowest = ranked[int(len(ranked) >= RECENT)]  # one low window may be a glitch
    sigma = np.sqrt((1 + 2 * np.sum(abs(BANDS_TO_LAGS @ bands[lowest]) ** 2)) / samples)
    above = levels - levels[lowest]
    near = abs(above) < max(WIDEST, 2 * SUSPECT * sigma)
    if not faint and _change(np.where(near, above, np.nan), 0) > 2 * MEDIAN_SQUARE * sigma**2:
        return np.asarray(near)
    return np.asarray(
        abs(above - np.median(above[abs(above) < (SUSPECT + 1) * sigma])) < SUSPECT * sigma
    )


def _assign(memory: Memory, index: int, live: NDArray[np.intp], powers: Reals, known: Mask) -> None:
    """The antennas share their noise as they do in the ``known`` channels, if there are any."""
    at, shape = np.ix_(live, live), memory.channels[index]["noise"]
    others = memory.stacks[known, shapes.NOISE][:, at[0], at[1]]
    alike = [n / n.trace().real * powers.sum() for n in others if n.diagonal().all()]
    memory.stacks[index, shapes.NOISE][at] = np.mean(alike or [np.diag(powers)], axis=0)
    shape["weight"], shape["assigned"] = _SHAPE_ERROR**-2, True
    shape["band_spread"] = 1 + _SHAPE_ERROR**2 * shape["window"] * len(live) / BAND_VARIANCE
    shape["coherence_spread"] = 1 + _SHAPE_ERROR**2 * shape["window"]


def _start_level(memory: Memory, residuals: Reals, band: Reals) -> None:
    """Measure the wander and the level's error. ``residuals`` are NaN outside the quiet windows."""
    common, count = memory.common[0], np.isfinite(residuals).sum(axis=1)
    series = np.where(count, band, np.nan), *(residuals.T - np.where(count > 1, band, 0))
    for part, values in zip([common, *memory.channels], series, strict=True):
        scatter, known = part["scatter"], values[np.isfinite(values)]
        default = _USUAL_WANDER * (part is common and count.max() > 2)
        scatter["below"] = known.var() if len(known) >= RECENT else default
        scatter["change"] = _change(values, default)
        scatter["below_weight"] = scatter["change_weight"] = max(len(known) / 2, RECENT)
    # That of the mean over the warm-up, and the drift from its start to its middle.
    error = common["band"]["sample_var"] / max(count.sum(), 1) + common["scatter"]["below"] / RECENT
    drift = common["drift"]["usual_slope"] * len(band) / 2
    common["drift"]["level_variance"] = error + drift**2


def _change(residuals: Reals, default: float) -> float:
    """The median square from one to the next, passing over NaN, if there are enough to tell."""
    squares = np.diff(residuals) ** 2
    return float(np.nanmedian(squares)) if np.isfinite(squares).sum() > 2 else default


def _mean(values: Reals, where: Mask, axis: int) -> Reals:
    return np.asarray(values.sum(axis, where=where) / where.sum(axis).clip(1))


@noalloc_kernel
def learn_windows(
    memory: Memory, matrices: Samples, bands: Floats, levels: Reals, quiet: Mask
) -> None:
    """Make each channel's shape anew from its ``quiet`` windows, at the band's ``levels``."""
    for index in range(len(memory.channels)):
        channel: ChannelState = memory.channels[index]
        shape, stack, fresh = channel.noise, memory.stacks[index], True
        for frame in range(len(matrices)):
            matrix, powers = matrices[frame, index], bands[frame, index]
            if quiet[frame, index] and shapes.admit(shape, stack, matrix, levels[frame]):
                work = stack[shapes.TREND], shape.band_trend
                shapes.compare(shape, stack, (matrix, powers), work, channel.reading)
                if fresh:
                    shapes.forget(shape, stack)
                shapes.learn(shape, stack, matrix, powers, levels[frame], channel.reading.coherence)
                shapes.refresh(shape, stack)
                shape.band_trend[:], stack[shapes.TREND][:], fresh = 0, 0, False
