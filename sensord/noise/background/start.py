"""The first background, from the windows of the warm-up and the survey of the band.

A channel's noise is the mean of its quietest windows, unless the survey or their coherence shows
that even those hold a signal. Then it is assigned the survey's floor until the signal ends.
"""

import numpy as np
from numpy.typing import NDArray

from sensord.dsp.covariance import BAND_VARIANCE
from sensord.frames import CovarianceFrames, Floats, Mask, Reals, Samples
from sensord.jit import noalloc_kernel
from sensord.jit.records import Records
from sensord.noise.background import shape as shapes
from sensord.noise.background import warm_up
from sensord.noise.background.gate import RECENT
from sensord.noise.background.memory import ChannelState, Memory
from sensord.noise.background.warm_up import SHAPE_TOLERANCE
from sensord.noise.coherence import transmitter_snr
from sensord.noise.outlook import Outlook
from sensord.noise.survey import MOST_ERROR, STANDING_SNR

_ASSIGNED_WEIGHT = 100
"""In windows. An assigned shape is never learnt from: its error is in its spreads."""
_OVER_SURVEY = 2.5
"""A channel so far over the survey's floor holds a signal that began after the survey."""
_USUAL_WANDER = 0.05**2
"""Assumed of the band while there are too few windows to measure it."""


def start(memory: Memory, frames: CovarianceFrames, outlook: Outlook) -> None:
    """``frames`` are windows that do not overlap."""
    window = memory.channels["noise"]["window"][0]
    levels, live = warm_up.log_powers(frames.matrices)
    quiet, assigned = np.zeros(levels.shape, bool), {}
    standing = memory.channels["standing"] = outlook.snr > STANDING_SNR
    for index in np.flatnonzero(live.any(axis=1)).tolist():
        own, antennas = frames.matrices[:, index], np.flatnonzero(live[index])
        chosen = warm_up.lowest_cluster(
            levels[:, index], frames.bands[:, index], window * len(antennas), standing[index]
        )
        mean = own[chosen].mean(axis=0, dtype=np.complex128)[np.ix_(antennas, antennas)]
        powers = mean.diagonal().real
        heard = powers[abs(antennas - outlook.antenna).argmin()] / outlook.power[index]
        wave = transmitter_snr(mean, window * chosen.sum(), outlook.spurs[index])
        hidden = standing[index] and heard > 1 + min(outlook.snr[index] / 2, 2 * MOST_ERROR)
        if hidden or heard > _OVER_SURVEY or wave:
            rise = max(heard, 1 + wave)
            assigned[index] = antennas, powers / rise
            memory.channels[index]["gate"]["rises"] = np.log(rise)
        else:
            quiet[:, index] = chosen

    residuals = levels - warm_up.mean_of(levels, quiet, axis=0)
    band = warm_up.mean_of(residuals, quiet, axis=1)[:, 0]
    learn_windows(memory.channels, memory.stacks, frames.matrices, frames.bands, band, quiet)
    for index, (antennas, powers) in assigned.items():
        _assign(memory, index, antennas, powers, outlook.bands[index], quiet.sum(axis=0) > 0)
    memory.channels["noise"]["error"] = outlook.error
    _start_level(memory, np.where(quiet, residuals, np.nan), band)
    if not (outlook.opens_busy or (standing & (quiet.sum(axis=0) < len(quiet) / 2)).any()):
        memory.common["drift"]["level"] = warm_up.opening_level(frames, residuals, quiet, window)


def _assign(
    memory: Memory, index: int, live: NDArray[np.intp], powers: Reals, bands: Floats, known: Mask
) -> None:
    """The antennas share their noise as they do in the ``known`` channels, if there are any."""
    at, shape = np.ix_(live, live), memory.channels[index]["noise"]
    noise, others = np.diag(powers), memory.stacks[known, shapes.NOISE][:, at[0], at[1]]
    others = others[(np.diagonal(others, axis1=1, axis2=2).real > 0).all(axis=1)]
    if len(others):
        others = others / np.trace(others, axis1=1, axis2=2).real[:, np.newaxis, np.newaxis]
        noise = others.mean(axis=0) * powers.sum()
    memory.stacks[index, shapes.NOISE][at] = noise
    shape["bands"], shape["weight"], shape["assigned"] = bands, _ASSIGNED_WEIGHT, True
    shape["band_spread"] = 1 + SHAPE_TOLERANCE**2 * shape["window"] * len(live) / BAND_VARIANCE
    shape["coherence_spread"] = 1 + SHAPE_TOLERANCE**2 * shape["window"]


def _start_level(memory: Memory, residuals: Reals, band: Reals) -> None:
    """Measure the wander and the level's error. ``residuals`` are NaN outside the quiet windows."""

    def measure(scatter: np.void, values: Reals, default: float) -> None:
        known = values[np.isfinite(values)]
        scatter["below"] = known.var() if len(known) >= RECENT else default
        scatter["change"] = np.nan_to_num(warm_up.median_change(values), nan=default)
        scatter["below_weight"] = scatter["change_weight"] = max(len(known) / 2, RECENT)

    common, count = memory.common[0], np.isfinite(residuals).sum(axis=1)
    measure(common["scatter"], np.where(count, band, np.nan), _USUAL_WANDER * (count.max() > 2))
    evened = residuals - np.where(count > 1, band, 0)[:, np.newaxis]
    for channel, own in zip(memory.channels, evened.T, strict=True):
        measure(channel["scatter"], own, 0.0)
    # That of the mean over the warm-up, and the drift from its start to its middle.
    error = common["band"]["sample_var"] / max(count.sum(), 1) + common["scatter"]["below"] / RECENT
    common["drift"]["level_variance"] = (
        error + (common["drift"]["usual_slope"] * len(band) / 2) ** 2
    )


@noalloc_kernel
def learn_windows(
    channels: Records, stacks: Samples, matrices: Samples, bands: Floats, levels: Reals, quiet: Mask
) -> None:
    """Make each channel's shape anew from its ``quiet`` windows, at the band's ``levels``."""
    for index in range(len(channels)):
        channel: ChannelState = channels[index]
        shape, stack, fresh = channel.noise, stacks[index], True
        for frame in range(len(matrices)):
            matrix, powers = matrices[frame, index], bands[frame, index]
            if quiet[frame, index] and shapes.admit(shape, stack, matrix, levels[frame]):
                if fresh:
                    shapes.forget(shape, stack)
                else:
                    work = stack[shapes.TREND], shape.band_trend
                    shapes.compare(shape, stack, matrix, powers, *work, channel.reading)
                shapes.learn(shape, stack, matrix, powers, levels[frame], channel.reading.coherence)
                shapes.refresh(shape, stack)
                shape.band_trend[:], stack[shapes.TREND][:], fresh = 0, 0, False
