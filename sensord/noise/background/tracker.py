"""Each window's way through the background: measure it, and later learn from it.

A channel is measured against the level that the other channels show in the same window, as far as
the receiver is known to wander. With V the level's variance and wander, θ the variance of their
mean and d its rise,

    floor = level + V / (V + θ) min(d, 3.5 √(V + θ))

So fast changes of the whole band's noise drop out, while a larger rise reaches every channel.
"""

import math

import numpy as np

from sensord.frames import BANDS, Floats, Samples
from sensord.jit import Record, noalloc_kernel
from sensord.jit.records import Records
from sensord.noise import agc as agcs
from sensord.noise.background import band as bands
from sensord.noise.background import drift as drifts
from sensord.noise.background import gate as gates
from sensord.noise.background import jumps as jumping
from sensord.noise.background import scatter as scatters
from sensord.noise.background import shape as shapes
from sensord.noise.background.gate import HINDSIGHT, RECENT
from sensord.noise.background.memory import ChannelState, Common, Memory

_SETTLED_WEIGHT, _REFRESH_WINDOWS = 64, 13
"""Once N is the mean of so many, so many more change it by a twentieth of a window's scatter."""
_NEGLIGIBLE = 0.05
"""Distortion of this share of a channel's noise is under two standard deviations of a window."""


@noalloc_kernel
def track(
    memory: Memory, given: tuple[Samples, Floats, Floats], out: tuple[Samples, Floats, Records]
) -> None:
    """From matrices, sub-band powers and distortion, fill the parts of a `WhitenedFrames`."""
    (matrices, powers, distortion), (whitened, excess, fits) = given, out
    common, channels, stacks = memory.common[0], memory.channels, memory.stacks
    for frame in range(len(matrices)):
        learning, antennas = common.frames % common.stride == 0, 0
        common.frames += 1
        for index in range(len(channels)):
            at, channel, stack = (frame, index), channels[index], stacks[index]
            shape, reading, window = channel.noise, channel.reading, (matrices[at], powers[at])
            reading.usable = shapes.admit(shape, stack, matrices[at], common.drift.level)
            if reading.usable:
                shapes.compare(shape, stack, window, (whitened[at], excess[at]), reading)
                own = reading.sample_var + scatters.wander(channel.scatter, reading.sample_var)
                reading.variance = own * (1 + 1 / shape.weight)
            if reading.usable and distortion[frame]:
                # Clipping also suppresses what is weak, so a quiet channel is no exception.
                noise = reading.heard * math.exp(common.drift.level - reading.level)
                reading.usable = distortion[frame] <= max(
                    _NEGLIGIBLE * noise, reading.heard - noise
                )
            # Once a signal that turned the gain down has ended, even an assigned floor must follow.
            freed = common.agc.ducked and reading.level < common.agc.ceiling - agcs.LOUD / 2
            reading.known = reading.usable and (freed or not shape.assigned)
            antennas = max(antennas, shape.antennas * reading.usable)
        _read_band(common, channels, antennas, learning)
        for index in range(len(channels)):
            at, channel, slot = (frame, index), channels[index], common.windows % RECENT
            fits[at].noise = np.nan
            if channel.reading.usable:
                _fit(common, channel, whitened[at], fits[at])
            if learning:
                _keep(channel, slot, matrices[at], powers[at], memory.recent[index, slot])
            if learning and channel.reading.usable:
                _note(common, channel, stacks[index], (whitened[at], excess[at]), fits[at])
        if learning:
            _learn(common, channels, stacks, memory.recent)


@noalloc_kernel
def _read_band(common: Common, channels: Records, antennas: int, learning: bool) -> None:
    band, drift, agc = common.band, common.drift, common.agc
    bands.measure(band, channels["reading"], drift.level)
    common.kind, common.sigmas = jumping.NONE, 0.0
    common.floor_var = drifts.variance_at(drift, band.level)
    if band.members:
        common.wander, spare = scatters.wander(common.scatter, band.sample_var), not learning
        rise, last = band.level - drift.level, common.levels[(common.windows - 1) % RECENT]
        sigma = math.sqrt(band.sample_var + common.wander + common.floor_var)
        kind = jumping.explain(common.jumps, band, rise, last - drift.level, sigma, antennas, spare)
        most = agcs.highest_level(agc, drift.level, gates.SUSPECT * sigma, common.window_s)
        ended = agc.windows > 1 or band.highest < agc.ceiling - agcs.LOUD / 2
        recovers = agc.ducked and ended and band.featureless and drift.level < band.level < most
        common.kind, common.sigmas = jumping.JUMP if recovers else kind, rise / sigma


