"""What a ledger hands to a store."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sensord.channels.occupancy import Sums
from sensord.frames import Bearing, Channel, ChannelGroup, Sought, Tuning
from sensord.history.fingerprint import Fingerprint
from sensord.history.run import Run
from sensord.history.spectra import Band, SpectrumRow

VISITS, FLOOR_SAMPLES, FLOOR_SUM = range(3)
"""The rows of `Conditions`."""

Conditions = NDArray[np.float64]
"""``(3, channel)``: visits begun, samples with a known floor, and its sum over them in dBFS."""


class Reception(NamedTuple):
    tuning: Tuning
    full_scale_dbm: float | None = None
    sought: Sought | None = None
    """As in `Findings`."""


@dataclass(slots=True)
class Tally:
    """Input samples that one bank's channels saw within one second."""

    run: Run
    reception: Reception
    group: ChannelGroup
    start_ns: int
    end_ns: int
    sums: Sums
    conditions: Conditions
    """Of the whole slot, as far as this page has it. The bank's tallies in that slot share it."""
    tuning_samples: int = 0
    """Observed in any of its channels, and not counted by another bank."""
    tuning_visits: int = 0


@dataclass(slots=True)
class TransmissionRow:
    """A transmission as far as it is known. One that is still open is stored as cut short."""

    run: Run
    reception: Reception
    start_sample: int
    start_ns: int
    duration_us: int = 0
    snr_db: float | None = None
    level_dbfs: float | None = None
    cut_short: bool = True
    counted_us: int | None = None
    """How much of it earlier pages held. None on its first page."""
    bearing: Bearing | None = None
    clip: str | None = None
    withdrawn: bool = False
    """This undoes the same row, which came earlier."""

    @property
    def end_ns(self) -> int:
        return self.start_ns + 1000 * self.duration_us


@dataclass(slots=True, kw_only=True)
class EventRow(TransmissionRow):
    channel: Channel


@dataclass(slots=True, kw_only=True)
class SignalRow(TransmissionRow):
    number: int
    """Tells apart the signals of a run that start together."""
    center_hz: float = 0.0
    bandwidth_hz: float = 0.0
    steady_line: bool = False
    away_share: float = 0.0
    resumed: bool = False
    """An earlier run holds its beginning."""
    earlier: tuple["SignalRow", ...] = ()
    """Its last parts in earlier runs."""


class RiseRow(NamedTuple):
    """A `FloorRise` with its date."""

    run: Run
    start_ns: int
    end_ns: int
    rise_db: float
    channels: tuple[Channel, ...]


@dataclass
class Page:
    """What is stored in one transaction."""

    tallies: list[Tally] = field(default_factory=list)
    events: list[EventRow] = field(default_factory=list)
    signals: list[SignalRow] = field(default_factory=list)
    omitted: Counter[tuple[Run, Reception, int]] = field(default_factory=Counter)
    """Signals that were left out, by the start of their slot."""
    clipped: Counter[tuple[Run, Reception, int]] = field(default_factory=Counter)
    """Samples that clipped, by second. A second that was checked has an entry, if only of 0."""
    spectra: dict[tuple[Run, int, Band], SpectrumRow] = field(default_factory=dict)
    """By the start of their period."""
    rises: list[RiseRow] = field(default_factory=list)
    withdrawn: list[Tally] = field(default_factory=list)
    """Their ``sums`` are to be taken off those of this page, or of an earlier one."""
    fingerprints: dict[Run, Fingerprint] = field(default_factory=dict)
    """Of recordings, as far as they have been read."""

    def __bool__(self) -> bool:
        return any(
            (self.tallies, self.events, self.signals, self.omitted, self.clipped, self.rises)
        )

    def by_run(self) -> dict[Run, "Page"]:
        runs: dict[Run, Page] = defaultdict(Page)
        for name in "tallies", "events", "signals", "rises", "withdrawn":
            for row in getattr(self, name):
                getattr(runs[row.run], name).append(row)
        for name in "omitted", "clipped", "spectra":
            for key, value in getattr(self, name).items():
                getattr(runs[key[0]], name)[key] = value
        return runs
