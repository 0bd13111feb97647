"""Events and signals as lines for people, each printed as it happens."""

from datetime import datetime

from sensord.frames import Findings, Transmission
from sensord.interfaces import Sink
from sensord.sinks.bearings import format_bearing
from sensord.sinks.jsonl import print_bytes
from sensord.units import format_hz, format_level, format_seconds, format_width


class Ticker(Sink):
    """If it is ``alone``, it raises BrokenPipeError once its reader has gone."""

    def __init__(self, *, events: bool, alone: bool) -> None:
        self._events, self._alone = events, alone
        self.printed = False

    def write(self, findings: Findings) -> None:
        if edges := (findings.events if self._events else []) + findings.signals:
            self.printed = True
            text = "".join(_line(findings, edge) for edge in edges)
            if not print_bytes(text.encode()) and self._alone:
                raise BrokenPipeError


def _line(findings: Findings, event: Transmission) -> str:
    edge = event.start_sample if event.end_sample is None else event.end_sample
    clock = datetime.fromtimestamp(findings.time_ns(edge) / 1e9).time().isoformat("milliseconds")
    what = "start" if event.duration_s is None else f"end after {format_seconds(event.duration_s)}"
    if event.snr_db is not None:
        what += f", SNR {event.snr_db:z.1f} dB"
    if event.level_dbfs is not None:
        what += f", {format_level(event.level_dbfs, findings.full_scale_dbm)}"
    if event.bearing:
        what += f", bearing {format_bearing(event.bearing)}"
    what += ", cut short" * event.cut_short
    return f"{clock}  {_name(event)} at {format_hz(round(event.center_hz, -1))}: {what}\n"


def _name(event: Transmission) -> str:
    if event.channel:
        return event.channel.name
    return "steady line" if event.steady_line else f"signal of {format_width(event.bandwidth_hz)}"
