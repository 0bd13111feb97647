"""Bursts that open a visit, against the same ones in its middle. The gain drifts meanwhile."""

from contextlib import closing
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_expit, logit

from benchmarks.detection.bench import Figure
from benchmarks.scan import daemons
from sensord.messages import Event, Signal
from sensord.sources.reading import read_blocks
from tests.support.scan import CENTER_HZ, LateRadio, emitter

SECONDS, LEARNING_S = 240, 10
STEPS_HZ, STEP_HZ = (CENTER_HZ, CENTER_HZ + 30e6), 1.6e6
SWEEP_DB = np.arange(-3, 4.0)


class Burst(NamedTuple):
    name: str
    channel_hz: float | None
    """None to look for signals."""
    width_hz: float
    length_s: float
    about_db: float
    """The SNRs lie around this."""
    at_once: int


def penalty(burst, bench):
    config, rate = _config(burst), daemons.RATE_HZ
    seconds, rng = LEARNING_S + bench.size * SECONDS, np.random.default_rng(bench.seed)
    length, trials = round(burst.length_s * rate), []
    for center_hz, first, end in _visits(config, seconds):
        low_hz = max(hz for hz in STEPS_HZ if hz < center_hz)
        places = low_hz + (np.arange(burst.at_once) + 0.5) * STEP_HZ / burst.at_once
        for hz in places + (burst.at_once > 1) * (burst.channel_hz or 0) / 2:
            for middle, start in enumerate((first, (first + end) // 2)):
                trials.append((hz, burst.about_db + rng.choice(SWEEP_DB), middle, start))
    emitters = [
        emitter(hz, burst.width_hz, snr_db, "noise", fill=0.9, bursts=spans)
        for hz, snr_db in sorted({trial[:2] for trial in trials})
        for spans in [tuple((t[3], t[3] + length) for t in trials if t[:2] == (hz, snr_db))]
    ]
    with daemons.simulated(config, daemons.scene_of(emitters, bench.seed), seconds) as daemon:
        daemons.last_status(daemon)
    kind = Event if burst.channel_hz else Signal
    ends = (m for m in daemon.seen if isinstance(m, kind) and m.kind == "end")
    heard_hz, starts, stops = np.array(
        [(m.center_hz, m.start_sample, m.end_sample) for m in ends]
    ).T
    found = np.array(
        [
            np.any(
                (abs(heard_hz - hz) < burst.width_hz / 2) & (starts < at + length) & (stops > at)
            )
            for hz, _, _, at in trials
        ]
    )
    opening_db, middle_db = _needed_db(*np.array(trials).T[1:3], found)
    detail = f"{opening_db:.1f} against {middle_db:.1f} dB for 90%, of {len(trials)} bursts"
    return [Figure(burst.name, opening_db - middle_db, "dB", "at most", 1, detail)]


def _config(burst):
    if burst.channel_hz is None:
        return daemons.in_memory("", ranges=[f"{hz:.0f}:{hz + STEP_HZ:.0f}" for hz in STEPS_HZ])
    count = round(STEP_HZ / burst.channel_hz)
    rasters = (daemons.raster(hz, burst.channel_hz, count, name=f"{hz:.0f}.") for hz in STEPS_HZ)
    return daemons.in_memory("".join(rasters))


def _visits(config, seconds):
    """The centre, start and end of each, which do not depend on what is on the air."""
    radio, visits = LateRadio(daemons.scene_of([], 0), seconds), []
    with closing(daemons.config_of(config).opener(radio.open)()) as hopper:
        for block in read_blocks(hopper):
            if block.samples.size and visits and visits[-1][2] == block.first_sample:
                visits[-1][2] = block.end_sample
            elif block.samples.size:
                visits.append([block.tuning.center_hz, block.first_sample, block.end_sample])
    return [visit for visit in visits[:-1] if visit[1] > LEARNING_S * daemons.RATE_HZ]


def _needed_db(snr_db, middle, found):
    """Where a logistic curve, fitted to each position, reaches 90%."""

    def needed(chosen):
        def misfit(curve):
            odds = logit(0.9) + curve[1] * (snr_db[chosen] - curve[0])
            return -log_expit(np.where(found[chosen], odds, -odds)).sum()

        return float(minimize(misfit, [snr_db.mean(), 1.0], method="Nelder-Mead").x[0])

    return needed(middle == 0), needed(middle == 1)


BURSTS = [
    Burst("An event of 120 ms in a channel of 25 kHz", 25e3, 25e3, 0.12, -9, 4),
    Burst("An event of 12 ms in a channel that fills its step", STEP_HZ, STEP_HZ, 0.012, -9, 1),
    Burst("A signal of 20 ms and 50 kHz", None, 50e3, 0.02, -6, 4),
]
CASES = [partial(penalty, burst) for burst in BURSTS]
