"""Emitters, steady and bursty, some on the seams of the steps and some at a tuning's centre."""

import itertools
from dataclasses import dataclass
from functools import partial

import numpy as np
from msgspec.structs import replace
from scipy.signal import welch

from benchmarks.detection.bench import Figure
from benchmarks.scan import daemons
from sensord.report.figures import read_report
from sensord.sim import Air, Traffic
from tests.support.radios.dongle import Dongle, RtlTcp, ServerWithoutTestMode
from tests.support.scan import CENTER_HZ, emitter

SPACING_HZ = 25e3
FIRST_PASSES = 3
EMPTY_DB = 20
_REACH = 0.55
"""Of a channel's filter, in its widths."""
_TWO_SIDED = {"return_onesided": False, "detrend": False}
WINDOWS = 1200
"""Of each channel, so that one false alarm is far under 0.5%."""
KINDS = ("carrier", 10e3), ("fm", 12e3), ("qpsk-rrc", 16e3), ("fsk", 40e3), ("qpsk-rrc", 150e3)


@dataclass(frozen=True)
class Layout:
    span_hz: float = 20e6
    emitters: int = 30
    rate_hz: int = daemons.RATE_HZ

    def channels(self, window):
        return daemons.raster(
            CENTER_HZ, SPACING_HZ, round(self.span_hz / SPACING_HZ), window=window
        )

    @property
    def ranges(self):
        return [f"{CENTER_HZ:.0f}:{CENTER_HZ + self.span_hz:.0f}"]

    def scene(self, plan, seed):
        """A fifth lie on seams, and a fifth on centres. The SNRs are from 8 to 35 dB."""
        rng, fifth = np.random.default_rng(seed), self.emitters // 5
        seams = rng.permutation([step.low_hz for step in plan.steps[1:]])[:fifth]
        centers = [step.tunings[rng.integers(2)].center_hz for step in plan.steps]
        places = [*seams, *rng.permutation(centers)[:fifth]]
        for channel in rng.permutation(plan.channels[6:-6]):
            if all(abs(channel.center_hz - hz) > 0.1 * self.rate_hz for hz in places):
                places.append(channel.center_hz)
        emitters = []
        for index, (hz, (waveform, width_hz)) in enumerate(
            zip(places[: self.emitters], itertools.cycle(KINDS))
        ):
            on = round(rng.uniform(0.08, 0.4) * self.rate_hz)
            traffic = Traffic(on_samples=on, off_samples=2 * on) if index % 2 else None
            snr_db = rng.uniform(8, 35 if width_hz < 1e5 else 25)
            width_hz = min(width_hz, self.rate_hz / 16)
            emitters.append(emitter(hz, width_hz, snr_db, waveform, fill=1, traffic=traffic))
        return daemons.scene_of(emitters, seed, self.rate_hz)


def simulated(bench, layout=Layout(), window=1024):
    """It is not paced, so no status falls at a known pass, and the first passes count too."""
    config = daemons.in_memory(layout.channels(window), layout.rate_hz, ranges=layout.ranges)
    plan = daemons.plan_of(config)
    scene, passes = layout.scene(plan, bench.seed), _passes(bench, plan)
    with daemons.simulated(config, scene, (passes + 1) * plan.revisit_s) as daemon:
        late = daemons.last_status(daemon)
        daemon.process.join()
        return _figures("100 ms late", scene, None, late, daemon.history)


def in_real_time(name, make_radio, bench):
    layout, radio = Layout(), make_radio()
    radio.settings["sample_rate_hz"] = layout.rate_hz
    config = daemons.on_stand_in(radio, layout.channels(256), ranges=layout.ranges)
    plan = daemons.plan_of(config)
    scene = layout.scene(plan, bench.seed)
    with daemons.in_real_time(config, radio, scene) as daemon:
        early = daemons.after_passes(daemon, FIRST_PASSES)
        late = daemons.after_passes(daemon, _passes(bench, plan))
        daemon.stop()
        return _figures(name, scene, early, late, daemon.history)


def _passes(bench, plan):
    each = plan.steps[0].dwell_s / plan.channels[0].window_s
    return FIRST_PASSES + max(round(bench.windows(WINDOWS) / each), 4)


def empty_channels(scene, centers_hz):
    """Those in which the clean waveforms, skirts and all, stay `EMPTY_DB` under the noise."""
    rate_hz, snr = scene.sample_rate_hz, np.zeros(len(centers_hz))
    for sent in scene.emitters:
        alone = replace(scene, emitters=(replace(sent, offset_hz=0, traffic=None),))
        clean = Air(alone).signal(0, 1 << 17)[0]
        hz, density = map(
            np.fft.fftshift, welch(clean, rate_hz, "blackmanharris", 2048, **_TWO_SIDED)
        )
        offsets_hz = centers_hz - CENTER_HZ - sent.offset_hz
        low, high = (
            np.interp(
                offsets_hz + side * _REACH * SPACING_HZ, hz, np.cumsum(density) * rate_hz / 2048
            )
            for side in (-1, 1)
        )
        snr += (high - low) * rate_hz / SPACING_HZ
    return snr < 10 ** (-EMPTY_DB / 10)


def _seconds(status):
    return np.array([(channel.observed_s, channel.occupied_s) for channel in status.channels]).T


def _figures(name, scene, early, late, history):
    observed, occupied = _seconds(late) - (_seconds(early) if early else 0)
    occupancy, centers = occupied / observed, np.array([c.center_hz for c in late.channels])
    heard, empty = read_report(history).heard.found.emitters, empty_channels(scene, centers)
    in_channel = listed = single = 0
    others = set(heard)
    for sent in scene.emitters:
        hz, width_hz = CENTER_HZ + sent.offset_hz, sent.bandwidth_hz
        own = occupancy[abs(centers - hz) <= SPACING_HZ / 2].max()
        in_channel += 0.1 < own < 0.7 if sent.traffic else own > 0.95
        rows = [row for row in heard if abs(row.center_hz - hz) < width_hz / 10]
        listed += bool(rows)
        single += not sent.traffic and sum(row.count for row in rows) == 1
        others -= {max(rows, key=lambda row: row.on_air_s, default=None)}
    count, steady = len(scene.emitters), sum(not sent.traffic for sent in scene.emitters)
    signals = sum(row.count for row in heard)
    worst = f"of {empty.sum()}, after {late.scan.passes} passes; mean {occupancy[empty].mean():.3%}"
    worst += f"; {late.samples.dropped:,} samples lost" * bool(late.samples.dropped)
    stray = f"of {signals:,}, in {len(others)} rows"
    return [
        Figure(
            f"{name}: emitters that occupy their channel", in_channel / count, "%", "at least", 1
        ),
        Figure(f"{name}: emitters listed at their frequency", listed / count, "%", "at least", 1),
        Figure(
            f"{name}: the busiest empty channel",
            occupancy[empty].max(),
            "%",
            "at most",
            0.005,
            worst,
        ),
        Figure(f"{name}: steady emitters that are one signal", single / steady, "%"),
        Figure(
            f"{name}: signals in other rows", sum(x.count for x in others), "signals", detail=stray
        ),
    ]


CASES = [
    simulated,
    partial(in_real_time, "rtlsdr", Dongle),
    partial(in_real_time, "rtl_tcp", RtlTcp),
    partial(in_real_time, "rtl_tcp, no test mode", partial(ServerWithoutTestMode, daemons.RATE_HZ)),
]
