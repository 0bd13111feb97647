"""``/status.json``: the latest status message, over HTTP."""

import time
from collections.abc import Mapping

from msgspec.structs import replace

from sensord import messages
from sensord.interfaces import Sink
from sensord.messages import Status
from sensord.sinks.http import Response, Route
from sensord.sinks.vitals import stall


class StatusPage(Sink):
    """Encodes on the client's thread, and only when asked."""

    def __init__(self, first: Status) -> None:
        self.routes: dict[str, Route] = {"/status.json": self._answer}
        self.status(first)

    def status(self, status: Status) -> None:
        self._latest = status, time.monotonic()

    def _answer(self, _: Mapping[str, str]) -> Response:
        """A subscriber notices a hung daemon by its silence. Here it would look idle for ever."""
        status, updated_s = self._latest
        if trouble := stall(updated_s):
            no_floor = {"floor_dbfs": None, "floor_dbm": None}
            unknown = [
                replace(channel, state="unknown", occupancy=None, snr_db=None, **no_floor)
                for channel in status.channels
            ]
            signals = status.signals and replace(status.signals, open=None, on_air=())
            array = status.array and replace(status.array, bearings=())
            status = replace(
                status,
                healthy=False,
                summary=trouble,
                channels=unknown,
                signals=signals,
                array=array,
            )
        return Response(messages.encode(status) + b"\n", "application/json")
