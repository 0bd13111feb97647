"""Real recordings: the packets that rtl_433 decodes, and the bursts that the manifests label."""

from pathlib import Path

from benchmarks import recordings
from benchmarks.detection.bench import Bench, Figure
from benchmarks.signals import scenes
from sensord.frames import Transmission
from sensord.recording import Reader, open_recording

_EDGE_S = 0.001
"""rtl_433 marks a packet a little before its first pulse, and after its last."""
_WMBUS = "wmbus_868.95M_1600k.cu8"


def signals_of(path: Path, bench: Bench) -> list[Transmission]:
    reader = Reader(open_recording(path))
    return scenes.signals_in(reader, reader.info, bench.model)


def holding(signals: list[Transmission], first: int, last: int) -> list[Transmission]:
    """Those that span these samples, less any that are on from before until the recording ends."""
    edge = _EDGE_S * signals[0].tuning.sample_rate_hz if signals else 0
    return [
        signal
        for signal in signals
        if signal.start_sample - edge <= first
        and last <= (signal.end_sample or 0) + edge
        and not (signal.cut_short and signal.start_sample < first - 10 * edge)
    ]


def _packets(entry: recordings.Entry) -> list[list[int]]:
    """Where rtl_433 gives only a start, the labelled burst that begins there gives the end."""
    return entry.get("packets") or [
        [start, min(end for _, end in entry["occupied"] if end > start)]
        for start in entry.get("rtl_433_packet_starts", ())
    ]


def packets(bench: Bench) -> list[Figure]:
    figures = []
    for folder in recordings.FOLDER, recordings.FOLDER / "air":
        for entry in filter(_packets, recordings.read_manifest(folder)):
            signals = signals_of(folder / entry["file"], bench)
            counts = [len(holding(signals, *packet)) for packet in _packets(entry)]
            name, share = f"{entry['file']}: packets in one signal", counts.count(1) / len(counts)
            figures.append(Figure(name, share, "%", "at least", 1, f"of {len(counts)}"))
    return figures


def wmbus(bench: Bench) -> list[Figure]:
    (entry,) = (e for e in recordings.read_manifest(recordings.FOLDER) if e["file"] == _WMBUS)
    signals = signals_of(recordings.FOLDER / _WMBUS, bench)
    counts = [len(holding(signals, *burst)) for burst in entry["occupied"]]
    name, share = "wM-Bus: bursts in one signal", counts.count(1) / len(counts)
    return [Figure(name, share, "%", "at least", 1, f"of {len(counts)}")]


CASES = [packets, wmbus]
