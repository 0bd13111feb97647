"""Transmitters, and when they are on the air."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta
from numpy.typing import ArrayLike, NDArray

from sensord.interfaces import DriverSettings
from sensord.sim.propagation import Fading
from sensord.sim.speech import SPOKEN
from sensord.sim.waveforms import Waveform

FOREVER = 1 << 62

Decibels = Annotated[float, Meta(ge=-150, le=150)]
Index = Annotated[int, Meta(ge=0, le=FOREVER)]
Length = Annotated[int, Meta(ge=1, le=FOREVER >> 16)]
Width = Annotated[float, Meta(gt=0, le=1e12)]

_PARETO_SHAPE = 1.5


class Traffic(DriverSettings, frozen=True, kw_only=True):
    """Bursts and gaps in turn, of these mean lengths, each a whole number of slots."""

    on_samples: Length = 20 * 1024
    off_samples: Length = 20 * 1024
    law: Literal["geometric", "periodic", "pareto"] = "geometric"
    slot_samples: Length = 1024

    def __post_init__(self) -> None:
        if min(self.on_samples, self.off_samples) < self.slot_samples:
            raise ValueError(
                f"on_samples and off_samples must be at least slot_samples ({self.slot_samples})"
            )

    def spans(self, start: int, rng: np.random.Generator) -> Iterator[tuple[int, int]]:
        while start < FOREVER:
            end = start + self._draw(self.on_samples, rng)
            yield start, end
            start = end + self._draw(self.off_samples, rng)

    def _draw(self, mean_samples: int, rng: np.random.Generator) -> int:
        slots = mean_samples / self.slot_samples
        if self.law == "geometric":
            slots = rng.geometric(1 / slots)
        elif self.law == "pareto":
            slots *= (1 + rng.pareto(_PARETO_SHAPE)) * (1 - 1 / _PARETO_SHAPE)
        return max(1, round(slots)) * self.slot_samples


class Emitter(DriverSettings, frozen=True, kw_only=True):
    """One transmitter. With neither ``traffic`` nor ``bursts``, it comes on and stays on."""

    snr_db: Decibels = 0.0
    """Its power at each antenna while it is on, over the noise in ``noise_bandwidth_hz``."""
    noise_bandwidth_hz: Width | None = None
    """By default the whole band. Give a channel's width to state the SNR in that channel."""
    waveform: Waveform = "qpsk"
    offset_hz: float = 0.0
    bandwidth_hz: Width | None = None
    """By default the whole band. A carrier has none."""
    direction_deg: Annotated[float, Meta(ge=-360, le=360)] | None = None
    """By default, a new direction for each burst."""
    fading: Fading = "none"
    doppler_hz: Annotated[float, Meta(ge=0, le=1e9)] = 0.0
    """How fast the fading changes. At 0 it is drawn once for each burst."""
    delay_spread_samples: Annotated[float, Meta(ge=0, le=200)] = 0.0
    """Of its echoes, which make it fade at some frequencies. They never change."""
    start_sample: Index = 0
    """Its first burst starts here."""
    traffic: Traffic | None = None
    bursts: tuple[tuple[Index, Index], ...] | None = None
    """Start and end samples, the end exclusive, counted from ``start_sample``."""
    ramp_samples: Index | None = None
    """Rise and fall time, inside the burst. By default 8 over the bandwidth, if that is given."""
    hops_hz: tuple[float, ...] = ()
    """Each burst lies at one of these from ``offset_hz``, drawn at random."""
    lead_samples: Index = 0
    """Each burst begins with so long a bare carrier, or ``tone_hz`` if that is given."""
    tone_hz: Width | None = None
    """An audio tone in place of the speech: in the lead, or throughout if there is none."""
    ctcss_hz: Width | None = None
    """A tone under the audio, with a deviation of 4% of the bandwidth."""
    drift_hz: Annotated[float, Meta(ge=0, le=1e12)] = 0.0
    """The frequency swings this much up and down, once in ``drift_samples``."""
    drift_samples: Length = 1 << 22
    phase_noise_db: Annotated[float, Meta(ge=-150, le=0)] | None = None
    """The share of its power that phase noise spreads beside it."""
    spur_hz: Width | None = None
    """Copies of it lie so far to each side, each at ``spur_db``."""
    spur_db: Annotated[float, Meta(ge=-150, le=-10)] = -50.0
    name: str = ""

    def __post_init__(self) -> None:
        if self.tone_hz and self.waveform not in SPOKEN:
            raise ValueError(f"tone_hz needs one of the waveforms {', '.join(SPOKEN)}")
        if self.traffic and self.bursts is not None:
            raise ValueError("give an emitter either traffic or bursts, not both")
        edges = [edge for burst in self.bursts or () for edge in burst]
        if edges != sorted(edges) or any(start == end for start, end in self.bursts or ()):
            raise ValueError("bursts must be [start, end] pairs in time order, with no overlap")

    def spans(self, rng: np.random.Generator) -> Iterator[tuple[int, int]]:
        if self.traffic:
            return self.traffic.spans(self.start_sample, rng)
        bursts = ((0, FOREVER),) if self.bursts is None else self.bursts
        return ((self.start_sample + a, min(self.start_sample + b, FOREVER)) for a, b in bursts)

    def schedule(self, rng: np.random.Generator) -> Iterator["Burst"]:
        for start, end in self.spans(rng):
            drawn = rng.uniform(-180, 180)
            direction_deg = drawn if self.direction_deg is None else self.direction_deg
            hop_hz = float(rng.choice(self.hops_hz)) if self.hops_hz else 0.0
            yield Burst(self, start, end, direction_deg, self.offset_hz + hop_hz)


@dataclass(frozen=True)
class Burst:
    """The truth about one transmission. The end is exclusive."""

    emitter: Emitter
    start_sample: int
    end_sample: int
    direction_deg: float
    offset_hz: float


def coverage(
    bursts: Iterable[Burst | tuple[int, int]], start_sample: ArrayLike, end_sample: ArrayLike
) -> NDArray[np.float64]:
    """Return the share of each window, from 0 to 1, during which at least one burst is on."""
    spans = (b if isinstance(b, tuple) else (b.start_sample, b.end_sample) for b in bursts)
    starts, ends = np.array(sorted(itertools.chain([(0, 0)], spans)), np.int64).T
    ends = np.maximum.accumulate(ends)
    starts[1:] = np.maximum(starts[1:], ends[:-1])
    totals = np.cumsum(ends - starts)

    def time_on_before(sample: ArrayLike) -> NDArray[np.int64]:
        last = np.searchsorted(starts, sample, side="right") - 1
        return np.asarray(totals[last] - np.maximum(ends[last] - np.asarray(sample), 0))

    on = time_on_before(end_sample) - time_on_before(start_sample)
    return np.asarray(on / np.subtract(end_sample, start_sample), np.float64)
