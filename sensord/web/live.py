"""``/live.json``: what the banner and the pictures show, four times a second.

A channel takes one letter here. Its figures are in ``tables``.
"""

import math
import time
from collections.abc import Mapping
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from sensord.dsp.spectrum import spectrum_dbfs
from sensord.messages import ChannelStatus, Status
from sensord.sinks.vitals import STALE_S, Vitals
from sensord.web.advice import GainAdvisor, list_faults
from sensord.web.journal import Journal
from sensord.web.query import number
from sensord.web.shared import Shared
from sensord.web.tables import plan_token
from sensord.web.trace import SpectrumTrace

SNAPSHOT_S = 0.2
OVERVIEW_COLUMNS, DETAIL_COLUMNS = 4096, 1024
_LEAST_BUSY = 0.01
"""Of a scan's latest visit, for a channel to count as in use."""


class _Snapshot(NamedTuple):
    sensor: msgspec.Raw
    spectrum: SpectrumTrace | None
    rows: dict[str, int]
    """Each channel's place in the plan, by name."""


class Live:
    """The query may hold these:

    - ``channel``: whose covariance matrix to give
    - ``low_hz`` and ``high_hz``: where to give more detail of a scan
    - ``after``: the last entry of the journal that the page has
    """

    def __init__(self, vitals: Vitals, journal: Journal) -> None:
        self._vitals, self._journal = vitals, journal
        self._advisor = GainAdvisor()
        self._snapshot = Shared(self._take_snapshot, SNAPSHOT_S)

    def answer(self, query: Mapping[str, str]) -> dict[str, object]:
        (sensor, spectrum, rows), now_s = self._snapshot.get(), time.monotonic()
        serial, joined, entries = self._journal.since(int(number(query, "after", 0)), now_s)
        detail = None
        if spectrum and len(spectrum.dbfs) > OVERVIEW_COLUMNS and "low_hz" in query:
            view = number(query, "low_hz"), number(query, "high_hz")
            detail = spectrum.part(*view, DETAIL_COLUMNS).packed()
        return {
            "now_s": now_s,
            "sensor": sensor,
            "detail": detail,
            "journal": {"serial": serial, "joined": joined, "entries": [e[1:] for e in entries]},
            "covariance": self._covariance(rows.get(query.get("channel", ""))),
        }

    def _take_snapshot(self) -> _Snapshot:
        vitals, journal, now_s = self._vitals, self._journal, time.monotonic()
        status, trouble, updated_s = vitals.status, vitals.trouble(), vitals.updated_s
        samples = None if now_s - updated_s > STALE_S else vitals.samples
        levels = None if samples is None else spectrum_dbfs(samples)
        spectrum = None if levels is None else self._place(status, levels)
        clipped_s = journal.clipped_s.copy()
        verdicts = self._advisor.judge(status, samples, clipped_s, now_s)
        sensor = {
            "trouble": trouble,
            "status": msgspec.structs.replace(status, channels=[], lines=()),
            "plan": plan_token(status.channels),
            "states": "".join(map(_letter, status.channels)),
            "updated_s": updated_s,
            "spectrum": spectrum and spectrum.part(-math.inf, math.inf, OVERVIEW_COLUMNS).packed(),
            "verdicts": verdicts,
            "faults": list_faults(status, verdicts, clipped_s, journal.struck.copy(), now_s),
            "clipped_s": max(clipped_s.values(), default=None),
            "started_s": journal.started_s,
            "counted_s": journal.counted_s,
        }
        rows = {channel.name: row for row, channel in enumerate(status.channels)}
        return _Snapshot(msgspec.Raw(msgspec.json.encode(sensor)), spectrum, rows)

    def _place(self, status: Status, levels: NDArray[np.float64]) -> SpectrumTrace | None:
        if status.scan and (panorama := self._vitals.panorama):
            return SpectrumTrace(status.scan.low_hz, status.scan.high_hz, panorama())
        center_hz, rate_hz = status.source.center_hz, status.source.sample_rate_hz
        if center_hz is None or rate_hz is None:
            return None
        low_hz = center_hz - rate_hz / 2 - rate_hz / len(levels) / 2  # bin 0 is centred on the edge
        return SpectrumTrace(low_hz, low_hz + rate_hz, levels)

    def _covariance(self, row: int | None) -> list[list[float]] | None:
        """Magnitudes, over the strongest antenna's power. What is not finite becomes null."""
        if row is None or (matrix := self._vitals.covariance(row)) is None:
            return None
        magnitudes = np.abs(matrix).astype(np.float64)
        strongest = magnitudes[np.isfinite(magnitudes)].max(initial=0)
        return (magnitudes / strongest).round(3).tolist() if strongest else None


def _letter(channel: ChannelStatus) -> str:
    """The state's initial. In a scan, also ``a`` for away, or ``b`` if it was left busy."""
    if channel.state == "unknown" and channel.age_s is not None:
        return "b" if (channel.occupancy or 0) > _LEAST_BUSY else "a"
    return channel.state[0]