@noalloc_kernel
def _fit(common: Common, channel: ChannelState, whitened: Samples, fit: Record) -> None:
    band, shape, reading = common.band, channel.noise, channel.reading
    floor, floor_var, others = common.drift.level, common.floor_var, band.members - reading.member
    shared = 0.0
    if common.kind != jumping.NONE:
        # A channel that has not fallen as far as the band holds no signal for that.
        floor, floor_var = max(band.level, min(reading.level, floor)), band.sample_var
    elif others:
        rise = (band.members * band.level - reading.member * reading.level) / others - floor
        error, unsure = band.sample_var * band.members / others, floor_var + common.wander
        shared = unsure / (unsure + error)
        floor += shared * min(rise, gates.SUSPECT * math.sqrt(unsure + error))
        floor_var = unsure * (1 - shared)
    if shape.assigned:
        floor_var = min(shape.error**2 + floor_var, drifts.LOST)
    elif others:
        floor_var += reading.variance / (shape.weight + 1)
    wander = scatters.wander(channel.scatter, reading.sample_var)
    variance, reading.floor_var = reading.sample_var + wander + floor_var, floor_var

    gain = np.float32(math.exp(-floor))
    for row in range(shape.antennas):
        for col in range(shape.antennas):
            whitened[row, col] *= gain
    fit.antennas = 0 if channel.replaced or common.kind == jumping.UNSURE else shape.antennas
    fit.rise, fit.power = reading.level - floor, (reading.level - floor) / math.sqrt(variance)
    fit.unsteadiness, fit.floor_share = 1 + wander / reading.sample_var, floor_var / variance
    fit.coherence_scale = 1 / math.sqrt(shapes.coherence_variance(shape))
    fit.shape_unsteadiness, fit.shape_error = shape.unsteadiness, 1 / shape.weight
    fit.band_power, fit.jump = common.sigmas * (others > 0), common.kind != jumping.NONE
    fit.shared, fit.assigned, channel.replaced = shared, shape.assigned, False
    # The rise cannot give the signal's power, as whitening weights the antennas by their noise.
    fit.signal = reading.heard - reading.noise / gain
    fit.noise = reading.noise / gain if fit.antennas else np.nan


@noalloc_kernel
def _keep(channel: ChannelState, slot: int, matrix: Samples, powers: Floats, kept: Samples) -> None:
    channel.live[slot] = channel.noise.live * channel.reading.usable
    channel.levels[slot] = channel.reading.level
    channel.coherences[slot] = channel.reading.coherence
    for band in range(BANDS):
        channel.bands[slot, band] = powers[band]
    for row in range(len(matrix)):
        for col in range(len(matrix)):
            kept[row, col] = matrix[row, col]


@noalloc_kernel
def _note(
    common: Common, channel: ChannelState, stack: Samples, window: shapes.Window, fit: Record
) -> None:
    """How much a whitened window looks like a signal."""
    reading, scatter, rise = channel.reading, channel.scatter, float(fit.rise)
    in_shape = max(reading.in_space, reading.in_frequency)
    sigmas = float(fit.power) if fit.power <= gates.LOW else max(float(fit.power), in_shape)
    if common.kind == jumping.NONE and not fit.assigned:
        scatter.last = math.nan if channel.faint else scatter.last
        featureless = in_shape < gates.SUSPECT
        scatters.update(scatter, rise, reading.sample_var, reading.floor_var, featureless)
    trend = shapes.follow_trend(channel.noise, stack, window) if sigmas < gates.STRONG else 0.0
    # The receiver's slow wander is the whole band's. Were a channel's own let in, faint traffic
    # would raise its floor, the gaps would then read as wander, and more traffic would be let in.
    alone = common.band.members == reading.member
    sigma = math.sqrt(
        scatters.mean_variance(scatter, reading.sample_var, alone) + reading.floor_var
    )
    gates.note(channel.gate, common.windows % RECENT, rise, sigmas, sigma, trend > gates.TREND)
    channel.gate.held_s += common.window_s


