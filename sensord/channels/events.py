"""Decisions to events: the start and the end of each transmission.

An event starts with a *certain* window, or with a run of occupied ones too long to be chance.
Windows that are merely occupied, as one in a thousand idle ones may be, join it if they are nearly
as strong as the event or come a few in a row. So a weak transmission keeps its true length, and a
false alarm beside a strong one does not stretch it.
"""

import math

import numpy as np
from numpy.typing import NDArray

from sensord.frames import (
    ChannelGroup,
    DecisionBatch,
    Ending,
    Floats,
    Mask,
    Samples,
    Snapshots,
    State,
    Transmission,
    Tuning,
)
from sensord.jit import inline, kernel

FADE_WINDOWS = 3
"""The longest fade that does not split an event."""

_LONG_RUN_WINDOWS = 3
_CERTAIN_RUN_WINDOWS = 16
_NEARLY_AS_STRONG = 0.5
_UNKNOWN, _OCCUPIED = int(State.UNKNOWN), int(State.OCCUPIED)

# A run is the occupied windows since the last idle one that no event has taken yet.
# A channel has an open event while `frames` is not zero. SNRs are sums of power ratios, and
# signals are sums of power.
_TRACK = np.dtype(
    [(name, np.int64) for name in ("start", "end", "frames", "run_start", "run_frames")]
    + [(name, np.float64) for name in ("snr", "run_snr", "signal", "run_signal")]
)
_EDGE = np.dtype(
    [(name, np.int64) for name in ("channel", "start", "end", "kind", "frames")]
    + [("snr", np.float64), ("signal", np.float64)]
)
_START, _END, _CUT, _PAUSE = range(4)
_ENDINGS: dict[int, Ending] = {_END: "idle", _CUT: "unknown", _PAUSE: "pause"}

Sums = NDArray[np.complex128]


class EventTracker:
    """Follows the channels of one group."""

    def __init__(self, group: ChannelGroup, tuning: Tuning, antennas: int) -> None:
        self.noise: list[tuple[NDArray[np.complex128], float, float]] = []
        """While it is set, an event that ends is given its ``snapshots``."""
        self._channels, self._tuning = group.channels, tuning
        self._overlap = 1 - group.channels[0].hop / group.channels[0].window
        self._tracks = np.zeros(len(group.channels), _TRACK)
        self._event_sums = np.zeros((len(group.channels), antennas, antennas), complex)
        self._run_sums = np.zeros_like(self._event_sums)
        self._edges, self._edge_sums = np.empty(0, _EDGE), self._event_sums[:0]

    def update(self, batch: DecisionBatch, matrices: Samples, signal: Floats) -> list[Transmission]:
        """Return the starts and ends that these decisions settle, in the order of settling.

        ``matrices`` is the raw covariance of the same windows, as in `CovarianceFrames`, and
        ``signal`` their power over the noise, as in `FIT`.
        """
        shape = (len(batch.start_sample), len(self._channels))
        if any(part.shape != shape for part in (batch.state, batch.certain, batch.snr_db, signal)):
            raise ValueError(f"expected decisions of shape {shape}, not {batch.state.shape}")
        if matrices.shape != (shape[0], *self._event_sums.shape):
            raise ValueError(f"matrices of shape {matrices.shape} do not match their decisions")
        if self._edges.size < batch.state.size:
            self._edges = np.empty(batch.state.size, _EDGE)
            self._edge_sums = np.empty((batch.state.size, *matrices.shape[2:]), complex)
        count = _follow(
            batch.start_sample,
            batch.end_sample,
            batch.state,
            batch.certain,
            batch.snr_db,
            signal,
            matrices,
            self._overlap,
            self._tracks,
            self._event_sums,
            self._run_sums,
            self._edges,
            self._edge_sums,
        )
        if not count:
            return []
        edges = enumerate(self._edges[:count].tolist())
        return [self._transmission(self._edge_sums[n], *edge) for n, edge in edges]

    def pause(self) -> list[Transmission]:
        """Close every open event as cut short, and start afresh."""
        events = self.so_far()
        self._tracks[:] = 0
        return events

    def cut(self, channels: Mask) -> list[Transmission]:
        """Close the events of these channels, as a window that cannot be judged would."""
        events = self._open(_CUT, channels)
        self._tracks[channels] = 0
        return events

    def so_far(self) -> list[Transmission]:
        """Every open event, as it would end if the stream broke off here."""
        return self._open(_PAUSE, np.ones(len(self._channels), np.bool_))

    def _open(self, kind: int, channels: Mask) -> list[Transmission]:
        tracks = self._tracks[["start", "end", "frames", "snr", "signal"]].tolist()
        return [
            self._transmission(self._event_sums[index], index, start, end, kind, frames, *sums)
            for index, (start, end, frames, *sums) in enumerate(tracks)
            if frames and channels[index]
        ]

    def _transmission(
        self,
        sums: Sums,
        index: int,
        start: int,
        end: int,
        kind: int,
        frames: int,
        snr: float,
        signal: float,
    ) -> Transmission:
        """The id is not a running number, which would depend on how blocks interleave the banks."""
        channel = self._channels[index]
        place = channel.center_hz, channel.bandwidth_hz, start, channel
        known = f"{channel.name}@{start}", self._tuning, *place
        if kind == _START:
            return Transmission(*known)
        snr_db, level_dbfs = _decibels(snr / frames), _decibels(signal / frames)
        total, snapshots = sums.copy(), None
        if noise := self.noise:
            learnt = noise[index]
            snapshots = Snapshots(total, frames * channel.hop, *learnt)
        measured = snr_db, frames, total, level_dbfs
        return Transmission(*known, end, _ENDINGS[kind], *measured, snapshots=snapshots)


