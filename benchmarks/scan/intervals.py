"""Whether the status's interval holds the occupancy of all the time, most of which is not heard."""

from functools import partial

import numpy as np

from benchmarks.detection.bench import Figure
from benchmarks.scan import daemons
from sensord.sim import Traffic
from tests.support.scan import CENTER_HZ, emitter

SPACING_HZ, CHANNELS, EVERY = 25e3, 800, 3
BURSTS_S = 0.1, 30.0
"""The channels' mean bursts lie evenly between these, on a log scale."""


def coverage(passes, bench):
    rng, rate = np.random.default_rng([bench.seed, passes]), daemons.RATE_HZ
    config = daemons.in_memory(daemons.raster(CENTER_HZ, SPACING_HZ, CHANNELS))
    plan = daemons.plan_of(config)
    emitters = []
    for channel in plan.channels[::EVERY]:
        on, duty = rate * np.exp(rng.uniform(*np.log(BURSTS_S))), rng.uniform(0.05, 0.7)
        off = on * (1 - duty) / duty
        start = 0 if rng.random() < duty else round(rng.exponential(off))
        timing = {
            "traffic": Traffic(on_samples=round(on), off_samples=round(off)),
            "start_sample": start,
        }
        emitters.append(emitter(channel.center_hz, SPACING_HZ, rng.uniform(3, 15), **timing))
    scene, seconds = (
        daemons.scene_of(emitters, bench.seed),
        max(bench.windows(passes), 3) * plan.revisit_s,
    )
    with daemons.simulated(config, scene, seconds) as daemon:
        status = daemons.last_status(daemon)

    total, truth = round(seconds * rate), dict.fromkeys(emitters, 0.0)
    for burst in scene.bursts(total):
        truth[burst.emitter] += (burst.end_sample - burst.start_sample) / total
    shares = np.array([*truth.values()])
    low, high = np.array([channel.interval for channel in status.channels[::EVERY]]).T
    held = np.mean((low <= shares + 1e-9) & (shares - 1e-9 <= high))
    name = f"{status.scan.passes} passes: channels whose interval holds the truth"
    detail = f"of {len(shares)}; the median is {np.median(high - low):.0%} wide"
    return [
        Figure(name, held, "%", "at least", 0.9, detail),
        Figure(name, held, "%", "at most", 0.99),
    ]


CASES = [partial(coverage, 8), partial(coverage, 30)]
