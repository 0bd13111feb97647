"""Memory over the whole range of an RTL-SDR, and recovery from unplugging one."""

import time
from collections import defaultdict

import numpy as np

from benchmarks.detection.bench import Figure
from benchmarks.rig import process_figure
from benchmarks.scan import daemons
from sensord.sim import Traffic
from tests.support.radios.dongle import Dongle
from tests.support.scan import CENTER_HZ, emitter

PASSES, DWELL_S, LATE_S = 5, 0.12, 0.02
"""A tuning keeps as much after a short visit as after a long one."""
EMITTERS = 200
ABSENT_S = 2.0


def memory(bench):
    """The first two passes visit each tuning once. A visit's buffers come and go, by 20 MB."""
    rng, high_hz = np.random.default_rng(bench.seed), 24e6 + bench.size * (1700e6 - 24e6)
    config = daemons.in_memory("", late_s=LATE_S, ranges=[f"24M:{high_hz:.0f}"], dwell_s=DWELL_S)
    traffic = None, Traffic(on_samples=50_000, off_samples=100_000)
    emitters = [
        emitter(hz, 100e3, rng.uniform(5, 25), traffic=traffic[index % 2])
        for index, hz in enumerate(rng.uniform(25e6, high_hz, bench.windows(EMITTERS)))
    ]
    with daemons.simulated(config, daemons.scene_of(emitters, bench.seed), 1e9, LATE_S) as daemon:
        samples = defaultdict(list)

        def done(status):
            if status.scan is None:  # the radio is not open yet
                return False
            samples[status.scan.passes].append(process_figure(daemon.process.pid, "VmRSS"))
            return status.scan.passes == PASSES

        status = daemons.status_when(daemon, done)
        sizes = [np.median(samples[passes]) for passes in range(PASSES)]
        peak = process_figure(daemon.process.pid, "VmHWM")
    detail = f"{status.scan.steps} steps, {status.signals.count:,} signals"
    each = f"the median in each pass: {', '.join(f'{size:.0f}' for size in sizes)}"
    return [
        Figure("The most resident memory", peak, "MB", "at most", 500, detail),
        Figure("Growth in the last two passes", sizes[-1] - sizes[-3], "MB", "at most", 5, each),
    ]


def unplugged(bench, rate_hz=daemons.RATE_HZ, **scan):
    """One channel in each of three steps, the last with a steady emitter."""
    radio, places = Dongle(), [CENTER_HZ + n * 5e6 for n in range(3)]
    radio.settings["sample_rate_hz"] = rate_hz
    channels = (daemons.toml("[[channels]]", center_hz=hz, bandwidth_hz=50e3) for hz in places)
    config = daemons.on_stand_in(radio, "".join(channels), **scan)
    scene = daemons.scene_of([emitter(places[-1], 50e3, 10)], bench.seed, rate_hz)
    with daemons.in_real_time(config, radio, scene) as daemon:
        daemons.after_passes(daemon, 1)
        radio.become("absent")
        lost = daemons.status_when(daemon, lambda status: status.source.state == "lost")
        time.sleep(ABSENT_S * bench.size)
        radio.become("working")
        plugged_s = time.time()
        back = daemons.status_when(daemon, lambda status: status.healthy)
        last = daemons.after_passes(daemon, back.scan.passes + 2)
    known = sum(channel.state != "unknown" for channel in lost.channels)
    shares = [
        (b.occupied_s - a.occupied_s) / (b.observed_s - a.observed_s)
        for a, b in zip(lost.channels, last.channels, strict=True)
    ]
    return [
        Figure("Unplugged: channels that are not unknown", known / len(places), "%", "at most", 0),
        Figure("Plugged in again: healthy after", back.time_ns / 1e9 - plugged_s, "s"),
        Figure("The emitter's channel, from then on", shares[-1], "%", "at least", 0.95),
        Figure("The others", max(shares[:-1]), "%", "at most", 0.05),
    ]


CASES = [memory, unplugged]
