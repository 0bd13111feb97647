"""``/tables.json``: the channels' figures and the latest transmissions, once a second.

Channels go by column, and their names and places only to a page that lacks them.
"""

from collections.abc import Mapping, Sequence
from itertools import islice

import msgspec

from sensord.messages import ChannelStatus
from sensord.outputs.vitals import Vitals
from sensord.outputs.web.heard import HasClip, Heard, check_clips
from sensord.outputs.web.journal import Journal
from sensord.outputs.web.shared import Shared

TABLES_S = 0.8
LISTED = 50


def plan_token(channels: Sequence[ChannelStatus]) -> str:
    return f"{hash(tuple([(c.name, c.center_hz, c.bandwidth_hz) for c in channels])):x}"


class Tables:
    """``plan`` in the query is the token of the plan that the page has."""

    def __init__(self, vitals: Vitals, journal: Journal, has_clip: HasClip) -> None:
        self._vitals, self._journal, self._has_clip = vitals, journal, has_clip
        self._snapshot = Shared(self._take_snapshot, TABLES_S)

    def answer(self, query: Mapping[str, str]) -> dict[str, object]:
        channels, tables = self._snapshot.get()
        if query.get("plan") == tables["plan"]:
            return tables
        return tables | {"channels": [(c.name, c.center_hz, c.bandwidth_hz) for c in channels]}

    def _take_snapshot(self) -> tuple[list[ChannelStatus], dict[str, object]]:
        channels, ended = self._vitals.status.channels, self._journal.ended()
        last = self._journal.last_event.copy()
        columns = {
            "share": [_share(c) for c in channels],
            "interval": [c.interval for c in channels],
            "occupancy": [c.occupancy for c in channels],
            "age_s": [c.age_s for c in channels],
            "snr_db": [c.snr_db for c in channels],
            "events": [c.events for c in channels],
            "last_s": [_end_s(last.get((c.name, c.center_hz, c.bandwidth_hz))) for c in channels],
        }
        with_clips = (heard for heard in ended if heard.clip)
        return channels, {
            "plan": plan_token(channels),
            "columns": msgspec.Raw(msgspec.json.encode(columns)),
            "recent": ended[:LISTED],
            "clips": check_clips(islice(with_clips, LISTED), self._has_clip),
        }


def _share(channel: ChannelStatus) -> float | None:
    return round(channel.occupied_s / channel.observed_s, 5) if channel.observed_s else None


def _end_s(heard: Heard | None) -> int | None:
    return int(heard.start_s + (heard.duration_s or 0)) if heard else None
