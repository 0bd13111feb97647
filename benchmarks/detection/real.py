"""Real receivers: bursts added to their noise, and their own labelled recordings."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import msgspec
import numpy as np

from benchmarks import recordings
from benchmarks.detection.bench import FALSE_ALARM, QUIET_WINDOWS, WINDOW, Bench, Figure, interval
from benchmarks.detection.bursts import WEAK
from benchmarks.detection.comparison import leads
from benchmarks.detection.contest import Contest
from sensord.frames import IQBlock
from sensord.recording import Reader, open_recording
from sensord.sensor import Sensor
from sensord.sim import Emitter, Traffic
from sensord_models.evaluation.material import Material, Truth, add_bursts, noise_rms
from sensord_models.evaluation.measures import measure
from sensord_models.evaluation.runner import run

_RTL_SDR = "wmbus_868.95M_1600k.cu8"
_CHIRPS = 7
"""Of 8 channels, the one that is not quiet: a spectrogram shows two faint chirps at +690 kHz."""


def _looped_noise(file: str, samples: int) -> tuple[Material, int]:
    """The quiet ranges of a recording are few, so they are played in a loop. Also its length."""
    manifest = recordings.read_manifest(recordings.FOLDER)
    (quiet,) = (entry["quiet"] for entry in manifest if entry["file"] == file)
    reader = Reader(open_recording(recordings.FOLDER / file))
    whole = np.hstack([block.samples for block in reader])
    lap = np.hstack([whole[:, start + WINDOW : end] for start, end in quiet])
    laps = -(-samples // lap.shape[1])

    def blocks() -> Iterator[IQBlock]:
        return (IQBlock(lap, n * lap.shape[1]) for n in range(laps))

    info = replace(reader.info, total_samples=laps * lap.shape[1])
    return Material(info, Truth(), blocks), lap.shape[1]


@dataclass(frozen=True)
class RealNoise:
    """Bursts that fill the band."""

    receiver: str
    file: str
    most_db: float
    least_leads_db: tuple[float, float]

    def __call__(self, bench: Bench) -> list[Figure]:
        noise, lap = _looped_noise(self.file, (QUIET_WINDOWS + bench.windows(30_000)) * WINDOW)
        rms = noise_rms(noise)
        case = next(case for case in WEAK if case.antennas == noise.info.antennas)

        def material(snr_db: float) -> Material:
            emitter = msgspec.structs.replace(case.emitter, snr_db=snr_db)
            return add_bursts(noise, [emitter], bench.seed, rms)

        name = f"{self.receiver} noise ({lap // WINDOW} windows, looped)"
        needed, *others = leads(Contest(bench, material), name, self.most_db, self.least_leads_db)
        return [replace(needed, bound="at most", target=self.most_db), *others]


@dataclass(frozen=True)
class ChannelBursts:
    """Bursts of 20 windows in one of 8 channels, on the noise of an RTL-SDR, with its clicks."""

    channel: int
    snr_db: float = -7

    def __call__(self, bench: Bench) -> list[Figure]:
        window = 8 * 256
        noise, _ = _looped_noise(_RTL_SDR, (QUIET_WINDOWS + bench.windows(20_000)) * window)
        width_hz = noise.info.sample_rate_hz / 8
        emitter = Emitter(
            waveform="noise",
            snr_db=self.snr_db,
            offset_hz=(self.channel - 3.5) * width_hz,
            bandwidth_hz=width_hz,
            noise_bandwidth_hz=width_hz,
            start_sample=QUIET_WINDOWS // 5 * window,
            traffic=Traffic(on_samples=20 * window, off_samples=20 * window, slot_samples=window),
        )
        sensor = partial(Sensor, detector=bench.detector(), channels=8, window=256)
        traces = run([add_bursts(noise, [emitter], bench.seed)], {"": sensor})[""]
        own = measure([traces[self.channel]], FALSE_ALARM)
        beside = [trace for n, trace in enumerate(traces) if n not in (self.channel, _CHIRPS)]
        found, wrong, others = own.detection, own.false_alarms, measure(beside, FALSE_ALARM)
        name = f"RTL-SDR noise, channel {self.channel + 1} of 8 at {self.snr_db:g} dB"
        between = Figure(
            f"{name}: wrong between", wrong.share, "%", "at most", 0.03, interval(wrong)
        )
        if self.channel == _CHIRPS:
            between = replace(between, bound=None, detail="real carriers come and go there")
        return [
            Figure(f"{name}: found", found.share, "%", "at least", 0.9, interval(found)),
            between,
            Figure(f"{name}: wrong beside", others.false_alarms.share, "%", "at most", 0.015),
        ]


def labelled(bench: Bench) -> list[Figure]:
    folder, options = recordings.FOLDER, ["--model", str(bench.model)] if bench.model else []
    total = recordings.Score.pool(
        recordings.score(folder, entry, *options) for entry in recordings.read_manifest(folder)
    )
    wrong, found = total.not_idle / total.quiet, total.found / total.bursts
    quiet, bursts = f"{total.not_idle} of {total.quiet}", f"{total.found} of {total.bursts}"
    return [
        Figure("Quiet windows not idle", wrong, "%", "at most", recordings.MOST_NOT_IDLE, quiet),
        Figure("Bursts found", found, "%", "at least", recordings.LEAST_FOUND, bursts),
    ]


NOISE = [
    RealNoise("Pluto", "pluto2ch_noise_700M.sigmf-meta", -12.5, (2.0, 1.0)),
    RealNoise("RTL-SDR", _RTL_SDR, -0.5, (-0.2, -0.2)),
]
CHANNELS = [ChannelBursts(channel) for channel in range(8)]
