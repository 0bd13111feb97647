"""Signals that are on from the first sample, or long, or early."""

from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from benchmarks.detection.bench import WINDOW, Bench, Figure
from benchmarks.detection.listening import RATE_HZ, in_channel, listen, scene_of, span
from sensord.frames import State
from sensord.sim import Air, Emitter
from sensord.sim.waveforms import Waveform

NARROW_HZ = 12_500
_SNR_ERROR_DB = 3


def _seconds(bench: Bench) -> float:
    """At full size, past the first review of a channel that has learnt nothing."""
    return max(12 * bench.size, 0.6)


def _snr_error(name: str, measured_db: np.ndarray, true_db: float) -> Figure:
    error_db = abs(np.nanmedian(measured_db, axis=0) - true_db).max()
    return Figure(f"{name}: SNR off by", error_db, "dB", "at most", _SNR_ERROR_DB)


def _somewhere(bench: Bench) -> float:
    return float(np.random.default_rng(bench.seed).uniform(-0.45, 0.45) * RATE_HZ)


@dataclass(frozen=True)
class Narrow:
    """A 12.5 kHz channel, beside two empty ones."""

    waveform: Waveform
    snr_db: float

    def __call__(self, bench: Bench) -> list[Figure]:
        offset_hz = _somewhere(bench)
        place = {"offset_hz": offset_hz + 300, "bandwidth_hz": 0.85 * NARROW_HZ}
        emitter = Emitter(
            waveform=self.waveform, snr_db=self.snr_db, noise_bandwidth_hz=NARROW_HZ, **place
        )
        plan = [{"first_center_hz": offset_hz, "spacing_hz": NARROW_HZ, "count": 3}]
        heard = listen(bench, scene_of(bench, emitter), _seconds(bench), channels=plan)
        name = f"12.5 kHz of {self.waveform} at {self.snr_db:+g} dB"
        figures = [
            Figure(f"{name}: occupied", heard.share(State.OCCUPIED)[0], "%", "at least", 0.99),
            Figure(f"{name}: next but one idle", heard.share(State.IDLE)[2], "%", "at least", 0.99),
            _snr_error(name, heard.batch.snr_db[:, 0], self.snr_db),
        ]
        if self.waveform == "carrier":
            listed = [abs(line.center_hz - emitter.offset_hz) < 300 for line in heard.sensor.lines]
            figures.append(
                Figure(f"{name}: the one line listed", listed == [True], "%", "at least", 1)
            )
        return figures


@dataclass(frozen=True)
class Crowded:
    """12 of 16 channels: side by side from one edge, or scattered."""

    waveform: Waveform
    snr_db: float
    scattered: bool = False

    def __call__(self, bench: Bench) -> list[Figure]:
        order = np.random.default_rng(bench.seed).permutation(16) if self.scattered else range(16)
        busy, empty = np.split(np.array(order), [12])
        emitters = (in_channel(n, self.snr_db, waveform=self.waveform) for n in busy.tolist())
        seconds = max(_seconds(bench) / 2, 2)  # so that 1% is more than a window or two
        heard = listen(bench, scene_of(bench, *emitters), seconds, channels=16)
        name = f"12 of 16{', scattered' * self.scattered}, {self.waveform} at {self.snr_db:+g} dB"
        occupied, idle = heard.share(State.OCCUPIED)[busy], heard.share(State.IDLE)[empty]
        return [
            Figure(f"{name}: occupied", occupied.min(), "%", "at least", 0.99),
            Figure(f"{name}: the others idle", idle.min(), "%", "at least", 0.99),
            _snr_error(name, heard.batch.snr_db[:, busy], self.snr_db),
        ]


@dataclass(frozen=True)
class Wide:
    """It covers the channels in which it stands at least as high as the noise."""

    waveform: Waveform
    fill: float
    snr_db: float = 6

    def __call__(self, bench: Bench) -> list[Figure]:
        width_hz = self.fill * RATE_HZ
        scene = scene_of(
            bench, Emitter(waveform=self.waveform, snr_db=self.snr_db, bandwidth_hz=width_hz)
        )
        clean = Air(scene).signal(0, 1 << 16)[0]
        spectrum = abs(np.fft.fft(clean)) ** 2 / len(clean)
        covered = np.fft.fftshift(spectrum).reshape(16, -1).mean(axis=1) >= 1
        # The receiver's colour favours the middle of the band, where the signal is.
        gains = abs(np.fft.fft(scene.receiver.colour, len(clean))) ** 2
        true_db = 10 * np.log10(np.average(spectrum, weights=gains))
        whole, parts = (listen(bench, scene, _seconds(bench) / 2, channels=k) for k in (1, 16))
        name = f"{self.waveform} over {self.fill:.0%} at {self.snr_db:+g} dB"
        least, detail = parts.share(State.OCCUPIED)[covered].min(), f"{covered.sum()} channels"
        figures = [
            Figure(f"{name}: occupied", whole.share(State.OCCUPIED)[0], "%", "at least", 0.99),
            Figure(f"{name}: in each channel", least, "%", "at least", 0.99, detail),
        ]
        return figures + [_snr_error(name, whole.batch.snr_db, true_db)] * (self.fill < 1)


def one_second(bench: Bench) -> list[Figure]:
    heard = listen(bench, scene_of(bench, Emitter(snr_db=-3, bursts=span(0.5, 1.5))), 2)
    error_s = abs(sum(event.duration_s or 0 for event in heard.events[:1]) - 1)
    name = "Flat QPSK at -3 dB for 1 s"
    return [
        Figure(f"{name}: length off by", error_s, "s", "at most", 0.01),
        Figure(f"{name}: events", len(heard.events), "events", "at most", 1),
    ]


def early(bench: Bench) -> list[Figure]:
    """In the warm-up: a packet in the first windows, and a call in a short recording."""

    def one(name: str, events: int) -> Figure:
        return Figure(f"{name}: events other than one", abs(events - 1), "events", "at most", 0)

    figures = []
    for first, last in (0, 5), (2, 6), (0, 40):
        scene = scene_of(bench, Emitter(snr_db=6, bursts=((first * WINDOW, last * WINDOW),)))
        figures.append(
            one(f"A packet in windows {first} to {last}", len(listen(bench, scene, 0.2).events))
        )
    for start_s in 0, 0.05, 0.3:
        place = {"offset_hz": -243_750, "bandwidth_hz": 11e3, "noise_bandwidth_hz": NARROW_HZ}
        call = Emitter(waveform="fm", snr_db=10, bursts=span(start_s, start_s + 0.4), **place)
        scene = replace(scene_of(bench, call), center_hz=446.3e6)
        events = listen(bench, scene, 1, preset="pmr446").events
        found = len(events) * all(abs((e.duration_s or 0) - 0.4) < 0.17 for e in events)
        figures.append(one(f"A PMR446 call of 0.4 s from {start_s:g} s", found))
    return figures


CASES = [
    *(Narrow(waveform, 3) for waveform in ("fm", "qpsk-rrc", "fsk")),
    Narrow("fm", 30),
    Narrow("carrier", 4),
    Narrow("carrier", 30),
    Crowded("qpsk-rrc", 6),
    Crowded("noise", 6),
    Crowded("fm", 6, scattered=True),
    Crowded("ofdm", 15, scattered=True),
    *(Wide(w, fill) for w in ("ofdm", "ofdm-1k", "qpsk-rrc", "fm") for fill in (0.75, 1)),
    Wide("qpsk", 1),
    Wide("qpsk", 1, 30),
    one_second,
    early,
]
