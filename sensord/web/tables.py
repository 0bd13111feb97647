"""``/tables.json``: the channels' figures and the latest transmissions, once a second.

Channels go by column, and their names and places only to a page that lacks them.
"""

from collections.abc import Mapping, Sequence
from itertools import islice

import msgspec

from sensord.channels.occupancy import occupied_share
from sensord.messages import ChannelStatus, Status
from sensord.sinks.vitals import Vitals
from sensord.web.heard import HasClip, Listed, check_clips
from sensord.web.journal import Journal
from sensord.web.shared import Shared

TABLES_S = 0.8
LISTED = 50


def plan_token(channels: Sequence[ChannelStatus]) -> str:
    return f"{hash(tuple([(c.name, c.center_hz, c.bandwidth_hz) for c in channels])):x}"


class PageTables:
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
        status, ended = self._vitals.status, self._journal.ended()
        channels = status.channels
        columns = {
            "share": [_share(c) for c in channels],
            "interval": [c.interval for c in channels],
            "occupancy": [c.occupancy for c in channels],
            "age_s": [c.age_s for c in channels],
            "snr_db": [c.snr_db for c in channels],
            "events": [c.events for c in channels],
            "last_s": self._last_heard_s(status),
        }
        with_clips = (heard for heard in ended if heard.clip)
        return channels, {
            "plan": plan_token(channels),
            "columns": msgspec.Raw(msgspec.json.encode(columns)),
            "recent": ended[:LISTED],
            "clips": check_clips(islice(with_clips, LISTED), self._has_clip),
        }

    def _last_heard_s(self, status: Status) -> list[int | None]:
        """When each channel's last event ended, or for one that is still on, when it was heard."""
        last, now_s = self._journal.last_event, status.time_ns / 1e9
        on_air = {entry.heard.channel for entry in self._journal.on_air()}
        return [
            int(now_s - (c.age_s or 0))
            if c.name in on_air
            else _end_s(last.get((c.name, c.center_hz, c.bandwidth_hz)))
            for c in status.channels
        ]


def _share(channel: ChannelStatus) -> float | None:
    share = occupied_share(channel.occupied_s, channel.observed_s)
    return None if share is None else round(share, 5)


def _end_s(heard: Listed | None) -> int | None:
    return int(heard.start_s + (heard.duration_s or 0)) if heard else None
