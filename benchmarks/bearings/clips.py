"""Clips from ``sensord detect --clips``: their samples, and what can be found in them again."""

import json
import subprocess
from collections import Counter
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import sigmf

import sensord
from benchmarks import recordings
from benchmarks.bearings.waves import CENTER_HZ, LEAD, RATE_HZ, Burst, Circle, on_air
from benchmarks.detection.bench import Bench, Figure

_MARGIN = round(0.01 * RATE_HZ)
_CHANNELS = 8


def clips_of(path: Path, folder: Path, output: str, settings: str, *options: str):
    """Each transmission's ``end`` message, and the path of its clip."""
    (config := folder / "clips.toml").write_text(f'[clips]\nfolder = "clips"\n{settings}\n')
    entry, options = {"file": path.name, "sample_rate": 1}, (*options, "--config", str(config))
    found = recordings.detect(path.parent, entry, output, *options, "--false-alarm", "0.001")
    return [(x, folder / "clips" / f"{x.clip}.sigmf-meta") for x in found if x.kind == "end"]


def _annotation(end, meta: Path) -> dict:
    """A shared clip has several: this is the nearest in frequency, and then in length."""

    def distance(note):
        center_hz = (note["core:freq_lower_edge"] + note["core:freq_upper_edge"]) / 2
        length = end.end_sample - end.start_sample
        return round(abs(center_hz - end.center_hz)), abs(note["core:sample_count"] - length)

    return min(json.loads(meta.read_text())["annotations"], key=distance)


def _is_found_again(end, meta: Path, options: dict[str, object]) -> bool:
    """At an overlap of a half with the clip's annotation in time, and inside its band."""
    note = _annotation(end, meta)
    start, length = note["core:sample_start"], note["core:sample_count"]
    result = sensord.detect(meta, **options)
    for again in result.signals if options.get("signals") else result.events:
        shared = min(again.end_sample, start + length) - max(again.start_sample, start)
        union = length + again.end_sample - again.start_sample - shared
        if shared > union / 2 and abs(again.center_hz - end.center_hz) < end.bandwidth_hz / 2:
            return True
    return False


def simulated(output: str, antennas: int, narrow: bool, bench: Bench) -> list[Figure]:
    """Bursts of 20 to 200 ms at 5 to 30 dB, each 25 to 100 kHz wide, in one of eight channels."""
    rng, bursts, start = np.random.default_rng([bench.seed, antennas]), [], LEAD
    for _ in range(bench.windows(50)):
        offset_hz = (rng.integers(_CHANNELS) + 0.5) * RATE_HZ / _CHANNELS - RATE_HZ / 2
        length, response = round(RATE_HZ * 0.02 * 10 ** rng.random()), Circle().response(70)
        wave = response[:antennas], rng.uniform(5, 30), offset_hz, rng.uniform(25e3, 100e3)
        bursts.append(Burst(start, length, 70, *wave))
        start += length + LEAD
    iq, exact, again, clicks = on_air(bursts, rng, LEAD), 0, 0, []
    plan = ("--channels", str(_CHANNELS), "--window", "256") * (output == "events")
    options = {"channels": _CHANNELS, "window": 256} if plan else {"signals": True}
    with TemporaryDirectory() as name:
        np.save(path := Path(name) / "air.npy", iq)
        stream = "--sample-rate", str(RATE_HZ), "--center", str(CENTER_HZ)
        stream += "--antennas", str(antennas)
        clips = clips_of(path, Path(name), output, f"narrow = {narrow}".lower(), *stream, *plan)
        for end, meta in clips:
            saved = sigmf.fromfile(meta)
            saved.validate()
            held = [other for other, path in clips if path == meta]
            first, last = min(x.start_sample for x in held), max(x.end_sample for x in held)
            source = iq[:, first - _MARGIN : last + _MARGIN]
            exact += np.array_equal(saved.read_samples().reshape(-1, antennas).T, source)
            if any(burst.among([end]) for burst in bursts):
                again += _is_found_again(end, meta, options)
            else:
                clicks.append(_is_found_again(end, meta, options))
    name = f"{output}, {antennas} antenna{'s' * (antennas > 1)}{', narrow' * narrow}"
    whole, detail = ("%", "at least", 1), f"of {len(bursts)} bursts"
    figures = [Figure(f"{name}: found again in its clip", again / len(bursts), *whole, detail)]
    if clicks:
        others = f"{name}: likewise, key clicks in other channels"
        figures.append(Figure(others, np.mean(clicks), "%", detail=f"of {len(clicks)}"))
    if not narrow:
        figures.append(Figure(f"{name}: exactly the source's samples", exact / len(clips), *whole))
    return figures


def _decoded(*paths: Path, prefix: str = "") -> Counter[str]:
    """Each is given to an rtl_433 of its own, by name: it reads a format in a folder's name too."""
    packets: Counter[str] = Counter()
    for path in paths:
        command = ["rtl_433", "-c", "0", "-F", "json", "-r", prefix + path.name]
        done = subprocess.run(command, check=True, capture_output=True, cwd=path.parent)
        for line in done.stdout.splitlines():
            packets[json.dumps(json.loads(line) | {"time": None})] += 1
    return packets


def tyre_sensors(bench: Bench, folder: Path = recordings.FOLDER) -> list[Figure]:
    figures = []
    for output in "signals", "events":
        whole = kept = 0
        for path in sorted(folder.absolute().glob("tpms_*.cu8")):
            with TemporaryDirectory() as name:
                metas = [meta for _, meta in clips_of(path, Path(name), output, "")]
                packets = _decoded(*(m.with_suffix(".sigmf-data") for m in metas), prefix="cf32:")
            expected = _decoded(path)
            whole, kept = whole + expected.total(), kept + (expected & packets).total()
        name = f"Tyre sensors: packets that rtl_433 decodes from clips of {output}"
        figures.append(Figure(name, kept / whole, "%", "at least", 1, f"of {whole}"))
    return figures


CASES = [
    partial(simulated, output, antennas, narrow)
    for output, narrow in (("events", False), ("signals", False), ("signals", True))
    for antennas in (1, 5)
]
