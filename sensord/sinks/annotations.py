"""Signals as the boxes and words that a SigMF viewer shows."""

import logging

from sensord.frames import Findings, Transmission
from sensord.interfaces import Sink
from sensord.recording import Annotation
from sensord.units import format_hz, format_level, format_width

log = logging.getLogger(__name__)

MAX_ANNOTATIONS = 100_000
"""About 45 MB of metadata, which sensord can still read."""


class Annotations(Sink):
    def __init__(self) -> None:
        self.kept: list[Annotation] = []
        self._full = False

    def write(self, findings: Findings) -> None:
        for signal in findings.signals:
            if signal.end_sample is None:
                continue
            if len(self.kept) < MAX_ANNOTATIONS:
                self.kept.append(annotation_of(signal, signal.end_sample, findings.full_scale_dbm))
            elif not self._full:
                self._full = True
                log.warning(
                    "only the first %d signals are annotated: --min-snr leaves out the weak ones",
                    MAX_ANNOTATIONS,
                )


def annotation_of(signal: Transmission, limit: int, full_scale_dbm: float | None) -> Annotation:
    """It also serves for an event. One that goes on past the sample ``limit`` is cut there."""
    end = min(signal.end_sample or limit + 1, limit + 1)
    center_hz, width_hz = signal.center_hz, signal.bandwidth_hz
    words = [format_hz(round(center_hz, -1)), f"{format_width(width_hz)} wide"]
    if signal.snr_db is not None:
        words.append(f"SNR {signal.snr_db:z.1f} dB")
    if signal.level_dbfs is not None:
        words.append(format_level(signal.level_dbfs, full_scale_dbm))
    if signal.bearing and signal.bearing.deg is not None:
        words.append(f"bearing {signal.bearing.deg:.1f} degrees")
    if signal.cut_short or end > limit:
        words.append("cut short")
    label = "steady line" if signal.steady_line else "signal"
    label = signal.channel.name if signal.channel else label
    edges = center_hz - width_hz / 2, center_hz + width_hz / 2
    return Annotation(signal.start_sample, min(end, limit), label, *edges, ", ".join(words))
