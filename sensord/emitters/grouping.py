"""Emitters: signals that recur at one frequency and width.

Signals are summed in a sparse histogram over centre and log width, so memory is bounded and their
order does not matter. Emitters are its modes, found by mean shift from the heaviest cell down.
A cell of centre f and width w is within reach of a mode (F, W) if

    |f - F| <= max(w, W) / 2    and    |ln(w / W)| <= k ln 1.7

where k is the scatter of the fainter of the two. Adjacent channels are at least a width apart,
and the reach counts from the mode and not from its members, so they do not chain. Widths are
compared after `blurred_width_hz`.
"""

import cmath
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sensord.frames import ChannelGroup, Findings, Sought

MAX_EMITTERS = 4096
MAX_CELLS = 100_000

SIGNAL = np.dtype(
    [
        ("start_s", np.float64),
        ("end_s", np.float64),
        ("on_air_s", np.float64),
        ("center_hz", np.float64),
        ("bandwidth_hz", np.float64),
        ("sample_rate_hz", np.float64),
        ("snr_db", np.float64),  # NaN where unknown
        ("level_db", np.float64),  # likewise
        ("steady_line", np.float64),
        ("bearing_deg", np.float64),  # NaN where unknown
    ]
)

_CELL = 0.15
"""A cell's size: in widths along the centre, and in the natural log of the width."""
_REACH = np.array([[0.5], [math.log(1.7)]])
_TAIL_SIGMAS, _MAX_TAIL = 4.5, 2.0
"""A mode whose own members scatter widely also takes their tails, up to so many reaches."""
_MAX_SCATTER = 2.5
_MAX_WIDER = 3.0
"""A wider cell lengthens the reach in centre by at most this."""
_SHIFTS = 4
_PENDING = 4096

# The rows of a table of cells. All but the last two are sums; those in _PLACE are weighted.
_CENTER, _LOG_BLURRED, _LOG_WIDTH, _WEIGHT, _COUNT, _ON_AIR, _STEADY, _LOG_LENGTH = range(8)
_LEVELS, _LEVEL, _BEARINGS, _EAST, _NORTH, _FIRST, _LAST = range(8, 15)
_PLACE = slice(_CENTER, _LOG_BLURRED + 1)

Doubles = NDArray[np.float64]


class Observed(NamedTuple):
    """For how long signals were sought in a band."""

    low_hz: float
    high_hz: float
    seconds: float
    hole_low_hz: float = 0.0
    hole_high_hz: float = 0.0
    """As in `Sought`."""


@dataclass(frozen=True)
class HeardEmitter:
    """The width and the length are geometric means, and the level is a mean in decibels."""

    center_hz: float
    bandwidth_hz: float
    count: int
    on_air_s: float
    duty_cycle: float | None
    """Over the time for which its frequency was observed. None if there was none."""
    length_s: float
    level_db: float | None
    """In dBFS, unless its signals were given in another unit."""
    first_s: float
    last_s: float
    steady_line: bool
    bearing_deg: float | None = None
    """The circular mean over its signals that have one."""
    bearing_spread_deg: float | None = None
    """Their circular standard deviation."""


@dataclass(frozen=True)
class EmitterList:
    emitters: list[HeardEmitter]
    """The most active first: a signal counts for as much as a second on the air."""
    omitted_signals: int = 0
    """Those that are in none of them, because there were too many."""


def blurred_width_hz(bandwidth_hz: Doubles, center_hz: Doubles, rate_hz: Doubles) -> Doubles:
    """hypot(width, max(rate / 2048, 6 ppm of the frequency)).

    A carrier's measured width is only the resolution, and oscillators drift by more than that.
    """
    return np.hypot(bandwidth_hz, np.maximum(rate_hz / 2048, 6e-6 * np.abs(center_hz)))


