"""Errors against the Cramér-Rao bound, and against the error that is stated."""

from functools import partial

import numpy as np

from benchmarks.bearings.waves import LEAD, RATE_HZ, WINDOW, Burst, Circle, detect, on_air
from benchmarks.detection.bench import Bench, Figure

BURSTS = 20
"""In one scene, which has one heading."""

# The options of `detect`, what it finds, and a burst's length, width and places.
KINDS = {
    "events, whole band": ({}, "events", 8 * WINDOW, RATE_HZ, [0.0]),
    "events, 4 channels": ({"channels": 4}, "events", 48 * WINDOW, RATE_HZ / 4, [-375e3, 125e3]),
    "signals": ({"signals": True}, "signals", 64 * WINDOW, RATE_HZ / 10, [-3e5, -1e5, 2e5, 4e5]),
}


def against_bound(kind: str, snr_db: float, bench: Bench) -> list[Figure]:
    options, attribute, length, width_hz, places = KINDS[kind]
    rng = np.random.default_rng([bench.seed, list(KINDS).index(kind), round(snr_db) + 100])
    rows, total = [], 0
    for _ in range(max(bench.windows(400 // BURSTS), 1)):
        circle, bursts = Circle(rng.uniform(0, 360)), []
        for n in range(BURSTS):
            start = LEAD + n * (length + 40 * WINDOW) + int(rng.integers(WINDOW))
            bearing_deg, offset_hz = rng.uniform(0, 360), places[n % len(places)]
            response = circle.response(bearing_deg, offset_hz)
            bursts.append(Burst(start, length, bearing_deg, response, snr_db, offset_hz, width_hz))
        found = getattr(detect(on_air(bursts, rng), circle.table, **options), attribute)
        total += len(bursts)
        for burst in bursts:
            if (match := burst.among(found)) and match.bearing_deg is not None:
                rows.append((burst.error_deg(match), burst.bound_deg, match.bearing_error_deg))
    errors, bounds, stated = np.array(rows).T
    name, ratio = f"{kind}, {snr_db:+g} dB", np.sqrt(np.mean((errors / bounds) ** 2))
    covered = np.mean(abs(errors) <= 2 * stated)
    detail = f"{np.sqrt(np.mean(errors**2)):.2g}° RMS, {total} bursts"
    return [
        Figure(f"{name}: RMS error over the bound", ratio, "%", "at most", 1.3, detail),
        Figure(f"{name}: null or not found", 1 - len(rows) / total, "%", "at most", 0.03),
        Figure(f"{name}: within two stated errors", covered, "%", "at least", 0.9),
        Figure(f"{name}: within two stated errors", covered, "%", "at most", 0.99),
    ]


CASES = [partial(against_bound, kind, snr_db) for kind in KINDS for snr_db in (-10, 0, 10, 30)]
