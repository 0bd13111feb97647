"""Random receivers and traffic, and what the network should make of each window."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.signal import lfilter

from sensord.dsp.covariance import BAND_VARIANCE, LAGS_TO_BANDS
from sensord.frames import CovarianceFrames, Floats, Mask, Reals, WhitenedFrames
from sensord.noise import survey_samples
from sensord.noise.background import Background
from sensord.noise.outlook import Outlook
from sensord.noise.survey import MOST_ERROR
from sensord_models.features import COHERENCE, SUB_BAND, Features
from sensord_models.training.draws import Component, band_lags, draw_frames, phasors

Choice = TypeVar("Choice")

_DB = math.log(10) / 10
_ANTENNAS = {1: 28, 2: 24, 3: 6, 4: 8, 5: 21, 8: 7, 12: 2.5, 16: 1.5, 24: 1, 40: 1}
_WINDOWS = {64: 8, 256: 17, 1024: 58, 4096: 11, 16384: 6}
_SHARES = {1: 70, 1 / 4: 12, 1 / 16: 12, 1 / 64: 6}
STRONG = 12.0  # a deflection that leaves no doubt
# The gaps between faint bursts set the thresholds. A wandering floor would then fire far more
# rarely than is allowed, so its idle windows count for less, which leaves room to find pulses.
_UNSTEADY_WEIGHT = 0.35
_JUMP_WEIGHT = 10.0  # a step of the gain spreads DC and spurs, and is rare
_CALIBRATION_WINDOWS, _FLOOR_WINDOWS = 600, 16
_COLD_WINDOWS, _COLD_WEIGHT = 4, 20  # the network has no past there, and meets few of them
_RATE_HZ = 1e6
_ADOPTED = 400  # windows, after which the background may take a faint signal for noise


@dataclass(frozen=True)
class Stream:
    """One channel's windows. A weight of 0 leaves a window out of the loss."""

    features: Floats
    occupied: Floats
    weight: Floats
    strong: Floats
    """1 where the signal is so strong that one window should start an event."""


@dataclass(frozen=True)
class DrawnReceiver:
    antennas: int
    window: int = 1024
    share: float = 1.0
    wander_db: float = 0.0
    hump: bool = False
    """A narrow part of the noise that comes and goes."""
    step_db: float = 0.0
    calibrated: bool = False
    spur: float = 0.0
    """Its power over the whole band's noise."""


@dataclass(frozen=True)
class DrawnTraffic:
    """Bursts and gaps of geometric length, in windows.

    Strength is a deflection: the standard deviations by which one window's matched statistic moves.
    Each burst draws its own from the range, evenly in decibels.
    """

    on: float
    off: float
    deflection: tuple[float, float]
    quiet: int = 300
    narrow: float = 0.0
    """The share of bursts that do not fill the channel."""
    returning: bool = False
    aligned: bool = False
    scattered: bool = False
    """Multipath gives each antenna its own amplitude."""


def draw_receiver(rng: np.random.Generator) -> DrawnReceiver:
    antennas = choose(rng, _ANTENNAS)
    unsteady = rng.random() < (0.35 if antennas == 1 else 0.15)
    step_db = rng.uniform(-3, 1.5 if antennas > 1 else 0) if rng.random() < 0.15 else 0.0
    return DrawnReceiver(
        antennas,
        max(choose(rng, _WINDOWS), 8 * antennas),
        choose(rng, _SHARES),
        log_uniform(rng, 0.1, 2.0) if unsteady else 0.0,
        rng.random() < (0.4 if unsteady else 0.06),
        step_db,
        rng.random() < 0.12,
        log_uniform(rng, 0.01, 0.1) if rng.random() < 0.25 else 0.0,
    )