class Emitters:
    """Takes a stream's findings, or stored signals, in any order and any number."""

    def __init__(self) -> None:
        self._keys = np.zeros(0, np.int64)
        self._cells = np.zeros((_LAST + 1, 0))
        self._omitted = 0
        self._pending: list[tuple[float | None, ...]] = []
        self._judged: dict[Sought, dict[ChannelGroup, float]] = defaultdict(dict)

    def add(self, findings: Findings) -> None:
        """Take the signals that have ended, with times in seconds from sample 0."""
        rate = findings.tuning.sample_rate_hz
        judged = self._judged[findings.sought or Sought(*findings.tuning.band_hz)]
        for batch in findings.decisions:
            samples = int(batch.new_samples @ batch.state.any(axis=1))
            judged[batch.group] = judged.get(batch.group, 0) + samples / rate
        self._omitted += findings.omitted_signals
        for signal in findings.signals:
            if signal.end_sample is not None:
                on_air_s = (signal.duration_s or 0) * (1 - signal.away_share)
                times = signal.start_sample / rate, signal.end_sample / rate, on_air_s
                band = signal.center_hz, signal.bandwidth_hz, rate
                strength = signal.snr_db, signal.level_dbfs
                more = signal.steady_line, signal.bearing.deg if signal.bearing else None
                self._pending.append((*times, *band, *strength, *more))
        if len(self._pending) >= _PENDING:
            self._add_pending()

    def add_signals(self, signals: NDArray[np.void]) -> None:
        """Take an array of ``SIGNAL``. Some tens of thousands at a time are the quickest."""
        keys, cells = _as_cells(signals)
        self._keys, self._cells = _sum_by(np.r_[self._keys, keys], np.hstack([self._cells, cells]))
        if len(self._keys) > MAX_CELLS:
            order = np.lexsort((self._cells[_LAST], _activity(self._cells)))
            dropped, kept = np.split(order, [len(order) - MAX_CELLS])
            self._omitted += int(self._cells[_COUNT, dropped].sum())
            self._keys, self._cells = self._keys[kept], self._cells[:, kept]

    def result(
        self, observed: Iterable[Observed] | None = None, most: int | None = None
    ) -> EmitterList:
        """By default a tuning was observed for as long as the findings judged a channel in it."""
        self._add_pending()
        bands = np.reshape([*(self._observed() if observed is None else observed)], (-1, 5))
        cells = self._cells[:, np.argsort(self._cells[_CENTER] / self._cells[_WEIGHT])]
        modes = _find_modes(cells, most or MAX_EMITTERS)
        _, sums = _sum_by(modes[modes >= 0], cells[:, modes >= 0])
        ranked = sums[:, np.argsort(-_activity(sums), kind="stable")]
        return EmitterList(
            [_emitter(column, bands) for column in ranked.T.tolist()],
            self._omitted + int(cells[_COUNT, modes < 0].sum()),
        )

    def _add_pending(self) -> None:
        if self._pending:
            self.add_signals(np.array(self._pending, SIGNAL))
            self._pending = []

    def _observed(self) -> Iterable[Observed]:
        for band, judged in self._judged.items():
            yield Observed(*band[:2], max(judged.values(), default=0), *band[2:])


def _as_cells(signals: NDArray[np.void]) -> tuple[NDArray[np.int64], Doubles]:
    """A cell of its own for each signal, weighted by 1 / k², and its key in the histogram.

    The scatter k is 1 from 10 dB up, and below that rises as the root of the noise's share.
    """
    center, width, on_air = signals["center_hz"], signals["bandwidth_hz"], signals["on_air_s"]
    log_blurred = np.log(blurred_width_hz(width, center, signals["sample_rate_hz"]))
    scatter = 10 ** ((10 - np.nan_to_num(signals["snr_db"], nan=10)) / 20)
    weight = scatter.clip(1, _MAX_SCATTER) ** -2
    size = np.rint(log_blurred / _CELL)
    place = np.rint(center / (_CELL * np.exp(size * _CELL)))
    levelled = np.isfinite(signals["level_db"])
    angle = np.radians(signals["bearing_deg"])
    rows = [
        *(weight * value for value in (center, log_blurred, np.log(width.clip(min=1e-3)), 1)),
        *(np.ones(len(signals)), on_air, on_air * signals["steady_line"]),
        *(np.log(on_air.clip(min=1e-9)), levelled, np.where(levelled, signals["level_db"], 0)),
        *(np.isfinite(angle), np.nan_to_num(np.sin(angle)), np.nan_to_num(np.cos(angle))),
        *(signals["start_s"], signals["end_s"]),
    ]
    return place.astype(np.int64) * 1024 + size.astype(np.int64), np.array(rows)


