"""Faults that come and go: shown while they last, and logged once however often they recur."""

import logging
from collections.abc import Callable

from sensord.messages import ProblemKind

log = logging.getLogger(__name__)

SHOW_S = 3.0
FORGET_S = 60.0
FLAPS = 5


class Problems:
    def __init__(self) -> None:
        self._seen: dict[ProblemKind, tuple[float, str]] = {}

    def report(self, kind: ProblemKind, text: str, now_s: float) -> None:
        if kind not in self._seen:
            log.warning("%s", text)
        self._seen[kind] = now_s, text

    def current(self, now_s: float) -> dict[str, str]:
        for kind, (seen_s, _) in list(self._seen.items()):
            if now_s - seen_s > FORGET_S:
                del self._seen[kind]
                log.info("cleared for a minute now: %s", kind.replace("_", " "))
        return {kind: text for kind, (at_s, text) in self._seen.items() if now_s - at_s < SHOW_S}


class Outages:
    """Logs the start and the end of each outage, until the radio proves to be flapping."""

    def __init__(self) -> None:
        self._logged = 0
        self._back_s: float | None = None
        self._last_line = ""

    def lose(self, reason: str) -> None:
        self._back_s = None
        if self._last_line != "lost":
            self._last_line = "lost"
            self._logged += 1
            flapping = ". It keeps failing, so no more is logged until it has held for a minute"
            log.warning(
                "no samples: %s. Retrying until the radio is back%s",
                reason.rstrip("."),
                flapping if self._logged == FLAPS else "",
            )

    def receive(self, describe: Callable[[], str], now_s: float) -> None:
        self._back_s = self._back_s or now_s
        if now_s - self._back_s > FORGET_S:
            self._logged = 0
        if self._last_line != "receiving" and self._logged < FLAPS:
            self._last_line = "receiving"
            log.info("receiving %s", describe())
