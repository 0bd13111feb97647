"""What the processing thread shows to the threads that answer HTTP."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from sensord.frames import Findings, Samples
from sensord.interfaces import Sink
from sensord.messages import Event, Signal, Status
from sensord.sinks.composer import Composer

STALE_S = 3.0
RECENT_EVENTS = 50


@dataclass
class Vitals:
    """Readers take no lock, so that they can never hold up detection.

    The daemon replaces each field whole and never changes a value in place.
    """

    status: Status
    """Renewed four times a second, and whenever the sensor's health changes."""
    updated_s: float = field(default_factory=time.monotonic)
    samples: Samples | None = None
    """The last block that the status covers, ``(antenna, sample)``; None unless streaming."""
    covariance: Callable[[int], NDArray[np.complexfloating] | None] = lambda channel: None
    """The latest matrix of the channel at this index in ``status.channels``."""
    panorama: Callable[[], NDArray[np.float64]] | None = None
    """In a scan, the latest spectrum of its whole range."""
    events: tuple[Event, ...] = ()
    """The latest transmissions that have ended, oldest first."""
    signals: tuple[Signal, ...] = ()
    """Likewise."""
    decisions: Mapping[str, list[int]] = field(default_factory=dict)
    """By channel, the number of decisions in each ``State``."""
    config_refused: bool = False
    """The last reload was refused, so the settings in force are not those of the file."""

    def trouble(self) -> str:
        """Why fresh samples are not being classified, or nothing if they are."""
        status = self.status
        return stall(self.updated_s) or ("" if status.healthy else status.summary)


def stall(updated_s: float) -> str:
    """What to say if the processing thread has renewed nothing since then, or else nothing."""
    age_s = time.monotonic() - updated_s
    return f"processing has made no progress for {age_s:.0f} s" if age_s > STALE_S else ""


class RecentEvents(Sink):
    """Keeps the vitals' events and signals up to date, for the terminal."""

    def __init__(self, vitals: Vitals) -> None:
        self._vitals, self._composer = vitals, Composer(vitals.status.sensor)

    def write(self, findings: Findings) -> None:
        if findings.events:
            ended = (event for event in self._composer.events(findings) if event.kind == "end")
            self._vitals.events = (*self._vitals.events, *ended)[-RECENT_EVENTS:]
        if findings.signals:
            ends = (signal for signal in self._composer.signals(findings) if signal.kind == "end")
            self._vitals.signals = (*self._vitals.signals, *ends)[-RECENT_EVENTS:]
