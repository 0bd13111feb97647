"""Events as lines for people, each printed as it happens."""

import os
from datetime import datetime

from sensord.frames import Findings, Transmission
from sensord.interfaces import Sink
from sensord.outputs.jsonl import print_bytes
from sensord.units import format_hz, format_seconds


class Ticker(Sink):
    """If it is ``alone``, it raises BrokenPipeError once its reader has gone."""

    def __init__(self, *, alone: bool) -> None:
        self._alone = alone
        self.printed = False

    def write(self, findings: Findings) -> None:
        if findings.events:
            self.printed = True
            text = "".join(_line(findings, event) for event in findings.events)
            if not print_bytes(os.fsencode(text)) and self._alone:
                raise BrokenPipeError


def _line(findings: Findings, event: Transmission) -> str:
    assert event.channel is not None
    edge = event.start_sample if event.end_sample is None else event.end_sample
    clock = datetime.fromtimestamp(findings.time_ns(edge) / 1e9).time().isoformat("milliseconds")
    what = "start"
    if event.duration_s is not None:
        what = f"end after {format_seconds(event.duration_s)}"
        what += "" if event.snr_db is None else f", SNR {event.snr_db:z.1f} dB"
        what += ", cut short" * event.cut_short
    return f"{clock}  {event.channel.name} at {format_hz(round(event.center_hz, -1))}: {what}\n"
