"""Many transmitters at once, and what spoils a bearing: reflections, and errors of phase."""

import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.bearings.waves import (
    ANTENNAS,
    CENTER_HZ,
    LEAD,
    RADIUS_M,
    RATE_HZ,
    WINDOW,
    Burst,
    Circle,
    detect,
    on_air,
)
from benchmarks.detection.bench import Bench, Figure

CHANNELS = 16
LENGTH = 8 * WINDOW


def sixteen(kind: str, bench: Bench) -> list[Figure]:
    """They fill 60% of neighbouring channels, at 0 to 20 dB, and are all on together."""
    rng, width_hz = np.random.default_rng([bench.seed, 16]), RATE_HZ / CHANNELS
    errors, total = [], 0
    for _ in range(max(bench.windows(10), 1)):
        circle, bursts = Circle(rng.uniform(0, 360)), []
        for offset_hz in (np.arange(CHANNELS) + 0.5) * width_hz - RATE_HZ / 2:
            bearing_deg, start = rng.uniform(0, 360), 2 * LEAD + int(rng.integers(LEAD // 2))
            wave = bearing_deg, circle.response(bearing_deg, offset_hz), rng.uniform(0, 20)
            length = 2 * LEAD + int(rng.integers(LEAD // 2))
            bursts.append(Burst(start, length, *wave, offset_hz, 0.6 * width_hz))
        options = {"channels": CHANNELS} if kind == "events" else {"signals": True}
        found = getattr(detect(on_air(bursts, rng, LEAD), circle.table, **options), kind)
        for burst in bursts:
            if match := burst.among(found):
                errors.append(np.inf if match.bearing_deg is None else abs(burst.error_deg(match)))
            total += 1
    name = f"16 at once, as {kind}: each within 1° of its own bearing"
    detail = f"{len(errors)} of {total} found, the worst {max(errors):.2g}° out"
    return [Figure(name, np.less(errors, 1).sum() / total, "%", "at least", 1, detail)]


def _bursts(circle: Circle, snr_db: float, echo: float, rng: np.random.Generator, count: int):
    for n in range(count):
        bearing_deg, elsewhere_deg = rng.uniform(0, 360, 2)
        reflected = echo * np.exp(2j * np.pi * rng.random()) * circle.response(elsewhere_deg)
        response = circle.response(bearing_deg) + reflected
        yield Burst(LEAD + 3 * n * LENGTH, LENGTH, bearing_deg, response, snr_db)


def _miscabled(rng: np.random.Generator, gain_db: float = 0.0) -> Circle:
    phases, gains = rng.normal(0, np.radians(20), ANTENNAS), rng.normal(0, gain_db, ANTENNAS)
    return Circle(rng.uniform(0, 360), 10 ** (gains / 20) * np.exp(1j * phases))


def spoilt(cause: str, snr_db: float, bench: Bench) -> list[Figure]:
    """A reflection comes from any bearing, in any phase. Errors of phase are Gaussian."""
    rng, honest, null, total = np.random.default_rng([bench.seed, len(cause)]), 0, 0, 0
    for _ in range(bench.windows(60)):
        reflection = cause == "a reflection 3 dB down"
        circle = Circle(rng.uniform(0, 360)) if reflection else _miscabled(rng)
        bursts = list(_bursts(circle, snr_db, 10 ** (-3 / 20) * reflection, rng, 12))
        events = detect(on_air(bursts, rng), circle.table).events
        for burst in bursts:
            if event := burst.among(events):
                total, null = total + 1, null + (event.bearing_deg is None)
                if event.bearing_deg is not None:
                    honest += abs(burst.error_deg(event)) <= 3 * event.bearing_error_deg
    name = f"{cause}, {snr_db:+g} dB: null or within 3 errors"
    detail = f"{null / total:.0%} of {total} are null"
    return [Figure(name, (honest + null) / total, "%", "at least", 0.9, detail)]


def calibrated(bench: Bench) -> list[Figure]:
    """``sensord calibrate`` hears 0.2 s of one transmitter at 10 dB. The others are at 0 dB."""
    rng, errors = np.random.default_rng([bench.seed, 20]), []
    for _ in range(max(bench.windows(10), 1)):
        circle, known_deg = _miscabled(rng, gain_db=1.0), rng.uniform(0, 360)
        reference = Burst(LEAD, 200_000, known_deg, circle.response(known_deg, 1e5), 10, 1e5, 25e3)
        with TemporaryDirectory() as name:
            folder = Path(name)
            np.save(folder / "known.npy", on_air([reference], rng))
            (folder / "roof.toml").write_text(
                f'[array]\nlayout = "circular"\nradius_m = {RADIUS_M}\n'
                f"heading_deg = {circle.heading_deg}\n"
            )
            words = f"calibrate roof.array known.npy --config roof.toml --bearing {known_deg}"
            words += f" --sample-rate {RATE_HZ} --center {CENTER_HZ} --antennas {ANTENNAS}"
            command = [sys.executable, "-m", "sensord", *words.split()]
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
            bursts = list(_bursts(circle, 0, 0, rng, 20))
            table = circle.table | {"calibration": folder / "roof.array"}
            events = detect(on_air(bursts, rng), table).events
        for burst in bursts:
            event = burst.among(events)
            errors.append(np.inf if event.bearing_deg is None else abs(burst.error_deg(event)))
    detail = f"{np.sqrt(np.mean(np.square(errors))):.2g}° RMS, the worst {max(errors):.2g}°"
    share = np.mean(np.less(errors, 1))
    return [
        Figure("errors of 20° and 1 dB, calibrated: within 1°", share, "%", "at least", 1, detail)
    ]


CAUSES = "a reflection 3 dB down", "phase errors of 20°"
CASES = [
    *(partial(sixteen, kind) for kind in ("events", "signals")),
    *(partial(spoilt, cause, snr_db) for cause in CAUSES for snr_db in (-10, 10)),
    calibrated,
]
