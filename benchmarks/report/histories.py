"""Long histories of made-up traffic, written through the real store."""

import itertools
from contextlib import closing
from pathlib import Path

import numpy as np

from sensord.config.plans import PRESETS
from sensord.dsp.spectrum import BINS, NOISE_BANDWIDTH
from sensord.frames import (
    Channel,
    ChannelGroup,
    Findings,
    Sought,
    StreamInfo,
    Tuning,
)
from sensord.history import pruning
from sensord.history.meter import Reading
from sensord.history.page import EventRow, Page, Reception, SignalRow, Tally
from sensord.history.run import SECOND_NS, Run
from sensord.history.spectra import Setting, SpectrumPeriods
from sensord.history.store import Store
from sensord.scan.tuning.stream import ScanInfo

START_S = 1_772_409_600
INFO = StreamInfo(antennas=5, sample_rate_hz=2.4e6, center_hz=433.92e6, simulated=True)
RECEPTION = Reception(INFO.tuning)
ENDS = (0, -1), (-1, 1)
"""The first channel's lower edge, and the last one's upper."""
MINUTE = 60 * INFO.sample_rate_hz
FLOOR = np.full(BINS, 1e-6 * BINS / NOISE_BANDWIDTH)
"""The density of the noise in `look_at`."""


def new_run() -> Run:
    return Run.describe("benchmark", "sim", INFO, {"detector": "cm-lstm", "false_alarm": 1e-3}, 60)


def raster(channels: int) -> ChannelGroup:
    width = INFO.sample_rate_hz / channels
    centers = 432.72e6 + (np.arange(channels) + 0.5) * width
    return ChannelGroup.of(
        [Channel(f"ch{k:02}", hz, width) for k, hz in enumerate(centers.tolist())]
    )


def tally(run: Run, group: ChannelGroup, start_ns: int, share, rng, length_s: int = 60) -> Tally:
    """Floors differ by 1 dB from channel to channel."""
    observed = np.full(len(share), length_s * INFO.sample_rate_hz)
    conditions = np.array([0 * observed, observed, observed * rng.normal(-70, 1, len(share))])
    span, sums = (start_ns, start_ns + length_s * SECOND_NS), np.array([observed, observed * share])
    return Tally(run, RECEPTION, group, *span, sums, conditions, int(observed[0]))


def signals(run: Run, start_ns: int, count: int, rng) -> list[SignalRow]:
    """A minute of bursts from 200 emitters."""
    centers = 432.72e6 + 12e3 * (rng.integers(200, size=count) + 0.5) + rng.normal(0, 400, count)
    widths, snrs = 8e3 * rng.lognormal(0, 0.1, count), rng.uniform(0, 30, count)
    starts = start_ns + np.sort(rng.integers(59 * SECOND_NS, size=count))
    rows = zip(starts.tolist(), snrs.tolist(), centers.tolist(), widths.tolist(), strict=True)
    return [
        SignalRow(
            *(run, RECEPTION, 0, at_ns, 20_000, snr, snr - 70, False),
            **{"number": number, "center_hz": center, "bandwidth_hz": width},
        )
        for number, (at_ns, snr, center, width) in enumerate(rows)
    ]


def fill(path: Path, days: int, channels: int, busy: int = 0, signals_a_minute: int = 0) -> int:
    """Return the bytes in use. There is a restart each day.

    The ``busy`` channels have traffic with a daily rhythm, and an event each minute. All have the
    false alarms of the default window and rate.
    """
    rng, group = np.random.default_rng(0), raster(channels)
    chosen = np.linspace(0, channels - 1, busy).astype(int)
    load, peak = rng.beta(0.4, 1.5, busy), rng.normal(14, 2.5, busy)
    windows = MINUTE / channels / 1024
    with closing(Store(path, new_run())) as store:
        for day in range(days):
            run, page = new_run(), Page()
            for minute in range(2, 1440):
                start_ns = (START_S + 86400 * day + 60 * minute) * SECOND_NS
                rhythm = np.exp(2 * (np.cos((minute / 60 - peak) * np.pi / 12) - 1))
                share = rng.poisson(1e-3 * windows, channels) / windows
                share[chosen] = np.minimum(load * rhythm * rng.gamma(2, 0.5, busy) + 5e-4, 1)
                page.tallies.append(tally(run, group, start_ns, share, rng))
                for row in chosen.tolist():
                    event = run, RECEPTION, 0, start_ns, int(60e6 * share[row]), 10.5, -59.5, False
                    page.events.append(EventRow(*event, channel=group.channels[row]))
                page.signals += signals(run, start_ns, signals_a_minute, rng)
                if minute % 60 == 59:
                    store.write(page)
                    page = Page()
        return pruning.size_bytes(store.db)