def _sum_by(keys: NDArray[np.int64], cells: Doubles) -> tuple[NDArray[np.int64], Doubles]:
    order = np.argsort(keys, kind="stable")
    unique, starts = np.unique(keys[order], return_index=True)
    joins = [np.add] * _FIRST + [np.minimum, np.maximum]
    rows = [join.reduceat(row[order], starts) for join, row in zip(joins, cells, strict=True)]
    return unique, np.array(rows)


def _activity(cells: Doubles) -> Doubles:
    return np.asarray(cells[_COUNT] + cells[_ON_AIR])


def _find_modes(cells: Doubles, most: int) -> NDArray[np.int64]:
    """The likeliest mode that reaches each cell, or -1. The cells are in order of centre.

    As in a mixture of Gaussians, that is the one with the least z² / 2 - ln(count).
    """
    weights, counts = cells[_WEIGHT], cells[_COUNT]
    places, scatters = cells[_PLACE] / weights, np.sqrt(counts / weights)
    modes, least = np.full(len(weights), -1), np.full(len(weights), np.inf)

    def around(place: Doubles, scatter: float) -> tuple[slice, Doubles]:
        """The cells that may matter, and their offsets in centre and width, in reaches."""
        width = math.exp(place[1])
        furthest = _MAX_TAIL * _MAX_WIDER * width / 2
        near = slice(*places[0].searchsorted([place[0] - furthest, place[0] + furthest]))
        wider = np.exp(places[1, near]).clip(width, _MAX_WIDER * width)
        reach = _REACH * [wider, np.maximum(scatters[near], scatter)]
        return near, (places[:, near] - place[:, np.newaxis]) / reach

    found = 0
    for seed in np.argsort(-(weights + cells[_ON_AIR]), kind="stable").tolist():
        if found == most:
            break
        if modes[seed] >= 0:
            continue
        near, offsets = around(places[:, seed], scatters[seed])
        for _ in range(_SHIFTS):
            members = (np.abs(offsets) <= 1).all(axis=0) & (modes[near] < 0)
            sums = cells[:, near] @ members
            scatter = math.sqrt(sums[_COUNT] / sums[_WEIGHT])
            shifted, moved = around(sums[_PLACE] / sums[_WEIGHT], scatter)
            # A mode keeps its seed, so that no cell is passed over.
            if not (shifted.start <= seed < shifted.stop):
                break
            if np.abs(moved[:, seed - shifted.start]).max() > 1:
                break
            near, offsets = shifted, moved
        inside = counts[near] * (np.abs(offsets) <= 1).all(axis=0)
        tails = (_TAIL_SIGMAS * np.sqrt(offsets**2 @ inside / inside.sum())).clip(1, _MAX_TAIL)
        shares = np.abs(offsets) / tails[:, np.newaxis]
        cost = np.hypot(*(_TAIL_SIGMAS * shares)) ** 2 / 2 - math.log(inside @ (modes[near] < 0))
        taken = (shares <= 1).all(axis=0) & (cost < least[near])
        modes[near][taken], least[near][taken] = found, cost[taken]
        found += 1
    return modes


def _emitter(sums: Sequence[float], bands: Doubles) -> HeardEmitter:
    center_hz, width_hz = sums[_CENTER] / sums[_WEIGHT], math.exp(sums[_LOG_WIDTH] / sums[_WEIGHT])
    low_hz, high_hz, seconds, *hole_hz = bands.T
    observed_s = float(
        np.dot(seconds, Sought(low_hz, high_hz, *hole_hz).holds(center_hz, width_hz))
    )
    mean = complex(sums[_NORTH], sums[_EAST]) / max(sums[_BEARINGS], 1)
    return HeardEmitter(
        center_hz=center_hz,
        bandwidth_hz=width_hz,
        count=round(sums[_COUNT]),
        on_air_s=sums[_ON_AIR],
        duty_cycle=min(sums[_ON_AIR] / observed_s, 1) if observed_s else None,
        length_s=math.exp(sums[_LOG_LENGTH] / sums[_COUNT]),
        level_db=sums[_LEVEL] / sums[_LEVELS] if sums[_LEVELS] else None,
        first_s=sums[_FIRST],
        last_s=sums[_LAST],
        steady_line=sums[_STEADY] > sums[_ON_AIR] / 2,
        bearing_deg=math.degrees(cmath.phase(mean)) % 360 if mean else None,
        bearing_spread_deg=math.degrees(abs(2 * math.log(abs(mean))) ** 0.5) if mean else None,
    )