@noalloc_kernel
def _follow_band(common: Common) -> float:
    """Note the band's level. If the floor moves to it, return the higher of the two, else NaN."""
    band, drift, gate, now = common.band, common.drift, common.gate, common.windows % RECENT
    before, noise = drift.level, band.sample_var + common.wander
    rise, common.levels[now] = band.level - before, band.level
    lasting = scatters.mean_variance(common.scatter, band.sample_var, True) + common.floor_var
    gates.note(gate, now, rise, common.sigmas, math.sqrt(lasting), False)
    agcs.note(common.agc, band.highest, min(band.level, before), common.window_s)
    jumps, kind, agc_acts = common.jumps, common.kind, common.agc.left_s > 0
    if jumping.advance(jumps, kind, rise, common.sigmas, agc_acts, gate.low, common.window_s):
        # A jump may come within the window, which then shows only a part of it.
        level = before + jumps.depth if kind == jumping.RETURN else band.level
        partial = (rise / 4 if kind == jumping.JUMP else level - band.level) ** 2
        drifts.place(drift, level, min(2 * noise + partial, drifts.LOST))
        gates.reset(gate)
        return max(before, level)
    if band.members:
        drifts.watch_edges(drift, band.level, noise)
        scatters.update(common.scatter, rise, band.sample_var, common.floor_var, band.featureless)
    return math.nan


@noalloc_kernel
def _has_changed(common: Common, channel: ChannelState, highest: float) -> bool:
    """Whether the noise is no longer what was learnt, so that this window is a better guess.

    It has fallen where the band has not, as when a signal that was taken for noise leaves. Or the
    floor has just moved, up to ``highest``, and a part of the noise such as a spur has stayed.
    """
    reading, gate = channel.reading, channel.gate
    if gate.low >= gates.FALL_WINDOWS or channel.noise.calibrated:  # whose spurs stay
        return gate.low >= gates.FALL_WINDOWS
    was_quiet = gate.held_s < (gates.FALL_WINDOWS + 2) * common.window_s
    if math.isnan(highest) or not (was_quiet or reading.member):
        return False
    no_louder = reading.level < highest + gates.SUSPECT * math.sqrt(reading.variance)
    fell = common.sigmas < -gates.STRONG  # which no signal causes, so less evidence will do
    misshapen = max(reading.in_space, reading.in_frequency) > (1 if fell else gates.SUSPECT)
    changed = no_louder and (misshapen or not reading.member)
    return changed and (was_quiet or common.kind == jumping.FALL)


@noalloc_kernel
def _learn(common: Common, channels: Records, stacks: Samples, recent: Samples) -> None:
    if 2 * channels["faint"].sum() > len(channels):
        common.scatter.last = math.nan
    highest = _follow_band(common)
    now, then = common.windows % RECENT, (common.windows - HINDSIGHT) % RECENT
    count, total, sample_var = 0, 0.0, 0.0
    for index in range(len(channels)):
        channel: ChannelState = channels[index]
        shape, stack, slot = channel.noise, stacks[index], then
        if not channel.reading.usable:
            continue
        if _has_changed(common, channel, highest):
            shapes.forget(shape, stack)
            gates.reset(channel.gate)
            slot = now
        elif (
            not (gates.passes(channel.gate, then) and gates.passes(common.gate, then))
            or channel.live[then] != shape.live
        ):
            continue
        elif shape.assigned:
            shapes.forget(shape, stack)
        else:
            count, total = count + 1, total + channel.levels[then]
            sample_var += channel.reading.sample_var
        channel.gate.held_s = 0.0
        matrix, powers = recent[index, slot], channel.bands[slot]
        shapes.learn(shape, stack, matrix, powers, common.levels[slot], channel.coherences[slot])
        if shape.weight < _SETTLED_WEIGHT or common.windows % _REFRESH_WINDOWS == 0:
            shapes.refresh(shape, stack)
    if common.stale:
        common.stale -= 1
    elif count:
        drifts.update(common.drift, total / count, sample_var / count**2 + common.wander, HINDSIGHT)
    drifts.predict(common.drift, common.wander)
    common.windows += 1