def fill_scan(path: Path, days: int) -> int:
    """The 8.33 kHz airband in 11 steps, with a restart each day. Return the bytes in use.

    One channel in 20 has traffic with a daily rhythm, and an event and a signal each minute. One
    step clips now and then, and each has its spectra.
    """
    rng, rate_hz = np.random.default_rng(0), INFO.sample_rate_hz
    plan = [Channel(*band, 256, 256) for band in PRESETS["airband-8.33"]]
    steps = []
    for rows in np.array_split(np.arange(len(plan)), 11):
        group = ChannelGroup.of([plan[row] for row in rows], plan)
        band = Sought(*(plan[rows[at]].center_hz + side * 25e3 / 6 for at, side in ENDS))
        tunings = [Tuning(sum(band[:2]) / 2 + shift, rate_hz) for shift in (-24e3, 24e3)]
        steps.append((group, [Reception(tuning, -30.0, band) for tuning in tunings]))
    info = ScanInfo.over(INFO, tuple(r.tuning for _, both in steps for r in both))
    busy = np.isin(np.arange(len(plan)), rng.choice(len(plan), len(plan) // 20, replace=False))
    load, peak = rng.beta(0.6, 2, len(plan)) * busy, rng.normal(14, 2.5, len(plan))
    settings = {"detector": "cm-lstm", "false_alarm": 1e-3, "signals": True}
    visits, heard, numbers = 9, 9 * 0.6 * rate_hz, itertools.count()
    with closing(Store(path, new_run())) as store:
        for day in range(days):
            run, page, spectra = (
                Run.describe("benchmark", "sim", info, settings, 60),
                Page(),
                SpectrumPeriods(),
            )
            for minute in range(2, 1440):
                at_ns = (START_S + 86400 * day + 60 * minute) * SECOND_NS
                rhythm = np.exp(2 * (np.cos((minute / 60 - peak) * np.pi / 12) - 1))
                share = load * rhythm * rng.gamma(2, 0.5, len(plan)) + 0.02 * busy
                share = np.minimum(share + rng.poisson(0.175, len(plan)) / 175, 1)
                for step, (group, receptions) in enumerate(steps):
                    reception, own = receptions[minute % 2], share[group.rows]
                    ones = np.ones(len(own))
                    sums = heard * np.array([ones, own])
                    floors = heard * rng.normal(-55, 0.2, len(own))
                    whole = (
                        sums,
                        np.array([visits * ones, heard * ones, floors]),
                        int(heard),
                        visits,
                    )
                    span = at_ns, at_ns + 60 * SECOND_NS
                    page.tallies.append(Tally(run, reception, group, *span, *whole))
                    clips = step == 3 and rng.random() < 0.02
                    page.clipped[run, reception, at_ns // SECOND_NS] = int(clips * 0.3 * rate_hz)
                    on_air = [
                        c for c, row in zip(group.channels, group.rows, strict=True) if busy[row]
                    ]
                    for channel, part in zip(on_air, own[busy[group.rows]].tolist(), strict=True):
                        start_ns = at_ns + int(rng.integers(50 * SECOND_NS))
                        row = run, reception, 0, start_ns, int(5.4e6 * part), 15.5, -39.5, False
                        band = {
                            "center_hz": channel.center_hz + rng.normal(0, 200),
                            "bandwidth_hz": 5e3,
                        }
                        page.events.append(EventRow(*row, channel=channel))
                        page.signals.append(SignalRow(*row, number=next(numbers), **band))
                    if minute % 15 == 14:
                        reading = look_at(reception.tuning, on_air, rng)
                        surveyed = Findings(
                            reception.tuning,
                            sought=reception.sought,
                            full_scale_dbm=-30.0,
                            floor=FLOOR,
                        )
                        spectra.survey(surveyed)
                        row = spectra.add(run, at_ns, reading, Setting.of(surveyed))
                        page.spectra[run, row.start_s, row.band] = row
                if minute % 60 == 59:
                    store.write(page)
                    page = Page()
        return pruning.size_bytes(store.db)


def look_at(tuning: Tuning, on_air: list[Channel], rng) -> Reading:
    powers = rng.gamma(8, 1e-6 / 8, (8, BINS)).astype(np.float32)
    places = [(c.center_hz - tuning.band_hz[0]) / tuning.sample_rate_hz * BINS for c in on_air]
    powers[:2, np.rint(places).astype(int)] *= 50
    return Reading(tuning, 0, 0, powers)