def draw_traffic(rng: np.random.Generator, receiver: DrawnReceiver) -> DrawnTraffic | None:
    """Mostly at the edge of what can be found; sometimes strong, steady or absent."""
    hidden = receiver.antennas == 1 and receiver.wander_db > 0
    kinds = {"none": 8, "faint": 58, "pulses": 40 if hidden else 6, "mixed": 10, "strong": 12}
    lasting = 0 if receiver.hump else 70 if receiver.calibrated else 8
    kind = choose(
        rng, kinds | {"steady": 24 if receiver.antennas == 1 else 8, "faint and steady": lasting}
    )
    if kind == "none":
        return None
    if kind == "faint and steady":
        strength = log_uniform(rng, 2.7, 90) * receiver.antennas**0.12
        quiet = 0 if receiver.calibrated else int(rng.integers(50, 300))
        narrow = float(receiver.antennas == 1 or rng.random() < 0.5)
        return DrawnTraffic(
            2000, 200, (strength, strength), quiet, narrow, scattered=rng.random() < 0.3
        )
    if kind == "pulses":
        deflection = 3.0, log_uniform(rng, 8, 100)
        return DrawnTraffic(0.5, log_uniform(rng, 3, 40), deflection, quiet=9, aligned=True)
    on = log_uniform(rng, 5 if kind == "faint" and not hidden else 0.5, 150)
    if kind == "faint" and rng.random() < 0.3:
        on = log_uniform(rng, 12, 40)
    off = max(on, 5) * (log_uniform(rng, 0.6, 2) if rng.random() < 0.6 else rng.uniform(2, 20))
    quiet, zero_db = int(log_uniform(rng, 9, 500)), receiver.antennas * receiver.window**0.5
    if kind == "faint":
        middle = log_uniform(rng, 2, 5.5) * receiver.antennas**0.12
        factor = 1.0 if rng.random() < 0.6 else 1.5
        deflection = middle / factor, middle * factor
    elif kind == "mixed":
        deflection = 2.5, log_uniform(rng, 10, 1000)
    else:
        middle = zero_db * log_uniform(rng, 0.3, 3 if rng.random() < 0.6 else 1e4)
        deflection = middle, 1.5 * middle
    narrow = float(rng.choice([0, 0.5, 1], p=[0.7, 0.1, 0.2]))
    if kind == "steady":
        on, quiet, narrow = 2000, quiet * (rng.random() < 0.3), float(rng.random() < 0.5)
        least = 0.9 if quiet else 0.35
        strength = zero_db * log_uniform(rng, least, 12 if rng.random() < 0.8 else 1e3)
        deflection = strength, strength
    returning, aligned, scattered = rng.random(3) < [0.3, 0.5, 0.15]
    return DrawnTraffic(on, off, deflection, quiet, narrow, returning, aligned, scattered)


def draw_stream(
    rng: np.random.Generator, receiver: DrawnReceiver, traffic: DrawnTraffic | None, count: int
) -> Stream:
    """Draw ``count`` windows, and take them through the background and the features."""
    antennas, window = receiver.antennas, receiver.window
    lead = _CALIBRATION_WINDOWS if receiver.calibrated else _FLOOR_WINDOWS
    count += lead
    level = _level(rng, receiver, count)
    level[:lead] += rng.uniform(-1, 1) * _DB  # the gain has moved since, or the survey errs
    parts = [_hump(rng, receiver, count)] if receiver.hump else []
    parts += [_spur(rng, receiver, count)] if receiver.spur else []
    marked = np.full(count, antennas > 1)  # a signal would show in more than the power
    cover, deflection, age = np.zeros((3, count))
    if traffic:
        later = replace(traffic, quiet=traffic.quiet + lead)
        signal, cover, deflection, age = _bursts(rng, receiver, later, count)
        marked |= abs(signal.lags[:, 0]) > 0.3
        parts.append(signal)
    standing = bool(traffic and not traffic.quiet)
    frames = _whiten(draw_frames(rng, antennas, window, level, parts), receiver, lead, standing)
    cover, deflection, age, marked = cover[lead:], deflection[lead:], age[lead:], marked[lead:]

    features, fit = Features(1, antennas).extract(frames)[:, 0], frames.fit[:, 0]
    strong = deflection * cover > STRONG
    kept_out = (marked & (fit["floor_share"] > 0.3)) | (fit["assigned"] > 0)  # not taken for noise
    judged = (cover == 0) | (((cover == 1) & ((age < _ADOPTED) | kept_out)) | strong)
    if antennas == 1:
        # Traffic that the background took for wander must not teach that wander is traffic.
        judged &= (cover == 0) | (fit["unsteadiness"] < 2.5) | _shows(features, fit, 1.3)
    return label(features, fit, cover > 0, strong, judged, antennas == 1 and receiver.wander_db > 0)