def _decibels(power: float) -> float | None:
    return 10 * math.log10(power) if 0 < power < math.inf else None


@kernel
def _follow(
    starts: NDArray[np.int64],
    ends: NDArray[np.int64],
    state: NDArray[np.uint8],
    certain: NDArray[np.bool_],
    snr_db: Floats,
    signal: Floats,
    matrices: Samples,
    overlap: float,
    tracks: NDArray[np.void],
    event_sums: Sums,
    run_sums: Sums,
    edges: NDArray[np.void],
    edge_sums: Sums,
) -> int:
    """Advance every track, write the edges found (one a cell at most) and return their count."""
    count = 0
    for frame in range(starts.size):
        window = ends[frame] - starts[frame]
        # Where windows overlap, each stands for the hop at its middle.
        margin = int(window * overlap / 2)
        start, end = starts[frame] + margin, ends[frame] - margin
        for channel in range(tracks.size):
            track, kind = tracks[channel], -1
            if state[frame, channel] == _OCCUPIED:
                snr = 10 ** (snr_db[frame, channel] / 10)
                snr = snr if snr > 0 else 0.0
                if track["run_frames"] == 0:
                    track["run_start"] = start
                run = end - track["run_start"]
                sure = certain[frame, channel] or run >= _CERTAIN_RUN_WINDOWS * window
                if sure and track["frames"] == 0:
                    long = start - track["run_start"] >= _LONG_RUN_WINDOWS * window
                    weak = track["run_snr"] < _NEARLY_AS_STRONG * snr * track["run_frames"]
                    if weak and not long:
                        track["run_start"], track["run_frames"], track["run_snr"] = start, 0, 0.0
                    track["start"], kind = track["run_start"], _START
                _accumulate(run_sums[channel], track["run_frames"], matrices[frame, channel])
                if track["run_frames"] == 0:
                    track["run_signal"] = 0.0
                track["run_frames"] += 1
                track["run_signal"] += signal[frame, channel]
                track["run_snr"] += snr
                long = end - track["run_start"] >= _LONG_RUN_WINDOWS * window
                strong = snr * track["frames"] >= _NEARLY_AS_STRONG * track["snr"]
                if sure or (track["frames"] > 0 and (long or strong)):
                    _accumulate(event_sums[channel], track["frames"], run_sums[channel])
                    track["end"] = end
                    track["frames"] += track["run_frames"]
                    track["snr"] += track["run_snr"]
                    track["signal"] += track["run_signal"]
                    track["run_frames"], track["run_snr"] = 0, 0.0
            else:
                track["run_frames"], track["run_snr"] = 0, 0.0
                if track["frames"] > 0 and state[frame, channel] == _UNKNOWN:
                    kind = _CUT
                elif track["frames"] > 0 and end - track["end"] > (FADE_WINDOWS + 0.5) * window:
                    kind = _END
            if kind >= 0:
                edge = edges[count]
                edge["channel"], edge["kind"] = channel, kind
                edge["start"], edge["end"] = track["start"], track["end"]
                edge["frames"], edge["snr"] = track["frames"], track["snr"]
                edge["signal"] = track["signal"]
                _accumulate(edge_sums[count], 0, event_sums[channel])
                count += 1
                if kind != _START:
                    track["frames"], track["snr"], track["signal"] = 0, 0.0, 0.0
    return count


@inline
def _accumulate(total: Sums, terms: int, matrix: Samples | Sums) -> None:
    """Add to a sum that has so many terms. One that has none is overwritten, whatever it holds."""
    for row in range(len(matrix)):
        for col in range(len(matrix)):
            total[row, col] = matrix[row, col] + (total[row, col] if terms else 0)
