"""Decisions to events: the start and the end of each transmission.

An event starts with a *certain* window, or with a run of occupied ones too long to be chance.
Windows that are merely occupied, as one in a thousand idle ones may be, join it if they are nearly
as strong as the event or come a few in a row. So a weak transmission keeps its true length, and a
false alarm beside a strong one does not stretch it.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from sensord.dsp.jit import kernel
from sensord.frames import Channel, DecisionBatch, Event, Floats, State

FADE_WINDOWS = 3
"""The longest fade that does not split an event."""

_LONG_RUN_WINDOWS = 3
_CERTAIN_RUN_WINDOWS = 16
_NEARLY_AS_STRONG = 0.5
_UNKNOWN, _OCCUPIED = int(State.UNKNOWN), int(State.OCCUPIED)

# A run is the occupied windows since the last idle one that no event has taken yet.
# A channel has an open event while `frames` is not zero. SNRs are sums of power ratios.
_TRACK = np.dtype(
    [(name, np.int64) for name in ("start", "end", "frames", "run_start", "run_frames")]
    + [("snr", np.float64), ("run_snr", np.float64)]
)
_EDGE = np.dtype(
    [(name, np.int64) for name in ("channel", "start", "end", "kind")] + [("snr", np.float64)]
)
_START, _END, _CUT = range(3)


class EventTracker:
    """Follows channels that share their timing, such as those of one bank."""

    def __init__(self, channels: Sequence[Channel]) -> None:
        self.channels = tuple(channels)
        self._overlap = 1 - channels[0].hop / channels[0].window
        self._tracks = np.zeros(len(channels), _TRACK)
        self._edges = np.empty(0, _EDGE)

    def update(self, batch: DecisionBatch) -> list[Event]:
        """Return the events that these decisions settle, in the order of settling."""
        shape = (len(batch.start_sample), len(self.channels))
        if not batch.state.shape == batch.certain.shape == batch.snr_db.shape == shape:
            raise ValueError(f"expected decisions of shape {shape}, not {batch.state.shape}")
        if self._edges.size < batch.state.size:
            self._edges = np.empty(batch.state.size, _EDGE)
        count = _follow(
            batch.start_sample,
            batch.end_sample,
            batch.state,
            batch.certain,
            batch.snr_db,
            self._overlap,
            self._tracks,
            self._edges,
        )
        return [self._event(*edge) for edge in self._edges[:count].tolist()] if count else []

    def interrupt(self) -> list[Event]:
        """Close every open event as cut short, and start afresh."""
        events = [
            self._event(index, int(t["start"]), int(t["end"]), _CUT, t["snr"] / t["frames"])
            for index, t in enumerate(self._tracks)
            if t["frames"]
        ]
        self._tracks[:] = 0
        return events

    def _event(self, index: int, start: int, end: int, kind: int, snr: float) -> Event:
        if kind == _START:
            return Event(self.channels[index], "start", start)
        snr_db = 10 * math.log10(snr) if 0 < snr < math.inf else None
        return Event(self.channels[index], "end", start, end, snr_db, cut_short=kind == _CUT)


@kernel
def _follow(
    starts: NDArray[np.int64],
    ends: NDArray[np.int64],
    state: NDArray[np.uint8],
    certain: NDArray[np.bool_],
    snr_db: Floats,
    overlap: float,
    tracks: NDArray[np.void],
    edges: NDArray[np.void],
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
                track["run_frames"] += 1
                track["run_snr"] += snr
                long = end - track["run_start"] >= _LONG_RUN_WINDOWS * window
                strong = snr * track["frames"] >= _NEARLY_AS_STRONG * track["snr"]
                if sure or (track["frames"] > 0 and (long or strong)):
                    track["end"] = end
                    track["frames"] += track["run_frames"]
                    track["snr"] += track["run_snr"]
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
                edge["snr"] = track["snr"] / track["frames"]
                count += 1
                if kind != _START:
                    track["frames"], track["snr"] = 0, 0.0
    return count