def label(
    features: Floats, fit: NDArray[np.void], on: Mask, strong: Mask, judged: Mask, unsteady: bool
) -> Stream:
    """Of the ``judged`` windows, those count in which the background agrees with the truth.

    What it took for noise must not be labelled a signal, nor the other way round: the network
    would learn to know a spur by the way in which it steadies the other features.
    """
    assigned = fit["assigned"] > 0
    misshapen = features[:, [SUB_BAND, COHERENCE]].max(axis=1) > np.where(assigned, 1.2, 2)
    raised = fit["power"] > np.select([assigned, fit["antennas"] == 1], [2.3, 6], STRONG)
    refused = ~on & (misshapen | raised) & (fit["jump"] == 0)
    judged = judged & (fit["antennas"] > 0) & np.where(strong, _shows(features, fit, 2.3), ~refused)
    weight = np.where(~on & np.roll(strong, 1), 5.0, 1.0)  # let go at once
    weight[~on & (fit["jump"] > 0) & (fit["antennas"] > 1)] = _JUMP_WEIGHT
    weight[~on & unsteady] *= _UNSTEADY_WEIGHT
    weight[:_COLD_WINDOWS] *= _COLD_WEIGHT
    return Stream(features, *np.array([on, judged * weight, strong & judged], np.float32))


def _shows(features: Floats, fit: NDArray[np.void], sigmas: float) -> Mask:
    shaped = (features[:, SUB_BAND] > 1.05) | (features[:, COHERENCE] > 1)
    return np.asarray(shaped | (fit["power"] > sigmas))


def _whiten(
    frames: CovarianceFrames, receiver: DrawnReceiver, lead: int, standing: bool
) -> WhitenedFrames:
    """The first ``lead`` windows are noise: a calibration, or else what a survey would find.

    ``standing`` says that a signal is on from the window after them.
    """
    span, matrices, bands = receiver.window / receiver.share, frames.matrices, frames.bands
    background = Background(1, receiver.antennas, receiver.window, span / _RATE_HZ)
    noise, noise_bands = matrices[:lead].mean(axis=0), bands[:lead].mean(axis=0)
    if receiver.calibrated:
        background.calibrate(noise, noise_bands, np.array([lead]))
    else:
        end = lead + max(round(survey_samples(receiver.antennas, _RATE_HZ) / span), 1)
        first, power = CovarianceFrames(matrices[lead:end], bands[lead:end]), noise[:, 0, 0].real
        snr = (first.matrices[..., 0, 0].real.min(axis=0) / power - 1) * standing
        spurs, error = np.array([[receiver.spur / receiver.share], [MOST_ERROR]])
        background.start(first, Outlook(0, power, error, noise_bands, snr, spurs))
    return background.whiten(CovarianceFrames(matrices[lead:], bands[lead:]))


