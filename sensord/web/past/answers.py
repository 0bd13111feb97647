"""``/past.json`` and ``/emitters.json``. Where the history cannot answer, ``notice`` says why."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import msgspec

from sensord.errors import InputError
from sensord.history.reader.snapshot import Snapshot, TooSlow, open_snapshot
from sensord.sinks.vitals import Vitals
from sensord.web.heard import HasClip, Listed, check_clips
from sensord.web.journal import Journal
from sensord.web.past.channels import ChosenChannel
from sensord.web.past.day import LISTED, Day
from sensord.web.past.emitters import ChosenEmitter, read_emitters
from sensord.web.query import number
from sensord.web.shared import Shared

MAX_CPU_S = 2.0
"""What SQLite may spend on one answer."""
EMITTERS_S, EMITTERS_LOAD = 3.0, 0.01
_QUEUE_S = 5.0
_MAX_NAMESAKES = 8
_FAR_FUTURE_S = 9e9

HistoryPath = Callable[[], Path | None]
"""The file that is being written, once there is one."""


class _Unanswered(Exception):
    """Its text is for the page."""


class Past:
    """``history`` is None if none is kept."""

    def __init__(
        self, vitals: Vitals, journal: Journal, history: HistoryPath | None, has_clip: HasClip
    ) -> None:
        self._vitals, self._journal = vitals, journal
        self._history, self._has_clip = history, has_clip
        self._turn = threading.Lock()
        self._emitters = Shared(self._list_emitters, EMITTERS_S, EMITTERS_LOAD)

    def emitters(self, _: Mapping[str, str]) -> msgspec.Raw:
        return self._emitters.get()

    def answer(self, query: Mapping[str, str]) -> dict[str, object]:
        """Of the channel ``name``, or with no name the emitter, at ``center_hz`` and
        ``bandwidth_hz``. With ``before_s``, only its transmissions before then.
        """
        band = number(query, "center_hz"), abs(number(query, "bandwidth_hz"))
        chosen = ChosenChannel(query["name"], *band) if "name" in query else ChosenEmitter(*band)
        before_s = number(query, "before_s", _FAR_FUTURE_S)
        answer: dict[str, object] = {}
        try:
            with self._reading() as (db, day):
                if "before_s" not in query:
                    answer["day"] = chosen.occupancy(db, day)
                    if isinstance(chosen, ChosenChannel):
                        answer["namesakes"] = chosen.namesakes(db, _MAX_NAMESAKES)
                stored, answer["more_before_s"] = chosen.transmissions(db, day, before_s)
            heard = [*map(Listed.stored, stored)]
        except _Unanswered as reason:
            answer["notice"] = str(reason)
            heard = [each for each in self._remembered(chosen) if each.start_s < before_s]
        return answer | {"transmissions": check_clips(heard[:LISTED], self._has_clip)}

    def _remembered(self, chosen: ChosenChannel | ChosenEmitter) -> list[Listed]:
        """What the journal still has. A channel's last event is never forgotten."""
        ended = self._journal.ended()
        if isinstance(chosen, ChosenEmitter):
            near = (h for h in ended if abs(h.center_hz - chosen.center_hz) <= h.bandwidth_hz / 2)
            return [heard for heard in near if heard.channel is None]
        own = [h for h in ended if (h.channel, h.center_hz, h.bandwidth_hz) == chosen]
        return own or list(filter(None, [self._journal.last_event.get(chosen)]))

    def _list_emitters(self) -> msgspec.Raw:
        site = self._vitals.status.site
        in_dbm = bool(site and site.full_scale_dbm is not None)
        answer: dict[str, object]
        try:
            with self._reading() as (db, day):
                since_s, found = read_emitters(db, day, in_dbm)
            answer = {"since_s": since_s, "unit": "dBm" if in_dbm else "dBFS", **vars(found)}
        except _Unanswered as reason:
            answer = {"notice": str(reason), "emitters": []}
        return msgspec.Raw(msgspec.json.encode(answer))

    @contextmanager
    def _reading(self) -> Iterator[tuple[Snapshot, Day]]:
        """One reader at a time, so that no number of pages takes more than one core."""
        if self._history is None:
            raise _Unanswered("The history is off: enabled = false under [history].")
        if not (path := self._history()):
            raise _Unanswered("The history is not open yet.")
        if not self._turn.acquire(timeout=_QUEUE_S):
            raise _Unanswered("The history is busy with other pages.")
        try:
            with open_snapshot(path, MAX_CPU_S) as db:
                if not (day := Day.read(db)):
                    raise _Unanswered("The history holds nothing yet.")
                yield db, day
        except TooSlow:
            raise _Unanswered("The history is too large for this: use sensord report.") from None
        except (InputError, OSError) as error:
            raise _Unanswered(f"The history cannot be read: {error}.") from None
        finally:
            self._turn.release()
