"""Recordings of busy bands, as the manifest in the recordings' folder `air` labels them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks import recordings
from benchmarks.detection.bench import Bench, Figure
from benchmarks.detection.listening import Heard, hear
from sensord.frames import State
from sensord.recording import Reader, open_recording

FOLDER = recordings.FOLDER / "air"
_WIFI_SNR_DB = 35, 46


def _hear(bench: Bench, file: str) -> tuple[Heard, dict[str, Any]]:
    (entry,) = (entry for entry in recordings.read_manifest(FOLDER) if entry["file"] == file)
    reader, options = Reader(open_recording(FOLDER / file)), entry["options"]
    return hear(bench, reader.info, reader, channels=int(options[1]) if options else 1), entry


def _inside(heard: Heard, ranges: list[list[int]]) -> np.ndarray:
    start, end = heard.batch.start_sample, heard.batch.end_sample
    return np.any([(start >= first) & (end <= stop) for first, stop in ranges], axis=0)


@dataclass(frozen=True)
class Cell:
    file: str

    def __call__(self, bench: Bench) -> list[Figure]:
        heard, entry = _hear(bench, self.file)
        first, last = entry["busy"]["channels"]
        least = heard.share(State.OCCUPIED)[first - 1 : last].min()
        name = f"{self.file}: channels {first} to {last} occupied"
        return [Figure(name, least, "%", "at least", entry["busy"]["least"])]


def wifi(bench: Bench) -> list[Figure]:
    """Its packets are at two levels."""
    heard, entry = _hear(bench, "wifi_20000k.cs16")
    inside = _inside(heard, entry["occupied"])
    found = np.mean(heard.batch.state[inside] == State.OCCUPIED)
    snrs_db = np.nanquantile(heard.batch.snr_db[inside], [0.1, 0.9])
    error_db, detail = abs(snrs_db - _WIFI_SNR_DB).max(), "{:.1f} and {:.1f} dB".format(*snrs_db)
    return [
        Figure("Wi-Fi: windows inside packets occupied", found, "%", "at least", 0.95),
        Figure("Wi-Fi: SNR off by", error_db, "dB", "at most", 3, detail),
    ]


def filtered(bench: Bench) -> list[Figure]:
    heard, entry = _hear(bench, "nxdn_filtered.wav")
    on, off = (heard.batch.state[_inside(heard, entry[key])] for key in ("occupied", "quiet"))
    return [
        Figure(
            "NXDN in filtered noise: call occupied",
            np.mean(on == State.OCCUPIED),
            "%",
            "at least",
            1,
        ),
        Figure(
            "NXDN in filtered noise: the rest idle", np.mean(off == State.IDLE), "%", "at least", 1
        ),
    ]


def early_packet(bench: Bench) -> list[Figure]:
    heard, entry = _hear(bench, "early_packet_250k.cu8")
    held = [
        sum(event.start_sample < stop and (event.end_sample or 0) > first for event in heard.events)
        for first, stop in entry["packets"]
    ]
    name, detail = (
        "Packets from the first windows on: one event each",
        f"{len(heard.events)} events",
    )
    return [Figure(name, np.mean(np.equal(held, 1)), "%", "at least", 1, detail)]


CELLS = [
    Cell("lte_fdd_1867.5M_19200k.cs8"),
    Cell("lte_tdd_2360M_19200k.cs8"),
    Cell("lte_three_796M_19200k.cs8"),
    Cell("lte_tdd_2645M_1920k.cu8"),
]
CASES = [*CELLS, wifi, filtered, early_packet]