def _bursts(
    rng: np.random.Generator, receiver: DrawnReceiver, traffic: DrawnTraffic, count: int
) -> tuple[Component, Reals, Reals, Reals]:
    """The signal and, for each window, the share covered, the full deflection and the age."""
    antennas, window = receiver.antennas, receiver.window
    bursts = 8 + int(2 * count / (traffic.on + traffic.off))
    lengths = rng.exponential([traffic.off, traffic.on], (bursts, 2)) + np.array([0, 0.1])
    lengths[0, 0] = traffic.quiet
    edges = np.cumsum(np.ceil(lengths) if traffic.aligned else lengths)
    airtime = np.cumsum(np.diff(edges, prepend=0) * (np.arange(2 * bursts) % 2))
    cover = np.diff(np.interp(np.arange(count + 1), edges, airtime)).round(6)
    burst = (np.searchsorted(edges[::2], np.arange(count) + 1) - 1).clip(0)

    narrow = rng.random(bursts) < traffic.narrow
    width = np.where(narrow, rng.uniform(0, 0.9, bursts) ** 2, 1)
    lags = band_lags(rng.uniform(-0.5, 0.5, bursts) * (1 - width), width)
    steering = phasors(rng, bursts, antennas)
    if traffic.scattered:
        steering *= rng.rayleigh(size=steering.shape)
        steering /= np.sqrt(np.mean(abs(steering) ** 2, axis=1, keepdims=True))
    if traffic.returning:
        lags[:], steering[:] = lags[0], steering[0]
    # The deflection of a 0 dB signal has a part each from power, coherence and spectrum.
    unsteadiness = 1 + (2.5 * receiver.wander_db * _DB) ** 2 * window * antennas
    peak = (lags @ LAGS_TO_BANDS.T).real.max(axis=1)
    shape = antennas - 1 + peak**2 / BAND_VARIANCE
    gain = np.sqrt(window * antennas * (1 / unsteadiness + shape / (1 + 3 * receiver.hump)))
    low, high = np.log(traffic.deflection)
    deflection = np.exp(rng.uniform(low, high, bursts))
    snr = deflection / gain
    if antennas == 1 and receiver.wander_db:  # a faint burst cannot be told from such a floor
        clear_db = min(8 * receiver.wander_db, _most_wander_db(receiver) + 0.4)
        faint = ~narrow & (deflection < STRONG)
        snr[faint] = np.expm1(clear_db * _DB * rng.uniform(0.8, 1.5, faint.sum()))
    snr = snr[burst] * cover
    age = (np.arange(count) - edges[::2][burst]) * (cover > 0)
    return Component(snr, steering[burst], lags[burst]), cover, deflection[burst] * (cover > 0), age


def _level(rng: np.random.Generator, receiver: DrawnReceiver, count: int) -> Reals:
    """The log gain: a slow swing, a step, and on an unsteady receiver wander and jumps."""
    time = np.arange(count)
    period = max(2e7 * receiver.share / receiver.window * log_uniform(rng, 0.7, 3), 300)
    level_db = rng.uniform(0, 1.2) * np.sin(2 * np.pi * (time / period + rng.random()))
    level_db += receiver.step_db * (time > rng.integers(count))
    if receiver.wander_db:
        jumps = rng.standard_normal(count + 1)[np.cumsum(rng.random(count) < rng.uniform(0, 0.2))]
        mix = rng.uniform(0, 0.8)
        wander = mix * jumps + (1 - mix**2) ** 0.5 * _fluctuation(rng, count)
        skew, most_db = rng.uniform(0.01, 0.5) * rng.choice([-1, 1]), _most_wander_db(receiver)
        level_db += np.minimum(receiver.wander_db * np.expm1(skew * wander) / skew, most_db)
    return np.asarray(level_db * _DB)


def _most_wander_db(receiver: DrawnReceiver) -> float:
    """An AGC's hunting stays within about 2 dB. Noise of under one ADC step swings further."""
    return max(2.0, 2.2 * receiver.wander_db)


def _hump(rng: np.random.Generator, receiver: DrawnReceiver, count: int) -> Component:
    size = log_uniform(rng, 0.1, 1) / (receiver.window * receiver.antennas) ** 0.5
    snr = size * np.exp(rng.uniform(0.2, 0.7) * _fluctuation(rng, count))
    lags = band_lags(np.full(count, rng.random()), np.full(count, rng.uniform(0, 0.2)))
    return Component(snr, np.tile(phasors(rng, receiver.antennas), (count, 1)), lags)


def _spur(rng: np.random.Generator, receiver: DrawnReceiver, count: int) -> Component:
    lags = band_lags(np.full(count, rng.random()), np.zeros(count))
    steering = np.tile(phasors(rng, receiver.antennas), (count, 1))
    return Component(np.full(count, receiver.spur / receiver.share), steering, lags)


def _fluctuation(rng: np.random.Generator, count: int) -> Reals:
    """Unit variance, with a memory of up to some tens of windows."""
    pole = math.exp(-1 / log_uniform(rng, 0.3, 20))
    return np.asarray(lfilter([(1 - pole**2) ** 0.5], [1, -pole], rng.standard_normal(count)))


def choose(rng: np.random.Generator, weights: Mapping[Choice, float]) -> Choice:
    shares = np.array(list(weights.values()), float)
    return list(weights)[rng.choice(len(shares), p=shares / shares.sum())]


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())
